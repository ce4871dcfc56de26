"""One slice: its place, what it belongs to, and the scale of its values."""

import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pca_jax.data.images.common import checked_shape, is_axial
from pca_jax.data.images.dicom import roles
from pca_jax.data.images.dicom.decoder import Layout
from pca_jax.data.images.dicom.header import MAPPING, File, Header, read_file
from pca_jax.data.images.dicom.pixels import Pixels

MR_IMAGE_CLASSES = {f"1.2.840.10008.5.1.4.1.1.{end}" for end in ("4", "4.1", "4.4")}
DICOM_SUFFIXES = (".dcm", ".ima")
PLACE = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
BITS = ("BitsAllocated", "BitsStored", "PixelRepresentation")
KEYWORDS = (
    *("SeriesInstanceUID", "PatientID", "StudyInstanceUID", "FrameOfReferenceUID"),
    *("StudyDate", "SeriesDate", "SeriesTime", "SeriesNumber", "InstanceNumber"),
    *("NumberOfFrames", "Rows", "Columns", "SamplesPerPixel", *BITS),
    *("LargestImagePixelValue", "ModalityLUTSequence"),
    *("SpacingBetweenSlices", "SliceThickness", "RescaleSlope", "RescaleIntercept", MAPPING),
    *PLACE,
    *roles.KEYWORDS,
)
THIN_SLICE_MM = 1.5  # such a series can be cut in any plane
NO_HEADER = Header({})


class Series(NamedTuple):
    """What a header says of its series. Only `number` may reach an output."""

    uid: str
    patient: str
    study: str
    frame_of_reference: str
    name: str
    date: str
    time: str
    number: int
    study_date: str

    @property
    def key(self) -> tuple[str, str, int]:
        """Some anonymisers give several series one UID."""
        return self.uid, self.patient, self.number

    @property
    def exam(self) -> tuple[str, str]:
        return self.study, self.study_date


class Scale(NamedTuple):
    """From stored values to real ones."""

    slope: float
    intercept: float
    unit: str = ""  # a UCUM code, if the header gives one


class Frame(NamedTuple):
    series: Series
    kind: roles.Kind
    b_value: float | None  # None if the header gives none
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    spacing_mm: tuple[float, ...]  # between rows, between columns, and nominally between slices
    scale: Scale
    pixels: Pixels
    number: int  # within its file
    instance: int  # its file's number within the series, or 0
    header: Header  # empty unless it was asked for

    @property
    def role(self) -> str:
        return self.kind.role

    @property
    def normal(self) -> np.ndarray:
        return np.cross(self.orientation[:3], self.orientation[3:])

    @property
    def is_in_wrong_plane(self) -> bool:
        """Whether its role needs axial slices, and cannot get them from its series."""
        needs_axial = self.role in roles.RULES and roles.RULES[self.role].is_plain_axial
        return needs_axial and self.spacing_mm[2] > THIN_SLICE_MM and not is_axial(self.normal)


def read_frames(path: Path, with_headers: bool = False) -> list[Frame]:
    """The file's placed slices: none for other files, such as a report or a screenshot."""
    file = read_file(path, None if with_headers else KEYWORDS)
    if file is None:
        if path.suffix.lower() in DICOM_SUFFIXES:
            raise ValueError("not DICOM")
        return []
    if file.pixel_bytes is None:
        if file.storage_class in MR_IMAGE_CLASSES:
            raise EOFError
        return []
    first = file.headers[0]
    counts = [len(first.values(keyword)) for keyword in PLACE]
    # An MR image with a broken place is damaged, but a screenshot may have any part of one.
    is_placed = all(counts) if file.storage_class in MR_IMAGE_CLASSES else counts == [3, 6, 2]
    if not is_placed or first.text("Modality") in ("SEG", "RTDOSE"):
        return []
    series, pixels = _series(first), _pixels(path, file)
    return [
        _frame(header, series, pixels, number, with_headers)
        for number, header in enumerate(file.headers)
    ]


def _series(header: Header) -> Series:
    study_date = re.sub(r"\D", "", header.text("StudyDate"))
    return Series(
        uid=header.text("SeriesInstanceUID"),
        patient=header.text("PatientID"),
        study=header.text("StudyInstanceUID"),
        frame_of_reference=header.text("FrameOfReferenceUID"),
        name=roles.name_of(header),
        date=header.text("SeriesDate") or study_date,
        time=header.text("SeriesTime"),
        number=int(header.number("SeriesNumber")),
        study_date=study_date,
    )


def _pixels(path: Path, file: File) -> Pixels:
    header = file.headers[0]
    frames = int(header.number("NumberOfFrames", 1))
    shape = (frames, int(header.number("Rows")), int(header.number("Columns")))
    checked_shape(shape)
    spare_bytes = (file.pixel_bytes or 0) - math.prod(shape) * header.number("BitsAllocated") // 8
    largest = header.number("LargestImagePixelValue") if file.is_compressed else 0
    refusal = ""
    if header.number("SamplesPerPixel", 1) != 1:
        refusal = "is a colour image. Export the series' original grey values."
    elif frames != len(file.headers) or "MOSAIC" in header.text("ImageType"):
        refusal = "holds several slices without a position for each. Convert it to NIfTI."
    elif not file.is_compressed and spare_bytes not in (0, 1):
        refusal = "has pixels that do not fit its header. Export it again."
    elif (header.values(MAPPING) or header.values("ModalityLUTSequence")) and not _mapping(header):
        refusal = "gives its values by a look-up table. Convert it to NIfTI with that applied."
    layout = None
    if file.plain_offset and not file.is_compressed:
        layout = Layout(file.plain_offset, *(int(header.number(keyword)) for keyword in BITS))
    return Pixels(path, shape, file.is_compressed, layout, largest, refusal)


def _mapping(header: Header) -> Header | None:
    return next((one for one in header.items(MAPPING) if one.values("RealWorldValueSlope")), None)


def _scale(header: Header) -> Scale:
    """A Real World Value Mapping takes the place of the rescale: both start from stored values."""
    rescale = header.number("RescaleSlope", 1), header.number("RescaleIntercept")
    if (mapping := _mapping(header)) is None:
        return Scale(*rescale)
    real = mapping.number("RealWorldValueSlope"), mapping.number("RealWorldValueIntercept")
    units = [code.text("CodeValue") for code in mapping.items("MeasurementUnitsCodeSequence")]
    is_same = all(math.isclose(a, b, rel_tol=1e-4) for a, b in zip(rescale, real, strict=True))
    return Scale(*rescale) if is_same else Scale(*real, "".join(units[:1]))


def _frame(header: Header, series: Series, pixels: Pixels, number: int, keep: bool) -> Frame:
    b_value = roles.b_value_of(header)
    position, orientation, (between_rows, between_columns) = map(header.numbers, PLACE)
    between_slices = header.number("SpacingBetweenSlices") or header.number("SliceThickness", 1)
    if (len(position), len(orientation)) != (3, 6) or not abs(sum(position + orientation)) < 1e9:
        raise ValueError("no valid place")
    return Frame(
        series=series,
        kind=roles.kind_of(header, b_value),
        b_value=b_value,
        position=position,
        orientation=orientation,
        spacing_mm=(between_rows, between_columns, abs(between_slices)),
        scale=_scale(header),
        pixels=pixels,
        number=number,
        instance=int(header.number("InstanceNumber")),
        header=header if keep else NO_HEADER,
    )
