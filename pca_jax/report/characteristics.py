"""The table of patients and lesions with which a paper's results begin."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pca_jax.data.cohort import Cohort
from pca_jax.data.tables.covariates import SITE, ZONE, as_numbers, cell
from pca_jax.evaluation.clinical import OF_PATIENT, TITLES, is_readable
from pca_jax.evaluation.splits import Fold
from pca_jax.plotting import CLASSES
from pca_jax.report.exhibits import Table

# Only known columns are described, as any other may hold names or dates.
PATIENT_COLUMNS = {SITE: "Site"} | {name: TITLES[name] for name in OF_PATIENT}
LESION_COLUMNS = {ZONE: "Zone", "pirads": TITLES["pirads"], "size_mm": "Size in mm"}
CATEGORIES = (SITE, ZONE, "pirads")
MOST_SITES = 10  # that get a column each


def characteristics(cohort: Cohort, folds: Sequence[Fold], metrics: Mapping[str, Any]) -> Table:
    """A column for all, each outcome, training and test, and each site."""
    lesions = pd.DataFrame(
        {"patient": cohort.patients, "label": cohort.labels}
        | {name: _values(cohort, name) for name in PATIENT_COLUMNS | LESION_COLUMNS}
    ).dropna(axis=1, how="all")
    groups = {"All": lesions}
    if len(folds) == 1 and len(folds[0].train):
        groups |= {"Training": lesions.iloc[folds[0].train], "Test": lesions.iloc[folds[0].test]}
    if SITE in lesions and 1 < lesions[SITE].nunique() <= MOST_SITES:
        groups |= {f"Site {site}": rows for site, rows in lesions.groupby(SITE)}
    pairs = {name: (_patients(rows), rows) for name, rows in groups.items()}
    whole = pairs["All"]
    by_outcome = {
        name.capitalize(): tuple(one[one["label"] == label] for one in whole)
        for label, name in enumerate(CLASSES)
    }
    columns = {
        name: dict(_describe(pair, whole))
        for name, pair in ({"All": whole} | by_outcome | pairs).items()
    }
    titles = dict.fromkeys(columns["All"])
    if known := metrics.get("training"):
        columns = {"Training": _training(known), "Validation": columns.pop("All"), **columns}
        titles |= columns["Training"]
    rows = [
        {"Characteristic": row} | {name: own.get(row) for name, own in columns.items()}
        for row in titles
    ]
    return Table(rows, across=5)


def _training(known: Mapping[str, Any]) -> dict[str, str]:
    """What a saved model records of its training lesions."""
    zones = {zone: count for zone, count in known.get("zones", {}).items() if zone}
    return {
        "Patients": f"{known['patients']}",
        "Lesions": f"{known['lesions']}",
        "Significant lesions": _share(known["significant"], known["lesions"]),
    } | {f"Zone {zone}": _share(count, sum(zones.values())) for zone, count in zones.items()}


def _values(cohort: Cohort, column: str) -> list[Any]:
    """Numbers where the column has them, and None for a blank."""
    if column not in (SITE, ZONE) and is_readable(cohort, column):
        return [as_numbers(one, column)[0] for one in cohort.lesions]
    return [cell(one, column) or None for one in cohort.lesions]


def _patients(lesions: pd.DataFrame) -> pd.DataFrame:
    """Each patient's first value in each column, and their highest label."""
    grouped = lesions.groupby("patient")
    return grouped.first().assign(label=grouped["label"].max())


def _describe(
    group: Sequence[pd.DataFrame], whole: Sequence[pd.DataFrame]
) -> Iterator[tuple[str, str]]:
    """Each row's title and cell, from a group's patients and lesions and those of the cohort."""
    levels = {"patients": PATIENT_COLUMNS, "lesions": LESION_COLUMNS}
    for (level, titles), rows, everyone in zip(levels.items(), group, whole, strict=True):
        yield level.capitalize(), f"{len(rows)}"
        title = (
            "Significant lesions" if level == "lesions" else "Patients with a significant lesion"
        )
        yield title, _share(rows["label"].sum(), len(rows))
        for name in (name for name in titles if name in rows):
            given, title = rows[name].dropna(), titles[name]
            if name in CATEGORIES or not pd.api.types.is_numeric_dtype(given):
                for value in sorted(everyone[name].dropna().unique()):
                    shown = value if isinstance(value, str) else f"{value:g}"
                    yield f"{title} {shown}", _share(given.eq(value).sum(), len(given))
            elif len(given):
                quartiles = np.percentile(given, [50, 25, 75])
                yield title, "{:.3g} [{:.3g}, {:.3g}]".format(*quartiles)
            if everyone[name].isna().any():
                yield f"{title}, blank", f"{len(rows) - len(given)}"


def _share(count: int, total: int) -> str:
    return f"{count} ({count / total:.0%})" if total else "0"
