import pickle
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from pca_jax.ops.pool import full_pool
from pca_jax.recipes.synergy import cnn
from pca_jax.recipes.synergy.pretrained import SHIPPED_WEIGHTS, read_weights
from pca_jax.recipes.synergy.settings import CnnSettings, DictionarySettings
from pca_jax.recipes.synergy.texture import fit_texture
from pca_jax.running.devices import Trial, fit_trials, lanes_per_device
from tests.runs import in_new_process


def pool_of(*shape):
    noise = np.random.default_rng(0).normal(size=(2, 500, np.prod(shape)))
    smooth = gaussian_filter(noise, (0, 0, 1.5))
    return full_pool((smooth / smooth.std()).reshape(2, 500, *shape))


def textures(iterations, lanes):
    base = DictionarySettings(atoms=16, sparsity=3, iterations=iterations, batch_size=256)
    trials = [Trial(replace(base, lambda_start=10.0**-k, beta_end=k / 100), k) for k in range(1, 6)]
    return fit_trials(fit_texture, trials, pool_of(49), lanes)


def networks(lanes):
    trials = [
        Trial(CnnSettings(steps=3, batch_size=8, dense_rate=1e-3 * k, dropout=0.2 * k), k)
        for k in (1, 2, 3)
    ]
    fit = partial(cnn.fit_network, read_weights(SHIPPED_WEIGHTS))
    return fit_trials(fit, trials, pool_of(25, 25, 3), min(lanes, 2))


def fits(lanes):
    return textures(2, lanes), textures(100, lanes), networks(lanes)


@pytest.fixture(scope="module")
def alone():
    return fits(lanes=1)


def assert_same_fits(together, alone):
    (brief, full, nets), (brief_alone, full_alone, nets_alone) = together, alone
    for one, other in zip(brief, brief_alone, strict=True):
        np.testing.assert_allclose(one["atoms"], other["atoms"], atol=1e-3)
    for one, other in zip(full, full_alone, strict=True):
        assert one["summary"]["objective"] == pytest.approx(other["summary"]["objective"], rel=0.01)
        assert one["loss"][-1] == pytest.approx(other["loss"][-1], rel=0.03)
    for one, other in zip(nets, nets_alone, strict=True):
        np.testing.assert_allclose(one["loss"], other["loss"], rtol=1e-3)
    assert np.abs(brief[0]["atoms"] - brief[1]["atoms"]).max() > 0.1


def test_a_vmapped_trial_equals_the_trial_alone(alone):
    assert_same_fits(fits(lanes=3), alone)


def test_four_devices_equal_one(alone, tmp_path):
    code = """if True:
        import pickle, sys, jax
        from tests.running.test_devices import fits
        used, fetch = set(), jax.device_get
        jax.device_get = lambda tree: used.update(jax.tree.leaves(tree)[0].devices()) or fetch(tree)
        pickle.dump(fits(lanes=1), open(sys.argv[1], "wb"))
        assert len(used) == 4
    """
    result = in_new_process(tmp_path / "fits", code=code, devices=4)
    assert result.returncode == 0, result.stderr
    assert_same_fits(pickle.loads((tmp_path / "fits").read_bytes()), alone)


@pytest.mark.parametrize(
    ("memory", "lanes"), [(None, 1), ({"bytes_limit": 1000, "bytes_in_use": 200}, 4)]
)
def test_a_gpu_carries_as_many_trials_as_fit_if_it_says_what_is_free(memory, lanes, monkeypatch):
    gpu = SimpleNamespace(platform="gpu", memory_stats=lambda: memory)
    monkeypatch.setattr(jax, "local_devices", lambda: [gpu])
    assert lanes_per_device(100) == lanes
