"""Which lesions train and which are scored."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pca_jax.data.cohort import Cohort
from pca_jax.errors import InputError
from pca_jax.evaluation.holdout import held_out_names
from pca_jax.heads.patient_folds import balance_patients, patients_per_class
from pca_jax.settings import Settings
from pca_jax.wording import listed

PAPER_TEST_SHARE = 98 / 330
SCHEMES = {
    "patients": "The scores come from stratified {folds}-fold cross-validation by patient",
    "column": "The scores come from cross-validation over the table's own {folds} folds",
    "paper": "The lesions were split in the ratio 232 to 98, balanced by zone and class",
}


class Fold(NamedTuple):
    repeat: int
    name: str
    train: np.ndarray
    test: np.ndarray


def split_kind(cohort: Cohort, settings: Settings) -> str:
    if settings.evaluation.split != "auto":
        return settings.evaluation.split
    return "column" if any(one.covariates.get("fold") for one in cohort.lesions) else "patients"


def make_folds(cohort: Cohort, settings: Settings) -> list[Fold]:
    folds = []
    for repeat, names in enumerate(_assignments(cohort, settings), 1):
        for name in sorted(set(names.tolist()) - {""}, key=lambda name: (len(name), name)):
            fold = Fold(repeat, name, np.flatnonzero(names != name), np.flatnonzero(names == name))
            if len(set(cohort.labels[fold.train])) < 2:
                raise InputError(
                    f"Without fold {name}, {cohort.source} lacks one of the two classes to train "
                    "on. Spread the classes over the folds, or use --evaluation.split=patients."
                )
            folds.append(fold)
    if not any(len(set(cohort.labels[fold.test])) == 2 for fold in folds):
        raise InputError(
            f"No test fold of {cohort.source} holds both classes, so there is no AUC to measure. "
            "Put significant and other lesions in one test fold, or use "
            "--evaluation.split=patients."
        )
    return folds


def describe_scheme(cohort: Cohort, settings: Settings, folds: Sequence[Fold]) -> str:
    repeats, kind = settings.evaluation.repeats, split_kind(cohort, settings)
    if kind == "column" and len(folds) == 1:
        names = [one.covariates["fold"] for one in cohort.take(folds[0].train).lesions]
        training = sorted({name.casefold(): name for name in names}.values())
        return (
            f"One model was trained on the lesions whose fold is {listed(training)}, and tested on "
            f"those whose fold is {folds[0].name}."
        )
    scheme = SCHEMES[kind].format(folds=len(folds) // repeats)
    return scheme + (f", repeated {repeats} times." if repeats > 1 else ".")


def shared_patients(cohort: Cohort, fold: Fold) -> np.ndarray:
    return np.intersect1d(cohort.patients[fold.train], cohort.patients[fold.test])


def lesion_table(cohort: Cohort) -> pd.DataFrame:
    return pd.DataFrame(
        {"patient": cohort.patients, "lesion": [one.lesion for one in cohort.lesions]}
    )


def prediction_table(
    cohort: Cohort, folds: Sequence[Fold], scores: Sequence[np.ndarray]
) -> pd.DataFrame:
    """The folds' test scores, by repeat and then in the cohort's order."""
    rows, sizes = np.concatenate([fold.test for fold in folds]), [len(fold.test) for fold in folds]
    table = lesion_table(cohort).iloc[rows].rename_axis("row")
    table = table.assign(
        label=cohort.labels[rows],
        repeat=np.repeat([fold.repeat for fold in folds], sizes),
        fold=np.repeat([fold.name for fold in folds], sizes),
        score=np.concatenate(scores),
    )
    return table.sort_values(["repeat", "row"]).reset_index(drop=True)


def patient_folds(cohort: Cohort, count: int, generator: np.random.Generator) -> np.ndarray:
    folds = balance_patients(generator, cohort.patients, cohort.labels, count)
    if len(set(zip(folds, cohort.labels, strict=True))) < 2 * count:
        benign, significant = patients_per_class(cohort.patients, cohort.labels)
        raise InputError(
            f"{cohort.source} has too few patients for {count} folds that each hold both classes: "
            f"{significant} with a significant lesion and {benign} with another. Lower "
            "--evaluation.folds, or add patients."
        )
    return folds


def _assignments(cohort: Cohort, settings: Settings) -> Iterator[np.ndarray]:
    """For each repeat, the name of each lesion's test fold; blank if it only trains."""
    kind = split_kind(cohort, settings)
    if kind == "column":
        if settings.evaluation.repeats > 1:
            raise InputError(
                f"The fold column of {cohort.source} cannot be drawn anew. Leave out "
                "--evaluation.repeats, or add --evaluation.split=patients."
            )
        yield _column_folds(cohort)
        return
    for repeat in range(settings.evaluation.repeats):
        generator = np.random.default_rng([settings.seed, repeat])
        if kind == "paper":
            yield _paper_split(cohort, generator)
        else:
            yield (patient_folds(cohort, settings.evaluation.folds, generator) + 1).astype(str)


def _column_folds(cohort: Cohort) -> np.ndarray:
    cells = [one.covariates.get("fold", "") for one in cohort.lesions]
    spellings = {name.casefold(): name for name in reversed(cells)}
    folds = {name: spellings[name.casefold()] for name in cells}
    if (held_out := held_out_names([*filter(None, spellings.values())])) is not None:
        tested = " and ".join(sorted(held_out))
        folds = {name: tested if fold in held_out else "" for name, fold in folds.items()}
    first: dict[str, str] = {}
    for one, name in zip(cohort.lesions, cells, strict=True):
        if not name:
            raise InputError(
                f"Lesion {one.lesion} of {one.patient} in {cohort.source} has no fold. Fill in the "
                "fold column, or use --evaluation.split=patients."
            )
        if folds[first.setdefault(one.patient, name)] != folds[name]:
            raise InputError(
                f"Patient {one.patient} in {cohort.source} is in folds {first[one.patient]} and "
                f"{name}, which would leak. Give all of a patient's lesions one fold."
            )
    return np.array([folds[name] for name in cells])


def _paper_split(cohort: Cohort, generator: np.random.Generator) -> np.ndarray:
    """98 of every 330 lesions, spread evenly over classes and zones, whoever they belong to."""
    zones = [one.covariates.get("zone", "") for one in cohort.lesions]
    order = np.lexsort([generator.random(len(cohort)), cohort.labels, np.array(zones)])
    tested = order[np.diff(np.rint(np.arange(len(cohort) + 1) * PAPER_TEST_SHARE)) > 0]
    if len(set(cohort.labels[tested])) < 2:
        raise InputError(
            f"{cohort.source} is too small to test on both classes in the paper's split."
        )
    return np.where(np.isin(np.arange(len(cohort)), tested), "1", "")
