"""A lesion table in which everything that was searched for or worked out is spelled out."""

from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from pca_jax.data.listing import Entry
from pca_jax.data.tables.cells import path_text
from pca_jax.data.tables.columns import FRAMES, STUDY_DATE
from pca_jax.modalities import PHYSICAL


def resolved_table(
    entries: Sequence[Entry], folder: Path, without: Collection[str] = ()
) -> pd.DataFrame:
    """One row for each entry, even an excluded one, so that the table gives the same cohort.

    Args:
        entries: The lesions.
        folder: What relative image paths start from.
        without: Covariates to leave out.
    """
    rows = [
        {
            "patient": entry.patient,
            "lesion": entry.lesion,
            "label": entry.label,
            STUDY_DATE: str(pd.Timestamp(entry.study_date).date()) if entry.study_date else None,
            **dict(zip(FRAMES["lps"], entry.centre_lps or (), strict=False)),
            "size_mm": entry.size_mm,
            **{name: text for name, text in entry.covariates.items() if name not in without},
            **{f"{name}_unit": entry.units.get(name) for name in PHYSICAL},
            **{name: path_text(folder.absolute() / one.path) for name, one in entry.images.items()},
            **entry.cells,
            "mask_label": entry.mask_label or None,
        }
        for entry in entries
    ]
    return pd.DataFrame(rows).astype({"label": "Int64"}).dropna(axis="columns", how="all")
