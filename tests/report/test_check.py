import re

import numpy as np
import pytest

from pca_jax.data.crop import lesion_axes
from pca_jax.data.phantom import PhantomScan, list_phantom
from pca_jax.data.volume import Volume
from pca_jax.errors import InputError
from pca_jax.report.check import check
from pca_jax.report.drawing import MARK_COLOUR, PANEL_PIXELS
from pca_jax.report.overview import CLOSE_UP_MM, illustrate
from pca_jax.settings import CohortSettings, Settings
from tests.data.outline_writers import ball
from tests.data.writers import (
    AT_CENTRE,
    CENTRE,
    assert_same_cohort,
    load,
    patient_row,
    reoriented,
    save,
    save_series,
    save_table,
    scan,
)


def test_the_resolved_table_gives_the_same_cohort(tmp_path, capsys):
    levels = (("t2", 300), ("adc", 120))
    rows = [
        patient_row(tmp_path, 0, levels, patient="=1+1", size_mm=9, site="<b>"),
        patient_row(tmp_path, 1, levels, patient="<b>../x"),
        patient_row(tmp_path, 2, levels, adc=""),
    ]
    table, out = save_table(tmp_path, *rows), tmp_path / "out"
    check(table, out, Settings(recipe="squares", cohort=CohortSettings(adc_unit=1e-5)))
    assert "Lesions: 2 (1 positive, 1 negative)" in capsys.readouterr().out
    assert_same_cohort(load(out / "lesions.csv"), load(table, adc_unit=1e-5))
    assert sorted(path.name for path in out.glob("[!.]*")) == ["check.html", "lesions.csv"]
    assert "\n'=1+1," in (out / "lesions.csv").read_text()
    page = (out / "check.html").read_text()
    assert "<b>" not in page and "&lt;b&gt;../x" in page
    assert page.index("1 of 3 lesions were excluded") < page.index("<h2>")
    assert "it has no adc image" in page and page.count("data:image/jpeg") == 5


def test_the_phantoms_table(tmp_path):
    check("phantom", tmp_path, Settings(cohort=CohortSettings(phantom_patients=2)))
    assert_same_cohort(load(tmp_path / "lesions.csv"), load("phantom", phantom_patients=2))


def test_the_real_downloads_table(tmp_path, real_data):
    check(real_data / "prostatex-download", tmp_path, Settings())
    assert_same_cohort(load(tmp_path / "lesions.csv"), load(real_data / "prostatex-download"))
    assert (tmp_path / "check.html").read_text().count("data:image/jpeg") == 13 * 3


def test_problems_are_on_the_page_and_leave_no_table(tmp_path):
    table = save_table(tmp_path, patient_row(tmp_path, 0, label="maybe"), patient_row(tmp_path, 1))
    with pytest.raises(InputError, match="row 2: label is 'maybe'"):
        check(table, tmp_path / "out", Settings())
    page = (tmp_path / "out/check.html").read_text()
    assert "row 2: label is &#39;maybe&#39;" in page and page.count("data:image/jpeg") == 2
    assert not (tmp_path / "out/lesions.csv").exists()


def test_the_input_table_is_never_overwritten(tmp_path):
    table = save_table(tmp_path, patient_row(tmp_path, 0), name="lesions.csv")
    before = table.read_bytes()
    with pytest.raises(InputError, match="overwrite its own input"):
        check(table, tmp_path / "p0" / "..", Settings())
    assert table.read_bytes() == before


def test_nothing_that_identifies_a_person_is_written(tmp_path, capsys):
    person = {
        "PatientName": "Quixote^Don",
        "PatientID": "QUIXOTE77",
        "PatientBirthDate": "19470929",
        "StudyDate": "20160423",
        "StudyInstanceUID": "1.2.16051615",
    }
    table = save_table(tmp_path, {"patient": "a", **AT_CENTRE, "dicom": "scans"})
    save_series(tmp_path / "scans", scan(1), SeriesDescription="T2 Quixote", **person)
    save_series(tmp_path / "scans", scan(2), SeriesDescription="ADC", SeriesNumber=2, **person)
    check(table, tmp_path / "good", Settings())
    assert_same_cohort(load(tmp_path / "good/lesions.csv"), load(table))
    save(tmp_path / "scans/more", scan(3), SeriesDescription="T2 blade Quixote", **person)
    with pytest.raises(InputError, match="several series") as caught:
        check(table, tmp_path / "bad", Settings())
    files = [*(tmp_path / "good").iterdir(), *(tmp_path / "bad").iterdir()]
    output = "".join(
        [*map(str, capsys.readouterr()), str(caught.value), *(f.read_text() for f in files)]
    )
    assert not [
        word for word in ("quixote", "19470929", "20160423", "16051615") if word in output.lower()
    ]


