"""Which modality a header describes, by the rules in the modalities' records."""

import functools
import re
from typing import NamedTuple

from pca_jax.data.images.dicom.header import Header
from pca_jax.modalities import KNOWN

# The more specific rule is tried first: a map's header repeats that of the series behind it.
RULES = dict(
    sorted(
        ((name, one.series) for name, one in KNOWN.items() if one.series),
        key=lambda pair: (not pair[1].is_diffusion_map, not pair[1].lowest_b_value),
    )
)
ROLES = tuple(name for name in KNOWN if name in RULES)
DIFFUSION = next(name for name, rule in RULES.items() if rule.lowest_b_value)
SUPPRESSION = ("ScanOptions", "SpectrallySelectedSuppression")
KEYWORDS = (
    *("Modality", "Manufacturer", "ImageType", "SeriesDescription", "ProtocolName"),
    *("ScanningSequence", "SequenceName", "EchoTime", "RepetitionTime"),
    *("InversionTime", "DiffusionBValue", *SUPPRESSION),
)
B_VALUES = {
    "": "DiffusionBValue",
    "philips": "PhilipsBValue",
    "siemens": "SiemensBValue",
    r"^ge": "GEBValue",
    r"^uih|united imaging": "UnitedImagingBValue",
}
GE_B_VALUE_OFFSET = 10**9
MAX_B_VALUE = 50_000
FAT_NULL_MS = (100, 300)  # inversion times at which fat gives no signal, as in STIR
LOW_B_VALUE = 200  # a usual ADC map starts from this b-value or a lower one

_FAT_IN_HEADER = re.compile(r"\b(fs|sfs|we|w|f|water|fat|op|opp phase|out phase)\b")
_FAT_IN_NAME = re.compile(
    r"(?<!no )(?<!non )(?<!without )(?<!w o )(?<!wo )(\b|(?<=t2)|(?<=t2w)|(?<=tse))"
    r"(fs(t2w?)?|fat ?(sat|sup+)\w*|spair|spir|stir|tirm|water|fat|opp|outphase)\b"
    r"|dixon.* [wf]\b"
)


class Kind(NamedTuple):
    role: str = ""  # one of ROLES, or blank
    is_typed: bool = False  # its image type says so, and not just its name
    is_fat_suppressed: bool = False
    skips_low_b: bool = False  # it was computed from high b-values only
    mimics: str = ""  # the role that it only seems to have, as an exponential ADC map does


def kind_of(header: Header, b_value: float | None) -> Kind:
    """What one frame's header says. A T2 image is `t2` in any plane."""
    if header.text("Modality") not in ("MR", "") or header.number("SamplesPerPixel", 1) != 1:
        return Kind()
    is_inverted = "IR" in header.text("ScanningSequence")
    nulls_fat = is_inverted and FAT_NULL_MS[0] <= header.number("InversionTime") <= FAT_NULL_MS[1]
    return _kind(
        header.text("FrameType") or header.text("ImageType"),
        name_of(header),
        "fs" if nulls_fat else " ".join(map(header.text, SUPPRESSION)),
        header.text("SequenceName"),
        bool(b_value),
        _spin_echo_ms(header),
    )


def name_of(header: Header) -> str:
    """Free text, which may name a person: for comparing only, never for output."""
    return header.text("SeriesDescription") or header.text("ProtocolName")


def b_value_of(header: Header) -> float | None:
    """In s/mm², from the standard element, the maker's own or the sequence's name."""
    for keyword in _b_value_keywords(header.text("Manufacturer")):
        try:
            b_value = header.number(keyword, -1)
        except Exception:  # anonymisers overwrite private elements with anything
            continue
        if b_value >= 0 and b_value % GE_B_VALUE_OFFSET <= MAX_B_VALUE:
            return b_value % GE_B_VALUE_OFFSET
    named = re.search(r"ep_b(\d+)(?![\d_])", header.text("SequenceName"))
    return float(named[1]) if named else None


def b_value_in(name: str) -> float | None:
    """The highest b-value that a name such as `DWI b1400` mentions."""
    return max(map(float, re.findall(r"\bb ?(\d{3,4}|0)\b", _words(name))), default=None)


def is_diffusion(role: str) -> bool:
    """Whether a role is the diffusion images' or that of a map made from them."""
    return role == DIFFUSION or (role in RULES and RULES[role].is_diffusion_map)


@functools.lru_cache(maxsize=64)
def _b_value_keywords(maker: str) -> list[str]:
    return [keyword for pattern, keyword in B_VALUES.items() if re.search(pattern, maker.lower())]


@functools.lru_cache(maxsize=1024)
def _kind(
    image_type: str, name: str, options: str, sequence: str, has_b: bool, echo_ms: float
) -> Kind:
    image_type, name = _words(image_type), _words(name)
    both = f"{image_type} / {name}"
    is_acquired = has_b and image_type.startswith("original") and "dwi" in name
    fat = _FAT_IN_HEADER.search(f"{image_type} {_words(options)}") or _FAT_IN_NAME.search(name)
    for role, rule in RULES.items():
        is_typed = bool(rule.image_type and re.search(rule.image_type, image_type))
        is_named = bool(re.search(rule.name, name)) and not re.search(rule.name_unless, both)
        is_named = is_named and not (rule.is_diffusion_map and is_acquired)
        is_timed = rule.spin_echo_ms and rule.spin_echo_ms[0] <= echo_ms <= rule.spin_echo_ms[1]
        if is_typed or is_named or is_timed or (has_b and rule.lowest_b_value):
            if re.search(rule.never, both):
                return Kind(is_fat_suppressed=bool(fat), mimics=role)
            lowest = re.search(r"ep_b(\d+)_\d", sequence) or re.search(
                r"\bb ?(\d+) b? ?\d{3}", name
            )
            skips_low_b = "high b" in name or bool(lowest and int(lowest[1]) > LOW_B_VALUE)
            return Kind(role, is_typed, bool(fat), skips_low_b)
    return Kind(is_fat_suppressed=bool(fat))


def _words(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", " ", name.lower().replace("t2*", "t2 star"))


def _spin_echo_ms(header: Header) -> float:
    """The echo time of a plain spin-echo image with a long repetition time, or else 0."""
    sequence = header.text("ScanningSequence")
    if "SE" not in sequence or "EP" in sequence or "IR" in sequence:
        return 0.0
    return header.number("EchoTime") if header.number("RepetitionTime") >= 2000 else 0.0
