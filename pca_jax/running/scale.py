"""The level of a map around each lesion, and whether it is one that a model was trained on."""

import math
from collections.abc import Mapping

import numpy as np

from pca_jax.data.cohort import Cohort, Needs
from pca_jax.data.crop import Crop
from pca_jax.data.intensity import middle, positive_median, unit_remedy
from pca_jax.errors import InputError
from pca_jax.modalities import PHYSICAL, modality_of, title_of

SITE_FACTOR = 1.25  # by which sites differ even when their maps are right
DEVIATIONS = 3.0
# Cancer lowers ADC far more than anything raises it, and one doubled map must be caught.
DEVIATIONS_UPWARDS = 2.25


def level_of(crop: Crop) -> float:
    """The median positive value near the lesion, whatever the crop's reach."""
    near = crop.within(Needs().reach_mm)
    return positive_median(near.voxels[near.exists])


def levels_in(cohort: Cohort, modality: str) -> np.ndarray:
    """Each lesion's level, or 0 if its map is missing or failed."""
    return np.array(
        [
            level_of(one.crops[modality])
            if modality in one.crops and modality not in one.missing
            else 0.0
            for one in cohort.lesions
        ]
    )


def off_scale(cohort: Cohort, typical: Mapping[str, float]) -> list[dict[str, str]]:
    """For each lesion, the maps whose values are too far from `typical` to be trusted, and why.

    A cohort whose maps seem to be in another unit altogether is refused.
    """
    doubts: list[dict[str, str]] = [{} for _ in cohort.lesions]
    for modality, trained in typical.items():
        levels, quantity = levels_in(cohort, modality), PHYSICAL[modality]
        if not (patients := len(set(cohort.patients[levels > 0]))) or not trained:
            continue
        level, title = middle(levels), title_of(modality)
        # Many patients' median strays less than one patient's, down to what sites really differ by.
        if _factor(level, trained) > quantity.spread ** max(patients**-0.25, 0.5):
            raise InputError(
                f"{title} in {cohort.source} is typically {quantity.show(level)}, but the model "
                f"was trained on {quantity.show(trained)}, so their units seem to differ. "
                + unit_remedy(modality)
            )
        is_shifted = _factor(level, trained) > _tolerance(quantity.patient_sd, patients)
        upwards = DEVIATIONS if modality_of(modality).heavy_tailed else DEVIATIONS_UPWARDS
        least = trained / _tolerance(quantity.patient_sd, 1)
        most = trained * _tolerance(quantity.patient_sd, 1, upwards)
        for own, reasons in zip(levels, doubts, strict=True):
            if own and (is_shifted or not least <= own <= most):
                where, shown = ("in this data", level) if is_shifted else ("near it", own)
                reasons[modality] = (
                    f"{title} {where} is typically {quantity.show(shown)}, but the model was "
                    f"trained on {quantity.show(trained)}"
                )
    return doubts


def _tolerance(patient_sd: float, patients: int, deviations: float = DEVIATIONS) -> float:
    return SITE_FACTOR * math.exp(deviations * patient_sd / math.sqrt(patients))


def _factor(one: float, other: float) -> float:
    return max(one / other, other / one)
