"""Simple models that a recipe has to beat, scored on its folds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pca_jax.data.cohort import Cohort
from pca_jax.data.tables.covariates import SITE, ZONE, cell, is_given
from pca_jax.errors import InputError
from pca_jax.evaluation.clinical import TITLES, is_readable
from pca_jax.evaluation.refits import Run
from pca_jax.evaluation.splits import Fold, prediction_table
from pca_jax.features.covariates import covariate_features
from pca_jax.features.square_statistics import square_statistics
from pca_jax.heads.logistic import plain_logistic
from pca_jax.modalities import Modality
from pca_jax.recipes import BASELINE
from pca_jax.running.method import Method
from pca_jax.settings import Settings
from pca_jax.stages import Features

MEASURED = ("pirads", "psa_density")
PIRADS = TITLES["pirads"]
SQUARE_MM = 6.0
MEASUREMENT_C = 1.0


def measured_baselines(
    cohort: Cohort, settings: Settings, folds: Sequence[Fold]
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The predictions of single measurements, and warnings about those that cannot be read.

    A measurement is ranked as it is: a fit in each fold would break its ties by fold, which lowers
    a pooled AUC. Its fit serves the Brier score only.
    """
    values, warnings = {}, []
    for image in map(settings.modality, settings.modalities):
        if image.quantity and image.suspicious < 0:  # a map in which cancer is dark, such as ADC
            values[f"{image.title} alone"] = -_low_value(cohort, image)
    for column in (column for column in MEASURED if is_given(cohort.lesions, column)):
        try:
            values[TITLES[column]] = covariate_features(column).apply({}, cohort).values[:, 0, 0]
        except InputError as error:
            warnings.append(f"The baselines leave out {column}. {error}")
    tables = {name: _measurement(one, cohort, folds) for name, one in values.items()}
    return {name: one for name, one in tables.items() if one["label"].nunique() == 2}, warnings


def trained_baselines(run: Run) -> dict[str, pd.DataFrame]:
    """The predictions of those that need training lesions."""
    return _statistics(run) | _site_alone(run.space.cohort, run.folds)


def _statistics(run: Run) -> dict[str, pd.DataFrame]:
    cohort, modalities = run.space.cohort, run.method.settings.modalities
    if not modalities:
        return {}
    has_zone = is_readable(cohort, ZONE)
    method = run.variant(recipe=BASELINE, covariates=(ZONE,) if has_zone else ())
    if method.settings == run.variant().settings:  # the recipe is its own baseline
        return {}
    if any(one.missing.keys() & modalities for one in cohort.lesions):  # they count as average
        method = Method.of(method.settings, replace(method.recipe, allows_missing=True))
    return {"Statistics with zone" if has_zone else "Statistics": run.refit(method)}


def _low_value(cohort: Cohort, image: Modality) -> np.ndarray:
    """The 10th percentile near each mark; NaN for a lesion with no usable map."""
    usable = [image.name in one.crops and image.name not in one.missing for one in cohort.lesions]
    values, square = np.full(len(cohort), np.nan), square_statistics(image, SQUARE_MM)
    if any(usable):
        found = square.apply({}, cohort.take(np.flatnonzero(usable)))
        values[usable] = found.select([f"{square.name}.p10"]).values[:, 0, 0]
    return values


def _site_alone(cohort: Cohort, folds: Sequence[Fold]) -> dict[str, pd.DataFrame]:
    """Each site's prevalence in training. The sites' order is ranked, so that ties stay ties."""
    sites, labels = pd.Series([cell(one, SITE) for one in cohort.lesions]), cohort.labels
    if sites[sites != ""].nunique() < 2:
        return {}
    ranks, risks = [], []
    for fold in folds:
        known = pd.Series(labels[fold.train], fold.train).groupby(sites).mean()
        shares = known.reindex(sites.unique()).fillna(labels[fold.train].mean())
        ranks.append(shares.rank()[sites[fold.test]].to_numpy())
        risks.append(shares[sites[fold.test]].to_numpy())
    table = prediction_table(cohort, folds, ranks)
    return {"Site alone": table.assign(probability=prediction_table(cohort, folds, risks)["score"])}


def _measurement(values: np.ndarray, cohort: Cohort, folds: Sequence[Fold]) -> pd.DataFrame:
    head, features = plain_logistic(MEASUREMENT_C), Features(values[:, None, None], ("value",))

    def risks(fold: Fold) -> np.ndarray:
        if not len(fold.train):
            return np.full(len(fold.test), np.nan)
        state = head.fit(0, features.take(fold.train), cohort.take(fold.train))
        return head.apply(state, features.take(fold.test))

    table = prediction_table(cohort, folds, [values[fold.test].astype(float) for fold in folds])
    table["probability"] = prediction_table(cohort, folds, [*map(risks, folds)])["score"]
    return table.dropna(subset="score")
