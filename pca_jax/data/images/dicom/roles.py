"""What kind of image a header describes, across Siemens, Philips and GE."""

import functools
import re
import struct

import numpy as np

from pca_jax.data.images.dicom.tags import Tags, numbers, text

ROLES = ("t2", "adc", "dwi")
GE_B_VALUE_OFFSET = 10**9

_EXPONENTIAL = re.compile(r"\b(e ?adc|exp|exponential)\b")
_ADC = re.compile(r"adc\b|apparent diffusion")
_DIFFUSION = re.compile(r"dwi\b|\b(diff|dw\b|tracew?\b|calc bval|b ?\d{3,4}\b)")
_NOT_TRACE = re.compile(r"\b(fa|colfa|tensor|kurtosis)\b")
_T2 = re.compile(r"(?<!\d)t2(?!\d)")
_NOT_PLAIN_T2 = re.compile(
    r"\b(loc|locali[sz]er|scout|survey|map|mapping|star|fs|fatsat|spair|spir|stir|flair|tirm)\b"
)


def role_of(tags: Tags, b_value: float) -> str:
    """One of ROLES, or blank. A T2 image is `t2` in any plane."""
    return _role(
        text(tags, "Modality"),
        text(tags, "FrameType") or text(tags, "ImageType"),
        name_of(tags),
        b_value > 0,
        _is_t2_weighted(tags),
    )


def name_of(tags: Tags) -> str:
    """Free text, which may name a person: for comparing only, never for output."""
    return text(tags, "SeriesDescription") or text(tags, "ProtocolName")


def b_value_of(tags: Tags, byte_order: str) -> float:
    """In s/mm², from the standard element, the maker's own or the sequence's name; else 0."""
    maker = text(tags, "Manufacturer").lower()
    try:
        if tags.get("DiffusionBValue"):
            return struct.unpack(byte_order + "d", tags["DiffusionBValue"])[0]
        if "philips" in maker and tags.get("PhilipsBValue"):
            return struct.unpack(byte_order + "f", tags["PhilipsBValue"])[0]
        if "siemens" in maker and (values := numbers(tags, "SiemensBValue")):
            return values[0]
        if maker.startswith("ge") and (values := numbers(tags, "GEBValue")):
            return values[0] % GE_B_VALUE_OFFSET
    except (ValueError, struct.error):
        pass  # anonymisers overwrite private elements
    named = re.search(r"ep_b(\d+)(?![\d_])", text(tags, "SequenceName"))
    return float(named[1]) if named else 0.0


def b_value_in(name: str) -> float:
    """The highest b-value that a name such as `DWI b1400` mentions."""
    return max(map(float, re.findall(r"\bb ?(\d{3,4})\b", _words(name))), default=0.0)


def is_axial(normal: np.ndarray) -> bool:
    return bool(np.abs(normal).argmax() == 2)


@functools.lru_cache(maxsize=1024)
def _role(modality: str, image_type: str, name: str, has_b: bool, is_t2_weighted: bool) -> str:
    kind, name = _words(image_type), _words(name)
    both = f"{kind} {name}"
    if modality not in ("MR", "") or _EXPONENTIAL.search(both) or _NOT_TRACE.search(both):
        return ""
    if _ADC.search(kind) or (_ADC.search(name) and not re.search("tracew|calc bval", both)):
        return "adc"
    if has_b or "diffusion" in kind or (_DIFFUSION.search(name) and not _T2.search(name)):
        return "dwi"
    if (_T2.search(name) or is_t2_weighted) and not _NOT_PLAIN_T2.search(both):
        return "t2"
    return ""


def _words(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", " ", name.lower().replace("t2*", "t2 star"))


def _is_t2_weighted(tags: Tags) -> bool:
    sequence = text(tags, "ScanningSequence")
    if "SE" not in sequence or "EP" in sequence or "IR" in sequence:
        return False
    echo_ms, repetition_ms = (
        max(numbers(tags, k), default=0) for k in ("EchoTime", "RepetitionTime")
    )
    return 80 <= echo_ms <= 250 and repetition_ms >= 2000
