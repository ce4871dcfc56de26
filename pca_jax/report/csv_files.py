"""Tables that are safe to open in a spreadsheet."""

from pathlib import Path
from typing import Any

import pandas as pd

from pca_jax.data.tables.cells import escape
from pca_jax.files import write_text


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write a table without its index. Text such as `=1+1` gets a leading apostrophe."""
    safe = table.rename(columns=_safe)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = pd.Series(map(_safe, safe[name]), safe.index, dtype=object)
    write_text(path, safe.to_csv(index=False, lineterminator="\n"))


def _safe(value: Any) -> Any:
    return escape(value) if isinstance(value, str) else value
