"""Reasons to doubt an evaluation's figures, which go at the top of its report."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from pca_jax.data.cohort import Cohort
from pca_jax.evaluation.intervals import FEW_PATIENTS, class_sizes
from pca_jax.evaluation.splits import Fold, shared_patients
from pca_jax.evaluation.summary import FOLD
from pca_jax.modalities import title_of
from pca_jax.wording import counted

SUSPICIOUS_AUC = 0.92
MANY = 0.1  # of all lesions, or of the significant ones
SITE_EFFECT = 0.03  # of AUC


def doubts(
    cohort: Cohort, folds: Sequence[Fold], predictions: pd.DataFrame, metrics: Mapping[str, Any]
) -> list[str]:
    """Of the held-out scores, with the `metrics` that were measured from them."""
    found, auc = [], metrics["auc"]["value"]
    if shared := sum(len(shared_patients(cohort, fold)) for fold in folds):
        found.append(
            f"Training and test lesions share a patient {shared} times, so this AUC is optimistic. "
            "For a figure to publish, use --evaluation.split=patients."
        )
    if (fewest := class_sizes(predictions).min()) < FEW_PATIENTS:
        found.append(
            f"One class has too few patients ({fewest}) for precise figures, and an interval is "
            "left out wherever it could not be trusted. Add patients before you quote them."
        )
    elif auc > SUSPICIOUS_AUC and not cohort.synthetic:
        found.append(
            f"An AUC above {SUSPICIOUS_AUC} is rare for this task. Make sure that no covariate, "
            "site or way of marking gives the label away, and that no patient has two names."
        )
    unpaired = predictions.groupby(FOLD)["label"].transform("nunique").eq(1).sum()
    if metrics.get("ranked_within_folds") and unpaired:
        found.append(
            f"The AUC leaves out {counted(unpaired, 'lesion')} in folds that hold only one class, "
            "because lesions are compared only within a fold."
        )
    if "within_site_auc" in metrics:
        within = metrics["within_site_auc"]["value"]
        if within is None or auc - within > SITE_EFFECT:
            found.append(
                "Some or all of this AUC comes from telling the sites apart, and not from telling "
                "lesions apart. Quote the AUC within sites with it."
            )
    return found


def exclusion_warnings(cohort: Cohort) -> list[str]:
    """Say so if the exclusions could have changed the result."""
    count, lost = len(cohort.excluded), sum(one.label == 1 for one in cohort.excluded)
    total, significant = count + len(cohort), lost + sum(one.label == 1 for one in cohort.lesions)
    if count <= MANY * total and lost <= MANY * significant:
        return []
    among = f", including {lost:,} of the {significant:,} significant ones" if lost else ""
    return [
        f"{count:,} of {total:,} lesions were excluded{among}. Results describe only the rest, "
        "which may not be typical of your patients. The list of exclusions gives the reasons."
    ]


def missing_image_warnings(cohort: Cohort, modalities: Sequence[str]) -> list[str]:
    """Say so if many lesions were kept without an image, as the figures then mix two models."""
    return [
        f"{count:,} of {len(cohort):,} lesions have no usable {title_of(name)} image, and were "
        "scored without it."
        for name in modalities
        if (count := sum(name in one.missing for one in cohort.lesions)) > MANY * len(cohort)
    ]
