"""What an update gains, measured on the site's own patients."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pca_jax.data.cohort import Cohort
from pca_jax.data.tables.covariates import is_given
from pca_jax.evaluation.calibration import calibration_of
from pca_jax.evaluation.ranking import auc_of
from pca_jax.evaluation.resampling import Bootstrap
from pca_jax.evaluation.splits import Fold, prediction_table
from pca_jax.evaluation.summary import brier_of, compare
from pca_jax.heads.patient_folds import deal_patients, held_out, patients_per_class
from pca_jax.running.cache import Cache, open_cache
from pca_jax.running.method import Method
from pca_jax.running.scoring import checked_scores
from pca_jax.running.update import Site, adapted, read_site
from pca_jax.running.workspace import Workspace
from pca_jax.storage.model import Model

BEFORE, AFTER, AFRESH = "before", "after", "afresh"
FOLDS, REPEATS = 5, 3


@dataclass(frozen=True, repr=False)
class Update:
    """What `evaluate_update` gives.

    Args:
        old: The model as it was.
        model: The model adapted to all of the site's lesions.
        cohort: Those lesions, with the others among its exclusions.
        folds: The folds of patients. There are none if a class has only one patient.
        predictions: Held-out scores of the models `before`, `after` and `afresh`, by name.
        metrics: The AUC, Brier score and calibration of each of them, under the same names.
    """

    old: Model
    model: Model
    cohort: Cohort
    folds: list[Fold]
    predictions: dict[str, pd.DataFrame]
    metrics: dict[str, Any]

    def __repr__(self) -> str:
        briers = (f"{k} {self.metrics[k]['brier']['value']:.3f}" for k in self.predictions)
        return f"Update({len(self.cohort)} lesions; Brier score: {', '.join(briers) or 'none'})"


def evaluate_update(
    model: Model, cohort: Cohort, *, cache: Cache | str | Path | None = None
) -> Update:
    """Adapt a model as `update` does, and cross-validate that by patient beside its two rivals.

    The rivals are the model as it was, and its recipe trained afresh on the site's lesions alone.

    Args:
        model: What `fit` or `load` gave.
        cohort: The site's lesions, loaded with the model's settings.
        cache: A folder in which finished stages are kept, so that a repeated call resumes.
    """
    site = read_site(model, cohort, cache)
    cohort, head, new = site.cohort, site.method.recipe.head, adapted(model, site)
    folds = _folds(cohort, model.settings.seed)
    if not folds:
        return Update(model, new, cohort, folds, {}, {})
    before = checked_scores(head, model.head, site.features)
    scores = {
        BEFORE: [before[fold.test] for fold in folds],
        AFTER: [
            checked_scores(head, site.adapt(model, fold.train), site.features.take(fold.test))
            for fold in folds
        ],
        AFRESH: _afresh(new, site, folds, cache),
    }
    tables = {name: prediction_table(cohort, folds, one) for name, one in scores.items()}
    is_scored = np.all([table["score"].notna() for table in tables.values()], axis=0)
    in_all = is_scored.reshape(REPEATS, -1).all(axis=0)
    tables = {name: table[np.tile(in_all, REPEATS)] for name, table in tables.items()}
    if len(set(cohort.labels[in_all])) < 2:
        return Update(model, new, cohort, [], {}, {})
    bootstrap = Bootstrap(model.settings.evaluation.resamples, model.settings.seed)
    metrics = {
        name: {
            **(compare(tables[AFTER], table, bootstrap) if name != AFTER else {}),
            "auc": auc_of(table, bootstrap),
            "brier": brier_of(table, bootstrap),
            "calibration": calibration_of(table),
        }
        for name, table in tables.items()
    }
    return Update(model, new, cohort, folds, tables, metrics | {"synthetic": cohort.synthetic})


def _folds(cohort: Cohort, seed: int) -> list[Fold]:
    """As many as the smaller class has patients for, up to `FOLDS`."""
    patients, labels, folds = cohort.patients, cohort.labels, []
    count = min(FOLDS, *patients_per_class(patients, labels))
    for repeat in range(REPEATS if count > 1 else 0):
        splits = held_out(deal_patients(seed + repeat, patients, labels, count), labels)
        folds += [Fold(repeat + 1, str(k), *rows) for k, rows in enumerate(splits, 1)]
    return folds


def _afresh(
    model: Model, site: Site, folds: list[Fold], cache: Cache | str | Path | None
) -> list[np.ndarray]:
    """The scores of the model's recipe, on those of its inputs that the site has."""
    covariates = tuple(k for k in model.settings.covariates if is_given(site.cohort.lesions, k))
    method, scores = Method.of(replace(model.settings, covariates=covariates)), []
    with open_cache(cache) as store:
        space = Workspace.open(site.cohort, store)
        for fold in folds:
            (states,) = space.fit_extractors([method], fold.train)
            training, held_out = space.split_features(method, states, fold.train, fold.test)
            (state,) = space.fit_heads(method, [method.name], training, fold.train)
            scores.append(checked_scores(method.recipe.head, state, held_out))
    return scores
