"""What `metrics.json` holds, from tables of patient, lesion, label, repeat, fold and score."""

from typing import Any

import numpy as np
import pandas as pd

from pca_jax.data.cohort import Cohort
from pca_jax.data.tables.covariates import SITE, ZONE, cell
from pca_jax.evaluation import delong, metrics
from pca_jax.evaluation.calibration import calibration_of
from pca_jax.evaluation.decisions import by_patient, lesion_count, operating_point
from pca_jax.evaluation.intervals import Estimate, class_sizes, from_spread
from pca_jax.evaluation.ranking import auc_of, average_precision_of, paired_aucs
from pca_jax.evaluation.resampling import Bootstrap, Resampled, Weights
from pca_jax.stages import BOUNDARY

ROW = ["patient", "lesion", "repeat"]
FOLD = "fold"


def summarise(
    table: pd.DataFrame, thresholds: pd.DataFrame, cohort: Cohort, bootstrap: Bootstrap
) -> dict[str, Any]:
    """`thresholds` has a column for each operating point, with each row's threshold or NaN."""
    columns = {name: column_of(table, cohort, name) for name in (ZONE, SITE)}
    is_within_folds = FOLD in bootstrap.within and table[FOLD].nunique() > 1
    if is_within_folds and not table[FOLD].eq(columns[SITE]).all():
        columns[FOLD] = table[FOLD]
    subgroups = {
        column: {k: group_summary(rows, bootstrap) for k, rows in table.groupby(cells) if k}
        for column, cells in columns.items()
        if cells.ne("").any()
    }
    return {
        **group_summary(table, bootstrap),
        **within_sites(table, cohort, bootstrap),
        "ranked_within_folds": is_within_folds,
        "brier": brier_of(table, bootstrap),
        "average_precision": average_precision_of(table, bootstrap),
        "calibration": calibration_of(table),
        "fold_mean": _fold_means(table),
        "patient_level": group_summary(by_patient(table), bootstrap),
        "subgroups": subgroups,
        "operating_points": {
            name: operating_point(table, thresholds[name], bootstrap)
            for name in thresholds.dropna(axis=1, how="all")
        },
        "synthetic": cohort.synthetic,
    }


def within_sites(table: pd.DataFrame, cohort: Cohort, bootstrap: Bootstrap) -> dict[str, Estimate]:
    """The AUC over pairs of lesions from one site, if there are several sites."""
    sites = column_of(table, cohort, SITE)
    if sites[sites != ""].nunique() < 2:
        return {}
    by_site = bootstrap._replace(within=(*bootstrap.within, SITE))
    return {"within_site_auc": auc_of(table.assign(site=sites), by_site)}


def compare(table: pd.DataFrame, other: pd.DataFrame, bootstrap: Bootstrap) -> dict[str, Any]:
    """Another model's figures, and `table`'s less its own, on the lesions that both scored.

    If its scores are raw measurements, a column `probability` gives their fitted risks, or NaN.
    """
    table, other = table.merge(other[ROW]), other.merge(table[ROW])
    auc, difference = paired_aucs(table, other, bootstrap)
    risks = other.assign(score=other.get("probability", other["score"]))
    ours, theirs = (_briers(one, bootstrap) for one in (table, risks))
    patients = class_sizes(other).min()
    return {
        "auc": auc,
        "count": lesion_count(other),
        "brier": from_spread(theirs, patients, least=0),
        "fold_mean": {} if "probability" in other else _fold_means(other),
        "difference": difference,
        "brier_difference": from_spread(ours - theirs, patients),
        "delong_p": delong.p_value(table, other, bootstrap),
    }


def brier_of(table: pd.DataFrame, bootstrap: Bootstrap) -> Estimate:
    return from_spread(_briers(table, bootstrap), class_sizes(table).min(), least=0)


def group_summary(table: pd.DataFrame, bootstrap: Bootstrap) -> dict[str, Any]:
    return {
        "auc": auc_of(table, bootstrap),
        "count": lesion_count(table),
        "significant": lesion_count(table[table["label"] == 1]),
    }


def column_of(table: pd.DataFrame, cohort: Cohort, column: str) -> pd.Series:
    """What the lesion table says of each row's lesion; blank if nothing."""
    cells = {(one.patient, one.lesion): cell(one, column) for one in cohort.lesions}
    lesions = zip(table["patient"], table["lesion"], strict=True)
    return pd.Series([cells[lesion] for lesion in lesions], table.index)


def _briers(table: pd.DataFrame, bootstrap: Bootstrap) -> Resampled:
    def brier(rows: pd.DataFrame, weights: Weights) -> np.ndarray:
        return metrics.brier(rows["label"].to_numpy(), rows["score"].to_numpy(), weights)

    return bootstrap.run(table, brier)


def _fold_means(table: pd.DataFrame) -> dict[str, float]:
    def of_fold(rows: pd.DataFrame) -> dict[str, float]:
        labels, scores = rows["label"].to_numpy(), rows["score"].to_numpy()
        with np.errstate(invalid="ignore"):
            rates = metrics.confusion_rates(labels, scores >= BOUNDARY, np.ones((1, len(rows))))
        shown = {name: rates[name].item() for name in ("accuracy", "sensitivity", "specificity")}
        return {"auc": metrics.auc(labels, scores)} | shown

    folds = pd.DataFrame(of_fold(rows) for _, rows in table.groupby(["repeat", FOLD]))
    return folds.mean().dropna().to_dict()
