"""Each jitted step lowers for GPUs and TPUs with its products at full precision."""

import re
from functools import partial

import jax
import pytest

from pca_jax.networks.cifar_net import CifarNet
from pca_jax.networks.training import Rates, fine_tuning_step, initial_params, start_training
from pca_jax.ops import dictionary
from pca_jax.ops.pool import Pool, add_to_pool
from pca_jax.ops.sampling import Grid, axial_patches, orthogonal_views
from pca_jax.recipes.synergy.cnn import network_outputs


def array(*shape, dtype="float32"):
    return jax.ShapeDtypeStruct(shape, dtype)


def steps():
    key = jax.eval_shape(jax.random.key, 0)
    params = jax.eval_shape(lambda key: initial_params(CifarNet(), key, 25), key)
    grid = Grid(array(32, 32, 16), array(3), array(3), array(3, dtype="int32"))
    views, patches = (
        Pool(array(2, 99, *one), array(2, dtype="int32")) for one in [(25, 25, 3), (49,)]
    )
    return {
        "views": (partial(orthogonal_views, pixels=25), grid, array(7), array(5)),
        "patches": (partial(axial_patches, pixels=7), grid, array(7), array(5)),
        "pool": (add_to_pool, patches, 1, array(9, 49), array(9, dtype="int32"), 4),
        "inference": (network_outputs, params, array(1715, 25, 25, 3)),
        "training": (
            partial(fine_tuning_step, batch_size=64),
            *(jax.eval_shape(start_training, params), Rates(0.1, 0.1, 0.5), key, 0, views),
        ),
        "residuals": (
            partial(dictionary.residuals, sparsity=5),
            array(2, 100, 49),
            array(1715, 49),
        ),
        "similarity": (dictionary.similarity, array(2, 100, 49)),
        "dictionaries": (
            partial(dictionary.fit_dictionaries, dictionary.Shape(100, 5, 100, 1024)),
            *(dictionary.Schedule(0.1, 0.1, 0.1, 0.1), key, patches),
        ),
    }


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_every_step_lowers(platform):
    for name, (function, *arguments) in steps().items():
        text = jax.export.export(jax.jit(function), platforms=[platform])(*arguments).mlir_module()
        products = re.findall(r"stablehlo\.(?:dot_general|convolution).*", text)
        assert products or name == "pool"
        assert all("HIGHEST" in line for line in products), name
