import numpy as np

from pca_jax.modalities import KNOWN
from pca_jax.recipes.default import windows
from tests.recipes.default.lesions import crop_of, spot


def measured(crop, modality="adc", window_mm=2.0):
    return windows.windows_of([crop], KNOWN[modality], window_mm).suspicion


def read_only(crop):
    voxels = crop.voxels.view()
    voxels.flags.writeable = False
    return crop._replace(voxels=voxels)


def test_shared_voxels_are_measured_anew_for_another_mark_window_or_modality():
    plain = crop_of(1.4 - 0.9 * spot(0))
    shared = read_only(plain)
    for shift_mm, *how in [(0, "adc", 2), (3, "adc", 2), (0, "adc", 1), (0, "ktrans", 2)] * 2:
        ours, fresh = (one._replace(origin_mm=one.origin_mm + shift_mm) for one in (shared, plain))
        np.testing.assert_array_equal(measured(ours, *how), measured(fresh, *how))


def test_voxels_that_can_change_are_measured_each_time():
    crop = crop_of(1.4 - 0.9 * spot(0))
    before = measured(crop)
    crop.voxels[:] *= 2
    np.testing.assert_allclose(measured(crop), 2 * before)


def test_a_crop_is_forgotten_with_its_voxels():
    crop = read_only(crop_of(1.4 - 0.9 * spot(0)))
    measured(crop)
    assert (identity := id(crop.voxels)) in windows._remembered
    del crop
    assert identity not in windows._remembered
