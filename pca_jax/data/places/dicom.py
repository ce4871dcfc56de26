"""Outlines in DICOM files: SEG, which holds voxels, and RTSTRUCT, which holds contours."""

from functools import partial
from pathlib import Path

import numpy as np

from pca_jax.data.images.common import Unusable, checked_shape, reading
from pca_jax.data.images.dicom.decoder import decode_apart
from pca_jax.data.images.dicom.header import read_file
from pca_jax.data.images.dicom.library import pydicom
from pca_jax.data.places.contours import fill_contours, slice_step_mm
from pca_jax.data.places.segments import Segment, Segmentation, boxed
from pca_jax.data.volume import Volume
from pca_jax.errors import InputError

INSIDE_FROM = 0.5  # of a fractional segment's probability or occupancy


def read_dicom_outlines(path: Path) -> Segmentation:
    """Read a SEG or an RTSTRUCT, or a folder that holds one as its only file."""
    if path.is_dir():
        files = [file for file in path.iterdir() if not file.name.startswith(".")]
        if len(files) != 1 or files[0].is_dir():
            raise InputError(f"the mask {path} is a folder. Name the SEG or RTSTRUCT file itself.")
        path = files[0]
    with reading(path):
        # The first reading refuses a file that inflates without end. The second is forced because
        # planning systems often write an RTSTRUCT without DICOM's preamble.
        dataset = pydicom.dcmread(path, force=True) if read_file(path, ()) else pydicom.Dataset()
        readers = {"SEG": _segments, "RTSTRUCT": _structures}
        if dataset.get("Modality") not in readers:
            raise Unusable(
                "is not a mask. A mask is a NIfTI, MetaImage, NRRD, DICOM SEG or RTSTRUCT file."
            )
        return Segmentation(path, readers[dataset.Modality](dataset, path))


def _segments(dataset: pydicom.Dataset, path: Path) -> list[Segment]:
    try:
        import highdicom
    except ImportError:
        raise Unusable("is a DICOM SEG, which needs highdicom: pip install highdicom") from None

    step_mm, slices = _state_slice_step(dataset)
    checked_shape((dataset.Rows, dataset.Columns, slices))
    checked_shape((dataset.Rows, dataset.Columns, dataset.NumberOfFrames))
    if dataset.file_meta.TransferSyntaxUID.is_compressed:
        _decompress(dataset, path)
    for item in dataset.SegmentSequence:
        _complete(item)
    segmentation = highdicom.seg.Segmentation.from_dataset(dataset, copy=False)

    def read(number: int) -> Volume:
        with reading(path):
            volume = segmentation.get_volume(segment_numbers=[number], atol=step_mm / 4)
        return boxed(volume.array[..., 0] >= INSIDE_FROM, volume.affine)

    series = frozenset(
        str(item.SeriesInstanceUID) for item in dataset.get("ReferencedSeriesSequence", [])
    )
    names = {item.SegmentNumber: item.SegmentLabel or "" for item in dataset.SegmentSequence}
    return [Segment(n, names[n], partial(read, n), series) for n in segmentation.segment_numbers]


def _state_slice_step(dataset: pydicom.Dataset) -> tuple[float, int]:
    """Write down the distance between slices, and return it with the number of slices.

    A SEG omits its empty slices, and the distance that it states is optional and often wrong.
    """
    frames = list(dataset.PerFrameFunctionalGroupsSequence)
    groups = [*dataset.SharedFunctionalGroupsSequence, *frames]

    def items(keyword: str) -> list[pydicom.Dataset]:
        if not (found := [group[keyword][0] for group in groups if keyword in group]):
            raise Unusable("does not say where its slices lie. Export it again with its series.")
        return found

    orientation = np.array(items("PlaneOrientationSequence")[0].ImageOrientationPatient, float)
    positions = np.array([p.ImagePositionPatient for p in items("PlanePositionSequence")], float)
    offsets_mm = positions @ np.cross(orientation[:3], orientation[3:])
    measures = items("PixelMeasuresSequence")
    stated = measures[0].get("SpacingBetweenSlices") or measures[0].get("SliceThickness") or 0
    step_mm = slice_step_mm(offsets_mm, abs(float(stated)))
    for item in measures:
        item.SpacingBetweenSlices = f"{step_mm:.8g}"
    return step_mm, round(np.ptp(offsets_mm) / step_mm) + 1


def _decompress(dataset: pydicom.Dataset, path: Path) -> None:
    """In another process, which a damaged file may kill."""
    pixels = decode_apart(path)
    content = pydicom.pixels.pack_bits(pixels) if dataset.BitsAllocated == 1 else pixels.tobytes()
    dataset.add_new("PixelData", "OB", content)
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian


def _complete(segment: pydicom.Dataset) -> None:
    """Anonymisers remove free text that highdicom requires, and that says nothing of the place."""
    for keyword in ("SegmentLabel", "SegmentAlgorithmType"):
        segment.setdefault(keyword, "")


def _structures(dataset: pydicom.Dataset, path: Path) -> list[Segment]:
    contours = {
        int(item.ReferencedROINumber): item.get("ContourSequence", [])
        for item in dataset.ROIContourSequence
    }

    def read(number: int) -> Volume:
        with reading(path):
            closed = [
                item
                for item in contours.get(number, [])
                if item.ContourGeometricType.startswith("CLOSED")
            ]
            points = [np.array(item.ContourData, float).reshape(-1, 3) for item in closed]
            is_xor = any(item.ContourGeometricType == "CLOSEDPLANAR_XOR" for item in closed)
            return fill_contours(points, is_xor)

    return [
        Segment(
            int(item.ROINumber),
            item.get("ROIName") or "",
            partial(read, int(item.ROINumber)),
            _series_in_frame(dataset, item.get("ReferencedFrameOfReferenceUID")),
        )
        for item in dataset.StructureSetROISequence
    ]


def _series_in_frame(dataset: pydicom.Dataset, frame_uid: str | None) -> frozenset[str]:
    return frozenset(
        str(series.SeriesInstanceUID)
        for frame in dataset.get("ReferencedFrameOfReferenceSequence", [])
        if frame_uid in (None, frame.get("FrameOfReferenceUID"))
        for study in frame.get("RTReferencedStudySequence", [])
        for series in study.get("RTReferencedSeriesSequence", [])
    )
