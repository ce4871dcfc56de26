"""A table's zone and clinical columns, as numbers or as categories."""

import fnmatch
import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pca_jax.data.cohort import Cohort, Lesion
from pca_jax.data.listing import Entry, Listing
from pca_jax.data.tables import cells
from pca_jax.data.tables.columns import known_name
from pca_jax.errors import InputError

ZONE, SITE = "zone", "site"
# The short forms include PI-RADS's sectors, such as PZpl.
ZONES = {
    "PZ": r"PZ ?(A|P|PL|PM)?|PERIPHERAL( ZONE)?",
    "TZ": r"TZ ?[AP]?|TRANSITION(AL)?( ZONE)?",
    "AS": r"AS|AFS|AFMS|(FIBRO ?MUSCULAR )?STROMA",
    "CZ": r"CZ|CENTRAL ZONE",
    "SV": r"SV|SEMINAL VESICLES?",
}
# Where in its zone a lesion lies, which no recipe uses.
POSITION = re.compile(
    r"\b([RL]T?|RIGHT|LEFT|BILATERAL|BOTH|BASE|BASAL|MID(DLE| ?GLAND|LINE)?|APEX|APICAL|"
    r"ANT(ERIOR)?|POST(ERIOR)?|(ANTERO|POSTERO)?(LATERAL|MEDIAL))\b|\b[RL](?=[PTC]Z)"
)
CODES_FOR_BLANK = (-9999, -999, -99, 99, 999, 9999)
NEVER_BY_WILDCARD = ("ggg", "gleason", "fold")  # they would give the outcome away


class Range(NamedTuple):
    low: float
    high: float
    is_whole: bool = False


RANGES = {
    "pirads": Range(1, 5, is_whole=True),
    "psa_density": Range(0, 50),
    "psa": Range(0, 9000),
    "age": Range(10, 120),
    "prostate_volume": Range(1, 900),
}


def tidy(column: str, text: str) -> str:
    """One spelling for each value of a column."""
    if column == "pirads":
        text = re.sub(r"(?i)^pi[\s_-]?rads\s*", "", text)
    return tidy_zone(text) if column == ZONE else cells.tidy_number(text)


def tidy_zone(text: str) -> str:
    """One spelling for each zone or pair of zones, such as PZ for "left PZpl" or PZ/TZ."""
    if cells.is_blank(text):
        return ""
    rest = POSITION.sub(" ", re.sub(r"[\W_]+", " ", cells.keyword(text)))
    found = []
    for zone, form in ZONES.items():
        rest, count = re.subn(rf"\b({form})\b", " ", rest)
        found += [zone] * bool(count)
    is_understood = found and set(rest.split()) <= {"AND"}
    return "/".join(sorted(found)) if is_understood else cells.keyword(text)


def cell(lesion: Lesion | Entry, column: str) -> str:
    """What the table says of a lesion; blank if nothing."""
    column = column if column in lesion.covariates else known_name(column)
    text = str(lesion.size_mm or "") if column == "size_mm" else lesion.covariates.get(column, "")
    return "" if cells.is_blank(text) else text


def is_given(lesions: Sequence[Lesion | Entry], column: str) -> bool:
    return any(cell(lesion, column) for lesion in lesions)


def is_category(lesions: Sequence[Lesion | Entry], column: str) -> bool:
    """Whether a column holds names. A few words among numbers are mistakes, not categories."""
    if column == ZONE or column in RANGES:
        return False
    return column == SITE or is_mostly_text(cell(lesion, column) for lesion in lesions)


def is_mostly_text(texts: Iterable[str]) -> bool:
    are_numbers = [cells.is_meant_as_number(text) for text in texts if not cells.is_blank(text)]
    return sum(are_numbers) < len(are_numbers) / 2


