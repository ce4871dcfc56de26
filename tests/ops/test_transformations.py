"""The functions in ops are pure, and work under jit, vmap and grad."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from pca_jax.ops import dictionary, sampling
from pca_jax.ops.pool import Pool, add_to_pool, draw_batch, empty_pool, full_pool
from pca_jax.ops.sparse_coding import sparse_code

RNG = np.random.default_rng(0)
ATOMS = RNG.normal(size=(2, 6, 9)).astype("f")
ATOMS /= np.linalg.norm(ATOMS, axis=2, keepdims=True)
PATCHES = RNG.normal(size=(2, 8, 9)).astype("f")
VOXELS = RNG.normal(size=(5, 6, 4)).astype("f")
SHIFTS, SIDES, KEY = np.float32([-1.1, 0.9]), np.float32([3.3]), jax.random.key(0)


def grid(voxels):
    return sampling.Grid(voxels, -3 * np.ones(3), 1.5 * np.ones(3), np.array(VOXELS.shape))


def learned(lambda_end):
    shape, schedule = dictionary.Shape(3, 1, 2, 8), dictionary.Schedule(0.0, lambda_end, 0.1, 0.1)
    return dictionary.fit_dictionaries(shape, schedule, KEY, full_pool(PATCHES)).objective


CASES = {
    "views": (lambda x: sampling.orthogonal_views(grid(x), SHIFTS, SIDES, pixels=3), VOXELS),
    "patches": (lambda x: sampling.axial_patches(grid(VOXELS), x, SIDES, pixels=3), SHIFTS),
    "codes": (lambda x: sparse_code(ATOMS[0], x, sparsity=2).weights, PATCHES[0]),
    "residuals": (lambda x: dictionary.residuals(x, PATCHES[0], sparsity=2), ATOMS),
    "similarity": (dictionary.similarity, ATOMS),
    "learning": (learned, np.float32(0.3)),
    "batch": (lambda x: draw_batch(Pool(x, np.array([8, 3])), KEY, 4), PATCHES),
    "pool": (lambda x: add_to_pool(empty_pool(5, (9,)), 1, x, 3)[0], PATCHES[0]),
}


@pytest.mark.parametrize("name", CASES)
def test_the_gradient_is_the_slope_between_two_points_of_a_batch(name):
    function, point = CASES[name]
    direction = np.random.default_rng(1).normal(size=point.shape).astype("f")
    values, gradients = jax.jit(jax.vmap(jax.value_and_grad(lambda x: jnp.sin(function(x)).sum())))(
        np.stack([point + 1e-3 * direction, point - 1e-3 * direction])
    )
    slope = float(values[0] - values[1]) / 2e-3
    assert slope != 0
    assert np.vdot(gradients.mean(0), direction) == pytest.approx(slope, rel=0.02)


def test_the_pool_gets_the_first_examples():
    pool = add_to_pool(empty_pool(5, (9,)), 1, PATCHES[0], 3)
    pool = add_to_pool(pool, 1, PATCHES[1], 1)
    expected = np.zeros((2, 5, 9))
    expected[1, :4] = [*PATCHES[0, :3], PATCHES[1, 0]]
    np.testing.assert_array_equal(pool.examples, expected)
    assert pool.counts.tolist() == [0, 4]
