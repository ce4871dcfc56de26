"""Which series and which exam a lesion gets."""

from collections import Counter

import numpy as np
import pytest
from pydicom import uid

from pca_jax.data.images.dicom import search
from pca_jax.data.images.dicom.finder import Finder
from pca_jax.data.listing import Entry
from pca_jax.errors import InputError
from tests.data.images.test_dicom import edit, from_folder, read
from tests.data.outline_writers import ball, save_seg
from tests.data.test_prostatex import Download
from tests.data.writers import (
    AT_CENTRE,
    CENTRE,
    assert_same_volume,
    load,
    refusal,
    save,
    save_series,
    save_table,
    scan,
)

ADC_TYPE = ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"]


def find(folder, modality, channel="", **fields):
    entry = Entry(where="", patient="", lesion="", centre_lps=CENTRE, **fields)
    return Finder([modality]).in_patient_folder(folder, modality, entry, channel), entry


def save_diffusion(folder, b_values, name="DWI", number=4, **header):
    """Each b-value's volume is `scan(b)`."""
    header = {"SeriesDescription": name, "SeriesNumber": number, **header}
    for b in b_values:
        files = save_series(
            folder, scan(b), SeriesInstanceUID=f"1.{number}", DiffusionBValue=b, **header
        )
        for path in files:
            path.rename(folder / f"b{b}-{path.name}")


@pytest.mark.parametrize("keywords", ["Series", "Series Study"])
def test_slices_with_a_uid_each_are_one_series(tmp_path, keywords):
    for number, name in enumerate(("T2", "ADC")):
        files = save_series(
            tmp_path / "scans", scan(number), SeriesNumber=number, SeriesDescription=name
        )
        for path in files:
            edit(path, **{f"{key}InstanceUID": uid.generate_uid() for key in keywords.split()})
    (lesion,) = load(from_folder(tmp_path)).lesions
    assert lesion.scans == {"t2": scan(0).fingerprint(), "adc": scan(1).fingerprint()}
    assert not lesion.flags
    assert_same_volume(read(files[2], "adc"), scan(1))


def test_a_stated_b_value_of_zero_outranks_the_name(tmp_path):
    save_diffusion(tmp_path / "both", (0, 800), "DWI b1400")
    stack, _ = find(tmp_path / "both", "dwi")
    assert stack.b_value == 800
    assert_same_volume(stack.read(), scan(800))
    save_diffusion(tmp_path / "zero", (0,), "DWI b1400")
    assert find(tmp_path / "zero", "dwi")[0] is None
    with pytest.raises(InputError, match="its highest b-value is 0"):
        read(tmp_path / "zero", "dwi")


def test_a_b_value_that_is_left_out_beside_stated_ones_is_zero(tmp_path):
    save_diffusion(tmp_path, (800,), "DWI b1400")
    save_series(
        tmp_path, scan(), SeriesInstanceUID="1.4", SeriesNumber=4, SeriesDescription="DWI b1400"
    )
    assert_same_volume(read(tmp_path, "dwi"), scan(800))


@pytest.mark.parametrize(
    "element", [("FD", 1500.0), ("UN", np.float64(1500).tobytes()), ("DS", "1500")]
)
def test_united_imagings_b_value(tmp_path, element):
    save_series(tmp_path, scan(), [(0x00651009, *element)], Manufacturer="UIH")
    assert find(tmp_path, "dwi")[0].b_value == 1500


@pytest.mark.parametrize("seed", range(5))
def test_a_map_inside_its_diffusion_series_is_found_under_any_names(tmp_path, seed):
    save_diffusion(tmp_path, (0, 100, 500, 1000))
    header = {"SeriesInstanceUID": "1.4", "SeriesNumber": 4, "SeriesDescription": "DWI"}
    save_series(tmp_path, scan(7), ImageType=["ORIGINAL", "PRIMARY", "ADC"], **header)
    files = sorted(tmp_path.iterdir())
    for path, name in zip(files, np.random.default_rng(seed).permutation(len(files)), strict=True):
        path.rename(tmp_path / f"IM{name:04}")
    assert_same_volume(find(tmp_path, "adc")[0].read(), scan(7))


def test_a_short_series_among_a_long_ones_files_is_found(tmp_path):
    save_series(tmp_path, scan(shape=(4, 4, 60)), SeriesDescription="dyn")
    for k, path in enumerate(save_series(tmp_path, scan(), SeriesDescription="T2", SeriesNumber=2)):
        path.rename(tmp_path / f"1-001{k}.dcm")
    assert_same_volume(find(tmp_path, "t2")[0].read(), scan())


