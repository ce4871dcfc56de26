"""A table's zone and clinical columns as numbers."""

import math
import re
from collections.abc import Sequence

from pca_jax.data.cohort import Cohort, Lesion
from pca_jax.data.listing import Entry, Listing
from pca_jax.data.tables import cells
from pca_jax.errors import InputError

ZONE = "zone"
# The short forms include PI-RADS's sectors, such as PZpl.
ZONES = {
    "PZ": r"PZ ?(A|P|PL|PM)?|PERIPHERAL( ZONE)?",
    "TZ": r"TZ ?[AP]?|TRANSITION(AL)?( ZONE)?",
    "AS": r"AS|AFS|AFMS|(ANTERIOR )?(FIBROMUSCULAR )?STROMA",
    "CZ": r"CZ|CENTRAL ZONE",
    "SV": r"SV|SEMINAL VESICLES?",
}


def tidy_zone(text: str) -> str:
    """One spelling for each zone or pair of zones, such as PZ or PZ/TZ."""

    def short(part: str) -> str:
        words = re.sub(r"[\s_-]+", " ", part.strip())
        return next((zone for zone, form in ZONES.items() if re.fullmatch(form, words)), words)

    if cells.is_blank(text):
        return ""
    return "/".join(sorted({short(part) for part in re.split(r"[/+,&]", cells.keyword(text))}))


def cell(lesion: Lesion | Entry, column: str) -> str:
    """What the table says of a lesion; blank if nothing."""
    text = str(lesion.size_mm or "") if column == "size_mm" else lesion.covariates.get(column, "")
    return "" if cells.is_blank(text) else text


def is_given(lesions: Sequence[Lesion | Entry], column: str) -> bool:
    return any(cell(lesion, column) for lesion in lesions)


def as_numbers(lesion: Lesion | Entry, column: str) -> list[float]:
    """A lesion's share in each of `ZONES`, or another column's one value. NaN if it is blank."""
    text = cell(lesion, column)
    if not text:
        return [math.nan] * (len(ZONES) if column == ZONE else 1)
    if column != ZONE:
        return [cells.number_or_truth(text, column)]
    parts = text.split("/")
    if not ZONES.keys() >= set(parts):
        raise InputError(
            f"zone is {text!r}. Write {', '.join(ZONES)} or a pair such as PZ/TZ, or leave the "
            "zone out with --covariates= (blank)."
        )
    return [parts.count(zone) / len(parts) for zone in ZONES]


def require_covariates(cohort: Cohort, columns: Sequence[str]) -> None:
    if lacking := [column for column in columns if not is_given(cohort.lesions, column)]:
        present = sorted({name for one in cohort.lesions for name in one.covariates})
        raise InputError(
            f"The model needs {lacking[0]}, but no lesion in {cohort.source} has one (its other "
            f"columns: {', '.join(present) or 'none'}). Add that column, or train without it in "
            "--covariates."
        )


def check_covariates(listing: Listing, columns: Sequence[str]) -> None:
    for entry in listing.entries:
        for column in map(cells.column_name, columns):
            with entry.collecting_problems():
                as_numbers(entry, column)
