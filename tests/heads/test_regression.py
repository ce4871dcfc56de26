import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from pca_jax.heads.regression import Prior, regress
from pca_jax.recipes.default.groups import group_weights


@given(st.integers(0, 999), st.sampled_from([3, 20, 200]), st.sampled_from([0.3, 10.0]))
def test_it_finds_scipys_bounded_optimum(seed, count, sd):
    rng = np.random.default_rng(seed)
    inputs, offsets = rng.normal(size=(count, 4)), rng.normal(size=count)
    labels = (rng.random(count) < expit(inputs @ rng.normal(0, 3, 4))).astype(int)
    rows = rng.random((2, count)) < 0.8
    prior = Prior(np.array([1, -0.5, 0.2, 0]), np.full(4, sd), np.array([1, -1, 1, 0]))
    found = regress(inputs, labels, rows, prior, offsets)

    def loss(weights):
        misfits = np.logaddexp(0, (1 - 2 * labels) * (inputs @ weights + offsets))
        return misfits[rows[1]].sum() + (((weights - prior.means) / sd) ** 2).sum() / 2

    bounds = [(0, None), (None, 0), (0, None), (None, None)]
    best = minimize(loss, prior.means, bounds=bounds, tol=1e-12)
    np.testing.assert_allclose(found.weights[1], best.x, atol=2e-3)
    assert found.losses[1] == pytest.approx(best.fun, abs=1e-5)


def test_its_errors_and_evidence_agree_with_an_integral():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(200, 1))
    labels = (rng.random(200) < expit(inputs[:, 0])).astype(int)
    found = regress(inputs, labels, np.ones((1, 200), bool), Prior(*np.array([[0.0], [2], [0]])))
    grid = np.linspace(-1, 3, 2001)
    losses = np.logaddexp(0, (1 - 2 * labels)[:, None] * inputs * grid).sum(axis=0) + grid**2 / 8
    masses = np.exp(-losses) * (grid[1] - grid[0]) / np.sqrt(8 * np.pi)
    assert found.log_evidence()[0] == pytest.approx(np.log(masses.sum()), abs=0.02)
    variance = np.cov(grid, aweights=masses, bias=True)
    assert found.covariances(slice(1)).item() == pytest.approx(variance, rel=0.05)


def test_a_group_wider_than_the_cohort_gives_scikit_learns_ridge():
    rng = np.random.default_rng(0)
    group, labels = rng.normal(size=(40, 100)), rng.integers(0, 2, 40)
    flat = Prior(np.zeros(1), np.array([1e3]), np.zeros(1))
    found, _ = group_weights(np.ones((40, 1)), flat, [group], labels, np.ones((1, 40), bool), [2.0])
    expected = LogisticRegression(C=4 / 100, tol=1e-10).fit(group, labels).coef_
    np.testing.assert_allclose(found, expected, atol=1e-5)
