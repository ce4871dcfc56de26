import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from pca_jax.heads.adaboost import RealAdaBoostClassifier, stock_forest
from pca_jax.heads.forest import probabilities


def overlapping(count, seed=0):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(count, 4)).astype("f")
    return rows, (rng.random(count) < expit(rows[:, 0] * rows[:, 1] + rows[:, 2] - 1)).astype(int)


def exact_samme_r(rows, labels, test, rounds, depth, rate=1.0, leaf=0.0):
    """Friedman, Hastie and Tibshirani's Real AdaBoost on scikit-learn's exact Gini trees."""
    weights, total = np.ones(len(rows)), 0
    for _ in range(rounds):
        tree = DecisionTreeClassifier(max_depth=depth, min_weight_fraction_leaf=leaf)
        tree.fit(rows, labels, weights)
        on_rows, on_test = (
            logit(tree.predict_proba(x)[:, 1].clip(1e-6, 1 - 1e-6)) for x in (rows, test)
        )
        weights = weights * np.exp(-rate * (2 * labels - 1) * on_rows / 2)
        total = total + on_test
    return expit(total / rounds)


@pytest.mark.parametrize("options", [(12, 3), (12, 5, 0.1, 0.05)], ids=["plain", "regularised"])
def test_scores_equal_exact_trees_when_every_value_has_a_bin(options):
    rows, labels = overlapping(4000)
    rows = np.round(rows.clip(-1.5, 1.5) * 4)
    scores = RealAdaBoostClassifier(*options).fit(rows, labels).predict_proba(rows)[:, 1]
    np.testing.assert_allclose(scores, exact_samme_r(rows, labels, rows, *options), atol=1e-4)


def test_binning_costs_no_accuracy():
    (rows, labels), (test, truth) = overlapping(6000), overlapping(6000, seed=1)
    ours = RealAdaBoostClassifier(20, 2).fit(rows, labels).predict_proba(test)[:, 1]
    exact = exact_samme_r(rows, labels, test, 20, 2)
    assert roc_auc_score(truth, ours) == pytest.approx(roc_auc_score(truth, exact), abs=0.02)


def test_the_stock_classifier_as_arrays_gives_its_own_probabilities():
    (rows, labels), (test, _) = overlapping(300), overlapping(700, seed=1)
    stock = AdaBoostClassifier(DecisionTreeClassifier(max_depth=5), n_estimators=15, random_state=0)
    forest = stock_forest(stock.fit(rows, labels), 5)
    np.testing.assert_allclose(probabilities(forest, test), stock.predict_proba(test)[:, 1])


def test_constant_columns_give_the_share_of_positives():
    fitted = RealAdaBoostClassifier().fit(np.ones((8, 2)), [0, 0, 0, 1] * 2)
    assert fitted.predict_proba([[1, 5]])[0, 1] == pytest.approx(0.25)


@parametrize_with_checks([RealAdaBoostClassifier(n_estimators=5)])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


def test_a_column_that_separates_the_training_rows_does_not_tie_the_scores():
    rng = np.random.default_rng(0)
    labels = np.arange(200) % 2
    rows, test = rng.normal(size=(2, 200, 10)) + labels[:, None]
    rows[:, 0], test[:, 0] = labels, 0  # as from an extractor that memorised its training lesions
    scores = RealAdaBoostClassifier(50, 2, 0.1, 0.05, random_state=0).fit(rows, labels)
    assert roc_auc_score(labels, scores.predict_proba(test)[:, 1]) > 0.9
