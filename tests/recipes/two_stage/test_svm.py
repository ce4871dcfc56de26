import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import hinge_loss
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from pca_jax.heads.patient_folds import deal_patients
from pca_jax.recipes.two_stage import svm
from pca_jax.recipes.two_stage.settings import SvmSettings
from pca_jax.recipes.two_stage.svm_search import held_out_decisions, solve


def sample(count, columns, seed=0):
    random = np.random.default_rng(seed)
    labels = (np.arange(count) % 3 == 0).astype(int)
    inputs = random.normal(size=(count, columns)) + 2 * labels[:, None] / np.sqrt(columns)
    return inputs, labels, np.arange(count) // 2


def stock_decisions(inputs, labels, patients, c):
    svc = SVC(kernel="linear", C=c, class_weight="balanced")
    return cross_val_predict(
        svc, inputs, labels, groups=patients, cv=LeaveOneGroupOut(), method="decision_function"
    )


def test_held_out_decisions_equal_refitting_on_the_raw_features():
    inputs, labels, patients = sample(24, 40)
    cs = (100, 0.02, 0.05, 10)  # unsorted, and the two largest share a hard-margin solution
    found = held_out_decisions(inputs @ inputs.T, labels, patients, cs)
    expected = [stock_decisions(inputs, labels, patients, c) for c in cs]
    np.testing.assert_allclose(found, expected, atol=5e-3)


def test_linear_svm_takes_the_c_of_least_balanced_hinge():
    inputs, labels, patients = sample(36, 20)
    new, cs = sample(5, 20, seed=1)[0], (0.01, 0.1, 1.0, 100.0)
    centre, scale = inputs.mean(axis=0), np.sqrt(inputs.var(axis=0).sum())
    scaled, weights = (inputs - centre) / scale, compute_sample_weight("balanced", labels)
    losses = [
        hinge_loss(labels, stock_decisions(scaled, labels, patients, c), sample_weight=weights)
        for c in cs
    ]
    assert 0 < np.argmin(losses) < 3
    stock = SVC(kernel="linear", C=cs[np.argmin(losses)], class_weight="balanced")

    state = svm.fit_linear(SvmSettings(linear_c=cs), 0, inputs, labels, patients)
    assert state["c"] == stock.C
    expected = stock.fit(scaled, labels).decision_function((new - centre) / scale)
    np.testing.assert_allclose(svm.decide_linear(state, new), expected, atol=5e-3)


def test_rbf_svm_finds_a_ring_and_equals_scikit_learn():
    random = np.random.default_rng(0)
    points = random.normal(size=(120, 2))
    labels, inputs = (np.hypot(*points.T) < 1).astype(int), points * [1, 500] + 7
    settings = SvmSettings(rbf_gamma=(1e-3, 1.0, 1e3))
    state = svm.fit_rbf(settings, 0, inputs[:80], labels[:80], np.arange(80))
    assert state["gamma"] == 1
    stock = SVC(C=float(state["c"]), gamma=1 / 2, class_weight="balanced")
    stock = make_pipeline(StandardScaler(), stock).fit(inputs[:80], labels[:80])
    decisions = svm.decide_rbf(state, inputs[80:])
    np.testing.assert_allclose(decisions, stock.decision_function(inputs[80:]), atol=5e-3)
    assert np.mean((svm.to_scores(state, decisions) > 0.5) == labels[80:]) > 0.85


@given(st.integers(10, 60))
def test_a_small_c_keeps_the_boundary_between_the_classes(count):
    inputs, labels, _ = sample(count, 5)
    (dual,), (intercept,) = solve(inputs @ inputs.T, labels, [1e-4])
    decisions = inputs @ inputs.T @ dual + intercept
    assert decisions.min() < 0 < decisions.max()


@pytest.mark.parametrize(
    ("fit", "decide"), [(svm.fit_linear, svm.decide_linear), (svm.fit_rbf, svm.decide_rbf)]
)
def test_constant_features_score_one_half(fit, decide):
    _, labels, patients = sample(12, 1)
    inputs = np.full((12, 3), 0.1, np.float32)
    state = fit(SvmSettings(), 0, inputs, labels, patients)
    np.testing.assert_allclose(svm.to_scores(state, decide(state, inputs)), 0.5)


@given(
    st.lists(st.tuples(st.integers(0, 11), st.integers(0, 1)), min_size=1, max_size=30),
    st.integers(2, 4),
    st.integers(0, 99),
)
def test_dealing_keeps_patients_whole_and_spreads_each_class_evenly(lesions, parts, seed):
    patients, labels = np.array(lesions).T
    dealt = deal_patients(seed, patients, labels, parts)
    assert len(set(zip(patients, dealt, strict=True))) == len(set(patients))
    for chosen in (labels == 0, labels == 1, labels >= 0):
        counts = [len(set(patients[chosen & (dealt == part)])) for part in range(parts)]
        assert max(counts) - min(counts) <= 1
