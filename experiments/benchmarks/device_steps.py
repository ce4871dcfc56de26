"""Each jitted step of the package, with generated inputs of the usual sizes."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from scipy.ndimage import gaussian_filter

from pca_jax.networks.cifar_net import CifarNet
from pca_jax.networks.convolution import conv_params
from pca_jax.networks.dinov2 import Dinov2
from pca_jax.networks.overfeat import NETS, OverFeat
from pca_jax.networks.resnet import ResNet
from pca_jax.networks.training import Rates, fine_tuning_step, initial_params, start_training
from pca_jax.ops import dictionary, perfusion, perfusion_fit, pooling, sampling
from pca_jax.ops.pool import Pool, add_to_pool
from pca_jax.recipes.synergy.cnn import network_outputs
from pca_jax.recipes.synergy.settings import ViewSettings

BACKBONES = {
    "ResNet-18": ResNet(64, tuple(((width, width),) * 2 for width in (64, 128, 256, 512))),
    "DINOv2-small": Dinov2(384, 12, 6, 1536, 14, 1e-6, class_token_only=False),
    "OverFeat's first convolutions": OverFeat(NETS["fast"][:9]),
}


class Step(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple
    tolerance: float = 1e-4  # for the norm of the difference, over the norm of the CPU's result


def synergy_steps(view_count: int) -> dict[str, Step]:
    rng, views = np.random.default_rng(0), ViewSettings()
    counts, key = jnp.array([view_count // 2] * 2), jax.random.key(0)
    voxels = rng.standard_normal((96, 96, 16), np.float32)
    grid = sampling.Grid(voxels, np.full(3, -21.0), np.array([0.5, 0.5, 3]), np.array([85, 85, 15]))
    places = grid, np.array(views.shifts_mm), np.array(views.cnn_sides_mm)
    images = rng.standard_normal((2, view_count, 25, 25, 3), np.float32)
    patches = gaussian_filter(rng.standard_normal((2, view_count, 49), np.float32), (0, 0, 1))
    atoms = rng.standard_normal((2, 100, 49), np.float32)
    atoms /= np.linalg.norm(atoms, axis=2, keepdims=True)
    params = initial_params(CifarNet(), key, 25)

    def gradient(params: Any, key: jax.Array, pool: Pool) -> Any:
        """Adam's first moment: its step is only the sign of that, which rounding can turn."""
        rates, state = Rates(1e-4, 1e-3, 0.85), start_training(params)
        return fine_tuning_step(state, rates, key, 0, pool, batch_size=64)[0].moments.mu

    def learned(key: jax.Array, pool: Pool) -> jax.Array:
        """The objective: rounding changes which atoms are chosen, and then the atoms too."""
        shape = dictionary.Shape(100, 5, 100, min(view_count, 1024))
        schedule = dictionary.Schedule(1e-6, 1e-4, 0.1, 0.01)
        return dictionary.fit_dictionaries(shape, schedule, key, pool).objective

    filling = Pool(jnp.asarray(patches), counts), 1, patches[0], view_count // 4
    return {
        "2.5-D views": Step(partial(sampling.orthogonal_views, pixels=25), places),
        "axial patches": Step(partial(sampling.axial_patches, pixels=7), places),
        "filling the pool": Step(add_to_pool, filling),
        "CIFAR-net inference": Step(network_outputs, (params, images[0])),
        "CIFAR-net gradient": Step(
            gradient, (params, key, Pool(jnp.asarray(images), counts)), 1e-3
        ),
        "sparse coding": Step(partial(dictionary.residuals, sparsity=5), (atoms, patches[0]), 1e-2),
        "dictionary learning": Step(learned, (key, Pool(jnp.asarray(patches), 2 * counts)), 5e-2),
        "dictionary similarity": Step(dictionary.similarity, (atoms,)),
    }


def backbone_steps(pixels: int) -> dict[str, Step]:
    image = np.random.default_rng(0).standard_normal((pixels, pixels, 3), np.float32)
    return {name: Step(net.apply, (_weights(net, image), image)) for name, net in BACKBONES.items()}


def perfusion_steps(voxels: int) -> dict[str, Step]:
    rng, times = np.random.default_rng(0), np.arange(45) * 3.5
    fine = np.arange(0, 160, 0.5)
    inputs = times, fine, np.asarray(perfusion.parker_input(fine - 15))
    rates = rng.uniform([0.05, 0.3], [0.6, 1.5], (voxels, 2)).T
    curves = jax.vmap(partial(perfusion.tofts_curve, *inputs))(*rates)
    curves += rng.normal(0, 0.005, curves.shape)

    def fitted(curves: jax.Array, *inputs: jax.Array) -> Any:
        return perfusion_fit.fit_tofts(curves, perfusion_fit.tofts_basis(*inputs))[:3]

    return {"Tofts fit": Step(fitted, (curves, *inputs), 1e-3)}


def pooling_steps(lesions: int) -> dict[str, Step]:
    rng = np.random.default_rng(0)
    windows = pooling.Windows(
        *rng.uniform([-2, 0, -1], [2, 36, 0], (lesions, 49, 3)).transpose(2, 0, 1)
    )
    inputs = np.ones(4) / 4, windows, np.arange(lesions) % 2.0, np.ones(lesions), np.full(2, 2.0)
    return {"the pooling's gradient": Step(jax.value_and_grad(pooling.pooling_loss), inputs)}


def _weights(net: nn.Module, image: np.ndarray) -> Any:
    """Random weights that keep the activations near a variance of 1."""
    rng = np.random.default_rng(0)

    def draw(shapes: Any) -> Any:
        if not isinstance(shapes, dict):
            inputs = np.prod(shapes.shape[:-1])
            return (rng.standard_normal(shapes.shape) / np.sqrt(inputs)).astype(np.float32)
        drawn = {name: draw(part) for name, part in shapes.items()}
        if np.ndim(kernel := drawn.get("kernel", np.zeros(0))) == 4:  # a CPU derives its form
            derived = conv_params(kernel.transpose(3, 2, 0, 1), drawn["bias"].ravel(), stride=1)
            return {name: derived[name] for name in drawn}
        return drawn

    return draw(jax.eval_shape(net.init, jax.random.key(0), image))
