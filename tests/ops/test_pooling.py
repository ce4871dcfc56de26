import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from scipy.special import expit, softmax
from scipy.stats import norm
from sklearn.metrics import log_loss

from pca_jax.ops.pooling import PRIOR_MEANS, PRIOR_SDS, Windows, pool, pooling_loss

SHIFTS = np.arange(-8.0, 9.0, 2.0)


def draw(seed, count=256):
    """Positives have a bump at the mark."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 2, count).astype(float)
    bumps = 2 * labels[:, None] * np.exp(-(SHIFTS**2) / 4)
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


def test_the_loss_is_the_negative_log_posterior():
    (windows, labels), p = draw(2), np.array([0.2, -0.3, 1.5, -1.0])
    risks = expit(p[2] * pool(windows, *(2 * np.exp(p[:2]))) + p[3])[:200]
    prior = norm(PRIOR_MEANS, PRIOR_SDS)
    expected = log_loss(labels[:200], risks, normalize=False)
    expected += (prior.logpdf(PRIOR_MEANS) - prior.logpdf(p)).sum()
    found = jax.jit(pooling_loss)(p, windows, labels, np.arange(256) < 200, np.array([2.0, 2.0]))
    assert found == pytest.approx(expected, rel=1e-5)
