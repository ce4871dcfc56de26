import os
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from pca_jax.data.loading import inspect
from pca_jax.data.places.contours import slice_step_mm
from pca_jax.data.volume import Volume
from pca_jax.settings import Settings
from tests.data.outline_writers import ball, save_rtstruct, save_seg, save_slicer, union
from tests.data.writers import CENTRE, load, patient_row, refusal, save, save_table, scan

GRID = scan(shape=(90, 90, 22), spacing=(0.7, 0.7, 3), tilt=(20, 5, -8))
LESION, GLAND = ball(GRID, CENTRE, (7, 4, 5)), ball(GRID, CENTRE, (24, 18, 20))
BESIDE = np.add(CENTRE, (-14, 3, 0))
NO_CENTRE = dict.fromkeys(("x_lps", "y_lps", "z_lps"), "")
CASES = Path(os.environ.get("PCA_JAX_TEST_DATA", "absent")).parent / "cases"
WRITERS = {
    "binary.dcm": save_seg,
    "fractional.dcm": lambda path, masks: save_seg(path, masks, kind="FRACTIONAL"),
    "rtstruct": save_rtstruct,
    "layers.seg.nrrd": save_slicer,
}


@pytest.fixture
def table(tmp_path):
    row = patient_row(tmp_path, 0, **NO_CENTRE)
    return lambda *changes: save_table(tmp_path, *(row | change for change in changes))


def entries(table):
    inspection = inspect(table, Settings())
    inspection.require_no_problems()
    return [reading.entry for reading in inspection.readings]


def volume_mm3(mask):
    return mask.voxels.sum() * abs(np.linalg.det(mask.affine))


def assert_is_outline(entry, mask, voxel_mm=0.7):
    """ITK measures the mask on its own."""
    image = sitk.GetImageFromArray(mask.voxels.T.astype(np.uint8))
    image.SetSpacing(mask.spacing_mm.tolist())
    image.SetOrigin(mask.affine[:3, 3].tolist())
    image.SetDirection((mask.affine[:3, :3] / mask.spacing_mm).ravel().tolist())
    shape = sitk.LabelShapeStatisticsImageFilter()
    shape.ComputeFeretDiameterOn()
    shape.Execute(image)
    assert entry.centre_lps == pytest.approx(shape.GetCentroid(1), abs=voxel_mm / 2)
    assert entry.size_mm == pytest.approx(shape.GetFeretDiameter(1) + voxel_mm, abs=voxel_mm)
    assert volume_mm3(entry.outline) == pytest.approx(shape.GetPhysicalSize(1), rel=0.06)


@pytest.mark.parametrize("seed", range(4))
def test_every_format_gives_the_same_outline(tmp_path, table, seed):
    rng = np.random.default_rng(seed)
    grid = scan(shape=(50, 44, 12), spacing=(0.7, 0.7, 3), tilt=rng.uniform(-35, 35, 3) * seed / 3)
    mask = union(*(ball(grid, rng.normal(CENTRE, 1.5), rng.uniform(4, 8, 3)) for _ in range(2)))
    writers = WRITERS | {
        "map.dcm": lambda path, masks: save_seg(path, masks, kind="LABELMAP"),
        "packed.dcm": lambda path, masks: save_seg(
            path, masks, kind="LABELMAP", transfer_syntax_uid=pydicom.uid.JPEGLSLossless
        ),
        "mask.nii.gz": lambda path, masks: save(path, masks["Lesion"]),
    }
    for name, write in writers.items():
        write(tmp_path / name, {"Lesion": mask})
        assert_is_outline(*entries(table({"mask": name})), mask)


@pytest.mark.parametrize("name", WRITERS)
def test_overlapping_segments_are_chosen_by_name_or_number(tmp_path, table, name):
    WRITERS[name](tmp_path / name, {"Prostate": GLAND, "Index lesion": LESION})
    for label in ("index  LESION", 2, ""):
        bare = {} if label else {"lesion": "", "label": ""}
        (entry,) = entries(table({"mask": name, "mask_label": label, **bare}))
        assert_is_outline(entry, LESION)
        assert entry.mask_label == "2"
        assert "ndex" not in " ".join([entry.lesion, *entry.notes, *entry.flags])
    for label in ("", "Tumour"):
        message = refusal(table({"mask": name, "mask_label": label}))
        assert "has the labels 1 (Prostate), 2 (Index lesion)" in message
    assert "is named as an organ" in refusal(table({"mask": name, "mask_label": "Prostate"}))


def test_a_name_that_is_another_segments_number(tmp_path, table):
    other = ball(GRID, BESIDE, 4)
    save_seg(tmp_path / "s.dcm", {"2": LESION, "1": other}, kind="LABELMAP")
    assert "such as #1" in refusal(table({"mask": "s.dcm", "mask_label": 1}))
    (entry,) = entries(table({"mask": "s.dcm", "mask_label": "#2"}))
    assert_is_outline(entry, other)
    assert entry.mask_label == "#2"


