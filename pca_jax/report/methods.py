"""What ran, in prose: a methods paragraph, and the same sentences by item of CLAIM 2024."""

from typing import NamedTuple

from pca_jax.data.intensity import LEVEL_RADIUS_MM
from pca_jax.evaluation.result import Evaluation
from pca_jax.evaluation.splits import shared_patients
from pca_jax.modalities import PHYSICAL, title_of
from pca_jax.report.exhibits import Table
from pca_jax.storage.model import package_versions
from pca_jax.wording import listed


class Statement(NamedTuple):
    item: int  # of the Checklist for Artificial Intelligence in Medical Imaging, 2024 update
    topic: str
    text: str


ANSWERED_ELSEWHERE = (
    Statement(31, "Explanations", "Maps of the score over shifted centres, under Worst misses."),
    Statement(36, "Cases in each partition", "Classes and zones by fold, under Cohort."),
    Statement(37, "Performance and uncertainty", "The tables under Discrimination."),
    Statement(38, "Diagnostic accuracy", "The table under Decisions."),
    Statement(39, "Failures", "The pictures under Worst misses."),
)


def methods_paragraph(evaluation: Evaluation) -> str:
    return " ".join(one.text for one in _statements(evaluation))


def claim_table(evaluation: Evaluation) -> Table:
    external = "A saved model was scored on other scans. State where they come from."
    testing = (
        Statement(33, "External testing", external)
        if evaluation.is_external
        else Statement(32, "Internal testing", "All figures are internal; none is external.")
    )
    statements = sorted([*_statements(evaluation), testing, *ANSWERED_ELSEWHERE])
    return Table(
        [{"Item": item, "Topic": topic, "Answer": text} for item, topic, text in statements]
    )


def _statements(evaluation: Evaluation) -> list[Statement]:
    cohort, settings, recipe = evaluation.cohort, evaluation.settings, evaluation.recipe
    reuse = " The extractors come from an earlier run that saw no test patient."
    versions = listed(f"{name} {number}" for name, number in package_versions().items())
    return [
        Statement(
            35,
            "Numbers included and excluded",
            f"The {'synthetic ' if cohort.synthetic else ''}cohort has {len(cohort)} lesions "
            f"({cohort.labels.sum()} clinically significant) of {len(set(cohort.patients))} "
            "patients.",
        ),
        Statement(12, "Missing data", _missing(evaluation)),
        Statement(9, "Preprocessing", _preprocessing(settings.modalities)),
        Statement(22, "Model", recipe.description),
        Statement(24, "Initialisation", recipe.initialisation),
        Statement(
            25,
            "Training",
            recipe.training + (reuse if evaluation.metrics.get("reused_extractors") else ""),
        ),
        Statement(19, "Partitions", f"Design: {evaluation.scheme}"),
        Statement(20, "Level of separation", _separation(evaluation)),
        Statement(28, "Metrics", _metrics(evaluation)),
        Statement(29, "Uncertainty", _uncertainty(evaluation)),
        Statement(23, "Software", f"The analysis ran on {versions}, with seed {settings.seed}."),
    ]


def _missing(evaluation: Evaluation) -> str:
    text = (
        "Lesions that lack an image, lie outside one or have no signal in one are excluded "
        f"({len(evaluation.cohort.excluded)} here)."
    )
    if covariates := evaluation.settings.used_covariates:
        text += f" A blank in {listed(covariates)} takes the training lesions' mean."
    return text


def _preprocessing(modalities: tuple[str, ...]) -> str:
    text = "Each image is cropped around the lesion's centre in world coordinates."
    if relative := [title_of(one) for one in modalities if one not in PHYSICAL]:
        text += (
            f" Values of {listed(relative)} are divided by their median within "
            f"{LEVEL_RADIUS_MM:g} mm."
        )
    if absolute := [title_of(one) for one in modalities if one in PHYSICAL]:
        text += f" Values of {listed(absolute)} are not rescaled between patients."
    return text


def _separation(evaluation: Evaluation) -> str:
    if evaluation.is_external:
        return "Patients with a scan identical to a training scan are left out."
    if any(len(shared_patients(evaluation.cohort, fold)) for fold in evaluation.folds):
        return "Lesions are kept apart, but some patients are in both training and test sets."
    return (
        "No patient is in both a training set and its test set, and all scaling and fitting use "
        "the training set alone."
    )


def _metrics(evaluation: Evaluation) -> str:
    repeats = " and averaged over repeats" if evaluation.folds[-1].repeat > 1 else ""
    pooling = "" if len(evaluation.folds) == 1 else f", pooled over folds{repeats}"
    fixed = "boundary" in evaluation.metrics["operating_points"]
    thresholds = "a fixed score of 0.5" if fixed else "thresholds chosen on training patients"
    return (
        f"The main measure is the lesion-level area under the ROC curve (AUC){pooling}. A "
        "patient's score is that of their highest lesion. Sensitivity, specificity and predictive "
        f"values are taken at {thresholds}."
    )


def _uncertainty(evaluation: Evaluation) -> str:
    return (
        f"95% intervals are percentiles of {evaluation.settings.evaluation.resamples:,} bootstrap "
        "resamples of patients, paired between models, with the fitted models held fixed. DeLong's "
        "test is given beside them, without correction for clustering or multiple comparisons."
    )
