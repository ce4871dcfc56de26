"""The worked example of the R package pmsampsize: 24 parameters, at a prevalence of 0.174."""

import pytest

from pca_jax.evaluation.sample_size import criteria, sample_size


def test_the_three_criteria():
    assert criteria(24, 0.174, 0.288) == [623, 662, 221]


def test_from_an_auc():
    found = sample_size(24, 0.174, 0.89)
    # pmsampsize finds R² by simulation, and so differs a little from the integral.
    assert found["r_squared"] == pytest.approx(0.2902, abs=0.002)
    assert (found["lesions"], found["significant"]) == pytest.approx((661, 116), abs=1)
    assert sample_size(24, 0.174, 0.45) == sample_size(24, 0.174, 1) == {}
