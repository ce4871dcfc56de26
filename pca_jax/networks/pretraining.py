"""Training the CIFAR-net on CIFAR-10."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import random
from jaxtyping import Array, Int, UInt8

from pca_jax.networks.cifar_net import CifarNet
from pca_jax.networks.training import (
    Params,
    Rates,
    TrainState,
    initial_params,
    start_training,
    train_step,
)

Pixels = UInt8[np.ndarray, "image 32 32 3"]
Labels = Int[np.ndarray, " image"]

NET = CifarNet(widths=(64, 10))
SIDE = 32
JITTER_PIXELS = 2
TEST_BATCH = 500


def start_pretraining(seed: int) -> TrainState:
    return start_training(initial_params(NET, random.key(seed), SIDE))


def pretrain_epoch(
    state: TrainState,
    epoch: int,
    pixels: Pixels,
    labels: Labels,
    *,
    epochs: int,
    batch_size: int,
    peak_rate: float,
    seed: int,
) -> TrainState:
    """One pass of Adam over the images, which are mirrored and shifted at random.

    Args:
        state: What `start_pretraining` or the epoch before gave.
        epoch: The number of this pass, from 0.
        pixels: The training images.
        labels: Their classes.
        epochs: The number of passes in all, over which the rate warms up and then decays.
        batch_size: The number of images in each step.
        peak_rate: The learning rate after the warm-up.
        seed: The seed of every random choice.
    """
    batch_size = min(batch_size, len(labels))
    batches = len(labels) // batch_size
    steps = epochs * batches
    schedule = optax.warmup_cosine_decay_schedule(0, peak_rate, steps // 20, steps)
    rates = np.asarray(schedule(epoch * batches + np.arange(batches)))
    key, generator = random.key(seed), np.random.default_rng([seed, epoch])
    order = generator.permutation(len(labels))[: batches * batch_size]
    for rows, rate in zip(order.reshape(batches, -1), rates, strict=True):
        state = _step(state, rate, key, _augment(pixels[rows], generator), labels[rows])
    return state


def accuracy(params: Params, pixels: Pixels, labels: Labels) -> float:
    starts = range(0, len(labels), TEST_BATCH)
    guesses = [_classify(params, pixels[start : start + TEST_BATCH]) for start in starts]
    return float(np.mean(np.concatenate(guesses) == labels))


def _augment(pixels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    mirrored = generator.random((len(pixels), 1, 1, 1)) < 0.5
    pixels = np.where(mirrored, pixels[:, :, ::-1], pixels)
    shifts = generator.integers(-JITTER_PIXELS, JITTER_PIXELS + 1, (2, len(pixels), 1))
    rows, columns = np.clip(np.arange(SIDE) + shifts, 0, SIDE - 1)
    return pixels[np.arange(len(pixels))[:, None, None], rows[:, :, None], columns[:, None, :]]


def _standardise(pixels: Array) -> Array:
    """About zero mean and unit variance, as the MRI views will have."""
    return (pixels.astype(jnp.float32) - 120) / 64


@jax.jit
def _step(state: TrainState, rate: Array, key: Array, pixels: Array, labels: Array) -> TrainState:
    return train_step(NET, state, Rates(rate, rate, 0.0), key, _standardise(pixels), labels)[0]


@jax.jit
def _classify(params: Params, pixels: Array) -> Array:
    _, logits = NET.apply({"params": params}, _standardise(pixels))
    return jnp.asarray(logits).argmax(axis=1)
