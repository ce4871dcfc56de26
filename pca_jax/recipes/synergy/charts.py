"""The figure that `synergy` adds to the report: its dictionaries."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pca_jax.plotting import CLASS_COLOURS, CLASSES, PANEL_INCHES, new_figure
from pca_jax.recipes.synergy.texture import RESIDUALS
from pca_jax.stages import Chart


def dictionary_chart(models: Sequence[Any], views: Mapping[str, np.ndarray]) -> dict[str, Chart]:
    first, atoms, differences, alike = models[0], {}, {}, []
    for modality in first.settings.modalities:
        if (name := f"{modality}.texture") in first.extractors and views:
            benign, significant = (first.columns.index(f"{name}.{one}") for one in RESIDUALS)
            atoms[modality] = first.extractors[name]["atoms"]
            differences[modality] = {
                label: own[:, benign] - own[:, significant]
                for label in range(2)
                if (own := views.get(f"class{label}")) is not None
            }
            by_fold = [model.extractors[name]["summary"]["similarity"] for model in models]
            alike.append(f"{modality} {np.mean(by_fold):.2f}")
    caption = (
        "The first fold's atoms. Below them, for 1,000 held-out patches of each class, is the "
        "residual in the first dictionary less that in the second. The dictionaries' similarity "
        f"(Eq. 3), averaged over folds, is {', '.join(alike)}."
    )
    return {"dictionaries": Chart(_dictionary_figure(atoms, differences), caption)} if atoms else {}


def _dictionary_figure(
    atoms: Mapping[str, np.ndarray], differences: Mapping[str, Mapping[int, np.ndarray]]
) -> Figure:
    """A column a modality: both dictionaries, then each class's residual differences."""
    figure = new_figure(PANEL_INCHES * len(atoms), 3 * PANEL_INCHES)
    grid = figure.subplots(3, len(atoms), squeeze=False).T
    for (*pictures, histogram), (modality, dictionaries) in zip(grid, atoms.items(), strict=True):
        for axes, dictionary, name in zip(pictures, dictionaries, CLASSES, strict=True):
            axes.imshow(_mosaic(dictionary), cmap="gray", interpolation="nearest")
            axes.set_title(f"{modality}: {name}", parse_math=False)
            axes.set_axis_off()
        limit = np.percentile(np.abs(np.concatenate([*differences[modality].values()])), 97) or 1.0
        for label, values in differences[modality].items():
            style = {"label": CLASSES[label], "color": CLASS_COLOURS[label], "alpha": 0.55}
            histogram.hist(values, np.linspace(-limit, limit, 41), **style)
        histogram.set(xlabel="$r_b - r_m$", ylabel="Patches")
        histogram.locator_params(axis="x", nbins=4)
        histogram.margins(y=0.25)  # room for the legend
    grid[0, 2].legend(frameon=False, fontsize="small")
    return figure


def _mosaic(dictionary: np.ndarray) -> np.ndarray:
    """The atoms as tiles, each stretched to its own range, with gaps between."""
    side, across = round(dictionary.shape[1] ** 0.5), int(np.ceil(len(dictionary) ** 0.5))
    spans = np.maximum(np.ptp(dictionary, axis=1, keepdims=True), 1e-12)
    stretched = (dictionary - dictionary.min(axis=1, keepdims=True)) / spans
    tiles = np.full((across**2, side + 1, side + 1), np.nan)
    tiles[: len(dictionary), :side, :side] = stretched.reshape(-1, side, side)
    return (
        tiles.reshape(across, across, side + 1, -1).swapaxes(1, 2).reshape(across * (side + 1), -1)
    )
