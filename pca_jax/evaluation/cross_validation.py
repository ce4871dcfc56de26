"""Cross-validating one recipe, and others beside it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from pca_jax.data.cohort import Cohort
from pca_jax.evaluation.baselines import trained_baselines
from pca_jax.evaluation.extras import measure_extras
from pca_jax.evaluation.refits import Run
from pca_jax.evaluation.result import Evaluation, assess, bootstrap_of
from pca_jax.evaluation.splits import Fold, describe_scheme, make_folds, prediction_table
from pca_jax.recipes.options import with_recipe
from pca_jax.running.cache import Cache, open_cache
from pca_jax.running.jobs import Job, extractor_summaries, first_failure, run_jobs
from pca_jax.running.loading import runs_of
from pca_jax.running.method import Method, blank_warnings, plan_training
from pca_jax.running.reuse import choose_donor
from pca_jax.running.training import assemble
from pca_jax.running.workspace import Diverged, Workspace
from pca_jax.settings import RecipeChoice, Settings
from pca_jax.stages import State
from pca_jax.storage.model import Model


class Plan(NamedTuple):
    cohort: Cohort  # the lesions that every method can learn from
    methods: list[Method]  # the main one, then those of `evaluation.compare`
    folds: list[Fold]
    donors: list[Model | None]  # of each fold's extractors


def evaluate(
    cohort: Cohort,
    settings: Settings = Settings(),
    *,
    recipe: RecipeChoice | None = None,
    cache: Cache | str | Path | None = None,
    reuse: Sequence[Model] = (),
    scheduler: str = "",
) -> Evaluation:
    """Score each lesion with a model whose every learned part was fitted without its fold.

    Args:
        cohort: The lesions, from `load_cohort`.
        settings: The recipe and its settings, the folds, and the recipes to compare it with.
        recipe: A recipe to use in place of the one in `settings`.
        cache: A folder in which finished stages are kept, so that a repeated call resumes.
        reuse: Models to take the fitted extractors from, so that only the heads are fitted.
        scheduler: The address of a Dask scheduler, to which the folds are sent.
    """
    plan = plan_evaluation(cohort, with_recipe(settings, recipe), reuse)
    return cross_validate(plan, cache, scheduler)


def plan_evaluation(cohort: Cohort, settings: Settings, reuse: Sequence[Model] = ()) -> Plan:
    """All that can be decided, or refused, before any training."""
    cohort, methods = plan_training(cohort, runs_of(settings))
    folds = make_folds(cohort, settings)
    donors = [
        choose_donor(reuse, methods[0], cohort.take(fold.train), cohort.take(fold.test))
        for fold in folds
    ]
    return Plan(cohort, methods, folds, donors)


def cross_validate(plan: Plan, cache: Cache | str | Path | None, scheduler: str) -> Evaluation:
    cohort, (method, *rivals), folds, donors = plan
    jobs = [
        Job(fold.train, fold.test, [method], donor.extractors if donor else None, keeps_model=True)
        for fold, donor in zip(folds, donors, strict=True)
    ]
    jobs += [Job(fold.train, fold.test, [rival]) for rival in rivals for fold in folds]
    with open_cache(cache) as store:
        space = Workspace.open(cohort, store)
        outcomes = [one for (one,) in run_jobs(space, jobs, scheduler)]
        if failure := first_failure(outcomes):
            raise Diverged(failure)
        own, *theirs = (outcomes[k : k + len(folds)] for k in range(0, len(outcomes), len(folds)))
        models = [
            assemble(space, method, fold.train, outcome["model"], donor)
            for fold, outcome, donor in zip(folds, own, donors, strict=True)
        ]

        def table(results: Sequence[State], head: int = 0) -> pd.DataFrame:
            return prediction_table(cohort, folds, [one["scores"][head] for one in results])

        run = Run(space, method, folds, models, table(own), scheduler)
        baselines = trained_baselines(run)
        added_value, extras = measure_extras(run, bootstrap_of(method.settings, cohort))
    return assess(
        cohort,
        method.recipe,
        folds,
        models,
        [outcome["scores"][0] for outcome in own],
        thresholds=[outcome.get("thresholds", {}) for outcome in own],
        scheme=describe_scheme(cohort, method.settings, folds),
        others={
            "baselines": baselines,
            "recipes": {
                one.name: table(results) for one, results in zip(rivals, theirs, strict=True)
            },
            "comparisons": {k: table(own, n) for n, k in enumerate(method.recipe.comparisons, 1)},
            "added_value": added_value,
        },
        facts={"extractors": extractor_summaries(own), "reused_extractors": any(donors), **extras},
        warnings=blank_warnings(cohort, method.recipe),
        views=own[0].get("views", {}),
    )
