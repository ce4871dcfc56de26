"""Shifted and scaled views of a crop, by separable linear interpolation.

Views are ordered by scale, then by shift along x, y and z. Given `numbers`, a function returns only
the views at those places in that order.
"""

import math
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int

einsum = partial(jnp.einsum, precision="highest")

FEW_VIEWS = 0.4  # below this share, a CPU makes views sooner one by one than all together


class Grid(NamedTuple):
    """Voxels placed relative to a lesion's centre. Those past `counts` are padding."""

    voxels: Float[Array | np.ndarray, "x y z"]
    origin_mm: Float[Array | np.ndarray, "3"]
    spacing_mm: Float[Array | np.ndarray, "3"]
    counts: Int[Array | np.ndarray, "3"]


def interpolation_matrix(
    positions_mm: Float[Array, "*position"],
    origin_mm: ArrayLike,
    spacing_mm: ArrayLike,
    count: ArrayLike,
    size: int,
) -> Float[Array, "*position size"]:
    """Weights on a row of `size` voxels, `count` of them real. The edge repeats outwards."""
    index = jnp.clip((positions_mm - origin_mm) / spacing_mm, 0, jnp.asarray(count) - 1)
    voxel = jnp.broadcast_to(jnp.arange(size), (*index.shape, size))
    return jnp.maximum(0, 1 - jnp.abs(index[..., None] - voxel))


@partial(jax.jit, static_argnames="pixels")
def orthogonal_views(
    grid: Grid,
    shifts_mm: Float[Array, " shift"],
    sides_mm: Float[Array, " scale"],
    numbers: Int[Array, " view"] | None = None,
    *,
    pixels: int,
) -> Float[Array, "view pixels pixels 3"]:
    """2.5-D views: the axial, coronal and sagittal plane through each shifted centre."""
    planes = [_planes(grid, normal, shifts_mm, sides_mm, numbers, pixels) for normal in (2, 1, 0)]
    return jnp.stack(planes, axis=-1)


@partial(jax.jit, static_argnames="pixels")
def axial_patches(
    grid: Grid,
    shifts_mm: Float[Array, " shift"],
    sides_mm: Float[Array, " scale"],
    numbers: Int[Array, " view"] | None = None,
    *,
    pixels: int,
) -> Float[Array, "view pixels*pixels"]:
    """The axial plane through each shifted centre, flattened."""
    return _planes(grid, 2, shifts_mm, sides_mm, numbers, pixels).reshape(-1, pixels**2)


def _planes(
    grid: Grid, normal: int, shifts_mm: Array, sides_mm: Array, numbers: Array | None, pixels: int
) -> Float[Array, "view row column"]:
    """Squares across axis `normal`. Columns run along the first of the other two axes."""

    def weights(axis: int, positions_mm: Array) -> Array:
        geometry = grid.origin_mm[axis], grid.spacing_mm[axis], grid.counts[axis]
        return interpolation_matrix(positions_mm, *geometry, grid.voxels.shape[axis])

    column_axis, row_axis = (axis for axis in range(3) if axis != normal)
    pixel_centres = (jnp.arange(pixels) + 0.5) / pixels - 0.5
    positions = shifts_mm[None, :, None] + sides_mm[:, None, None] * pixel_centres[None, None, :]
    voxels = grid.voxels.transpose(normal, row_axis, column_axis)
    # s: scale; n, r, c: shift along the normal, rows and columns; i, j: pixel; u, v, w: voxel.
    slices = einsum("nu,uvw->vnw", weights(normal, shifts_mm), voxels)
    rows, columns = weights(row_axis, positions), weights(column_axis, positions)
    counts = (len(sides_mm), *[len(shifts_mm)] * 3)

    def together() -> Array:
        planes = einsum("sriv,svncj->srincj", rows, einsum("vnw,scjw->svncj", slices, columns))
        shift_axes = {normal: 3, row_axis: 1, column_axis: 4}
        planes = planes.transpose(0, *(shift_axes[axis] for axis in range(3)), 2, 5)
        planes = planes.reshape(-1, pixels, pixels)
        return planes if numbers is None else planes[numbers]

    if numbers is None or len(numbers) >= FEW_VIEWS * math.prod(counts):
        return together()

    def one_by_one() -> Array:
        scale, *shifts = jnp.unravel_index(numbers, counts)
        strips = einsum("vnw,scjw->sncvj", slices, columns)
        own = strips[scale, shifts[normal], shifts[column_axis]]
        return einsum("kiv,kvj->kij", rows[scale, shifts[row_axis]], own)

    return lax.platform_dependent(cpu=one_by_one, default=together)
