"""Fitting one extractor for many trials: one on each core, or under vmap on all local devices."""

import threading
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from pca_jax.parallel import map_streams, stepwise
from pca_jax.settings.tracing import traced_values, with_traced
from pca_jax.stages import State

MEMORY_SHARE = 0.5
_ALL_DEVICES = threading.Lock()  # a batch is sized to fill them, so only one runs at a time


class Trial(NamedTuple):
    """One way to fit an extractor."""

    settings: Any
    seed: int


def lanes_per_device(trial_bytes: int) -> int:
    """How many trials a device should carry at once. On a CPU, one for each core beats vmap."""
    device = jax.local_devices()[0]
    memory = device.memory_stats() or {}  # some allocators keep no count
    if device.platform == "cpu" or "bytes_limit" not in memory:
        return 1
    free = memory["bytes_limit"] - memory["bytes_in_use"]
    return max(int(MEMORY_SHARE * free) // trial_bytes, 1)


def fit_trials(
    fit: Callable[[Any, jax.Array, Any], State], trials: Sequence[Trial], data: Any, lanes: int = 1
) -> list[State]:
    """`fit(settings, key, data)` for trials that differ only in traced settings and their seeds."""
    devices, first = jax.local_devices()[: len(trials)], trials[0].settings

    def fit_alone(trial: Trial) -> State:
        return jax.device_get(fit(trial.settings, jax.random.key(np.uint32(trial.seed)), data))

    if len(trials) == 1 or len(devices) * lanes == 1 or not traced_values(first):
        return map_streams(fit_alone, trials, "trials")
    mesh = Mesh(np.array(devices), ("trial",))
    everywhere, spread = (NamedSharding(mesh, PartitionSpec(*axes)) for axes in ((), ("trial",)))
    shared = jax.tree.map(
        lambda leaf: jax.device_put(leaf, everywhere) if isinstance(leaf, jax.Array) else leaf, data
    )
    batch_count = -(-len(trials) // (len(devices) * lanes))
    width = len(devices) * -(-len(trials) // (len(devices) * batch_count))

    def fit_lane(numbers: list[jax.Array], seed: jax.Array) -> State:
        return fit(with_traced(first, numbers), jax.random.key(seed), shared)

    def fit_batch(start: int) -> list[State]:
        # The last batch repeats its last trial, so that it compiles nothing new.
        batch = [trials[min(start + lane, len(trials) - 1)] for lane in range(width)]
        numbers = np.array([traced_values(one.settings) for one in batch], np.float32)
        seeds = np.array([one.seed for one in batch], np.uint32)
        stacked = jax.device_put((list(numbers.T), seeds), spread)
        states = jax.device_get(jax.vmap(fit_lane)(*stacked))
        return [jax.tree.map(itemgetter(lane), states) for lane in range(width)]

    with _ALL_DEVICES:
        batches = [fit_batch(start) for start in stepwise(range(0, len(trials), width), "trials")]
    return [state for batch in batches for state in batch][: len(trials)]
