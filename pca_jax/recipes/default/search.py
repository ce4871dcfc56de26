"""One number from each image: its value at the most suspicious tissue near the mark."""

from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Float

from pca_jax.data.cohort import Cohort
from pca_jax.modalities import Modality
from pca_jax.ops.pooling import PRIOR_MEANS, Windows, pool, pooling_loss
from pca_jax.recipes.default.settings import PoolingSettings
from pca_jax.recipes.default.windows import windows_of
from pca_jax.stages import Extractor, Features, State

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
