import itertools
import shutil

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from pydicom import DataElement

from pca_jax.data.checks.rows import check_rows
from pca_jax.data.images.dicom.header import Header
from pca_jax.data.images.dicom.roles import kind_of
from pca_jax.data.loading import inspect
from pca_jax.data.tables.prostatex import read_download
from pca_jax.data.volume import Volume
from pca_jax.settings import CohortSettings, Settings
from tests.data.writers import (
    CENTRE,
    assert_same_cohort,
    load,
    refusal,
    reoriented,
    sampled,
    save,
    save_table,
    scan,
)

FAR = (CENTRE[0], CENTRE[1], CENTRE[2] + 60)


class Download:
    """Folders whose names say nothing, as in the archive's UID layouts."""

    def __init__(self, root):
        self.root, self.seeds, self.rows = root, itertools.count(), []

    def series(self, patient, name, number, at=CENTRE, volume=None, **header):
        volume = volume or scan(100 + next(self.seeds), at=at)
        header |= {"PatientID": f"ProstateX-{patient:04}", "SeriesNumber": number}
        save(self.root / f"x{next(self.seeds)}", volume, SeriesDescription=name, **header)
        return volume.fingerprint()

    def ktrans(self, patient, at=CENTRE):
        seed = next(self.seeds)
        volume = scan(100 + seed, 0.3, at=at, tilt=(0, 0, 0))
        save(self.root / f"k{seed}" / f"ProstateX-{patient:04}-Ktrans.mhd", volume)
        return volume.fingerprint()

    def study(self, patient, at=CENTRE, **header):
        return {
            "t2": self.series(patient, "t2_tse_tra_Grappa3", 4, at, **header),
            "adc": self.series(patient, "ADC_S3_1", 7, at, **header),
            "ktrans": self.ktrans(patient, at),
        }

    def finding(self, patient, fid=1, at=CENTRE, table="ProstateX-Findings-Train.csv", **outcome):
        position = " " + " ".join(map(str, at))
        row = {"ProxID": f"ProstateX-{patient:04}", "fid": fid, "pos": position, "zone": "PZ"}
        self.rows.append((table, row | outcome))
        save_table(self.root, *(row for name, row in self.rows if name == table), name=table)


@pytest.fixture
def download(tmp_path):
    return Download(tmp_path)


def test_each_finding_of_a_repeated_fid_goes_with_its_study(download):
    first = download.study(25, StudyInstanceUID="1.1", StudyDate="20110101")
    second = download.study(25, FAR, StudyInstanceUID="1.2", StudyDate="20120101")
    download.finding(25, ClinSig="TRUE")
    download.finding(25, at=FAR, ClinSig="FALSE")
    found = [(one.lesion, one.label, one.scans) for one in load(download.root).lesions]
    assert found == [("1a", 1, first), ("1b", 0, second)]


def test_the_latest_t2_that_holds_the_finding_is_taken(download):
    download.study(148)
    expected = download.series(148, "t2_tse_tra", 10)
    download.series(148, "t2_tse_tra", 12, FAR)
    download.finding(148, ClinSig="TRUE")
    inspection = inspect(download.root, Settings())
    assert inspection.cohort.lesions[0].scans["t2"] == expected
    assert (
        "the latest of those that hold the lesion (4, 10)" in inspection.readings[0].entry.notes[0]
    )


def test_an_empty_adc_and_another_frame_of_reference_exclude_nothing(download):
    adc = scan()
    adc.voxels[5:15, 4:12] = 0
    download.series(52, "t2_tse_tra", 4, FrameOfReferenceUID="1.1")
    download.series(52, "ep2d_diff_tra_DYNDIST_ADC", 7, volume=adc, FrameOfReferenceUID="1.2")
    download.finding(52, ClinSig="TRUE")
    cohort, (reading,), problems = inspect(download.root, Settings())
    assert (len(cohort), problems) == (1, [])
    assert reading.entry.flags == ["adc: 100% of the lesion's voxels are zero or masked"]
    assert "differ in frame of reference" in reading.entry.notes[-1]
    assert np.isfinite(cohort.crops("adc")[0].voxels).all()


def test_findings_outside_ktrans_are_kept_within_the_tolerance(download):
    for patient, beyond_mm in enumerate((3, 8)):
        download.series(patient, "t2_tse_tra", 4)
        download.ktrans(patient, np.add(CENTRE, (0, 0, 3.7 * 3 + beyond_mm)))
        download.finding(patient, ClinSig="TRUE")
    cohort = load(download.root)
    assert list(cohort.patients) == ["ProstateX-0000"]
    assert "3.0 mm outside" in cohort.remarks[-1]
    (exclusion,) = cohort.excluded
    assert exclusion.label == 1 and "8.0 mm outside its ktrans image" in exclusion.reason
    assert len(load(download.root, outside_mm=9)) == 2


