"""A soft search for a lesion among windows around its mark, and a loss that can tune it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

MOST_DEVIATIONS = 3.0  # beyond this a window draws no more weight, as it may hold a vessel
PRIOR_MEANS, PRIOR_SDS = (0.0, 0.0, 1.0, 0.0), (0.3, 0.4, 1.0, 5.0)  # in `pooling_loss`
Values = Array | np.ndarray


class Windows(NamedTuple):
    """Averages of an image at several shifts from each lesion's mark."""

    suspicion: Float[Values, "lesion window"]  # in SDs of the cohort; higher is more like cancer
    squared_mm: Float[Values, "lesion window"]  # the squared distance from the mark
    log_share: Float[Values, "lesion window"]  # the logarithm of the share that holds tissue


def pool(
    windows: Windows, reach_mm: Array | float, sharpness: Array | float
) -> Float[Array, " lesion"]:
    """The mean suspicion z of the windows, weighted by share * exp(b z - d² / 2 s²).

    It works under `jit`, `vmap` and `grad`. Given NumPy arrays, it needs no compiling.

    Args:
        windows: Each lesion's windows, with their distances d.
        reach_mm: s, how far from its mark a lesion is expected to lie.
        sharpness: b. At 0 the windows are averaged; when it is large, the most suspicious is taken.
    """
    xp = windows.suspicion.__array_namespace__()
    logits = sharpness * xp.clip(windows.suspicion, -MOST_DEVIATIONS, MOST_DEVIATIONS)
    logits = logits - windows.squared_mm / (2 * reach_mm**2) + windows.log_share
    weights = xp.exp(logits - logits.max(axis=-1, keepdims=True))
    return (weights * windows.suspicion).sum(axis=-1) / weights.sum(axis=-1)


def pooling_loss(
    parameters: Float[Array, "4"],
    windows: Windows,
    labels: Float[Array, " lesion"],
    counts: Float[Array, " lesion"],
    start: Float[Array, "2"],
) -> Float[Array, ""]:
    """The negative log posterior of a logistic regression on the pooled value.

    Args:
        parameters: The logarithms of the factors on `start`, then a slope and an intercept.
        windows: Each training lesion's windows.
        labels: 1 for a significant lesion, and 0 for another.
        counts: How often each lesion counts. Padding has 0.
        start: The reach in mm and the sharpness on which the priors are centred.
    """
    log_odds = parameters[2] * pool(windows, *(start * jnp.exp(parameters[:2]))) + parameters[3]
    deviations = (parameters - jnp.array(PRIOR_MEANS)) / jnp.array(PRIOR_SDS)
    return (counts * jax.nn.softplus((1 - 2 * labels) * log_odds)).sum() + (deviations**2).sum() / 2
