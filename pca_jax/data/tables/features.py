"""Features that were measured elsewhere, such as by PyRadiomics, as columns of a table."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from pca_jax.data.listing import Entry, Listing
from pca_jax.data.tables import cells
from pca_jax.data.tables.columns import is_reserved, known_name
from pca_jax.data.tables.covariates import (
    CODES_FOR_BLANK,
    RANGES,
    abridged,
    cell,
    check_codes,
    columns_of,
    is_mostly_text,
    matching,
)
from pca_jax.data.tables.sheet import Row, read_rows
from pca_jax.data.tables.spelling import plain_rows
from pca_jax.settings import CohortSettings

RADIOMIC = re.compile(r"(^|_)(firstorder|shape|shape2d|glcm|glrlm|glszm|gldm|ngtdm)_")
DIAGNOSTIC = re.compile(r"(^|_)(diagnostics|general_info)_")
# A column with one of these words in its name says who a row is, or what became of the lesion.
NOT_MEASURED = {
    *("id", "uid", "mrn", "accession", "index", "unnamed", "row", "case", "fid", "date"),
    *("fold", "split", "site", "zone", "ijk", "pos", "label", "labels", "outcome", "target"),
    *("class", "truth", "gt", "cspca", "clinsig", "significant", "significance", "malignant"),
    *("cancer", "ggg", "gg", "gs", "gleason", "isup", "grade", "diagnosis", "histology"),
    *("histopathology", "pathology", "malignancy", "benign", "cores", "epe", "recurrence"),
}
CODES = {f"{code}{decimals}" for code in CODES_FOR_BLANK for decimals in ("", ".0")}
MOST_GRADES = 10  # distinct values in a column that could be a grade
FEWEST_TO_JUDGE = 5  # lesions of each class, from which a perfect match is no accident


def join_features(listing: Listing, settings: CohortSettings) -> None:
    """Add the numeric columns of --cohort.features to the lesions that its rows name."""
    path = Path(settings.features).expanduser()
    own_settings = CohortSettings(encoding=settings.encoding)
    rows = read_rows(path, "patient", {"id": "patient"}, own_settings)
    rows = plain_rows(without_diagnostics(rows), listing.remarks)
    pairs = _pair(path, rows, listing)
    taken = {*columns_of(listing.entries), listing.label_column}
    columns = [name for name in rows[0].cells if name not in taken or RADIOMIC.search(name)]
    columns = [name for name in columns if not _is_bookkeeping(name)]
    for entry, row in pairs:
        entry.covariates |= {name: text for name in columns if (text := row.cells[name])}
    adopt_features(listing, columns, path.name)
    if pairs and not listing.features:
        listing.problems.append(f"{path} has no column of numbers to use as a feature.")


def adopt_features(listing: Listing, columns: Iterable[str], table: str) -> None:
    """Take as features those columns that hold measurements."""
    entries, passed_over = listing.entries, []
    for column in columns:
        texts = [entry.covariates.get(column, "") for entry in entries]
        is_plain = cells.are_plain_numbers(texts)
        if all(map(cells.is_blank, texts)) or (not is_plain and is_mostly_text(texts)):
            continue
        if _is_bookkeeping(column) or _gives_itself_away(column, entries):
            passed_over.append(column)
            continue
        listing.features.append(column)
        for entry, text in zip(entries, texts, strict=True):
            if not is_plain and not cells.is_blank(text):
                with entry.collecting_problems():
                    cells.number_or_truth(text, f"{column} in {table}")
        if not (CODES.isdisjoint(texts) or column in RANGES or RADIOMIC.search(column)):
            given = zip(entries, texts, strict=True)
            check_codes(
                column, [(e, cells.number(t, column)) for e, t in given if cells.is_number(t)]
            )
    if passed_over:
        listing.remarks.append(
            f"These columns of {table} look like identifiers or outcomes, so they are not used as "
            f"features: {abridged(passed_over)}. To use one, name it in --covariates."
        )


def choose_features(listing: Listing, covariates: Sequence[str]) -> tuple[str, ...]:
    """Those that --covariates names, or all if it names none of them."""
    named = set(matching(covariates, listing.features))
    chosen = [name for name in listing.features if name in named] or listing.features
    if chosen:
        listing.remarks.append(f"The features ({len(chosen):,}) are {abridged(chosen, most=5)}.")
    return tuple(chosen)


def without_diagnostics(rows: list[Row]) -> list[Row]:
    """PyRadiomics' output, without the columns that record what it read."""
    dropped = {name for name in rows[0].cells if DIAGNOSTIC.search(name)}
    if dropped or ("image" in rows[0].cells and any(map(RADIOMIC.search, rows[0].cells))):
        for row in rows:
            for name in (*dropped, "image", "mask"):
                row.cells.pop(name, None)
    return rows


