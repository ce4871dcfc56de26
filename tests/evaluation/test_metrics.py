import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as oracle

from pca_jax.evaluation import metrics

seeds = st.integers(0, 2**31)


def tied_case(seed):
    rng = np.random.default_rng(seed)
    weights = rng.integers(3, size=(2, 40)).astype(float)
    return rng.permutation(40) % 2, rng.integers(7, size=40) / 6, weights


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (metrics.weighted_auc, oracle.roc_auc_score),
        (metrics.average_precision, oracle.average_precision_score),
        (metrics.brier, oracle.brier_score_loss),
    ],
)
@given(seed=seeds)
def test_weighted_measures_with_ties_are_scikit_learns(ours, theirs, seed):
    labels, scores, weights = tied_case(seed)
    expected = [theirs(labels, scores, sample_weight=one) for one in weights]
    np.testing.assert_allclose(ours(labels, scores, weights), expected)


@given(seeds)
def test_the_roc_is_scikit_learns(seed):
    labels, scores, weights = tied_case(seed)
    rates = np.random.default_rng(seed).random(9)
    curve = oracle.roc_curve(labels, scores, sample_weight=weights[0])[:2]
    found = metrics.roc_at(rates, labels, scores, weights)[0]
    np.testing.assert_allclose(found, np.interp(rates, *curve), atol=1e-12)


@given(seeds)
def test_rates_are_those_of_scikit_learns_confusion_matrix(seed):
    labels, scores, weights = tied_case(seed)
    called = scores >= 0.5
    (tn, fp), (fn, tp) = oracle.confusion_matrix(labels, called, sample_weight=weights[0])
    found = {k: v[0] for k, v in metrics.confusion_rates(labels, called, weights).items()}
    assert found == pytest.approx(
        {
            "accuracy": (tp + tn) / weights[0].sum(),
            "sensitivity": tp / (tp + fn),
            "specificity": tn / (tn + fp),
            "ppv": tp / (tp + fp),
            "npv": tn / (tn + fn),
            "spared": (tn + fn) / weights[0].sum(),
        }
    )


def test_net_benefit_weighs_a_false_positive_by_the_risks_odds():
    # Of 100 lesions, 18 true and 36 false positives: at 10%, nine false ones cancel a true one.
    labels, scores = np.repeat([1, 0, 1, 0], [18, 36, 2, 44]), np.repeat([0.3, 0.05], [54, 46])
    found = metrics.net_benefit(labels, scores, np.array([0.1, 0.5]))
    assert found == pytest.approx([0.14, 0])


def test_net_benefit_is_that_of_dcurves():
    """Recorded from dcurves 1.1.7, which cannot be installed beside pandas 3."""
    rows = np.arange(80)
    labels, risks = (rows * 7 % 10 < rows / 14).astype(int), np.array([0.1, 0.3, 0.5])
    strategies = rows / 80 + 0.003, rows * 3 % 5 + rows // 20 >= 4, np.ones(80)
    found = [metrics.net_benefit(labels, scores, risks) for scores in strategies]
    recorded = [[247222, 92857, -25000], [180556, 89286, -75000], [236111, 17857, -375000]]
    np.testing.assert_allclose(found, np.array(recorded) / 1e6, atol=1e-6)
