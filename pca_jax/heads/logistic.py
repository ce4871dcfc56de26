"""Ridge logistic regression on one view a lesion, with its state as plain arrays."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int
from scipy.special import expit, softmax

from pca_jax.data.cohort import Cohort
from pca_jax.heads.patient_folds import deal_patients, held_out
from pca_jax.heads.regression import Prior, regress
from pca_jax.heads.thresholds import operating_points
from pca_jax.settings.logistic import LogisticSettings
from pca_jax.stages import Features, Head, State

# Standardised inputs are cut here, so that one failed map cannot swamp the other evidence.
MOST_DEVIATIONS = 4.0
FLAT_SD = 1e6  # of a prior that leaves a coefficient free


def tuned_logistic(
    images: Sequence[str], zones: Sequence[str], clinical: Sequence[str], settings: LogisticSettings
) -> Head:
    """A logistic regression on those groups of columns, each kind with a prior of its own.

    The images' many correlated columns share a penalty. Each candidate for it is fitted, and the
    coefficients are averaged, weighted by the likelihood of held-out training patients: that
    calibrates the scores, and is steadier than taking the best. A zone, or two SDs of a clinical
    value, has a prior SD of 1 in the log-odds.
    """
    groups = (*images, *zones, *clinical)

    def fit(seed: int, features: Features, cohort: Cohort) -> State:
        features, labels = features.under(*groups), cohort.labels
        state = fit_scaling(features)
        inputs = standardise(state, features)
        is_image, is_zone = features.is_under(*images), features.is_under(*zones)
        priors = np.where(
            is_image,
            np.array(settings.prior_sds)[:, None] / np.sqrt(max(is_image.sum(), 1)),
            np.where(is_zone, state["scale"], 0.5),
        )
        folds = deal_patients(seed, cohort.patients, labels, settings.search_folds)
        unseen = np.array([_held_out_logits(inputs, labels, one, folds) for one in priors])
        losses = np.logaddexp(0, (1 - 2 * labels) * np.nan_to_num(unseen))
        shares = softmax(-losses.sum(axis=1))
        weights = shares @ [coefficients(inputs, labels, one) for one in priors]
        return state | {
            "weights": weights,
            "search": {"prior_sds": np.array(settings.prior_sds), "loss": losses.mean(axis=1)},
            **operating_points(settings.sensitivities, expit(shares @ unseen), cohort),
        }

    return Head((images, zones, clinical, settings), fit, lambda s, f: _apply(s, f.under(*groups)))


def plain_logistic(c: float) -> Head:
    """scikit-learn's `LogisticRegression(C=c)` on all columns, standardised."""

    def fit(seed: int, features: Features, cohort: Cohort) -> State:
        state = fit_scaling(features)
        prior = np.full(len(features.columns), np.sqrt(c))
        return state | {"weights": coefficients(standardise(state, features), cohort.labels, prior)}

    return Head(c, fit, _apply)


def _apply(state: State, features: Features) -> Float[np.ndarray, " lesion"]:
    return expit(_logits(state["weights"], standardise(state, features)))


def fit_scaling(features: Features) -> State:
    known = np.ma.masked_invalid(features.values[:, 0].astype(float))
    varies = known.ptp(axis=0).filled(0) > 0
    return {
        "centre": known.mean(axis=0).filled(0),
        "scale": np.where(varies, known.std(axis=0).filled(1), 1),
    }


def standardise(state: State, features: Features) -> Float[np.ndarray, "lesion column"]:
    """A blank takes the training mean."""
    deviations = np.nan_to_num((features.values[:, 0] - state["centre"]) / state["scale"])
    return np.clip(deviations, -MOST_DEVIATIONS, MOST_DEVIATIONS, order="C")


def coefficients(
    inputs: Float[np.ndarray, "lesion column"],
    labels: Int[np.ndarray, " lesion"],
    prior_sds: Float[np.ndarray, " column"],
) -> Float[np.ndarray, " column+1"]:
    """The most probable coefficients, and last the intercept."""
    inputs = np.column_stack([inputs, np.ones(len(inputs))])
    zeros, everyone = np.zeros(inputs.shape[1]), np.ones((1, len(inputs)), bool)
    prior = Prior(zeros, np.append(prior_sds, FLAT_SD), zeros)
    return regress(inputs, labels, everyone, prior).weights[0]


def _logits(weights: np.ndarray, inputs: np.ndarray) -> Float[np.ndarray, " lesion"]:
    # Unlike a matrix product, this rounds the same way for a lesion alone as in a batch.
    return (inputs * weights[:-1]).sum(axis=1) + weights[-1]


def _held_out_logits(
    inputs: np.ndarray, labels: np.ndarray, prior_sds: np.ndarray, folds: np.ndarray
) -> Float[np.ndarray, " lesion"]:
    """Each lesion's log-odds from the other folds: NaN if those hold only one class."""
    logits = np.full(len(labels), np.nan)
    for train, test in held_out(folds, labels):
        logits[test] = _logits(coefficients(inputs[train], labels[train], prior_sds), inputs[test])
    return logits
