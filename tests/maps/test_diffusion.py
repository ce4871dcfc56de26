import nibabel
import numpy as np
import pytest

from experiments.benchmarks.exam import (
    ADC,
    AFFINE,
    DIFFUSION,
    centre_of,
    diffusion_signal,
    lesion_in,
    write_volume,
)
from pca_jax.data.images import ImageFile
from pca_jax.data.images.dicom.grouping import all_stacks
from pca_jax.data.volume import RAS_TO_LPS, Volume
from pca_jax.errors import InputError
from pca_jax.maps.acquisition import Acquisition
from pca_jax.maps.diffusion import (
    diffusion_maps,
    find_diffusion,
    moved_to,
    read_diffusion,
    read_diffusion_file,
)

SHAPE = (12, 12, 4)
TRUE_ADC = 1e6 * ADC[lesion_in(SHAPE)]


def write(folder, b_value, voxels=None, **header):
    voxels = diffusion_signal(SHAPE, b_value) if voxels is None else voxels
    write_volume(folder, voxels, **DIFFUSION | {"DiffusionBValue": b_value} | header)


def read(folder):
    return read_diffusion(find_diffusion(all_stacks(folder), [centre_of(SHAPE)]))


def assert_right(series):
    adc, dwi, _ = diffusion_maps(series, 1400, 1000)
    np.testing.assert_allclose(adc.voxels, TRUE_ADC, rtol=1e-3)
    np.testing.assert_allclose(dwi.voxels, diffusion_signal(SHAPE, 1400), rtol=2e-3)


def stacked(b_values):
    return np.stack([diffusion_signal(SHAPE, b) for b in b_values], axis=-1)


def test_directions_are_averaged_and_computed_or_very_high_b_values_left_out(tmp_path):
    write(tmp_path / "0", 0)
    for gain in (0.8, 1.0, 1.25):
        write(tmp_path / f"800-{gain}", 800, (diffusion_signal(SHAPE, 800) * gain).round())
    write(tmp_path / "2000", 2000, 2 * diffusion_signal(SHAPE, 2000))
    write(tmp_path / "calc", 1000, TRUE_ADC, ImageType=["DERIVED", "P", "DIFFUSION", "CALC_BVALUE"])
    assert_right(read(tmp_path))


def test_b_values_in_separate_series_need_the_same_echo_time(tmp_path):
    for number, (b_value, echo_ms) in enumerate([(50, 60), (800, 60), (400, 90)], 1):
        voxels = diffusion_signal(SHAPE, b_value) // (1 + (echo_ms == 90))
        header = {"SeriesInstanceUID": f"1.2.{number}", "SeriesNumber": number, "EchoTime": echo_ms}
        write(tmp_path / str(number), b_value, voxels, **header)
    series = read(tmp_path)
    assert_right(series)
    assert "same gain" in series.notes[0]


def test_a_4d_file_takes_its_b_values_from_the_table_or_a_bval_file(tmp_path):
    nibabel.save(nibabel.Nifti1Image(stacked([50, 800]), RAS_TO_LPS @ AFFINE), tmp_path / "d.nii")
    file = ImageFile(tmp_path / "d.nii")
    with pytest.raises(InputError, match="b_values"):
        read_diffusion_file(file)
    for cell in ("50 800", "50,800", "50.0; 800,0"):
        assert_right(read_diffusion_file(file, cell))
    for cell, cause in (("800 50", "does not fall"), ("0.05 0.8", "span less than")):
        with pytest.raises(InputError, match=cause):
            diffusion_maps(read_diffusion_file(file, cell), 1400, 1000)
    (tmp_path / "d.bval").write_text("50 800\n")
    assert_right(read_diffusion_file(file))


def test_voxels_without_a_fit_are_masked():
    signal = stacked([50, 400, 800])
    signal[0, 0, 0], signal[1, 0, 0], signal[2, 0, 0, 2] = 0, [5, 6, 7], 0
    adc, _, _ = diffusion_maps(
        Acquisition(signal, AFFINE, np.array([50, 400, 800]), ""), 1400, 1000
    )
    assert np.isnan(adc.voxels[:2, 0, 0]).all()
    assert adc.voxels[2, 0, 0] == pytest.approx(TRUE_ADC[2, 0, 0], rel=1e-3)


@pytest.mark.parametrize("unit", [1, 1e-3, 1e-6])
def test_a_high_b_image_is_carried_to_another_b_value(unit):
    dwi, adc = Volume(diffusion_signal(SHAPE, 1000), AFFINE), Volume(TRUE_ADC * unit, AFFINE)
    moved = moved_to(dwi, 1000, adc, 1400)
    np.testing.assert_allclose(moved.voxels, diffusion_signal(SHAPE, 1400), rtol=2e-3)
