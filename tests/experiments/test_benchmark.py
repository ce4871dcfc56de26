import jax
import jax.numpy as jnp
import numpy as np
import pytest

from experiments.benchmarks.machine import count_operations
from experiments.benchmarks.timing import FAILED, Timing, require
from pca_jax.networks.convolution import Conv, conv_params


def test_operations_are_counted_for_each_turn_of_a_loop():
    def products(stack):
        return jax.lax.map(lambda x: x @ jnp.ones((5, 7)), stack)

    assert count_operations(products, np.ones((4, 3, 5))) == 4 * 2 * 3 * 5 * 7


@pytest.mark.parametrize(("stride", "multiplications"), [(1, 4 * 36), (2, 16 * 9)])
def test_operations_are_those_of_the_form_that_a_cpu_runs(stride, multiplications):
    params = {"params": conv_params(np.ones((6, 2, 3, 3)), np.ones(6), stride)}
    found = count_operations(Conv(6, 3, stride, 1).apply, params, np.ones((8, 8, 2)))
    assert found == 2 * multiplications * 2 * 6


def test_a_disagreement_is_marked():
    assert (require(True, "near"), require(False, "far")) == ("near", f"{FAILED}: far")


@pytest.mark.parametrize(("error", "seconds"), [(20, 1), (8, 1), (4, 3), (2, 9)])
def test_the_time_to_an_error_lies_between_the_tries_around_it(error, seconds):
    dictionary = pytest.importorskip("experiments.benchmarks.dictionary")
    tries = [Timing(1, 0, 8), Timing(9, 0, 2), Timing(81, 0, 1)]
    assert dictionary.time_to_reach(error, tries).seconds == pytest.approx(seconds)