def test_a_fractional_segment_is_inside_from_one_half(tmp_path, table):
    soft = Volume(0.4 * GLAND.voxels + 0.2 * LESION.voxels, GRID.affine)
    save_seg(tmp_path / "s.dcm", {"Segment": soft}, kind="FRACTIONAL")
    assert_is_outline(*entries(table({"mask": "s.dcm"})), LESION)


@pytest.mark.parametrize("stated", [None, 2.5, 1])
def test_a_seg_with_a_wrong_or_missing_slice_distance(tmp_path, table, stated):
    def edit(dataset):
        measures = dataset.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
        measures.SpacingBetweenSlices = stated
        del dataset.SegmentSequence[0].SegmentLabel

    save_seg(tmp_path / "s.dcm", {"Lesion": LESION}, edit=edit)
    assert_is_outline(*entries(table({"mask": "s.dcm"})), LESION)


@pytest.mark.parametrize(
    ("offsets", "stated", "step"),
    [([5, 5], 4, 4), ([0, 12], 4, 4), ([0, 3.6], 0, 3.6), ([0, 12], 0, 3), ([0, 6, 15], 0, 3)],
)
def test_slices_without_an_outline_are_counted(offsets, stated, step):
    assert slice_step_mm(np.array(offsets, float), stated) == pytest.approx(step)


@pytest.mark.parametrize("contour_type", ["CLOSED_PLANAR", "CLOSEDPLANAR_XOR"])
def test_a_contour_within_a_contour_is_a_hole(tmp_path, table, contour_type):
    hollow = ball(GRID, CENTRE, 10).voxels - ball(GRID, np.add(CENTRE, (2, 0, 0)), 6).voxels
    mask = Volume(hollow, GRID.affine)
    save_rtstruct(tmp_path / "rs.dcm", {"ROI": mask}, contour_type=contour_type)
    assert_is_outline(*entries(table({"mask": "rs.dcm"})), mask)


def test_an_outline_names_its_series(tmp_path, table):
    series = save(tmp_path / "series", scan())
    uid = pydicom.dcmread(min(series.iterdir())).SeriesInstanceUID
    (tmp_path / "export").mkdir()
    save_seg(tmp_path / "export" / "1-1", {"Lesion": LESION}, series)
    save_rtstruct(tmp_path / "rs.dcm", {"Lesion": LESION}, uid)
    for mask in ("export", "rs.dcm"):
        assert entries(table({"mask": mask}))[0].drawn_on == {uid}


def test_files_that_hold_no_outline(tmp_path, table):
    slice_file = min(save(tmp_path / "series", scan()).iterdir())
    assert "is not a mask" in refusal(table({"mask": slice_file}))
    assert "is a folder" in refusal(table({"mask": "series"}))
    save_rtstruct(tmp_path / "open.dcm", {"Line": LESION}, contour_type="OPEN_PLANAR")
    assert "is empty" in refusal(table({"mask": "open.dcm"}))
    whole = save_seg(tmp_path / "cut.dcm", {"Lesion": LESION}).read_bytes()
    (tmp_path / "cut.dcm").write_bytes(whole[:-500])
    assert "cut.dcm is damaged" in refusal(table({"mask": "cut.dcm"}))


@pytest.mark.parametrize(
    ("large", "small"),
    [
        (ball(GRID, CENTRE, 10), ball(GRID, np.add(CENTRE, (-20, 0, 0)), 3.7)),
        (ball(GRID, CENTRE, 9), ball(GRID, np.add(CENTRE, (-18, 0, 0)), 7)),
    ],
    ids=["a twentieth of the volume", "two millimetres apart"],
)
def test_a_second_piece_is_neither_merged_nor_dropped(tmp_path, table, large, small):
    both = union(large, small)
    save(tmp_path / "m.nii", both)
    message = refusal(table({"mask": "m.nii"}))
    assert f"1b is {volume_mm3(small):,.0f} mm³" in message
    for label, mask in {"1a": large, "1B": small, "1ab": both}.items():
        assert_is_outline(*entries(table({"mask": "m.nii", "mask_label": label})), mask)
    every = entries(table({"mask": "m.nii", "lesion": "", "label": ""}))
    assert [one.lesion for one in every] == ["1a", "1b"]
    centre = dict(zip(NO_CENTRE, every[1].centre_lps, strict=True))
    (marked,) = entries(table({"mask": "m.nii", **centre}))
    assert marked.mask_label == "1b"
    assert "2 separate regions" in marked.flags[0]


