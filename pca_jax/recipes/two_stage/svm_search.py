"""Choosing an SVM's C on held-out patients, from a Gram matrix that is computed once.

Both classes weigh the same throughout, so a decision value of 0 balances sensitivity and
specificity whatever the prevalence.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from pca_jax.heads.patient_folds import held_out

_AT_BOUND = 1 - 1e-9  # of a dual coefficient's limit


class Solutions(NamedTuple):
    """For each C, the decision value of x is `duals @ kernel(lesions, x) + intercepts`."""

    duals: Float[np.ndarray, "c lesion"]
    intercepts: Float[np.ndarray, " c"]


def solve(
    gram: Float[np.ndarray, "lesion lesion"],
    labels: Int[np.ndarray, " lesion"],
    cs: Sequence[float],
) -> Solutions:
    """What `SVC(C=c, kernel="precomputed", class_weight="balanced")` fits, for each C.

    This calls the function behind `SVC`, whose checks of its arguments take ten times as long as
    solving for a hundred lesions. The tests hold it to the results of `SVC` itself.
    """
    from sklearn.svm import _libsvm  # slow to import, and not needed for scoring

    _libsvm.set_verbosity_wrap(0)
    weights, signs = balancing_weights(labels), 2.0 * labels - 1
    duals, intercepts = np.zeros((len(cs), len(labels))), np.zeros(len(cs))
    order = np.argsort(cs)
    for rank, index in enumerate(order):
        support, _, _, coefficients, offsets, *_ = _libsvm.fit(
            gram, signs, kernel="precomputed", C=cs[index], sample_weight=weights
        )
        # libsvm's decision values are positive for the first class.
        duals[index, support], intercepts[index] = -coefficients[0], -offsets[0]
        bounded = duals[index] * signs >= _AT_BOUND * cs[index] * weights
        count = np.count_nonzero(bounded)
        if count == len(support):
            intercepts[index] = _middle_intercept(signs - gram @ duals[index], bounded == labels)
        elif count == 0:
            # No lesion is inside the margin, so every greater C has this solution too.
            duals[order[rank:]], intercepts[order[rank:]] = duals[index], intercepts[index]
            break
    return Solutions(duals, intercepts)


def _middle_intercept(limits: np.ndarray, is_upper: np.ndarray) -> float:
    """With no lesion on the margin, as is usual at small C, a whole interval is optimal.

    libsvm means to take its middle, but rounding can send it to an end, where every lesion gets
    the same class.
    """
    return (limits[is_upper].min() + limits[~is_upper].max()) / 2


def held_out_decisions(
    gram: Float[np.ndarray, "lesion lesion"],
    labels: Int[np.ndarray, " lesion"],
    folds: Int[np.ndarray, " lesion"],
    cs: Sequence[float],
) -> Float[np.ndarray, "c lesion"]:
    """Each lesion's decision value from the other folds: 0 if those hold only one class."""
    decisions = np.zeros((len(cs), len(labels)))
    for train, test in held_out(folds, labels):
        rows = gram[train]
        duals, intercepts = solve(rows.take(train, axis=1), labels[train], cs)
        decisions[:, test] = duals @ rows[:, test] + intercepts[:, None]
    return decisions


def balanced_hinge(
    decisions: Float[np.ndarray, "*candidate lesion"], labels: Int[np.ndarray, " lesion"]
) -> Float[np.ndarray, "*candidate"]:
    """A loss for each lesion, since the AUC of pooled leave-one-out decisions is biased low."""
    hinge = np.maximum(0, 1 - (2 * labels - 1) * decisions)
    return np.average(hinge, axis=-1, weights=balancing_weights(labels))


def balancing_weights(labels: Int[np.ndarray, " lesion"]) -> Float[np.ndarray, " lesion"]:
    return len(labels) / (2 * np.bincount(labels)[labels])
