"""Outlines as viewers export them. Each writer takes {name: Volume} on one grid."""

import highdicom
import nrrd
import numpy as np
import pydicom
from contourpy import contour_generator
from pydicom.sr.codedict import codes
from pydicom.uid import RTStructureSetStorage, generate_uid

from experiments.benchmarks.download import slice_dataset
from pca_jax.data.volume import Volume


def ball(grid, centre, radius_mm):
    """A mask on the grid of a volume. With three radii it is an ellipsoid."""
    world = grid.grid.to_world(np.moveaxis(np.indices(grid.voxels.shape), 0, -1))
    inside = np.linalg.norm((world - centre) / radius_mm, axis=-1) <= 1
    return Volume(inside.astype(np.uint8), grid.affine)


def union(*masks):
    return Volume(np.max([mask.voxels for mask in masks], axis=0), masks[0].affine)


def save_seg(path, masks, series=None, kind="BINARY", edit=None, **options):
    """A DICOM SEG, which names the series in the folder `series`. `edit` may change the dataset."""
    first = next(iter(masks.values()))
    source = pydicom.dcmread(min(series.iterdir())) if series else slice_dataset(first)
    defaults = {
        **dict.fromkeys(("PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"), ""),
        **dict.fromkeys(("StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"), ""),
        "FrameOfReferenceUID": "1.2.4",
        "SOPInstanceUID": "1.2.5",
        "ImagePositionPatient": [0, 0, 0],
    }
    for keyword, value in defaults.items():
        source.setdefault(keyword, value)
    numbers = range(1, len(masks) + 1)
    stacked = np.stack([mask.voxels.T for mask in masks.values()], axis=-1)
    volume = highdicom.Volume(
        stacked.astype(np.float32 if kind == "FRACTIONAL" else np.uint8),
        first.affine[:, [2, 1, 0, 3]],
        coordinate_system="PATIENT",
        frame_of_reference_uid=source.FrameOfReferenceUID,
        channels={"SegmentNumber": list(numbers)},
    )
    descriptions = [
        highdicom.seg.SegmentDescription(n, name, codes.SCT.Tissue, codes.SCT.Tissue, "MANUAL")
        for n, name in zip(numbers, masks, strict=True)
    ]
    made_by = ("maker", "model", "1", "1")
    instance = (generate_uid(), 300, generate_uid(), 1)
    dataset = highdicom.seg.Segmentation(
        [source], volume, kind, descriptions, *instance, *made_by, **options
    )
    if edit:
        edit(dataset)
    dataset.save_as(path)
    return path


def save_rtstruct(path, masks, series_uid="1.2.6", contour_type="CLOSED_PLANAR"):
    """Contours halfway between the voxels inside and those outside, in a file with no preamble."""
    series = _item(SeriesInstanceUID=series_uid)
    study = _item(RTReferencedSeriesSequence=[series])
    dataset = _item(
        SOPClassUID=RTStructureSetStorage,
        Modality="RTSTRUCT",
        ReferencedFrameOfReferenceSequence=[
            _item(FrameOfReferenceUID="1.2.4", RTReferencedStudySequence=[study])
        ],
        StructureSetROISequence=[],
        ROIContourSequence=[],
    )
    for number, (name, mask) in enumerate(masks.items(), 1):
        contours = [
            _item(
                ContourGeometricType=contour_type,
                ContourData=[
                    f"{mm:.2f}" for mm in mask.grid.to_world(np.insert(line, 2, k, 1)).ravel()
                ],
            )
            for k in np.flatnonzero(mask.voxels.any(axis=(0, 1)))
            for line in contour_generator(z=mask.voxels[..., k].T).lines(0.5)
        ]
        dataset.StructureSetROISequence.append(
            _item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID="1.2.4")
        )
        dataset.ROIContourSequence.insert(
            0, _item(ReferencedROINumber=number, ContourSequence=contours)
        )
    dataset.save_as(path, implicit_vr=True)
    return path


def save_slicer(path, masks):
    """A .seg.nrrd with a layer for each segment, as 3D Slicer saves segments that overlap."""
    affine = next(iter(masks.values())).affine
    header = {
        "space": "left-posterior-superior",
        "space directions": np.vstack([np.full(3, np.nan), affine[:3, :3].T]),
        "space origin": affine[:3, 3],
        "kinds": ["list", "domain", "domain", "domain"],
    }
    for n, name in enumerate(masks):
        fields = {"ID": f"Segment_{n + 1}", "Name": name, "LabelValue": 1, "Layer": n}
        header |= {f"Segment{n}_{key}": value for key, value in fields.items()}
    nrrd.write(str(path), np.stack([mask.voxels for mask in masks.values()]), header)
    return path


def _item(**elements):
    dataset = pydicom.Dataset()
    for keyword, value in elements.items():
        setattr(dataset, keyword, value)
    return dataset
