import os
from dataclasses import replace

import numpy as np
import pytest
import skops.io
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from pca_jax import Cohort, Features, InputError, Lesion, sklearn_head
from pca_jax.stages import thresholds_of

COLUMNS = ("a.x.one", "a.x.two", "b.x.one")


def cohort_of(patients, labels):
    common = Lesion(patient="", lesion="1", centre_lps=(0, 0, 0), crops={}, scans={})
    pairs = zip(patients, labels, strict=True)
    lesions = tuple(replace(common, patient=str(p), label=int(k)) for p, k in pairs)
    return Cohort(lesions=lesions, modalities=(), reach_mm=0, source="test")


LABELS = np.arange(80) % 2
COHORT = cohort_of(range(80), LABELS)
VALUES = np.random.default_rng(0).normal(size=(80, 2, 3)) + 2 * LABELS[:, None, None]
FEATURES = Features(VALUES, COLUMNS)


def test_a_lesion_gets_the_mean_over_its_views_of_the_estimators_own_probability():
    head = sklearn_head(LogisticRegression(), ["a"])
    rows = VALUES[..., :2].reshape(-1, 2)
    each = LogisticRegression().fit(rows, np.repeat(LABELS, 2)).predict_proba(rows)[:, 1]
    found = head.apply(head.fit(0, FEATURES, COHORT), FEATURES)
    np.testing.assert_allclose(found, each.reshape(80, 2).mean(axis=1), rtol=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(FunctionTransformer(np.tanh), StandardScaler(), SVC()),
        RandomForestClassifier(5),
        HistGradientBoostingClassifier(max_iter=5),
        LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1),
        MLPClassifier(4, solver="adam", learning_rate_init=0.1, max_iter=20),
        GridSearchCV(CalibratedClassifierCV(SVC(), cv=2), {"estimator__C": [1]}, scoring="roc_auc"),
    ],
    ids=lambda one: type(one).__name__,
)
def test_common_estimators_are_stored_and_seeded(estimator):
    head = sklearn_head(estimator)
    first, again = (head.apply(head.fit(0, FEATURES, COHORT), FEATURES) for _ in range(2))
    assert roc_auc_score(LABELS, first) > 0.9
    assert (first == again).all()


def test_an_inner_search_cannot_profit_from_a_patients_other_lesions():
    random = np.random.default_rng(0)
    patients = random.permutation(np.repeat(np.arange(40), 4))
    values, labels = random.normal(size=(40, 1, 3))[patients], patients % 2
    search = GridSearchCV(KNeighborsClassifier(algorithm="brute"), {"n_neighbors": [1]})
    assert search.fit(values[:, 0], labels).best_score_ > 0.95
    pipeline = make_pipeline(StandardScaler(), search)
    state = sklearn_head(pipeline).fit(0, Features(values, COLUMNS), cohort_of(patients, labels))
    content = state["skops"].tobytes()
    fitted = skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))
    assert fitted[-1].best_score_ < 0.75


def test_thresholds_come_from_held_out_patients():
    memoriser = KNeighborsClassifier(3, weights="distance")  # 1 for every training positive
    noise = Features(np.random.default_rng(0).normal(size=(80, 1, 3)), COLUMNS)
    state = sklearn_head(memoriser, sensitivities=[0.9]).fit(0, noise, COHORT)
    assert thresholds_of(state)["sensitivity_90"] < 0.5


def test_a_stored_head_cannot_bring_a_function_of_its_own():
    foreign = skops.io.dumps(make_pipeline(FunctionTransformer(os.getcwd), LogisticRegression()))
    with pytest.raises(InputError, match="getcwd"):
        sklearn_head(LogisticRegression()).apply({"skops": np.frombuffer(foreign, "u1")}, FEATURES)
