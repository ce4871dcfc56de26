"""A scikit-learn head: a random forest, with its leaf size chosen on folds of patients.

pca-jax evaluate --recipe=experiments.examples.forest:recipe --evaluation.compare=default ...
"""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV

import pca_jax
from pca_jax import Cohort, Extractor, Features, Recipe, Settings


def recipe(settings: Settings, side_mm: float = 8.0, trees: int = 100) -> Recipe:
    """`side_mm` and `trees` become the flags --side_mm and --trees."""

    def percentiles(modality: str) -> Extractor:
        def apply(state: dict, cohort: Cohort) -> Features:
            squares = pca_jax.patches(cohort, modality, form="2d", side_mm=side_mm, pixels=8)
            values = np.percentile(squares, [10, 50, 90], axis=(1, 2, 3)).T
            return Features(values[:, None], tuple(f"{modality}.near.p{k}" for k in (10, 50, 90)))

        return Extractor(f"{modality}.near", settings=side_mm, apply=apply)

    search = GridSearchCV(
        RandomForestClassifier(trees), {"min_samples_leaf": [3, 10]}, scoring="neg_log_loss", cv=3
    )
    return Recipe(
        extractors=[percentiles(modality) for modality in settings.modalities],
        head=pca_jax.sklearn_head(search),
        description=f"Percentiles of a square of {side_mm:g} mm go into a random forest.",
        is_scale_free=True,
    )
