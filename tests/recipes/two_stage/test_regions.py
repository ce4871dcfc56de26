import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pca_jax.data.cohort import Cohort, Lesion
from pca_jax.data.crop import Crop
from pca_jax.features.middle_slice import square_image, square_voxels
from pca_jax.modalities import KNOWN
from pca_jax.recipes.two_stage.regions import region_statistics


def crop_of(voxels, origin_mm=(-10, -10, -4), spacing_mm=(2, 2, 3)):
    voxels = np.asarray(voxels, np.float32)
    return Crop(voxels, np.ones(voxels.shape, bool), np.array(origin_mm), np.array(spacing_mm))


def measure(modality, crop, sizes_mm=(None,), square_mm=8.0):
    common = {"lesion": "1", "centre_lps": (0, 0, 0), "crops": {modality: crop}, "scans": {}}
    lesions = tuple(Lesion(patient="a", size_mm=size, **common) for size in sizes_mm)
    cohort = Cohort(lesions=lesions, modalities=(modality,), reach_mm=10, source="test")
    features = region_statistics(KNOWN[modality], square_mm, with_size=not square_mm).apply(
        {}, cohort
    )
    return dict(zip(features.columns, features.values[:, 0].T.tolist(), strict=True))


NOISE = np.random.default_rng(0).gamma(2, size=(11, 11, 3)).astype(np.float32)
SQUARE = NOISE[3:8, 3:8, 1].ravel()  # within 4 mm, in the slice at -1 mm


@pytest.mark.parametrize(
    ("modality", "expected"),
    [
        ("t2", {"skewness": stats.skew(SQUARE)}),
        ("adc", {"mean": SQUARE.mean(), "p10": np.quantile(SQUARE, 0.1)}),
        ("ktrans", {"mean": SQUARE.mean(), "p90": np.quantile(SQUARE, 0.9)}),
        ("dwi", {"mean": SQUARE.mean()}),
    ],
)
def test_statistics_are_of_the_square_in_the_nearest_slice(modality, expected):
    assert measure(modality, crop_of(NOISE)) == {
        f"{modality}.region.{name}": [pytest.approx(value, 1e-5)]
        for name, value in expected.items()
    }


def test_each_size_sets_its_square_unless_one_side_is_given_for_all():
    small = NOISE[4:7, 4:7, 1].mean()
    sized = measure("dwi", crop_of(NOISE), (5.0, 8.0), square_mm=None)
    assert sized["dwi.region.mean"] == pytest.approx([small, SQUARE.mean()])
    assert sized["dwi.region.size_mm"] == [5, 8]
    assert measure("dwi", crop_of(NOISE), (5.0, None)) == {
        "dwi.region.mean": pytest.approx([SQUARE.mean()] * 2)
    }


def test_voxels_that_do_not_exist_are_not_counted():
    crop = crop_of(NOISE)
    crop.exists[:5] = False
    np.testing.assert_array_equal(square_voxels(crop, 8), NOISE[5:8, 3:8, 1].ravel())


def test_a_square_between_voxels_takes_the_nearest():
    crop = crop_of(NOISE, origin_mm=(-10.8, -10.7, -4))
    assert square_voxels(crop, 1).tolist() == [NOISE[5, 5, 1]]
    assert measure("t2", crop, square_mm=1) == {"t2.region.skewness": [0]}


@given(st.floats(2, 40), st.floats(-12, -8), st.floats(1.5, 2.5))
def test_image_of_a_ramp_has_left_to_the_right_and_repeats_the_edge(side_mm, origin_mm, step_mm):
    x, y, z = np.meshgrid(
        origin_mm + step_mm * np.arange(11), np.arange(-6, 7), [-4, -1, 2], indexing="ij"
    )
    crop = crop_of(x + 10 * y + 100 * z, (origin_mm, -6, -4), (step_mm, 1, 3))
    centres = np.linspace(-side_mm / 2, side_mm / 2, 17)[1::2]
    expected = centres.clip(x.min(), x.max()) + 10 * centres.clip(-6, 6)[:, None] - 100
    np.testing.assert_allclose(square_image(crop, side_mm, 8), expected, atol=1e-3)
