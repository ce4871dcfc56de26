"""Removing what a table holds for its readers' eyes: totals, units and thousands separators."""

import re
from collections.abc import Sequence

from pca_jax.data.tables import cells
from pca_jax.data.tables.columns import CENTRE_COLUMNS, is_reserved
from pca_jax.data.tables.sheet import Row

NAMES = ("patient", "lesion")
SUMMARY = re.compile(r"(?i)((grand |sub)?totals?|sum|mean|average|median):?")
UNITS = {
    **dict.fromkeys(("size_mm", *CENTRE_COLUMNS), "mm"),
    "psa": "ng/ml",
    "psa_density": "ng/ml(/cc|/ml|/cm3|/cm³|2|²)?",
    "prostate_volume": "ml|cc|cm3|cm³",
    "age": "y|yrs?|years",
}
# By its separator, a number whose digits are in groups of three.
GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(?P<groups>({mark}\d{{3}})+)(?P<rest>{decimal}\d+)?")
    for mark, decimal in ((r"\,", r"\."), (r"\.", ","), (r"[\s'\u2019]", "[.,]"))
}


def plain_rows(rows: Sequence[Row], remarks: list[str]) -> list[Row]:
    """Rows of lesions, with bare paths and numbers. Each judgement is added to `remarks`."""
    kept = []
    for position, row in enumerate(rows):
        is_extra = SUMMARY.fullmatch(row.cells["patient"]) or (not position and _holds_units(row))
        if is_extra and len(rows) > 1:
            remarks.append(f"{row.where} holds totals or units, so it is not read as a lesion.")
        else:
            kept.append(row._replace(cells={k: _bare(k, text) for k, text in row.cells.items()}))
    kept = kept or list(rows)
    columns = {name: [row.cells[name] for row in kept] for name in kept[0].cells}
    marks = {name: _decimal_marks(texts) for name, texts in columns.items()}
    in_table = set().union(*marks.values())
    for name, texts in columns.items():
        # 1,200 is a thousand and more only among whole numbers, where the table writes 0.5.
        can_group = len(in_table) == 1 and not marks[name]
        # A reserved column may hold a list, such as b_values of 50,400,800.
        if is_reserved(name) or (marks[name] and cells.are_plain_numbers(texts)):
            continue
        plain = [_ungrouped(text, in_table if can_group else set()) for text in texts]
        if plain != texts:
            old, new = next(pair for pair in zip(texts, plain, strict=True) if pair[0] != pair[1])
            remarks.append(f"In the column {name}, a number such as {old} is read as {new}.")
            for row, text in zip(kept, plain, strict=True):
                row.cells[name] = text
    return kept


def _holds_units(row: Row) -> bool:
    texts = [text for text in row.cells.values() if text]
    has_no_name = not row.cells["patient"] or row.cells["patient"][0] in "(["
    return has_no_name and not any(cells.is_number(text) or len(text) > 12 for text in texts)


def _bare(column: str, text: str) -> str:
    if column in UNITS:
        return re.sub(rf"(?i)(?<=\d)\s*({UNITS[column]})$", "", text)
    return text if column in NAMES else cells.unquoted(text)


def _decimal_marks(texts: Sequence[str]) -> set[str]:
    """Those that cannot be thousands separators."""
    return {
        mark
        for mark in ".,"
        if any(
            mark in text and cells.is_number(text) and not GROUPED[f"\\{mark}"].fullmatch(text)
            for text in texts
        )
    }


def _ungrouped(text: str, decimal_marks: set[str]) -> str:
    for separator, pattern in GROUPED.items():
        if number := pattern.fullmatch(text):
            mark = number["groups"][0]
            is_clear = number["rest"] or len(number["groups"]) > 4 or mark not in ".,"
            if is_clear or decimal_marks - {mark}:
                return re.sub(separator, "", text)
    return text
