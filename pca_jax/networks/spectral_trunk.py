"""The CIFAR-net's convolutional trunk in a form that is fast on CPUs.

It computes the same function as `cifar_net.plain_trunk`, which the tests hold it to. The two wide
convolutions run as products in the Fourier domain, for a fifth of the arithmetic. The transforms
and the mean-pools are small constant matrices, and maps are laid out [row, column, image, channel]
so that every step is a matrix product with no transpose between.
"""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float
from numpy.lib.stride_tricks import sliding_window_view

Layer = tuple[Float[Array, "5 5 in out"], Float[Array, " out"]]
Maps = Float[Array, "row column image channel"]

KERNEL, PAD = 5, 2
BLOCK = 16  # images whose maps fit the cache together
FEW = 64  # so few images run as two halves side by side, for XLA to spread over the cores
WINDOW = tuple(product(range(3), repeat=2))
# With AVX-512, XLA convolves four channels much faster than three. Elsewhere three are faster.
_EXTENSIONS = np.show_config("dicts").get("SIMD Extensions", {}).get("found", ())
BLANK_CHANNELS = int(any(name in _EXTENSIONS for name in ("AVX512F", "X86_V4")))

matmul = partial(jnp.matmul, precision="highest")


def spectral_trunk(
    layers: Sequence[Layer], images: Float[Array, "image side side 3"]
) -> Float[Array, "image row column channel"]:
    (first_kernel, first_bias), *wide = layers
    count, side = images.shape[:2]
    spectra = [
        _times(_transforms(side // 2**depth).kernel, kernel).reshape(-1, *kernel.shape[2:])
        for depth, (kernel, _) in enumerate(wide, 1)
    ]

    def run(carry: None, block: Array) -> tuple[None, Maps]:
        maps = _activate(_convolve_and_max_pool(block, first_kernel), first_bias)
        for spectrum, (_, bias) in zip(spectra, wide, strict=True):
            maps = _mean_pool(_activate(_convolve(maps, spectrum), bias))
        return carry, maps

    size = BLOCK if count > FEW else FEW // 2
    blocks = jnp.pad(images, ((0, -count % size), (0, 0), (0, 0), (0, 0)))
    maps = lax.scan(run, None, blocks.reshape(-1, size, *images.shape[1:]), unroll=count <= FEW)[1]
    return maps.transpose(0, 3, 1, 2, 4).reshape(-1, *maps.shape[1:3], maps.shape[4])[:count]


class Transforms(NamedTuple):
    """Real matrices into and out of the Fourier domain, in the order that they are applied."""

    kernel: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    columns_back: np.ndarray
    rows_back: np.ndarray


def _transforms(side: int) -> Transforms:
    # The period is long enough for the wrap-around to fall in the zero padding. Frequencies are
    # offset by a half so that all pair up as conjugates, and the rows need only one of each pair.
    period = side + PAD + side % 2
    frequencies = 2 * np.pi * (np.arange(period) + 0.5) / period
    waves = np.exp(-1j * np.outer(frequencies, np.arange(side)))
    taps = np.exp(-1j * np.outer(frequencies, PAD - np.arange(KERNEL)))
    taps = np.einsum("ui,vj->uvij", taps[: period // 2], taps)
    rows = np.stack([waves.real, waves.imag], 1)[: period // 2].reshape(period, side)
    # Gauss's three real products for (a + ib)(c + id): (a + b)c, a(d - c) and b(c + d).
    kernel = np.stack([taps.real, taps.imag - taps.real, taps.real + taps.imag], 2)
    real, imaginary = np.hstack([waves.real, -waves.imag]), np.hstack([waves.imag, waves.real])
    columns = np.stack([real + imaginary, real, imaginary], 1).reshape(3 * period, -1)
    columns_back = np.stack([real + imaginary, imaginary, -real], 1).reshape(3 * period, -1).T
    return Transforms(
        kernel.reshape(-1, KERNEL**2), rows, columns, columns_back, rows.T * 2 / period**2
    )


def _times(matrix: np.ndarray, values: Array, batch: int = 1) -> Array:
    """View `values` as [batch, k, rest] and multiply each by one constant [m, k] matrix."""

    def multiply(matrix: np.ndarray, values: Array) -> Array:
        return matmul(np.tile(matrix.astype(np.float32), (batch, 1, 1)), values)

    # XLA's fast kernels take no transposed left operand, so the gradient gets its own constant.
    linear = jax.custom_vjp(partial(multiply, matrix))
    linear.defvjp(lambda x: (multiply(matrix, x), None), lambda _, g: (multiply(matrix.T, g),))
    return linear(values.reshape(batch, matrix.shape[1], -1))


def _convolve(maps: Maps, spectrum: Float[Array, "product in out"]) -> Maps:
    transforms = _transforms(len(maps))
    half = len(transforms.rows) // 2
    values = _times(transforms.columns, _times(transforms.rows, maps), half)
    values = _mix_channels(values.reshape(len(spectrum), -1, spectrum.shape[1]), spectrum)
    values = _times(transforms.rows_back, _times(transforms.columns_back, values, half))
    return values.reshape(*maps.shape[:3], -1)


def _mix_backward(saved: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    values, spectrum = saved
    transposed = _unfused(values.mT.ravel()).reshape(values.mT.shape)
    return matmul(gradient, spectrum.mT), matmul(transposed, gradient)


# A matrix product whose gradient writes out its transposed left operand, for the fast kernels.
_mix_channels: jax.custom_vjp[Array] = jax.custom_vjp(matmul)
_mix_channels.defvjp(lambda *operands: (matmul(*operands), operands), _mix_backward)


def _activate(maps: Maps, bias: Array) -> Maps:
    """Add the bias and apply ReLU, in long rows, for which XLA writes vector code."""
    rows = maps.reshape(len(maps), -1)
    biases = _unfused(jnp.tile(bias, rows.shape[1] // len(bias)))
    return jax.nn.relu(rows + biases[None]).reshape(maps.shape)


def _unfused(values: Array) -> Array:
    """Make XLA write `values` out, where fusing them onwards would cost it its vector loops.

    Its CPU pipeline drops `optimization_barrier` before it fuses, but never fuses across a branch.
    """
    first = values[(0,) * values.ndim]
    return lax.cond(jnp.isnan(first), lambda x: x * jnp.nan, lambda x: x, values)


def _mean_pool(maps: Maps) -> Maps:
    side = len(maps) // 2
    offsets = np.arange(len(maps)) - 2 * np.arange(side)[:, None]
    window = (offsets >= 0) & (offsets < 3)
    pool = window / window.sum(1, keepdims=True)
    return _times(pool, _times(pool, maps), side).reshape(side, side, *maps.shape[2:])


def _window_values(images: Array, kernel: Array) -> list[Maps]:
    """The first convolution's output at each of the nine places of the pooling window."""
    count, side = images.shape[:2]
    # Interleaving the images' columns and dilating the kernel to match gives the maps' layout.
    interleaved = images.transpose(1, 2, 0, 3).reshape(1, side, side * count, -1)
    maps = lax.conv_general_dilated(
        jnp.pad(interleaved, ((0, 0), (0, 0), (0, 0), (0, BLANK_CHANNELS))),
        jnp.pad(kernel, ((0, 0), (0, 0), (0, BLANK_CHANNELS), (0, 0))),
        window_strides=(1, 1),
        padding="SAME",
        rhs_dilation=(1, count),
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        precision="highest",
    ).reshape(side, side, count, -1)
    overhang = (0, 1 - side % 2)
    maps = jnp.pad(maps, (overhang, overhang, (0, 0), (0, 0)), constant_values=-jnp.inf)
    span = len(maps) - 2
    return [maps[row : row + span : 2, column : column + span : 2] for row, column in WINDOW]


@jax.custom_vjp
def _convolve_and_max_pool(images: Float[Array, "image side side 3"], kernel: Array) -> Maps:
    return _unfused(reduce(jnp.maximum, _window_values(images, kernel)))


def _pool_forward(images: Array, kernel: Array) -> tuple[Maps, tuple]:
    values = _window_values(images, kernel)
    pooled = _unfused(reduce(jnp.maximum, values))
    winner = jnp.zeros_like(pooled)
    for place, value in enumerate(values):
        winner = jnp.where(value == pooled, place, winner)
    return pooled, (images, kernel, winner)


def _pool_backward(saved: tuple, gradient: Maps) -> tuple[Array, Array]:
    """Send each gradient to its window's winner.

    Even and odd rows and columns are kept apart, which makes the scatter a sum of shifted arrays.
    """
    images, kernel, winner = saved
    taps = kernel.reshape(-1, kernel.shape[-1])
    image_gradient, tap_gradient = jnp.zeros_like(images), jnp.zeros_like(taps)
    side = len(winner)
    border = ((1, 1), (1, 1), (0, 0), (0, 0))
    winner, gradient = (_unfused(jnp.pad(maps, border)) for maps in (winner, gradient))
    for row, column in product(range(2), repeat=2):
        shares = []
        for place, offset in enumerate(WINDOW):
            if (offset[0] % 2, offset[1] % 2) == (row, column):
                part = tuple(slice(1 - k // 2, side + 2 - (k + 1) // 2) for k in offset)
                shares.append(jnp.where(winner[part] == place, gradient[part], 0))
        routed = reduce(jnp.add, shares).reshape(-1, taps.shape[1])
        patches, to_images = jax.vjp(partial(_patches, row, column), images)
        tap_gradient += matmul(patches, routed)
        image_gradient += to_images(matmul(taps, routed.T))[0]
    return image_gradient, tap_gradient.reshape(kernel.shape)


_convolve_and_max_pool.defvjp(_pool_forward, _pool_backward)


def _patches(row: int, column: int, images: Array) -> Float[Array, "tap row*column*image"]:
    """What the kernel sees at every second row and column, from `row` and `column` on."""
    side, edge = images.shape[1], (PAD, PAD + 1)
    padded = _unfused(jnp.pad(images.transpose(3, 1, 2, 0), ((0, 0), edge, edge, (0, 0))))
    pixels = np.arange(padded.size // len(images)).reshape(padded.shape[:3])
    rows, columns = (slice(start, 2 * (side // 2) + 1 - start, 2) for start in (row, column))
    windows = sliding_window_view(pixels, (KERNEL, KERNEL), (1, 2))[:, rows, columns]
    # Gathering whole runs of images is faster than joining strided slices.
    wanted = windows.transpose(3, 4, 0, 1, 2).ravel()
    patches = padded.reshape(-1, len(images)).at[wanted].get(mode="promise_in_bounds")
    return patches.reshape(KERNEL**2 * len(padded), -1)
