"""95% intervals that keep their coverage in small cohorts, or none.

Percentiles of a bootstrap do not: with five significant lesions that all rank first, every
resample has an AUC of 1.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv, stdtrit

from pca_jax.evaluation.resampling import Resampled

# Patients of each class that an interval needs: one that rests on the measured spread alone, and
# that of an AUC, which also has a bound on the information in each patient.
FEW_PATIENTS, FEWEST_FOR_AUC = 10, 3

Estimate = dict[str, Any]  # value, low and high; None where undefined


def estimate(value: float = np.nan, low: float = np.nan, high: float = np.nan) -> Estimate:
    ends = {"value": value, "low": low, "high": high}
    return {
        name: None if np.isnan([value, end]).any() else float(end) for name, end in ends.items()
    }


def class_sizes(table: pd.DataFrame) -> np.ndarray:
    """The patients with a lesion that is not significant, and those with one that is."""
    return np.array([table["patient"][table["label"] == label].nunique() for label in (0, 1)])


def share_ends(values: Resampled, most: float | np.ndarray) -> np.ndarray:
    """The value, low and high of a share: Clopper and Pearson's interval at an effective size.

    That is the number of independent trials whose share would vary as much as the resamples do,
    but no more than `most`.
    """
    share = np.clip(values[0], 0, 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        measured = share * (1 - share) / _variance(values)
    size = np.fmin(most, np.where(measured > 1e-6, measured, np.nan))
    hits, misses = share * size, (1 - share) * size
    low = np.where(hits > 0, betaincinv(hits, misses + 1, 0.025), 0)
    return np.array([share, low, np.where(misses > 0, betaincinv(hits + 1, misses, 0.975), 1)])


def from_spread(values: Resampled, patients: int, least: float = -np.inf) -> Estimate:
    """Student's interval from the resamples' SD, given the patients of the rarer class."""
    return from_error(values[0], np.sqrt(_variance(values)), patients, least)


def from_error(value: float, error: float, patients: int, least: float = -np.inf) -> Estimate:
    if patients < FEW_PATIENTS or not error > 1e-12:
        return estimate(value)
    half = stdtrit(patients - 1, 0.975) * np.sqrt(patients / (patients - 1)) * error
    return estimate(value, max(value - half, least), value + half)


def _variance(values: Resampled) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all may be NaN
        return np.nanvar(values[1:], axis=0)
