"""What is known of each kind of image. Other modules ask its record, and never test its name."""

import math
import re
from typing import NamedTuple


class Quantity(NamedTuple):
    """The physical unit of a map, and how far its level near a lesion can stray."""

    unit: float  # of crops, in terms of `base_unit`
    base_unit: str  # in which users declare theirs
    usual_units: tuple[float, ...]  # far enough apart for the values to tell which one is meant
    plausible: tuple[float, float]  # a cohort's level, in `unit`
    spread: float  # no patient's level differs from a cohort's by this factor
    patient_sd: float  # of the logarithm of the level, between patients of one site

    def likeliest_unit(self, stored: float) -> float:
        """The usual unit in which a typical stored value comes nearest to `unit`."""
        level = stored or 1.0
        return min(self.usual_units, key=lambda one: abs(math.log(level * one / self.unit)))

    def show(self, level: float) -> str:
        return f"{level * self.unit:.3g} {self.base_unit}"


class SeriesRule(NamedTuple):
    """How a DICOM series is known. The patterns are searched for in lower-case words."""

    name: str  # in its description,
    name_unless: str = "(?!)"  # which counts only without this in its image type or description
    image_type: str = ""
    never: str = "(?!)"  # in either, this marks another kind of image
    spin_echo_ms: tuple[float, float] | None = None  # a spin echo with such an echo time is one
    lowest_b_value: float = 0  # if set, any image with a b-value is one, and the highest is meant
    is_diffusion_map: bool = False  # so it may lie inside the series that it was made from
    is_plain_axial: bool = False  # another plane or fat suppression makes it another image


class Modality(NamedTuple):
    name: str  # its column in a lesion table
    title: str
    kind: str = ""  # the name of the known modality that it is, or is a variant of
    quantity: Quantity | None = None  # without one, crops are divided by their level
    suspicious: int = 0  # -1 if cancer is dark in it, 1 if bright, 0 if that is not known
    heavy_tailed: bool = False  # so it is compressed before it is averaged or standardised
    scale_varies: bool = False  # between the programs that make the map, whatever its unit
    is_default: bool = False  # it is used whenever the data has it
    is_reference: bool = False  # its axes are the lesion's
    series: SeriesRule | None = None  # without one, a series must be named in the table


_OTHER_DIFFUSION_MAPS = r"\b(e ?adc|(?<!mono )exp(onential)?|fa|colfa|tensor|kurtosis)\b"
_T2_SERIES = SeriesRule(
    name=r"(?<!\d)t2(?!\d)",
    never=r"\b(loc|locali[sz]er|scout|survey|map|mapping|star|stir|flair|tirm)\b",
    spin_echo_ms=(80, 250),
    is_plain_axial=True,
)
_ADC_SERIES = SeriesRule(
    name=r"adc\b|apparent diffusion",
    name_unless=r"tracew|calc bval|^original \w+ diffusion",
    image_type=r"adc\b",
    never=_OTHER_DIFFUSION_MAPS,
    is_diffusion_map=True,
)
_DWI_SERIES = SeriesRule(
    name=r"dwi\b|\b(diff|dw\b|tracew?\b|calc bval|b ?\d{3,4}\b)",
    name_unless=_T2_SERIES.name,
    image_type="diffusion",
    never=_OTHER_DIFFUSION_MAPS,
    lowest_b_value=600,
)


KNOWN = {
    one.name: one
    for one in (
        Modality(
            "t2", "T2", "t2", suspicious=-1, is_default=True, is_reference=True, series=_T2_SERIES
        ),
        Modality(
            "adc",
            "ADC",
            "adc",
            Quantity(1e-3, "mm²/s", (1e-3, 1e-6, 1.0, 1e6), (0.2, 4.0), 5.0, 0.15),
            suspicious=-1,
            is_default=True,
            series=_ADC_SERIES,
        ),
        Modality(
            "ktrans",
            "Ktrans",
            "ktrans",
            Quantity(1.0, "/min", (1.0,), (0.01, 10.0), 20.0, 0.8),
            suspicious=1,
            heavy_tailed=True,
            scale_varies=True,
            is_default=True,
        ),
        Modality("dwi", "DWI", "dwi", suspicious=1, series=_DWI_SERIES),
    )
}
DEFAULT_MODALITIES = tuple(name for name, one in KNOWN.items() if one.is_default)
PHYSICAL = {name: one.quantity for name, one in KNOWN.items() if one.quantity}


def modality_of(name: str) -> Modality:
    """The record of an image column. One such as `ktrans_scaled` is Ktrans without a unit."""
    if name in KNOWN:
        return KNOWN[name]
    kinds = [word for word in re.split(r"[\W_]+", name) if word in KNOWN]
    if len(kinds) != 1:
        return Modality(name, name)
    return KNOWN[kinds[0]]._replace(
        name=name, title=name, quantity=None, is_default=False, is_reference=False, series=None
    )


def title_of(name: str) -> str:
    return modality_of(name).title
