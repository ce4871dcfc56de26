"""Phrases that messages and reports share."""

from collections.abc import Iterable, Mapping
from typing import Any


def listed(items: Iterable[str]) -> str:
    *first, last = [*items] or ["nothing"]
    return f"{', '.join(first)} and {last}" if first else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def with_interval(estimate: Mapping[str, Any], form: str = ".2f") -> str:
    """An estimate's value, and its interval if it has one."""
    value, low, high = (estimate[part] for part in ("value", "low", "high"))
    if value is None:
        return "undefined"
    interval = "no interval" if low is None else f"95% interval {low:{form}} to {high:{form}}"
    return f"{value:{form}} ({interval})"
