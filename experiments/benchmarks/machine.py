"""How much of the machine's matrix-product rate a function uses."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

from experiments.benchmarks.timing import time_best
from pca_jax.parallel import core_count, map_streams

SIDE = 1024


def share_of_peak(operations: float, seconds: float) -> str:
    rate = peak_rate()
    return f"{operations / seconds / rate:.0%} of {rate / 1e9:.0f} GFLOP/s"


@cache
def peak_rate() -> float:
    """Float32 operations per second in large products on all cores, by XLA or NumPy."""
    squares = [np.ones((SIDE, SIDE), np.float32)] * 2 * core_count()
    square = jax.jit(lambda x: jnp.dot(x, x, precision="highest"))
    xla = time_best(lambda: map_streams(lambda x: np.asarray(square(x)), squares, "products"), 9)
    numpy = time_best(lambda: [x @ x for x in squares], 9)
    return 2 * SIDE**3 * len(squares) / min(xla.seconds, numpy.seconds)


def count_operations(function: Callable[..., Any], *arguments: Any) -> int:
    """The operations in the matrix products and convolutions that a call runs on a CPU.

    XLA's own estimate would not do, as it counts the body of a loop only once.
    """
    return _count(jax.make_jaxpr(function)(*arguments).jaxpr)


def _count(program: core.Jaxpr) -> int:
    total = 0
    for step in program.eqns:
        options, inner = step.params, list(core.jaxprs_in_params(step.params))
        if step.primitive.name == "dot_general":
            (axes, _), _ = options["dimension_numbers"]
            terms = math.prod(_shape(step.invars[0])[axis] for axis in axes)
        elif step.primitive.name == "conv_general_dilated":
            kernel = _shape(step.invars[1])
            terms = math.prod(kernel) // kernel[options["dimension_numbers"].rhs_spec[0]]
        else:
            if platforms := options.get("branches_platforms"):
                for_cpu = (k for k, names in enumerate(platforms) if not names or "cpu" in names)
                inner = [inner[next(for_cpu)]]
            total += options.get("length", 1) * sum(map(_count, inner))
            continue
        total += 2 * terms * math.prod(_shape(step.outvars[0]))
    return total


def _shape(variable: Any) -> tuple[int, ...]:
    return variable.aval.shape
