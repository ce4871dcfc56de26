"""The second paper's statistics of the square around each lesion."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from pca_jax.data.cohort import Cohort
from pca_jax.features.slices import square_voxels
from pca_jax.modalities import Modality
from pca_jax.stages import Extractor, Features, State


def _skewness(values: np.ndarray) -> float:
    # SciPy's `skew` gives NaN and a warning for a flat region or a single voxel.
    if np.ptp(values) == 0:
        return 0.0
    return float(np.mean(((values - values.mean()) / values.std()) ** 3))


_Statistics = Mapping[str, Callable[[np.ndarray], float]]
_OF_OTHER_MODALITIES: _Statistics = {"mean": np.mean}
_STATISTICS: Mapping[str, _Statistics] = {
    "t2": {"skewness": _skewness},
    "adc": {"mean": np.mean, "p10": partial(np.percentile, q=10)},
    "ktrans": {"mean": np.mean, "p90": partial(np.percentile, q=90)},
}


def region_statistics(modality: Modality, default_side_mm: float, *, with_size: bool) -> Extractor:
    """Columns `modality.region.*`. The size is among them only if every lesion has one."""
    name = f"{modality.name}.region"
    statistics = _STATISTICS.get(modality.kind, _OF_OTHER_MODALITIES)

    def apply(state: State, cohort: Cohort) -> Features:
        sides_mm = square_sides_mm(cohort, default_side_mm)
        squares = list(map(square_voxels, cohort.crops(modality.name), sides_mm))
        columns = {key: list(map(measure, squares)) for key, measure in statistics.items()}
        if with_size and all(lesion.size_mm for lesion in cohort.lesions):
            columns["size_mm"] = sides_mm
        values = np.array(list(columns.values()), np.float32).T[:, None]
        return Features(values, tuple(f"{name}.{key}" for key in columns))

    return Extractor(name, (modality, default_side_mm, with_size), apply)


def square_sides_mm(cohort: Cohort, default_side_mm: float) -> list[float]:
    """Each lesion's own size, where its mask or its row gives one."""
    return [lesion.size_mm or default_side_mm for lesion in cohort.lesions]
