"""What `metrics.json` holds, from tables of patient, lesion, label, repeat, fold and score."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pca_jax.data.cohort import Cohort
from pca_jax.data.tables.covariates import ZONE, cell
from pca_jax.evaluation import delong, metrics
from pca_jax.evaluation.resampling import Bootstrap, Estimate, Weights, estimate
from pca_jax.stages import BOUNDARY

ROW = ["patient", "lesion", "repeat"]
SUBGROUPS = (ZONE, "site")
RATES = ("sensitivity", "specificity", "ppv", "npv", "spared")


def resampled(
    measure: Callable[..., np.ndarray], table: pd.DataFrame, bootstrap: Bootstrap
) -> np.ndarray:
    def statistic(rows: pd.DataFrame, weights: Weights) -> np.ndarray:
        return measure(rows["label"].to_numpy(), rows["score"].to_numpy(), weights)

    return bootstrap.run(table, statistic)


def pooled_auc(table: pd.DataFrame, bootstrap: Bootstrap) -> Estimate:
    """Each repeat's out-of-fold scores pooled, then averaged over repeats."""
    return estimate(resampled(metrics.weighted_auc, table, bootstrap))


def by_patient(table: pd.DataFrame) -> pd.DataFrame:
    """A patient has the highest label and score of their lesions."""
    return table.groupby(["patient", "repeat"], as_index=False)[["label", "score"]].max()


def summarise(
    table: pd.DataFrame, thresholds: pd.DataFrame, cohort: Cohort, bootstrap: Bootstrap
) -> dict[str, Any]:
    """`thresholds` has a column an operating point, with the value that each row's model chose."""
    patients = by_patient(table)
    return {
        **_group(table, bootstrap),
        "brier": estimate(resampled(metrics.brier, table, bootstrap)),
        "average_precision": estimate(resampled(metrics.average_precision, table, bootstrap)),
        "calibration": metrics.calibration(table["label"].to_numpy(), table["score"].to_numpy()),
        "fold_mean": _fold_means(table),
        "patient_level": _group(patients.assign(lesion=""), bootstrap),
        "subgroups": {
            column: groups
            for column in SUBGROUPS
            if (groups := _subgroups(table, column, cohort, bootstrap))
        },
        "operating_points": {
            name: _operating_point(table, thresholds[name], bootstrap) for name in thresholds
        },
        "synthetic": cohort.synthetic,
    }


def compare(table: pd.DataFrame, other: pd.DataFrame, bootstrap: Bootstrap) -> dict[str, Any]:
    """Another model's figures, and `table`'s AUC less its own, on the lesions that it scored.

    If its scores are raw measurements, a column `probability` gives their fitted risks, or NaN.
    """
    shared = table.merge(other[ROW])
    ours, theirs = (resampled(metrics.weighted_auc, one, bootstrap) for one in (shared, other))
    risks = other.assign(score=other.get("probability", other["score"]))
    return {
        "auc": estimate(theirs),
        "count": _count(other),
        "brier": estimate(resampled(metrics.brier, risks, bootstrap)),
        "fold_mean": {} if "probability" in other else _fold_means(other),
        "difference": estimate(ours - theirs),
        "delong_p": delong.p_value(shared, other),
    }


def _count(table: pd.DataFrame) -> int:
    return len(table.drop_duplicates(["patient", "lesion"]))


def _group(table: pd.DataFrame, bootstrap: Bootstrap) -> dict[str, Any]:
    return {
        "auc": pooled_auc(table, bootstrap),
        "count": _count(table),
        "significant": _count(table[table["label"] == 1]),
    }


def _subgroups(
    table: pd.DataFrame, column: str, cohort: Cohort, bootstrap: Bootstrap
) -> dict[str, Any]:
    names = {(one.patient, one.lesion): cell(one, column) or None for one in cohort.lesions}
    groups = pd.Series(map(names.get, zip(table["patient"], table["lesion"], strict=True)))
    return {name: _group(rows, bootstrap) for name, rows in table.groupby(groups.to_numpy())}


def _operating_point(
    table: pd.DataFrame, thresholds: pd.Series, bootstrap: Bootstrap
) -> dict[str, Any]:
    def rates(labels: np.ndarray, called: np.ndarray, weights: Weights) -> np.ndarray:
        found = metrics.confusion_rates(labels, called, weights)
        return np.column_stack([found[name] for name in RATES])

    def estimates(calls: pd.DataFrame) -> dict[str, Estimate]:
        # Counts are pooled over repeats, as one of them may call nothing positive.
        values = resampled(rates, calls.assign(repeat=1), bootstrap)
        return dict(zip(RATES, map(estimate, values.T), strict=True))

    calls = table.assign(score=table["score"] >= thresholds)
    return {
        "threshold": {"least": thresholds.min().item(), "greatest": thresholds.max().item()},
        "lesion": estimates(calls),
        "patient": estimates(by_patient(calls)),
    }


def _fold_means(table: pd.DataFrame) -> dict[str, float]:
    def of_fold(rows: pd.DataFrame) -> dict[str, float]:
        labels, scores = rows["label"].to_numpy(), rows["score"].to_numpy()
        with np.errstate(invalid="ignore"):
            rates = metrics.confusion_rates(labels, scores >= BOUNDARY, np.ones((1, len(rows))))
        shown = {name: rates[name].item() for name in ("accuracy", "sensitivity", "specificity")}
        return {"auc": metrics.auc(labels, scores)} | shown

    folds = pd.DataFrame(of_fold(rows) for _, rows in table.groupby(["repeat", "fold"]))
    return folds.mean().dropna().to_dict()