@pytest.mark.parametrize(
    ("b_values", "header"),
    [
        ((0, 1000), {"ImageType": ["DERIVED", "PRIMARY"]}),
        ((1000,), {}),
        ((1000,), {"ImageType": ["ORIGINAL", "PRIMARY", "DIFFUSION", "NONE"]}),
    ],
)
def test_diffusion_images_with_adc_in_their_name_are_no_map(tmp_path, b_values, header):
    save_diffusion(tmp_path, b_values, "DWI for ADC", **header)
    assert find(tmp_path, "adc")[0] is None
    assert_same_volume(find(tmp_path, "dwi")[0].read(), scan(1000))


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("advdiff-high bvalue 1400_ADC", {}),
        ("extra_ADC", {"SequenceName": "*ep_b500_1400"}),
        ("second_ADC", {}),
        ("other_ADC", {}),
    ],
)
def test_the_main_diffusion_series_map_is_preferred_and_flagged(tmp_path, name, header):
    download = Download(tmp_path)
    save_diffusion(tmp_path / "d", (800, 1400), "second", PatientID="ProstateX-0001")
    download.series(1, "advdiff-high bvalue 500_ADC", 5, ImageType=ADC_TYPE)
    main = download.series(1, "advdiff-4bval_ADC", 7, ImageType=ADC_TYPE)
    download.series(1, name, 9, ImageType=ADC_TYPE, **header)
    download.finding(1, ClinSig="TRUE")
    (lesion,) = load(tmp_path).lesions
    assert lesion.scans["adc"] == main
    assert lesion.flags == (
        "adc: series 7 is used, but series 5, 9 of another protocol could be meant",
    )


@pytest.mark.parametrize(
    ("header", "tilt", "fault"),
    [
        ({"SeriesDescription": "T2"}, (0, 90, 0), "sagittal or coronal"),
        ({"SeriesDescription": "T2", "ScanOptions": ["SAT1", "FS"]}, None, "fat-suppressed"),
        ({"SeriesDescription": "Ax T2 Fat Sat"}, None, "fat-suppressed"),
        ({"SeriesDescription": "T2FS ax"}, None, "fat-suppressed"),
        ({"SeriesDescription": "t2_tse_dixon_tra_W"}, None, "fat-suppressed"),
        ({"SeriesDescription": "T2", "ImageType": ["DERIVED", "WATER"]}, None, "fat-suppressed"),
    ],
)
def test_only_a_plain_axial_series_is_the_t2(tmp_path, header, tilt, fault):
    save_series(tmp_path / "other", scan(1, tilt=tilt or (0, 0, 0)), SeriesNumber=9, **header)
    with pytest.raises(InputError, match=f"given as t2, but it is {fault}"):
        read(tmp_path / "other")
    assert read(tmp_path / "other", "t2_other").voxels.shape == (20, 16, 7)
    stack, entry = find(tmp_path, "t2")
    assert (stack, entry.flags) == (None, [f"t2: series 9 is passed over, as it is {fault}"])
    save_series(tmp_path / "plain", scan(2), SeriesDescription="T2 W FSE non FS")
    assert_same_volume(find(tmp_path, "t2")[0].read(), scan(2))


def test_a_converted_sagittal_t2_is_known_by_its_thick_slices(tmp_path):
    save(tmp_path / "t2.nii", scan(spacing=(0.6, 0.6, 3.6), tilt=(0, 85, 0)))
    table = save_table(tmp_path, {"patient": "a", **AT_CENTRE, "t2": "t2.nii"})
    assert "t2.nii is given as t2, but it is sagittal or coronal" in refusal(table)


def test_a_key_image_does_not_compete_with_its_series(tmp_path):
    save_series(tmp_path, scan(), SeriesDescription="T2")
    save_series(tmp_path, scan(1, shape=(20, 16, 1)), SeriesDescription="T2 key", SeriesNumber=99)
    assert_same_volume(find(tmp_path, "t2")[0].read(), scan())


def test_a_series_that_ends_at_the_lesion_is_flagged(tmp_path):
    for path in save_series(tmp_path, scan(), SeriesDescription="T2")[3:]:
        path.unlink()
    (flag,) = find(tmp_path, "t2")[1].flags
    assert "end of the series' 3 slices, so a block of slices may be missing" in flag


@pytest.fixture
def exams(tmp_path):
    """Two exams with the same series numbers. The first has a repeated T2."""
    for year in (2020, 2023):
        header = {"StudyInstanceUID": f"1.{year}", "StudyDate": f"{year}0201"}
        for number, name in [(3, "T2"), (5, "ADC"), (8, "T2")][: 3 if year == 2020 else 2]:
            save_series(
                tmp_path / f"scans/{year}/{number}",
                scan(year + 10 * number),
                SeriesNumber=number,
                SeriesDescription=name,
                **header,
            )
    return tmp_path


