import json

import numpy as np
import pytest

from pca_jax.data.volume import Volume
from tests.data.writers import CENTRE, load, patient_row, refusal, save, save_table, scan

OTHER = (2.0, -25.0, 29.0)
NO_CENTRE = dict.fromkeys(("x_lps", "y_lps", "z_lps"), "")


def mask(*balls):
    """Balls of (label, centre, radius) on a grid that is not the images'."""
    grid = scan(shape=(70, 70, 40), spacing=(0.6, 0.6, 0.8), tilt=(-10, 0, 30))
    world = (
        np.moveaxis(np.indices((70, 70, 40)), 0, -1) @ grid.affine[:3, :3].T + grid.affine[:3, 3]
    )
    voxels = np.zeros((70, 70, 40), np.uint8)
    for label, centre, radius in balls:
        voxels[np.linalg.norm(world - centre, axis=-1) <= radius] = label
    return Volume(voxels, grid.affine)


@pytest.fixture
def table(tmp_path):
    row = patient_row(tmp_path, 0, **NO_CENTRE)
    return lambda *changes: save_table(tmp_path, *(row | change for change in changes))


def test_a_mask_on_another_grid_gives_centre_and_size(tmp_path, table):
    save(tmp_path / "mask.nrrd", mask((255, CENTRE, 5), (255, (0, -28, 25), 0.7)))
    (lesion,) = load(table({"mask": "mask.nrrd"})).lesions
    assert lesion.centre_lps == pytest.approx(CENTRE, abs=0.1)
    assert lesion.size_mm == pytest.approx(10, abs=0.7)


def test_several_labels(tmp_path, table):
    save(tmp_path / "m.nii", mask((1, CENTRE, 4), (3, OTHER, 3)))
    assert "has the labels 1, 3" in refusal(table({"mask": "m.nii"}))
    assert "has the labels 1, 3" in refusal(table({"mask": "m.nii", "mask_label": 2}))
    picked = table(
        {"mask": "m.nii", "mask_label": 3}, {"mask": "m.nii", "mask_label": 1, "lesion": 2}
    )
    np.testing.assert_allclose(
        [one.centre_lps for one in load(picked).lesions], [OTHER, CENTRE], atol=0.1
    )
    every = load(table({"mask": "m.nii", "lesion": "", "label": ""})).lesions
    assert [one.lesion for one in every] == ["1", "3"]
    np.testing.assert_allclose([one.centre_lps for one in every], [CENTRE, OTHER], atol=0.1)


@pytest.mark.parametrize(
    ("volume", "cells", "message"),
    [
        (mask(), {}, "is empty"),
        (mask((1, (20, -18, 31), 3), (1, OTHER, 3)), {}, "2 separate regions"),
        (scan(level=1), {}, "one whole number for each lesion"),
        (mask((1, OTHER, 2)), {"x_lps": 22, "y_lps": -25, "z_lps": 29}, "18 mm from label 1"),
    ],
)
def test_masks_that_give_no_one_place(tmp_path, table, volume, cells, message):
    save(tmp_path / "mask.nii", volume)
    assert message in refusal(table({"mask": "mask.nii", **cells}))


def test_a_large_lesion_gets_a_crop_that_covers_it(tmp_path):
    save(tmp_path / "t2.nii", scan(shape=(60, 50, 30)))
    (crop,) = load(save_table(tmp_path, patient_row(tmp_path, 0, t2="t2.nii", size_mm=60))).crops(
        "t2"
    )
    assert all(min(-crop.positions_mm(a)[0], crop.positions_mm(a)[-1]) >= 33 for a in range(3))


def fcsv(frame, x, y, z):
    return (
        f"# Markups fiducial file version = 4.10\n# CoordinateSystem = {frame}\n"
        "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"
        f'vtkMRMLMarkupsFiducialNode_0,{x},{y},{z},0,0,0,1,1,1,0,"F-1, apex",,\n'
    )


def markups(frame, *points):
    listed = [{"label": f"F-{n}", "position": point} for n, point in enumerate(points, 1)]
    listed.append({"label": "unplaced", "position": "", "positionStatus": "undefined"})
    return json.dumps(
        {"markups": [{"type": "Fiducial", "coordinateSystem": frame, "controlPoints": listed}]}
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.fcsv", fcsv("0", -12.3, 20.6, 31.2)),
        ("p.fcsv", fcsv("RAS", -12.3, 20.6, 31.2)),
        ("p.fcsv", fcsv("LPS", *CENTRE)),
        ("p.mrk.json", markups("LPS", CENTRE)),
        ("p.mrk.json", markups("RAS", (-12.3, 20.6, 31.2))),
    ],
)
def test_a_markup_is_read_in_its_own_frame(tmp_path, table, name, text):
    (tmp_path / name).write_text(text)
    assert load(table({"markup": name})).lesions[0].centre_lps == CENTRE


def test_a_markup_needs_a_frame_and_a_choice_of_point(tmp_path, table):
    (tmp_path / "p.mrk.json").write_text(markups(None, CENTRE))
    assert "does not declare LPS or RAS" in refusal(table({"markup": "p.mrk.json"}))
    (tmp_path / "p.mrk.json").write_text(markups("LPS", CENTRE, OTHER))
    assert "has the labels F-1, F-2" in refusal(table({"markup": "p.mrk.json"}))
    assert (
        load(table({"markup": "p.mrk.json", "markup_label": "F-2"})).lesions[0].centre_lps == OTHER
    )


@pytest.mark.parametrize("status", ["0", "1", "3"])
def test_an_fcsv_point_that_was_never_placed(tmp_path, table, status):
    unplaced = f"2,0,0,0,0,0,0,1,1,1,0,F-2,,,{status},0\n"
    placed = fcsv("LPS", *CENTRE).removesuffix("\n") + ",2,0\n"
    (tmp_path / "p.fcsv").write_text(placed + unplaced)
    every = load(table({"markup": "p.fcsv", "lesion": "", "label": ""})).lesions
    assert [one.centre_lps for one in every] == [CENTRE]
    assert "never placed" in refusal(table({"markup": "p.fcsv", "markup_label": "F-2"}))
    (tmp_path / "p.fcsv").write_text("".join(placed.splitlines(True)[:3]) + unplaced)
    assert "no point that has been placed" in refusal(table({"markup": "p.fcsv"}))
