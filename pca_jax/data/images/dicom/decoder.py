"""Decoding a file's pixels with pydicom."""

import faulthandler
import io
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pca_jax.data.images.apart import call_apart
from pca_jax.data.images.common import Unusable

MAX_SECONDS = 300  # for one file
_COMPLAINT = re.compile(rb"corrupt|premature|invalid|bogus", re.IGNORECASE)


class Layout(NamedTuple):
    """Where and how a file keeps uncompressed little-endian integers."""

    offset: int
    bits_allocated: int
    bits_stored: int
    pixel_representation: int


def decode_plain(path: Path, shape: tuple[int, int, int], layout: Layout) -> np.ndarray:
    """Like `decode`, without parsing the header again, which would take most of the time."""
    from pca_jax.data.images.dicom.library import pydicom

    options: dict[str, Any] = {**layout._asdict(), "pixel_keyword": "PixelData"}
    options |= dict(zip(("number_of_frames", "rows", "columns"), shape, strict=True))
    options |= {"samples_per_pixel": 1, "photometric_interpretation": "MONOCHROME2"}
    with path.open("rb") as file:
        file.seek(options.pop("offset"))
        plain = pydicom.pixels.get_decoder(pydicom.uid.ExplicitVRLittleEndian)
        return plain.as_array(file, **options)[0]


def decode(path: Path) -> np.ndarray:
    from pca_jax.data.images.dicom.library import pydicom

    dataset = pydicom.dcmread(io.BytesIO(path.read_bytes()), force=True)
    meta = dataset.file_meta
    meta.TransferSyntaxUID = meta.get("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian)
    with suppress(NotImplementedError):
        if pydicom.pixels.get_decoder(meta.TransferSyntaxUID).is_available:
            return pydicom.pixels.pixel_array(dataset)
    raise Unusable("has a compression that cannot be read here. Export it uncompressed.")


def decode_apart(path: Path) -> np.ndarray:
    """Like `decode`, for compressed files.

    On a damaged one, the libraries behind pydicom may abort the process, or only print a complaint
    and return wrong values. Here both become exceptions.
    """
    values, printed = call_apart(_decode_in_time, path)
    if _COMPLAINT.search(printed):
        raise ValueError("the decoder complained")
    return values


def _decode_in_time(path: Path) -> np.ndarray:
    faulthandler.dump_traceback_later(MAX_SECONDS, exit=True)
    try:
        return decode(path)
    finally:
        faulthandler.cancel_dump_traceback_later()
