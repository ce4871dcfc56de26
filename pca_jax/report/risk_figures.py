"""Figures of held-out scores as risks, and of acting on them. Repeats are pooled."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pandas.api.typing import DataFrameGroupBy

from pca_jax.evaluation import metrics
from pca_jax.evaluation.baselines import PIRADS
from pca_jax.evaluation.decisions import by_patient
from pca_jax.evaluation.intervals import share_ends
from pca_jax.evaluation.radiologist import CUTS
from pca_jax.evaluation.ranking import on_one_scale
from pca_jax.evaluation.result import Evaluation
from pca_jax.evaluation.summary import ROW
from pca_jax.plotting import CLASS_COLOURS, GREY, OURS, new_figure
from pca_jax.report.exhibits import plain, unit_square
from pca_jax.report.score_tables import point_title

RISKS = np.linspace(0.02, 0.6, 59)
PATIENTS_SHOWN = 100
LESIONS_PER_BIN, MOST_BINS = 40, 10
EVERY_LESION = "Biopsy every lesion"


def calibration_axes() -> tuple[Figure, Axes]:
    figure, axes = unit_square("Score", "Share of lesions that are significant")
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    return figure, axes


def score_bins(table: pd.DataFrame, wanted: int, most: int) -> DataFrameGroupBy:
    """Rows in equally filled bins, from the lowest scores up. Tied scores share a bin."""
    count = np.clip(wanted, 2, most)
    return table.groupby((table["score"].rank() - 1) * count // len(table))


def calibration_figure(evaluation: Evaluation) -> Figure:
    """Equally filled bins with Clopper and Pearson's intervals, and a tick for each lesion."""
    table = evaluation.predictions
    repeats = table["repeat"].nunique()
    bins = score_bins(table, len(table) // repeats // LESIONS_PER_BIN, MOST_BINS)
    patients = np.array([len(one.drop_duplicates(["patient", "repeat"])) for _, one in bins])
    share, low, high = share_ends(bins["label"].mean().to_numpy()[None], patients / repeats)
    figure, axes = calibration_axes()
    axes.vlines(bins["score"].mean(), low, high, color="black", linewidth=1)
    axes.plot(bins["score"].mean(), share, "o-", **OURS)
    for label, rows in table[table["repeat"] == 1].groupby("label"):
        ticks = rows["score"].round(3).unique()
        axes.plot(ticks, np.full(len(ticks), label), "|", color=CLASS_COLOURS[label], alpha=0.5)
    return figure


def net_benefits(evaluation: Evaluation) -> list[tuple[str, np.ndarray]]:
    """Each strategy's net benefit at `RISKS`, on the lesions that all of them can judge."""
    ours, others = evaluation.predictions, evaluation.others
    rivals = others.get("added_value", {}).items()
    tables = [(evaluation.name, ours), *((k, one) for k, one in rivals if not one.equals(ours))]
    if (rated := others["baselines"].get(PIRADS)) is not None:
        tables += [
            (f"PI-RADS {cut} or more", rated.assign(score=rated["score"] >= cut)) for cut in CUTS
        ]
    tables.append((EVERY_LESION, ours.assign(score=1.0)))
    columns = [one.set_index([*ROW, "label"])["score"] for _, one in tables]
    scores = pd.concat(columns, axis=1, join="inner")
    labels = scores.index.get_level_values("label").to_numpy()
    return [
        (name, metrics.net_benefit(labels, own, RISKS))
        for (name, _), own in zip(tables, scores.to_numpy(float).T, strict=True)
    ]


def decision_figure(evaluation: Evaluation) -> Figure:
    (name, ours), *others, (_, everyone) = net_benefits(evaluation)
    figure = new_figure(4.4, 3.6 + 0.1 * len(others))
    axes = figure.subplots()
    lines = axes.plot(RISKS, ours, **OURS)
    lines += [axes.plot(RISKS, curve, linewidth=1.1)[0] for _, curve in others]
    lines += [*axes.plot(RISKS, everyone, "--", color=GREY), axes.axhline(0, color=GREY)]
    axes.set(xlabel="Risk from which one would biopsy", ylabel="Net benefit per lesion")
    top = max(ours.max(), everyone.max(), 0.01)
    axes.set_ylim(-0.15 * top, 1.15 * top)
    names = map(plain, [name, *dict(others), EVERY_LESION, "Biopsy none"])
    figure.legend(lines, names, loc="outside lower center", ncols=2, fontsize=8, frameon=False)
    return figure


def biopsy_figure(evaluation: Evaluation) -> Figure:
    patients = by_patient(on_one_scale(evaluation.predictions, evaluation.bootstrap))
    labels, scores = patients["label"].to_numpy(), patients["score"].to_numpy()
    false, true = metrics.ranked_counts(labels, scores, np.ones((1, len(labels))))[:, 0]
    per_patient = PATIENTS_SHOWN / len(labels)
    figure = new_figure(4.4, 3.6)
    axes = figure.subplots()
    axes.plot((len(labels) - false - true) * per_patient, (true[-1] - true) * per_patient, **OURS)
    for name, point in evaluation.metrics["operating_points"].items():
        spared, caught = (point["patient"][one]["value"] for one in ("spared", "sensitivity"))
        if caught is not None and not point["without_call"]:  # or it is of other patients
            place = PATIENTS_SHOWN * np.array([spared, (1 - caught) * labels.mean()])
            axes.plot(*place, "o", markersize=8, zorder=4, label=plain(point_title(name)))
    axes.set_xlabel(f"Biopsies avoided per {PATIENTS_SHOWN} patients")
    axes.set_ylabel("Significant cancers missed")
    if len(axes.lines) > 1:
        axes.legend(fontsize="small", frameon=False)
    return figure
