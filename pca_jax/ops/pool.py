"""A fixed-size store of training examples, so that no step's shapes depend on the cohort."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import random
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int


class Pool(NamedTuple):
    """Examples of the two classes. Each class's first `counts` slots are filled."""

    examples: Float[Array, "2 slot *example"]
    counts: Int[Array, "2"]


def full_pool(examples: Float[np.ndarray, "2 slot *example"]) -> Pool:
    return Pool(jnp.asarray(examples), jnp.full(2, examples.shape[1], jnp.int32))


@partial(jax.jit, static_argnums=(0, 1))
def empty_pool(slots: int, example_shape: tuple[int, ...]) -> Pool:
    return Pool(jnp.zeros((2, slots, *example_shape), jnp.float32), jnp.zeros(2, jnp.int32))


@partial(jax.jit, donate_argnums=0)
def add_to_pool(
    pool: Pool, label: ArrayLike, examples: Float[Array, "view *example"], count: ArrayLike
) -> Pool:
    """Append the first `count` of `examples` to one class."""
    ranks = jnp.arange(len(examples))
    slots = ranks + jnp.where(ranks < count, pool.counts[label], pool.examples.shape[1])
    filled = pool.examples.at[label, slots].set(examples, mode="drop", unique_indices=True)
    return Pool(filled, pool.counts.at[label].add(count))


def draw_batch(pool: Pool, key: Array, size: int) -> Float[Array, "2 size *example"]:
    """`size` examples of each class, with replacement."""
    slots = (random.uniform(key, (2, size)) * pool.counts[:, None]).astype(jnp.int32)
    return pool.examples.at[jnp.arange(2)[:, None], slots].get(mode="promise_in_bounds")
