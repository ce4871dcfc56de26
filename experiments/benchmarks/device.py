"""Checks of JAX's default device. They run on a CPU too, where the steps meet only themselves."""

import logging
import os
from typing import Any

import jax
import numpy as np

from experiments.benchmarks import device_steps
from experiments.benchmarks.inputs import PAPERS_LESIONS, phantom, synergy_settings
from experiments.benchmarks.timing import (
    Context,
    Row,
    Timing,
    compare,
    in_new_process,
    require,
    time_best,
    time_once,
)
from pca_jax import evaluate
from pca_jax.cli.process import prepare_process

MOST_MEMORY_SHARE = 0.25  # JAX would take three quarters at once, were it not told otherwise


def run(context: Context) -> list[Row]:
    inherited = dict(os.environ)
    prepare_process()  # the processes below start as a command does
    return [
        _whole_method(context, inherited),
        *in_new_process(_parity, context),
        *in_new_process(_beside_torch, context),
    ]


def _whole_method(context: Context, inherited: dict[str, str]) -> Row:
    """Two cold runs must give the same scores, and one of them shares the device."""
    alone, _ = in_new_process(_evaluate, context, None)
    remote, shares = in_new_process(_evaluate, context, inherited)
    gap = np.abs(alone.result - remote.result).max()
    checks = [require(gap == 0, f"scores differ by {gap:.0e}" if gap else "the same scores")]
    if None not in shares:
        held = "the client and the worker hold {:.0%} and {:.0%} of the memory".format(*shares)
        checks.append(require(max(shares) < MOST_MEMORY_SHARE, held))
    peer = "a second run, on a Dask worker beside its client"
    return compare(
        "the whole method, compiling included", peer, 1, alone, remote, "; ".join(checks)
    )


def _evaluate(context: Context, worker_environment: dict[str, str] | None) -> tuple[Timing, Any]:
    cohort, settings = phantom(context.size(PAPERS_LESIONS, 20)), synergy_settings(context)

    def scores(scheduler: str = "") -> np.ndarray:
        return evaluate(cohort, settings, scheduler=scheduler).predictions["score"].to_numpy()

    if worker_environment is None:
        return time_once(scores), None
    from distributed import Client, LocalCluster

    logging.getLogger("distributed").setLevel(logging.WARNING)
    own_share = _memory_share()
    os.environ.clear()
    os.environ.update(worker_environment)  # as for a worker that the user starts
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address=None) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        timing = time_once(lambda: scores(cluster.scheduler_address))
        return timing, (own_share, client.submit(_memory_share).result())


def _memory_share() -> float | None:
    """Of what JAX may take on the device, the share that this process holds once it has begun."""
    jax.numpy.ones(1).block_until_ready()
    memory = jax.devices()[0].memory_stats() or {}
    return memory["pool_bytes"] / memory["bytes_limit"] if "pool_bytes" in memory else None


def _parity(context: Context) -> list[Row]:
    steps = (
        device_steps.synergy_steps(context.size(1715, 70))
        | device_steps.backbone_steps(context.size(448, 112))
        | device_steps.perfusion_steps(context.size(2**16, 64))
        | device_steps.pooling_steps(PAPERS_LESIONS)
    )
    rows, devices = [], (jax.devices()[0], jax.devices("cpu")[0])
    for name, step in steps.items():
        ours, on_cpu = (_time_on(device, step) for device in devices)
        pairs = zip(
            *map(jax.tree.leaves, jax.device_get([ours.result, on_cpu.result])), strict=True
        )
        error = np.max([np.linalg.norm(a - b) / (np.linalg.norm(b) or 1) for a, b in pairs])
        agreement = require(error < step.tolerance, f"within {error:.0e} relative")
        stage = f"{name}, on {devices[0].device_kind}"
        rows.append(compare(stage, "the same on the CPU", 1, ours, on_cpu, agreement))
    return rows


def _time_on(device: Any, step: device_steps.Step) -> Timing:
    function, arguments = jax.jit(step.function), jax.device_put(step.arguments, device)
    return time_best(lambda: function(*arguments))


def _beside_torch(context: Context) -> list[Row]:
    import torch

    from experiments.benchmarks.torch_cifar import torch_fine_tune, torch_net
    from pca_jax.networks.training import start_fine_tuning
    from pca_jax.ops.pool import full_pool
    from pca_jax.recipes.synergy.cnn import fit_network, network_outputs
    from pca_jax.recipes.synergy.pretrained import SHIPPED_WEIGHTS, read_weights
    from pca_jax.recipes.synergy.settings import CnnSettings

    device = jax.devices()[0]
    place = {"cpu": "cpu", "gpu": "cuda"}.get(device.platform)
    if not place or (place == "cuda" and not torch.cuda.is_available()):
        return []
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True
    rng, key = np.random.default_rng(0), jax.random.key(0)
    views = rng.standard_normal((2, context.size(1715, 70), 25, 25, 3), np.float32)
    views[1] += 0.03  # a class difference that takes some steps to learn
    pool, pretrained = full_pool(views), read_weights(SHIPPED_WEIGHTS)
    params = start_fine_tuning(pretrained, key, pool).params
    own, other = pool.examples[0], torch.from_numpy(views).to(place)
    hidden = torch_net(params).to(place).eval()[:2]

    ours = time_best(lambda: np.asarray(network_outputs(params, own))[:, :10], 20)
    with torch.inference_mode():
        theirs = time_best(lambda: hidden(other[0].permute(0, 3, 1, 2)).cpu().numpy(), 20)
    gap = np.abs(ours.result - theirs.result).max() / np.abs(theirs.result).max()
    stage, agreement = "CIFAR-net inference", require(gap < 1e-4, f"features within {gap:.0e}")
    rows = [compare(f"{stage}, on {device.device_kind}", "PyTorch", 2, ours, theirs, agreement)]

    settings = CnnSettings(steps=context.size(CnnSettings.steps, 40))
    ours = time_best(
        lambda: jax.device_get(fit_network(pretrained, settings, key, pool)["loss"]), 2
    )
    theirs = time_best(
        lambda: torch_fine_tune(torch_net(params).to(place), other, settings.steps), 2
    )
    losses = [np.mean(timing.result) for timing in (ours, theirs)]
    agreement = require(np.ptp(losses) < 0.1, "mean loss {:.2f} and {:.2f}".format(*losses))
    stage = f"CIFAR-net training, on {device.device_kind}"
    return [*rows, compare(stage, "PyTorch", 2, ours, theirs, agreement)]
