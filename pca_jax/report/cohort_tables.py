"""Who was included, and where each was scored."""

from collections import Counter
from collections.abc import Sequence

from pca_jax.data.cohort import Cohort, Exclusion, Lesion
from pca_jax.data.tables.covariates import ZONE, cell
from pca_jax.evaluation.splits import Fold, shared_patients
from pca_jax.report.exhibits import Table


def cohort_tables(cohort: Cohort, folds: Sequence[Fold]) -> dict[str, Table]:
    flow = [
        {"Group": "Included", **counts(cohort.lesions)},
        {"Group": "Excluded", **counts(cohort.excluded)},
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
