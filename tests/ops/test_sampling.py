from itertools import product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from pca_jax.data.crop import Crop, cut_crop
from pca_jax.data.volume import Volume
from pca_jax.features.views import to_grid
from pca_jax.ops.sampling import axial_patches, orthogonal_views
from pca_jax.recipes.synergy.settings import ViewSettings

VIEWS = ViewSettings()
SHIFTS, SIDES = np.float32(VIEWS.shifts_mm), np.float32(VIEWS.cnn_sides_mm)


def view_points(pixels):
    """[view, row, column, plane, xyz] in mm from the lesion's centre."""
    rows, columns = (np.indices((pixels, pixels)) + 0.5) / pixels - 0.5
    zero = 0 * rows
    planes = np.array([[columns, rows, zero], [columns, zero, rows], [zero, columns, rows]])
    planes = planes.transpose(2, 3, 0, 1)
    return np.array([side * planes + at for side, *at in product(SIDES, SHIFTS, SHIFTS, SHIFTS)])


@settings(max_examples=4)
@given(st.integers(0, 2**31))
def test_a_linear_ramp_under_an_oblique_affine_is_sampled_exactly(seed):
    rng = np.random.default_rng(seed)
    slope, centre = rng.normal(size=3), rng.uniform(-50, 50, 3)
    image_axes, axes = Rotation.from_rotvec(rng.uniform(-0.25, 0.25, (2, 3))).as_matrix()
    shape, affine = np.array([70, 60, 32]), np.eye(4)
    affine[:3, :3] = image_axes * [1.5, -1.7, 3]
    affine[:3, 3] = centre - affine[:3, :3] @ (shape / 2 + rng.random(3))
    world = np.moveaxis(np.indices(shape), 0, -1) @ affine[:3, :3].T + affine[:3, 3]
    crop = cut_crop(Volume((world @ slope).astype("f"), affine), centre, axes, VIEWS.reach_mm)
    views = orthogonal_views(to_grid(crop), SHIFTS, SIDES, pixels=25)
    assert views.shape == (1715, 25, 25, 3)
    assert np.abs(views - (centre + view_points(25) @ axes.T) @ slope).max() < 5e-3


@settings(max_examples=6)
@given(st.integers(0, 2**31), st.sampled_from([40, 1000]))
def test_numbered_views_are_those_of_the_whole_set(seed, count):
    rng = np.random.default_rng(seed)
    voxels, numbers = rng.normal(size=(20, 30, 9)).astype("f"), rng.integers(1715, size=count)
    grid = to_grid(Crop(voxels, voxels > -9, rng.uniform(-20, -9, 3), np.array([1.5, 1.25, 3])))
    for sample in (orthogonal_views, axial_patches):
        every = sample(grid, SHIFTS, SIDES, pixels=7)
        np.testing.assert_allclose(
            sample(grid, SHIFTS, SIDES, numbers, pixels=7), every[numbers], atol=1e-5
        )


def test_patches_are_scipys_with_the_edge_repeated():
    voxels = np.random.default_rng(0).normal(size=(20, 30, 3)).astype("f")
    crop = Crop(voxels, voxels > -9, np.array([-9.3, -20.1, -2]), np.array([1.5, 1.25, 3]))
    index = (view_points(7)[..., 0, :] - crop.origin_mm) / crop.spacing_mm
    expected = map_coordinates(voxels, np.moveaxis(index, -1, 0), order=1, mode="nearest")
    patches = axial_patches(to_grid(crop), SHIFTS, SIDES, pixels=7)
    np.testing.assert_allclose(patches, expected.reshape(1715, 49), atol=1e-4)
