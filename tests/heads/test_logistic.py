from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pca_jax.evaluation.calibration import calibration_of
from pca_jax.heads.logistic import plain_logistic, tuned_logistic
from pca_jax.settings.logistic import LogisticSettings
from pca_jax.stages import Features, thresholds_of
from tests.evaluation.tables import table


def draw(seed, count, columns=20):
    """Bounded inputs, of which the first four carry the signal."""
    rng = np.random.default_rng(seed)
    inputs = rng.uniform(-1.7, 1.7, (count, columns))
    labels = (rng.random(count) < expit(inputs[:, :4].sum(axis=1) * 0.8 - 1)).astype(int)
    features = Features(inputs[:, None], tuple(f"adc.x.{k}" for k in range(columns)))
    return features, SimpleNamespace(labels=labels, patients=np.arange(count) // 2)


def tuned(**settings):
    return tuned_logistic(["adc"], [], [], LogisticSettings(**settings))


@pytest.mark.parametrize("head", [plain_logistic(0.05), tuned(prior_sds=(1.0,))])
def test_one_penalty_gives_scikit_learns_pipeline(head):
    (features, cohort), (new, _) = draw(0, 150), draw(1, 30)
    oracle = make_pipeline(StandardScaler(), LogisticRegression(C=0.05, tol=1e-9))
    expected = oracle.fit(features.values[:, 0], cohort.labels).predict_proba(new.values[:, 0])
    found = head.apply(head.fit(0, features, cohort), new)
    np.testing.assert_allclose(found, expected[:, 1], atol=1e-5)


def test_new_lesions_get_calibrated_scores_and_the_sensitivity_asked_for():
    head, (new, truth), slopes, sensitivities = tuned(), draw(99, 5000), [], []
    for seed in range(15):
        state = head.fit(0, *draw(seed, 200))
        scores = head.apply(state, new)
        slopes.append(calibration_of(table(truth.labels, scores))["slope"])
        threshold = thresholds_of(state)["sensitivity_90"]
        sensitivities.append(np.mean(scores[truth.labels == 1] >= threshold))
    assert np.mean(slopes) == pytest.approx(1, abs=0.15)
    assert 0.89 <= np.mean(sensitivities) <= 0.94


def test_one_positive_gives_no_thresholds():
    features, cohort = draw(0, 40)
    cohort.labels = (np.arange(40) == 3).astype(int)
    assert "operating_points" not in tuned().fit(0, features, cohort)


def test_a_blank_is_the_training_mean_and_an_outlier_is_bounded():
    (features, cohort), head = draw(0, 100, 4), tuned()
    features.values[:10, 0, 0] = features.values[:, 0, 3] = np.nan
    state = head.fit(0, features, cohort)
    first = [np.nan, np.nanmean(features.values[:, 0, 0]), 50, 5000]
    rows = np.column_stack([first, np.ones((4, 3))])
    scores = head.apply(state, Features(rows[:, None], features.columns))
    assert scores[0] == pytest.approx(scores[1])
    assert scores[1] < scores[2] == scores[3] < 1
