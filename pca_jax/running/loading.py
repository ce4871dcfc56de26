"""Reading a cohort so that it serves the recipes that will run on it."""

from dataclasses import replace
from typing import Any

from pca_jax.data import loading
from pca_jax.data.arrays import Geometry, Images, list_arrays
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


def cohort_from_arrays(
    images: Images,
    table: Any,
    *,
    spacing_mm: Geometry = None,
    affines_lps: Geometry = None,
    affines_ras: Geometry = None,
    settings: Settings = Settings(),
    recipe: RecipeChoice | None = None,
) -> Cohort:
    """Make a cohort from whole volumes or from patches around the lesions.

    Give one of `spacing_mm`, `affines_lps` and `affines_ras`. It may hold one value for all
    lesions or one for each, and it may be a dict with a different entry for each modality.

    Args:
        images: For each modality, one array per lesion, or None where a lesion lacks that image.
            An array has three axes, or two if it is a single axial slice.
        table: A DataFrame, or a dict of lists, with one row per lesion and the columns of a lesion
            table: `patient`, and any of `label`, `zone`, `x_lps` and so on. Without centres, each
            lesion lies in the middle of its arrays.
        spacing_mm: The three sides of a voxel, for arrays whose axes run left, posterior and
            superior. Centres, if there are any, are then measured from the first voxel.
        affines_lps: The 4 x 4 matrices from voxel indices to LPS, as in DICOM and ITK.
        affines_ras: The 4 x 4 matrices from voxel indices to RAS, as nibabel gives them.
        settings: Those of the run. All of the images are used, unless their `modalities` choose.
        recipe: A recipe to use in place of the one in `settings`.

    Raises:
        InputError: With every problem that was found.
    """
    settings = replace(settings, modalities=settings.modalities or tuple(images))
    listing = list_arrays(images, table, spacing_mm, affines_lps, affines_ras, settings)
    needs = needs_of(runs_of(with_recipe(settings, recipe)))
    inspection = loading.inspect_listing(listing, "The data in memory", settings, needs)
    inspection.require_no_problems()
    return inspection.cohort


def runs_of(settings: Settings) -> list[Settings]:
    """The settings themselves, then those of each recipe in `evaluation.compare`."""
    plain = replace(settings, evaluation=replace(settings.evaluation, ablations=False))
    return [settings, *(replace(plain, recipe=one) for one in recipes_of(settings)[1:])]