def _is_bookkeeping(column: str) -> bool:
    if RADIOMIC.search(column):  # one of them is called glcm_Id
        return False
    is_named_so = not NOT_MEASURED.isdisjoint(re.split(r"[\W_]+", column)) or column == "y"
    return is_named_so or is_reserved(known_name(column))


def _gives_itself_away(column: str, entries: Sequence[Entry]) -> bool:
    """Whether a column's values count the rows, repeat the patient, or encode the label."""
    if len(entries) < 2 * FEWEST_TO_JUDGE or RADIOMIC.search(column):
        return False
    texts = [cells.tidy_number(cell(entry, column)).lower() for entry in entries]
    numbers = [int(text) if text.isdecimal() else cells.TRUTHS.get(text) for text in texts]
    given = [(entry, n) for entry, n in zip(entries, numbers, strict=True) if n is not None]
    if len(given) < sum(map(bool, texts)):
        return False
    values = {number for _, number in given}
    if len(values) == len(entries) == max(values) - min(values) + 1 and min(values) <= 1:
        return True
    if all(re.sub(r"\D", "", e.patient).lstrip("0") == str(n).lstrip("0") for e, n in given):
        return True
    negative, positive = ([n for e, n in given if e.label == label] for label in (0, 1))
    if len(values) > MOST_GRADES or min(len(negative), len(positive)) < FEWEST_TO_JUDGE:
        return False
    return max(negative) < min(positive) or max(positive) < min(negative)


def _pair(path: Path, rows: list[Row], listing: Listing) -> list[tuple[Entry, Row]]:
    """Match rows to lesions by patient and lesion, or by patient if the file names no lesions."""
    columns = [name for name in ("patient", "lesion") if name in rows[0].cells]

    def key(patient: str, lesion: str) -> tuple[str, ...]:
        return tuple(map(cells.tidy_number, (patient, lesion)[: len(columns)]))

    unused: dict[tuple[str, ...], Row] = {}
    for row in rows:
        first = unused.setdefault(key(row.cells["patient"], row.cells.get("lesion", "")), row)
        if row.misfit:
            listing.problems.append(f"{row.where}: {row.misfit}")
        elif first is not row:
            listing.problems.append(
                f"{row.where} has the same {' and '.join(columns)} as {first.where}. Give each "
                "lesion one row, with a column lesion and with all images' features side by side."
            )
    counts, pairs = Counter(key(e.patient, e.lesion) for e in listing.entries), []
    for entry in listing.entries:
        own = key(entry.patient, entry.lesion)
        if counts[own] > 1 and "lesion" not in columns:
            entry.problems.append(
                f"patient {entry.patient} has several lesions, but {path} has no column lesion. "
                "Add one."
            )
        elif own in unused:
            pairs.append((entry, unused.pop(own)))
        else:
            entry.problems.append(
                f"{path} has no row for lesion {entry.lesion} of patient {entry.patient}. Add "
                "one with the names spelled the same way, or remove the lesion."
            )
    if unused:
        places = abridged([row.where for row in unused.values()], most=5)
        listing.remarks.append(f"These rows match no lesion, and are not used: {places}.")
    return pairs
