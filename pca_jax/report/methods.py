"""What ran, in sentences that are true of any recipe."""

from pca_jax.evaluation.intervals import FEW_PATIENTS, FEWEST_FOR_AUC
from pca_jax.evaluation.result import Evaluation
from pca_jax.evaluation.splits import shared_patients
from pca_jax.running.method import relative_images
from pca_jax.storage.model import package_versions
from pca_jax.wording import counted, listed


def methods_paragraph(evaluation: Evaluation) -> str:
    return " ".join(filter(None, statements(evaluation).values()))


def statements(evaluation: Evaluation) -> dict[str, str]:
    """By topic. One is blank where it does not apply, or the recipe does not say."""
    cohort, recipe = evaluation.cohort, evaluation.recipe
    reuse = " The feature extractors come from an earlier run that saw no test patient."
    is_reused = evaluation.metrics.get("reused_extractors")
    versions = listed(f"{name} {number}" for name, number in package_versions().items())
    return {
        "numbers": (
            f"The {'synthetic ' if cohort.synthetic else ''}cohort has {len(cohort):,} lesions "
            f"({cohort.labels.sum():,} clinically significant) of {len(set(cohort.patients)):,} "
            "patients."
        ),
        "missing": _missing(evaluation),
        "preprocessing": _preprocessing(evaluation),
        "model": recipe.description,
        "initialisation": recipe.initialisation,
        "training": (recipe.training + (reuse if is_reused else "")).strip(),
        "partitions": evaluation.scheme,
        "separation": _separation(evaluation),
        "metrics": _metrics(evaluation),
        "sites": _sites(evaluation),
        "output": _output(evaluation),
        "uncertainty": _uncertainty(evaluation),
        "software": f"The analysis ran on {versions}, with seed {evaluation.settings.seed}.",
    }


def _missing(evaluation: Evaluation) -> str:
    cohort, modalities = evaluation.cohort, set(evaluation.settings.modalities)
    text = f"{counted(len(cohort.excluded), 'further lesion')} had to be excluded."
    text = text if cohort.excluded else "No lesion was excluded."
    if lacking := sum(bool(modalities & one.missing.keys()) for one in cohort.lesions):
        text += f" An image was missing or unusable for {counted(lacking, 'included lesion')}."
    return text


def _preprocessing(evaluation: Evaluation) -> str:
    settings = evaluation.settings
    modalities = [*map(settings.modality, settings.modalities)]
    if not modalities:
        return "No images were read."
    text = "Each image is cropped around the lesion's centre in the scanner's coordinates."
    scale_free = relative_images(settings, evaluation.recipe)
    relative = [one.title for one in modalities if not one.quantity or one.name in scale_free]
    if relative:
        text += f" Values of {listed(relative)} are divided by their median around the lesion."
    if absolute := [one.title for one in modalities if one.title not in relative]:
        text += f" Values of {listed(absolute)} reach the model without rescaling between patients."
    return text


def _separation(evaluation: Evaluation) -> str:
    if evaluation.is_external:
        return "Patients who were recognised as training patients are left out."
    if any(len(shared_patients(evaluation.cohort, fold)) for fold in evaluation.folds):
        return "Lesions are kept apart, but some patients are in both training and test sets."
    return (
        "No patient is in both a training set and its test set, and each model is fitted on its "
        "training set alone."
    )


def _metrics(evaluation: Evaluation) -> str:
    text = "The main measure is the area under the ROC curve (AUC) of the lesions."
    if evaluation.metrics["ranked_within_folds"]:
        text += (
            " It compares lesions only within a fold, and each fold counts by its pairs of a "
            "significant lesion and another. The Brier score and counts are pooled over folds."
        )
    elif evaluation.folds[-1].name != evaluation.folds[0].name:
        text += " The held-out scores of all folds are pooled."
    if evaluation.folds[-1].repeat > 1:
        text += " The AUC is averaged over repeats."
    return text + (
        " A patient's score is that of their highest lesion. Calibration is measured by its "
        "intercept and slope and the Brier score, and clinical use by net benefit."
    )


def _sites(evaluation: Evaluation) -> str:
    if "within_site_auc" not in evaluation.metrics:
        return ""
    return "The AUC is also given for each site, and over pairs of lesions from the same site."


def _output(evaluation: Evaluation) -> str:
    kind = "a probability" if evaluation.recipe.calibrated else "a score that only ranks lesions"
    points = evaluation.metrics["operating_points"]
    if not points:
        return f"The model gives {kind}, and has no threshold."
    fixed = "at the model's own boundary"
    where = fixed if "boundary" in points else "at thresholds that were set in training"
    return f"The model gives {kind}. Sensitivity, specificity and predictive values are {where}."


def _uncertainty(evaluation: Evaluation) -> str:
    return (
        f"95% intervals rest on {evaluation.settings.evaluation.resamples:,} bootstrap resamples "
        "of patients, paired between models, with the fitted models held fixed. AUCs and rates "
        "have Clopper-Pearson intervals at the effective sample size, and differences have "
        f"Student's intervals. An AUC's interval needs {FEWEST_FOR_AUC} patients of each class, "
        f"and a difference's needs {FEW_PATIENTS}. DeLong's test is not corrected for clustering "
        "or for multiple comparisons."
    )
