"""Adapting the regressions to a new site, by as much as its lesions can support."""

import numpy as np

from pca_jax.data.cohort import Cohort
from pca_jax.errors import InputError
from pca_jax.features.covariates import unpack_names
from pca_jax.heads.regression import Prior, regress
from pca_jax.recipes.default import cases
from pca_jax.recipes.default.priors import expectation
from pca_jax.settings.logistic import LogisticSettings
from pca_jax.stages import Features, State

# Prior SDs of the changes. Sites differ most in prevalence and in the level of their images, and
# the intercept takes up both.
INTERCEPT_SD, SLOPE_SD, COEFFICIENT_SD = 1.5, 0.25, 0.2
# The lesions that the smaller class must have before the slope, and then each coefficient, moves.
FOR_SLOPE, FOR_COEFFICIENTS = 5, 10


def update(
    state: State, seed: int, features: Features, cohort: Cohort, settings: LogisticSettings
) -> State:
    """Each case's log-odds become a + (1 + b) * old + Σ d * input, with a, b and d shrunk to 0.

    A case that the site's lesions cannot adapt is dropped, as its scores would not be comparable
    with the others'. Thresholds come from the site's held-out patients.
    """
    labels, state = cohort.labels, _recentred(state, features)
    inputs = cases.read(state, features)[0]
    own_rows = cases.lesions_of(state, features)
    kept = cases.is_supported(own_rows, labels)
    if not kept.any():
        raise InputError(
            f"Too few lesions of each class in {cohort.source} have the images that the model "
            "reads. Look at them with pca-jax check."
        )
    own_rows, old = own_rows[kept], state["weights"][kept]
    rows = own_rows[:, None] & cases.training_rows(seed, cohort, settings.search_folds)
    shifts = cases.prevalence_offsets(own_rows, labels)
    expected = list(map(expectation, unpack_names(state["columns"])))
    known = np.flatnonzero([one.sd > 0 for one in expected])  # a group moves with the slope only
    signs = np.sign([one.effect for one in expected] + [0])
    weights, errors = [], []
    for before, error, fits, shift in zip(old, state["errors"][kept], rows, shifts, strict=True):
        smaller = np.bincount(labels[fits[0]], minlength=2).min()
        moving = known[error[known] > 0]
        directions = np.zeros((2 + len(moving), len(before)))
        directions[0, -1], directions[1, :-1] = 1, before[:-1]
        directions[2 + np.arange(len(moving)), moving] = 1
        sds = np.array([INTERCEPT_SD, SLOPE_SD] + [COEFFICIENT_SD] * len(moving))
        sds *= smaller >= np.array([0, FOR_SLOPE] + [FOR_COEFFICIENTS] * len(moving))
        changes = regress(
            inputs @ directions.T,
            labels,
            fits,
            Prior(0 * sds, sds, 0 * sds),
            inputs @ before + shift,
        )
        after = before + changes.weights @ directions
        weights.append(np.where(after * signs < 0, 0, after))
        variances = (directions * (changes.covariances(slice(1))[0] @ directions)).sum(axis=0)
        errors.append(np.sqrt(error**2 + variances))
    log_odds = np.array(weights) @ inputs.T
    return {
        **{key: state[key] for key in ("columns", "centre", "scale", "marks")},
        **cases.held_out_thresholds(log_odds, rows, cohort, settings.sensitivities),
        "needs": state["needs"][kept],
        "weights": np.array(weights)[:, 0],
        "errors": np.array(errors),
    }


def _recentred(state: State, features: Features) -> State:
    """The same regressions around the site's means, so that a shifted image is not cut off."""
    values = np.ma.masked_invalid(features.select(unpack_names(state["columns"])).values[:, 0])
    moves = (values.astype(float).mean(axis=0) - state["centre"]).filled(0)
    weights = state["weights"].copy()
    weights[:, -1] += weights[:, :-1] @ (moves / state["scale"])
    return state | {"centre": state["centre"] + moves, "weights": weights}
