import shutil

import nibabel
import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

from experiments.benchmarks.exam import (
    ADC,
    AFFINE,
    DIFFUSION,
    KTRANS,
    centre_of,
    diffusion_signal,
    dynamic_signal,
    lesion_in,
    write_exams,
    write_volume,
)
from experiments.maps_agreement import agreement
from pca_jax import InputError, MapSettings, Settings, check, compute_maps, load_cohort
from pca_jax.cli.main import main
from pca_jax.data.volume import RAS_TO_LPS
from pca_jax.maps import cohort

SHAPE = (16, 16, 4)
AT_CENTRE = dict(zip(("x_lps", "y_lps", "z_lps"), centre_of(SHAPE), strict=True))


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    return write_exams(tmp_path_factory.mktemp("exams"), 2, SHAPE)


@pytest.fixture
def table(originals, tmp_path):
    return shutil.copytree(originals.parent, tmp_path / "data") / originals.name


def at_lesion(path):
    image = sitk.ReadImage(path)
    return image[image.TransformPhysicalPointToIndex(centre_of(SHAPE))]


def save(path, voxels):
    nibabel.save(nibabel.Nifti1Image(voxels.astype(np.float32), RAS_TO_LPS @ AFFINE), path)
    return path.name


def test_check_advises_the_command_whose_table_every_command_reads(table, tmp_path, capsys):
    mask = save(table.with_name("mask.nii"), 3 * lesion_in(SHAPE))
    rows = pd.read_csv(table).drop(columns=list(AT_CENTRE))
    rows.assign(mask=mask, site="<b>", psa=7.5).to_csv(table, index=False)
    check(table, tmp_path / "check")
    assert capsys.readouterr().out.count(f"pca-jax maps --data={table} --workdir=") == 2

    assert main(["maps", f"--data={table}", f"--workdir={tmp_path / 'out'}"]) == 0
    row = pd.read_csv(tmp_path / "out/lesions.csv").iloc[0]
    assert at_lesion(row.ktrans) == pytest.approx(KTRANS[1], rel=0.03)
    assert at_lesion(row.adc) * row.adc_unit == pytest.approx(ADC[1], rel=0.01)
    assert at_lesion(row.dwi) == pytest.approx(9000 * np.exp(-1400 * ADC[1]), rel=0.01)
    lesions = load_cohort(tmp_path / "out/lesions.csv").lesions
    assert [set(one.crops) for one in lesions] == [{"t2", "adc", "ktrans"}] * 2
    assert lesions[0].covariates == {"site": "<b>", "psa": "7.5"}
    assert lesions[0].outline is not None and not lesions[0].flags
    assert (tmp_path / "out/maps.html").read_text("utf-8").count("<polyline") == 2
    capsys.readouterr()
    check(tmp_path / "out/lesions.csv", tmp_path / "check")
    assert "pca-jax maps" not in capsys.readouterr().out


def test_a_bad_exam_is_listed_and_only_it_is_computed_once_mended(table, tmp_path, monkeypatch):
    moved = [shutil.move(table.parent / f"p1/dynamic-{k}", tmp_path) for k in range(5, 45)]
    rows = pd.read_csv(compute_maps(table, tmp_path / "out"))
    assert rows.ktrans.notna().tolist() == [True, False] and rows.adc.notna().all()
    assert "too few time points: 5" in (tmp_path / "out/maps.html").read_text("utf-8")

    for folder in moved:
        shutil.move(folder, table.parent / "p1")
    done, compute = [], cohort.compute
    monkeypatch.setattr(cohort, "compute", lambda j, m: done.append(j.exam.name) or compute(j, m))
    assert pd.read_csv(compute_maps(table, tmp_path / "out")).ktrans.notna().all()
    assert done == ["p1"]
    rows = pd.read_csv(compute_maps(table, tmp_path / "out", maps=MapSettings(haematocrit=0.71)))
    assert at_lesion(rows.ktrans[0]) == pytest.approx(KTRANS[1] / 2, rel=0.03)


