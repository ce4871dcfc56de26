"""Shifted 3-D patches of a crop, in the order of the views of `ops.sampling`."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from pca_jax.ops.sampling import Grid, einsum, interpolation_matrix


@partial(jax.jit, static_argnames="pixels")
def cubes(
    grid: Grid, shifts_mm: Float[Array, " shift"], sides_mm: Float[Array, " scale"], *, pixels: int
) -> Float[Array, "view pixels pixels pixels 1"]:
    """A cube around each shifted centre, with the axes x, y and z and one channel."""
    centres = (jnp.arange(pixels) + 0.5) / pixels - 0.5
    positions = shifts_mm[None, :, None] + sides_mm[:, None, None] * centres[None, None, :]
    x, y, z = (
        interpolation_matrix(positions, grid.origin_mm[k], grid.spacing_mm[k], grid.counts[k], size)
        for k, size in enumerate(grid.voxels.shape)
    )
    values = einsum("uvw,saiu,sbjv,sckw->sabcijk", grid.voxels, x, y, z)
    return values.reshape(-1, pixels, pixels, pixels, 1)
