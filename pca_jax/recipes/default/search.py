"""One number from each image: its value at the most suspicious tissue near the mark."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Float

from pca_jax.data.cohort import Cohort
from pca_jax.data.crop import Crop
from pca_jax.modalities import Modality
from pca_jax.ops.pooling import PRIOR_MEANS, Windows, pool, pooling_loss
from pca_jax.recipes.default.settings import PoolingSettings
from pca_jax.stages import Extractor, Features, State

SHIFTS_MM = np.arange(-8.0, 9.0, 2.0)  # of the windows, along both axes of a slice
SLICES = 3
# Where the signal is only noise, as in fat and air, scanners write an ADC of 0. Read as tissue, it
# would be the most suspicious thing near most lesions. Tumours stay above this, in 1e-3 mm²/s.
LEAST_TISSUE = {"adc": 0.25}
_NO_SHARE = 1e-30
_LESIONS_STEP = 256  # cohorts are padded to a multiple of this, so that few shapes are compiled
_loss_and_gradient = jax.jit(jax.value_and_grad(pooling_loss))


def pooled_search(modality: Modality, settings: PoolingSettings) -> Extractor:
    """A column such as `adc.pooled.value`, which is blank if no tissue lies near the mark.

    Where it is not known whether cancer is bright or dark, the windows are only averaged.
    """
    name, sign = f"{modality.name}.pooled", modality.suspicious or 1

    def measure(cohort: Cohort) -> Windows:
        return windows_of(cohort.crops(modality.name), modality, settings.window_mm)

    def standardised(state: State, windows: Windows) -> Windows:
        return windows._replace(suspicion=sign * (windows.suspicion - state["mean"]) / state["sd"])

    def fit(_: PoolingSettings, key: Any, cohort: Cohort) -> State:
        windows = measure(cohort)
        counts = _has_tissue(windows)
        at_marks = pool(windows, 1.0, 0.0)[counts] if counts.any() else np.zeros(1)
        varies = at_marks.std() > 1e-6 * abs(at_marks.mean())
        state = {"mean": at_marks.mean(), "sd": at_marks.std() if varies else np.float64(1)}
        pooling = np.array([settings.reach_mm, settings.sharpness * abs(modality.suspicious)])
        if settings.learn and modality.suspicious:
            pooling = _tuned(pooling, standardised(state, windows), cohort.labels, counts)
        return state | {"summary": {"reach_mm": pooling[0], "sharpness": pooling[1]}}

    def apply(state: State, cohort: Cohort) -> Features:
        windows = measure(cohort)
        pooling = (float(state["summary"][key]) for key in ("reach_mm", "sharpness"))
        values = state["mean"] + sign * state["sd"] * pool(standardised(state, windows), *pooling)
        values = np.where(_has_tissue(windows), values, np.nan)
        return Features(values.astype(np.float32)[:, None, None], (f"{name}.value",))

    return Extractor(name, settings, apply, fit, has_blanks=True)


def is_tissue(crop: Crop, modality: Modality) -> Bool[np.ndarray, "x y z"]:
    """An image of an unknown kind may have any value. In the others, 0 is padding or a failure."""
    least = LEAST_TISSUE.get(modality.name, 0.0) if modality.kind else -np.inf
    return crop.exists & (crop.voxels > least)


def windows_of(crops: Sequence[Crop], modality: Modality, window_mm: float) -> Windows:
    """Each crop's windows, with the image's own values as their suspicion."""
    shape = (len(crops), SLICES, len(SHIFTS_MM), len(SHIFTS_MM))
    sums, shares, heights_mm = np.zeros(shape), np.zeros(shape), np.zeros(shape[:2])
    for row, crop in enumerate(crops):
        nearest = np.argsort(np.abs(crop.positions_mm(2)), kind="stable")[:SLICES]
        slices = crop._replace(voxels=crop.voxels[..., nearest], exists=crop.exists[..., nearest])
        tissue = is_tissue(slices, modality).transpose(2, 0, 1)
        values = np.where(tissue, slices.voxels.transpose(2, 0, 1), 0)
        values = np.log1p(values) if modality.heavy_tailed else values
        along_x, along_y = (_kernels(crop, axis, window_mm) for axis in range(2))
        sums[row, : len(nearest)] = along_x @ values @ along_y.T
        shares[row, : len(nearest)] = along_x @ tissue @ along_y.T
        heights_mm[row, : len(nearest)] = crop.positions_mm(2)[nearest]
    shares = np.maximum(shares, _NO_SHARE)
    squared_mm = heights_mm[..., None, None] ** 2 + SHIFTS_MM[:, None] ** 2 + SHIFTS_MM**2
    parts = (sums / shares, squared_mm, np.log(shares))
    return Windows(*(part.reshape(len(crops), np.prod(shape[1:])) for part in parts))


def _kernels(crop: Crop, axis: int, sd_mm: float) -> Float[np.ndarray, "shift voxel"]:
    deviations = (crop.positions_mm(axis) - SHIFTS_MM[:, None]) / sd_mm
    return np.exp(-(deviations**2) / 2) * (crop.spacing_mm[axis] / (sd_mm * np.sqrt(2 * np.pi)))


def _has_tissue(windows: Windows) -> Bool[np.ndarray, " lesion"]:
    return windows.log_share.max(axis=1) > np.log(1e-3)


def _tuned(
    start: Float[np.ndarray, "2"], windows: Windows, labels: np.ndarray, counts: np.ndarray
) -> Float[np.ndarray, "2"]:
    from scipy.optimize import minimize  # slow to import, and scoring needs none

    def padded(values: np.ndarray) -> jax.Array:
        padding = [(0, -len(values) % _LESIONS_STEP)] + [(0, 0)] * (values.ndim - 1)
        return jax.device_put(np.pad(values.astype(np.float32), padding))

    data = jax.tree.map(padded, (windows, labels, counts))

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = _loss_and_gradient(parameters, *data, start)
        return float(loss), np.array(gradient, float)

    bounds = [(-2, 2), (-2, 2), (None, None), (None, None)]
    best = minimize(loss_and_gradient, PRIOR_MEANS, jac=True, bounds=bounds, options={"ftol": 1e-5})
    return start * np.exp(best.x[:2])
