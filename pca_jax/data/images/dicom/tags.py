"""The few elements that are needed from a DICOM file (PS3.5 section 7, PS3.10 section 7).

Finding series means reading thousands of headers. This walk steps over all other elements, is
several times faster than pydicom's, and is tested against it. Names and birth dates are never read.
"""

import mmap
import re
import struct
import zlib
from pathlib import Path
from typing import Any, NamedTuple

KEYWORDS = {
    0x0002_0002: "MediaStorageSOPClassUID",
    0x0002_0010: "TransferSyntaxUID",
    0x0008_0008: "ImageType",
    0x0008_0020: "StudyDate",
    0x0008_0021: "SeriesDate",
    0x0008_0031: "SeriesTime",
    0x0008_0060: "Modality",
    0x0008_0070: "Manufacturer",
    0x0008_103E: "SeriesDescription",
    0x0008_9007: "FrameType",
    0x0010_0020: "PatientID",
    0x0018_0020: "ScanningSequence",
    0x0018_0024: "SequenceName",
    0x0018_0050: "SliceThickness",
    0x0018_0080: "RepetitionTime",
    0x0018_0081: "EchoTime",
    0x0018_0088: "SpacingBetweenSlices",
    0x0018_1030: "ProtocolName",
    0x0018_9087: "DiffusionBValue",
    0x0019_100C: "SiemensBValue",
    0x0020_000D: "StudyInstanceUID",
    0x0020_000E: "SeriesInstanceUID",
    0x0020_0011: "SeriesNumber",
    0x0020_0032: "ImagePositionPatient",
    0x0020_0037: "ImageOrientationPatient",
    0x0020_0052: "FrameOfReferenceUID",
    0x0028_0002: "SamplesPerPixel",
    0x0028_0008: "NumberOfFrames",
    0x0028_0010: "Rows",
    0x0028_0011: "Columns",
    0x0028_0030: "PixelSpacing",
    0x0028_0100: "BitsAllocated",
    0x0028_0101: "BitsStored",
    0x0028_0103: "PixelRepresentation",
    0x0028_1052: "RescaleIntercept",
    0x0028_1053: "RescaleSlope",
    0x0043_1039: "GEBValue",
    0x2001_1003: "PhilipsBValue",
}
FUNCTIONAL_GROUPS = {0x5200_9229: "Shared", 0x5200_9230: "PerFrame"}
# Sequences of one item inside a functional group, whose elements are lifted into the group.
MACROS = {0x0018_9117, 0x0018_9226, 0x0020_9113, 0x0020_9116, 0x0028_9110, 0x0028_9145}
PIXEL_DATA = {0x7FE0_0008, 0x7FE0_0009, 0x7FE0_0010}
ITEM, ITEM_END, SEQUENCE_END = 0xFFFE_E000, 0xFFFE_E00D, 0xFFFE_E0DD
UNDEFINED_LENGTH = 0xFFFF_FFFF
LONG_VRS = {vr.encode() for vr in "OB OD OF OL OV OW SQ SV UC UN UR UT UV".split()}  # noqa: SIM905
NOTABLE = {*KEYWORDS, *FUNCTIONAL_GROUPS, *MACROS, *PIXEL_DATA, ITEM_END}

IMPLICIT_LITTLE, EXPLICIT_LITTLE = "1.2.840.10008.1.2", "1.2.840.10008.1.2.1"
DEFLATED, EXPLICIT_BIG = "1.2.840.10008.1.2.1.99", "1.2.840.10008.1.2.2"
# Old archives leave out the preamble: a low element of group 2 or 8, then a VR or a short length.
BARE_START = re.compile(rb"[\x02\x08]\0[\0-\x16]\0(UL|OB|UI|CS|[\x02-\x60]\0\0\0)")
MAX_INFLATED_BYTES = 2**30

Tags = dict[str, Any]  # bytes by keyword; "Shared" and "PerFrame" hold lists of Tags


