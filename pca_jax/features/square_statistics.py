"""Statistics of an axial square centred on each lesion."""

import numpy as np

from pca_jax.data.cohort import Cohort
from pca_jax.data.crop import Crop
from pca_jax.features.middle_slice import square_voxels
from pca_jax.modalities import Modality
from pca_jax.stages import Extractor, Features, State

STATISTICS = ("mean", "sd", "p10", "p50", "p90")
SHARES = np.array([0.1, 0.5, 0.9])
# In 1/min, about that of normal gland. Well below it a fitted Ktrans is mostly noise, which a plain
# logarithm would magnify.
KNEE = 0.1


def square_statistics(modality: Modality, side_mm: float) -> Extractor:
    """Columns such as `adc.square_6mm.p10`. A heavy-tailed map is taken as log(value + `KNEE`)."""
    name = f"{modality.name}.square_{side_mm:g}mm"

    def measure(crop: Crop) -> list[float]:
        values = square_voxels(crop, side_mm)
        if modality.heavy_tailed:
            values = np.log(np.maximum(values, 0) + KNEE)
        # On so few values, np.percentile takes ten times as long for the same result.
        percentiles = np.interp(SHARES * (len(values) - 1), np.arange(len(values)), np.sort(values))
        return [values.mean(), values.std(), *percentiles]

    def apply(_: State, cohort: Cohort) -> Features:
        values = np.array([measure(crop) for crop in cohort.crops(modality.name)], np.float32)
        return Features(values[:, None], tuple(f"{name}.{one}" for one in STATISTICS))

    return Extractor(name, (modality, side_mm), apply)
