"""Figures of what was learned: learning curves, and those that the recipe adds."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pca_jax.evaluation.result import Evaluation
from pca_jax.plotting import panels
from pca_jax.stages import Chart


def fit_charts(evaluation: Evaluation) -> dict[str, Chart]:
    models, recipe = evaluation.models, evaluation.recipe
    charts = dict(recipe.charts(models, evaluation.views)) if recipe.charts else {}
    losses = {
        name: [model.extractors[name]["loss"] for model in models]
        for name in sorted(models[0].extractors, key=lambda name: name.rpartition(".")[::-1])
        if "loss" in models[0].extractors[name]
    }
    if losses:
        caption = "The training loss of each extractor that learns, with a line for each fold."
        charts["learning"] = Chart(_learning_figure(losses), caption)
    return charts


def _learning_figure(curves: Mapping[str, Sequence[np.ndarray]]) -> Figure:
    """A panel for each extractor, and a line for each fold."""
    figure, grid = panels(len(curves), 2.2)
    for axes, (name, folds) in zip(grid, curves.items(), strict=True):
        for loss in folds:
            smoothed = pd.Series(loss).rolling(max(len(loss) // 25, 1), center=True).mean()
            axes.plot(smoothed, linewidth=1)
        axes.set_title(name, parse_math=False)
        axes.set(xlabel="Step", ylabel="Training loss")
    return figure
