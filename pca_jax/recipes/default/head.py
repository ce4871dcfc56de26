"""Fitting the default's regressions, one for each combination of inputs that a lesion may have."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

import numpy as np
from jaxtyping import Bool

from pca_jax.data.cohort import Cohort
from pca_jax.errors import InputError
from pca_jax.features.covariates import TABLE, is_from, pack_names
from pca_jax.heads.logistic import fit_scaling
from pca_jax.heads.regression import Prior, regress
from pca_jax.recipes.default import cases
from pca_jax.recipes.default.groups import group_weights
from pca_jax.recipes.default.priors import (
    INTERCEPT_SD,
    Expectation,
    expectation,
    shared_priors,
)
from pca_jax.recipes.default.terms import coefficients
from pca_jax.recipes.default.update import update
from pca_jax.settings.logistic import LogisticSettings
from pca_jax.stages import Features, Head, State


def case_regressions(names: Sequence[str], settings: LogisticSettings) -> Head:
    """A head over the columns of the named extractors."""
    return Head(
        (tuple(names), settings),
        fit=lambda seed, features, cohort: _fit(seed, features.under(*names), cohort, settings),
        apply=cases.scores,
        thresholds=cases.thresholds,
        update=partial(update, settings=settings),
        coefficients=coefficients,
        contributions=cases.contributions,
    )


def _fit(seed: int, features: Features, cohort: Cohort, settings: LogisticSettings) -> State:
    if not features.columns:
        raise InputError(
            "There is nothing to train on. A size counts only if every training lesion has one, so "
            "fill in size_mm, or give an image or another column."
        )
    labels, expected = cohort.labels, list(map(expectation, features.columns))
    state, active = _cases(features, expected, labels)
    inputs, own_rows = cases.read(state, features)[0], cases.lesions_of(state, features)
    folds = cases.training_rows(seed, cohort, settings.search_folds)
    active &= np.ptp(inputs[:, :-1], axis=0) > 0

    is_known = np.array([one.sd > 0 for one in expected] + [True])  # the intercept too
    known = [one for one in expected if one.sd]
    means, sds = shared_priors(known, active[:, is_known[:-1]])
    prior = Prior(
        np.column_stack([means, np.zeros(len(means))]),
        np.column_stack([sds, np.full(len(means), INTERCEPT_SD)]),
        np.sign([one.effect for one in known] + [0]),
    )

    # The other columns are fitted once, beside all the known ones. Each case then keeps them.
    weights = np.zeros((len(active), len(folds), inputs.shape[1]))
    errors = np.zeros_like(weights[:, 0])
    grouped = active & ~is_known[:-1]
    if grouped.any():
        first = grouped.any(axis=1).argmax()
        is_feature = is_from(features.columns, cohort.features)
        groups = [np.flatnonzero(grouped[first] & one) for one in (~is_feature, is_feature)]
        found, spread = group_weights(
            inputs[:, is_known],
            Prior(prior.means[first], prior.sds[first], prior.signs),
            [inputs[:, group] for group in groups if group.size],
            labels,
            folds & own_rows[first],
            settings.prior_sds,
        )
        columns = np.concatenate(groups)
        weights[..., columns] = found * grouped[:, None, columns]
        errors[:, columns] = spread * grouped[:, columns]

    rows = own_rows[:, None] & folds
    offsets = weights @ inputs.T + cases.prevalence_offsets(own_rows, labels)[:, None, None]
    fitted = regress(
        inputs[:, is_known],
        labels,
        np.concatenate(rows),
        Prior(prior.means.repeat(len(folds), 0), prior.sds.repeat(len(folds), 0), prior.signs),
        np.concatenate(offsets),
    )
    weights[..., is_known] = fitted.weights.reshape(*weights.shape[:2], -1)
    covariances = fitted.covariances(slice(None, None, len(folds)))
    errors[:, is_known] = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    calls = cases.held_out_thresholds(weights @ inputs.T, rows, cohort, settings.sensitivities)
    return state | calls | {"weights": weights[:, 0], "errors": errors}


def _cases(
    features: Features, expected: Sequence[Expectation], labels: np.ndarray
) -> tuple[State, Bool[np.ndarray, "case column"]]:
    """The scaling and the cases that the lesions support, with the columns that each case uses."""
    names = list(dict.fromkeys(name for one in expected for name in one.inputs))
    uses = np.array([[name in one.inputs for one in expected] for name in names], bool)
    marks = uses & (uses.sum(axis=0) == 1)
    needs = _combinations(len(names))
    is_image = np.array([not name.startswith(f"{TABLE}.") for name in names], bool)
    needs = needs[needs @ is_image] if is_image.any() else needs
    worth = (marks * [abs(one.effect) + 0.1 for one in expected]).max(axis=1)
    needs = needs[np.argsort(-(needs @ worth), kind="stable")]

    state = fit_scaling(features) | {"columns": pack_names(features.columns), "marks": marks}
    values = features.values[:, 0]
    is_zone = np.array([one.sd > 0 and not one.effect for one in expected]) & ~(is_image @ uses)
    state["scale"][is_zone | (np.isin(values, (0, 1)) | np.isnan(values)).all(axis=0)] = 1
    needs = needs[cases.is_supported(cases.lesions_of(state | {"needs": needs}, features), labels)]
    if not len(needs):
        raise InputError(
            f"Too few lesions of each class have any of {', '.join(names)} to train on. "
            "Look at their images and columns with pca-jax check."
        )
    return state | {"needs": needs}, ~(~needs @ uses)


def _combinations(count: int) -> Bool[np.ndarray, "case input"]:
    """All of them for up to six inputs. Of more, those with three at most or all but two."""
    sizes = (size for size in range(1, count + 1) if size <= 3 or size >= count - 2)
    chosen = (one for size in sizes for one in combinations(range(count), size))
    return np.array([np.isin(np.arange(count), one) for one in chosen])
