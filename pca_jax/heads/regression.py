"""Many small logistic regressions under Gaussian priors, solved together by Newton's method."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import expit

_MOST_STEPS, _TOLERANCE = 100, 1e-5
_LONGEST_STEP = 3.0  # in the log-odds of a typical lesion; further, Newton's method can overshoot


class Prior(NamedTuple):
    """Of each coefficient. An SD of 0 holds it at its mean, and it never turns against its sign."""

    means: Float[np.ndarray, "*fit column"]
    sds: Float[np.ndarray, "*fit column"]
    signs: Float[np.ndarray, " column"]  # 0 where either direction is allowed


class Posterior(NamedTuple):
    weights: Float[np.ndarray, "fit column"]  # the most probable ones
    precisions: Float[np.ndarray, "fit column column"]  # of the weights, each over its prior SD
    losses: Float[np.ndarray, " fit"]  # the negative logarithm of likelihood times prior
    prior_sds: Float[np.ndarray, "fit column"]

    def covariances(self, fits: slice) -> Float[np.ndarray, "fit column column"]:
        sds = self.prior_sds[fits]
        return np.linalg.inv(self.precisions[fits]) * sds[:, None] * sds[..., None]

    def log_evidence(self) -> Float[np.ndarray, " fit"]:
        """The marginal likelihood, by Laplace's approximation."""
        return -self.losses - np.linalg.slogdet(self.precisions)[1] / 2


def regress(
    inputs: Float[np.ndarray, "lesion column"],
    labels: Int[np.ndarray, " lesion"],
    rows: Bool[np.ndarray, "fit lesion"],
    prior: Prior,
    offsets: Float[np.ndarray, "fit lesion"] | float = 0.0,
) -> Posterior:
    """One regression for each choice of `rows`, with `offsets` added to its log-odds."""
    shape = (len(rows), inputs.shape[1])
    means, sds = np.broadcast_to(prior.means, shape), np.broadcast_to(prior.sds, shape)
    weights, identity = means.copy(), np.eye(shape[1])
    for _ in range(_MOST_STEPS):
        log_odds = weights @ inputs.T + offsets
        risks, deviations = expit(log_odds), (weights - means) / np.where(sds > 0, sds, 1)
        gradients = sds * ((rows * (risks - labels)) @ inputs) + deviations
        roots = np.sqrt(rows * risks * (1 - risks))[..., None] * inputs * sds[:, None]
        precisions = roots.mT @ roots + identity
        is_free = (weights != 0) | (prior.signs * gradients <= 0)  # others press against 0
        among_free = np.where(is_free[:, None] & is_free[..., None], precisions, identity)
        steps = sds * np.linalg.solve(among_free, (gradients * is_free)[..., None])[..., 0]
        if np.abs(steps).max() < _TOLERANCE:
            break
        lengths = np.sqrt(np.mean((steps @ inputs.T) ** 2, axis=1, keepdims=True))
        weights = weights - steps / np.maximum(1, lengths / _LONGEST_STEP)
        weights[weights * prior.signs < 0] = 0
    losses = (rows * np.logaddexp(0, (1 - 2 * labels) * log_odds)).sum(axis=1)
    return Posterior(weights, precisions, losses + (deviations**2).sum(axis=1) / 2, sds)
