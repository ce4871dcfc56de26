"""A frame's DICOM elements, as pydicom reads them.

pydicom takes long to import, so that waits until a file looks like DICOM.
"""

import functools
import io
import re
import warnings
import zlib
from collections import ChainMap
from collections.abc import Mapping, MutableSequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from pca_jax.data.images.common import Unusable

if TYPE_CHECKING:
    from pydicom import Dataset

INTEGER_PIXELS = 0x7FE0_0010
PIXEL_DATA = {0x7FE0_0008, 0x7FE0_0009, INTEGER_PIXELS}
UNDEFINED_LENGTH = 0xFFFF_FFFF
PLAIN_SYNTAXES = ("1.2.840.10008.1.2", "1.2.840.10008.1.2.1")
DEFLATED = b"1.2.840.10008.1.2.1.99"
# Old archives leave out the preamble: a low element of group 2 or 8, then a VR or a short length.
BARE_START = re.compile(rb"[\x02\x08]\0[\0-\x16]\0(UL|OB|UI|CS|[\x02-\x60]\0\0\0)")
MAX_INFLATION, SMALL_BYTES = 50, 2**27
IN_MEMORY_BYTES = 2**19
# Private elements, with the types that anonymisers and archives drop.
PRIVATE = {
    "SiemensBValue": (0x0019_100C, "DS"),
    "GEBValue": (0x0043_1039, "DS"),
    "UnitedImagingBValue": (0x0065_1009, "FD"),
    "PhilipsBValue": (0x2001_1003, "FL"),
}
GROUPS = ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")
MAPPING = "RealWorldValueMappingSequence"

# pydicom warns of each irregular value, and quotes it. The values that we use are checked here.
warnings.filterwarnings("ignore", module="pydicom")


class Header(NamedTuple):
    """The elements that apply to one frame: its own, then its file's."""

    elements: Mapping[Any, Any]  # by tag, as pydicom holds them

    def values(self, keyword: str) -> tuple[Any, ...]:
        """The values of a standard element or of one in PRIVATE; none if it is absent or empty."""
        tag, vr = _entry(keyword)
        element = self.elements.get(tag)
        if element is None or element.value is None:
            return ()
        if element.VR not in (None, "UN", "OB"):
            vr = element.VR
        if not isinstance(element.value, bytes):
            return _as_tuple(element.value)
        is_implicit = getattr(element, "is_implicit_VR", True) or element.VR == "UN"
        is_little = getattr(element, "is_little_endian", True)
        convert = _convert.__wrapped__ if vr == "SQ" else _convert
        return convert(tag, vr, element.value, is_implicit, is_little)

    def text(self, keyword: str) -> str:
        return "\\".join(map(str, self.values(keyword))).strip("\0 ")

    def numbers(self, keyword: str) -> tuple[float, ...]:
        return tuple(float(value) for value in self.values(keyword) if value != "")

    def number(self, keyword: str, default: float = 0.0) -> float:
        return next(iter(self.numbers(keyword)), default)

    def items(self, keyword: str) -> list["Header"]:
        """The items of a sequence."""
        return [Header(dict(item.items())) for item in self.values(keyword)]


class File(NamedTuple):
    headers: list[Header]  # one for each frame that the file describes
    storage_class: str
    is_compressed: bool
    pixel_bytes: int | None  # None if it has no pixels
    plain_offset: int | None  # of its pixels, if they lie there as little-endian integers


def read_file(path: Path, keywords: tuple[str, ...] | None = None) -> File | None:
    """Read all but the pixels. None if the file is not DICOM; raises if it is, and is broken.

    Args:
        path: Any file.
        keywords: The top-level elements to keep, or None for all.
    """
    found: list[tuple[int, str | None, int]] = []

    def is_pixels(tag: int, vr: str | None, length: int) -> bool:
        if tag in PIXEL_DATA:
            found.append((tag, vr, length))
        return bool(found)

    with path.open("rb") as file:
        start = file.read(1024)
        if start[128:132] != b"DICM" and not BARE_START.match(start):
            return None
        from pca_jax.data.images.dicom.library import pydicom

        size = path.stat().st_size
        if DEFLATED in start:
            _check_inflation(file, size)
        file.seek(0)
        # pydicom asks for its position at every element, which is far quicker in memory.
        source = io.BytesIO(file.read()) if size <= IN_MEMORY_BYTES else file
        tags = None if keywords is None else _tags(keywords)
        dataset = pydicom.filereader.read_partial(source, is_pixels, force=True, specific_tags=tags)
        stopped_at = source.tell()
    meta = Header(dict(dataset.file_meta.items()))
    if dataset.preamble is not None and not meta.text("TransferSyntaxUID"):
        raise EOFError
    tag, vr, length = found[0] if found else (0, None, None)
    is_plain = tag == INTEGER_PIXELS and meta.text("TransferSyntaxUID") in PLAIN_SYNTAXES
    return File(
        _frame_headers(Header(dict(dataset.items()))),
        meta.text("MediaStorageSOPClassUID"),
        length == UNDEFINED_LENGTH,
        length,
        stopped_at + (12 if vr else 8) if is_plain else None,  # past the element's tag and length
    )


def _frame_headers(top: Header) -> list[Header]:
    shared, own = ([_lift(group) for group in top.values(name)] for name in GROUPS)
    if not shared and not own:
        return [top]
    return [Header(ChainMap(group, *shared[:1], top.elements)) for group in own or [{}]]  # type: ignore[arg-type]


def _lift(group: "Dataset") -> dict[Any, Any]:
    """A functional group's elements beside its sequences' own, where a plain file has them.

    Private sequences stay closed, as Philips repeats standard elements there with other values.
    """
    elements = dict(group.items())
    for tag in list(elements):
        if not tag.is_private and group[tag].VR == "SQ" and group[tag].value:
            elements |= dict(group[tag].value[0].items())
    return elements


def _check_inflation(file: BinaryIO, size: int) -> None:
    """pydicom inflates a deflated file whole, however large it turns out to be."""
    from pydicom.filereader import read_dataset, read_preamble

    file.seek(0)
    read_preamble(file, force=True)
    read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    inflater, room = zlib.decompressobj(-zlib.MAX_WBITS), max(SMALL_BYTES, MAX_INFLATION * size)
    while block := file.read(2**12):
        if (room := room - len(inflater.decompress(block))) < 0:
            raise Unusable("unpacks to far more than any image holds. Export it again.")


@functools.cache
def _tags(keywords: tuple[str, ...]) -> list[Any]:
    return [_entry(keyword)[0] for keyword in (*keywords, *PRIVATE, *GROUPS)]


@functools.cache
def _entry(keyword: str) -> tuple[int, str]:
    from pydicom.datadict import dictionary_VR, keyword_dict

    return PRIVATE.get(keyword) or (keyword_dict[keyword], dictionary_VR(keyword)[:2])  # "US or SS"


@functools.lru_cache(maxsize=4096)
def _convert(tag: int, vr: str, value: bytes, is_implicit: bool, is_little: bool) -> tuple:
    """Converting takes longer than reading, and a series' files repeat nearly every value."""
    from pydicom.dataelem import RawDataElement
    from pydicom.tag import Tag
    from pydicom.values import convert_value

    raw = RawDataElement(Tag(tag), vr, len(value), value, 0, is_implicit, is_little)
    return _as_tuple(convert_value(vr, raw))


def _as_tuple(value: Any) -> tuple:
    if value is None or value == "":
        return ()
    return tuple(value) if isinstance(value, MutableSequence) else (value,)
