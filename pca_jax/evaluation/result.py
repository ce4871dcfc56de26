"""Held-out scores with all that is measured of them, from a cross-validation or a saved model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pca_jax.data.cohort import Cohort
from pca_jax.evaluation.baselines import PIRADS, measured_baselines
from pca_jax.evaluation.doubts import doubts, exclusion_warnings, missing_image_warnings
from pca_jax.evaluation.radiologist import against_radiologist
from pca_jax.evaluation.reliance import INTERCEPT
from pca_jax.evaluation.resampling import Bootstrap
from pca_jax.evaluation.sample_size import sample_size
from pca_jax.evaluation.splits import Fold, prediction_table, split_kind
from pca_jax.evaluation.summary import FOLD, compare, summarise
from pca_jax.settings import Settings
from pca_jax.settings.naming import as_text
from pca_jax.stages import Recipe
from pca_jax.storage.model import Model
from pca_jax.wording import with_interval

Tables = Mapping[str, pd.DataFrame]  # by model, like `Evaluation.predictions`


@dataclass(frozen=True, kw_only=True, repr=False)
class Evaluation:
    """Held-out scores and their figures, from `evaluate` or from a prediction's `validation`.

    Args:
        cohort: The lesions that took part, with the others in its `excluded`.
        settings: Those of the run, with the modalities and covariates spelled out.
        recipe: The method that was evaluated.
        scheme: How lesions were held out, in a sentence.
        folds: The rows of each fold's training and test lesions. An external validation has one
            fold, with no training lesions.
        models: The model of each fold.
        predictions: The rows of `predictions.csv`: patient, lesion, label, repeat, fold and score.
        others: The predictions of other models on the same folds, by kind and then by name. The
            kinds are `baselines`, `recipes`, `added_value` and the recipe's own `comparisons`.
        metrics: What `metrics.json` holds, with the other models' figures under the same names.
        warnings: What to know before the figures are quoted.
        views: By class, features [view, column] of a sample of the first fold's test views.
    """

    cohort: Cohort
    settings: Settings
    recipe: Recipe
    scheme: str
    folds: Sequence[Fold]
    models: Sequence[Model]
    predictions: pd.DataFrame
    others: Mapping[str, Tables]
    metrics: dict[str, Any]
    warnings: Sequence[str]
    views: Mapping[str, np.ndarray]

    def __repr__(self) -> str:
        auc = with_interval(self.metrics["auc"], ".3f")
        return f"Evaluation({self.name} on {len(self.cohort)} lesions: AUC {auc})"

    @property
    def is_external(self) -> bool:
        return not len(self.folds[0].train)

    @property
    def name(self) -> str:
        return self.settings.evaluation.name or as_text(self.settings.recipe)

    @property
    def bootstrap(self) -> Bootstrap:
        return bootstrap_of(self.settings, self.cohort)


def bootstrap_of(settings: Settings, cohort: Cohort) -> Bootstrap:
    """The user's folds may differ in prevalence, which shifts each one's scores as a whole."""
    within = (FOLD,) if split_kind(cohort, settings) == "column" else ()
    return Bootstrap(settings.evaluation.resamples, settings.seed, within)


def assess(
    cohort: Cohort,
    recipe: Recipe,
    folds: Sequence[Fold],
    models: Sequence[Model],
    scores: Sequence[np.ndarray],
    *,
    thresholds: Sequence[Mapping[str, np.ndarray]],
    scheme: str,
    others: Mapping[str, Tables],
    facts: Mapping[str, Any],
    warnings: Sequence[str],
    views: Mapping[str, np.ndarray],
) -> Evaluation:
    """Measure each fold's scores, beside the baselines and `others`. `facts` join the metrics."""
    settings = models[0].settings
    bootstrap = bootstrap_of(settings, cohort)
    predictions = prediction_table(cohort, folds, scores)
    chosen = pd.DataFrame(index=predictions.index)
    for name in dict.fromkeys(name for own in thresholds for name in own):
        each = [own.get(name, np.nan * one) for own, one in zip(thresholds, scores, strict=True)]
        chosen[name] = prediction_table(cohort, folds, each)["score"]
    baselines, left_out = measured_baselines(cohort, settings, folds)
    baselines |= others.get("baselines", {})
    # One name must mean one model, whatever a recipe calls its own variants.
    others = {
        kind: {f"{k} (refitted)" if k in baselines else k: table for k, table in tables.items()}
        for kind, tables in others.items()
    } | {"baselines": baselines}
    metrics: dict[str, Any] = summarise(predictions, chosen, cohort, bootstrap) | {
        kind: {name: compare(predictions, table, bootstrap) for name, table in tables.items()}
        for kind, tables in others.items()
    }
    if PIRADS in baselines:
        metrics["radiologist"] = against_radiologist(predictions, baselines[PIRADS], bootstrap)
    if training := len(folds[0].train if len(folds) == 1 else cohort):
        terms = [row for row in facts.get("coefficients", ()) if row["term"] != INTERCEPT]
        known = metrics["calibration"]["prevalence"], metrics["auc"]["value"]
        needed = sample_size(len(terms or models[0].columns), *known)
        metrics["sample_size"] = needed and needed | {"available": training}
    return Evaluation(
        cohort=cohort,
        settings=settings,
        recipe=recipe,
        scheme=scheme,
        folds=folds,
        models=models,
        predictions=predictions,
        others=others,
        metrics=metrics | {"description": recipe.description, **facts},
        warnings=[
            *exclusion_warnings(cohort),
            *missing_image_warnings(cohort, settings.modalities),
            *doubts(cohort, folds, predictions, metrics),
            *warnings,
            *left_out,
        ],
        views=views,
    )
