import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from pca_jax.networks.convolution import Conv, conv_params


def check_against_plain_sums(shape, outputs, size, stride, padding):
    random = np.random.default_rng(0)
    image = random.normal(size=shape).astype(np.float32)
    weight = random.normal(size=(outputs, shape[2], size, size)).astype(np.float32)
    bias = random.normal(size=outputs).astype(np.float32)
    padded = np.pad(image.astype(float), [(padding, padding)] * 2 + [(0, 0)])
    windows = sliding_window_view(padded, (size, size), (0, 1))[::stride, ::stride]
    expected = np.einsum("yxiab,oiab->yxo", windows, weight) + bias

    apply = jax.jit(Conv(outputs, size, stride, padding).apply)
    found = apply({"params": conv_params(weight, bias, stride)}, image)
    np.testing.assert_allclose(found, expected, atol=2e-5 * np.abs(expected).max(), rtol=0)


@settings(max_examples=8)
@given(st.integers(3, 13), st.integers(3, 13), st.integers(0, 1), st.sampled_from([1, 5, 512]))
def test_winograd_tiles_equal_plain_sums_at_any_size(height, width, padding, outputs):
    check_against_plain_sums((height, width, 3), outputs, 3, 1, padding)


@pytest.mark.parametrize(
    ("outputs", "size", "stride", "padding"),
    [(512, 3, 1, 1), (4, 1, 1, 0), (4, 1, 2, 0), (4, 3, 2, 1), (4, 7, 2, 3)],
)
def test_each_form_equals_plain_sums(outputs, size, stride, padding):
    check_against_plain_sums((9, 12, 3), outputs, size, stride, padding)


@pytest.mark.parametrize("stride", [1, 2])
def test_the_form_for_accelerators_equals_plain_sums(monkeypatch, stride):
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda cpu, default: default())
    check_against_plain_sums((7, 10, 3), 6, 3, stride, 1)
