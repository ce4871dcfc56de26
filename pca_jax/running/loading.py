"""Reading a cohort so that it serves the recipes that will run on it."""

from dataclasses import replace
from typing import Any

from pca_jax.data import loading
from pca_jax.data.cohort import Cohort
from pca_jax.recipes.options import recipes_of, with_recipe
from pca_jax.running.method import needs_of
from pca_jax.settings import RecipeChoice, Settings


def load_cohort(
    data: Any, settings: Settings = Settings(), *, recipe: RecipeChoice | None = None
) -> Cohort:
    """Read and check lesions, and crop each image around them.

    One InputError lists every problem. A lesion that the recipe cannot score, as it lacks an image
    or lies outside one, is no problem: it is left out and listed in `Cohort.excluded`.

    Args:
        data: A lesion table as a file or a DataFrame, a PROSTATEx download, or the word `phantom`.
        settings: Those of the run that will use the cohort, or of the model that will score it.
        recipe: A recipe to use in place of the one in `settings`.
    """
    return loading.load_cohort(data, settings, needs_of(runs_of(with_recipe(settings, recipe))))


def runs_of(settings: Settings) -> list[Settings]:
    """The settings themselves, then those of each recipe in `evaluation.compare`."""
    plain = replace(settings, evaluation=replace(settings.evaluation, ablations=False))
    return [settings, *(replace(plain, recipe=one) for one in recipes_of(settings)[1:])]
