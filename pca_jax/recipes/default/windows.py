"""An image's averages in Gaussian windows around each lesion's mark."""

import weakref
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

from pca_jax.data.crop import Crop
from pca_jax.modalities import Modality
from pca_jax.ops.pooling import Windows

SHIFTS_MM = np.arange(-8.0, 9.0, 2.0)  # of the windows, along both axes of a slice
SLICES = 3
# Where the signal is only noise, as in fat and air, scanners write an ADC of 0. Read as tissue, it
# would be the most suspicious thing near most lesions. Tumours stay above this, in 1e-3 mm²/s.
LEAST_TISSUE = {"adc": 0.25}
_NO_SHARE = 1e-30

Measured = Float[np.ndarray, "3 window"]  # the fields of `Windows`, for one crop
_remembered: dict[int, dict[tuple, Measured]] = {}  # by the id of a crop's voxels, while they live


def is_tissue(crop: Crop, modality: Modality) -> Bool[np.ndarray, "x y z"]:
    """An image of an unknown kind may have any value. In the others, 0 is padding or a failure."""
    least = LEAST_TISSUE.get(modality.name, 0.0) if modality.kind else -np.inf
    return crop.exists & (crop.voxels > least)


def windows_of(crops: Sequence[Crop], modality: Modality, window_mm: float) -> Windows:
    """Each crop's windows, with the image's own values as their suspicion."""
    measured = [_measure_once(crop, modality, window_mm) for crop in crops]
    return Windows(*np.reshape(measured, (-1, 3, SLICES * len(SHIFTS_MM) ** 2)).swapaxes(0, 1))


def _measure_once(crop: Crop, modality: Modality, window_mm: float) -> Measured:
    """Every fold of a run is shown the same read-only crops, to fit on and then to score."""
    if crop.voxels.flags.writeable:
        return _measure(crop, modality, window_mm)
    if (identity := id(crop.voxels)) not in _remembered:
        weakref.finalize(crop.voxels, _remembered.pop, identity, None)
    known = _remembered.setdefault(identity, {})
    if (key := (*crop.origin_mm, *crop.spacing_mm, modality, window_mm)) not in known:
        known[key] = _measure(crop, modality, window_mm)
    return known[key]


def _measure(crop: Crop, modality: Modality, window_mm: float) -> Measured:
    shape = (SLICES, len(SHIFTS_MM), len(SHIFTS_MM))
    sums, shares, heights_mm = np.zeros(shape), np.zeros(shape), np.zeros(SLICES)
    nearest = np.argsort(np.abs(crop.positions_mm(2)), kind="stable")[:SLICES]
    slices = crop._replace(voxels=crop.voxels[..., nearest], exists=crop.exists[..., nearest])
    tissue = is_tissue(slices, modality).transpose(2, 0, 1)
    values = np.where(tissue, slices.voxels.transpose(2, 0, 1), 0)
    values = np.log1p(values) if modality.heavy_tailed else values
    along_x, along_y = (_kernels(crop, axis, window_mm) for axis in range(2))
    sums[: len(nearest)] = along_x @ values @ along_y.T
    shares[: len(nearest)] = along_x @ tissue @ along_y.T
    heights_mm[: len(nearest)] = crop.positions_mm(2)[nearest]
    shares = np.maximum(shares, _NO_SHARE)
    squared_mm = heights_mm[:, None, None] ** 2 + SHIFTS_MM[:, None] ** 2 + SHIFTS_MM**2
    return np.reshape([sums / shares, squared_mm, np.log(shares)], (3, -1))


def _kernels(crop: Crop, axis: int, sd_mm: float) -> Float[np.ndarray, "shift voxel"]:
    deviations = (crop.positions_mm(axis) - SHIFTS_MM[:, None]) / sd_mm
    return np.exp(-(deviations**2) / 2) * (crop.spacing_mm[axis] / (sd_mm * np.sqrt(2 * np.pi)))
