"""Training any Flax module, of Linen or NNX, under a linear layer that gives the log-odds."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import optax
from flax import linen, nnx
from jax import random
from jaxtyping import Array, Float

from pca_jax.ops.pool import Pool, draw_batch

# A GradientTransformation, or a function from the learning rate to one.
Optimiser: TypeAlias = optax.GradientTransformation | Callable[[Any], optax.GradientTransformation]
MODES = {"train": True, "training": True, "is_training": True, "deterministic": False}


class Weights(NamedTuple):
    trained: dict[str, Any]  # the module's parameters under "module", and the "last" layer's
    other: Any  # such as a batch norm's running means


class Net(NamedTuple):
    """A module without its arrays, which `jax.jit` can take as a constant."""

    definition: Any  # a Linen module, or the graph of an NNX one
    modes: tuple[str, ...]  # those of `MODES` that its call takes

    def outputs(
        self, params: Any, other: Any, images: Array, key: Array | None
    ) -> tuple[Float[Array, "view output"], Any]:
        """With a key it trains: dropout is on, and `other` changes."""
        is_training = key is not None
        modes: dict[str, Any] = {name: MODES[name] == is_training for name in self.modes}
        if isinstance(self.definition, linen.Module):
            rngs = {} if key is None else {"params": key, "dropout": key}
            values, changed = self.definition.apply(
                {"params": params, **other}, images, rngs=rngs, mutable=list(other), **modes
            )
        else:
            module = nnx.merge(self.definition, params, other, copy=True)
            module.train() if is_training else module.eval()
            for number, (_, stream) in enumerate(nnx.to_flat_state(nnx.state(module, nnx.RngKey))):
                stream[...] = stream[...] if key is None else random.fold_in(key, number)
            values, changed = module(images, **modes), nnx.split(module, nnx.Param, ...)[-1]
        return jnp.hstack(
            [one.reshape(len(images), -1) for one in jax.tree.leaves(values)]
        ), changed


def as_net(module: Any) -> tuple[Net, Any]:
    """A module's definition, and the arrays that an NNX module brings with it."""
    modes = tuple(MODES.keys() & inspect.signature(module.__call__).parameters.keys())
    if isinstance(module, linen.Module):
        return Net(module, tuple(sorted(modes))), None
    graph, *arrays = nnx.split(module, nnx.Param, ...)
    return Net(graph, tuple(sorted(modes))), arrays


@partial(jax.jit, static_argnums=0)
def initial_weights(net: Net, arrays: Any, key: Array, images: Array) -> Weights:
    own_key, last_key = random.split(key)
    if arrays is None:
        other = dict(net.definition.init(own_key, images, **{k: not MODES[k] for k in net.modes}))
        arrays = other.pop("params", {}), other
    width = jax.eval_shape(partial(net.outputs, key=None), *arrays, images)[0].shape[1]
    last = {"kernel": random.normal(last_key, (width,)) / width**0.5, "bias": jnp.zeros(())}
    return Weights({"module": arrays[0], "last": last}, arrays[1])


def _forward(net: Net, weights: Weights, images: Array, key: Array | None) -> tuple[Array, Any]:
    values, other = net.outputs(weights.trained["module"], weights.other, images, key)
    logits = values @ weights.trained["last"]["kernel"] + weights.trained["last"]["bias"]
    return jnp.column_stack([values, logits]), other


@partial(jax.jit, static_argnums=0)
def describe(net: Net, weights: Weights, images: Array) -> Float[Array, "view output+1"]:
    """The module's outputs, and last the log-odds."""
    with jax.default_matmul_precision("highest"):
        return _forward(net, weights, images, None)[0]


def at_rate(optimiser: Optimiser, rate: Any) -> optax.GradientTransformation:
    return optimiser(rate) if callable(optimiser) else optimiser


@partial(jax.jit, static_argnums=(0, 1, 2))
def training_step(
    net: Net,
    optimiser: Optimiser,
    batch_size: int,
    state: tuple[Weights, optax.OptState],
    rate: Array,
    key: Array,
    pool: Pool,
) -> tuple[tuple[Weights, optax.OptState], Array]:
    """One step on the cross-entropy of a batch with half of its views from each class."""
    (weights, moments), (batch_key, dropout_key) = state, random.split(key)
    images = jnp.concatenate(draw_batch(pool, batch_key, batch_size // 2))
    labels = jnp.repeat(jnp.arange(2.0), batch_size // 2)

    def loss(trained: dict[str, Any]) -> tuple[Array, Any]:
        values, other = _forward(net, Weights(trained, weights.other), images, dropout_key)
        return optax.sigmoid_binary_cross_entropy(values[:, -1], labels).mean(), other

    with jax.default_matmul_precision("highest"):
        (value, other), gradients = jax.value_and_grad(loss, has_aux=True)(weights.trained)
    updates, moments = at_rate(optimiser, rate).update(gradients, moments, weights.trained)
    return (Weights(optax.apply_updates(weights.trained, updates), other), moments), value
