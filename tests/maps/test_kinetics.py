import re

import numpy as np
import pandas as pd
import pytest

from experiments.benchmarks.exam import (
    AFFINE,
    KEP,
    KTRANS,
    TIMES_S,
    centre_of,
    dynamic_signal,
    lesion_in,
)
from pca_jax.errors import InputError
from pca_jax.maps.acquisition import Acquisition, SpoiledEcho
from pca_jax.maps.input_function import input_function
from pca_jax.maps.kinetics import kinetic_maps
from pca_jax.ops.perfusion import parker_input
from pca_jax.settings.maps import MapSettings

SHAPE = (16, 16, 6)
LESION = lesion_in(SHAPE)
ECHO = SpoiledEcho(4.0, 12.0)


def fitted(signal, echo=ECHO, **choices):
    settings = MapSettings(**choices)
    series = Acquisition(signal.astype(np.float32), AFFINE, TIMES_S, "series 1", echo=echo)
    return kinetic_maps(series, [centre_of(SHAPE)], settings, input_function(settings))


def medians(result, name):
    return [np.median(result.maps[name].voxels[part == LESION]) for part in (0, 1)]


@pytest.mark.parametrize("arrival_s", [8.0, 31.3])
def test_known_maps_come_back(arrival_s):
    result = fitted(dynamic_signal(SHAPE, arrival_s=arrival_s))
    np.testing.assert_allclose(medians(result, "ktrans"), KTRANS, rtol=0.03)
    assert medians(result, "kep")[1] == pytest.approx(KEP[1], rel=0.05)  # delays are 1.5 s apart
    assert medians(result, "ve")[1] == pytest.approx(
        KTRANS[1] / KEP[1], rel=0.05
    )  # delays are 1.5 s apart
    assert min(medians(result, "r_squared")) > 0.99
    assert int(re.search(r"arrives at (\d+)", result.timing)[1]) == pytest.approx(arrival_s, abs=1)
    assert "spoiled gradient echo equation" in result.method
    np.testing.assert_allclose(result.curves[0]["fitted"], result.curves[0]["measured"], atol=0.04)


def test_a_washout_that_the_series_does_not_reach_is_marked():
    result = fitted(dynamic_signal(SHAPE))
    assert medians(result, "too_short") == [1, 0]
    assert np.isnan(result.maps["ve"].voxels[LESION == 0]).all()


def test_the_extended_model_finds_vp():
    result = fitted(dynamic_signal(SHAPE, vp=0.04), model="extended_tofts")
    np.testing.assert_allclose(medians(result, "vp"), 0.04, atol=0.005)
    np.testing.assert_allclose(medians(result, "ktrans"), KTRANS, rtol=0.05)


def test_failed_voxels_are_masked_and_none_is_zero():
    signal = dynamic_signal(SHAPE)
    signal[0, 0, 0], signal[1, 0, 0], signal[2, 0, 0, 20] = 0, 1000, np.nan
    signal[3, 0, 0, 20:], signal[4, 0, 0] = 60_000, np.random.default_rng(0).rayleigh(5, 45)
    for name, volume in fitted(signal).maps.items():
        assert np.isnan(volume.voxels[:5, 0, 0]).all(), name
    assert (fitted(signal).maps["ktrans"].voxels[5:] > 0).all()


def test_the_conversion_follows_the_headers_unless_it_is_overruled():
    signal = dynamic_signal(SHAPE)
    linear = fitted(signal, echo=None)
    assert "proportional to relative enhancement" in linear.method
    assert medians(linear, "ktrans")[1] < 0.9 * KTRANS[1]  # the signal saturates
    assert medians(fitted(signal, linear=True), "ktrans") == medians(linear, "ktrans")
    told = fitted(signal, echo=None, repetition_ms=4.0, flip_degrees=12.0)
    np.testing.assert_allclose(medians(told, "ktrans"), KTRANS, rtol=0.03)


def test_a_given_input_function_is_used_whatever_its_start(tmp_path):
    times = np.arange(0, 200, 1.0)
    table = pd.DataFrame({"time_s": times, "blood_mm": 2 * np.asarray(parker_input(times - 55))})
    table.to_csv(path := tmp_path / "input.csv", index=False)
    result = fitted(dynamic_signal(SHAPE), input_function=str(path))
    np.testing.assert_allclose(medians(result, "ktrans"), KTRANS / 2, rtol=0.03)
    table.assign(time_s=times / 60).to_csv(path, index=False)
    with pytest.raises(InputError, match="in seconds"):
        fitted(dynamic_signal(SHAPE), input_function=str(path))


@pytest.mark.parametrize(
    ("arrival_s", "cause"),
    [
        (-8.0, "no baseline"),
        (-14.0, "no baseline"),
        (-90.0, "no baseline"),
        (130.0, "too few time points after"),
        (153.9, "no enhancement"),
    ],
)
def test_a_series_that_cannot_be_fitted_says_why(arrival_s, cause):
    with pytest.raises(InputError, match=cause):
        fitted(dynamic_signal(SHAPE, arrival_s=arrival_s))


def test_subtracted_images_are_refused():
    with pytest.raises(InputError, match="subtracted"):
        fitted(np.abs(dynamic_signal(SHAPE) - 1000))
