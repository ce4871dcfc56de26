import shutil

import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid

from experiments.benchmarks.download import decimals, slice_dataset
from pca_jax.data.images.dicom import search
from pca_jax.data.images.dicom.finder import Finder
from pca_jax.data.listing import Entry
from pca_jax.data.volume import Volume
from pca_jax.errors import InputError
from tests.data.writers import (
    AT_CENTRE,
    CENTRE,
    assert_same_volume,
    load,
    refusal,
    save_series,
    save_table,
    scan,
)

VOLUME = scan()


def read(path, modality="t2"):
    entry = Entry(where="", patient="", lesion="", centre_lps=CENTRE)
    return Finder([modality]).named(path, modality, entry).read()


def edit(path, **elements):
    dataset = pydicom.dcmread(path)
    dataset.update(elements)
    dataset.save_as(path)


def item(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return dataset


def from_folder(tmp_path):
    return save_table(tmp_path, {"patient": "a", **AT_CENTRE, "dicom": "scans"})


def test_a_series_is_sorted_by_position_and_named_by_folder_or_file(tmp_path):
    files = save_series(tmp_path, VOLUME)
    (tmp_path / "notes.txt").write_text("not an image")
    assert_same_volume(read(tmp_path), VOLUME)
    save_series(tmp_path, scan(1), SeriesNumber=2)
    assert_same_volume(read(files[3]), VOLUME)


def test_each_slice_is_rescaled_once_into_floats(tmp_path):
    for k, path in enumerate(save_series(tmp_path, VOLUME)):
        edit(path, RescaleSlope=0.25 * (k + 1), RescaleIntercept=-k)
    expected = VOLUME.voxels * 0.25 * np.arange(1, 8) - np.arange(7)
    np.testing.assert_array_equal(read(tmp_path).voxels, expected)


def test_files_without_a_preamble(tmp_path):
    for path in save_series(tmp_path, VOLUME):
        dataset = pydicom.dcmread(path)
        del dataset.file_meta
        dataset.preamble = None
        pydicom.dcmwrite(path, dataset, implicit_vr=True, little_endian=True)
    np.full(500, 8, "<u2").tofile(tmp_path / "voxels.raw")
    assert_same_volume(read(tmp_path), VOLUME)


def test_signed_values_with_unused_bits(tmp_path):
    stored = Volume((VOLUME.voxels - 1000) % 4096, VOLUME.affine)
    save_series(tmp_path, stored, PixelRepresentation=1, BitsStored=12, HighBit=11)
    np.testing.assert_array_equal(read(tmp_path).voxels, VOLUME.voxels - 1000)


def compress(path, syntax):
    gdcm = pytest.importorskip("gdcm")
    reader, change = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax()
    reader.SetFileName(str(path))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax)))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer = gdcm.ImageWriter()
    writer.SetFileName(str(path))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
    assert pydicom.dcmread(path).file_meta.TransferSyntaxUID.is_compressed


@pytest.mark.parametrize(
    "syntax", ["JPEGLosslessProcess14_1", "JPEGLSLossless", "JPEG2000Lossless", "RLELossless"]
)
def test_compressed_series(tmp_path, syntax):
    volume = scan(shape=(40, 36, 3))
    for path in save_series(tmp_path, volume):
        compress(path, syntax)
    assert_same_volume(read(tmp_path), volume)
    if syntax.startswith("JPEGLoss"):
        path.write_bytes(path.read_bytes()[:-300])
        with pytest.raises(InputError, match=f"{path.name} is damaged"):
            read(tmp_path)


