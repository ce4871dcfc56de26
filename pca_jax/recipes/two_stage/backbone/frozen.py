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
    data_fields=("params", "mean", "deviation"),
    meta_fields=("network", "pixels", "pooling", "description", "digest"),
)
@dataclass(frozen=True, kw_only=True, eq=False)
class Backbone:
    network: nn.Module  # from an RGB image to a map
    params: dict[str, Any] = field(metadata={"counts": False})  # `digest` stands for them
    mean: Float[Any, "3"]  # of the RGB values, from 0 to 1, that the network was trained on
    deviation: Float[Any, "3"]
    pixels: int  # the side of its input
    pooling: str
    description: str
    digest: str  # of the files that it was read from


@jax.jit
def embed(backbone: Backbone, grey: Float[Array, "y x"]) -> Float[Array, " feature"]:
    """The features of one image, from 0 for black to 1 for white.

    Images are never batched, so that features cannot depend on a lesion's company.
    """
    image = (grey[..., None] - backbone.mean[None, None]) / backbone.deviation[None, None]
    features = jnp.asarray(backbone.network.apply({"params": backbone.params}, image))
    match backbone.pooling:
        case "mean":
            return features.mean(axis=(0, 1))
        case "max":
            return features.max(axis=(0, 1))
    return features.ravel()
