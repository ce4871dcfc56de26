"""Whether scores can be read as probabilities."""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.optimize import minimize
from scipy.special import expit

from pca_jax.evaluation.intervals import Estimate, class_sizes, estimate, from_error
from pca_jax.evaluation.metrics import log_odds


def calibration_of(table: pd.DataFrame) -> dict[str, Any]:
    """The logistic regression of the labels on the scores' log-odds.

    The slope is 1 if the scores are neither too extreme nor too timid. The intercept, fitted with
    the slope held at 1, is 0 if they are right on average.
    """
    labels, logits = table["label"].to_numpy(), log_odds(table["score"].to_numpy())
    ones, slope = np.ones((len(table), 1)), estimate()
    other, significant = logits[labels == 0], logits[labels == 1]
    # Unless the classes overlap, the slope is infinite.
    if significant.min() < other.max() and other.min() < significant.max():
        slope = _last_coefficient(np.column_stack([ones, logits]), 0 * logits, table)
    return {
        **_spelled_out("intercept", _last_coefficient(ones, logits, table)),
        **_spelled_out("slope", slope),
        "mean_score": float(table["score"].mean()),
        "prevalence": float(labels.mean()),
    }


def _spelled_out(name: str, found: Estimate) -> dict[str, float | None]:
    return {f"{name}_{part}".removesuffix("_value"): end for part, end in found.items()}


def _last_coefficient(
    inputs: Float[np.ndarray, "lesion column"],
    offset: Float[np.ndarray, " lesion"],
    table: pd.DataFrame,
) -> Estimate:
    """Its error is the sandwich estimate, with a patient's rows as one observation."""
    labels = table["label"].to_numpy()

    def loss(weights: np.ndarray) -> float:
        return np.logaddexp(0, (1 - 2 * labels) * (inputs @ weights + offset)).sum()

    def gradients(weights: np.ndarray) -> np.ndarray:
        return inputs * (expit(inputs @ weights + offset) - labels)[:, None]

    def curvature(weights: np.ndarray) -> np.ndarray:
        risks = expit(inputs @ weights + offset)
        return (inputs.T * risks * (1 - risks)) @ inputs

    best = minimize(
        loss,
        np.zeros(inputs.shape[1]),
        method="trust-exact",
        jac=lambda weights: gradients(weights).sum(axis=0),
        hess=curvature,
        tol=1e-8,
    ).x
    by_patient = pd.DataFrame(gradients(best)).groupby(table["patient"].to_numpy()).sum()
    influence = by_patient.to_numpy() @ np.linalg.pinv(curvature(best))[:, -1]
    return from_error(best[-1], float(np.linalg.norm(influence)), class_sizes(table).min())
