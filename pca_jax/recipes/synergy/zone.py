"""The lesion's zone as a feature, which the paper proposes but did not try."""

from typing import Any

import numpy as np

from pca_jax.data.cohort import Cohort
from pca_jax.data.tables.covariates import ZONE
from pca_jax.features.covariates import covariate_features
from pca_jax.stages import Extractor, Features, State


def zone_features() -> Extractor:
    """The lesion's share in each zone. A blank zone takes the training lesions' mean."""
    table = covariate_features(ZONE)

    def fit(settings: Any, key: Any, cohort: Cohort) -> State:
        return {"mean": np.ma.masked_invalid(table.apply({}, cohort).values).mean(0).filled(0)}

    def apply(state: State, cohort: Cohort) -> Features:
        found = table.apply({}, cohort)
        values = np.where(np.isnan(found.values), state["mean"], found.values)
        return Features(values.astype(np.float32), found.columns)

    return Extractor(table.name, table.settings, apply, fit)
