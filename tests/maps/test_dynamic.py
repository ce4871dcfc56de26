import shutil

import nibabel
import numpy as np
import pydicom
import pytest

from experiments.benchmarks.download import decimals, slice_dataset
from experiments.benchmarks.exam import (
    AFFINE,
    DYNAMIC,
    centre_of,
    clock,
    dynamic_signal,
    write_volume,
)
from pca_jax.data.images import ImageFile
from pca_jax.data.images.dicom.grouping import all_stacks
from pca_jax.data.volume import RAS_TO_LPS, Volume
from pca_jax.errors import InputError
from pca_jax.maps.dynamic import find_dynamic, read_dynamic, read_dynamic_file

SHAPE, TIMES = (6, 5, 4), 7.0 * np.arange(10)
SIGNAL = dynamic_signal(SHAPE, TIMES)


def write(folder, header_of, signal=SIGNAL):
    return [
        write_volume(folder / f"{7 * k % 10}", signal[..., k], **DYNAMIC | header_of(k))
        for k in range(signal.shape[3])
    ]


def series_each(k, start=36_000):
    return {"SeriesNumber": 10 + k, "AcquisitionTime": clock(start + TIMES[k])}


def one_series(k, **header):
    return {"SeriesInstanceUID": "1.2.9", "SeriesNumber": 9, **header}


def read(folder, times=""):
    return read_dynamic(find_dynamic(all_stacks(folder), [centre_of(SHAPE)]), times)


def assert_whole(series, kept=slice(None)):
    np.testing.assert_array_equal(series.signal, SIGNAL[..., kept])
    np.testing.assert_allclose(series.axis, TIMES[kept], atol=1e-3)
    np.testing.assert_allclose(series.affine, AFFINE, atol=1e-4)


def renew_uids(points):
    for path in (path for point in points for path in point):
        dataset = pydicom.dcmread(path)
        dataset.SOPInstanceUID = pydicom.uid.generate_uid()
        dataset.save_as(path)


LAYOUTS = {
    "a series each": series_each,
    "past midnight": lambda k: series_each(k, 86_400 - 20),
    "numbered backwards": lambda k: series_each(k) | {"SeriesNumber": 50 - k},
    "times in the names": lambda k: series_each(k) | {"SeriesDescription": f"twist_TT={7 * k}.0s"},
    "GE's phases": lambda k: series_each(k) | {"SeriesDescription": f"Ph{k}/" * bool(k) + "DISCO"},
    "one series": lambda k: one_series(k, AcquisitionTime=clock(TIMES[k])),
    "trigger times": lambda k: one_series(
        k, AcquisitionTime="101010", TriggerTime=1000 * TIMES[k], TemporalPositionIdentifier=k + 1
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_time_points_are_found_and_ordered(tmp_path, layout):
    renew_uids(write(tmp_path, LAYOUTS[layout]))
    series = read(tmp_path)
    assert_whole(series)
    assert series.echo == (4.0, 12.0)


def test_an_enhanced_multi_frame_file(tmp_path):
    dataset = slice_dataset(Volume(SIGNAL[..., 0], AFFINE), **DYNAMIC)
    dataset.SOPClassUID = pydicom.uid.EnhancedMRImageStorage
    places = [(z, k) for z in range(SHAPE[2]) for k in reversed(range(len(TIMES)))]
    frames = np.array([SIGNAL[:, :, z, k].T for z, k in places], np.uint16)
    dataset.set_pixel_data(frames, "MONOCHROME2", 16)
    dataset.PerFrameFunctionalGroupsSequence = [pydicom.Dataset() for _ in places]
    for group, (z, k) in zip(dataset.PerFrameFunctionalGroupsSequence, places, strict=True):
        group.PlanePositionSequence = [place := pydicom.Dataset()]
        group.FrameContentSequence = [content := pydicom.Dataset()]
        place.ImagePositionPatient = decimals([0, 0, 3 * z])
        content.TemporalPositionIndex = k + 1
        content.FrameAcquisitionDateTime = f"20240101{clock(500 + TIMES[k])}+0100"
    dataset.save_as(tmp_path / "all.dcm", enforce_file_format=True)
    assert_whole(read(tmp_path))


def test_subtractions_other_images_and_copies_are_passed_over(tmp_path):
    write(tmp_path / "water", lambda k: series_each(k) | {"ImageType": ["DERIVED", "P", "WATER"]})
    others = {
        "sub": {"ImageType": ["ORIGINAL", "PRIMARY", "SUB"]},
        "fat": {"ImageType": ["ORIGINAL", "PRIMARY", "FAT"]},
    }
    for name, header in others.items():
        write(tmp_path / name, lambda k, own=header: series_each(k) | own, SIGNAL // 2)
    write_volume(tmp_path / "density", SIGNAL[..., 0] * 9, **DYNAMIC | {"RepetitionTime": 800})
    shutil.copytree(tmp_path / "water", tmp_path / "copy")
    assert_whole(read(tmp_path))


@pytest.mark.parametrize("layout", ["a series each", "one series"])
@pytest.mark.parametrize("lost", [0, 2])
def test_a_time_point_that_lacks_a_slice_is_left_out(tmp_path, layout, lost):
    renew_uids(points := write(tmp_path, LAYOUTS[layout]))
    points[3][lost].unlink()
    series = read(tmp_path)
    assert_whole(series, np.arange(10) != 3)
    assert "left out (1)" in series.notes[0]


def test_headers_without_times_need_the_column(tmp_path):
    write(tmp_path, lambda k: {"SeriesNumber": 10 + k})
    with pytest.raises(InputError, match="dce_times"):
        read(tmp_path)
    assert_whole(read(tmp_path, "7"))


@pytest.mark.parametrize("header", [{"SequenceName": "*tfl3d1_16"}, {"RepetitionTime": 36}])
def test_a_turbo_flash_is_no_plain_spoiled_echo(tmp_path, header):
    write(tmp_path, lambda k: series_each(k) | header)
    assert read(tmp_path).echo is None


def test_too_few_time_points_are_refused(tmp_path):
    write(tmp_path, series_each, SIGNAL[..., :4])
    with pytest.raises(InputError, match="too few time points: 4"):
        read(tmp_path)


def test_a_4d_file_takes_its_times_from_the_header_or_the_table(tmp_path):
    def saved(step):
        image = nibabel.Nifti1Image(SIGNAL, RAS_TO_LPS @ AFFINE)
        image.header.set_xyzt_units("mm", "sec")
        image.header["pixdim"][4] = step
        nibabel.save(image, tmp_path / "dce.nii")
        return ImageFile(tmp_path / "dce.nii")

    assert_whole(read_dynamic_file(saved(7)))
    for step in (1, 0.004):
        with pytest.raises(InputError, match="dce_times"):
            read_dynamic_file(saved(step))
    np.savetxt(tmp_path / "times.txt", TIMES)
    lists = (separator.join(map(str, TIMES)) for separator in (" ", ",", ", ", ";"))
    for cell in ("7,0", str(tmp_path / "times.txt"), *lists):
        assert_whole(read_dynamic_file(saved(1), cell))
    for cell, cause in (("0 7 14", "has 3 values"), ("7000", "7000 s apart"), ("0.1", "s apart")):
        with pytest.raises(InputError, match=cause):
            read_dynamic_file(saved(1), cell)
