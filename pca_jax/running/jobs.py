"""Fitting and scoring trials fold by fold, in this process or on a Dask cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pca_jax.digest import digest
from pca_jax.errors import InputError
from pca_jax.parallel import map_streams, stepwise
from pca_jax.recipes import BUILT_IN, find_recipe
from pca_jax.running.cache import open_cache
from pca_jax.running.cluster import map_on_cluster, worker_count
from pca_jax.running.method import Method, check_training
from pca_jax.running.scoring import checked_scores
from pca_jax.running.training import learned
from pca_jax.running.workspace import Diverged, States, Workspace
from pca_jax.settings import Settings
from pca_jax.stages import Features, State, thresholds_for_each

SAMPLED_VIEWS = 1000  # of each class's test lesions, for a recipe's charts
Sent = tuple[Settings, dict[str, str]]  # a method's settings, and its extractors' keys


class Job(NamedTuple):
    train: np.ndarray
    test: np.ndarray
    trials: Sequence[Method]
    given: States | None = None  # fitted extractors to use
    keeps_model: bool = False
    may_skip: bool = False  # a test lesion may go without a score


def run_jobs(space: Workspace, jobs: Sequence[Job], scheduler: str = "") -> list[list[State]]:
    """Each job's outcome for each trial.

    An outcome has a `failure`, or `scores` [head, test lesion], the test lesions' `thresholds` and
    the extractors' `summaries`. A job that keeps its model adds the `model`'s arrays and a sample
    of test `views`. An entry that would be empty is left out.
    """

    def keys_of(job: Job) -> list[str]:
        shared = digest(job[3:], *map(space.training_key, job[:2]))
        return [
            digest(
                [*one.extractor_keys.values()], [*one.head_keys.values()], one.settings.seed, shared
            )
            for one in job.trials
        ]

    keys = list(map(keys_of, jobs))
    outcomes = {name: space.cache.get(name) for names in keys for name in names}
    pending = [
        job._replace(trials=trials)
        for job, names in zip(jobs, keys, strict=True)
        if (trials := [t for t, name in zip(job.trials, names, strict=True) if not outcomes[name]])
    ]
    for job in pending:
        for method in {tuple(one.head_keys.values()): one for one in job.trials}.values():
            check_training(method, space.cohort.take(job.train))
    workers = worker_count(scheduler) if scheduler else 0
    for method in {id(trial): trial for job in pending for trial in job.trials}.values():
        space.freeze(method)
    if scheduler:
        finished = _run_on_cluster(space, [*_divide(pending, workers)], scheduler)
    else:
        finished = ((job, _run(space, job)) for job in stepwise(pending, "folds"))
    for job, results in finished:
        for name, outcome in zip(keys_of(job), results, strict=True):
            space.cache.put(name, outcome)
            outcomes[name] = outcome
    return [[outcomes[name] or {} for name in names] for names in keys]


def first_failure(outcomes: Sequence[State]) -> str:
    return next((str(outcome["failure"]) for outcome in outcomes if "failure" in outcome), "")


def extractor_summaries(outcomes: Sequence[State]) -> dict[str, float]:
    """What the extractors report of themselves, averaged over folds."""
    table = pd.DataFrame([outcome.get("summaries", {}) for outcome in outcomes]).astype(float)
    return dict(sorted(table.mean().items()))


def _divide(jobs: Sequence[Job], workers: int) -> Iterator[Job]:
    """Split a job only to occupy idle workers, as each part fits the shared stages again."""
    for job in jobs:
        size = -(-len(job.trials) // max(workers // len(jobs), 1))
        for start in range(0, len(job.trials), size):
            yield job._replace(trials=job.trials[start : start + size])


def _run_on_cluster(
    space: Workspace, jobs: Sequence[Job], scheduler: str
) -> Iterator[tuple[Job, list[State]]]:
    """Workers get each recipe's function and settings, which are smaller than what it builds.

    They get its keys too, so that they find the features that were extracted here.
    """

    def sent(method: Method) -> Sent:
        recipe = method.settings.recipe
        recipe = recipe if recipe in BUILT_IN else find_recipe(recipe)
        return replace(method.settings, recipe=recipe), method.extractor_keys

    orders = [
        (number, job._replace(trials=()), [sent(one) for one in job.trials])
        for number, job in enumerate(jobs)
    ]
    for order, results in map_on_cluster(_run_remotely, space.for_worker(), orders, scheduler):
        yield jobs[order[0]], results


def _run_remotely(order: tuple[int, Job, list[Sent]], space: Workspace) -> list[State]:
    _, job, trials = order
    methods = [Method.of(settings)._replace(extractor_keys=keys) for settings, keys in trials]
    with open_cache(None) as cache:
        return _run(replace(space, cache=cache), job._replace(trials=methods))


def _run(space: Workspace, job: Job) -> list[State]:
    train, test = job.train, job.test
    if job.given is None:
        fitted = space.fit_extractors(job.trials, train)
    else:
        fitted = [job.given] * len(job.trials)

    def score(number: int) -> State:
        method, states = job.trials[number], fitted[number]
        try:
            training, held_out = space.split_features(method, states, train, test)
        except Diverged as error:
            return {"failure": np.array(str(error))}
        head_states = space.fit_heads(method, list(method.heads), training, train)
        scores = [
            checked_scores(head, state, held_out)
            for head, state in zip(method.heads.values(), head_states, strict=True)
        ]
        if np.isnan(scores[0]).any() and not job.may_skip:
            lesion = space.cohort.lesions[test[np.isnan(scores[0]).argmax()]]
            raise InputError(
                f"{method.name} gives no score to lesion {lesion.lesion} of {lesion.patient}. "
                "See with pca-jax check that its images are usable, or remove its row."
            )
        outcome: State = {
            "scores": np.stack(scores),
            "thresholds": thresholds_for_each(method.recipe.head, head_states[0], held_out),
            "summaries": {
                f"{name}.{measure}": value
                for name, state in states.items()
                for measure, value in state.get("summary", {}).items()
            },
        }
        if job.keeps_model:
            outcome["model"] = learned(states, head_states[0], training)
            outcome["views"] = _sample_views(held_out, space.cohort.labels[test])
        return outcome

    # The first trial runs alone, so that the others find the features that they share with it.
    return [score(0), *map_streams(score, range(1, len(fitted)), "trials")]


def _sample_views(features: Features, labels: np.ndarray) -> State:
    generator, samples = np.random.default_rng(0), {}
    for label in np.unique(labels) if features.values.shape[1] > 1 else ():
        lesions = generator.choice(np.flatnonzero(labels == label), SAMPLED_VIEWS)
        views = generator.integers(features.values.shape[1], size=SAMPLED_VIEWS)
        samples[f"class{label}"] = features.values[lesions, views]
    return samples
