"""What an evaluation leaves in its folder: metrics, figures, tables and `report.html`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from pca_jax.evaluation.result import Evaluation
from pca_jax.evaluation.study import Study
from pca_jax.files import write_json
from pca_jax.report import REPORT_FILES, rank_figures, risk_figures
from pca_jax.report.characteristics import characteristics
from pca_jax.report.checklists import checklists
from pca_jax.report.cohort_tables import cohort_tables
from pca_jax.report.csv_files import write_csv
from pca_jax.report.exhibits import Table, write_figure, write_table
from pca_jax.report.fit_figures import fit_charts
from pca_jax.report.flow import flow_figure
from pca_jax.report.methods import methods_paragraph
from pca_jax.report.misses import worst_misses
from pca_jax.report.model_tables import model_tables
from pca_jax.report.page import write_page
from pca_jax.report.radiologist_tables import radiologist_tables
from pca_jax.report.score_tables import CELL, score_tables
from pca_jax.storage.run_folder import writing


@writing(*REPORT_FILES)
def write_report(evaluation: Evaluation, folder: str | Path) -> Path:
    """Write an evaluation's metrics, figures, tables and page, and return the page's path.

    Args:
        evaluation: From `evaluate`, or the `validation` of a prediction.
        folder: Where `metrics.json`, `figures/`, `tables/` and `report.html` go.
    """
    folder, others = Path(folder), evaluation.others
    tables = {
        **score_tables(evaluation),
        **radiologist_tables(evaluation.metrics, evaluation.name),
        **model_tables(evaluation.metrics),
        **checklists(evaluation),
    }
    charts = fit_charts(evaluation)
    rivals = {**others.get("recipes", {}), **others["baselines"]}
    figures = {
        "roc": rank_figures.roc_figure(evaluation, rivals, is_main=True),
        "precision_recall": rank_figures.precision_recall_figure(evaluation),
        "calibration": risk_figures.calibration_figure(evaluation),
        "decision_curve": risk_figures.decision_figure(evaluation),
        "biopsies": risk_figures.biopsy_figure(evaluation),
        **{name: chart.figure for name, chart in charts.items()},
    }
    if evaluation.metrics.get("learning_curve"):
        figures["learning_curve"] = rank_figures.learning_curve_figure(evaluation)
    tables["misses"], pictures = worst_misses(evaluation)
    if pictures:
        figures["misses"] = pictures
    parts = {
        name.removesuffix(f"{CELL}all"): table
        for name, table in others.get("comparisons", {}).items()
        if (CELL not in name or name.endswith(f"{CELL}all"))
        and not table.equals(evaluation.predictions)
    }
    if parts:
        figures["roc_parts"] = rank_figures.roc_figure(evaluation, parts)
    if scored := {name: one for kind in others.values() for name, one in kind.items()}:
        scores = pd.concat(scored, names=["model"]).reset_index("model")
        write_csv(folder / "tables" / "other_predictions.csv", scores)
    return write_results(
        folder,
        "report.html",
        evaluation,
        tables,
        figures,
        methods=methods_paragraph(evaluation),
        warnings=evaluation.warnings,
        charts={name: chart.caption for name, chart in charts.items()},
    )


def write_results(
    folder: Path,
    template: str,
    result: Evaluation | Study,
    tables: Mapping[str, Table],
    figures: Mapping[str, Figure],
    **context: Any,
) -> Path:
    write_json(folder / "metrics.json", result.metrics)
    about = result.cohort, result.folds
    tables = {
        **tables,
        **cohort_tables(*about),
        "characteristics": characteristics(*about, result.metrics),
    }
    figures = {**figures, "flow": flow_figure(*about)}
    write_page(
        page := folder / "report.html",
        template,
        result=result,
        tested=result.predictions.drop_duplicates(["patient", "lesion"]),
        tables={name: write_table(folder, name, one) for name, one in tables.items() if one.rows},
        figures={name: write_figure(folder, name, one) for name, one in figures.items()},
        **context,
    )
    return page
