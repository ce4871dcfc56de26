"""A pretrained network, ready to turn a grey image into one vector."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


@partial(
    jax.tree_util.register_dataclass,
    data_fields=("params", "colours"),
    meta_fields=("network", "pixels", "pooling", "description", "digest"),
)
@dataclass(frozen=True, kw_only=True, eq=False)
class Backbone:
    network: nn.Module  # from an image to a map
    params: dict[str, Any] = field(metadata={"counts": False})  # `digest` stands for them
    colours: Float[Any, "2 channel"]  # each input channel is grey times the first plus the second
    pixels: int  # the side of its input
    pooling: str
    description: str
    digest: str  # of the files that it was read from


@jax.jit
def embed(backbone: Backbone, grey: Float[Array, "y x"]) -> Float[Array, " feature"]:
    """The features of one image, from 0 for black to 1 for white.

    Images are never batched, so that features cannot depend on a lesion's company.
    """
    image = grey[..., None] * backbone.colours[None, :1] + backbone.colours[None, 1:]
    features = jnp.asarray(backbone.network.apply({"params": backbone.params}, image))
    match backbone.pooling:
        case "mean":
            return features.mean(axis=(0, 1))
        case "max":
            return features.max(axis=(0, 1))
    return features.ravel()
