"""Tables of scores, and cohorts with no images, for testing the statistics."""

import numpy as np
import pandas as pd

from pca_jax.data.cohort import Cohort, Lesion
from pca_jax.evaluation.resampling import Bootstrap

FEW = Bootstrap(300, 0)
WITHIN = FEW._replace(within=("fold",))


def table(labels, scores, patients=None, repeat=1, fold="1"):
    lesions = np.arange(len(labels))
    patients = lesions if patients is None else patients
    columns = {"patient": patients, "lesion": lesions, "label": labels, "score": scores}
    return pd.DataFrame(columns).assign(repeat=repeat, fold=fold)


def cohort_of(patients, labels, **columns):
    lesions = tuple(
        Lesion(
            patient=str(patient),
            lesion=str(row),
            label=label,
            centre_lps=(0, 0, 0),
            crops={},
            scans={},
            covariates={name: str(values[row]) for name, values in columns.items()},
        )
        for row, (patient, label) in enumerate(zip(patients, labels, strict=True))
    )
    return Cohort(lesions=lesions, modalities=(), reach_mm=0, source="table.csv")
