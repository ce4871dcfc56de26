"""A column of dates, as people and spreadsheets write them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from pca_jax.data.listing import Entry
from pca_jax.data.tables import cells
from pca_jax.data.tables.columns import STUDY_DATE

EXCEL_EPOCH = datetime(1899, 12, 30)
YEARS = range(1980, 2100)


def read_study_dates(entries: Sequence[Entry], texts: Sequence[str], are_needed: bool) -> None:
    """Give each entry its date. One date such as 25/03/2024 settles the order of all the others.

    An unclear date is a problem only if the dates `are_needed`, to pick exams among DICOM files.
    """
    readings = {text: _readings(text) for text in set(texts) if not cells.is_blank(text)}
    orders = {order for dates in readings.values() if len(dates) == 1 for order in dates}
    for entry, text in zip(entries, texts, strict=True):
        if text not in readings:
            continue
        dates = readings[text]
        if len(dates) > 1 and len(orders) == 1:
            dates = {order: dates[order] for order in orders}
        if len(set(dates.values())) == 1:
            entry.study_date = next(iter(dates.values()))
        elif are_needed:
            fault = "could have the day or the month first" if dates else "is not a whole date"
            entry.problems.append(
                f"{STUDY_DATE} is {text!r}, which {fault}. Write it as year-month-day, such as "
                "2024-01-31."
            )


def _readings(text: str) -> dict[str, str]:
    """The date as YYYYMMDD, under each order of day and month in which it can be read."""
    text = cells.tidy_number(text)
    if re.fullmatch(r"\d{5}(\.\d+)?", text):  # a spreadsheet's count of days
        text = (EXCEL_EPOCH + timedelta(float(text))).isoformat()
    if short := re.match(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)\b", text):
        first, separator, second, year = short.groups()
        dates = {"day": _parse(f"{first}/{second}/{year}", "%d/%m/%Y", "%d/%m/%y")}
        if separator != "." or not dates["day"]:  # with dots, the day comes first
            dates["month"] = _parse(f"{first}/{second}/{year}", "%m/%d/%Y", "%m/%d/%y")
        return {order: date for order, date in dates.items() if date}
    date = _parse_whole(text) if re.match(r"\d{4}|.*[a-zA-Z]{3}", text) else ""
    return {"day": date, "month": date} if date else {}


def _parse(text: str, *formats: str) -> str:
    for one in formats:
        with suppress(ValueError):
            return _compact(datetime.strptime(text, one))
    return ""


def _parse_whole(text: str) -> str:
    """The parser fills in what is left out, which shows when it is offered two different dates."""
    from dateutil.parser import parse

    with suppress(ValueError, OverflowError):
        one, other = (parse(text, default=datetime(2000 + n, n, n), ignoretz=True) for n in (1, 3))
        return _compact(one) if one == other else ""
    return ""


def _compact(date: datetime) -> str:
    return f"{date:%Y%m%d}" if date.year in YEARS else ""
