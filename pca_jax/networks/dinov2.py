"""DINOv2's vision transformer (Oquab et al. 2023) as a frozen backbone."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

_Dense = partial(nn.Dense, precision="highest")


class Block(nn.Module):
    heads: int
    hidden_width: int
    epsilon: float
    class_token_only: bool = False  # the other tokens are attended to, but not updated

    @nn.compact
    def __call__(self, tokens: Float[Array, "token width"]) -> Float[Array, "token width"]:
        width = tokens.shape[-1]
        norm = partial(nn.LayerNorm, self.epsilon, use_fast_variance=False)
        kept = slice(1 if self.class_token_only else None)

        def by_head(x: Array, name: str) -> Float[Array, "head token width"]:
            return _Dense(width, name=name)(x).reshape(len(x), self.heads, -1).swapaxes(0, 1)

        x = norm(name="norm1")(tokens)
        heads = by_head(x[kept], "query"), by_head(x, "key"), by_head(x, "value")
        # A CPU takes one head at a time, so that its token-by-token scores stay in the cache.
        x = lax.platform_dependent(heads, cpu=partial(lax.map, _attend), default=jax.vmap(_attend))
        tokens = tokens[kept] + _Dense(width, name="output")(x.swapaxes(0, 1).reshape(-1, width))
        x = _Dense(self.hidden_width, name="fc1")(norm(name="norm2")(tokens))
        return tokens + _Dense(width, name="fc2")(x * (1 + lax.erf(x * math.sqrt(0.5))) / 2)


class Dinov2(nn.Module):
    """Gives the normalised patch tokens as a map, or the class token as a map of one pixel."""

    width: int
    depth: int
    heads: int
    hidden_width: int
    patch: int
    epsilon: float
    class_token_only: bool

    @nn.compact
    def __call__(self, image: Float[Array, "y x 3"]) -> Float[Array, "y x channel"]:
        side = len(image) // self.patch
        patches = image.reshape(side, self.patch, side, -1).swapaxes(1, 2).reshape(side**2, -1)
        positions = self.param("positions", nn.initializers.zeros, (side**2, self.width))
        class_token = self.param("class_token", nn.initializers.zeros, (1, self.width))
        tokens = jnp.vstack([class_token, _Dense(self.width, name="embed")(patches) + positions])
        for index in range(self.depth):
            shorten = self.class_token_only and index == self.depth - 1
            block = Block(
                self.heads, self.hidden_width, self.epsilon, shorten, name=f"block{index}"
            )
            tokens = block(tokens)
        tokens = nn.LayerNorm(self.epsilon, use_fast_variance=False, name="norm")(tokens)
        return tokens[None] if self.class_token_only else tokens[1:].reshape(side, side, -1)


def dinov2_params(tensors: Mapping[str, np.ndarray], network: Dinov2, side: int) -> dict[str, Any]:
    """Parameters for images of `side` pixels, from tensors under the names of `transformers`."""

    def dense(name: str, layer_scale: str = "") -> dict[str, np.ndarray]:
        weight = tensors[f"{name}.weight"]
        gain = tensors[f"{layer_scale}.lambda1"] if layer_scale else np.float32(1)
        # Checkpoints made with `qkv_bias=False` have none.
        bias = tensors.get(f"{name}.bias", np.zeros(len(weight), np.float32))
        return {"kernel": weight.T * gain, "bias": bias * gain}

    def norm(name: str) -> dict[str, np.ndarray]:
        return {"scale": tensors[f"{name}.weight"], "bias": tensors[f"{name}.bias"]}

    def block(name: str) -> dict[str, Any]:
        return {
            "norm1": norm(f"{name}.norm1"),
            **{x: dense(f"{name}.attention.attention.{x}") for x in ("query", "key", "value")},
            "output": dense(f"{name}.attention.output.dense", f"{name}.layer_scale1"),
            "norm2": norm(f"{name}.norm2"),
            "fc1": dense(f"{name}.mlp.fc1"),
            "fc2": dense(f"{name}.mlp.fc2", f"{name}.layer_scale2"),
        }

    embed = "embeddings.patch_embeddings.projection"
    positions = tensors["embeddings.position_embeddings"][0]
    return {
        "embed": {
            "kernel": tensors[f"{embed}.weight"].transpose(2, 3, 1, 0).reshape(-1, network.width),
            "bias": tensors[f"{embed}.bias"],
        },
        "positions": _resize_positions(positions[1:], side // network.patch),
        "class_token": tensors["embeddings.cls_token"][0] + positions[:1],
        **{f"block{index}": block(f"encoder.layer.{index}") for index in range(network.depth)},
        "norm": norm("layernorm"),
    }


def _attend(head: tuple[Array, Array, Array]) -> Float[Array, "token width"]:
    queries, keys, values = head
    scores = jnp.dot(queries / math.sqrt(keys.shape[-1]), keys.T, precision="highest")
    weights = jnp.exp(scores - scores.max(axis=1, keepdims=True))
    return jnp.dot(weights, values, precision="highest") / weights.sum(axis=1, keepdims=True)


def _resize_positions(
    positions: Float[np.ndarray, "patch width"], side: int
) -> Float[np.ndarray, "patch width"]:
    """PyTorch's bicubic resize. That of `jax.image` has another kernel and other edges."""
    stored, a = math.isqrt(len(positions)), -0.75
    centres = (np.arange(side)[:, None] + 0.5) * stored / side - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    d = np.abs(centres - taps)
    weights = np.where(d <= 1, ((a + 2) * d - a - 3) * d**2 + 1, a * (((d - 5) * d + 8) * d - 4))
    matrix = np.zeros((side, stored), np.float32)
    np.add.at(matrix, (np.arange(side)[:, None], np.clip(taps, 0, stored - 1)), weights)
    grid = positions.reshape(stored, stored, -1)
    return np.einsum("ya,xb,abw->yxw", matrix, matrix, grid, optimize=True).reshape(side**2, -1)
