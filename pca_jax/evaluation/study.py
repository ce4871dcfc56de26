"""Comparing settings, with the winner scored on folds that had no part in choosing it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pca_jax.data.cohort import Cohort
from pca_jax.errors import InputError
from pca_jax.evaluation.intervals import Estimate
from pca_jax.evaluation.metrics import weighted_auc
from pca_jax.evaluation.ranking import auc_of, value_of
from pca_jax.evaluation.resampling import Bootstrap
from pca_jax.evaluation.result import bootstrap_of
from pca_jax.evaluation.splits import (
    Fold,
    describe_scheme,
    make_folds,
    prediction_table,
    split_kind,
)
from pca_jax.evaluation.summary import within_sites
from pca_jax.recipes.options import all_values, with_recipe, without_paths
from pca_jax.running.cache import Cache, open_cache
from pca_jax.running.jobs import Job, extractor_summaries, first_failure, run_jobs
from pca_jax.running.method import plan_training
from pca_jax.running.workspace import Diverged, Workspace
from pca_jax.settings import RecipeChoice, Settings
from pca_jax.settings.naming import as_text
from pca_jax.stages import State


@dataclass(frozen=True, kw_only=True, repr=False)
class Study:
    """What `sweep` gives. A trial is one combination of settings.

    Args:
        cohort: The lesions that took part, with the others in its `excluded`.
        scheme: How lesions were held out, in a sentence.
        folds: The rows of each outer fold's training and test lesions.
        varied: The names of the settings in which the trials differ.
        trials: The rows of `trials.csv`: each trial's settings, its AUC with the interval, what
            its extractors report of themselves, and why it failed if it did.
        best: The settings of the trial with the highest AUC over all folds.
        predictions: Each fold's scores, from the trial that was chosen without that fold.
        metrics: `auc` is that of `predictions`, and `optimistic_auc` is that of `best`.
    """

    cohort: Cohort
    scheme: str
    folds: Sequence[Fold]
    varied: list[str]
    trials: pd.DataFrame
    best: Settings
    predictions: pd.DataFrame
    metrics: dict[str, Any]

    def __repr__(self) -> str:
        return f"Study({len(self.trials)} trials: nested AUC {self.metrics['auc']['value']:.3f})"


def sweep(
    cohort: Cohort,
    trials: Sequence[Settings],
    settings: Settings = Settings(),
    *,
    recipe: RecipeChoice | None = None,
    cache: Cache | str | Path | None = None,
    scheduler: str = "",
) -> Study:
    """Cross-validate every trial on the folds of `settings`, and select by nested cross-validation.

    An outer fold's inner folds are the other outer folds. One fit without folds j and k then
    serves both, so K folds cost K (K + 1) / 2 fits for each trial and not K squared.

    Args:
        cohort: The lesions, from `load_cohort`.
        trials: The settings to compare, such as those from `plan_trials`.
        settings: They give the folds, which all trials share.
        recipe: A recipe to use in place of each trial's own.
        cache: A folder in which finished stages are kept, so that a repeated call resumes.
        scheduler: The address of a Dask scheduler, to which the folds are sent.
    """
    plain = replace(settings.evaluation, ablations=False)
    runs = [replace(with_recipe(trial, recipe), evaluation=plain) for trial in trials]
    cohort, methods = plan_training(cohort, runs)
    trials = [replace(one.settings, evaluation=settings.evaluation) for one in methods]
    folds = make_folds(cohort, settings)
    pairs = inner_folds(cohort, folds, settings)
    jobs = [Job(fold.train, fold.test, methods) for fold in [*folds, *pairs.values()]]
    with open_cache(cache) as store:
        by_fold = run_jobs(Workspace.open(cohort, store), jobs, scheduler)
    by_trial = list(zip(*by_fold, strict=True))
    failures = [first_failure(outcomes) for outcomes in by_trial]
    if all(failures):
        raise Diverged(f"Every trial failed. {failures[0]}")
    scores = {
        number: [outcome["scores"][0] for outcome in outcomes]
        for number, outcomes in enumerate(by_trial)
        if not failures[number]
    }
    bootstrap = bootstrap_of(settings, cohort)
    aucs = {
        number: auc_of(prediction_table(cohort, folds, own[: len(folds)]), bootstrap)
        for number, own in scores.items()
    }
    best = max(aucs, key=lambda number: aucs[number]["value"])
    inner = {number: own[len(folds) :] for number, own in scores.items()}
    chosen = [_choose(cohort, folds, outer, pairs, inner, bootstrap) for outer in range(len(folds))]
    predictions = prediction_table(cohort, folds, [scores[n][k] for k, n in enumerate(chosen)])
    table = _settings_table(trials)
    results = pd.DataFrame(
        _result_row(aucs.get(number), outcomes[: len(folds)])
        for number, outcomes in enumerate(by_trial)
    )
    return Study(
        cohort=cohort,
        scheme=describe_scheme(cohort, settings, folds),
        folds=folds,
        varied=list(table.columns[1:]),
        trials=table.join(results).assign(failure=failures),
        best=trials[best],
        predictions=predictions,
        metrics={
            "auc": auc_of(predictions, bootstrap),
            "optimistic_auc": aucs[best],
            "best_trial": best + 1,
            "trial_chosen_by_fold": [number + 1 for number in chosen],
            "ranked_within_folds": bool(bootstrap.within) and len(folds) > 1,
            **within_sites(predictions, cohort, bootstrap),
            "synthetic": cohort.synthetic,
        },
    )


def inner_folds(
    cohort: Cohort, folds: Sequence[Fold], settings: Settings
) -> dict[tuple[int, ...], Fold]:
    """The splits on which trials are chosen, by the outer folds that they were not trained on.

    For each two folds of a repeat, one holds out both. A holdout's training set is dealt anew.
    """
    if len(folds) == 1 and split_kind(cohort, settings) == "column":
        dealt = replace(settings, evaluation=replace(settings.evaluation, split="patients"))
        rows = folds[0].train
        return {
            (0, -k): one._replace(train=rows[one.train], test=rows[one.test])
            for k, one in enumerate(make_folds(cohort.take(rows), dealt), 1)
        }
    pairs: dict[tuple[int, ...], Fold] = {
        (j, k): one._replace(
            train=np.intersect1d(one.train, other.train), test=np.union1d(one.test, other.test)
        )
        for (j, one), (k, other) in combinations(enumerate(folds), 2)
        if one.repeat == other.repeat
    }
    if not pairs or any(len(set(cohort.labels[pair.train])) < 2 for pair in pairs.values()):
        raise InputError(
            "A study chooses on inner folds, so it needs at least three folds of patients, with "
            "both classes left when any two are held out. Use --evaluation.split=patients with "
            "--evaluation.folds=3 or more."
        )
    return pairs


def _choose(
    cohort: Cohort,
    folds: Sequence[Fold],
    outer: int,
    pairs: dict[tuple[int, ...], Fold],
    scores: dict[int, list[np.ndarray]],
    bootstrap: Bootstrap,
) -> int:
    """The best trial by fits that were neither trained nor scored on the outer fold."""
    inner = {
        place: (split._replace(name=str(place)), ~np.isin(split.test, folds[outer].test))
        for place, (unseen, split) in enumerate(pairs.items())
        if outer in unseen
    }
    scored = [split._replace(test=split.test[kept]) for split, kept in inner.values()]

    def inner_auc(number: int) -> float:
        own = [scores[number][place][kept] for place, (_, kept) in inner.items()]
        table = prediction_table(cohort, scored, own)
        return float(value_of(weighted_auc, table, bootstrap))

    return max(scores, key=inner_auc)


def _settings_table(trials: Sequence[Settings]) -> pd.DataFrame:
    table = pd.DataFrame(all_values(without_paths(trial)) for trial in trials)
    table = table.map(lambda one: as_text(one) if isinstance(one, tuple) or callable(one) else one)
    table = table.loc[:, table.nunique() > 1]
    table.insert(0, "trial", range(1, len(trials) + 1))
    return table


def _result_row(score: Estimate | None, outcomes: Sequence[State]) -> dict[str, Any]:
    if score is None:
        return dict.fromkeys(("auc", "low", "high"), np.nan)
    interval = {"auc": score["value"], "low": score["low"], "high": score["high"]}
    return interval | extractor_summaries(outcomes)
