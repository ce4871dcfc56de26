"""The text of one cell: names, numbers, outcomes and paths as people write them."""

import math
import os
import re
import unicodedata
from pathlib import Path

from pca_jax.errors import InputError

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_OUTCOMES = {"true": 1, "yes": 1, "y": 1, "false": 0, "no": 0, "n": 0}
_NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}


def escape(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def column_name(text: str) -> str:
    return re.sub(r"[\s\-]+", "_", text.strip().lower())


def is_blank(text: str) -> bool:
    return text.lower() in _NO_VALUE


def with_decimal_point(text: str) -> str:
    """A number in its usual spelling; other text as it is."""
    plain = text.replace("\N{MINUS SIGN}", "-")
    return plain.replace(",", ".") if _NUMBER.fullmatch(plain) else text


def tidy_number(text: str) -> str:
    """Also 2 for 2.0, which is how a column of whole numbers with a gap often gets saved."""
    return re.sub(r"^(\d+)\.0+$", r"\1", with_decimal_point(text))


def keyword(text: str) -> str:
    return unicodedata.normalize("NFKC", text).upper().rstrip(".")


def number(text: str, column: str) -> float:
    plain = with_decimal_point(text)
    if not _NUMBER.fullmatch(plain) or not math.isfinite(float(plain)):
        raise InputError(f"{column} is {_shown(text)}. Write a plain number, such as 12.5.")
    return float(plain)


def number_or_truth(text: str, column: str) -> float:
    return _OUTCOMES[text.lower()] if text.lower() in _OUTCOMES else number(text, column)


def outcome(text: str, column: str, positive_from: float) -> int:
    """A yes/no cell, or a grade when there is a cut. A Gleason score may be written 3+4."""
    if is_blank(text):
        raise InputError(f"{column} is blank, but other rows have one. Fill it or remove the row.")
    if positive_from:
        patterns = re.fullmatch(r"([1-5]) *\+ *([1-5])", text)
        grade = sum(map(int, patterns.groups())) if patterns else number(text, column)
        return int(grade >= positive_from)
    if text.lower() in _OUTCOMES:
        return _OUTCOMES[text.lower()]
    if re.fullmatch(r"[01]([.,]0+)?", text):
        return int(text[0])
    raise InputError(
        f"{column} is {_shown(text)}. Write 0/1, true/false or yes/no; for grades, give the "
        "lowest positive one with --cohort.positive_from."
    )


def path_in(folder: Path, text: str) -> Path:
    """A path relative to a table, with either separator and either spelling of accents."""
    portable = text.replace("\\", "/")
    for spelling in (text, *(unicodedata.normalize(form, portable) for form in ("NFC", "NFD"))):
        if os.path.exists(folder / spelling):  # noqa: PTH110 (Path.exists raises on a long name)
            return (folder / spelling).parent.resolve() / (folder / spelling).name
    raise InputError(f"{folder / portable} does not exist. Paths are relative to the table.")


def _shown(text: str) -> str:
    return repr(text) if text else "blank"
