"""The zone and clinical columns as features."""

import numpy as np

from pca_jax.data.cohort import Cohort
from pca_jax.data.tables.covariates import ZONE, ZONES, as_numbers
from pca_jax.errors import InputError
from pca_jax.stages import Extractor, Features, State

TABLE = "table"  # stands where other columns name their modality


def covariate_features(column: str) -> Extractor:
    """Columns such as `table.zone.PZ` or `table.psa_density.value`, with NaN for a blank."""
    name = f"{TABLE}.{column.replace('.', '_')}"  # or psa.density would lie under psa
    parts = ZONES if column == ZONE else ["value"]

    def apply(_: State, cohort: Cohort) -> Features:
        rows = []
        for one in cohort.lesions:
            try:
                rows.append(as_numbers(one, column))
            except InputError as error:
                raise InputError(f"Lesion {one.lesion} of {one.patient}: {error}") from None
        return Features(np.array(rows, np.float32)[:, None], tuple(f"{name}.{p}" for p in parts))

    return Extractor(name, column, apply, has_blanks=True)
