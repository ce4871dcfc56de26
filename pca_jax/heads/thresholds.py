"""Thresholds for a sensitivity, given only where held-out training patients can support them."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from pca_jax.data.cohort import Cohort
from pca_jax.stages import State


def operating_points(
    sensitivities: Sequence[float], held_out: Float[np.ndarray, " lesion"], cohort: Cohort
) -> State:
    """For each sensitivity, the highest score that a new positive reaches at least that often.

    A new score falls below the k-th lowest of n with chance k / (n + 1), so even the lowest
    supports no more than n / (n + 1). A patient's lesions resemble each other, and so count once
    towards that limit: 80% needs 4 positive patients, 90% needs 9 and 95% needs 19.

    Args:
        sensitivities: The shares of positive lesions to find, each between 0 and 1.
        held_out: Each lesion's score from a fit that did not see its patient, or NaN for none.
        cohort: The training lesions, of which only the labels and patients are read.

    Returns:
        An entry for a head's state: `operating_points` holds a row of the supported sensitivities
        over a row of their thresholds. If none is supported, the dict is empty.
    """
    is_positive = (cohort.labels == 1) & np.isfinite(held_out)
    positives, targets = np.sort(held_out[is_positive]), np.array(sensitivities)
    targets = targets[_rank(targets, len(set(cohort.patients[is_positive]))) >= 1]
    if not targets.size:
        return {}
    return {"operating_points": np.stack([targets, positives[_rank(targets, len(positives)) - 1]])}


def _rank(sensitivities: np.ndarray, count: int) -> np.ndarray:
    return np.minimum(np.floor((1 - sensitivities) * (count + 1) + 1e-9).astype(int), count)
