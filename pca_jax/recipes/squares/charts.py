"""The figure that `squares` adds to the report."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pca_jax.stages import Chart


def charts(models: Sequence[Any], views: Mapping[str, np.ndarray]) -> dict[str, Chart]:
    from pca_jax.plotting import new_figure  # scoring alone need not load Matplotlib

    searches = [model.head["search"] for model in models]
    figure = new_figure(4.4, 2.8)
    axes = figure.subplots()
    for search in searches:
        order = np.argsort(search["prior_sds"])
        axes.plot(search["prior_sds"][order], search["loss"][order], ".-", linewidth=1)
    axes.set(xscale="log", xlabel="Prior SD (larger is less penalised)", ylabel="Held-out loss")
    axes.set_xticks(searches[0]["prior_sds"], map("{:g}".format, searches[0]["prior_sds"]))
    axes.minorticks_off()
    caption = (
        "Cross-entropy on held-out training patients against the penalty, with a line for each "
        "fold. If it is least at an end, widen --logistic.prior_sds."
    )
    return {"penalty": Chart(figure, caption)}
