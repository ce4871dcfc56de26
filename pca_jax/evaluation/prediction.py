"""Using a fitted model on new lesions: features, scores and an external validation."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pca_jax.data.cohort import Cohort
from pca_jax.data.intensity import require_same_scale
from pca_jax.data.tables.covariates import require_covariates
from pca_jax.errors import InputError
from pca_jax.evaluation.explanation import contributions
from pca_jax.evaluation.result import Evaluation, assess, blank_warnings
from pca_jax.evaluation.splits import Fold, lesion_table
from pca_jax.evaluation.workspace import Workspace, resolve
from pca_jax.stages import Features, Recipe, thresholds_of
from pca_jax.storage.cache import Cache, open_cache
from pca_jax.storage.model import Model

# A lesion is unusual if this share of one kind of feature lies outside the training lesions' range
# by more than this share of that range.
UNUSUAL_COLUMNS, UNUSUAL_MARGIN = 0.25, 0.5


@dataclass(frozen=True)
class Prediction:
    table: pd.DataFrame  # patient, lesion, score, and the other columns of `predictions.csv`
    warnings: list[str]
    validation: Evaluation | None  # if patients new to the model have labels of both classes


def extract(model: Model, cohort: Cohort, *, cache: Cache | str | Path | None = None) -> Features:
    """The features that the model's head sees, for every view of every lesion."""
    return _features(model, model.recipe(), cohort, cache)


def predict(model: Model, cohort: Cohort, *, cache: Cache | str | Path | None = None) -> Prediction:
    """Score lesions, and validate the model on those that have a label and are new to it."""
    recipe = model.recipe()
    features = _features(model, recipe, cohort, cache)
    scores = recipe.head.apply(model.head, features)
    table = lesion_table(cohort).assign(score=scores)
    labels = pd.array([one.label for one in cohort.lesions], dtype="Int64")
    if not labels.isna().all():
        table["label"] = labels
    table["seen_in_training"] = seen = model.has_seen(cohort)
    table["unusual"] = _unusual(model, features)
    for name, threshold in thresholds_of(model.head).items():
        table[f"positive_at_{name}"] = scores >= threshold
    for name, log_odds in contributions(model, recipe, features, scores).items():
        table[f"from.{name}"] = log_odds
    warnings = _warnings(model, table) + blank_warnings(cohort, model.settings)
    held_out = np.flatnonzero(~seen & ~labels.isna())
    if len(set(labels[held_out])) < 2:
        if "label" in table:
            warnings.append(
                "There is no AUC, as the patients new to the model lack one or both classes."
            )
        return Prediction(table, warnings, None)
    validation = assess(
        cohort.take(held_out),
        recipe,
        [Fold(1, "external", np.arange(0), np.arange(len(held_out)))],
        [model],
        [scores[held_out]],
        scheme="Validation of a saved model on scans that it was not trained on.",
        others={},
        facts={
            "left_out_as_seen": int(seen.sum()),
            "left_out_as_unlabelled": int((~seen & labels.isna()).sum()),
        },
        warnings=warnings,
        views={},
    )
    return Prediction(table, list(validation.warnings), validation)


def require_suitable(model: Model, cohort: Cohort) -> None:
    resolve(model.settings, cohort)
    require_covariates(cohort, model.settings.used_covariates)
    require_same_scale(cohort, model.typical)


def _features(
    model: Model, recipe: Recipe, cohort: Cohort, cache: Cache | str | Path | None
) -> Features:
    require_suitable(model, cohort)
    with open_cache(cache) as store:
        features = Workspace.open(cohort, store).features(recipe.extractors, model.extractors)
    if lacking := sorted(set(model.columns) - set(features.columns)):
        raise InputError(
            f"The model needs {lacking[0]}, which {cohort.source} does not give. If it was trained "
            "with lesion sizes, give each lesion a size_mm or a mask."
        )
    return features.select(model.columns)


def _unusual(model: Model, features: Features) -> list[str]:
    """For each lesion, the kinds of feature in which it lies far outside the training data."""
    (low, high), means = model.ranges, features.values.mean(axis=1)
    outside = np.maximum(low - means, means - high) > UNUSUAL_MARGIN * (high - low)
    groups = [column.rpartition(".")[0] for column in model.columns]
    shares = pd.DataFrame(outside.T).groupby(groups).mean()
    return [" ".join(shares.index[shares[row] > UNUSUAL_COLUMNS]) for row in shares]


def _warnings(model: Model, table: pd.DataFrame) -> list[str]:
    warnings = []
    if model.synthetic:
        warnings.append(
            "The model was trained on the phantom. Its scores mean nothing on real scans."
        )
    if seen := table["seen_in_training"].sum():
        warnings.append(
            f"{seen} of {len(table)} lesions belong to patients whose scans the model was trained "
            "on. They are marked seen_in_training, and left out of every validation figure."
        )
    if unusual := (table["unusual"] != "").sum():
        warnings.append(
            f"{unusual} of {len(table)} lesions lie far outside the training data (see the column "
            "unusual). Look at their images with pca-jax check before trusting their scores."
        )
    return warnings
