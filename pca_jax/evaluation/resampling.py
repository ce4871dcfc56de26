"""Resampling patients, to see how much a figure would vary between cohorts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

RESAMPLES_AT_ONCE = 250

Weights = Float[np.ndarray, "resample lesion"]  # how often each lesion's patient was drawn
Resampled = Float[np.ndarray, "1+resample ..."]  # on the table as it is, then on each resample
Statistic = Callable[[pd.DataFrame, Weights], np.ndarray]


class Bootstrap(NamedTuple):
    resamples: int
    seed: int
    within: tuple[str, ...] = ()  # lesions are ranked only against those alike in these columns

    def run(self, table: pd.DataFrame, statistic: Statistic) -> Resampled:
        """A statistic's mean over repeats.

        A patient is drawn with all of their lesions, in every repeat at once. Tables of the same
        patients get the same draws, so their results are paired.
        """
        owners, patients = pd.factorize(table["patient"], sort=True)
        repeats = [
            (table.iloc[rows], owners[rows]) for rows in table.groupby("repeat").indices.values()
        ]
        generator, count = np.random.default_rng(self.seed), len(patients)

        def draw(size: int) -> np.ndarray:
            drawn = generator.integers(count, size=(size, count)) + count * np.arange(size)[:, None]
            return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape) * 1.0

        def mean(draws: np.ndarray) -> np.ndarray:
            with np.errstate(invalid="ignore", divide="ignore"):  # a resample may lack a class
                return np.mean([statistic(rows, draws[:, own]) for rows, own in repeats], axis=0)

        sizes = np.diff([*range(0, self.resamples, RESAMPLES_AT_ONCE), self.resamples])
        return np.concatenate([mean(np.ones((1, count))), *(mean(draw(n)) for n in sizes)])

    def strata(self, table: pd.DataFrame) -> list[np.ndarray]:
        """The positions of each set of rows that is ranked together and holds both classes."""
        labels = table["label"].to_numpy()
        sets = table.groupby([*self.within]).indices.values() if self.within else []
        return [rows for rows in sets or [np.arange(len(table))] if len(set(labels[rows])) == 2]
