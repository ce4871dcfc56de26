"""Problems between rows: each would count a lesion twice or put a patient in two folds."""

import math
import re
import unicodedata

from pca_jax.data.listing import Entry, Listing
from pca_jax.data.tables.cells import tidy_number

SAME_PLACE_MM = 0.01


def check_rows(listing: Listing) -> None:
    """Number unnamed lesions, and give a problem to each row that contradicts an earlier one."""
    spellings: dict[str, Entry] = {}
    for patient, entries in listing.by_patient().items():
        if not patient:
            continue
        first = spellings.setdefault(_loosely(patient), entries[0])
        if first is not entries[0]:
            entries[0].problems.append(
                f"patient {patient!r} looks like {first.patient!r} in {first.where}. "
                "Spell one patient one way, or give two patients clearly different names."
            )
        _number_lesions(entries)
        _tell_exams_apart(entries)
        for position, entry in enumerate(entries):
            _compare_with_earlier(entry, entries[:position])


def _loosely(patient: str) -> str:
    """Ignore case and punctuation, except between digits: 1-12 is not 11-2."""
    folded = unicodedata.normalize("NFKC", tidy_number(patient)).casefold()
    return re.sub(r"(?<!\d) | (?!\d)", "", re.sub(r"[\s_.\-]+", " ", folded))


def _number_lesions(entries: list[Entry]) -> None:
    taken = {entry.lesion for entry in entries}
    free = (str(n) for n in range(1, len(entries) + 1) if str(n) not in taken)
    for entry in entries:
        entry.lesion = entry.lesion or next(free)


def _tell_exams_apart(entries: list[Entry]) -> None:
    """A lesion that is followed over several exams gets the exam's date after its name."""
    dates: dict[str, set[str]] = {}
    for entry in entries:
        dates.setdefault(entry.lesion, set()).add(entry.study_date)
    for entry in entries:
        if len(dates[entry.lesion]) > 1 and entry.study_date:
            entry.lesion += f"_{entry.study_date}"


def _compare_with_earlier(entry: Entry, earlier: list[Entry]) -> None:
    if twin := next((other for other in earlier if _is_repeat(entry, other)), None):
        entry.problems.append(
            f"lesion {entry.lesion} of patient {entry.patient} repeats the name or the place of "
            f"{twin.where}. List each lesion once, under a name of its own."
        )
    if earlier and entry.covariates.get("fold") != earlier[0].covariates.get("fold"):
        entry.problems.append(
            f"patient {entry.patient} is in another fold in {earlier[0].where}. "
            "Put all of a patient's lesions in one fold."
        )


def _is_repeat(entry: Entry, other: Entry) -> bool:
    if entry.lesion == other.lesion:
        return True
    if entry.centre_lps is None or other.centre_lps is None:
        return False
    same_place = math.dist(entry.centre_lps, other.centre_lps) < SAME_PLACE_MM
    return same_place and entry.images == other.images