def as_numbers(lesion: Lesion | Entry, column: str) -> list[float]:
    """A lesion's share in each of `ZONES`, or another column's one value. NaN if it is blank."""
    text = cell(lesion, column)
    if not text:
        return [math.nan] * (len(ZONES) if column == ZONE else 1)
    if column in RANGES:
        return [within_range(text, column)]
    if column != ZONE:
        return [cells.number_or_truth(text, column)]
    parts = text.split("/")
    if not ZONES.keys() >= set(parts):
        raise InputError(
            f"zone is {text!r}. Write {', '.join(ZONES)} or a pair such as PZ/TZ, or leave the "
            "zone out with --covariates= (blank)."
        )
    return [parts.count(zone) / len(parts) for zone in ZONES]


def matching(patterns: Sequence[str], columns: Iterable[str]) -> tuple[str, ...]:
    """The columns that names such as "PSA density" or `original_*` stand for."""
    present, found = dict.fromkeys(columns), []
    for pattern in map(cells.column_name, patterns):
        if "*" in pattern:
            found += [
                one for one in fnmatch.filter(present, pattern) if one not in NEVER_BY_WILDCARD
            ]
        else:
            found.append(pattern if pattern in present else known_name(pattern))
    return tuple(dict.fromkeys(found))


def expand_covariates(patterns: Sequence[str], cohort: Cohort) -> tuple[str, ...]:
    """The cohort's own names for what --covariates lists, with each wildcard spelled out."""
    columns = columns_of(cohort.lesions)
    for pattern in (pattern for pattern in patterns if not matching([pattern], columns)):
        raise InputError(
            f"No column of {cohort.source} matches {pattern} in --covariates. "
            f"It has: {abridged(columns)}."
        )
    return matching(patterns, columns)


def require_covariates(cohort: Cohort, columns: Sequence[str]) -> None:
    if lacking := [column for column in columns if not is_given(cohort.lesions, column)]:
        raise InputError(
            f"The model needs {lacking[0]}, but no lesion in {cohort.source} has one (its other "
            f"columns: {abridged(sorted(columns_of(cohort.lesions)))}). Add that column, or train "
            "without it in --covariates."
        )


def check_covariates(listing: Listing, patterns: Sequence[str]) -> None:
    """The columns in use must be readable, and no number may lie outside its column's range."""
    entries = listing.entries
    used, features = matching(patterns, columns_of(entries)), set(listing.features)
    for column in dict.fromkeys([*used, *RANGES]):
        is_checked = column in features and column not in RANGES
        if is_checked or is_category(entries, column):
            continue
        values = []
        for entry in entries:
            if column in used or cells.is_number(cell(entry, column)):
                with entry.collecting_problems():
                    values += [(entry, value) for value in as_numbers(entry, column)]
        check_codes(column, values)


def columns_of(lesions: Sequence[Lesion | Entry]) -> list[str]:
    return list(dict.fromkeys(name for one in lesions for name in one.covariates))


def abridged(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return (", ".join(names[:most]) or "none") + more


def within_range(text: str, column: str) -> float:
    value, (low, high, is_whole) = cells.number(text, column), RANGES[column]
    if not low <= value <= high or (is_whole and not value.is_integer()):
        raise InputError(
            f"{column} is {text}, but must be a {'whole ' * is_whole}number from {low:g} to "
            f"{high:g}. Leave the cell blank if the value is not known."
        )
    return value


def check_codes(column: str, values: Sequence[tuple[Entry, float]]) -> None:
    """A number such as -99, far from all the others, is a code for a value that is not known."""
    others = [value for _, value in values if value not in CODES_FOR_BLANK and value == value]
    is_graded = column not in RANGES and all(value == round(value) for value in others)
    for entry, value in values if others else ():
        if value == 99 and not is_graded:  # a PSA can be 99 among far lower ones
            continue
        if value in CODES_FOR_BLANK and (value < 0 <= min(others) or value > 5 * max(others) > 0):
            entry.problems.append(
                f"{column} is {value:g}, which looks like a code for a value that is not known. "
                "Leave the cell blank."
            )
