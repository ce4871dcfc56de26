"""Figures of how well held-out scores order the lesions. Repeats are averaged."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pca_jax.evaluation import metrics
from pca_jax.evaluation.ranking import roc_band, value_of
from pca_jax.evaluation.result import Evaluation, Tables
from pca_jax.plotting import GREY, OURS, new_figure
from pca_jax.report.exhibits import plain, unit_square

RATES = np.linspace(0, 1, 401)
MOST_CURVES_BESIDE_LEGEND = 5


def roc_figure(evaluation: Evaluation, others: Tables, is_main: bool = False) -> Figure:
    """The main one also has the model's band, and the radiologist's operating points."""
    figure, axes = unit_square("1 - specificity", "Sensitivity")
    axes.plot([0, 1], [0, 1], ":", color=GREY)
    bootstrap = evaluation.bootstrap
    curves: list[tuple[Any, str]] = []
    for name, table in [(evaluation.name, evaluation.predictions), *others.items()]:
        area = value_of(metrics.weighted_auc, table, bootstrap)
        if not np.isnan(area):
            curve = value_of(partial(metrics.roc_at, RATES), table, bootstrap)
            style = {"linewidth": 1.1} if curves else OURS
            (line,) = axes.plot([0, *RATES], [0, *curve], **style)
            curves.append((line, plain(f"{name} ({area:.2f})")))
    if is_main:
        _, low, high = roc_band(RATES, evaluation.predictions, bootstrap)
        axes.fill_between(RATES, low, high, color="black", alpha=0.12, linewidth=0)
        points = evaluation.metrics.get("radiologist", {}).get("operating_points", {})
        for marker, (cut, point) in zip("os", points.items(), strict=False):
            rates = {name: one["value"] for name, one in point["lesion"].items()}
            spot = 1 - rates["specificity"], rates["sensitivity"]
            (dot,) = axes.plot(*spot, marker, color="black", markerfacecolor="white", zorder=4)
            curves.append((dot, f"PI-RADS {cut} or more"))
    place: dict[str, Any] = {"loc": "lower right"}
    if len(curves) > MOST_CURVES_BESIDE_LEGEND:
        figure.set_figheight(figure.get_figheight() + 0.1 * len(curves) + 0.3)
        place = {"loc": "upper center", "bbox_to_anchor": (0.45, -0.13), "ncols": 2}
    axes.legend(*zip(*curves, strict=True), title="AUC", fontsize="small", frameon=False, **place)
    return figure


def precision_recall_figure(evaluation: Evaluation) -> Figure:
    scored = evaluation.predictions, evaluation.bootstrap
    figure, axes = unit_square("Recall (sensitivity)", "Precision (PPV)")
    label = f"Average precision {evaluation.metrics['average_precision']['value']:.2f}"
    curve = value_of(partial(metrics.precision_at, RATES[1:]), *scored)
    axes.plot(RATES[1:], curve, label=label, **OURS)
    chance = float(value_of(metrics.prevalence, *scored))
    axes.axhline(chance, linestyle=":", color=GREY, label="Chance")
    axes.legend(loc="lower left", fontsize="small", frameon=False)
    return figure


def learning_curve_figure(evaluation: Evaluation) -> Figure:
    points = evaluation.metrics["learning_curve"]
    sizes = [one["patients"] for one in points]
    value, low, high = np.array([[*one["auc"].values()] for one in points], float).T
    figure = new_figure(4.4, 4.4)
    axes = figure.subplots()
    axes.fill_between(sizes, low, high, color="black", alpha=0.12, linewidth=0)
    axes.plot(sizes, value, "o-", **OURS)
    axes.set(xlabel="Training patients", ylabel="AUC", xlim=(0, 1.05 * max(sizes)))
    axes.set_ylim(min(0.5, value.min() - 0.02), 1.01)
    return figure
