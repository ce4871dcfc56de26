import re

import jax
import numpy as np
import pytest

from pca_jax.networks.dinov2 import Dinov2
from pca_jax.networks.overfeat import NETS, OverFeat
from pca_jax.networks.resnet import ResNet

NETWORKS = {
    "resnet": ResNet(4, (((4, 4),), ((8, 512, 16),) * 2)),
    "dinov2": Dinov2(8, 2, 2, 16, 14, 1e-6, class_token_only=True),
    "overfeat": OverFeat(NETS["fast"][:9]),
}


def lower(name, *platforms):
    network, image = NETWORKS[name], jax.ShapeDtypeStruct((112, 112, 3), np.float32)
    variables = jax.eval_shape(network.init, jax.random.key(0), image)
    exported = jax.export.export(jax.jit(network.apply), platforms=platforms)
    return exported(variables, image).mlir_module()


@pytest.mark.parametrize("name", NETWORKS)
def test_lowers_for_gpu_and_tpu_with_every_product_in_full_precision(name):
    module = lower(name, "cuda", "tpu")
    products = re.findall(r"stablehlo\.(?:dot_general|convolution).*", module)
    assert products
    assert all("HIGHEST" in product for product in products)


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("resnet", "optimization_barrier"),
        ("resnet", "stablehlo.pad"),
        ("resnet", "stablehlo.dot_general"),
        ("dinov2", "stablehlo.while"),
    ],
)
def test_forms_meant_for_cpus_are_not_lowered_for_a_gpu(name, form):
    assert form in lower(name, "cpu")
    assert form not in lower(name, "cuda")
