"""ResNet (He et al. 2016) as a frozen backbone, with each batch norm folded into its convolution.

A bottleneck block takes its stride in the 3x3 convolution, as torchvision's and timm's do.
"""

import re
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import numpy as np
from jaxtyping import Array, Float

from pca_jax.networks.convolution import Conv, conv_params

_BATCH_NORM_EPSILON = 1e-5


class Block(nn.Module):
    widths: tuple[int, ...]  # of its convolutions: two in a basic block, three in a bottleneck
    stride: int

    @nn.compact
    def __call__(self, x: Float[Array, "y x channel"]) -> Float[Array, "y x channel"]:
        y = x
        layout = zip(self.widths, _sizes_and_strides(len(self.widths), self.stride), strict=True)
        for index, (width, (size, stride)) in enumerate(layout, 1):
            y = nn.relu(y) if index > 1 else y
            y = Conv(width, size, stride, size // 2, name=f"conv{index}")(y)
        if self.stride > 1 or x.shape[-1] != self.widths[-1]:
            x = Conv(self.widths[-1], 1, self.stride, name="shortcut")(x)
        return nn.relu(x + y)


class ResNet(nn.Module):
    stem_width: int
    stages: tuple[tuple[tuple[int, ...], ...], ...]  # by stage and block, the block's widths

    @nn.compact
    def __call__(self, image: Float[Array, "y x colour"]) -> Float[Array, "y x channel"]:
        x = nn.relu(Conv(self.stem_width, 7, 2, 3, before_bias=_max_pool, name="stem")(image))
        for stage, blocks in enumerate(self.stages, 1):
            for block, widths in enumerate(blocks):
                x = Block(widths, _block_stride(stage, block), name=f"layer{stage}_{block}")(x)
        return x


def count_stages(tensors: Mapping[str, np.ndarray]) -> int:
    return len(_numbered(tensors, "layer", 1))


def resnet_from_tensors(
    tensors: Mapping[str, np.ndarray], last_stage: int
) -> tuple[ResNet, dict[str, Any]]:
    """The network up to a stage and its parameters, from tensors under timm's names."""

    def folded(conv: str, norm: str, stride: int) -> dict[str, np.ndarray]:
        deviation = np.sqrt(tensors[f"{norm}.running_var"] + _BATCH_NORM_EPSILON)
        gain = tensors[f"{norm}.weight"] / deviation
        bias = tensors[f"{norm}.bias"] - gain * tensors[f"{norm}.running_mean"]
        return conv_params(tensors[f"{conv}.weight"] * gain[:, None, None, None], bias, stride)

    def read_block(name: str, stride: int) -> tuple[tuple[int, ...], dict[str, Any]]:
        convs = _numbered(tensors, f"{name}.conv", 1)
        layout = zip(convs, _sizes_and_strides(len(convs), stride), strict=True)
        params = {
            f"conv{index}": folded(f"{name}.conv{index}", f"{name}.bn{index}", conv_stride)
            for index, (_, conv_stride) in layout
        }
        if f"{name}.downsample.0.weight" in tensors:
            params["shortcut"] = folded(f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return tuple(len(tensors[f"{name}.conv{index}.weight"]) for index in convs), params

    params: dict[str, Any] = {"stem": folded("conv1", "bn1", 2)}
    stages = []
    for stage in range(1, last_stage + 1):
        blocks = []
        for block in _numbered(tensors, f"layer{stage}.", 0):
            widths, params[f"layer{stage}_{block}"] = read_block(
                f"layer{stage}.{block}", _block_stride(stage, block)
            )
            blocks.append(widths)
        stages.append(tuple(blocks))
    return ResNet(len(tensors["conv1.weight"]), tuple(stages)), params


def _max_pool(x: Array) -> Array:
    return nn.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1)))


def _numbered(tensors: Mapping[str, np.ndarray], prefix: str, first: int) -> range:
    """Up to the highest number after the prefix, so that a missing tensor is noticed."""
    matches = (re.match(re.escape(prefix) + r"(\d+)", name) for name in tensors)
    return range(first, max((int(match[1]) for match in matches if match), default=first) + 1)


def _block_stride(stage: int, block: int) -> int:
    return 2 if stage > 1 and block == 0 else 1


def _sizes_and_strides(convs: int, stride: int) -> tuple[tuple[int, int], ...]:
    return ((3, stride), (3, 1)) if convs == 2 else ((1, 1), (3, stride), (1, 1))
