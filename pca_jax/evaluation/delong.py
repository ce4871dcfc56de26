"""DeLong's variance of an AUC and test of a difference, for independent lesions."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from pca_jax.evaluation.intervals import FEW_PATIENTS
from pca_jax.evaluation.ranking import ranked_sizes
from pca_jax.evaluation.resampling import Bootstrap

LESION = ["label", "patient", "lesion"]


def placements(table: pd.DataFrame) -> pd.Series:
    """For each lesion, the share of the other class that it is rightly ordered with.

    Either class's mean is the AUC. They are averaged over repeats, as the AUC is.
    """
    by_repeat, by_class = (table.groupby(keys)["score"] for keys in ("repeat", ["repeat", "label"]))
    others = by_repeat.transform("size") - by_class.transform("size")
    below = (by_repeat.rank() - by_class.rank()) / others
    return below.where(table["label"] == 1, 1 - below).groupby([table[k] for k in LESION]).mean()


def standard_error(placed: pd.Series) -> float:
    """Of an AUC, or of a difference given that of the placements. NaN for a class of one."""
    by_class = placed.groupby(level="label")
    return float(np.sqrt((by_class.var() / by_class.size()).sum(skipna=False)))


def p_value(one: pd.DataFrame, other: pd.DataFrame, bootstrap: Bootstrap) -> float | None:
    """Two-sided, for equal AUCs of two models on the same lesions."""
    if ranked_sizes(one, bootstrap).min() < FEW_PATIENTS:
        return None
    total = variance = 0.0
    for rows, others in zip(bootstrap.strata(one), bootstrap.strata(other), strict=True):
        difference = placements(one.iloc[rows]) - placements(other.iloc[others])
        pairs = len(difference[0]) * len(difference[1])
        total += pairs * difference[1].mean()
        variance += (pairs * standard_error(difference)) ** 2
    return float(2 * ndtr(-abs(total) / variance**0.5)) if variance > 0 else None