@pytest.mark.parametrize(("order", "flips"), [((0, 1, 2), (1, 1, 1)), ((2, 0, 1), (-1, -1, 1))])
def test_the_mark_is_on_the_lesion_with_left_on_the_right(order, flips):
    grid = scan(shape=(80, 80, 5), spacing=(1, 1, 3))
    voxels = np.full((80, 80, 5), 10, np.float32)
    voxels[55:66, 15:26, 3] = 100  # to the patient's left, and anterior
    volume = reoriented(Volume(voxels, grid.affine), order, flips)
    picture = illustrate(volume, (grid.affine @ [60, 20, 3, 1])[:3], lesion_axes(volume))
    picture = np.array(picture, int)
    for panel, expected in zip(
        np.hsplit(picture, 2), [(20.5 / 80, 60.5 / 80), (0.5, 0.5)], strict=True
    ):
        panel[-25:] = 0  # the scale bar
        is_mark = panel[..., 0] - panel[..., 2] > 100
        for pixels in (is_mark, panel[..., 2] > 200):
            assert np.argwhere(pixels).mean(axis=0) / PANEL_PIXELS == pytest.approx(
                expected, abs=0.015
            )


def test_the_outline_is_drawn_around_the_lesion():
    volume = scan(shape=(60, 60, 9), spacing=(1, 1, 2))
    picture = illustrate(volume, CENTRE, lesion_axes(volume), ball(volume, CENTRE, 12))
    line = np.argwhere((np.array(picture)[:, PANEL_PIXELS:] == MARK_COLOUR).all(axis=2))
    radii_mm = np.linalg.norm(line - PANEL_PIXELS / 2, axis=1) * CLOSE_UP_MM / PANEL_PIXELS
    assert len(line) > 150 and radii_mm == pytest.approx(12, abs=1.5)


def test_the_resolved_table_keeps_outlines_dates_and_blank_labels(tmp_path):
    grid = scan(shape=(40, 30, 9))
    small, large = ball(grid, (2, -20, 31), 4), ball(grid, (22, -20, 31), 6)
    save(tmp_path / "mask.nii", Volume(small.voxels + 2 * large.voxels, grid.affine))
    rows = [
        {"patient": "a", "mask": "mask.nii", "t2": save(tmp_path / "t2.nii", grid)},
        patient_row(tmp_path, 1, study_date="25/03/2024"),
    ]
    table = save_table(tmp_path, *rows)
    check(table, tmp_path / "out")
    again, first = load(tmp_path / "out/lesions.csv"), load(table)
    assert_same_cohort(again, first)
    for one, other, mask in zip(again.lesions, first.lesions, (small, large), strict=False):
        np.testing.assert_array_equal(one.outline.voxels, other.outline.voxels)
        assert one.outline.voxels.sum() == mask.voxels.sum()
    assert (
        "left out of training: a lesion 1, a lesion 2" in (tmp_path / "out/check.html").read_text()
    )
    assert "p1,1,1,2024-03-25," in (tmp_path / "out/lesions.csv").read_text()


@pytest.mark.parametrize(
    ("shift_mm", "slices", "expected"),
    [((0, 0, 0), 19, None), ((3, -4, 0), 19, 5), ((0, 0, 5), 19, 5), ((3, -4, 0), 1, None)],
)
def test_an_offset_from_the_t2_is_flagged(tmp_path, capsys, shift_mm, slices, expected):
    centre = list_phantom(CohortSettings(phantom_patients=1)).entries[0].centre_lps
    t2, adc = (PhantomScan(0, 0, name).read() for name in ("t2", "adc"))
    first = min(round(adc.grid.to_index(centre)[2]), 19 - slices)
    affine = adc.affine.copy()
    affine[:3, 3] = adc.grid.to_world(np.array([0, 0, first])) + shift_mm
    row = dict(zip(AT_CENTRE, centre, strict=True), patient="a", t2=save(tmp_path / "t2.nii", t2))
    row["adc"] = save(tmp_path / "adc.nii", Volume(adc.voxels[..., first : first + slices], affine))
    check(save_table(tmp_path, row), tmp_path / "out")
    found = re.findall(r"flagged. adc: offset by (\S+) mm", capsys.readouterr().out)
    assert list(map(float, found)) == ([pytest.approx(expected, abs=1)] if expected else [])


def test_the_resolved_table_keeps_channels(tmp_path):
    t2, adc = scan(1, 300), scan(2, 1200)
    save(tmp_path / "both.nii", Volume(np.stack([t2.voxels, adc.voxels], axis=-1), t2.affine))
    row = patient_row(tmp_path, 0, (), t2="both.nii", t2_channel=0, adc="both.nii", adc_channel=1)
    check(table := save_table(tmp_path, row), tmp_path / "out")
    assert_same_cohort(load(tmp_path / "out/lesions.csv"), load(table))