def test_dwi_is_replaced_only_where_its_b_value_is_not_the_cohorts(table, tmp_path):
    for patient, b_value in (("p0", 2000), ("p1", 1000)):
        header = DIFFUSION | {"SeriesInstanceUID": "1.2.6", "SeriesNumber": 6, "PatientID": patient}
        voxels = diffusion_signal(SHAPE, b_value)
        write_volume(table.parent / patient / "high", voxels, DiffusionBValue=b_value, **header)
    rows = pd.read_csv(compute_maps(table, tmp_path / "out"))
    assert rows.dwi[0] == str(table.parent / "p0/high")
    assert at_lesion(rows.dwi[1]) == pytest.approx(9100 * np.exp(-2000 * ADC[1]), rel=0.01)


def test_4d_files_and_maps_that_an_exam_already_has(tmp_path, capsys):
    signal = np.stack([diffusion_signal(SHAPE, b) for b in (0, 800)], axis=-1)
    row = AT_CENTRE | {"dce": save(tmp_path / "dce.nii", dynamic_signal(SHAPE)), "dce_times": 3.5}
    row |= {"dwi": save(tmp_path / "dwi.nii", signal), "b_values": "0 800", "patient": "../a"}
    own = {"patient": "../A?", "ktrans": save(tmp_path / "own.nii", 1 + lesion_in(SHAPE))}
    pd.DataFrame([row, AT_CENTRE | own]).to_csv(table := tmp_path / "t.csv", index=False)
    echo = MapSettings(repetition_ms=4.0, flip_degrees=12.0)
    rows = pd.read_csv(compute_maps(table, tmp_path / "out", maps=echo))
    assert rows.ktrans[0] == str(tmp_path / "out/maps/___a+63edc8582a/ktrans.nii.gz")
    assert [at_lesion(path) for path in rows.ktrans] == pytest.approx([KTRANS[1], 2], rel=0.03)
    assert at_lesion(rows.adc[0]) == pytest.approx(1e6 * ADC[1], rel=0.01)
    assert "mixes 1 computed Ktrans map with 1" in capsys.readouterr().out
    rows = pd.read_csv(compute_maps(table, tmp_path / "again", Settings(modalities=("ktrans",))))
    assert rows.ktrans.notna().tolist() == [True, False] and "adc" not in rows


def test_mistakes_are_refused(table):
    with pytest.raises(InputError, match="no map that can be computed"):
        compute_maps(table, table.parent / "out", Settings(modalities=("t2",)))
    with pytest.raises(InputError, match="no acquired series"):
        compute_maps("phantom", table.parent / "out")
    with pytest.raises(InputError, match="its own input"):
        compute_maps(table.rename(table.with_name("lesions.csv")), table.parent)


def test_a_cluster_computes_the_same_maps(table, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    here = pd.read_csv(compute_maps(table, tmp_path / "here"))
    said = []
    monkeypatch.setattr(cohort, "say", said.append)
    options = {"processes": False, "dashboard_address": None, "n_workers": 1}
    with distributed.LocalCluster(**options) as cluster:
        there = compute_maps(table, tmp_path / "there", scheduler=cluster.scheduler_address)
        assert cluster.workers[0].state.executed_count >= 2 and not said
    assert list(map(at_lesion, pd.read_csv(there).ktrans)) == list(map(at_lesion, here.ktrans))


def test_real_maps_agree_with_the_scanners_and_the_organisers(real_data, tmp_path):
    exams, lesions = agreement(real_data / "prostatex-download", tmp_path)
    assert len(exams) == 5
    assert exams.adc_error.max() < 0.05
    assert exams.dwi_correlation.min() > 0.97
    assert exams.ktrans_rank.median() > 0.85
    assert lesions.ktrans.between(0.02, 1).all()
