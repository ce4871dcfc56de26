"""The lesions that were scored worst, as pictures."""

import string

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from pca_jax.data.crop import Crop
from pca_jax.data.tables.covariates import ZONE, cell
from pca_jax.evaluation.result import Evaluation
from pca_jax.evaluation.splits import lesion_table
from pca_jax.features.slices import middle_slice
from pca_jax.modalities import title_of
from pca_jax.plotting import CLASSES, new_figure
from pca_jax.report.exhibits import Table, plain
from pca_jax.running.explanation import score_map

EACH_CLASS = 3
TILE_INCHES = 1.45
REACH_MM = 20.0


def worst_misses(evaluation: Evaluation) -> tuple[Table, Figure]:
    """The lowest significant and the highest other lesions of the first repeat, a column each."""
    cohort, misses = evaluation.cohort, _choose(evaluation)
    modalities = evaluation.settings.modalities
    figure = new_figure(TILE_INCHES * len(misses) + 1, TILE_INCHES * (len(modalities) + 1) + 0.4)
    grid = figure.subplots(len(modalities) + 1, len(misses), squeeze=False)
    first = {fold.name: k for k, fold in enumerate(evaluation.folds) if fold.repeat == 1}
    order = np.argsort(evaluation.recipe.shifts_mm)
    shades, rows = Normalize(*_score_range(evaluation)), []
    for letter, miss, column in zip(string.ascii_uppercase, misses, grid.T, strict=False):
        alone = cohort.take([miss["row"]])
        for axes, modality in zip(column, modalities, strict=False):
            _show_slice(axes, alone.crops(modality)[0])
        scores = score_map(evaluation.models[first[miss["fold"]]], evaluation.recipe, alone)
        tile = column[-1].imshow(scores[np.ix_(order, order)].T, "viridis", shades)
        column[0].set_title(f"{letter}: {CLASSES[miss['label']]}\n{miss['score']:.2f}", size=9)
        rows.append(
            {
                "Picture": letter,
                "Patient": miss["patient"],
                "Lesion": miss["lesion"],
                "Zone": cell(alone.lesions[0], ZONE),
                "Class": CLASSES[miss["label"]],
                "Score": miss["score"],
                "Least over shifts": scores.min().item(),
                "Greatest over shifts": scores.max().item(),
            }
        )
    for axes in grid.ravel():
        axes.set(xticks=[], yticks=[])
    for axes, name in zip(grid[:, 0], [*map(title_of, modalities), "Score"], strict=True):
        axes.set_ylabel(plain(name))
    figure.colorbar(tile, cax=grid[-1, -1].inset_axes((1.06, 0, 0.08, 1)))
    return Table(rows), figure


def _score_range(evaluation: Evaluation) -> tuple[float, float]:
    """Scores that are no probabilities may all lie near 0.5."""
    scores = evaluation.predictions["score"]
    return (0, 1) if evaluation.recipe.calibrated else (scores.min(), scores.max())


def _choose(evaluation: Evaluation) -> list[dict]:
    table = evaluation.predictions.query("repeat == 1")
    table = table.merge(lesion_table(evaluation.cohort).reset_index(names="row"))
    low = table[table["label"] == 1].nsmallest(EACH_CLASS, "score")
    high = table[table["label"] == 0].nlargest(EACH_CLASS, "score")
    return pd.concat([low, high]).to_dict("records")


def _show_slice(axes: Axes, crop: Crop) -> None:
    """The patient's left is on the right, and each picture has its own grey scale."""
    voxels = crop.voxels[..., middle_slice(crop)]
    left, front = crop.origin_mm[:2] - crop.spacing_mm[:2] / 2
    right, back = (left, front) + crop.spacing_mm[:2] * voxels.shape
    low, high = np.percentile(voxels, [1, 99])
    axes.imshow(
        voxels.T,
        "gray",
        vmin=low,
        vmax=high,
        extent=(left, right, back, front),
        interpolation="none",
    )
    axes.plot([-7, -4, np.nan, 4, 7], [0] * 5, [0] * 5, [-7, -4, np.nan, 4, 7], color="gold")
    axes.set(xlim=(-REACH_MM, REACH_MM), ylim=(REACH_MM, -REACH_MM), facecolor="black")
