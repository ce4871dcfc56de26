"""Intensities: arbitrary gain is divided out, and physical values are brought to one unit."""

from collections.abc import Iterable, Sequence

import numpy as np

from pca_jax.data.listing import Entry, Listing
from pca_jax.data.volume import Point, Volume
from pca_jax.modalities import PHYSICAL, modality_of, title_of

LEVEL_RADIUS_MM = 30.0


def level_near(volume: Volume, centre_lps: Point) -> float:
    """The median positive value around a lesion, which the field of view does not change."""
    return positive_median(volume.values_near(centre_lps, LEVEL_RADIUS_MM))


def settle_units(
    listing: Listing,
    levels: Sequence[tuple[Entry, float]],
    modality: str,
    declared: float,
    is_scale_free: bool,
) -> None:
    """Give each entry its unit, and a problem if its scale is implausible or unlike the rest."""
    quantity = PHYSICAL[modality]
    low, high = quantity.plausible
    undeclared = [level for entry, level in levels if modality not in entry.units]
    if undeclared and not declared:
        stored = middle(undeclared)
        declared = quantity.likeliest_unit(stored)
        listing.remarks.append(
            f"{title_of(modality)} is read in units of {declared:g} {quantity.base_unit}, "
            f"as its typical stored value is {stored:.4g}."
        )
    scaled = [level * entry.units.setdefault(modality, declared) for entry, level in levels]
    if is_scale_free and modality_of(modality).scale_varies:
        return
    scaled = [level / quantity.unit for level in scaled]
    typical = middle(scaled)
    if not low <= typical <= high:
        listing.problems.append(
            f"{title_of(modality)} is typically {quantity.show(typical)} near the lesions, but "
            f"tissue has {quantity.show(low)} to {quantity.show(high)}. {unit_remedy(modality)} "
            "If the images have no physical unit, give their column another name and list it in "
            "--modalities."
        )
        return
    for (entry, _), level in zip(levels, scaled, strict=True):
        if _factor(level, typical) > quantity.spread:
            entry.problems.append(
                f"{title_of(modality)} in {entry.images[modality].path} is typically "
                f"{quantity.show(level)}, against {quantity.show(typical)} in the rest of the "
                f"cohort, so its unit seems to differ. Give each row's unit, in "
                f"{quantity.base_unit}, in a column {modality}_unit."
            )


def unit_remedy(modality: str) -> str:
    return (
        f"Give the unit of a stored value, in {PHYSICAL[modality].base_unit}, with "
        f"--cohort.{modality}_unit or in a column {modality}_unit."
    )


def positive_median(values: np.ndarray) -> float:
    positive = values[values > 0]
    return float(np.median(positive)) if positive.size else 0.0


def middle(levels: Iterable[float]) -> float:
    """A median that is one of the values, so that it never falls between two units."""
    positive = sorted(level for level in levels if level > 0)
    return positive[len(positive) // 2] if positive else 0.0


def _factor(one: float, other: float) -> float:
    return max(one / other, other / one) if one and other else np.inf
