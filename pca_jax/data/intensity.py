"""Intensities: arbitrary gain is divided out, and physical values are brought to one unit."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pca_jax.data.cohort import Cohort
from pca_jax.data.listing import Entry, Listing
from pca_jax.data.volume import Point, Volume
from pca_jax.errors import InputError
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
        stored = _middle(undeclared)
        misfits = np.abs(np.log(stored * np.array(quantity.usual_units) / quantity.unit))
        declared = quantity.usual_units[misfits.argmin()]
        listing.remarks.append(
            f"{title_of(modality)} is read in units of {declared:g} {quantity.base_unit}, "
            f"as its typical stored value is {stored:.4g}."
        )
    scaled = [level * entry.units.setdefault(modality, declared) for entry, level in levels]
    if not _is_absolute(modality, is_scale_free):
        return
    scaled = [level / quantity.unit for level in scaled]
    typical = _middle(scaled)
    if not low <= typical <= high:
        listing.problems.append(
            f"{title_of(modality)} is typically {quantity.show(typical)} near the lesions, but "
            f"tissue has {quantity.show(low)} to {quantity.show(high)}. {_remedy(modality)} If the "
            "images have no physical unit, give their column another name and list it in "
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


def typical_values(cohort: Cohort, is_scale_free: bool = False) -> dict[str, float]:
    """For each map whose scale matters to a recipe, the cohort's median level around lesions."""
    typical = {
        modality: _middle(
            one.levels.get(modality, 0) for one in cohort.lesions if modality not in one.missing
        )
        for modality in cohort.modalities
        if _is_absolute(modality, is_scale_free)
    }
    return {modality: level for modality, level in typical.items() if level}


def require_same_scale(cohort: Cohort, typical: Mapping[str, float]) -> None:
    """Refuse a cohort whose physical values are far from a model's `typical_values`."""
    # Many patients' median strays less than one patient's, down to what sites really differ by.
    narrowing = max(len(set(cohort.patients)) ** -0.25, 0.5)
    faults = [
        f"{title_of(modality)} in {cohort.source} is typically "
        f"{PHYSICAL[modality].show(level)}, but the model was trained on "
        f"{PHYSICAL[modality].show(typical[modality])}, so their units seem to differ. "
        + _remedy(modality)
        for modality, level in typical_values(cohort).items()
        if modality in typical
        and _factor(level, typical[modality]) > PHYSICAL[modality].spread ** narrowing
    ]
    if faults:
        raise InputError("\n".join(faults))


def _is_absolute(modality: str, is_scale_free: bool) -> bool:
    return modality in PHYSICAL and not (is_scale_free and modality_of(modality).scale_varies)


def _remedy(modality: str) -> str:
    return (
        f"Give the unit of a stored value, in {PHYSICAL[modality].base_unit}, with "
        f"--cohort.{modality}_unit or in a column {modality}_unit."
    )


def positive_median(values: np.ndarray) -> float:
    positive = values[values > 0]
    return float(np.median(positive)) if positive.size else 0.0


def _middle(levels: Iterable[float]) -> float:
    """A median that is one of the values, so that it never falls between two units."""
    positive = sorted(level for level in levels if level > 0)
    return positive[len(positive) // 2] if positive else 0.0


def _factor(one: float, other: float) -> float:
    return max(one / other, other / one) if one and other else np.inf
