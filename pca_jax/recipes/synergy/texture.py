"""Texture features: a patch's residuals in the benign and the significant dictionary."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from pca_jax.data.cohort import Cohort
from pca_jax.errors import InputError
from pca_jax.features.views import Viewer, fit_scaling
from pca_jax.modalities import Modality
from pca_jax.ops.dictionary import Schedule, Shape, fit_dictionaries, residuals, similarity
from pca_jax.ops.pool import Pool
from pca_jax.ops.sampling import axial_patches
from pca_jax.recipes.synergy.settings import DictionarySettings, ViewSettings
from pca_jax.stages import Extractor, Features, State

PATCH_PIXELS = 7
POOL_SLOTS = 65536  # patches of each class to train on
RESIDUALS = ("residual_benign", "residual_significant")
BYTES_PER_PATCH_AND_ATOM = 128


def texture_features(
    modality: Modality, views: ViewSettings, settings: DictionarySettings
) -> Extractor:
    viewer = Viewer(
        modality.name, axial_patches, views.shifts_mm, views.cube_sides_mm, PATCH_PIXELS
    )
    name = f"{modality.name}.texture"
    columns = tuple(f"{name}.{residual}" for residual in RESIDUALS)

    def prepare(seed: int, cohort: Cohort) -> tuple[State, Pool]:
        _require_enough_patches(viewer, cohort, settings.atoms, settings.sparsity)
        scaling = fit_scaling(cohort, modality)
        return scaling, viewer.draw_pool(scaling, cohort, POOL_SLOTS, seed)

    def fit(own: tuple, key: Array, data: tuple[State, Pool]) -> State:
        return fit_texture(own[-1], key, data[1]) | {"scaling": data[0]}

    def apply(state: State, cohort: Cohort, numbers: Sequence[int] = ()) -> Features:
        errors = partial(residuals, jax.device_put(state["atoms"]), sparsity=settings.sparsity)
        values = viewer.map_lesions(errors, state["scaling"], cohort, name, numbers)
        return Features(values, columns)

    memory = settings.batch_size * settings.atoms * BYTES_PER_PATCH_AND_ATOM
    return Extractor(
        name, (modality, views, settings), apply, fit, prepare, trial_bytes=memory, apply_at=apply
    )


def fit_texture(settings: DictionarySettings, key: Array, pool: Pool) -> State:
    """Learn a dictionary for each class."""
    shape = Shape(*(getattr(settings, name) for name in Shape._fields))
    schedule = Schedule(*(jnp.float32(getattr(settings, name)) for name in Schedule._fields))
    result = fit_dictionaries(shape, schedule, key, pool)
    summary = {"similarity": similarity(result.dictionaries), "objective": result.objective}
    return {"atoms": result.dictionaries, "loss": result.loss, "summary": summary}


def _require_enough_patches(viewer: Viewer, cohort: Cohort, atoms: int, sparsity: int) -> None:
    """With few patches for each atom, a dictionary reproduces its training patches and no others.

    The head would then learn that a small residual means that class, and put every new lesion in
    the other.
    """
    distinct = [len(np.unique(viewer.originals(crop))) for crop in cohort.crops(viewer.modality)]
    counts = np.bincount(cohort.labels, distinct, minlength=2).astype(int)
    if counts.min() >= (needed := atoms * sparsity):
        return
    fewer = counts.min() // (2 * sparsity)  # other folds may have fewer lesions
    smaller = f"--dictionary.atoms={fewer}, " if fewer >= sparsity else ""
    raise InputError(
        f"The {('benign', 'significant')[counts.argmin()]} training lesions give only "
        f"{counts.min()} different {viewer.modality} patches, and a dictionary of "
        f"{atoms} atoms would memorise fewer than {needed}. Give {smaller}"
        "more values in --views.shifts_mm, or --kinds=cnn,statistics to do without texture."
    )
