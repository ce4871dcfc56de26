"""Training the CIFAR-net: one step, and the fine-tuning loop over it."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import random
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int

from pca_jax.networks.cifar_net import CONVOLUTIONS, CifarNet
from pca_jax.ops.pool import Pool, draw_batch

Params = dict[str, Any]

ADAM = optax.scale_by_adam()


class Rates(NamedTuple):
    """The numeric settings of a step. They are traced, so changing one compiles nothing."""

    conv: ArrayLike
    dense: ArrayLike
    dropout: ArrayLike


class TrainState(NamedTuple):
    params: Params
    moments: optax.OptState


def start_training(params: Params) -> TrainState:
    return TrainState(params, ADAM.init(params))


@partial(jax.jit, static_argnums=(0, 2))
def initial_params(net: CifarNet, key: Array, side: int) -> Params:
    return net.init(key, jnp.zeros((1, side, side, 3)))["params"]


def train_step(
    net: CifarNet,
    state: TrainState,
    rates: Rates,
    key: Array,
    images: Float[Array, "image side side 3"],
    labels: Int[Array, " image"],
) -> tuple[TrainState, Float[Array, ""]]:
    """One Adam step on the cross-entropy, with the convolutions at a rate of their own."""

    fast = net.clone(reverse_mode_only=True)

    def loss(params: Params) -> Array:
        _, logits = fast.apply({"params": params}, images, rates.dropout, rngs={"dropout": key})
        return optax.softmax_cross_entropy_with_integer_labels(jnp.asarray(logits), labels).mean()

    value, gradients = jax.value_and_grad(loss)(state.params)
    directions, moments = ADAM.update(gradients, state.moments)
    params = {
        name: optax.tree.add_scale(
            layer,
            -jnp.asarray(rates.conv if name in CONVOLUTIONS else rates.dense),
            directions[name],
        )
        for name, layer in state.params.items()
    }
    return TrainState(params, moments), value


@jax.jit
def start_fine_tuning(pretrained: Params, key: Array, pool: Pool) -> TrainState:
    """Pre-trained convolutions under new dense layers."""
    params = initial_params(CifarNet(), key, pool.examples.shape[2])
    state = start_training(params | {name: pretrained[name] for name in CONVOLUTIONS})
    # Tied to the key, every leaf is a trial's own under vmap, so the first step is like the rest.
    zero = 0 * random.key_data(key)[0]
    return jax.tree.map(lambda leaf: leaf + zero.astype(leaf.dtype), state)


@partial(jax.jit, static_argnames="batch_size", donate_argnames="state")
def fine_tuning_step(
    state: TrainState, rates: Rates, key: Array, step: ArrayLike, pool: Pool, *, batch_size: int
) -> tuple[TrainState, Float[Array, ""]]:
    """A step on a batch with half of its views from each class."""
    batch_key, dropout_key = random.split(random.fold_in(key, step))
    views = draw_batch(pool, batch_key, batch_size // 2)
    labels = jnp.repeat(jnp.arange(2), batch_size // 2)
    return train_step(
        CifarNet(), state, rates, dropout_key, views.reshape(-1, *views.shape[2:]), labels
    )


def fine_tune(
    pretrained: Params, rates: Rates, key: Array, pool: Pool, steps: Iterable[int], batch_size: int
) -> tuple[Params, list[Array]]:
    """The fine-tuned parameters and each step's loss.

    The loop is Python's because XLA runs a step inside `lax.scan` far more slowly on a CPU.

    Args:
        pretrained: The parameters whose convolutions training starts from.
        rates: The learning rates and the dropout.
        key: A JAX random key. Like `rates`, it may be batched by `jax.vmap`.
        pool: The training views.
        steps: The steps' numbers, such as `range(400)`. An iterator of the caller's own can show
            progress, or stop the loop.
        batch_size: The number of views in each step.
    """
    start_key, key = random.split(key)
    state, losses = start_fine_tuning(pretrained, start_key, pool), []
    for step in steps:
        state, loss = fine_tuning_step(state, rates, key, step, pool, batch_size=batch_size)
        losses.append(loss)
    return state.params, losses
