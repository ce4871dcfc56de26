"""Who was included, and where each was scored."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from pca_jax.data.cohort import Cohort, Exclusion, Lesion
from pca_jax.data.tables.covariates import ZONE, cell
from pca_jax.evaluation.splits import Fold, shared_patients
from pca_jax.report.exhibits import Table

LEFT_OUT = {
    "left_out_as_seen": "Left out, as the model was trained on their patients",
    "left_out_as_unlabelled": "Left out, as they have no label",
}


def cohort_tables(
    cohort: Cohort, folds: Sequence[Fold], metrics: Mapping[str, Any]
) -> dict[str, Table]:
    flow = [
        {"Group": "Included", **counts(cohort.lesions)},
        {"Group": "Excluded", **counts(cohort.excluded)},
        *({"Group": text, "Lesions": metrics[k]} for k, text in LEFT_OUT.items() if metrics.get(k)),
    ]
    excluded = [
        {"Patient": one.patient, "Lesion": one.lesion, "Label": one.label, "Reason": one.reason}
        for one in cohort.excluded
    ]
    zones = sorted({cell(one, ZONE) for one in cohort.lesions} - {""})
    by_fold = []
    for fold in folds:
        tested = cohort.take(fold.test).lesions
        in_zone = Counter(cell(one, ZONE) for one in tested)
        by_fold.append(
            {"Repeat": fold.repeat, "Fold": fold.name, **counts(tested)}
            | {f"In {zone}": in_zone[zone] for zone in zones}
            | {"Patients also in training": len(shared_patients(cohort, fold))}
        )
    return {"cohort": Table(flow), "excluded": Table(excluded), "folds": Table(by_fold)}


def counts(lesions: Sequence[Lesion | Exclusion]) -> dict[str, int]:
    return {
        "Lesions": len(lesions),
        "Significant": sum(one.label == 1 for one in lesions),
        "Patients": len({one.patient for one in lesions}),
    }
