"""Heads that score every view and give a lesion the mean."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pca_jax.data.cohort import Cohort
from pca_jax.heads.forest import Forest, attributions, leaf_shares, probabilities
from pca_jax.recipes.synergy.settings import BoostingSettings
from pca_jax.stages import Features, Head, PerLesion, State

SHARE_ROWS = 50_000  # enough to measure how the training rows spread over the leaves


def boosted_views(groups: Sequence[str], settings: BoostingSettings) -> Head:
    """AdaBoost on the columns under `groups`, with each view as a row of its lesion's class."""

    def rows(features: Features) -> np.ndarray:
        values = features.under(*groups).values
        return values.reshape(-1, values.shape[2])

    def fit(seed: int, features: Features, cohort: Cohort) -> State:
        training, labels = rows(features), np.repeat(cohort.labels, features.values.shape[1])
        forest = fit_forest(settings, seed, training, labels)
        shares = leaf_shares(forest, training[:: max(len(training) // SHARE_ROWS, 1)])
        return forest._asdict() | {"shares": shares}

    def apply(state: State, features: Features) -> np.ndarray:
        scores = probabilities(_forest(state), rows(features))
        return scores.reshape(len(features.values), -1).mean(axis=1)

    def contributions(
        state: State, features: Features, names: Sequence[str]
    ) -> Mapping[str, PerLesion]:
        own, forest = features.under(*groups), _forest(state)
        # Models of format 1 kept no shares, so their leaves count equally.
        added = attributions(forest, state.get("shares", forest.leaves != 0), own.values)
        return {name: added[:, own.is_under(name)].sum(axis=1) for name in names}

    return Head((tuple(groups), settings), fit, apply, contributions=contributions)


def _forest(state: State) -> Forest:
    return Forest(*(state[name] for name in Forest._fields))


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
