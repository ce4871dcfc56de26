"""The second paper's statistics of the square around each lesion."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from pca_jax.data.cohort import Cohort
from pca_jax.errors import InputError
from pca_jax.features.middle_slice import square_voxels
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


def region_statistics(modality: Modality, side_mm: float | None, *, with_size: bool) -> Extractor:
    """Columns `modality.region.*`, from squares of `side_mm` or else of each lesion's own size."""
    name = f"{modality.name}.region"
    statistics = _STATISTICS.get(modality.kind, _OF_OTHER_MODALITIES)

    def apply(state: State, cohort: Cohort) -> Features:
        sides_mm = square_sides_mm(cohort, side_mm)
        squares = list(map(square_voxels, cohort.crops(modality.name), sides_mm))
        columns = {key: list(map(measure, squares)) for key, measure in statistics.items()}
        if with_size:
            columns["size_mm"] = sides_mm
        values = np.array(list(columns.values()), np.float32).T[:, None]
        return Features(values, tuple(f"{name}.{key}" for key in columns))

    return Extractor(name, (modality, side_mm, with_size), apply)


def square_sides_mm(cohort: Cohort, side_mm: float | None) -> list[float]:
    """One side for all the lesions, or else each one's own size, but never some of each.

    Where mostly cancers are outlined, a mixture would let the squares give the labels away.
    """
    sides_mm = [side_mm or lesion.size_mm or 0.0 for lesion in cohort.lesions]
    if not all(sides_mm):
        first = cohort.lesions[sides_mm.index(0)]
        raise InputError(
            f"The model was trained with lesion sizes, but {cohort.source} gives none for "
            f"{sides_mm.count(0)} of its lesions, such as lesion {first.lesion} of "
            f"{first.patient}. Give each lesion a size_mm or a mask, or train a model with "
            "--use_sizes=false."
        )
    return sides_mm
