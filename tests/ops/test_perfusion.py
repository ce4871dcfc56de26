import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares

from pca_jax.ops.perfusion import (
    linear_concentration,
    parker_input,
    spoiled_echo_concentration,
    tofts_curve,
)
from pca_jax.ops.perfusion_fit import fit_tofts, tofts_basis

TIMES = np.arange(60) * 4.0
FINE = np.arange(0, 240, 0.25)
PLASMA = np.asarray(parker_input(FINE - 20)) / 0.58
BASIS = tofts_basis(TIMES, FINE, PLASMA, np.arange(0.0, 12, 2))


def curve(ktrans, kep, vp=0.0, delay=0.0):
    return tofts_curve(TIMES - delay, FINE, PLASMA, ktrans, kep, vp)


def osipi(real_data, name):
    return pd.read_csv(real_data / "perfusion-reference" / f"{name}.csv")


def array(cell):
    return np.array(cell.split(), float)


def test_parker_input_matches_osipi(real_data):
    table = osipi(real_data, "ParkerAIF_ref")
    np.testing.assert_allclose(parker_input(60 * table.time.to_numpy()), table.Cb, rtol=1e-5)


def test_concentration_matches_osipi(real_data):
    for row in osipi(real_data, "SI2Conc_data").itertuples():
        signal = array(row.s)
        enhancement = signal / signal[1 : row.numbaselinepts].mean()
        found = spoiled_echo_concentration(enhancement, row.T1base, row.r1, row.TR, row.FA)
        np.testing.assert_allclose(found, array(row.conc), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", ["tofts", "extended_tofts"])
@pytest.mark.parametrize("delay", [0, 6])
def test_fits_are_within_osipis_tolerances(real_data, name, delay):
    for row in osipi(real_data, f"dce_DRO_data_{name}").itertuples():
        delays = np.arange(0.0, 11, 1.5) if delay else 0.0
        basis = tofts_basis(array(row.t) + delay, array(row.ta), array(row.ca), delays)
        fit = fit_tofts(array(row.C), basis, extended=name != "tofts")
        assert abs(fit.ktrans - row.Ktrans) <= 0.005 + 0.1 * row.Ktrans, row.label
        assert abs(fit.ve - row.ve) <= 0.05, row.label
        assert abs(fit.vp - getattr(row, "vp", 0)) <= 0.025, row.label


@pytest.mark.parametrize("kep", [1e-3, 0.5, 9.0])
@pytest.mark.parametrize("step_s", [0.1, 20.0])
def test_a_ramp_gives_its_closed_form(kep, step_s):
    seconds = np.arange(0, 120, step_s)
    minutes = seconds / 60
    expected = 0.3 * (minutes / kep + np.expm1(-kep * minutes) / kep**2) + 0.05 * minutes
    found = tofts_curve(seconds, seconds, minutes, 0.3, kep, 0.05)
    np.testing.assert_allclose(found, expected, rtol=2e-4, atol=1e-8)


def test_both_conversions_agree_where_the_signal_is_linear():
    found = spoiled_echo_concentration(1.5, 1.5, 4.5, 0.002, 60.0)
    assert found == pytest.approx(float(linear_concentration(1.5, 1.5, 4.5)), rel=0.01)
    assert np.isnan(spoiled_echo_concentration(50.0, 1.5, 4.5, 0.005, 10.0))


@given(st.floats(0.03, 1), st.floats(0.1, 5), st.floats(0, 0.1), st.sampled_from([0.0, 4.0, 8.0]))
def test_known_parameters_come_back(ktrans, kep, vp, delay):
    fit = fit_tofts(curve(ktrans, kep, vp, delay), BASIS, extended=True)
    np.testing.assert_allclose([fit.ktrans, fit.kep], [ktrans, kep], rtol=0.02)
    assert fit.vp == pytest.approx(vp, abs=0.003)
    assert fit.delay_s == delay


def test_noisy_fits_and_their_errors_match_scipy():
    noisy = np.asarray(curve(0.3, 0.9)) + np.random.default_rng(0).normal(0, 0.03, (200, 60))
    fits = fit_tofts(noisy, tofts_basis(TIMES, FINE, PLASMA))
    for index, one in enumerate(noisy[:5]):
        best = least_squares(lambda p, y=one: np.asarray(curve(*p)) - y, [0.2, 0.5], diff_step=1e-3)
        np.testing.assert_allclose([fits.ktrans[index], fits.kep[index]], best.x, rtol=0.005)
    assert np.median(fits.kep_error) == pytest.approx(np.log(fits.kep).std(), rel=0.15)


def test_failures_are_masked_and_noise_is_small_but_positive():
    good = np.asarray(curve(0.3, 0.9))
    bad = [np.zeros(60), np.where(TIMES == 100, np.nan, good), np.full(60, np.inf), -good]
    assert np.isnan(fit_tofts(np.array(bad), BASIS)).all()
    noise = fit_tofts(np.random.default_rng(0).normal(0, 0.01, (100, 60)), BASIS)
    assert noise.ktrans.min() > 0 and np.median(noise.ktrans) < 0.01


@pytest.mark.parametrize("extended", [False, True])
def test_the_fit_works_under_jit_vmap_and_grad(extended):
    def ktrans(values):
        return fit_tofts(values, BASIS, extended=extended).ktrans

    curves = jnp.stack([curve(0.3, 0.9, 0.02 * extended), jnp.zeros(60)])
    values, gradients = jax.jit(jax.vmap(jax.value_and_grad(ktrans)))(curves)
    assert np.isfinite(gradients).all()
    # Ktrans is proportional to the curve, and the slope along a changed shape is the measured one.
    assert gradients[0] @ curves[0] == pytest.approx(float(values[0]), rel=1e-3)
    change = curve(0.31, 0.91, 0.02 * extended) - curves[0]
    assert gradients[0] @ change == pytest.approx(0.01, rel=0.05)
