"""How a model's scores depend on the number of training patients, and on where marks are put."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from pca_jax.data.cohort import Cohort
from pca_jax.errors import InputError
from pca_jax.evaluation.intervals import class_sizes
from pca_jax.evaluation.ranking import auc_of, paired_aucs
from pca_jax.evaluation.refits import Run
from pca_jax.evaluation.resampling import Bootstrap
from pca_jax.evaluation.splits import Fold, lesion_table, prediction_table
from pca_jax.running.explanation import moved_features

SHARES = (0.25, 0.5, 0.75)  # of each fold's training patients
FEWEST_TO_TRAIN = 5  # patients of each class
DISTANCES_MM = (2.0, 4.0)


def learning_curve(run: Run, bootstrap: Bootstrap) -> list[dict[str, Any]]:
    """The AUC with each fold's head fitted to a part of its patients, and last to all of them."""
    cohort, method, points = run.space.cohort, run.variant(), []
    lesions = lesion_table(cohort).assign(label=cohort.labels)

    def point(folds: list[Fold], table: pd.DataFrame) -> dict[str, Any]:
        sizes = [(lesions["patient"][one.train].nunique(), len(one.train)) for one in folds]
        patients, count = np.rint(np.mean(sizes, axis=0)).astype(int).tolist()
        return {"patients": patients, "lesions": count, "auc": auc_of(table, bootstrap)}

    for share in SHARES:
        folds = [_thinned(cohort, fold, share, bootstrap.seed) for fold in run.folds]
        if min(class_sizes(lesions.iloc[one.train]).min() for one in folds) >= FEWEST_TO_TRAIN:
            with suppress(InputError, ValueError):  # a head may need more patients than that
                table = run._replace(folds=folds).refit(method)
                points += [point(folds, table)] if len(table) == len(run.predictions) else []
    return [*points, point([*run.folds], run.predictions)] if points else []


def moved_marks(run: Run, bootstrap: Bootstrap) -> list[dict[str, Any]]:
    """Each fold's model on its held-out lesions, each moved in its own direction in the slice."""
    cohort, recipe, found = run.space.cohort, run.method.recipe, []
    angles = np.random.default_rng(bootstrap.seed).uniform(0, 2 * np.pi, len(cohort))
    directions = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    for distance_mm in DISTANCES_MM:
        scores = []
        for (*_, test), model in zip(run.folds, run.models, strict=True):
            shifts_mm = distance_mm * directions[test, None]
            features = moved_features(model, run.method, cohort.take(test), shifts_mm)
            scores.append(recipe.head.apply(model.head, features))
        moved = prediction_table(cohort, run.folds, scores).dropna(subset="score")
        before = run.predictions.loc[moved.index]
        auc, difference = paired_aucs(before, moved, bootstrap)
        median, large = (moved["score"] - before["score"]).abs().quantile([0.5, 0.95])
        changes = {"median_change": median, "large_change": large}
        found.append({"distance_mm": distance_mm, "auc": auc, "difference": difference} | changes)
    return found


def _thinned(cohort: Cohort, fold: Fold, share: float, seed: int) -> Fold:
    """A share of the training patients of each class. A larger share holds every smaller one."""
    patients = cohort.patients[fold.train]
    labels = pd.Series(cohort.labels[fold.train]).groupby(patients).max()
    draws = np.random.default_rng([seed, *fold.test[:1]]).random(len(labels))
    is_kept = pd.Series(draws, labels.index).groupby(labels).rank(pct=True) <= share
    return fold._replace(train=fold.train[is_kept[patients].to_numpy()])
