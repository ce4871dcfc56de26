import base64
import io
import json
import re
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import map_coordinates
from slicerio import read_markups_fcsv

from pca_jax import Crop, Extractor, Features, Head, Recipe, fit, predict, write_lesions
from pca_jax.data.places.markups import points_in_markup
from pca_jax.file_names import file_stems
from pca_jax.report import panels
from pca_jax.report.drawing import MARK_COLOUR, PANEL_PIXELS
from pca_jax.report.viewer_files import Mark, write_markups
from pca_jax.settings import Settings
from tests.data.outline_writers import ball
from tests.data.writers import CENTRE, load, patient_row, save, save_table, scan

PIXELS_PER_MM = PANEL_PIXELS / panels.SIDE_MM
RISE_PER_MM = np.array([8.0, -5.0, 3.0])
NAMES = ["<b>x</b>", "../up", "CON", "a b"]


def value_at_mark(settings):
    """A recipe whose score is the image's value at the mark, so that a map has a known answer."""

    def apply(state, cohort):

        values = [
            map_coordinates(crop.voxels, (-crop.origin_mm / crop.spacing_mm)[:, None], order=1)
            for crop in cohort.crops("adc")
        ]
        return Features(np.array(values)[:, None], ("adc.mark.value",))

    head = Head(
        None,
        fit=lambda seed, features, cohort: {},
        apply=lambda state, features: features.values[:, 0, 0] / 2,
        thresholds=lambda state, features: {"sensitivity_90": 0.52},
    )
    return Recipe([Extractor("adc.mark", None, apply)], head, allows_missing=True)


def adc_at(point, number):
    return 1000 + 20 * number + (np.array(point) - CENTRE) @ RISE_PER_MM


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("lesions"), []
    grid = scan(shape=(40, 40, 12), tilt=(25, -10, 15))
    world = grid.grid.to_world(np.moveaxis(np.indices(grid.voxels.shape), 0, -1))
    for number, name in enumerate(NAMES):
        save(folder / f"{number}.nii", replace(grid, voxels=adc_at(world, number)))
        rows.append(patient_row(folder, number, patient=name, adc=f"{number}.nii"))
    cohort = load(save_table(folder, *rows), ("t2", "adc"))
    model = fit(cohort, Settings(recipe=value_at_mark, modalities=("t2", "adc")))
    *whole, last = cohort.lesions
    lacking = replace(last, crops={"t2": last.crops["t2"]}, missing={"adc": "it has no adc image"})
    prediction = predict(model, replace(cohort, lesions=(*whole, lacking)).without_labels())
    return write_lesions(model, prediction, folder / "run"), prediction.table


def test_a_score_map_lies_in_the_scans_own_space(written):
    page, table = written
    files = re.findall(r'href="(score_maps/.*?)"', page.read_text("utf-8").replace("%2B", "+"))
    assert len(files) == len(list(page.parent.glob("score_maps/*"))) == 3
    for number, file in enumerate(files):
        image = sitk.ReadImage(page.parent / file)
        assert image.GetSize() == (5, 5, 1)
        assert image[image.TransformPhysicalPointToIndex(CENTRE)] == pytest.approx(
            table["score"][number]
        )
        for index in [(0, 0, 0), (4, 0, 0), (1, 4, 0)]:
            point = image.TransformIndexToPhysicalPoint(index)
            assert image[index] == pytest.approx(adc_at(point, number) / 2000, abs=1e-4)


def test_the_markups_hold_the_scores_as_slicers_own_library_writes_points(written, tmp_path):
    page, _ = written
    files = [json.loads(path.read_text()) for path in page.parent.glob("markups/*")]
    by_label = {one["markups"][0]["controlPoints"][0]["label"]: one for one in files}
    assert set(by_label) == {"1: 0.50", "1: 0.51", "1: 0.52", "1: no score"}
    (markup,) = by_label["1: 0.51"]["markups"]
    (point,) = markup["controlPoints"]
    assert point["description"].startswith("score 0.5100; negative at 90% sensitivity")

    (tmp_path / "p.fcsv").write_text(
        "# CoordinateSystem = LPS\n"
        "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"
        f"1,12.3,-20.6,31.2,0,0,0,1,1,1,1,1: 0.51,{point['description']},\n"
    )
    expected = read_markups_fcsv(str(tmp_path / "p.fcsv"))
    (theirs,) = expected["markups"]
    assert by_label["1: 0.51"]["@schema"] == expected["@schema"]
    assert all(markup[key] == theirs[key] for key in ("type", "coordinateSystem"))
    assert all(value == theirs["controlPoints"][0][key] for key, value in point.items())


