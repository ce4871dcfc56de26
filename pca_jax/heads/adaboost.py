"""Real AdaBoost (SAMME.R) on LightGBM's histogram trees, as a scikit-learn classifier."""

from typing import Any, Self

import lightgbm
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import AdaBoostClassifier
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from pca_jax.heads.forest import Forest, Split, pack_forest, probabilities
from pca_jax.parallel import core_count, stepwise

# A pure leaf's log-odds would be infinite. LightGBM's float32 gradients resolve no finer share.
SMALLEST_SHARE = 1e-6
SUREST = 1 - 2 * SMALLEST_SHARE  # of a leaf's values
BINNING_ROWS, MANY_ROWS = 50_000, 100_000
SEPARABLE_COLUMN_SHARE = 0.1


class RealAdaBoostClassifier(ClassifierMixin, BaseEstimator):
    """Two-class AdaBoost whose trees vote with the log-odds of their leaves.

    Each round fits a weighted Gini tree, and multiplies a row's weight by exp(-rate y h), where
    h = log(p / (1 - p)) / 2 for the weighted share p of positives in its leaf. The probability is
    the logistic of the trees' mean log-odds, as in scikit-learn's SAMME.R before version 1.6.

    With two classes a weighted Gini split is a weighted least-squares split on y = -1 or 1, which
    LightGBM finds from the gradient -w y and the hessian w. Its leaves then hold 2p - 1.

    A tree that makes no mistake leaves the weights as they were, so it would be grown again in
    every round, and new rows would get one of two scores. Each later tree therefore sees a random
    tenth of the columns.

    Args:
        n_estimators: The number of trees.
        max_depth: The greatest depth of a tree.
        learning_rate: The rate in the weights' update; 1 for no shrinkage.
        min_weight_fraction_leaf: The least share of the weight that a leaf holds.
        max_bins: The number of bins into which each column's values are sorted.
        random_state: The seed of the random choices.
    """

    def __init__(
        self,
        n_estimators: int = 200,
        max_depth: int = 5,
        learning_rate: float = 1.0,
        min_weight_fraction_leaf: float = 0.0,
        max_bins: int = 255,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_bins = max_bins
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise ValueError(
                f"Only binary classification is supported. y has {len(self.classes_)} class(es)."
            )
        roots = self._grow(X, (2 * labels - 1).astype(np.float32))
        # Without any split, all that can be said is the share of positives.
        roots = roots or [{"leaf_value": 2 * labels.mean() - 1}]

        def read(node: dict[str, Any]) -> Split | float:
            if "leaf_value" in node:
                return float(
                    2 * np.arctanh(np.clip(node["leaf_value"], -SUREST, SUREST)) / len(roots)
                )
            children = node["left_child"], node["right_child"]
            return Split(node["split_feature"], node["threshold"], *children)

        self.forest_ = pack_forest(roots, read, self.max_depth)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        positive = probabilities(
            self.forest_, validate_data(self, X, dtype=np.float32, reset=False)
        )
        return np.column_stack([1 - positive, positive])

    def predict(self, X: Any) -> np.ndarray:
        choices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[choices]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _grow(self, rows: np.ndarray, signs: np.ndarray) -> list[dict[str, Any]]:
        options = {
            "objective": "none",
            "learning_rate": 1.0,
            "max_depth": self.max_depth,
            "num_leaves": 2**self.max_depth,
            "max_bin": self.max_bins,
            "bin_construct_sample_cnt": BINNING_ROWS,
            "min_data_in_bin": 1,
            "min_data_in_leaf": 0,
            "min_sum_hessian_in_leaf": max(self.min_weight_fraction_leaf * len(rows), 1e-3),
            "feature_pre_filter": False,
            "use_missing": False,
            "deterministic": True,
            # By columns, sums have one order for any number of threads, which settles the ties of
            # a small table. By rows, a large table takes a third less time.
            "force_col_wise" if len(rows) < MANY_ROWS else "force_row_wise": True,
            "num_threads": core_count(),
            "seed": check_random_state(self.random_state).randint(2**31 - 1),
            "verbosity": -1,
        }
        if (rows.min(axis=0) == rows.max(axis=0)).all():
            return []
        booster = lightgbm.Booster(options, lightgbm.Dataset(rows, params=options))
        weights, summed_leaves = np.ones(len(rows), np.float32), np.zeros(len(rows))
        margins, gradients, against = np.empty_like(weights), np.empty_like(weights), -signs

        # In place, and with a logarithm for arctanh, which NumPy vectorises on few processors.
        def reweight(scores: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
            np.subtract(scores, summed_leaves, out=margins)
            summed_leaves[:] = scores
            np.clip(np.multiply(margins, signs, out=margins), -SUREST, SUREST, out=margins)
            if margins.min() > 1 - 10 * SMALLEST_SHARE:
                booster.reset_parameter({"feature_fraction": SEPARABLE_COLUMN_SHARE})
            factors = np.subtract(1, margins, out=gradients)
            factors /= np.add(1, margins, out=margins)
            np.log(factors, out=factors)
            factors *= np.float32(self.learning_rate / 2)
            np.multiply(weights, np.exp(factors, out=factors), out=weights)
            np.divide(weights, weights.mean(), out=weights)
            np.maximum(weights, 1e-20, out=weights)  # subnormals are slow
            return np.multiply(weights, against, out=gradients), weights

        for _ in stepwise(range(self.n_estimators), "boosting"):
            booster.update(fobj=reweight)
        roots = (tree["tree_structure"] for tree in booster.dump_model()["tree_info"])
        return [root for root in roots if "split_feature" in root]


def stock_forest(fitted: AdaBoostClassifier, depth: int) -> Forest:
    """scikit-learn's own two-class AdaBoost as arrays that give its `predict_proba`."""
    votes = 2 * fitted.estimator_weights_ / fitted.estimator_weights_.sum()

    def read(node: tuple[int, int]) -> Split | float:
        number, k = node
        tree = fitted.estimators_[number].tree_
        if tree.children_left[k] < 0:
            return float(votes[number] * (2 * tree.value[k].argmax() - 1))
        children = (number, tree.children_left[k]), (number, tree.children_right[k])
        return Split(tree.feature[k], tree.threshold[k], *children)

    return pack_forest([(number, 0) for number in range(len(fitted.estimators_))], read, depth)
