"""A model's scores beside the radiologist's PI-RADS category."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pca_jax.evaluation import metrics
from pca_jax.evaluation.decisions import by_patient, lesion_count, operating_point
from pca_jax.evaluation.intervals import FEWEST_FOR_AUC, class_sizes, from_spread
from pca_jax.evaluation.ranking import on_one_scale
from pca_jax.evaluation.resampling import Bootstrap, Weights
from pca_jax.evaluation.summary import ROW, group_summary

CUTS = (3, 4)  # the categories from which a lesion is commonly biopsied
EQUIVOCAL = 3


def against_radiologist(
    table: pd.DataFrame, categories: pd.DataFrame, bootstrap: Bootstrap
) -> dict[str, Any]:
    """On the lesions that have a category. `categories` is like `table`, with them as scores."""
    both = table.merge(categories[[*ROW, "score"]].rename(columns={"score": "category"}))
    if both["label"].nunique() < 2:
        return {}
    rated, equivocal = both.assign(score=both["category"]), both[both["category"] == EQUIVOCAL]
    swept = on_one_scale(both, bootstrap)
    levels = {"lesion": swept, "patient": by_patient(swept)}
    return {
        "count": lesion_count(both),
        "operating_points": {
            str(cut): operating_point(rated, pd.Series(cut, rated.index), bootstrap) for cut in CUTS
        },
        "at_same_sensitivity": {
            str(cut): {k: at_same_sensitivity(one, cut, bootstrap) for k, one in levels.items()}
            for cut in CUTS
        },
        "equivocal": group_summary(equivocal, bootstrap) if len(equivocal) else {},
    }


def at_same_sensitivity(both: pd.DataFrame, cut: int, bootstrap: Bootstrap) -> dict[str, Any]:
    """The share of biopsies that the scores avoid while they find as many cancers as the cut.

    The threshold is read off in hindsight, and anew in each resample.
    """
    values = bootstrap.run(both, partial(_spared, cut))
    cancers = both[both["label"] == 1]
    # The lowest or highest score of a class has no stable value to draw an interval around.
    either_side = min(
        cancers["patient"][is_found].nunique()
        for is_found in (cancers["category"] >= cut, cancers["category"] < cut)
    )
    patients = class_sizes(both).min() if either_side >= FEWEST_FOR_AUC else 0
    return {"spared": float(values[0, 0]), "more": from_spread(values[:, 1], patients)}


def _spared(cut: int, rows: pd.DataFrame, weights: Weights) -> np.ndarray:
    labels, called = rows["label"].to_numpy(), rows["category"].to_numpy() >= cut
    false, true = metrics.ranked_counts(labels, rows["score"].to_numpy(), weights)
    first = (true >= (weights @ (labels * called))[:, None]).argmax(axis=1)
    biopsies, total = (false + true)[np.arange(len(weights)), first], weights.sum(axis=1)
    return np.column_stack([1 - biopsies / total, (weights @ called - biopsies) / total])
