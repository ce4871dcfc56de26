"""Why a lesion got its score: which features drove it, and how it changes with the centre."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from pca_jax.data.cohort import Cohort, Lesion
from pca_jax.running.method import Method
from pca_jax.running.scoring import as_columns_of
from pca_jax.running.workspace import measure, show
from pca_jax.stages import Features, PerLesion, Recipe, join, log_odds
from pca_jax.storage.model import Model


def contributions(
    model: Model, recipe: Recipe, features: Features, scores: np.ndarray
) -> Mapping[str, PerLesion]:
    """By extractor, the log-odds that a lesion loses when those features take their training means.

    For a linear head they add up to its log-odds less those of an average training lesion.
    """
    names = [one.name for one in recipe.extractors]
    if recipe.head.contributions:
        return recipe.head.contributions(model.head, features, names)

    def without(name: str) -> np.ndarray:
        values = np.where(features.is_under(name), model.means, features.values)
        return recipe.head.apply(model.head, Features(values, features.columns))

    return {name: log_odds(scores) - log_odds(without(name)) for name in names}


def moved_features(
    model: Model, method: Method, cohort: Cohort, shifts_mm: Float[np.ndarray, "lesion shift 3"]
) -> Features:
    """The model's features with each lesion's centre at each of its shifts, lesion by lesion."""
    recipe = method.recipe
    whole = show(cohort, method._replace(recipe=replace(recipe, reach_mm=cohort.reach_mm)))
    pairs = zip(whole.lesions, shifts_mm, strict=True)
    moved = replace(whole, lesions=tuple(_moved(one, by) for one, own in pairs for by in own))
    moved = show(moved, method._replace(recipe=replace(recipe, is_scale_free=False)))
    parts = (
        measure(one, method, model.extractors.get(one.name, {}), moved) for one in recipe.extractors
    )
    return as_columns_of(model, method, join(parts))


def _moved(lesion: Lesion, shift_mm: np.ndarray) -> Lesion:
    crops = {k: one._replace(origin_mm=one.origin_mm - shift_mm) for k, one in lesion.crops.items()}
    return replace(lesion, crops=crops)
