import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from pca_jax.data.images import ImageFile
from pca_jax.data.phantom import list_phantom, write_phantom
from pca_jax.data.volume import Volume
from pca_jax.settings import CohortSettings
from tests.data.outline_writers import ball
from tests.data.writers import (
    CENTRE,
    assert_same_cohort,
    load,
    patient_row,
    refusal,
    reoriented,
    save,
    save_table,
    scan,
)

BOTH = (("t2", 300), ("adc", 1200))


@settings(max_examples=10)
@given(
    st.integers(0, 1000),
    st.permutations([0, 1, 2]),
    st.tuples(*[st.sampled_from([-1, 1])] * 3),
    st.sampled_from([".nii.gz", ".mha", ".nrrd", ""]),
    st.sampled_from(["lps", "ras"]),
)
def test_storage_does_not_change_a_cohort(tmp_path_factory, seed, order, flips, suffix, frame):
    entry = list_phantom(CohortSettings(phantom_patients=1, phantom_seed=seed)).entries[0]
    volumes = {name: entry.images[name].read() for name in ("t2", "adc")}
    volumes = {name: Volume(np.rint(one.voxels), one.affine) for name, one in volumes.items()}

    def stored(order, flips, suffix, frame):
        folder = tmp_path_factory.mktemp("cohort")
        signs = (1, 1, 1) if frame == "lps" else (-1, -1, 1)
        row = {
            f"{a}_{frame}": s * c for a, s, c in zip("xyz", signs, entry.centre_lps, strict=True)
        }
        for name, volume in volumes.items():
            row[name] = save(folder / f"{name}{suffix}", reoriented(volume, order, flips))
        return load(save_table(folder, {"patient": "a", **row}))

    assert_same_cohort(
        stored(order, flips, suffix, frame), stored((0, 1, 2), (1, 1, 1), ".nii", "lps")
    )


def test_all_problems_are_listed_at_once(tmp_path):
    rows = [patient_row(tmp_path, number, BOTH) for number in range(5)]
    rows[0] |= {"label": "perhaps", "x_lps": "left"}
    (tmp_path / "p0/adc.nii").write_bytes(b"broken")
    (tmp_path / "p1/t2.nii").unlink()
    save(tmp_path / "p2/adc.nii", scan(99, 1.2))
    heading, *lines = refusal(save_table(tmp_path, *rows)).splitlines()
    assert heading.endswith("has 5 problems:")
    expected = ["row 2: label", "row 2: x_lps", "adc.nii is damaged", "not exist", "row 4: ADC"]
    assert all(part in line for part, line in zip(expected, lines, strict=True))


def test_modalities_are_those_present_and_a_lesion_without_one_is_excluded(tmp_path):
    rows = [
        patient_row(tmp_path, 0, (*BOTH, ("dwi", 50))),
        patient_row(tmp_path, 1, BOTH, ktrans=""),
    ]
    table = save_table(tmp_path, *rows)
    assert (load(table).modalities, len(load(table))) == (("t2", "adc"), 2)
    assert load(table).lesions[0].covariates == {}
    cohort = load(table, ("adc", "DWI"))
    assert (cohort.modalities, list(cohort.patients)) == (("adc", "dwi"), ["p0"])
    assert [(one.patient, one.label, one.reason) for one in cohort.excluded] == [
        ("p1", 1, "it has no dwi image")
    ]
    assert "has no ktrans images" in refusal(table, ("t2", "ktrans"))
    (tmp_path / "p0/dwi.nii").unlink()
    assert len(load(table)) == 2


def test_points_in_the_wrong_frame_are_noticed(tmp_path):
    rows = [
        patient_row(tmp_path, 0, x_lps=-12.3, y_lps=20.6),
        patient_row(tmp_path, 1, x_lps=0, y_lps=0),
    ]
    save(tmp_path / "p1/t2.nii", scan(at=(0, 0, 31)))
    assert "LPS and RAS swapped" in refusal(save_table(tmp_path, *rows))


def test_a_cohort_with_no_lesion_left_is_refused(tmp_path):
    assert "outside its t2 image" in refusal(
        save_table(tmp_path, patient_row(tmp_path, 0, z_lps=200))
    )
    save(tmp_path / "blank.nii", scan(level=0))
    assert "no positive value" in refusal(
        save_table(tmp_path, patient_row(tmp_path, 0, t2="blank.nii"))
    )


def test_data_that_is_neither_a_table_nor_a_download(tmp_path):
    assert "does not exist" in refusal(tmp_path / "nothing.csv")
    assert "give the path of the lesion table" in refusal(tmp_path)


def test_an_image_is_read_once_for_all_its_lesions(tmp_path, monkeypatch):
    row = patient_row(tmp_path, 0)
    opened, read = [], ImageFile.read
    monkeypatch.setattr(ImageFile, "read", lambda file: opened.append(file) or read(file))
    assert len(load(save_table(tmp_path, row, row | {"lesion": 2, "x_lps": 9}))) == 2
    assert len(opened) == 1


def test_reading_dicom_imports_no_heavy_library(tmp_path):
    table = save_table(tmp_path, patient_row(tmp_path, 0, t2=save(tmp_path / "series", scan())))
    script = (
        "import sys; from pca_jax.data.loading import load_cohort; load_cohort(sys.argv[1]); "
        "print(*{'jax', 'pandas', 'nibabel', 'openpyxl'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, table], text=True) == "\n"


def test_the_phantom_is_seeded_and_the_same_on_disk(tmp_path):
    cohort = load("phantom", phantom_patients=3)
    assert cohort.synthetic and cohort.modalities == ("t2", "adc", "ktrans")
    assert_same_cohort(load(write_phantom(tmp_path, CohortSettings(phantom_patients=3))), cohort)
    assert (
        load("phantom", phantom_patients=1, phantom_seed=1).lesions[0].scans
        != cohort.lesions[0].scans
    )


def test_the_phantoms_classes_overlap():
    cohort = load("phantom", ("adc", "ktrans"), phantom_patients=200)

    def at_centre(crop):
        near = [np.abs(crop.positions_mm(axis)) < 3 for axis in range(3)]
        return np.log(crop.voxels[np.ix_(*near)].mean())

    scores = [
        at_centre(one.crops["ktrans"]) / 2 - at_centre(one.crops["adc"]) for one in cohort.lesions
    ]
    assert cohort.labels.mean() == pytest.approx(0.3, abs=0.06)
    assert 0.8 < roc_auc_score(cohort.labels, scores) < 0.93


def test_an_outline_on_another_grid_keeps_its_volume_and_place(tmp_path):
    grid = scan(shape=(50, 50, 30), spacing=(1, 1, 1.5), tilt=(0, 0, 0))
    mask = save(tmp_path / "mask.nii", ball(grid, CENTRE, 9))
    (lesion,) = load(save_table(tmp_path, patient_row(tmp_path, 0, mask=mask))).lesions
    outline = lesion.outline
    inside_mm = outline.origin_mm + np.argwhere(outline.voxels) * outline.spacing_mm
    assert set(outline.voxels.flat) == {0, 1} and outline.spacing_mm == pytest.approx([1, 1, 1.5])
    assert len(inside_mm) * 1.5 == pytest.approx(4 / 3 * np.pi * 9**3, rel=0.05)
    assert inside_mm.mean(axis=0) == pytest.approx(0, abs=0.3)
