"""The classic CIFAR-net: three 5x5 convolutions with pooling, then dense layers."""

from collections.abc import Callable, Sequence
from functools import partial

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import lax, random
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from pca_jax.networks.spectral_trunk import Layer, spectral_trunk

CHANNELS = (3, 32, 32, 64)
CONVOLUTIONS = ("conv1", "conv2", "conv3")
VIEW_PIXELS = 25


def plain_trunk(
    layers: Sequence[Layer], images: Float[Array, "image side side 3"]
) -> Float[Array, "image row column channel"]:
    first, second, third = layers
    maps = nn.relu(_pool(nn.max_pool, _convolve(images, *first)))
    maps = _pool(_mean_pool, nn.relu(_convolve(maps, *second)))
    return _pool(_mean_pool, nn.relu(_convolve(maps, *third)))


# The spectral form's values with the plain form's derivatives, which work in either mode.
_differentiable_trunk = jax.custom_jvp(spectral_trunk)
_differentiable_trunk.defjvp(lambda primals, tangents: jax.jvp(plain_trunk, primals, tangents))


class CifarNet(nn.Module):
    """Gives the last hidden layer and the logits, which are a linear function of it.

    Args:
        widths: The sizes of the dense layers.
        reverse_mode_only: Whether to give up `jax.jvp`, for a faster `jax.grad` on a CPU.
    """

    widths: tuple[int, ...] = (64, 10, 2)
    reverse_mode_only: bool = False

    @nn.compact
    def __call__(
        self, images: Float[Array, "image side side 3"], dropout: ArrayLike | None = None
    ) -> tuple[Float[Array, "image hidden"], Float[Array, "image class"]]:
        layers = [
            _Convolution(inputs, outputs, name=name)()
            for name, inputs, outputs in zip(CONVOLUTIONS, CHANNELS, CHANNELS[1:], strict=False)
        ]
        on_cpu = spectral_trunk if self.reverse_mode_only else _differentiable_trunk
        maps = lax.platform_dependent(layers, images, cpu=on_cpu, default=plain_trunk)
        values = maps.reshape(len(images), -1)
        if dropout is not None:
            # nn.Dropout needs a constant rate, and a study traces it.
            kept = random.uniform(self.make_rng("dropout"), values.shape) >= dropout
            values = jnp.where(kept, values / (1 - jnp.asarray(dropout)), 0)
        dense = partial(nn.Dense, precision="highest")
        values = nn.relu(dense(self.widths[0], name="dense1")(values))
        for number, width in enumerate(self.widths[1:], 2):
            hidden, values = values, dense(width, name=f"dense{number}")(values)
        return hidden, values


class _Convolution(nn.Module):
    """One convolution's parameters, for either form of the trunk to apply."""

    inputs: int
    outputs: int

    @nn.compact
    def __call__(self) -> Layer:
        shape = (5, 5, self.inputs, self.outputs)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape)
        return kernel, self.param("bias", nn.initializers.zeros, (self.outputs,))


def _convolve(maps: Array, kernel: Array, bias: Array) -> Array:
    layout = ("NHWC", "HWIO", "NHWC")
    maps = lax.conv_general_dilated(
        maps, kernel, (1, 1), "SAME", dimension_numbers=layout, precision="highest"
    )
    return maps + bias.reshape(1, 1, 1, -1)


_mean_pool = partial(nn.avg_pool, count_include_pad=False)


def _pool(pool: Callable[..., Array], maps: Array) -> Array:
    """3x3 windows at a stride of 2. On an even side the last window overhangs the edge."""
    overhang = (0, 1 - maps.shape[1] % 2)
    return pool(maps, (3, 3), (2, 2), (overhang, overhang))
