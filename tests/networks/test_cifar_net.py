from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from pca_jax.networks.cifar_net import CHANNELS, CifarNet, plain_trunk
from pca_jax.networks.spectral_trunk import spectral_trunk
from pca_jax.networks.training import Rates, initial_params, start_training, train_step


def random_layers(rng):
    return [
        (rng.normal(0, 0.05, (5, 5, i, o)).astype("f"), rng.normal(0, 0.1, o).astype("f"))
        for i, o in pairwise(CHANNELS)
    ]


def literal_trunk(layers, image):
    def convolve(maps, kernel, bias):
        padded = np.pad(maps, ((2, 2), (2, 2), (0, 0)))
        windows = np.lib.stride_tricks.sliding_window_view(padded, (5, 5), (0, 1))
        return np.einsum("rcikl,klio->rco", windows, kernel) + bias

    def pool(maps, reduce):
        starts = range(0, len(maps) - 1, 2)
        return np.array(
            [[reduce(maps[r : r + 3, c : c + 3], (0, 1)) for c in starts] for r in starts]
        )

    maps = np.maximum(pool(convolve(image, *layers[0]), np.max), 0)
    for layer in layers[1:]:
        maps = pool(np.maximum(convolve(maps, *layer), 0), np.mean)
    return maps


@pytest.mark.parametrize(("side", "count", "pooled"), [(25, 70, 3), (32, 3, 4)])
def test_both_trunks_match_the_definition(side, count, pooled):
    rng = np.random.default_rng(0)
    layers, images = random_layers(rng), rng.normal(size=(count, side, side, 3)).astype("f")
    expected = literal_trunk(layers, images[-1].astype(float))
    assert expected.shape == (pooled, pooled, 64)
    for trunk in (plain_trunk, spectral_trunk):
        np.testing.assert_allclose(jax.jit(trunk)(layers, images)[-1], expected, atol=2e-5)


@pytest.mark.parametrize("side", [25, 32])
def test_fast_gradients_match_the_plain_ones(side):
    rng = np.random.default_rng(1)
    layers, images = random_layers(rng), rng.normal(size=(3, side, side, 3)).astype("f")
    images[0] = 1  # flat, so that every pooling window is a tie

    def gradients(trunk):
        loss = jax.grad(lambda *inputs: jnp.sum(jnp.sin(trunk(*inputs))), (0, 1))
        for_layers, for_images = jax.jit(loss)(layers, images)
        return [*jax.tree.leaves(for_layers), for_images[1:]]

    for fast, plain in zip(gradients(spectral_trunk), gradients(plain_trunk), strict=True):
        np.testing.assert_allclose(fast, plain, atol=1e-4 * np.abs(plain).max())


def test_each_layer_moves_at_its_own_rate_and_dropout_is_off_unless_asked():
    net, key = CifarNet(), jax.random.key(0)
    params = initial_params(net, key, 25)
    images = np.random.default_rng(2).normal(size=(4, 25, 25, 3)).astype("f")
    step = jax.jit(train_step, static_argnums=0)
    state, _ = step(
        net, start_training(params), Rates(1e-4, 1e-3, 0.85), key, images, np.arange(4) % 2
    )
    # Adam's first step is the rate times the gradient's sign.
    for name, layer in params.items():
        moved = np.abs(state.params[name]["kernel"] - layer["kernel"]).max()
        assert moved == pytest.approx(1e-4 if name.startswith("conv") else 1e-3, rel=0.01)
    # Each image keeps 15% of the dense inputs, and an input that all four drop gets no gradient.
    still = (state.params["dense1"]["kernel"] == params["dense1"]["kernel"]).all(axis=1)
    assert 0.85**4 - 0.07 < still.mean() < 0.75
    hidden, logits = jax.jit(net.apply)({"params": params}, images)
    assert hidden.shape == (4, 10)
    np.testing.assert_allclose(logits, hidden @ params["dense3"]["kernel"], atol=1e-6)


def test_forward_and_reverse_derivatives_agree_with_finite_differences():
    params = initial_params(CifarNet(), jax.random.key(0), 25)
    images, direction = np.random.default_rng(3).normal(size=(2, 2, 25, 25, 3)).astype("f")

    def logit(images):
        return CifarNet().apply({"params": params}, images)[1].sum()

    slope = jax.jit(lambda x: jax.jvp(logit, (x,), (direction,))[1])(images).item()
    assert np.vdot(jax.jit(jax.grad(logit))(images), direction) == pytest.approx(slope, rel=1e-3)
    above, below = jax.jit(jax.vmap(logit))(
        np.stack([images + k * direction for k in (1e-3, -1e-3)])
    )
    assert float(above - below) / 2e-3 == pytest.approx(slope, rel=0.05)
