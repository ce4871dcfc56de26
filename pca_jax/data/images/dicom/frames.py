"""One slice: its place, what it belongs to, and its pixels."""

import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pca_jax.data.images.common import Unusable, spatial_shape
from pca_jax.data.images.dicom.roles import b_value_of, name_of, role_of
from pca_jax.data.images.dicom.tags import (
    EXPLICIT_LITTLE,
    IMPLICIT_LITTLE,
    Header,
    Tags,
    numbers,
    read_header,
    text,
)

MR_IMAGE_CLASSES = {f"1.2.840.10008.5.1.4.1.1.{end}" for end in ("4", "4.1", "4.4")}
DICOM_SUFFIXES = (".dcm", ".ima")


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


class Pixels(NamedTuple):
    """Where a file keeps its frames."""

    path: Path
    shape: tuple[int, int, int]  # frame, row, column
    offset: int | None  # None unless they lie there as plain little-endian integers
    dtype: str
    unused_bits: int
    refusal: str

    def read(self) -> np.ndarray:
        if self.refusal:
            raise Unusable(self.refusal)
        if self.offset is None:
            return self._decode().reshape(self.shape)
        values = np.empty(self.shape, self.dtype)
        with self.path.open("rb") as file:
            file.seek(self.offset)
            if file.readinto(values.data) < values.nbytes:
                raise EOFError
        if self.unused_bits:  # they may hold an overlay, or lack the sign
            values <<= self.unused_bits
            values >>= self.unused_bits
        return values

    def _decode(self) -> np.ndarray:
        import pydicom

        dataset = pydicom.dcmread(self.path, force=True)
        try:
            if pydicom.pixels.get_decoder(dataset.file_meta.TransferSyntaxUID).is_available:
                return dataset.pixel_array
        except NotImplementedError:
            pass
        raise Unusable("has a compression that cannot be read. Export it uncompressed.")


class Frame(NamedTuple):
    series: Series
    role: str
    b_value: float
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    spacing_mm: tuple[float, ...]  # between rows, between columns, and nominally between slices
    slope: float
    intercept: float
    pixels: Pixels
    number: int  # within its file


def read_frames(path: Path) -> list[Frame]:
    """The file's placed slices: none for other files, such as a report or a screenshot."""
    header = read_header(path)
    if header is None:
        if path.suffix.lower() in DICOM_SUFFIXES:
            raise ValueError("not DICOM")
        return []
    tags = header.tags
    if header.pixel_span is None:
        if text(tags, "MediaStorageSOPClassUID") in MR_IMAGE_CLASSES:
            raise EOFError
        return []
    shared = {**tags, **next(iter(tags.get("Shared", [])), {})}
    frames = [{**shared, **own} for own in tags.get("PerFrame", [])] or [shared]
    if not frames[0].get("ImagePositionPatient") or not frames[0].get("ImageOrientationPatient"):
        return []
    series, pixels = _series(tags), _pixels(path, header, len(frames))
    return [_frame(one, header, series, pixels, number) for number, one in enumerate(frames)]


def _first(tags: Tags, keyword: str, default: float) -> float:
    return next(iter(numbers(tags, keyword)), default)


def _series(tags: Tags) -> Series:
    return Series(
        uid=text(tags, "SeriesInstanceUID"),
        patient=text(tags, "PatientID"),
        study=text(tags, "StudyInstanceUID"),
        frame_of_reference=text(tags, "FrameOfReferenceUID"),
        name=name_of(tags),
        date=text(tags, "SeriesDate") or text(tags, "StudyDate"),
        time=text(tags, "SeriesTime"),
        number=int(_first(tags, "SeriesNumber", 0)),
    )


def _pixels(path: Path, header: Header, placed_frames: int) -> Pixels:
    def unsigned(keyword: str) -> int:
        return struct.unpack(header.byte_order + "H", header.tags[keyword])[0]

    shape = (int(_first(header.tags, "NumberOfFrames", 1)), unsigned("Rows"), unsigned("Columns"))
    spatial_shape(shape)
    bits = unsigned("BitsAllocated")
    is_integer = "BitsStored" in header.tags
    offset, length = header.pixel_span or (0, 0)
    is_plain = header.syntax in (IMPLICIT_LITTLE, EXPLICIT_LITTLE) and is_integer and bits >= 8
    refusal = ""
    if unsigned("SamplesPerPixel") != 1:
        refusal = "is a colour image. Export the series' original grey values."
    elif shape[0] != placed_frames or "MOSAIC" in text(header.tags, "ImageType"):
        refusal = "holds several slices without a position for each. Convert it to NIfTI."
    elif is_plain and length - shape[0] * shape[1] * shape[2] * bits // 8 not in (0, 1):
        refusal = "has pixels that do not fit its header. Export it again."
    if not is_plain:
        return Pixels(path, shape, None, "", 0, refusal)
    dtype = f"<{'i' if unsigned('PixelRepresentation') else 'u'}{bits // 8}"
    return Pixels(path, shape, offset, dtype, bits - unsigned("BitsStored"), refusal)


def _frame(tags: Tags, header: Header, series: Series, pixels: Pixels, number: int) -> Frame:
    b_value = b_value_of(tags, header.byte_order)
    between_rows, between_columns = numbers(tags, "PixelSpacing")
    between_slices = _first(tags, "SpacingBetweenSlices", 0) or _first(tags, "SliceThickness", 1)
    position = numbers(tags, "ImagePositionPatient")
    orientation = numbers(tags, "ImageOrientationPatient")
    if (len(position), len(orientation)) != (3, 6) or not abs(sum(position + orientation)) < 1e9:
        raise ValueError("no valid place")
    return Frame(
        series=series,
        role=role_of(tags, b_value),
        b_value=b_value,
        position=position,
        orientation=orientation,
        spacing_mm=(between_rows, between_columns, abs(between_slices)),
        slope=_first(tags, "RescaleSlope", 1),
        intercept=_first(tags, "RescaleIntercept", 0),
        pixels=pixels,
        number=number,
    )