@pytest.mark.parametrize(
    ("marker", "offset", "byte"),
    [
        (b"\xff\xc3", 4, 40),  # a precision on which GDCM crashes
        (b"\xff\xc3", 4, 7),  # one on which it says nothing, and shifts every value
        (b"\xff\xda", 900, 0xFF),  # a stray marker, of which it only prints a complaint
    ],
)
def test_a_changed_byte_in_a_compressed_file_is_refused_by_name(
    tmp_path, capfd, marker, offset, byte
):
    compress(path := save_series(tmp_path, scan(shape=(40, 36, 3)))[1], "JPEGLosslessProcess14_1")
    content = bytearray(path.read_bytes())
    content[content.index(marker) + offset] = byte
    path.write_bytes(content)
    with pytest.raises(InputError, match=f"{path.name} is damaged"):
        read(tmp_path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("is_stated", [False, True])
def test_damage_that_no_decoder_notices_shows_in_the_values(tmp_path, is_stated):
    files = save_series(tmp_path, VOLUME)
    for k, path in enumerate(files):
        values = VOLUME.voxels[..., k].T.astype("<u2")
        if is_stated:
            state_largest(path, int(values.max()))
        if k == 2:
            values[5] += 300 if is_stated else 60000
        edit(path, PixelData=values.tobytes())
        compress(path, "JPEGLosslessProcess14_1")
    with pytest.raises(InputError, match=f"{files[2].name} is damaged: it decodes"):
        read(tmp_path)


def state_largest(path, value):
    dataset = pydicom.dcmread(path)
    dataset.add_new("LargestImagePixelValue", "US", value)
    dataset.save_as(path)


def test_a_deflated_file_that_unpacks_to_far_too_much_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("pca_jax.data.images.dicom.header.SMALL_BYTES", 2**16)
    dataset = pydicom.dcmread(path := save_series(tmp_path, VOLUME)[0])
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    dataset.DataSetTrailingPadding = bytes(2**20)
    dataset.save_as(path)
    with pytest.raises(InputError, match=f"{path.name} unpacks to far more"):
        read(tmp_path)


@pytest.mark.parametrize("rescale_slope", [1, 2])
def test_a_real_world_value_mapping_gives_the_scale_and_the_unit(tmp_path, rescale_slope):
    mapping = item(
        RealWorldValueSlope=5e-7,
        RealWorldValueIntercept=0.0,
        MeasurementUnitsCodeSequence=[item(CodeValue="mm2/s")],
    )
    mapped = {"RealWorldValueMappingSequence": [mapping], "RescaleSlope": rescale_slope}
    save_series(tmp_path / "a", Volume(VOLUME.voxels * 2, VOLUME.affine), **mapped)
    save_series(tmp_path / "b", VOLUME, PatientID="b")
    rows = [{"patient": name, **AT_CENTRE, "adc": name} for name in "ab"]
    one, other = load(save_table(tmp_path, *rows)).crops("adc")
    np.testing.assert_allclose(one.voxels, other.voxels, rtol=1e-5)


def test_a_screenshot_with_a_position_but_no_spacing_is_passed_over(tmp_path):
    save_series(tmp_path, VOLUME)
    for path in save_series(tmp_path, scan(1, shape=(8, 8, 1)), SeriesNumber=99):
        dataset = pydicom.dcmread(path)
        del dataset.PixelSpacing
        dataset.save_as(path)
    assert_same_volume(read(tmp_path), VOLUME)


def test_mostly_missing_slices_are_not_taken_for_thick_ones(tmp_path):
    for path in save_series(tmp_path, VOLUME)[1::2]:
        path.unlink()
    with pytest.raises(InputError, match="lacks 3 of its 7 slices"):
        read(tmp_path)


@pytest.mark.parametrize("undefined_lengths", [False, True])
@pytest.mark.parametrize(
    "syntax",
    [
        uid.ImplicitVRLittleEndian,
        uid.ExplicitVRLittleEndian,
        uid.ExplicitVRBigEndian,
        uid.DeflatedExplicitVRLittleEndian,
    ],
)
def test_one_multi_frame_file(tmp_path, syntax, undefined_lengths):
    order = [3, 0, 6, 1, 5, 2, 4]
    dataset = slice_dataset(VOLUME, SOPClassUID=uid.EnhancedMRImageStorage, NumberOfFrames=7)
    dataset.PixelData = (
        VOLUME.voxels.T[order].astype("<u2" if syntax.is_little_endian else ">u2").tobytes()
    )
    dataset.IconImageSequence = [item(Rows=1, Columns=1, BitsAllocated=16, PixelData=b"ab")]
    dataset.SharedFunctionalGroupsSequence = [
        item(
            PlaneOrientationSequence=[
                item(ImageOrientationPatient=dataset.ImageOrientationPatient)
            ],
            PixelMeasuresSequence=[item(PixelSpacing=dataset.PixelSpacing)],
        )
    ]
    del dataset.ImageOrientationPatient, dataset.PixelSpacing
    dataset.PerFrameFunctionalGroupsSequence = []
    for k in order:
        position = decimals(VOLUME.affine[:3, 3] + k * VOLUME.affine[:3, 2])
        group = item(
            PlanePositionSequence=[item(ImagePositionPatient=position)],
            PixelValueTransformationSequence=[item(RescaleSlope=k + 1, RescaleIntercept=0)],
        )
        # Philips repeats standard elements, with other values, in a private sequence.
        group.add_new(0x2005140F, "SQ", [item(ImagePositionPatient=[0, 0, 0], RescaleSlope=9)])
        dataset.PerFrameFunctionalGroupsSequence.append(group)
    for element in (element for element in dataset.iterall() if element.VR == "SQ"):
        element.is_undefined_length = undefined_lengths
        for nested in element.value:
            nested.is_undefined_length_sequence_item = undefined_lengths
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(tmp_path / "IM0001", enforce_file_format=True)
    expected = Volume(VOLUME.voxels * np.arange(1, 8), VOLUME.affine)
    assert_same_volume(read(tmp_path / "IM0001"), expected)


def test_one_missing_slice_is_filled_and_two_are_refused(tmp_path):
    files = save_series(tmp_path, VOLUME)
    files[2].unlink()
    expected = VOLUME.voxels.copy()
    expected[..., 2] = (expected[..., 1] + expected[..., 3]) / 2
    assert_same_volume(read(tmp_path), Volume(expected, VOLUME.affine))
    assert read(tmp_path).notes == ("slice 3 of 7 is missing and is interpolated",)
    files[5].unlink()
    with pytest.raises(InputError, match="lacks 2 of its 7 slices"):
        read(tmp_path)


def test_uneven_slices_are_never_respaced(tmp_path):
    path = save_series(tmp_path, VOLUME)[3]
    edit(path, ImagePositionPatient=decimals(VOLUME.affine[:3, 3] + 3.3 * VOLUME.affine[:3, 2]))
    with pytest.raises(InputError, match="unevenly spaced"):
        read(tmp_path)


def test_a_duplicate_is_dropped_only_if_it_is_the_same(tmp_path):
    shutil.copy(save_series(tmp_path, VOLUME)[3], tmp_path / "copy.dcm")
    assert_same_volume(read(tmp_path), VOLUME)
    edit(tmp_path / "copy.dcm", PixelData=bytes(640))
    with pytest.raises(InputError, match="several different images at one position"):
        read(tmp_path)


@pytest.mark.parametrize("kept_bytes", [0, 140, 400, 701, -10])
def test_a_cut_outer_slice_is_refused_by_name(tmp_path, kept_bytes):
    path = save_series(tmp_path, VOLUME)[-1]
    path.write_bytes(path.read_bytes()[:kept_bytes])
    with pytest.raises(InputError, match=f"{path.name} is damaged"):
        read(tmp_path)


def test_a_huge_claim_is_refused(tmp_path):
    save_series(tmp_path, VOLUME, Rows=60000, Columns=60000)
    with pytest.raises(InputError, match="claims 1 x 60000 x 60000 voxels"):
        read(tmp_path)


MAKERS = {
    "SIEMENS": {
        "t2": "t2_tse_tra_p2",
        "adc": "diffusie-3Scan-4bval_fs_ADC",
        "dwi": "diffusie-3Scan-4bval_fs",
        "b": lambda b: (0x0019100C, "IS", b),
        "others": ["t2_loc tra", "t1_vibe_dyn", "t2_tse_tra_fs"],
    },
    "Philips Medical Systems": {
        "t2": "T2W_TSE ax",
        "adc": "dADC",
        "dwi": "DWI_3b",
        "b": lambda b: (0x20011003, "FL", b),
        "others": ["SURVEY", "eADC", "T2 SPAIR"],
    },
    "GE MEDICAL SYSTEMS": {
        "t2": "Ax T2 FRFSE",
        "adc": "Apparent Diffusion Coefficient (mm2/s)",
        "dwi": "Ax FOCUS",
        "b": lambda b: (0x00431039, "IS", [b and 10**9 + b, 8, 0, 0]),
        "others": ["3-Plane Loc", "Exponential Apparent Diffusion Coefficient", "Ax T2* GRE"],
    },
}


@pytest.mark.parametrize("is_flat", [False, True])
@pytest.mark.parametrize("maker", MAKERS)
def test_a_patients_folder_gives_t2_adc_and_high_b(tmp_path, maker, is_flat):
    names = MAKERS[maker]

    def add(number, name, volume, b=0, **header):
        folder = tmp_path / "scans" / ("" if is_flat else str(number))
        header |= {"Manufacturer": maker, "SeriesDescription": name, "SeriesNumber": number}
        for path in save_series(folder, volume, [names["b"](b)], **header):
            path.rename(folder / f"{b}{path.stem}")

    add(1, names["t2"], scan(1))
    add(2, names["t2"], scan(2, tilt=(90, 0, 0)))
    add(3, names["adc"], scan(3), b=800)
    for b in (0, 1400, 800):
        add(4, names["dwi"], scan(b), b, SeriesInstanceUID="1.2.4")
    for number, name in enumerate(names["others"], 5):
        add(number, name, scan(number))
    (lesion,) = load(from_folder(tmp_path), ("t2", "adc", "dwi")).lesions
    expected = {"t2": scan(1), "adc": scan(3), "dwi": scan(1400)}
    assert lesion.scans == {name: volume.fingerprint() for name, volume in expected.items()}


def test_series_without_descriptions_are_known_by_their_headers(tmp_path):
    spin_echo = {"ScanningSequence": "SE", "RepetitionTime": 4000}
    save_series(tmp_path / "scans", scan(1), EchoTime=110, **spin_echo)
    save_series(tmp_path / "scans", scan(2), EchoTime=10, SeriesNumber=2, **spin_echo)
    save_series(
        tmp_path / "scans", scan(3), ImageType=["DERIVED", "PRIMARY", "ADC"], SeriesNumber=3
    )
    (lesion,) = load(from_folder(tmp_path)).lesions
    assert lesion.scans == {"t2": scan(1).fingerprint(), "adc": scan(3).fingerprint()}


def test_a_repeat_is_resolved_and_a_real_ambiguity_is_listed(tmp_path):
    for number in (3, 10):
        save_series(
            tmp_path / f"scans/{number}",
            scan(number),
            SeriesNumber=number,
            SeriesDescription="T2 ax",
        )
    assert load(from_folder(tmp_path)).lesions[0].scans["t2"] == scan(10).fingerprint()
    save_series(tmp_path / "scans/11", scan(11), SeriesNumber=11, SeriesDescription="T2 ax blade")
    message = refusal(from_folder(tmp_path))
    assert all(f"series {n} (20 x 16 x 7) at {tmp_path}/scans/{n}" in message for n in (3, 10, 11))
    table = save_table(tmp_path, {"patient": "a", **AT_CENTRE, "dicom": "scans", "t2": "scans/3"})
    assert load(table).lesions[0].scans["t2"] == scan(3).fingerprint()


def test_a_series_in_the_wrong_column_is_refused(tmp_path):
    save_series(tmp_path, VOLUME, SeriesDescription="ep2d_diff_tra_DYNDISTCALC_BVAL")
    with pytest.raises(InputError, match="given as adc, but its headers describe dwi"):
        read(tmp_path, "adc")


def test_two_people_in_one_folder_are_refused(tmp_path):
    save_series(tmp_path / "scans/1", scan(1), SeriesDescription="T2", PatientID="one")
    save_series(tmp_path / "scans/2", scan(2), SeriesDescription="ADC", PatientID="other")
    assert "different patient IDs" in refusal(from_folder(tmp_path))


def test_few_headers_of_other_series_are_read(tmp_path, monkeypatch):
    save_series(tmp_path / "scans/t2", VOLUME, SeriesDescription="T2")
    save_series(tmp_path / "scans/dce", scan(shape=(4, 4, 16)), SeriesDescription="tfl_dyn")
    opened, read_frames = [], search.read_frames
    monkeypatch.setattr(
        search, "read_frames", lambda path, *more: opened.append(path) or read_frames(path, *more)
    )
    load(from_folder(tmp_path))
    assert len(opened) == len(set(opened)) == 7 + 2
