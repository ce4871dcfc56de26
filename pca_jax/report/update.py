"""The page of an update: the model before and after, and one trained afresh."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from pca_jax.evaluation.doubts import exclusion_warnings
from pca_jax.evaluation.update import AFRESH, AFTER, BEFORE, Update
from pca_jax.files import write_json
from pca_jax.modalities import title_of
from pca_jax.plotting import BLUE, ORANGE, OURS
from pca_jax.report import REPORT_FILES
from pca_jax.report.csv_files import write_csv
from pca_jax.report.exhibits import Table, write_figure, write_table
from pca_jax.report.page import write_page
from pca_jax.report.risk_figures import calibration_axes, score_bins
from pca_jax.stages import thresholds_of
from pca_jax.storage.run_folder import writing
from pca_jax.wording import listed

TITLES = {BEFORE: "Before the update", AFTER: "After the update", AFRESH: "Trained afresh"}
LESIONS_PER_BIN, MOST_BINS = 15, 8  # fewer than in a report, since an update has few lesions


@writing("predictions.csv", *REPORT_FILES)
def write_update_report(update: Update, folder: str | Path) -> Path:
    """Write an update's held-out scores, metrics, tables and page, and return the page's path.

    Args:
        update: From `evaluate_update`.
        folder: Where `predictions.csv`, `metrics.json`, `figures/`, `tables/` and `report.html` go.
    """
    folder, figures = Path(folder), {}
    write_json(folder / "metrics.json", update.metrics)
    if update.predictions:
        scores = pd.concat(update.predictions, names=["model"]).reset_index("model")
        write_csv(folder / "predictions.csv", scores)
        figures["calibration"] = write_figure(folder, "calibration", _calibration_figure(update))
    excluded = [
        {"Patient": one.patient, "Lesion": one.lesion, "Reason": one.reason}
        for one in update.cohort.excluded
    ]
    tables = {
        "models": _models(update),
        "coefficients": _coefficients(update),
        "excluded": Table(excluded),
    }
    write_page(
        page := folder / "report.html",
        "update.html",
        update=update,
        warnings=update_warnings(update),
        tables={name: write_table(folder, name, one) for name, one in tables.items() if one.rows},
        figures=figures,
    )
    return page


def update_warnings(update: Update) -> list[str]:
    old, new = update.old, update.model
    warnings = exclusion_warnings(update.cohort)
    if new.synthetic:
        warnings.append(
            "The model has learned from the phantom, so it means nothing on real scans."
        )
    if not update.predictions:
        warnings.append(
            "A class has too few patients to cross-validate, so nothing shows that this helps."
        )
    if dropped := [
        title_of(k) for k in old.settings.modalities if k not in new.settings.modalities
    ]:
        warnings.append(
            f"The new model does not read {listed(dropped)}, as too few of the site's lesions have "
            "it to adapt that part."
        )
    if not thresholds_of(new.head):
        warnings.append(
            "The site has too few patients with a significant lesion to support a threshold, so "
            "the new model gives scores but no calls."
        )
    return warnings


def _models(update: Update) -> Table:
    rows = []
    for name in update.predictions:
        found, calibration = update.metrics[name], update.metrics[name]["calibration"]
        rows.append(
            {
                "Model": TITLES[name],
                "Brier score": found["brier"],
                "After minus this": found.get("brier_difference"),
                "AUC": found["auc"],
                "Mean score": calibration["mean_score"],
                "Calibration slope": calibration["slope"],
            }
        )
    return Table(rows, {"Brier score": ".3f", "After minus this": "+.3f"})


def _coefficients(update: Update) -> Table:
    if not (coefficients := update.old.recipe().head.coefficients):
        return Table([])
    before = {row["term"]: row["coefficient"] for row in coefficients(update.old.head)}
    rows = [
        {
            "Term": row["term"],
            "Unit": row["unit"],
            "Centre": row["centre"],
            "Scale": row["scale"],
            "Coefficient": row["coefficient"],
            # The intercepts belong to different centres.
            "Before": None if row["term"] == "Intercept" else before.get(row["term"]),
        }
        for row in coefficients(update.model.head)
    ]
    return Table(rows, {"Centre": ".3g", "Scale": ".3g"})


def _calibration_figure(update: Update) -> Figure:
    figure, axes = calibration_axes()
    styles = {BEFORE: {"color": ORANGE}, AFTER: OURS, AFRESH: {"color": BLUE}}
    for name, table in update.predictions.items():
        bins = score_bins(table, len(update.cohort) // LESIONS_PER_BIN, MOST_BINS)
        axes.plot(
            bins["score"].mean(), bins["label"].mean(), "o-", label=TITLES[name], **styles[name]
        )
    axes.legend(frameon=False)
    return figure
