"""Discriminative dictionary learning: Eq. 1 and Eq. 3 of the first paper.

Class 0 is benign and class 1 significant, in dictionaries and in patches alike.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax, random
from jax.scipy.sparse.linalg import cg
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int

from pca_jax.ops.pool import Pool, draw_batch
from pca_jax.ops.sparse_coding import matmul, sparse_code, squared_residuals

Dictionaries = Float[Array, "2 atom pixel"]

FINAL_STEP = 0.2  # steps shrink from 1 to this, which averages out the batches' noise
DAMPING = 0.02  # of the curvature's diagonal, which keeps near-duplicate atoms from flying apart
STEP_TOLERANCE = 1e-4


class Shape(NamedTuple):
    """Settings that fix array shapes: each new value compiles again."""

    atoms: int
    sparsity: int
    iterations: int
    batch_size: int


class Schedule(NamedTuple):
    """Eq. 1's weights at the first and last iteration. They are traced, for vmap."""

    lambda_start: ArrayLike
    lambda_end: ArrayLike
    beta_start: ArrayLike
    beta_end: ArrayLike


class Fit(NamedTuple):
    dictionaries: Dictionaries
    loss: Float[Array, " iteration"]  # each patch's residual in its own dictionary, averaged
    objective: Float[Array, ""]  # Eq. 1 on the last batch


@partial(jax.jit, static_argnames="sparsity")
def residuals(
    dictionaries: Dictionaries, patches: Float[Array, "patch pixel"], *, sparsity: int
) -> Float[Array, "patch 2"]:
    """Each patch's squared residual in the two dictionaries: the texture features."""
    return _residuals(dictionaries, patches, _code(dictionaries, patches, sparsity))


def objective(
    residuals: Float[Array, "patch 2"],
    labels: Int[Array, " patch"],
    lam: ArrayLike,
    beta: ArrayLike,
) -> Float[Array, ""]:
    """Eq. 1 over the number of patches: beta r_own + softplus(lambda (r_own - r_other))."""
    own, other = _own_and_other(residuals, labels)
    return jnp.mean(beta * own + jax.nn.softplus(lam * (own - other)))


@jax.jit
def similarity(dictionaries: Dictionaries) -> Float[Array, ""]:
    """Eq. 3, with absolute inner products, as an atom's sign means nothing."""
    overlaps = jnp.abs(matmul(dictionaries[0], dictionaries[1].T))
    return (overlaps.max(0).mean() + overlaps.max(1).mean()) / 2


@partial(jax.jit, static_argnums=0)
def fit_dictionaries(shape: Shape, schedule: Schedule, key: Array, pool: Pool) -> Fit:
    """Alternate OMP on a fresh batch with a step on the atoms, while lambda and beta anneal."""
    start_key, noise_key, batch_key = random.split(key, 3)
    start = draw_batch(pool, start_key, shape.atoms)
    start = _unit(start + 0.01 * random.normal(noise_key, start.shape))
    labels = jnp.repeat(jnp.arange(2), shape.batch_size)

    def iterate(dictionaries: Dictionaries, index: Array) -> tuple[Dictionaries, tuple]:
        progress = index / max(shape.iterations - 1, 1)
        lam = _anneal(schedule.lambda_start, schedule.lambda_end, progress)
        beta = _anneal(schedule.beta_start, schedule.beta_end, progress)
        patches = draw_batch(pool, random.fold_in(batch_key, index), shape.batch_size)
        patches = patches.reshape(len(labels), -1)
        codes = _code(dictionaries, patches, shape.sparsity)
        errors = _residuals(dictionaries, patches, codes)
        value, weights = jax.value_and_grad(objective)(errors, labels, lam, beta)
        steps = [_descent(dictionaries[k], patches, codes[k], weights[:, k]) for k in range(2)]
        dictionaries = _unit(dictionaries + _anneal(1, FINAL_STEP, progress) * jnp.stack(steps))
        return dictionaries, (_own_and_other(errors, labels)[0].mean(), value)

    dictionaries, (loss, values) = lax.scan(iterate, start, jnp.arange(shape.iterations))
    return Fit(dictionaries, loss, values[-1])


def _descent(dictionary: Array, patches: Array, codes: Array, weights: Array) -> Array:
    """Eq. 1's gradient with the codes held fixed, over a bound on its curvature.

    `weights` is the objective's slope in each residual. Dividing by the curvature makes the step
    independent of the data's scale and of beta's, so there is no learning rate to tune.
    """
    downhill = matmul(codes.T, weights[:, None] * (patches - matmul(codes, dictionary)))
    curvature = matmul(codes.T, jnp.abs(weights)[:, None] * codes)
    diagonal = jnp.diag(curvature)
    curvature += jnp.diag(DAMPING * diagonal + 1e-6 * diagonal.mean() + 1e-30)
    scale = lax.rsqrt(jnp.diag(curvature))[:, None]
    # Under vmap on a CPU, the direct solvers deadlock: each waits for threads that another holds.
    step, _ = cg(partial(matmul, scale * curvature * scale.T), scale * downhill, tol=STEP_TOLERANCE)
    return scale * step


def _code(dictionaries: Dictionaries, patches: Array, sparsity: int) -> list[Array]:
    return [sparse_code(one, patches, sparsity=sparsity).dense(len(one)) for one in dictionaries]


def _residuals(dictionaries: Dictionaries, patches: Array, codes: list[Array]) -> Array:
    return jnp.stack([squared_residuals(dictionaries[k], patches, codes[k]) for k in range(2)], 1)


def _own_and_other(residuals: Array, labels: Array) -> tuple[Array, Array]:
    benign, significant = residuals.T
    return jnp.where(labels, significant, benign), jnp.where(labels, benign, significant)


def _anneal(start: ArrayLike, end: ArrayLike, progress: Array) -> Array:
    """Geometric, or linear if an end is zero."""
    start, end = jnp.asarray(start), jnp.asarray(end)
    positive = (start > 0) & (end > 0)
    # A zero must not reach the power, where it would make the gradient NaN.
    first, last = jnp.where(positive, start, 1), jnp.where(positive, end, 1)
    geometric = first ** (1 - progress) * last**progress
    return jnp.where(positive, geometric, start + (end - start) * progress)


def _unit(atoms: Array) -> Array:
    return atoms / jnp.linalg.norm(atoms, axis=-1, keepdims=True)
