"""The convolution of the frozen backbones.

On a CPU, a 3x3 kernel of stride 1 runs in Winograd's form F(4x4, 3x3), as in Lavin and Gray's "Fast
Algorithms for Convolutional Neural Networks": 36 multiplications for each tile of 4x4 outputs in
place of 144. Frozen kernels are transformed once, by `conv_params`. Every other device runs the
plain convolution, and its own library picks the algorithm.
"""

from collections.abc import Callable, Sequence
from functools import reduce

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

_TILE = 4
_SPAN = _TILE + 2  # the inputs that a tile reads along an axis
_INPUT_TRANSFORM = (
    (4, 0, -5, 0, 1, 0),
    (0, -4, -4, 1, 1, 0),
    (0, 4, -4, -1, 1, 0),
    (0, -2, -1, 2, 1, 0),
    (0, 2, -1, -2, 1, 0),
    (0, 4, 0, -5, 0, 1),
)
_KERNEL_TRANSFORM = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)
_OUTPUT_TRANSFORM = (
    (1, 1, 1, 1, 1, 0),
    (0, 1, -1, 2, -2, 0),
    (0, 1, 1, 4, 4, 0),
    (0, 1, -1, 8, -8, 1),
)
# XLA's CPU backend repacks a product's right operand on every call. From this many channels on,
# the kernel outweighs the tiles and is better placed on the left.
_WIDE = 512


class Conv(nn.Module):
    """A square convolution with a bias on one image. Its parameters come from `conv_params`."""

    channels: int
    size: int
    stride: int = 1
    padding: int = 0
    # Adding the bias after a max-pool gives the same result, and saves a copy of the larger map.
    before_bias: Callable[[Array], Array] | None = None

    @nn.compact
    def __call__(self, x: Float[Array, "y x channel"]) -> Float[Array, "y x channel"]:
        inputs, zeros = x.shape[-1], nn.initializers.zeros
        kernel = self.param("kernel", zeros, (self.size, self.size, inputs, self.channels))
        bias = self.param("bias", zeros, (1, 1, self.channels))
        if _is_tiled(self.size, self.stride):
            tiled = self.param("tiled_kernel", zeros, _tiled_shape(self.channels, inputs))
            x = lax.platform_dependent(
                cpu=lambda: _convolve_tiles(x, tiled, self.padding, self.channels),
                default=lambda: self._convolve(x[None], kernel),
            )
        elif self.size == 1 and not self.padding:
            # XLA's GPU compiler can crash as it fuses a strided slice into a matrix product.
            strided = lax.slice(x, (0, 0, 0), x.shape, (self.stride, self.stride, 1))
            x = lax.platform_dependent(
                cpu=lambda: jnp.dot(strided, kernel[0, 0], precision="highest"),
                default=lambda: self._convolve(x[None], kernel),
            )
        else:
            x = self._convolve(x[None], kernel)
        return (self.before_bias(x) if self.before_bias else x) + bias

    @nn.nowrap
    def _convolve(self, maps: Array, kernel: Array) -> Array:
        return lax.conv_general_dilated(
            maps,
            kernel,
            (self.stride,) * 2,
            ((self.padding, self.padding),) * 2,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            precision="highest",
        )[0]


def conv_params(
    weight: Float[np.ndarray, "out in y x"], bias: Float[np.ndarray, " out"], stride: int
) -> dict[str, np.ndarray]:
    """The parameters of a `Conv`, from weights in PyTorch's order."""
    outputs, inputs, size, _ = weight.shape
    params = {"kernel": weight.transpose(2, 3, 1, 0), "bias": bias.reshape(1, 1, -1)}
    if _is_tiled(size, stride):
        transform = np.kron(_KERNEL_TRANSFORM, _KERNEL_TRANSFORM).astype(np.float32)
        # Tiles are transformed along y first, which leaves their x frequency outermost.
        ordered = weight.transpose((3, 2, 0, 1) if outputs >= _WIDE else (3, 2, 1, 0))
        tiled = transform @ ordered.reshape(size * size, -1)
        params["tiled_kernel"] = tiled.reshape(_tiled_shape(outputs, inputs))
    return params


def _is_tiled(size: int, stride: int) -> bool:
    return size == 3 and stride == 1


def _tiled_shape(outputs: int, inputs: int) -> tuple[int, ...]:
    return (_SPAN**2, outputs, inputs) if outputs >= _WIDE else (_SPAN**2, inputs, outputs)


def _convolve_tiles(x: Array, kernel: Array, padding: int, outputs: int) -> Array:
    height, width = (side + 2 * padding - 2 for side in x.shape[:2])
    x = jnp.pad(x, [(padding, padding + -side % _TILE) for side in (height, width)] + [(0, 0)])
    # The barriers keep XLA from fusing two passes, which would repeat the first for each output.
    x = lax.optimization_barrier(_mix(_INPUT_TRANSFORM, _windows(x, 0, _SPAN, _TILE), axis=0))
    x = _mix(_INPUT_TRANSFORM, _windows(x, 2, _SPAN, _TILE), axis=0)
    _, _, rows, columns, inputs = x.shape
    tiles = x.reshape(_SPAN**2, rows * columns, inputs)
    if outputs >= _WIDE:
        y = lax.optimization_barrier(jnp.einsum("foi,fti->fot", kernel, tiles, precision="highest"))
        y = lax.optimization_barrier(y.swapaxes(1, 2))
    else:
        y = jnp.einsum("fti,fio->fto", tiles, kernel, precision="highest")
    y = y.reshape(_SPAN, _SPAN, rows, columns, outputs)
    y = lax.optimization_barrier(_mix(_OUTPUT_TRANSFORM, list(y), axis=3))
    y = _mix(_OUTPUT_TRANSFORM, list(y), axis=1)
    return y.reshape(rows * _TILE, columns * _TILE, outputs)[:height, :width]


def _windows(x: Array, axis: int, size: int, stride: int) -> list[Array]:
    """For each place in a sliding window, the values there at all of the window's positions."""
    reach = (x.shape[axis] - size) // stride * stride + 1
    return [lax.slice_in_dim(x, start, start + reach, stride, axis) for start in range(size)]


def _mix(matrix: Sequence[Sequence[int]], parts: Sequence[Array], axis: int) -> Array:
    """A small sparse matrix times a list of arrays, as sums that XLA fuses into one pass."""
    terms = [
        [part if w == 1 else w * part for w, part in zip(row, parts, strict=True) if w]
        for row in matrix
    ]
    return jnp.stack([reduce(lax.add, row) for row in terms], axis)
