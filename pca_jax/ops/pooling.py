"""A soft search for a lesion among windows around its mark, and the fit of its two parameters."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

MOST_DEVIATIONS = 3.0  # beyond this a window draws no more weight, as it may hold a vessel
# Prior means and SDs: the factors on reach and sharpness (as logarithms), a slope and an intercept.
_PRIOR_MEANS, _PRIOR_SDS = (0.0, 0.0, 1.0, 0.0), (0.3, 0.4, 1.0, 5.0)
_STEPS, _STEP_LENGTHS = 10, (1.0, 0.4, 0.1)


class Windows(NamedTuple):
    """Averages of an image at several shifts from each lesion's mark."""

    suspicion: Float[Array, "lesion window"]  # in SDs of the cohort; higher is more like cancer
    squared_mm: Float[Array, "lesion window"]  # the squared distance from the mark
    log_share: Float[Array, "lesion window"]  # the logarithm of the share that holds tissue


def pool(windows: Windows, reach_mm: Array, sharpness: Array) -> Float[Array, " lesion"]:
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


@jax.jit
def fit_pooling(
    windows: Windows,
    labels: Float[Array, " lesion"],
    counts: Float[Array, " lesion"],
    start: Float[Array, "2"],
) -> Float[Array, "2"]:
    """The most probable reach and sharpness, in a logistic regression on the pooled value.

    Args:
        windows: Each training lesion's windows.
        labels: 1 for a significant lesion, and 0 for another.
        counts: How often each lesion counts. Padding has 0.
        start: The reach in mm and the sharpness on which log-normal priors are centred.
    """
    means, precisions = jnp.array(_PRIOR_MEANS), jnp.array(_PRIOR_SDS) ** -2

    def log_odds(parameters: Array) -> tuple[Array, Array]:
        values = parameters[2] * pool(windows, *(start * jnp.exp(parameters[:2]))) + parameters[3]
        return values, values

    def loss(parameters: Array) -> Array:
        misfits = counts * jax.nn.softplus((1 - 2 * labels) * log_odds(parameters)[0])
        return misfits.sum() + (precisions * (parameters - means) ** 2).sum() / 2

    def fisher_step(_: int, parameters: Array) -> Array:
        jacobian, values = jax.jacfwd(log_odds, has_aux=True)(parameters)
        risks = jax.nn.sigmoid(values)
        with jax.default_matmul_precision("highest"):
            gradient = (counts * (risks - labels)) @ jacobian + precisions * (parameters - means)
            fisher = jacobian.T @ ((counts * risks * (1 - risks))[:, None] * jacobian)
        step = jnp.linalg.solve(fisher + jnp.diag(precisions), gradient)
        # A whole step can overshoot, as the information leaves out the pooling's own curvature.
        tried = parameters - jnp.outer(
            jnp.array(_STEP_LENGTHS), step / jnp.maximum(1, abs(step).max())
        )
        return tried[jax.vmap(loss)(tried).argmin()]

    return start * jnp.exp(lax.fori_loop(0, _STEPS, fisher_step, means)[:2])
