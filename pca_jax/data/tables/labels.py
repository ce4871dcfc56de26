"""Each lesion's outcome, from words, grade groups, Gleason scores or any other graded column."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from pca_jax.data.listing import Listing
from pca_jax.data.tables import cells
from pca_jax.data.tables.columns import known_name
from pca_jax.data.tables.covariates import RANGES, check_codes, within_range
from pca_jax.data.tables.sheet import Row
from pca_jax.errors import InputError
from pca_jax.settings import CohortSettings

# The lowest grades that are clinically significant. Both stand for Gleason 3+4.
USUAL_CUTS = {"ggg": 2, "gleason": 7}
# These patterns are matched against a cell's letters and digits alone, in lower case.
BENIGN = r"benign|normal|neg(ative)?|no[nt]?(cancer|pca|tumou?r|malignan(t|cy))|bph|prostatitis"
CANCER = r"malignant|cancer|pca|tumou?r"
SIGNIFICANT = r"cspca?|(clinically)?significant"
INSIGNIFICANT = rf"(no|non|not|n)({SIGNIFICANT})|(ci|is|ns|incs)pca|(clinically)?insignificant"

Scale = Callable[[str, str], float]


def read_labels(
    table: Path | str, rows: list[Row], listing: Listing, settings: CohortSettings
) -> str:
    """Give each entry its label, or None where that is blank, and return the label's column."""
    columns = rows[0].cells
    column = cells.column_name(settings.label_column)
    column = column if column in columns else known_name(column)
    if column and column not in columns:
        listing.problems.append(
            f"{table} has no {column} for --cohort.label_column. It has: {', '.join(columns)}."
        )
    column = column or ("ggg" if "ggg" in columns and "label" not in columns else "label")
    given = [
        (entry, text)
        for row, entry in zip(rows, listing.entries, strict=True)
        if not row.misfit and not cells.is_blank(text := row.cells.get(column, ""))
    ]
    if not given:
        listing.remarks.append(
            "The table has no labels. If one of its columns holds the outcome, name that column "
            "with --cohort.label_column."
        )
        return column
    texts = [text for _, text in given]
    cut = settings.positive_from or USUAL_CUTS.get(column, 0)
    scale = _scale_of(column, cut, texts) if cut else _yes_or_no
    if cut:
        listing.remarks.append(f"A lesion is positive if its {column} is {cut:g} or more.")
    values = []
    for entry, text in given:
        with entry.collecting_problems():
            values.append((entry, value := scale(text, column)))
            entry.label = int(value >= (cut or 1))
    check_codes(column, values)
    if fault := _contradiction(scale, cut, texts):
        listing.problems.append(f"The column {column} of {table} {fault}")
    return column


def _scale_of(column: str, cut: float, texts: Sequence[str]) -> Scale:
    """The scale that a column's name says, or else the one that its cut and most values fit."""
    if column in RANGES:
        return within_range
    words = set(re.split(r"[\W_]+", column))
    if words & {"ggg", "gg", "isup"} or "grade_group" in column:
        return _grade_group
    if words & {"gleason", "gs"}:
        return _gleason
    guess = _gleason if cut > 5 else _grade_group
    is_graded = bool(words & {"label", "grade", "score", "histology", "pathology"})
    fits = sum(_value(guess, text) is not None for text in texts) >= len(texts) / 2
    return guess if (is_graded and fits and cut <= 10) or "+" in "".join(texts) else cells.number


def _contradiction(scale: Scale, cut: float, texts: Sequence[str]) -> str:
    if scale is _yes_or_no and all(
        any(_says(words, text) for text in texts)
        for words in (CANCER, f"{SIGNIFICANT}|{INSIGNIFICANT}")
    ):
        return (
            "calls some lesions cancer and others significant or insignificant, so it is not "
            "clear which are positive. Write 1 for the positive lesions and 0 for the others."
        )
    if scale is _gleason and not 5 < cut <= 10:
        return f"holds Gleason scores, so --cohort.positive_from must be 6 to 10, not {cut:g}."
    if scale is _grade_group and cut > 5:
        return f"holds grade groups, so --cohort.positive_from must be 1 to 5, not {cut:g}."
    if scale is _gleason and 0 < max(_value(scale, text) or 0 for text in texts) <= 5:
        return "has no Gleason score above 5. If it holds grade groups, name it ggg."
    return ""


def _yes_or_no(text: str, column: str) -> float:
    if (plain := cells.tidy_number(text).lower()) in ("0", "1"):
        return int(plain)
    if plain in cells.TRUTHS:
        return cells.TRUTHS[plain]
    if _says(f"{BENIGN}|{INSIGNIFICANT}", text):
        return 0
    if _says(f"pos(itive)?|{CANCER}|{SIGNIFICANT}", text):
        return 1
    raise InputError(
        f"{column} is {text!r}. Write 1 or 0, yes or no, or positive or negative, and leave the "
        "cell blank if the outcome is not known. For grades, give the lowest positive one with "
        "--cohort.positive_from."
    )


def _grade_group(text: str, column: str) -> float:
    if _says(BENIGN, text):
        return 0
    plain = cells.tidy_number(text).lower()
    if group := re.fullmatch(r"(?:isup|ggg?|grade|group|\s)*([0-5])", plain):
        return int(group[1])
    raise InputError(
        f"{column} is {text!r}, but a grade group is 1 to 5, or 0 for benign. Leave the cell blank "
        "if it is not known. Gleason scores belong in a column gleason, with "
        "--cohort.label_column=gleason."
    )


def _gleason(text: str, column: str) -> float:
    plain = re.sub(r"^(gleason( score)?|gs):?|\s", "", cells.tidy_number(text).lower())
    if _says(BENIGN, text) or re.fullmatch(r"0|0\+0(=0)?", plain):
        return 0
    # The two patterns, their sum, or both if they agree: 3+4, 7, 7a, 3+4=7 or 7 (3+4).
    scores = set()
    for part in filter(None, re.split(r"[=()]", plain)):
        if re.fullmatch(r"[1-5]\+[1-5]", part):
            scores.add(int(part[0]) + int(part[2]))
        else:
            scores.add(int(part.rstrip("ab")) if re.fullmatch(r"[2-9]|10|7[ab]", part) else 0)
    if len(scores) == 1 and 0 not in scores:
        return scores.pop()
    raise InputError(
        f"{column} is {text!r}, which is not a Gleason score. Write 3+4, 7 or benign, or leave "
        "the cell blank if it is not known."
    )


def _says(words: str, text: str) -> bool:
    return bool(re.fullmatch(words, re.sub(r"[\W_]+", "", text.lower())))


def _value(scale: Scale, text: str) -> float | None:
    try:
        return scale(text, "")
    except InputError:
        return None
