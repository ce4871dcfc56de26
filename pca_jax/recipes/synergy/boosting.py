"""Heads that score every view and give a lesion the mean."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pca_jax.data.cohort import Cohort
from pca_jax.heads.forest import Forest, probabilities
from pca_jax.recipes.synergy.settings import BoostingSettings
from pca_jax.stages import Features, Head, State


def boosted_views(groups: Sequence[str], settings: BoostingSettings) -> Head:
    """AdaBoost on the columns under `groups`, with each view as a row of its lesion's class."""

    def rows(features: Features) -> np.ndarray:
        values = features.under(*groups).values
        return values.reshape(-1, values.shape[2])

    def fit(seed: int, features: Features, cohort: Cohort) -> State:
        labels = np.repeat(cohort.labels, features.values.shape[1])
        return fit_forest(settings, seed, rows(features), labels)._asdict()

    def apply(state: State, features: Features) -> np.ndarray:
        scores = probabilities(Forest(**state), rows(features))
        return scores.reshape(len(features.values), -1).mean(axis=1)

    return Head((tuple(groups), settings), fit, apply)


def fit_forest(
    settings: BoostingSettings, seed: int, rows: np.ndarray, labels: np.ndarray
) -> Forest:
    # These are slow to import, and scoring needs none of them.
    from sklearn.ensemble import AdaBoostClassifier
    from sklearn.tree import DecisionTreeClassifier

    from pca_jax.heads.adaboost import RealAdaBoostClassifier, stock_forest

    tree: dict[str, Any] = {
        "max_depth": settings.depth,
        "min_weight_fraction_leaf": settings.leaf_share,
    }
    rounds: dict[str, Any] = {
        "n_estimators": settings.trees,
        "learning_rate": settings.learning_rate,
    }
    if settings.engine == "sklearn":
        stock = AdaBoostClassifier(DecisionTreeClassifier(**tree), **rounds, random_state=seed)
        return stock_forest(stock.fit(rows, labels), settings.depth)
    return RealAdaBoostClassifier(**tree, **rounds, random_state=seed).fit(rows, labels).forest_


def averaged_column(group: str) -> Head:
    """A column that is a probability already, such as a network's own output."""

    def apply(_: State, features: Features) -> np.ndarray:
        return features.under(group).values.mean(axis=(1, 2), dtype=float)

    return Head(group, lambda seed, features, cohort: {}, apply)
