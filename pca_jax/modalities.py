"""What is known of each kind of image. Other modules ask its record, and never test its name."""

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

    def show(self, level: float) -> str:
        return f"{level * self.unit:.3g} {self.base_unit}"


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


KNOWN = {
    one.name: one
    for one in (
        Modality("t2", "T2", "t2", suspicious=-1, is_default=True, is_reference=True),
        Modality(
            "adc",
            "ADC",
            "adc",
            Quantity(1e-3, "mm²/s", (1e-3, 1e-6, 1.0, 1e6), (0.2, 4.0), 5.0, 0.15),
            suspicious=-1,
            is_default=True,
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
        Modality("dwi", "DWI", "dwi", suspicious=1),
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
        name=name, title=name, quantity=None, is_default=False, is_reference=False
    )


def title_of(name: str) -> str:
    return modality_of(name).title
