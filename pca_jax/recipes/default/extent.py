"""What a lesion's size and outline add: the size itself, and the low ADC values inside."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pca_jax.data.cohort import Cohort, Lesion
from pca_jax.features.covariates import TABLE
from pca_jax.features.middle_slice import middle_slice
from pca_jax.modalities import Modality
from pca_jax.recipes.default.windows import is_tissue
from pca_jax.stages import Extractor, Features, State

SIZE = f"{TABLE}.size_mm"


def log_size() -> Extractor:
    return _of_extent(SIZE, "log", lambda lesion, _: np.log(lesion.size_mm or np.nan))


def low_inside(modality: Modality) -> Extractor:
    """The 10th percentile inside the outline, or else in an axial disc as wide as the lesion."""

    def measure(lesion: Lesion, in_outline: bool) -> float:
        crop = lesion.crops[modality.name]
        if in_outline and lesion.outline:
            inside = crop.inside(lesion.outline)
        else:
            distances_mm = np.hypot.outer(crop.positions_mm(0), crop.positions_mm(1))
            inside = np.zeros_like(crop.exists)
            radius_mm = max((lesion.size_mm or 0) / 2, distances_mm.min())
            inside[..., middle_slice(crop)] = distances_mm <= radius_mm + 1e-3
        values = crop.voxels[inside & is_tissue(crop, modality)]
        return np.percentile(values, 10) if values.size else np.nan

    return _of_extent(f"{modality.name}.inside", "p10", measure)


def _of_extent(name: str, statistic: str, measure: Callable[[Lesion, bool], float]) -> Extractor:
    """An extractor that has no column unless every training lesion has a size.

    Where mostly cancers are measured or outlined, having been so would give the label away. An
    outline's longest diameter is not what a person types as a size, so a new lesion is left blank
    unless training saw sizes of its kind.
    """

    def fit(settings: None, key: Any, cohort: Cohort) -> State:
        are_sized = all(one.size_mm for one in cohort.lesions)
        kinds = {one.outline is not None for one in cohort.lesions if are_sized}
        return {"typed": np.array(False in kinds), "outlined": np.array(True in kinds)}

    def apply(state: State, cohort: Cohort) -> Features:
        if not (state["typed"] or state["outlined"]):
            return Features(np.empty((len(cohort), 1, 0), np.float32), ())
        values = [
            measure(one, not state["typed"])
            if one.size_mm and state["typed" if one.outline is None else "outlined"]
            else np.nan
            for one in cohort.lesions
        ]
        return Features(np.array(values, np.float32)[:, None, None], (f"{name}.{statistic}",))

    return Extractor(name, None, apply, fit, has_blanks=True)
