"""A fitted head's state: one regression for each case, which is a combination of inputs.

| Key | Shape | Holds |
|---|---|---|
| `columns` | bytes | the columns' names |
| `centre`, `scale` | [column] | how a column is standardised |
| `marks` | [input, column] | the columns of which a lesion has one if it has that input |
| `needs` | [case, input] | the inputs of each case. The most informative case comes first |
| `weights`, `errors` | [case, column + 1] | coefficients and standard errors, the intercept last |
| `thresholds`, `can_call` | [case, sensitivity] | thresholds, and whether each is supported |
| `operating_points` | [2, point] | those of the first case, if it has any, for people to read |
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import expit, logit

from pca_jax.data.cohort import Cohort
from pca_jax.features.covariates import unpack_names
from pca_jax.heads.logistic import standardise
from pca_jax.heads.patient_folds import deal_patients, held_out
from pca_jax.heads.thresholds import operating_points
from pca_jax.stages import Features, PerLesion, State, thresholds_of

ENOUGH_OF_A_CLASS = 5  # lesions that a case needs, unless it has half of all in that class


def scores(state: State, features: Features) -> PerLesion:
    inputs, case = read(state, features)
    # Unlike a matrix product, this rounds the same way for a lesion alone as in a batch.
    return expit((inputs * _for_each(state["weights"], case)).sum(axis=1))


def thresholds(state: State, features: Features) -> dict[str, PerLesion]:
    own = np.where(state["can_call"], state["thresholds"], np.nan)
    each = _for_each(own, read(state, features)[1]).T
    names = thresholds_of({"operating_points": [state["sensitivities"]] * 2})
    is_kept = state["can_call"].any(axis=0)
    return {name: one for name, one, kept in zip(names, each, is_kept, strict=True) if kept}


def contributions(state: State, features: Features, names: Sequence[str]) -> dict[str, PerLesion]:
    """They add up to a lesion's log-odds less its case's intercept."""
    inputs, case = read(state, features)
    terms = (inputs * _for_each(state["weights"], case))[:, :-1]
    own = features.select(unpack_names(state["columns"]))
    under = {name: own.is_under(name) for name in names}
    return {name: terms[:, columns].sum(axis=1) for name, columns in under.items() if columns.any()}


def read(
    state: State, features: Features
) -> tuple[Float[np.ndarray, "lesion column+1"], Int[np.ndarray, " lesion"]]:
    """The standardised inputs with a column of ones, and each lesion's case, or -1 for none."""
    own = features.select(unpack_names(state["columns"]))
    fits = lesions_of(state, features)
    inputs = np.column_stack([standardise(state, own), np.ones(len(own.values))])
    return inputs, np.where(fits.any(axis=0), fits.argmax(axis=0), -1)


def lesions_of(state: State, features: Features) -> Bool[np.ndarray, "case lesion"]:
    """Whether each lesion has all the inputs of each case."""
    is_given = np.isfinite(features.select(unpack_names(state["columns"])).values[:, 0])
    return ~(state["needs"] @ ~(state["marks"] @ is_given.T))


def is_supported(rows: Bool[np.ndarray, "case lesion"], labels: np.ndarray) -> np.ndarray:
    classes = np.eye(2, dtype=int)[labels]
    return (rows @ classes >= np.minimum(ENOUGH_OF_A_CLASS, classes.sum(axis=0) / 2)).all(axis=1)


def prevalence_offsets(rows: Bool[np.ndarray, "case lesion"], labels: np.ndarray) -> np.ndarray:
    """By how much each case's lesions are more often significant than the cohort's, in log-odds.

    Added in training only, it keeps the inputs that a lesion has from saying what its label is.
    """
    if len(set(labels)) < 2:
        return np.zeros(len(rows))
    return logit(rows @ labels / rows.sum(axis=1)) - logit(labels.mean())


def training_rows(seed: int, cohort: Cohort, folds: int) -> Bool[np.ndarray, "fit lesion"]:
    """All the lesions, and then those outside each inner fold of patients."""
    dealt = deal_patients(seed, cohort.patients, cohort.labels, folds)
    inner = (dealt != dealt[test[0]] for _, test in held_out(dealt, cohort.labels))
    return np.array([np.ones(len(cohort), bool), *inner])


def held_out_thresholds(
    log_odds: Float[np.ndarray, "case fit lesion"],
    rows: Bool[np.ndarray, "case fit lesion"],
    cohort: Cohort,
    sensitivities: Sequence[float],
) -> State:
    """Each case's thresholds, from the fits in `training_rows` that left a lesion out."""
    has_both = (rows @ np.eye(2, dtype=bool)[cohort.labels]).all(axis=2, keepdims=True)
    is_held = rows[:, :1] & ~rows & has_both
    unseen = np.where(is_held.any(axis=1), expit((log_odds * is_held).sum(axis=1)), np.nan)
    points = [operating_points(sensitivities, one, cohort) for one in unseen]
    found = [dict(np.transpose(one.get("operating_points", ()))) for one in points]
    return points[0] | {
        "sensitivities": np.array(sensitivities),
        "thresholds": np.array([[one.get(k, 0.0) for k in sensitivities] for one in found]),
        "can_call": np.array([[k in one for k in sensitivities] for one in found]),
    }


def _for_each(table: np.ndarray, case: np.ndarray) -> np.ndarray:
    return np.where(case[:, None] >= 0, table[case], np.nan)
