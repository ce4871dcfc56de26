"""Phantom lesions with PROSTATEx's voxel sizes, and their views."""

import numpy as np

from experiments.benchmarks.timing import Context
from pca_jax import Settings, load_cohort, override
from pca_jax.data.cohort import Cohort
from pca_jax.features.views import Viewer, fit_scaling
from pca_jax.modalities import modality_of
from pca_jax.ops.sampling import axial_patches
from pca_jax.recipes.synergy.settings import DictionarySettings, ViewSettings
from pca_jax.recipes.synergy.texture import PATCH_PIXELS

VIEWS, DICTIONARY = ViewSettings(), DictionarySettings()
PAPERS_LESIONS = 330
LESIONS_PER_PATIENT = 1.3  # a little under the phantom's mean


def phantom(lesions: int) -> Cohort:
    patients = 3 + int(lesions / LESIONS_PER_PATIENT)
    settings = override(Settings(), {"cohort.phantom_patients": patients})
    return load_cohort("phantom", settings).take(range(lesions))


def synergy_settings(context: Context) -> Settings:
    """The first paper's method on its own split, without the analyses that no peer makes."""
    changes = {"recipe": "synergy", "evaluation.split": "paper", "evaluation.extras": False}
    shorter = {"cnn.steps": 2, "dictionary.iterations": 2, "boosting.trees": 5}
    return override(Settings(), changes | shorter if context.quick else changes)


def texture_patches(cohort: Cohort, modality: str) -> np.ndarray:
    """[lesion, view, pixel]"""
    viewer = Viewer(modality, axial_patches, VIEWS.shifts_mm, VIEWS.cube_sides_mm, PATCH_PIXELS)
    scaling = fit_scaling(cohort, modality_of(modality))
    return viewer.map_lesions(lambda views: views, scaling, cohort, "patches")
