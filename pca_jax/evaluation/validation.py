"""Scoring new lesions with a fitted model, and validating it on those that have a label."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pca_jax.data.cohort import Cohort
from pca_jax.evaluation.reliance import odds_ratios
from pca_jax.evaluation.result import Evaluation, assess
from pca_jax.evaluation.splits import Fold, lesion_table
from pca_jax.running.cache import Cache
from pca_jax.running.explanation import contributions
from pca_jax.running.method import blank_warnings
from pca_jax.running.scoring import Scoring, score
from pca_jax.storage.model import Model
from pca_jax.storage.provenance import source_of


@dataclass(frozen=True, repr=False)
class Prediction:
    """What `predict` gives.

    Args:
        table: A row for each lesion, with the columns of `predictions.csv`.
        warnings: What to know before the scores are used.
        validation: The model's figures, if patients new to it have labels of both classes.
        scoring: The features, thresholds and doubts behind the table.
    """

    table: pd.DataFrame
    warnings: list[str]
    validation: Evaluation | None
    scoring: Scoring

    def __repr__(self) -> str:
        return f"Prediction({len(self.table)} lesions; validation: {self.validation!r})"


def predict(model: Model, cohort: Cohort, *, cache: Cache | str | Path | None = None) -> Prediction:
    """Score lesions, and validate the model on those that have a label and are new to it.

    Args:
        model: What `fit` or `load` gave.
        cohort: The lesions, loaded with the model's settings.
        cache: A folder in which finished stages are kept, so that a repeated call resumes.
    """
    scoring = score(model, cohort, cache)
    cohort, recipe, scores = scoring.cohort, scoring.method.recipe, scoring.scores
    labels = pd.array([one.label for one in cohort.lesions], dtype="Int64")
    seen, table = model.has_seen(cohort), _table(model, scoring, labels)
    warnings = scoring_warnings(model, scoring, seen)
    held_out = np.flatnonzero(~seen & ~labels.isna() & ~np.isnan(scores))
    if len(set(labels[held_out])) < 2:
        if "label" in table:
            warnings.append(
                "There is no AUC, as the patients new to the model lack one or both classes."
            )
        return Prediction(table, warnings, None, scoring)
    unused = {
        "the model was trained on its patient": seen,
        "it has no label": labels.isna(),
        "the model gives it no score": np.isnan(scores),
    }
    reasons = iter(np.select([*unused.values()], [*unused], "").tolist())
    validation = assess(
        cohort.excluding(lambda _: next(reasons)),
        recipe,
        [Fold(1, "external", np.arange(0), np.arange(len(held_out)))],
        [model],
        [scores[held_out]],
        thresholds=[{name: one[held_out] for name, one in scoring.thresholds.items()}],
        scheme="This is an external validation of a saved model, on lesions it was not trained on.",
        others={},
        facts={
            "training": dict(model.training),
            "coefficients": odds_ratios(recipe.head, model.head),
            "coefficients_of": "the saved model",
            "left_out_as_seen": int(seen.sum()),
            "left_out_as_unlabelled": int((~seen & labels.isna()).sum()),
            "left_out_as_unscored": int((~seen & ~labels.isna() & np.isnan(scores)).sum()),
        },
        warnings=warnings,
        views={},
    )
    return Prediction(table, list(validation.warnings), validation, scoring)


def _table(model: Model, scoring: Scoring, labels: pd.arrays.IntegerArray) -> pd.DataFrame:
    cohort, scores = scoring.cohort, scoring.scores
    calls = {
        f"positive_at_{name}": scores >= threshold
        if not np.isnan(threshold).any()
        else pd.arrays.BooleanArray(scores >= threshold, np.isnan(threshold))
        for name, threshold in scoring.thresholds.items()
    }
    drivers = contributions(model, scoring.method.recipe, scoring.features, scores)
    columns = {
        "score": scores,
        **({} if labels.isna().all() else {"label": labels}),
        "seen_in_training": model.has_seen(cohort),
        "unusual": [" ".join(kinds) for kinds in scoring.unusual],
        **calls,
        **{f"from.{name}": log_odds for name, log_odds in drivers.items()},
        "images": [" ".join(names) for names in scoring.images],
        "flags": [
            "; ".join(dict.fromkeys([*doubts, *lesion.flags]))
            for doubts, lesion in zip(scoring.doubts, cohort.lesions, strict=True)
        ],
    }
    return lesion_table(cohort).join(pd.DataFrame(columns))


def scoring_warnings(model: Model, scoring: Scoring, seen: np.ndarray) -> list[str]:
    count, warnings = len(seen), []
    if model.synthetic:
        warnings.append(
            "The model was trained on the phantom. Its scores mean nothing on real scans."
        )
    if model.source and model.source != source_of(model.settings.recipe):
        warnings.append(
            "The recipe's file has changed since the model was trained. If an extractor or the "
            "head now computes something else, these scores are wrong: train again."
        )
    if seen.any():
        warnings.append(
            f"{seen.sum()} of {count} lesions belong to patients whose scans the model was trained "
            "on. They are marked seen_in_training, and left out of every validation figure."
        )
    if doubted := [doubts for doubts in scoring.doubts if doubts]:
        warnings.append(
            f"{len(doubted)} of {count} lesions have an input that is missing, has failed or lies "
            f"outside the model's range (for the first, {doubted[0][0]}). No call rests on such an "
            "input. The columns images and flags say what each score used."
        )
    if not scoring.thresholds:
        warnings.append(
            "The model has no thresholds that held-out patients support, so it calls no lesion "
            "positive or negative."
        )
    return warnings + blank_warnings(scoring.cohort, scoring.method.recipe)
