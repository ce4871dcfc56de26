"""The second paper's heads: the two stages together, and each kind of feature alone."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from jaxtyping import Float

from pca_jax.data.cohort import Cohort
from pca_jax.errors import InputError
from pca_jax.heads.patient_folds import deal_patients, patients_per_class
from pca_jax.modalities import Modality
from pca_jax.recipes.two_stage import svm
from pca_jax.recipes.two_stage.settings import SvmSettings
from pca_jax.stages import BOUNDARY, Features, Head, State

_KTRANS_FLOOR = 0.01  # fitted maps hold exact zeros, which have no logarithm


def two_stage_head(settings: SvmSettings, modalities: Sequence[Modality]) -> Head:
    """Linear SVMs on half of the patients, and on the others an RBF SVM on top of them."""

    def stage_two_inputs(linear: State, features: Features) -> np.ndarray:
        decisions = [
            svm.decide_linear(linear[f"modality{index}"], _deep(modality.name, features))
            for index, modality in enumerate(modalities)
        ]
        return np.column_stack([*decisions, _statistics(modalities, features)])

    def fit(seed: int, features: Features, cohort: Cohort) -> State:
        labels, patients = cohort.labels, cohort.patients
        halves = deal_patients(seed, patients, labels, 2)
        first, second = halves == 0, halves == 1
        linear = {
            f"modality{index}": svm.fit_linear(
                settings,
                seed,
                _deep(modality.name, features)[first],
                labels[first],
                patients[first],
            )
            for index, modality in enumerate(modalities)
        }
        inputs = stage_two_inputs(linear, features.take(second))
        rbf = svm.fit_rbf(settings, seed, inputs, labels[second], patients[second])
        return {"linear": linear, "rbf": rbf}

    def apply(state: State, features: Features) -> Float[np.ndarray, " lesion"]:
        inputs = stage_two_inputs(state["linear"], features)
        return svm.to_scores(state["rbf"], svm.decide_rbf(state["rbf"], inputs))

    return Head(
        (settings, modalities),
        fit,
        apply,
        thresholds=lambda *_: {"boundary": BOUNDARY},
        check=_require_two_patients_per_class,
    )


def statistics_head(settings: SvmSettings, modalities: Sequence[Modality]) -> Head:
    """An RBF SVM on the statistics of all training patients."""
    return _one_stage(settings, partial(_statistics, modalities), svm.fit_rbf, svm.decide_rbf)


def deep_head(settings: SvmSettings, modality: str) -> Head:
    """A linear SVM on one modality's deep features of all training patients."""
    return _one_stage(settings, partial(_deep, modality), svm.fit_linear, svm.decide_linear)


def _one_stage(
    settings: SvmSettings,
    inputs: Callable[[Features], np.ndarray],
    fit_svm: Callable[..., State],
    decide: Callable[[State, np.ndarray], np.ndarray],
) -> Head:
    def fit(seed: int, features: Features, cohort: Cohort) -> State:
        return fit_svm(settings, seed, inputs(features), cohort.labels, cohort.patients)

    def apply(state: State, features: Features) -> Float[np.ndarray, " lesion"]:
        return svm.to_scores(state, decide(state, inputs(features)))

    return Head(settings, fit, apply)


def _deep(modality: str, features: Features) -> Float[np.ndarray, "lesion column"]:
    return features.under(f"{modality}.deep").values[:, 0]


def _statistics(
    modalities: Sequence[Modality], features: Features
) -> Float[np.ndarray, "lesion column"]:
    """Ktrans is heavy-tailed: unless logged, a few lesions would set its scale."""
    statistics = features.under(*(f"{modality.name}.region" for modality in modalities))
    values = statistics.values[:, 0].astype(np.float64)
    logged = statistics.is_under(*(one.name for one in modalities if one.heavy_tailed))
    logged &= [not column.endswith(".size_mm") for column in statistics.columns]
    values[:, logged] = np.log(np.maximum(values[:, logged], _KTRANS_FLOOR))
    return values


def _require_two_patients_per_class(cohort: Cohort) -> None:
    negative, positive = patients_per_class(cohort.patients, cohort.labels)
    if min(negative, positive) < 2:
        raise InputError(
            f"The recipe two_stage needs 2 training patients of each class, one for each stage. "
            f"A training set from {cohort.source} has {positive} with a significant lesion and "
            f"{negative} with a lesion that is not. Add patients or, if you cross-validate, raise "
            "--evaluation.folds."
        )
