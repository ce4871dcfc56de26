"""The report of a study."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from pca_jax.evaluation.doubts import doubts, exclusion_warnings
from pca_jax.evaluation.study import Study
from pca_jax.plotting import BLUE, panels
from pca_jax.report import REPORT_FILES
from pca_jax.report.exhibits import Table, plain
from pca_jax.report.results import write_results
from pca_jax.storage.run_folder import writing
from pca_jax.wording import listed


@writing(*REPORT_FILES)
def write_study_report(study: Study, folder: str | Path) -> Path:
    """Write a study's metrics, figures, tables and page, and return the page's path.

    Args:
        study: From `sweep`.
        folder: Where `metrics.json`, `figures/`, `tables/` and `report.html` go.
    """
    figures = {"settings": _settings_figure(study.trials, study.varied)} if study.varied else {}
    tables = {"selection": _selection(study), "trials": _trials(study)}
    doubted = doubts(study.cohort, study.folds, study.predictions, study.metrics)
    warnings = [*exclusion_warnings(study.cohort), *doubted]
    return write_results(Path(folder), "study.html", study, tables, figures, warnings=warnings)


def _selection(study: Study) -> Table:
    found = study.metrics
    chosen = listed(f"trial {number}" for number in found["trial_chosen_by_fold"])
    nested = f"Each fold is scored by the trial that did best without it ({chosen})."
    optimistic = (
        f"The best trial, number {found['best_trial']}, is scored on the folds that chose it. Its "
        "settings are in best.flags."
    )
    rows = [
        {"Figure": "Nested", "AUC": found["auc"], "How": f"{nested} Report this one."},
        {"Figure": "Optimistic", "AUC": found["optimistic_auc"], "How": optimistic},
    ]
    return Table(rows, {"AUC": ".3f"})


def _trials(study: Study) -> Table:
    ranked = study.trials.sort_values("auc", ascending=False, kind="stable")
    similarities = [column for column in ranked if column.endswith(".similarity")]
    rows = [
        {
            "Trial": trial["trial"],
            **{name.replace(".", " "): trial[name] for name in study.varied},
            "AUC": {"value": trial["auc"], "low": trial["low"], "high": trial["high"]},
            **{name.replace(".texture.", " "): trial[name] for name in similarities},
            **({"Failure": trial["failure"]} if trial["failure"] else {}),
        }
        for trial in ranked.to_dict("records")
    ]
    return Table(rows, {"AUC": ".3f"} | {name.replace(".", " "): "g" for name in study.varied})


def _settings_figure(trials: pd.DataFrame, varied: Sequence[str]) -> Figure:
    """Each trial's AUC against each setting."""
    figure, grid = panels(len(varied), 2.8)
    finished = trials.dropna(subset="auc")
    for axes, name in zip(grid, varied, strict=True):
        values = finished[name]
        if values.nunique() <= 8 or not pd.api.types.is_numeric_dtype(values):
            values = values.sort_values().astype(str).map(plain)
            axes.tick_params(axis="x", labelrotation=30)
        elif 0 < values.min() <= values.max() / 10:
            axes.set_xscale("log")
        axes.scatter(values, finished["auc"][values.index], color=BLUE, alpha=0.7)
        axes.margins(0.1)
        axes.set(xlabel=name, ylabel="AUC")
    return figure
