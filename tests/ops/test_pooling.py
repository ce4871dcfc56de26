import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from scipy.optimize import minimize
from scipy.special import expit, softmax

from pca_jax.ops.pooling import Windows, fit_pooling, pool

SHIFTS = np.arange(-8.0, 9.0, 2.0)


def draw(seed, count=256, astray_mm=0.0):
    """Positives have a bump, which lies that far to one side of the mark."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 2, count).astype(float)
    centres = astray_mm * rng.choice([-1, 1], (count, 1))
    bumps = 2 * labels[:, None] * np.exp(-((SHIFTS - centres) ** 2) / 4)
    suspicion = bumps + rng.normal(0, 0.7, bumps.shape)
    return Windows(suspicion, np.tile(SHIFTS**2, (count, 1)), np.zeros_like(bumps)), labels


def test_it_runs_from_a_gaussian_average_to_a_maximum():
    windows = draw(0, 20)[0]
    windows = windows._replace(suspicion=windows.suspicion.clip(-3, 3))
    gaussian = windows.suspicion @ softmax(-(SHIFTS**2) / 18)
    np.testing.assert_allclose(pool(windows, 3.0, 0.0), gaussian)
    np.testing.assert_allclose(pool(windows, 1e3, 1e4), windows.suspicion.max(axis=1), atol=1e-3)


def test_it_works_under_jit_vmap_and_grad():
    plain = draw(1, 8)[0]
    windows, reaches = jax.tree.map(jnp.asarray, plain), jnp.array([1.0, 3.0])
    found = jax.jit(jax.vmap(pool, (None, 0, None)))(windows, reaches, 2.0)
    np.testing.assert_allclose(found, [pool(plain, one, 2.0) for one in (1, 3)], atol=1e-5)
    check_grads(lambda s, b: pool(windows, s, b), (2.0, 2.0), 1, atol=1e-2, rtol=1e-2, eps=1e-2)


@pytest.mark.parametrize(("astray_mm", "is_wider"), [(0, False), (5, True)])
def test_the_fit_finds_scipys_optimum_and_widens_when_marks_stray(astray_mm, is_wider):
    windows, labels = draw(2, astray_mm=astray_mm)
    counts = (np.arange(256) < 200).astype(float)

    def loss(p):
        risks = expit(p[2] * pool(windows, *(2 * np.exp(p[:2]))) + p[3])
        misfit = -counts @ np.log(np.where(labels, risks, 1 - risks))
        return misfit + (((p - [0, 0, 1, 0]) / [0.3, 0.4, 1, 5]) ** 2).sum() / 2

    found = fit_pooling(windows, labels, counts, np.array([2.0, 2.0]))
    np.testing.assert_allclose(found, 2 * np.exp(minimize(loss, np.zeros(4)).x[:2]), rtol=0.02)
    assert (found[0] > 2) == is_wider
