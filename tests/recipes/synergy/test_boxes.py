from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pca_jax.recipes.synergy.boxes import box_statistics, voxel_ranges

SHIFTS, SIDES = np.array([-2.0, 0, 2]), np.array([5.0, 8])


def plain(values):
    return [values.mean(), values.std(), *np.percentile(values, [25, 50, 75])]


@given(st.integers(0, 2**31), st.sampled_from([1.0, 0.6]), st.sampled_from([3, 10**6]))
def test_every_cube_matches_numpy(seed, existing, levels):
    rng = np.random.default_rng(seed)
    positions = [np.arange(-7, 7, step) + rng.uniform(0, 0.4) for step in (0.55, 0.8, 3)]
    voxels = (1000 + rng.integers(levels, size=[len(p) for p in positions]) / levels).astype("f")
    exists = rng.random(voxels.shape) < existing
    expected = []
    for side, *centre in product(SIDES, SHIFTS, SHIFTS, SHIFTS):
        offsets = [p - c + 1e-3 for p, c in zip(positions, centre, strict=True)]
        cube = np.ix_(*((-side / 2 <= offset) & (offset < side / 2) for offset in offsets))
        expected.append(plain(voxels[cube][exists[cube]].astype(float)))
    result = box_statistics(voxels, exists, [voxel_ranges(p, SHIFTS, SIDES) for p in positions])
    np.testing.assert_allclose(result, expected, rtol=2e-7, atol=1e-6)


def test_a_cube_past_the_last_slice_takes_that_slice():
    voxels = np.random.default_rng(0).random((4, 4, 2)).astype("f")
    across = voxel_ranges(np.arange(4) - 1.5, np.zeros(1), np.array([4.0]))
    down = voxel_ranges(np.array([-3.0, 0]), np.array([6.0]), np.array([4.0]))
    result = box_statistics(voxels, np.ones(voxels.shape, bool), [across, across, down])
    np.testing.assert_allclose(result, [plain(voxels[..., 1])], rtol=1e-5)


def test_a_cube_without_real_voxels_takes_the_repeated_edge_and_a_flat_one_has_no_spread():
    voxels = np.repeat(np.float32([7, 0.1]), 4).reshape(2, 2, 2)
    halves, whole = np.array([[[0, 1], [1, 2]]]), np.array([[[0, 2]]])
    result = box_statistics(voxels, voxels > 1, [halves, whole, whole])
    np.testing.assert_allclose(result, [[7, 0, 7, 7, 7], [0.1, 0, 0.1, 0.1, 0.1]], atol=1e-6)