def test_a_near_fragment_belongs_to_the_lesion_and_a_far_one_does_not(tmp_path, table):
    near, far = (ball(GRID, np.add(CENTRE, (mm, 0, 0)), 2) for mm in (-11, 22))
    save(tmp_path / "m.nii", union(LESION, near, far))
    (entry,) = entries(table({"mask": "m.nii"}))
    assert_is_outline(entry, union(LESION, near))
    assert f"{volume_mm3(far):.1f} mm³ of stray specks" in entry.notes[0]


def test_a_skipped_slice_does_not_split_a_lesion(tmp_path, table):
    mask = ball(GRID, CENTRE, 8)
    mask.voxels[..., round(GRID.grid.to_index(CENTRE)[2])] = 0
    save(tmp_path / "m.nii", mask)
    (entry,) = entries(table({"mask": "m.nii"}))
    assert_is_outline(entry, mask)
    assert "skips a slice" in entry.flags[0]


def test_a_gland_is_refused_and_a_large_tumour_is_not(tmp_path, table):
    save(tmp_path / "gland.nii", GLAND)
    assert "as a whole gland" in refusal(table({"mask": "gland.nii"}))
    assert "as a whole gland" in refusal(table({"mask": "gland.nii", "size_mm": 12}))
    save_seg(tmp_path / "named.dcm", {"Tumor 1": GLAND})
    crescent = ball(GRID, CENTRE, 25).voxels > ball(GRID, np.add(CENTRE, (0, -12, 0)), 22).voxels
    save(tmp_path / "tumour.nii", tumour := Volume(crescent.astype(np.uint8), GRID.affine))
    assert volume_mm3(tumour) > 25_000
    for cells in (
        {"mask": "tumour.nii"},
        {"mask": "named.dcm"},
        {"mask": "gland.nii", "size_mm": 48},
    ):
        assert "large for a lesion" in entries(table(cells))[0].flags[0]


@pytest.mark.parametrize("diagonal", [(1, 1, 1), (-1, -1, 1), (0.7, 0.7, 3)])
def test_a_mask_without_geometry_needs_an_image_without_it(tmp_path, table, diagonal):
    affine = np.diag([*diagonal, 1.0])
    save(tmp_path / "m.nii", Volume(LESION.voxels, affine))
    assert "without its geometry" in refusal(table({"mask": "m.nii"}))
    save(tmp_path / "t2.nii", Volume(GRID.voxels, affine))
    assert len(load(table({"mask": "m.nii", "t2": "t2.nii"}))) == 1


@pytest.mark.parametrize("spacing", [(0.7, 0.7, 3), (2, 2, 4)])
def test_the_voxels_inside_an_outline(tmp_path, table, spacing):
    image = scan(shape=(60, 60, 16), spacing=spacing, tilt=(20, 5, -8))
    dark = ball(image, CENTRE, (7, 4, 5))
    save(tmp_path / "t2.nii", Volume(1000 - 500 * dark.voxels.astype(np.float32), image.affine))
    save(tmp_path / "m.nii", dark)
    save_rtstruct(tmp_path / "rs.dcm", {"Lesion": dark})
    save(tmp_path / "dot.nii", ball(scan(shape=(9, 9, 9), spacing=(0.3,) * 3), CENTRE, 0.3))
    for mask, count in {
        "m.nii": dark.voxels.sum(),
        "rs.dcm": dark.voxels.sum(),
        "dot.nii": 1,
    }.items():
        (lesion,) = load(table({"mask": mask, "t2": "t2.nii"})).lesions
        crop = lesion.crops["t2"]
        assert crop.voxels[crop.inside(lesion.outline)].tolist() == [crop.voxels.min()] * count


@pytest.mark.skipif(not CASES.exists(), reason="needs PCA_JAX_TEST_DATA")
@pytest.mark.parametrize(
    ("table", "modality", "centre"),
    [
        ("dicom_seg/table.csv", "t2", (55.66, 12.07, -175.25)),
        ("rtstruct/table.csv", "t1", (70.21, 12.45, -791.18)),
        ("seg_nrrd_layers/table.csv", "adc", (25.81, 31.91, -38.52)),
        ("seg_nrrd_layers/table_flat.csv", "adc", (25.81, 31.91, -38.52)),
    ],
)
def test_files_from_other_programs(table, modality, centre):
    (lesion,) = load(CASES / table, (modality,)).lesions
    assert lesion.centre_lps == pytest.approx(centre, abs=0.5)


def test_a_deflated_seg_that_unpacks_to_far_too_much_is_refused(tmp_path, table, monkeypatch):
    monkeypatch.setattr("pca_jax.data.images.dicom.header.SMALL_BYTES", 2**16)
    save_seg(path := tmp_path / "seg.dcm", {"Lesion": LESION})
    dataset = pydicom.dcmread(path)
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.DeflatedExplicitVRLittleEndian
    dataset.DataSetTrailingPadding = bytes(2**21)
    dataset.save_as(path)
    assert "seg.dcm unpacks to far more" in refusal(table({"mask": "seg.dcm"}))
