"""Dealing whole patients into folds: an evaluation's outer ones, and a head's inner ones."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Int

PerLesion = Int[np.ndarray, " lesion"]


def deal_patients(seed: int, patients: np.ndarray, labels: PerLesion, parts: int) -> PerLesion:
    """Each lesion's part, at random, for training sets of any size.

    Unlike `StratifiedGroupKFold`, this gives every part both classes whenever each class has as
    many patients as there are parts: patients are dealt in turn, ordered so that those of a class
    follow one another, with those who have both in between.
    """
    owners, lesions = _by_patient(patients, labels)
    shuffle = np.random.default_rng(seed).permutation(len(lesions))
    order = np.lexsort((shuffle, lesions[:, 1] / lesions.sum(axis=1)))
    return np.argsort(order)[owners] % parts


def balance_patients(
    generator: np.random.Generator, patients: np.ndarray, labels: PerLesion, parts: int
) -> PerLesion:
    """Each lesion's part, such that the parts hold nearly equal numbers of lesions of each class.

    Patients go to the part that most lacks their class, those with more lesions first.
    """
    owners, lesions = _by_patient(patients, labels)
    totals, folds = np.zeros((parts, 2), int), np.zeros(len(lesions), int)
    for patient in np.lexsort([generator.random(len(lesions)), *-np.minimum(lesions, 2).T]):
        need = totals[:, int(lesions[patient, 1] > 0)]
        tie_break = totals[:, 0] * (-1 if lesions[patient, 0] == 0 else 1)
        folds[patient] = np.lexsort([generator.random(parts), tie_break, need])[0]
        totals[folds[patient]] += lesions[patient]
    return folds[owners]


def patients_per_class(patients: np.ndarray, labels: PerLesion) -> list[int]:
    """How many have a negative lesion, and how many a positive one."""
    return np.count_nonzero(_by_patient(patients, labels)[1], axis=0).tolist()


def held_out(folds: PerLesion, labels: PerLesion) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The training and test rows of each fold that leaves both classes to train on."""
    for fold in np.unique(folds):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        if 0 < np.count_nonzero(labels[train]) < len(train):
            yield train, test


def _by_patient(
    patients: np.ndarray, labels: PerLesion
) -> tuple[PerLesion, Int[np.ndarray, "patient 2"]]:
    """The number of each lesion's patient, and each patient's count of lesions in each class."""
    names, owners = np.unique(patients, return_inverse=True)
    lesions = np.zeros((len(names), 2), int)
    np.add.at(lesions, (owners, np.asarray(labels, int)), 1)
    return owners, lesions
