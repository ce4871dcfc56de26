"""The text of one cell: names, numbers and paths as people write them."""

import math
import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from pca_jax.errors import InputError

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_WHOLE = re.compile(r"(\d+)[.,]0+")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
# Such as "<0.1", "12%" or "0.15 ng/ml": not usable, and yet no category.
_QUANTITY = re.compile(r"[<>≤≥~+-]? ?(\d*[.,]\d+.*|\d+ ?(%|[mn][lmg].*|cc|y|yrs?|years))")
_SIGNS = str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}\N{FULLWIDTH HYPHEN-MINUS}\N{FULLWIDTH FULL STOP}", "---."
)
_QUOTES = "\"'\N{LEFT DOUBLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}"
_INVISIBLE = "\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}\u200e\u202a\u202c\0"
_NO_VALUE = {"", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "-", "\N{EN DASH}", "."}
TRUTHS = {"true": 1, "yes": 1, "y": 1, "false": 0, "no": 0, "n": 0}


def escape(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def clean(text: str) -> str:
    """A cell without the space around it, and without the apostrophe that `escape` added."""
    text = text.strip().strip(_INVISIBLE)
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def unquoted(text: str) -> str:
    """Windows puts quotation marks around a path that it copies."""
    return text[1:-1] if len(text) > 2 and text[0] in _QUOTES and text[-1] in _QUOTES else text


def column_name(text: str) -> str:
    return re.sub(r"[\s\-]+", "_", text.strip().lower())


def is_blank(text: str) -> bool:
    return text.lower() in _NO_VALUE


def with_decimal_point(text: str) -> str:
    """A number in its usual spelling; other text as it is."""
    plain = text if text.isascii() else text.translate(_SIGNS)
    return plain.replace(",", ".") if _NUMBER.fullmatch(plain) else text


def whole(text: str) -> str:
    """2 for 2.0, which is how a column of whole numbers with a gap often gets saved."""
    return match[1] if (match := _WHOLE.fullmatch(text)) else text


def tidy_number(text: str) -> str:
    return whole(text if text.isascii() and "," not in text else with_decimal_point(text))


def keyword(text: str) -> str:
    return unicodedata.normalize("NFKC", text).upper().rstrip(".")


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(with_decimal_point(text)))


def are_plain_numbers(texts: Iterable[str]) -> bool:
    """A quick test, for thousands of columns, that each cell is blank or needs no tidying."""
    try:
        return all(map(math.isfinite, map(float, filter(None, texts))))
    except ValueError:
        return False


def is_meant_as_number(text: str) -> bool:
    return is_number(text) or text.lower() in TRUTHS or bool(_QUANTITY.fullmatch(text))


def number(text: str, column: str) -> float:
    plain = with_decimal_point(text)
    if not _NUMBER.fullmatch(plain) or not math.isfinite(float(plain)):
        raise InputError(f"{column} is {_shown(text)}. Write a plain number, such as 12.5.")
    return float(plain)


def number_or_truth(text: str, column: str) -> float:
    return TRUTHS[text.lower()] if text.lower() in TRUTHS else number(text, column)


def path_in(folder: Path, text: str) -> Path:
    """A path relative to a table, with either separator and either spelling of accents."""
    portable = text.replace("\\", "/")
    for spelling in (text, *(unicodedata.normalize(form, portable) for form in ("NFC", "NFD"))):
        # Names on disk are UTF-8 even where the locale is ASCII.
        path = folder / os.path.expanduser(os.fsdecode(spelling.encode(errors="surrogateescape")))  # noqa: PTH111
        if os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a long name)
            return path.parent.resolve() / path.name
    raise InputError(f"{folder / portable} does not exist. Paths are relative to the table.")


def path_text(path: Path) -> str:
    """What a table says to name a path, whatever the locale."""
    return os.fsencode(path).decode(errors="replace")


def _shown(text: str) -> str:
    return repr(text) if text else "blank"