def scans(t2, adc):
    return {"t2": scan(t2).fingerprint(), "adc": scan(adc).fingerprint()}


def test_a_study_date_picks_the_exam(exams):
    row = {"patient": "a", **AT_CENTRE, "dicom": "scans"}
    assert "a column study_date (2020-02-01, 2023-02-01)" in refusal(save_table(exams, row))
    rows = [row | {"study_date": f"{year}-02-01"} for year in (2020, 2023, 2024)]
    lesions = load(save_table(exams, *rows[:2])).lesions
    assert [one.scans for one in lesions] == [scans(2100, 2070), scans(2053, 2073)]
    assert "only exams of 2020-02-01, 2023-02-01" in refusal(save_table(exams, rows[2]))


def test_an_outline_gets_the_series_and_the_exam_that_it_names(exams):
    mask = ball(scan(), CENTRE, 5)
    save_seg(exams / "seg.dcm", {"Lesion": mask}, series=exams / "scans/2020/3")
    row = {"patient": "a", "mask": "seg.dcm", "dicom": "scans"}
    assert load(save_table(exams, row)).lesions[0].scans == scans(2050, 2070)
    message = refusal(save_table(exams, row | {"study_date": "2023-02-01"}))
    assert "its outline was drawn on the exam of 2020-02-01" in message


def test_a_channel_names_a_b_value(tmp_path):
    save_diffusion(tmp_path / "scans", (50, 800, 1400))
    row = {"patient": "a", **AT_CENTRE, "dwi_channel": "b=800"}
    for column in ("dwi", "dicom"):
        (lesion,) = load(save_table(tmp_path, row | {column: "scans"}), ("dwi",)).lesions
        assert lesion.scans["dwi"] == scan(800).fingerprint()
    with pytest.raises(InputError, match="Write one of b=50, b=800, b=1400"):
        find(tmp_path, "dwi", "2")


def test_a_child_process_finds_the_same_series(exams, monkeypatch):
    monkeypatch.setattr("pca_jax.data.images.dicom.search.MANY_FILES", 1)
    monkeypatch.setattr("pca_jax.data.images.dicom.search.read_frames", None)
    stack, _ = find(exams / "scans", "t2", study_date="20230201")
    assert_same_volume(stack.read(), scan(2053))


@pytest.mark.parametrize(
    ("modality", "header", "fault"),
    [
        ("t2", {"ScanOptions": "FS"}, "fat-suppressed"),
        ("t2", {"SeriesDescription": "ax STIR"}, "fat-suppressed"),
        ("t2", {"ScanningSequence": ["SE", "IR"], "InversionTime": 180}, "fat-suppressed"),
        ("t2", {"SeriesDescription": "T2 map"}, "described as another kind"),
        ("adc", {"SeriesDescription": "eADC"}, "described as another kind"),
    ],
)
def test_a_named_series_that_only_resembles_its_column(tmp_path, modality, header, fault):
    save_series(tmp_path, scan(), **header)
    with pytest.raises(InputError, match=f"given as {modality}, but it is {fault}"):
        read(tmp_path, modality)


@pytest.mark.parametrize(
    ("modality", "header"),
    [
        ("t2", {"SeriesDescription": "Ax T2 w/o fat sat"}),
        ("adc", {"SeriesDescription": "ADC mono-exp"}),
        ("dwi", {"DiffusionBValue": 500}),
    ],
)
def test_a_named_series_that_is_ordinary(tmp_path, modality, header):
    save_series(tmp_path, scan(), **header)
    assert_same_volume(read(tmp_path, modality), scan())


def test_few_headers_are_read_of_series_that_cannot_be_used(tmp_path, monkeypatch):
    for number in range(4):
        save_series(tmp_path / f"dyn{number}", scan(), SeriesDescription="dyn")
    save_series(tmp_path / "sag", scan(1, tilt=(0, 90, 0)), SeriesDescription="T2 sag")
    save_series(tmp_path / "tra", scan(), SeriesDescription="T2 tra")
    seen, read_frames = [], search.read_frames
    monkeypatch.setattr(
        search, "read_frames", lambda path, _: seen.append(path.parent.name) or read_frames(path)
    )
    assert_same_volume(find(tmp_path, "t2")[0].read(), scan())
    assert Counter(seen) == {"dyn0": 2, "dyn1": 1, "dyn2": 1, "dyn3": 1, "sag": 2, "tra": 7}
