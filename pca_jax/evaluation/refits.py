"""More fits on an evaluation's folds, which share its features."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd

from pca_jax.evaluation.splits import Fold, prediction_table
from pca_jax.running.jobs import Job, first_failure, run_jobs
from pca_jax.running.method import Method
from pca_jax.running.workspace import Diverged, States, Workspace
from pca_jax.storage.model import Model

MOST_NUMBERS = 100  # that light extractors learn between them


class Run(NamedTuple):
    """A finished cross-validation, whose cache is still open."""

    space: Workspace
    method: Method
    folds: Sequence[Fold]
    models: Sequence[Model]  # of each fold
    predictions: pd.DataFrame
    scheduler: str

    @property
    def is_light(self) -> bool:
        """Whether its extractors learn next to nothing, so that the head is the whole model."""
        arrays = map(np.asarray, jax.tree.leaves(dict(self.models[0].extractors)))
        learned = sum(one.size for one in arrays if one.dtype.kind == "f")
        return learned <= MOST_NUMBERS and not self.method.recipe.has_views

    def first_repeat(self) -> "Run":
        count = sum(fold.repeat == 1 for fold in self.folds)
        return self._replace(
            folds=self.folds[:count],
            models=self.models[:count],
            predictions=self.predictions.query("repeat == 1"),
        )

    def variant(self, **changes: object) -> Method:
        """The method with other settings, and without its ablations."""
        settings = self.method.settings
        plain = replace(settings.evaluation, ablations=False)
        return Method.of(replace(settings, evaluation=plain, **changes))  # type: ignore[arg-type]

    def refit(self, method: Method, scheduler: str = "") -> pd.DataFrame:
        """A method's held-out scores, for the lesions that it can score.

        If the run has fitted all of its extractors already, only its head is fitted.
        """
        fitted = (one.name for one in method.recipe.extractors if one.fit)
        is_known = all(
            method.extractor_keys[name] == self.method.extractor_keys.get(name) for name in fitted
        )
        given: list[States | None] = [one.extractors if is_known else None for one in self.models]
        jobs = [
            Job(fold.train, fold.test, [method], states, may_skip=True)
            for fold, states in zip(self.folds, given, strict=True)
        ]
        outcomes = [one for (one,) in run_jobs(self.space, jobs, scheduler)]
        if failure := first_failure(outcomes):
            raise Diverged(failure)
        scores = [one["scores"][0] for one in outcomes]
        return prediction_table(self.space.cohort, self.folds, scores).dropna(subset="score")
