"""Each step of synergy lowers for GPUs and TPUs, in its plain form and at full precision."""

import re

import jax
import pytest

from experiments.benchmarks.device_steps import synergy_steps


@pytest.fixture(scope="module")
def steps():
    return synergy_steps(70)


def lower(step, *platforms):
    exported = jax.export.export(jax.jit(step.function), platforms=platforms)
    return exported(*step.arguments).mlir_module()


def test_every_step_lowers(steps):
    for name, step in steps.items():
        products = re.findall(
            r"stablehlo\.(?:dot_general|convolution).*", lower(step, "cuda", "tpu")
        )
        assert products or name == "filling the pool"
        assert all("HIGHEST" in line for line in products), name


@pytest.mark.parametrize("name", ["CIFAR-net inference", "sparse coding"])
def test_only_a_cpu_loops_over_blocks(steps, name):
    assert "stablehlo.while" in lower(steps[name], "cpu")
    assert "stablehlo.while" not in lower(steps[name], "cuda")
