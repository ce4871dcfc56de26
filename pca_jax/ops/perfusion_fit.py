"""Fitting the Tofts models by least squares, with no iteration and no starting guess.

For a fixed kep and delay the model is linear in Ktrans and vp. So every pair on a grid is tried
in one matrix product, and a parabola through the best kep and its neighbours refines it.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from pca_jax.ops.perfusion import tofts_curve

KEPS = np.geomspace(0.03, 10.0, 48)  # per minute
LOG_STEP = float(np.log(KEPS[1] / KEPS[0]))
BLOCK = 256  # curves whose scores fit in a core's cache
TINY = 1e-20
CLEAR_FALL = 2.0  # how far below 0 a curve's mean may lie, in SDs of its noise


class ToftsBasis(NamedTuple):
    """The model's curves on the grid, which all voxels of an exam share."""

    uptake: Float[Array, "delay kep time"]  # at a Ktrans of 1
    plasma: Float[Array, "delay time"]
    delays_s: Float[Array, " delay"]


class ToftsFit(NamedTuple):
    """One value per curve. All are NaN where the fit failed."""

    ktrans: Array  # per minute
    kep: Array  # per minute
    ve: Array
    vp: Array  # 0 in the plain model
    delay_s: Array
    r_squared: Array
    kep_error: Array  # its relative standard error; infinite at either end of the grid


@jax.jit
def tofts_basis(
    times_s: Float[ArrayLike, " time"],
    input_times_s: Float[ArrayLike, " sample"],
    plasma: Float[ArrayLike, " sample"],
    delays_s: Float[ArrayLike, " delay"] | float = 0.0,
) -> ToftsBasis:
    """Prepare `fit_tofts` for one input function.

    Args:
        times_s: When the tissue was measured.
        input_times_s: When the input function was sampled, in rising order.
        plasma: The input function, as the concentration in plasma in mM.
        delays_s: The delays of the tissue behind the input function from which a fit may choose.
    """
    delays_s = jnp.atleast_1d(delays_s).astype(float)
    shifted = jnp.asarray(times_s)[None] - delays_s[:, None]
    curve = partial(tofts_curve, shifted, input_times_s, plasma)
    uptake = jax.vmap(partial(curve, 1.0), out_axes=1)(KEPS)
    vascular = jnp.interp(shifted, jnp.asarray(input_times_s), jnp.asarray(plasma), left=0.0)
    return ToftsBasis(uptake, vascular, delays_s)


@partial(jax.jit, static_argnames="extended")
def fit_tofts(
    concentration: Float[ArrayLike, "... time"], basis: ToftsBasis, *, extended: bool = False
) -> ToftsFit:
    """Fit each curve. This works under `jit`, `vmap` and `grad`.

    A fit fails if the curve is not finite, is all zero, or clearly falls. A curve that is only
    noise is no failure: it gets a Ktrans near the smallest that its noise would let one detect.

    Args:
        concentration: The tissue's curves, in mM, with time on the last axis.
        basis: The result of `tofts_basis`.
        extended: Whether to fit vp too.
    """
    curves = jnp.asarray(concentration, float)
    fit_one = partial(_fit_curve, basis=basis, extended=extended)
    fits = jax.lax.map(fit_one, curves.reshape(-1, curves.shape[-1]), batch_size=BLOCK)
    return jax.tree.map(lambda values: values.reshape(curves.shape[:-1]), fits)


def _fit_curve(curve: Float[Array, " time"], basis: ToftsBasis, extended: bool) -> ToftsFit:
    scatter = jnp.sqrt(jnp.mean(jnp.diff(curve) ** 2) / 2)
    is_usable = jnp.isfinite(curve).all() & (curve.mean() > -CLEAR_FALL * scatter)
    curve = jnp.where(is_usable, curve, basis.uptake[0, 0])  # keeps NaN out of the gradients
    delay, best = _search(curve, basis, extended)
    middle = jnp.clip(best, 1, len(KEPS) - 2)
    plasma = basis.plasma[delay]
    near = jax.lax.dynamic_slice_in_dim(
        basis.uptake.reshape(-1, len(curve)), delay * len(KEPS) + middle - 1, 3
    )
    solve = partial(_solve, curve, plasma=plasma, extended=extended)
    before, at, after = jax.vmap(solve)(near)[2]
    bend = jnp.maximum(before - 2 * at + after, TINY**0.5)
    shift = jnp.clip((before - after) / (2 * bend), -1, 1)
    uptake = near[1] + shift * ((near[2] - near[0]) + shift * (near[0] - 2 * near[1] + near[2])) / 2
    ktrans, vp, misfit = solve(uptake)

    noise = misfit / max(len(curve) - 2 - extended - (len(basis.delays_s) > 1), 1) + TINY
    error = jnp.sqrt(noise / (jnp.sum(uptake**2) + TINY))
    # This is Ktrans itself above four standard errors, and bends to stay positive below that.
    ktrans = error * jax.nn.softplus(ktrans / error)
    kep = KEPS[0] * jnp.exp(LOG_STEP * (middle + shift))
    kep_error = jnp.where(jnp.abs(shift) < 1, LOG_STEP * jnp.sqrt(2 * noise / bend), jnp.inf)
    r_squared = 1 - misfit / (jnp.sum((curve - curve.mean()) ** 2) + TINY**0.5)
    fit = ToftsFit(ktrans, kep, ktrans / kep, vp, basis.delays_s[delay], r_squared, kep_error)
    return jax.tree.map(lambda value: jnp.where(is_usable, value, jnp.nan), fit)


def _search(curve: Float[Array, " time"], basis: ToftsBasis, extended: bool) -> tuple[Array, Array]:
    """The delay and kep whose curves explain most, with neither Ktrans nor vp below 0."""
    dot = partial(jnp.matmul, precision=jax.lax.Precision.HIGHEST)
    uptake = _unit(basis.uptake)
    scores = dot(uptake.reshape(-1, len(curve)), curve).reshape(uptake.shape[:2])
    if extended:
        plasma = _unit(basis.plasma)
        overlap = jnp.sum(uptake * plasma[:, None], axis=-1)
        vascular = dot(plasma, curve)[:, None]
        rest = vascular - overlap * scores
        both = jnp.sqrt(scores**2 + rest**2 / jnp.maximum(1 - overlap**2, 1e-6))
        scores = jnp.where((rest > 0) & (scores > overlap * vascular), both, scores)
    delay = scores.max(axis=1).argmax()
    return delay, scores[delay].argmax()


def _solve(
    curve: Array, uptake: Array, plasma: Array, extended: bool
) -> tuple[Array, Array, Array]:
    """Ktrans, vp and the sum of squared residuals, for one kep and delay."""

    def along(direction: Array, values: Array) -> Array:
        return jnp.sum(direction * values) / (jnp.sum(direction**2) + TINY**0.5)

    vp = jnp.zeros(())
    if extended:
        vp = jnp.maximum(along(plasma - along(uptake, plasma) * uptake, curve), 0)
    ktrans = along(uptake, curve - vp * plasma)
    return ktrans, vp, jnp.sum((curve - vp * plasma - ktrans * uptake) ** 2)


def _unit(curves: Array) -> Array:
    return curves * jax.lax.rsqrt(jnp.sum(curves**2, axis=-1, keepdims=True) + TINY)
