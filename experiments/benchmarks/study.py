"""A study beside a nested loop of `evaluate` that shares a cache, each in a new process."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from experiments.benchmarks.inputs import phantom
from experiments.benchmarks.timing import (
    Context,
    Row,
    Timing,
    compare,
    in_new_process,
    require,
    time_once,
)
from pca_jax import Settings, evaluate, override, plan_trials, sweep
from pca_jax.data.cohort import Cohort

FOLDS = 3

Search = Callable[[Cohort, list[Settings], Path], list[float]]


def run(context: Context) -> list[Row]:
    ours, theirs = (in_new_process(_time, search, context) for search in (_study, _loop))
    gap = np.abs(np.subtract(ours.result, theirs.result)).max()
    stage = f"a nested study of {len(ours.result)} dictionary trials, compiling included"
    agreement = require(gap < 0.02, f"each trial's AUC within {gap:.3f}")
    return [compare(stage, "a loop of evaluate with one cache", 2, ours, theirs, agreement)]


def _time(search: Search, context: Context) -> Timing:
    changes = {
        "recipe": "synergy",
        "modalities": "adc",
        "views.shifts_mm": "-4,0,4",
        "cnn.steps": context.size(50, 2),
        "dictionary.iterations": context.size(100, 2),
        "evaluation.folds": FOLDS,
        "evaluation.extras": False,
    }
    varied = ["dictionary.lambda_end=1e-4,1e-1", "dictionary.beta_end=3e-3,1e-2,1e-1"]
    trials = plan_trials(override(Settings(), changes), varied[: context.size(2, 1)])
    cohort = phantom(context.size(48, 30))
    return time_once(lambda: search(cohort, trials, context.scratch / search.__name__))


def _study(cohort: Cohort, trials: list[Settings], cache: Path) -> list[float]:
    return list(sweep(cohort, trials, trials[0], cache=cache).trials["auc"])


def _loop(cohort: Cohort, trials: list[Settings], cache: Path) -> list[float]:
    """Each trial on the outer folds, and then on each training set as nested selection needs."""
    outer = [evaluate(cohort, trial, cache=cache) for trial in trials]
    for fold in outer[0].folds:
        for trial in trials:
            inner = override(trial, {"evaluation.folds": FOLDS - 1})
            evaluate(cohort.take(fold.train), inner, cache=cache)
    return [one.metrics["auc"]["value"] for one in outer]
