"""Measures of scores against labels. Each takes rows of lesion weights, for the bootstrap."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import logit

from pca_jax.evaluation.resampling import Weights

Labels = Int[np.ndarray, " lesion"]
Scores = Float[np.ndarray, " lesion"]
Calls = Bool[np.ndarray, " lesion"]
PerResample = Float[np.ndarray, " resample"]


def ranked_counts(
    labels: Labels, scores: Scores, weights: Weights
) -> Float[np.ndarray, "2 resample threshold"]:
    """False and true positives as the threshold falls from above all scores through each one."""
    order = np.argsort(-scores)
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    weights = weights[:, order]
    counts = [np.cumsum(weights * (labels[order] == label), axis=1)[:, ends] for label in (0, 1)]
    return np.pad(counts, ((0, 0), (0, 0), (1, 0)))


def weighted_auc(labels: Labels, scores: Scores, weights: Weights) -> PerResample:
    """The chance that a positive outscores a negative, ties counting half. NaN without both."""
    others, positives = np.flatnonzero(labels == 0), weights[:, labels == 1]
    others = others[np.argsort(scores[others])]
    lower = np.zeros((len(weights), len(others) + 1))
    np.cumsum(weights[:, others], axis=1, out=lower[:, 1:])
    below, up_to = (scores[others].searchsorted(scores[labels == 1], k) for k in ("left", "right"))
    wins = (positives * (lower[:, below] + lower[:, up_to])).sum(axis=1) / 2
    with np.errstate(invalid="ignore"):
        return wins / (positives.sum(axis=1) * lower[:, -1])


def auc(labels: Any, scores: Any) -> float:
    return weighted_auc(np.asarray(labels), np.asarray(scores), np.ones((1, len(labels)))).item()


def average_precision(labels: Labels, scores: Scores, weights: Weights) -> PerResample:
    false, true = ranked_counts(labels, scores, weights)
    precision = true / np.maximum(true + false, np.finfo(float).tiny)
    return (np.diff(true) * precision[:, 1:]).sum(axis=1) / true[:, -1]


def brier(labels: Labels, scores: Scores, weights: Weights) -> PerResample:
    return weights @ (scores - labels) ** 2 / weights.sum(axis=1)


def roc_at(
    rates: Float[np.ndarray, " point"], labels: Labels, scores: Scores, weights: Weights
) -> Float[np.ndarray, "resample point"]:
    """The sensitivity at each false positive rate."""
    counts = ranked_counts(labels, scores, weights)
    curves = zip(*counts / counts[..., -1:], strict=True)
    return np.array([np.interp(rates, *curve) for curve in curves])


def precision_at(
    recalls: Float[np.ndarray, " point"], labels: Labels, scores: Scores, weights: Weights
) -> Float[np.ndarray, "resample point"]:
    """The precision at the highest threshold that reaches each recall above 0."""
    false, true = ranked_counts(labels, scores, weights)[..., 1:]
    curves = zip(true / (true + false), true / true[:, -1:], strict=True)
    return np.array([precision[np.searchsorted(recall, recalls)] for precision, recall in curves])


def prevalence(labels: Labels, scores: Scores, weights: Weights) -> PerResample:
    return weights @ labels / weights.sum(axis=1)


def rate_terms(labels: Labels, called: Calls) -> dict[str, tuple[Calls, Calls]]:
    """Each rate as the lesions that count, and those that it is a share of.

    `spared` is the share called negative: the biopsies that the threshold would avoid.
    """
    positive, everyone = labels == 1, np.ones_like(called)
    return {
        "accuracy": (called == positive, everyone),
        "sensitivity": (called, positive),
        "specificity": (~called, ~positive),
        "ppv": (positive, called),
        "npv": (~positive, ~called),
        "spared": (~called, everyone),
    }


def confusion_rates(labels: Labels, called: Calls, weights: Weights) -> dict[str, PerResample]:
    terms = rate_terms(labels, called).items()
    return {name: weights @ (part & whole) / (weights @ whole) for name, (part, whole) in terms}


def net_benefit(
    labels: Labels, scores: Scores, risks: Float[np.ndarray, " point"]
) -> Float[np.ndarray, " point"]:
    """Of acting on scores from each risk up: true positives less false ones at its odds."""
    called = scores >= risks[:, None]
    return (called @ labels - called @ (1 - labels) * risks / (1 - risks)) / len(labels)


def log_odds(scores: np.ndarray) -> np.ndarray:
    return logit(np.clip(scores, 1e-9, 1 - 1e-9))
