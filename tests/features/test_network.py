from dataclasses import replace

import numpy as np
import optax
import pytest
from flax import linen as nn
from flax import nnx
from scipy.ndimage import map_coordinates
from sklearn.linear_model import LogisticRegression

import pca_jax
from pca_jax import InputError, NetworkSettings, Recipe, network_features, patches, sklearn_head
from pca_jax.running.cache import open_cache
from pca_jax.running.method import plan_training
from pca_jax.running.workspace import Workspace
from tests.runs import small

TRAINING = NetworkSettings(side_mm=8, pixels=4, shifts_mm=(-1, 1), steps=60, rate=0.01)


class InLinen(nn.Module):
    @nn.compact
    def __call__(self, images, train):
        values = nn.BatchNorm(not train, momentum=0.8)(images.reshape(len(images), -1))
        return nn.Dense(2)(nn.Dropout(0.2, deterministic=not train)(values))


class InNnx(nnx.Module):
    def __init__(self, width):
        rngs = nnx.Rngs(0)
        self.norm = nnx.BatchNorm(96, momentum=0.8, rngs=rngs)
        self.layers = nnx.List([nnx.Dropout(0.2, rngs=rngs), nnx.Linear(96, width, rngs=rngs)])

    def __call__(self, images):
        return self.layers[1](self.layers[0](self.norm(images.reshape(len(images), -1))))


def with_linen(settings, network=TRAINING):
    net = network_features(InLinen(), settings.modalities, network, optimiser=optax.sgd(0.05))
    return Recipe([net], sklearn_head(LogisticRegression()))


def with_nnx(settings, network=TRAINING, width=2):
    net = network_features(InNnx(width), settings.modalities, network, form="2.5d")
    return Recipe([net], sklearn_head(LogisticRegression()))


@pytest.mark.parametrize("recipe", [with_linen, with_nnx])
def test_a_module_learns_is_stored_and_is_reused(recipe, phantom, tmp_path, monkeypatch):
    model = pca_jax.fit(phantom, small(), recipe=recipe, cache=tmp_path / "cache")
    loss = model.extractors["images.network"]["loss"]
    assert loss[-10:].mean() < 0.7 * loss[:3].mean()
    pca_jax.save(model, tmp_path / "model")
    loaded = pca_jax.load(tmp_path / "model", recipe)
    together = pca_jax.extract(model, phantom).values
    assert together.shape == (len(phantom), 8, 3)
    np.testing.assert_array_equal(pca_jax.extract(loaded, phantom.take([4])).values[0], together[4])
    monkeypatch.delattr("pca_jax.running.workspace.fit_trials")
    pca_jax.fit(phantom, small(), recipe=recipe, cache=tmp_path / "cache")
    pca_jax.fit(phantom, small(), recipe=recipe, reuse=[loaded])
    with pytest.raises(InputError, match=r"--network\.steps=60, not 2"):
        pca_jax.fit(phantom, small(recipe=recipe, network__steps=2), reuse=[loaded])


@pytest.mark.parametrize("recipe", [with_linen, with_nnx])
def test_trials_under_vmap_are_the_trials_alone(recipe, phantom):
    def losses(at_once):
        base = small(recipe=recipe, network__steps=5, evaluation__trials_at_once=at_once)
        _, methods = plan_training(phantom, pca_jax.plan_trials(base, ["network.rate=0.001,0.1"]))
        with open_cache(None) as cache:
            fitted = Workspace.open(phantom, cache).fit_extractors(methods, np.arange(len(phantom)))
        return [states["images.network"]["loss"] for states in fitted]

    np.testing.assert_allclose(losses(2), losses(1), rtol=1e-2)


def test_patches_against_scipy(phantom):
    two, steps = phantom.take([0, 1]), np.linspace(-7.5, 7.5, 6)
    found = patches(two, side_mm=18, pixels=6, shifts_mm=[0, 2])
    crop = two.crops("adc")[1]
    places = np.stack(np.meshgrid(steps + 2, steps, steps, indexing="ij"), axis=-1)
    index = np.moveaxis((places - crop.origin_mm) / crop.spacing_mm, -1, 0)
    expected = map_coordinates(crop.voxels, index, order=1, mode="nearest")
    np.testing.assert_allclose(found[1, 4, ..., 1], expected, rtol=1e-4)
    assert patches(two, "adc", form="2d", pixels=5).shape == (2, 5, 5, 1)
    with pytest.raises(InputError, match="reach_mm=12"):
        patches(replace(two, reach_mm=9))
