"""Folds of training patients, on which a head chooses its own settings."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Int


def deal_patients(
    seed: int, patients: np.ndarray, labels: Int[np.ndarray, " lesion"], parts: int
) -> Int[np.ndarray, " lesion"]:
    """Each lesion's part, at random and by whole patients.

    Unlike `StratifiedGroupKFold`, this gives every part both classes whenever each class has as
    many patients as there are parts: patients are dealt in turn, ordered so that those of a class
    follow one another, with those who have both in between.
    """
    _, owner = np.unique(patients, return_inverse=True)
    positive_share = np.bincount(owner, labels) / np.bincount(owner)
    shuffle = np.random.default_rng(seed).permutation(len(positive_share))
    order = np.lexsort((shuffle, positive_share))
    return np.argsort(order)[owner] % parts


def held_out(
    folds: Int[np.ndarray, " lesion"], labels: Int[np.ndarray, " lesion"]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The training and test rows of each fold that leaves both classes to train on."""
    for fold in np.unique(folds):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        if len(train) and labels[train].min() < labels[train].max():
            yield train, test
