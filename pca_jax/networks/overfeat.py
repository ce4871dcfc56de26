"""OverFeat's fast and accurate networks (Sermanet et al. 2014) as frozen backbones.

Layers are numbered from 1 as in the original tool, where padding and ReLU count as layers.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from pca_jax.networks.convolution import Conv, conv_params

# Of inputs from 0 to 1; the original states them for 0 to 255.
INPUT_MEAN = 118.380948 / 255
INPUT_DEVIATION = 61.896913 / 255


class Layer(NamedTuple):
    kind: str
    size: int = 1
    stride: int = 1
    channels: int = 0


_RELU = Layer("relu")
_PAD = Layer("pad")


def _conv(channels: int, size: int, stride: int = 1) -> tuple[Layer, ...]:
    return (Layer("conv", size, stride, channels), _RELU)


def _pool(size: int) -> Layer:
    return Layer("pool", size, size)


NETS = {
    "fast": (
        *(*_conv(96, 11, 4), _pool(2)),
        *(*_conv(256, 5), _pool(2)),
        *(layer for channels in (512, 1024, 1024) for layer in (_PAD, *_conv(channels, 3))),
        *(_pool(2), *_conv(3072, 6), *_conv(4096, 1)),
        Layer("conv", channels=1000),
    ),
    "accurate": (
        *(*_conv(96, 7, 2), _pool(3)),
        *(*_conv(256, 7), _pool(2)),
        *(layer for channels in (512, 512, 1024, 1024) for layer in (_PAD, *_conv(channels, 3))),
        *(_pool(3), *_conv(4096, 5), *_conv(4096, 1)),
        Layer("conv", channels=1000),
    ),
}


class OverFeat(nn.Module):
    layers: tuple[Layer, ...]

    @nn.compact
    def __call__(self, image: Float[Array, "y x colour"]) -> Float[Array, "y x channel"]:
        x = image
        for number, layer in enumerate(self.layers, 1):
            match layer.kind:
                case "conv":
                    x = Conv(layer.channels, layer.size, layer.stride, name=f"layer{number}")(x)
                case "pool":
                    x = nn.max_pool(x, (layer.size,) * 2, (layer.stride,) * 2)
                case "pad":
                    x = jnp.pad(x, ((1, 1), (1, 1), (0, 0)))
                case "relu":
                    x = nn.relu(x)
        return x


def count_weights(layers: tuple[Layer, ...]) -> int:
    return sum(int(np.prod(shape)) + layer.channels for _, layer, shape in _convs(layers))


def smallest_side(layers: tuple[Layer, ...]) -> int:
    """The side of the smallest image that leaves every layer an output."""
    side = 1
    for layer in reversed(layers):
        side = max(side - 2, 1) if layer is _PAD else (side - 1) * layer.stride + layer.size
    return side


def overfeat_from_weights(
    weights: Float[np.ndarray, " weight"], layers: tuple[Layer, ...]
) -> tuple[OverFeat, dict[str, Any]]:
    """The network and its parameters, from each convolution's OIHW kernel and then its bias."""
    params = {}
    for number, layer, shape in _convs(layers):
        kernel, bias, weights = np.split(weights, np.cumsum([np.prod(shape), layer.channels]))
        params[f"layer{number}"] = conv_params(kernel.reshape(shape), bias, layer.stride)
    return OverFeat(layers), params


def _convs(layers: tuple[Layer, ...]) -> Iterator[tuple[int, Layer, tuple[int, ...]]]:
    inputs = 3
    for number, layer in enumerate(layers, 1):
        if layer.kind == "conv":
            yield number, layer, (layer.channels, inputs, layer.size, layer.size)
            inputs = layer.channels
