"""Simple models that a recipe has to beat, scored on its folds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pca_jax.data.cohort import Cohort
from pca_jax.data.tables.covariates import ZONE, cell, is_given
from pca_jax.errors import InputError
from pca_jax.evaluation.clinical import TITLES
from pca_jax.evaluation.splits import Fold, prediction_table
from pca_jax.evaluation.summary import SITE
from pca_jax.features.covariates import covariate_features
from pca_jax.features.squares import square_statistics
from pca_jax.heads.logistic import plain_logistic
from pca_jax.recipes import BASELINE, own_settings
from pca_jax.settings import Settings
from pca_jax.stages import Features, join

CLINICAL = {name: TITLES[name] for name in ("pirads", "psa_density")}
PIRADS = TITLES["pirads"]
ADC_SQUARE_MM = 6.0
STATISTICS_C, MEASUREMENT_C = 0.05, 1.0


def score_baselines(
    cohort: Cohort, settings: Settings, folds: Sequence[Fold]
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Each baseline's predictions, and warnings about those that had to be left out.

    A single measurement is ranked as it is: a fit in each fold would break its ties by fold, which
    lowers a pooled AUC. Its fit serves the Brier score only. With no training lesions, as in an
    external validation, there are only such measurements.
    """
    unlabelled, warnings = cohort.without_labels(), []
    columns = {}
    for column in (column for column in (ZONE, *CLINICAL) if is_given(cohort.lesions, column)):
        try:
            columns[column] = covariate_features(column).apply({}, unlabelled)
        except InputError as error:
            warnings.append(f"The baselines leave out {column}. {error}")
    measurements = {CLINICAL[name]: one for name, one in columns.items() if name in CLINICAL}
    if "adc" in settings.modalities:
        adc = square_statistics(settings.modality("adc"), ADC_SQUARE_MM)
        low = adc.apply({}, unlabelled).select([f"{adc.name}.p10"])
        measurements = {"ADC alone": Features(-low.values, low.columns)} | measurements
    tables = {name: _measurement(one, cohort, folds) for name, one in measurements.items()}
    if all(len(fold.train) for fold in folds):
        parts = [
            square_statistics(settings.modality(modality), side_mm).apply({}, unlabelled)
            for modality in settings.modalities
            for side_mm in own_settings(BASELINE, settings).logistic.squares_mm
        ]
        name = "Statistics with zone" if ZONE in columns else "Statistics"
        features = join([*parts, *(one for column, one in columns.items() if column == ZONE)])
        scores = [_fit_and_score(STATISTICS_C, features, cohort, fold) for fold in folds]
        tables[name] = prediction_table(cohort, folds, scores)
        tables |= _site_alone(cohort, folds)
    return {name: one for name, one in tables.items() if one["label"].nunique() == 2}, warnings


def _site_alone(cohort: Cohort, folds: Sequence[Fold]) -> dict[str, pd.DataFrame]:
    """Each site's prevalence in training. The sites' order is ranked, so that ties stay ties."""
    sites, labels = pd.Series([cell(one, SITE) for one in cohort.lesions]), cohort.labels
    if sites.nunique() < 2:
        return {}
    ranks, risks = [], []
    for fold in folds:
        known = pd.Series(labels[fold.train], fold.train).groupby(sites).mean()
        shares = known.reindex(sites.unique()).fillna(labels[fold.train].mean())
        ranks.append(shares.rank()[sites[fold.test]].to_numpy())
        risks.append(shares[sites[fold.test]].to_numpy())
    table = prediction_table(cohort, folds, ranks)
    return {"Site alone": table.assign(probability=prediction_table(cohort, folds, risks)["score"])}


def _measurement(features: Features, cohort: Cohort, folds: Sequence[Fold]) -> pd.DataFrame:
    values = features.values[:, 0, 0].astype(float)
    risks = [_fit_and_score(MEASUREMENT_C, features, cohort, fold) for fold in folds]
    table = prediction_table(cohort, folds, [values[fold.test] for fold in folds])
    table["probability"] = prediction_table(cohort, folds, risks)["score"]
    return table.dropna(subset="score")


def _fit_and_score(c: float, features: Features, cohort: Cohort, fold: Fold) -> np.ndarray:
    if not len(fold.train):
        return np.full(len(fold.test), np.nan)
    head = plain_logistic(c)
    state = head.fit(0, features.take(fold.train), cohort.take(fold.train))
    return head.apply(state, features.take(fold.test))
