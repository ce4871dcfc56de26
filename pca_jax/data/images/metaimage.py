"""MetaImage: .mha, or .mhd beside its data file. ITK's reader accepts damaged data silently."""

import math
from pathlib import Path
from typing import BinaryIO

import numpy as np
from zlib_ng import zlib_ng

from pca_jax.data.images.channels import Channels
from pca_jax.data.images.common import Unusable, affine_of, checked_shape

ELEMENT_TYPES = {
    **{"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8"},
    **{"UCHAR": "u1", "USHORT": "u2", "UINT": "u4", "ULONG": "u4", "ULONG_LONG": "u8"},
    **{"FLOAT": "f4", "DOUBLE": "f8"},
}
SYNONYMS = {
    "Position": "Offset",
    "Origin": "Offset",
    "Rotation": "TransformMatrix",
    "Orientation": "TransformMatrix",
    "ElementByteOrderMSB": "BinaryDataByteOrderMSB",
}
MAX_HEADER_LINES = 10_000


def read(path: Path) -> Channels:
    with path.open("rb") as file:
        header = _read_header(file)
        sizes = header["DimSize"].split()
        channels = int(header.get("ElementNumberOfChannels", 1))
        shape = checked_shape([*map(int, sizes), *([1, channels] if channels > 1 else [])])
        affine = _placement(header, len(sizes))
        name = header["ElementDataFile"]
        if name.startswith("LIST") or "%" in name or not _is_true(header, "BinaryData", "True"):
            raise Unusable("keeps its voxels as text or in several files. Save it as one .mha.")
        if name.upper() == "LOCAL":
            return Channels(_read_values(file, header, shape), affine)
    with (path.parent / name).open("rb") as file:
        try:
            return Channels(_read_values(file, header, shape), affine)
        except (ValueError, zlib_ng.error):  # type: ignore[misc]
            raise Unusable(f"has a damaged or cut data file, {name}. Copy it again.") from None


def b_values(_: Path) -> tuple[float, ...]:
    """The format has no place for them."""
    return ()


def _read_header(file: BinaryIO) -> dict[str, str]:
    header: dict[str, str] = {}
    for _ in range(MAX_HEADER_LINES):
        key, _, value = file.readline(2**16).decode(errors="surrogateescape").partition("=")
        header[SYNONYMS.get(key.strip(), key.strip())] = value.strip()
        if "ElementDataFile" in header:
            break
    return header


def _is_true(header: dict[str, str], key: str, default: str = "False") -> bool:
    return header.get(key, default)[0] in "Tt1"


def _placement(header: dict[str, str], axes: int) -> np.ndarray:
    spacing = header.get("ElementSpacing", header.get("ElementSize"))
    if axes < 3 or spacing is None or "Offset" not in header:
        raise Unusable("does not say where it lies in 3-D. Convert it again from the scan.")
    directions = np.eye(axes)
    if "TransformMatrix" in header:  # one row for each axis
        directions = np.array(header["TransformMatrix"].split(), float).reshape(axes, axes)
    steps = directions.T * np.array(spacing.split(), float)
    return affine_of(steps[:3, :3], np.array(header["Offset"].split(), float)[:3])


def _read_values(file: BinaryIO, header: dict[str, str], shape: tuple[int, ...]) -> np.ndarray:
    order = ">" if _is_true(header, "BinaryDataByteOrderMSB") else "<"
    dtype = np.dtype(order + ELEMENT_TYPES[header["ElementType"].removeprefix("MET_")])
    size = math.prod(shape) * dtype.itemsize
    if (skipped := int(header.get("HeaderSize", 0))) == -1:  # the voxels end the file
        file.seek(-size, 2)
    elif skipped:
        file.seek(skipped)
    if _is_true(header, "CompressedData"):
        inflater = zlib_ng.decompressobj(zlib_ng.MAX_WBITS + 32)  # zlib or gzip
        content = inflater.decompress(file.read(), size + 1)
        if not inflater.eof:
            raise ValueError("the checksum was not reached")
    else:
        content = file.read(size + 1)
    interleaved = int(header.get("ElementNumberOfChannels", 1))
    values = np.frombuffer(content, dtype).reshape((interleaved, *shape[:3], -1), order="F")
    return np.moveaxis(values, 0, 3).reshape(shape, order="F")
