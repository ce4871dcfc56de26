"""The figure that the default recipe adds to the report."""

from collections.abc import Mapping, Sequence
from typing import Any

from pca_jax.modalities import modality_of
from pca_jax.recipes.default.settings import PoolingSettings
from pca_jax.stages import Chart


def charts(start: PoolingSettings, models: Sequence[Any], views: Mapping) -> dict[str, Chart]:
    from pca_jax.plotting import new_figure  # scoring alone need not load Matplotlib

    searched = [one for one in map(modality_of, models[0].settings.modalities) if one.suspicious]
    if not (start.learn and searched):
        return {}
    figure = new_figure(4.4, 2.8)
    axes = figure.subplots()
    for modality in searched:
        states = (model.extractors.get(f"{modality.name}.pooled") for model in models)
        found = [state["summary"] for state in states if state]
        reaches, sharpnesses = ([one[key] for one in found] for key in ("reach_mm", "sharpness"))
        axes.scatter(
            reaches, sharpnesses, s=18, alpha=0.6, label=modality.title.replace("$", r"\$")
        )
    axes.plot(start.reach_mm, start.sharpness, "k+", markersize=12, label="Before training")
    axes.set(xlabel="Reach (mm)", ylabel="Sharpness")
    figure.legend(loc="outside right upper", frameon=False)
    caption = (
        "How each image is searched, with a dot for each fold. The reach is how far from its mark "
        "a lesion is expected to lie. The sharpness is how strongly the most suspicious window is "
        "preferred. A reach that grows in one image suggests that it is shifted against the marks."
    )
    return {"pooling": Chart(figure, caption)}