def test_runs_on_what_is_there(download):
    download.study(204)
    download.ktrans(0)
    download.finding(0, ClinSig="TRUE")
    assert "no images of any patient" in refusal(download.root)
    for patient in (204, 205):
        download.finding(patient, table="ProstateX-Findings-Test.csv")
    cohort = load(download.root)
    assert [(one.patient, one.label) for one in cohort.lesions] == [("ProstateX-0204", None)]
    assert "1 of the 2 patients in ProstateX-Findings-Test.csv are not" in cohort.remarks[0]


def test_prostatex_2_is_cut_at_a_grade_group(download):
    for grade in (1, 2, 3):
        download.study(grade)
        download.finding(grade, table="ProstateX-2-Findings-Train.csv", ggg=grade)
    assert list(load(download.root).labels) == [0, 1, 1]
    assert list(load(download.root, positive_from=3).labels) == [0, 0, 1]
    download.finding(1, ClinSig="FALSE")
    assert len(load(download.root)) == 1
    assert len(load(download.root, findings=f"{download.root}/ProstateX-2-Findings-Train.csv")) == 3


@pytest.fixture(scope="module")
def real(real_data):
    return inspect(real_data / "prostatex-download", Settings())


def test_the_real_download(real):
    cohort = real.cohort
    assert (len(cohort), cohort.labels.sum(), len(set(cohort.patients))) == (13, 5, 8)
    assert not real.problems and not cohort.excluded
    assert "10.000000-t2tsetra" in str(real.readings[1].entry.images["t2"].path)


def test_the_official_table_has_330_distinct_findings(real_data, tmp_path):
    shutil.copy(real_data / "prostatex-download" / "ProstateX-Findings-Train.csv", tmp_path)
    for patient in range(204):
        (tmp_path / f"ProstateX-{patient:04}-Ktrans.mhd").touch()
    listing = read_download(tmp_path, ["ktrans"], CohortSettings())
    check_rows(listing)
    assert listing.all_problems() == []
    assert len({(entry.patient, entry.lesion) for entry in listing.entries}) == 330
    assert sum(entry.label for entry in listing.entries) == 76


def test_every_official_description_has_its_role(real_data):
    images = pd.read_csv(real_data / "prostatex-download" / "ProstateX-Images-Train.csv")
    for name in images.DCMSerDescr.unique():
        role = kind_of(Header({0x0008103E: DataElement(0x0008103E, "LO", name)}), None).role
        assert (role == "adc", role == "t2") == ("ADC" in name, name.startswith("t2_tse")), name


def itk_image(path):
    if path.is_dir():
        return sitk.ReadImage(
            sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)), sitk.sitkFloat32
        )
    return sitk.ReadImage(path, sitk.sitkFloat32)


def test_the_real_download_is_the_same_in_any_format_order_and_frame(real, tmp_path):
    storages = itertools.cycle(
        itertools.product(
            [(2, 0, 1), (1, 0, 2)], [(-1, 1, 1), (1, -1, -1)], [".nii", ".mha", ".nrrd"]
        )
    )
    rows, files = [], {}
    for entry in (reading.entry for reading in real.readings):
        for source in (source for source in entry.images.values() if source.path not in files):
            image, affine = itk_image(source.path), np.eye(4)
            affine[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
            affine[:3, 3] = image.GetOrigin()
            order, flips, suffix = next(storages)
            volume = reoriented(Volume(sitk.GetArrayFromImage(image).T, affine), order, flips)
            files[source.path] = save(tmp_path / f"{len(files)}{suffix}", volume)
        x, y, z = entry.centre_lps
        rows.append(
            {"patient": entry.patient, "lesion": entry.lesion, "label": entry.label}
            | {"x_ras": -x, "y_ras": -y, "z_ras": z, **entry.covariates}
            | {name: files[source.path] for name, source in entry.images.items()}
        )
    assert_same_cohort(load(save_table(tmp_path, *rows)), real.cohort)


def test_the_real_lesion_table_shares_the_downloads_ktrans(real, real_data):
    cohort = load(real_data / "prostatex-lesions" / "lesions.csv")
    assert (len(cohort), cohort.labels.sum(), len(set(cohort.patients))) == (209, 47, 135)
    ours, theirs = real.cohort.lesions[0], cohort.lesions[0]
    assert ours.scans["ktrans"] == theirs.scans["ktrans"]
    np.testing.assert_allclose(
        sampled(ours.crops["ktrans"]), sampled(theirs.crops["ktrans"]), atol=1e-2
    )
