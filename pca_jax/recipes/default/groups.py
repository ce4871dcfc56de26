"""Columns of which nothing is known beforehand, shrunk together as far as the labels ask."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.linalg import block_diag
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from pca_jax.heads.regression import Posterior, Prior, regress

MOST_COMPONENTS = 200  # of one group; a few hundred lesions cannot settle more directions
_BLAS_LIMIT = threading.Lock()  # it is global, so overlapping limits would not be undone


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """On matrices this small its threads mostly wait for each other, above all on a busy CPU."""
    with _BLAS_LIMIT, threadpool_limits(1, "blas"):
        yield


@_one_blas_thread()
def group_weights(
    known: Float[np.ndarray, "lesion known"],
    prior: Prior,
    groups: Sequence[Float[np.ndarray, "lesion _"]],
    labels: Int[np.ndarray, " lesion"],
    rows: Bool[np.ndarray, "fit lesion"],
    candidates: Sequence[float],
) -> tuple[Float[np.ndarray, "fit column"], Float[np.ndarray, " column"]]:
    """The groups' coefficients in each fit beside the `known` columns, and the first fit's errors.

    A group's spread is the prior SD of all that it adds to the log-odds. It is the mean of the
    `candidates`, weighted by their marginal likelihood in the first fit. The work is done on
    principal components, which a ridge penalty treats as it does the columns.
    """
    bases = [_components(group[rows[0]]) for group in groups]
    basis = block_diag(*bases)
    inputs = np.column_stack([known, np.column_stack(groups) @ basis])
    widths, ranks = np.array([one.shape for one in bases]).T
    zeros = np.zeros(ranks.sum())

    def fit(spreads: Float[np.ndarray, "fit group"], chosen: np.ndarray) -> Posterior:
        own = np.repeat(spreads / np.sqrt(widths), ranks, axis=1)
        sds = np.column_stack([np.tile(prior.sds, (len(own), 1)), own])
        joint = Prior(np.append(prior.means, zeros), sds, np.append(prior.signs, zeros))
        return regress(inputs, labels, chosen, joint)

    spreads = np.full(len(groups), min(candidates))
    for index in range(len(groups)):
        tried = np.tile(spreads, (len(candidates), 1))
        tried[:, index] = candidates
        evidence = fit(tried, np.tile(rows[0], (len(tried), 1))).log_evidence()
        spreads[index] = softmax(evidence) @ np.array(candidates)
    found, own = fit(spreads[None], rows), slice(known.shape[1], None)
    unseen = np.repeat(spreads**2 / widths, widths) * np.maximum(1 - (basis**2).sum(axis=1), 0)
    variances = (basis @ found.covariances(slice(1))[0, own, own] * basis).sum(axis=1) + unseen
    return found.weights[:, own] @ basis.T, np.sqrt(variances)


def _components(group: np.ndarray) -> Float[np.ndarray, "column component"]:
    if group.shape[1] <= min(len(group), MOST_COMPONENTS):
        return np.eye(group.shape[1])
    # The eigenvectors of the smaller Gram matrix cost a fraction of a singular value decomposition.
    is_wide = group.shape[1] > len(group)
    values, vectors = np.linalg.eigh(group @ group.T if is_wide else group.T @ group)
    kept = np.flatnonzero(values > 1e-10 * values.max())[-MOST_COMPONENTS:]
    return group.T @ vectors[:, kept] / np.sqrt(values[kept]) if is_wide else vectors[:, kept]
