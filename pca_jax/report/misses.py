"""The lesions that were scored worst, as pictures."""

import string

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from PIL import Image

from pca_jax.data.tables.covariates import ZONE, cell
from pca_jax.evaluation.result import Evaluation
from pca_jax.evaluation.splits import lesion_table
from pca_jax.modalities import title_of
from pca_jax.plotting import CLASSES, new_figure
from pca_jax.report import panels
from pca_jax.report.exhibits import Table, plain
from pca_jax.running.method import Method
from pca_jax.running.score_maps import map_scores

EACH_CLASS = 3
TILE_INCHES = 1.45

Column = list[Image.Image | None]  # a lesion's images, and then its score map


def worst_misses(evaluation: Evaluation) -> tuple[Table, Figure | None]:
    """The lowest significant and the highest other lesions of the first repeat, a column each.

    There is no figure if none of them has an image.
    """
    modalities, recipe = evaluation.settings.modalities, evaluation.recipe
    method = Method.of(evaluation.settings, recipe)
    first = {fold.name: k for k, fold in enumerate(evaluation.folds) if fold.repeat == 1}
    limits = panels.score_limits(evaluation.predictions["score"].to_numpy(), recipe.calibrated)
    rows, columns = [], {}
    for letter, miss in zip(string.ascii_uppercase, _choose(evaluation), strict=False):
        alone = evaluation.cohort.take([miss["row"]])
        (lesion,), outcome = alone.lesions, CLASSES[miss["label"]]
        row = {
            "Patient": miss["patient"],
            "Lesion": miss["lesion"],
            "Zone": cell(lesion, ZONE),
            "Class": outcome,
            "Score": miss["score"],
        }
        if lesion.crops.keys() & modalities:
            (scores,) = map_scores(evaluation.models[first[miss["fold"]]], method, alone)
            columns[f"{letter}: {outcome}\n{miss['score']:.2f}"] = [
                *(panels.image_panel(lesion, k) if k in lesion.crops else None for k in modalities),
                panels.map_panel(lesion, scores, limits),
            ]
            low, high = float(np.nanmin(scores.voxels)), float(np.nanmax(scores.voxels))
            row = {"Picture": letter, **row, "Least over shifts": low, "Greatest over shifts": high}
        rows.append(row)
    titles = [*map(title_of, modalities), "Score"]
    return Table(rows), _figure(columns, titles, limits) if columns else None


def _choose(evaluation: Evaluation) -> list[dict]:
    table = evaluation.predictions.query("repeat == 1").dropna(subset="score")
    table = table.merge(lesion_table(evaluation.cohort).reset_index(names="row"))
    low = table[table["label"] == 1].nsmallest(EACH_CLASS, "score")
    high = table[table["label"] == 0].nlargest(EACH_CLASS, "score")
    return pd.concat([low, high]).to_dict("records")


def _figure(columns: dict[str, Column], titles: list[str], limits: tuple[float, float]) -> Figure:
    figure = new_figure(TILE_INCHES * len(columns) + 1, TILE_INCHES * len(titles) + 0.4)
    grid = figure.subplots(len(titles), len(columns), squeeze=False)
    for (heading, pictures), column in zip(columns.items(), grid.T, strict=True):
        column[0].set_title(heading, size=9)
        for axes, picture in zip(column, pictures, strict=True):
            axes.set(xticks=[], yticks=[], box_aspect=1, frame_on=False)
            if picture:
                axes.imshow(picture, interpolation="none")
            else:
                axes.text(0.5, 0.5, "No image", ha="center", va="center", size=9)
    for axes, title in zip(grid[:, 0], titles, strict=True):
        axes.set_ylabel(plain(title))
    colours = LinearSegmentedColormap.from_list("score", np.divide(panels.SCORE_COLOURS, 255))
    scale = ScalarMappable(Normalize(*limits), colours)
    figure.colorbar(scale, cax=grid[-1, -1].inset_axes((1.06, 0, 0.08, 1)))
    return figure
