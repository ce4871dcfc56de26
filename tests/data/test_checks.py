import numpy as np
import pandas as pd
import pytest

from pca_jax.data.checks.frame import check_frame
from pca_jax.data.listing import Listing
from pca_jax.data.loading import inspect
from pca_jax.data.volume import Volume, mirrored
from pca_jax.settings import Settings
from tests.data.writers import AT_CENTRE, load, patient_row, refusal, save, save_table, scan


def wide_scans(folder, count, **cells):
    """Both a point and its mirror image lie inside each of these."""
    rows = [patient_row(folder, n, (), t2=f"{n}.nii", **cells) for n in range(count)]
    for n in range(count):
        save(folder / f"{n}.nii", scan(n, shape=(40, 40, 5), spacing=(4, 4, 4), tilt=(0, 0, 0)))
    return rows


def test_lps_declared_as_ras_is_refused_unless_the_user_insists(tmp_path):
    frame = pd.DataFrame(wide_scans(tmp_path, 3))
    frame["t2"] = [tmp_path / name for name in frame["t2"]]
    wrong = frame.rename(columns=lambda name: name.replace("lps", "ras"))
    assert "declared as RAS, but the images say that they are LPS" in refusal(wrong)
    assert len(load(frame)) == len(load(wrong, trust_frame=True)) == 3
    assert "LPS and RAS swapped" in load(wrong[:1]).lesions[0].flags[0]


def test_one_site_in_the_wrong_frame_is_found_but_one_point_condemns_no_table(tmp_path):
    rows = wide_scans(tmp_path, 7, site="A")
    swapped = {"x_lps": -12.3, "y_lps": 20.6}
    assert len(load(save_table(tmp_path, rows[0] | swapped, *rows[1:]))) == 7
    other_site = [row | swapped | {"site": "B"} for row in rows[:2]]
    assert "centres of site B" in refusal(save_table(tmp_path, *other_site, *rows[2:]))


def test_the_frame_of_real_lesions_in_any_subset(real_data):
    table = real_data / "prostatex-lesions/lesions.csv"
    readings = inspect(table, Settings(modalities=("ktrans",))).readings
    random = np.random.default_rng(0)
    subsets = [random.choice(readings, size, replace=False) for size in [1, 2, 3, 5, 10] * 40]

    def is_refused(subset):
        check_frame(listing := Listing(entries=[]), subset, 5.0)
        return bool(listing.problems)

    assert not any(map(is_refused, [readings, *subsets]))
    for one in readings:
        one.entry.centre_lps = mirrored(one.entry.centre_lps)
    assert all(is_refused(subset) for subset in [readings, *subsets] if len(subset) >= 10)


def dicom_table(folder, headers, modality="t2"):
    rows = [
        {"patient": f"p{n}", **AT_CENTRE, modality: save(folder / f"s{n}", scan(n), **header)}
        for n, header in enumerate(headers)
    ]
    return save_table(folder, *rows)


@pytest.mark.parametrize(
    ("ids", "is_refused"),
    [("17 17 23", True), ("17 17", True), ("17 17 17", False), ("ANON ANON 23", False)],
)
def test_two_patients_with_one_dicom_id(tmp_path, ids, is_refused):
    table = dicom_table(tmp_path, [{"PatientID": one} for one in ids.split()])
    if is_refused:
        assert "row 3: patient p1 has the same DICOM PatientID as patient p0" in refusal(table)
    assert len(load(table, trust_patients=is_refused)) == len(ids.split())


def test_mixed_b_values_are_a_caution(tmp_path):
    headers = [{"SeriesDescription": "dwi", "DiffusionBValue": b} for b in (1000, 1400, 1400)]
    (caution,) = load(dicom_table(tmp_path, headers, "dwi"), ("dwi",)).cautions
    assert "1000 in 1 lesion and 1400 in 2 lesions" in caution
    assert load(dicom_table(tmp_path / "same", headers[1:], "dwi"), ("dwi",)).cautions == ()


def test_one_person_under_several_names_among_other_patients(tmp_path):
    ids = ["17"] * 4 + ["18", "19", "20"]
    assert "same DICOM PatientID" in refusal(dicom_table(tmp_path, [{"PatientID": n} for n in ids]))


def test_a_site_of_one_doubtful_lesion_does_not_hide_the_next_site(tmp_path):
    rows, swapped = wide_scans(tmp_path, 9, site="C"), {"x_lps": -12.3, "y_lps": 20.6}
    wrong = [row | swapped | {"site": site} for row, site in zip(rows, "ABB", strict=False)]
    assert "centres of site B" in refusal(save_table(tmp_path, *wrong, *rows[3:]))


def test_a_channel_that_is_named_by_number_has_its_b_value(tmp_path):
    rows = []
    for n, b in enumerate((1000, 1400)):
        values = np.stack([scan(n + 2).voxels, scan(n).voxels], axis=3)
        save(tmp_path / f"{n}.nii", Volume(values, scan().affine))
        (tmp_path / f"{n}.bval").write_text(f"0 {b}")
        rows.append({"patient": n, **AT_CENTRE, "dwi": f"{n}.nii", "dwi_channel": 1})
    (caution,) = load(save_table(tmp_path, *rows), ("dwi",)).cautions
    assert "1000 in 1 lesion and 1400 in 1 lesion" in caution


def test_an_image_that_may_have_lost_its_geometry_is_flagged(tmp_path):
    save(tmp_path / "t2.nii", Volume(scan().voxels, np.eye(4)))
    row = {"patient": "a", "x_lps": 5, "y_lps": 5, "z_lps": 3, "t2": "t2.nii"}
    assert "lost its geometry" in load(save_table(tmp_path, row)).lesions[0].flags[0]