class Header(NamedTuple):
    tags: Tags
    syntax: str
    pixel_span: tuple[int, int] | None  # offset and length

    @property
    def byte_order(self) -> str:
        return ">" if self.syntax == EXPLICIT_BIG else "<"


def read_header(path: Path) -> Header | None:
    """None if the file is not DICOM. Raises if it is, and its header is broken."""
    with path.open("rb", buffering=0) as file:
        start = file.read(132)
        has_preamble = start[128:] == b"DICM"
        if not has_preamble and not BARE_START.match(start):
            return None
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            tags: Tags = {}
            at = 132 if has_preamble else 0
            while content[at : at + 2] == b"\x02\x00":
                at = _walk(content, at, at + 1, "<", True, tags)
            syntax = text(tags, "TransferSyntaxUID")
            if has_preamble and not syntax:
                raise EOFError
            body: Any = content
            if syntax == DEFLATED:
                body, at = zlib.decompressobj(-15).decompress(content[at:], MAX_INFLATED_BYTES), 0
            is_explicit = body[at + 4 : at + 6].isalpha()  # some archives mislabel the syntax
            _walk(body, at, len(body), ">" if syntax == EXPLICIT_BIG else "<", is_explicit, tags)
    return Header(tags, syntax or IMPLICIT_LITTLE, tags.pop("PixelData", None))


def text(tags: Tags, keyword: str) -> str:
    return tags.get(keyword, b"").decode("latin-1").strip("\0 ")


def numbers(tags: Tags, keyword: str) -> tuple[float, ...]:
    """The values of a decimal or integer string."""
    value = tags.get(keyword, b"").strip(b"\0 ")
    return tuple(map(float, value.split(b"\\"))) if value else ()


def _walk(content: Any, at: int, end: int, order: str, is_explicit: bool, tags: Tags) -> int:
    """Collect one data set's elements up to `end` or its delimiter, and return the position."""
    short_head = struct.Struct(order + "HH2sH").unpack_from
    long_length = struct.Struct(order + "L").unpack_from
    while at < end:
        group, element, vr, length = short_head(content, at)
        if not is_explicit or group == 0xFFFE:
            (length,) = long_length(content, at + 4)
        elif vr in LONG_VRS:
            (length,) = long_length(content, at + 8)
            at += 4
        at += 8
        tag = group << 16 | element
        if tag not in NOTABLE and length != UNDEFINED_LENGTH:
            at += length
        elif tag in KEYWORDS and length != UNDEFINED_LENGTH:
            tags[KEYWORDS[tag]] = content[at : at + length]
            at += length
        elif tag == ITEM_END:
            return at
        elif tag in PIXEL_DATA and end == len(content):  # not the pixels of an icon
            tags["PixelData"] = (at, length)
            _sequence(content, at, length, order, is_explicit, tag)  # raises on cut fragments
            return end
        else:
            items, at = _sequence(content, at, length, order, is_explicit and vr != b"UN", tag)
            if tag in FUNCTIONAL_GROUPS:
                tags[FUNCTIONAL_GROUPS[tag]] = items
            elif tag in MACROS and items:
                tags.update(items[0])
    return at


def _sequence(
    content: Any, at: int, length: int, order: str, is_explicit: bool, tag: int
) -> tuple[list[Tags], int]:
    is_wanted = tag in FUNCTIONAL_GROUPS or tag in MACROS
    if not is_wanted and length != UNDEFINED_LENGTH:
        return [], at + length
    items, end = [], at + length
    while at < end:
        group, element, length = struct.unpack_from(order + "HHL", content, at)
        at += 8
        if group << 16 | element == SEQUENCE_END:
            break
        if group << 16 | element != ITEM:
            raise ValueError("a sequence holds something other than items")
        if is_wanted or length == UNDEFINED_LENGTH:
            items.append(item := dict[str, Any]())
            at = _walk(content, at, at + length, order, is_explicit, item)
        else:
            at += length
    return items, at