def test_each_exam_has_a_markup_file_of_its_own(phantom, tmp_path):
    first = phantom.lesions[0]
    lesions = [first, replace(first, lesion="2"), replace(first, lesion="3", scans={"t2": "other"})]
    write_markups(tmp_path, [Mark(one, one.lesion, "") for one in lesions])
    assert [list(points_in_markup(path)) for path in sorted(tmp_path.iterdir())] == [
        [first.lesion, "2"],
        ["3"],
    ]


def test_the_page_says_what_each_score_used(written):
    page, _ = written
    text = page.read_text("utf-8")
    first, *_, last = text.split("<section")[1:]
    assert "&lt;b&gt;x&lt;/b&gt;, lesion 1" in first and "<b>x" not in text
    assert "Negative" in first and "ADC mark" in first and "not used" not in first
    assert "No score" in last and "No image" in last and "it has no adc image" in last
    assert "Negative" not in last and "Positive" not in last
    assert str(page.parent.parent) not in text
    pictures = re.findall(r"base64,(.*?)\"", first)
    assert [Image.open(io.BytesIO(base64.b64decode(one))).width for one in pictures] == [160] * 3


def extent_mm(marked):
    """Left, right, front and back, from the lesion's centre."""
    rows, columns = np.nonzero(marked)
    edges = np.array([columns.min(), columns.max() + 1, rows.min(), rows.max() + 1])
    return edges / PIXELS_PER_MM - panels.SIDE_MM / 2


def test_an_image_its_outline_and_its_map_share_one_scale(tmp_path):
    grid = scan(shape=(100, 100, 7), spacing=(0.5, 0.5, 3), tilt=(0, 0, 0))
    blob = ball(grid, np.add(CENTRE, (4, -3, 0)), (6, 4, 50))
    save(tmp_path / "t2.nii", replace(grid, voxels=100 + 900 * blob.voxels.astype(np.float32)))
    save(tmp_path / "m.nii", blob)
    (lesion,) = load(
        save_table(tmp_path, patient_row(tmp_path, 0, t2="t2.nii", mask="m.nii"))
    ).lesions
    above_bar = np.s_[: PANEL_PIXELS - 25]
    pixels = np.array(panels.image_panel(lesion, "t2"))
    assert extent_mm(pixels[above_bar][..., 2] > 128) == pytest.approx([-2, 10, -7, 1], abs=0.6)
    assert extent_mm((pixels == MARK_COLOUR).all(-1)) == pytest.approx([-2, 10, -7, 1], abs=0.6)
    assert (pixels[-7] == 255).all(-1).sum() == 10 * PIXELS_PER_MM

    scores = np.zeros((5, 5, 1), np.float32)
    scores[4, 0] = 1
    score_map = Crop(scores, scores >= 0, np.array([-6, -6, 0.0]), np.full(3, 3.0))
    pixels = np.array(panels.map_panel(lesion, score_map, (0, 1)))
    low, high = ((pixels == panels.SCORE_COLOURS[end]).all(-1) for end in (0, -1))
    assert extent_mm(low).tolist() == [-7.5, 7.5, -7.5, 7.5]
    assert extent_mm(high).tolist() == [4.5, 7.5, -7.5, -4.5]


@given(st.lists(st.tuples(*[st.text("aA_+./ é-", max_size=2)] * 2), max_size=40))
def test_file_names_are_safe_and_distinct(names):
    names += [("a_b", "c"), ("a", "b_c"), ("nul", ""), ("x" * 300, "1"), ("x" * 300, "2")]
    stems = file_stems([*names, ("P-01", "2")])
    assert stems["P-01", "2"] == "P-01_2" and stems["nul", ""] != "nul"
    assert len({stem.lower() for stem in stems.values()}) == len(stems)
    assert all(re.fullmatch(r"(?!-)[\w+-]{1,80}", stem, re.ASCII) for stem in stems.values())
