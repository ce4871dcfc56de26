"""The CIFAR-net beside PyTorch, channels last, both in float32."""

from functools import partial
from typing import Any

import jax
import numpy as np

from experiments.benchmarks.machine import count_operations, share_of_peak
from experiments.benchmarks.peers import time_torch
from experiments.benchmarks.timing import Context, Row, compare, require, time_best
from experiments.benchmarks.torch_cifar import torch_features, torch_fine_tune, torch_net
from pca_jax.networks.training import start_fine_tuning
from pca_jax.ops.pool import full_pool
from pca_jax.parallel import map_streams
from pca_jax.recipes.synergy.cnn import fit_network, network_outputs
from pca_jax.recipes.synergy.pretrained import SHIPPED_WEIGHTS, read_weights
from pca_jax.recipes.synergy.settings import CnnSettings


def run(context: Context) -> list[Row]:
    count, steps = context.size(1715, 128), context.size(60, 2)
    views = np.random.default_rng(0).standard_normal((2, count, 25, 25, 3), np.float32)
    views[1] += 0.03  # a class difference that takes some steps to learn
    pool, pretrained = full_pool(views), read_weights(SHIPPED_WEIGHTS)
    params = start_fine_tuning(pretrained, jax.random.key(0), pool).params
    net, lesions = torch_net(params), [0, 1] * 4
    on_device = list(pool.examples)

    def infer(lesion: int) -> np.ndarray:
        return np.asarray(network_outputs(params, on_device[lesion]))[:, :10]

    ours = time_best(lambda: map_streams(infer, lesions, "inference"), 5)
    theirs = time_torch(lambda lesion: torch_features(net, views[lesion]), lesions)
    gap = np.abs(np.subtract(ours.result, theirs.result)).max() / np.abs(theirs.result).max()
    operations = len(lesions) * count_operations(network_outputs, params, on_device[0])
    checks = require(gap < 1e-4, f"features within {gap:.0e}")
    checks += f"; {share_of_peak(operations, ours.seconds)}"
    stage = f"CIFAR-net inference, {count * len(lesions):,} views"
    rows = [compare(stage, "PyTorch", 2, ours, theirs, checks)]

    def train(seed: int, steps: int = steps) -> Any:
        return fit_network(pretrained, CnnSettings(steps=steps), jax.random.key(seed), pool)["loss"]

    for seeds, nets in [(range(3), "a net for each of 3 modalities"), (range(1), "one net alone")]:
        ours = time_best(partial(map_streams, train, seeds, "training"), 2)
        theirs = time_torch(lambda _: torch_fine_tune(torch_net(params), views, steps), seeds)
        own, other = (np.mean(timing.result) for timing in (ours, theirs))
        operations = len(seeds) * steps * count_operations(lambda: train(0, steps=1))
        checks = require(abs(own - other) < 0.1, f"mean loss {own:.2f} and {other:.2f}")
        checks += f"; {share_of_peak(operations, ours.seconds)}"
        rows.append(compare(f"CIFAR-net training, {nets}", "PyTorch", 2, ours, theirs, checks))
    return rows
