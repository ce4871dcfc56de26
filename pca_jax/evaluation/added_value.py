"""What the images add to the clinical data: a model of each, and of both, on the same folds."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import pandas as pd

from pca_jax.data.cohort import Cohort
from pca_jax.data.tables.covariates import ZONE
from pca_jax.evaluation.clinical import TITLES, is_readable
from pca_jax.evaluation.refits import Run
from pca_jax.evaluation.resampling import Bootstrap
from pca_jax.evaluation.summary import ROW, column_of, compare
from pca_jax.running.method import Method
from pca_jax.settings import Settings

CLINICAL, IMAGES, BOTH = "Clinical only", "Images only", "Images and clinical"
PAIRS = ((BOTH, CLINICAL), (BOTH, IMAGES), (IMAGES, CLINICAL))
OF_IMAGES = (ZONE, "size_mm")
MOST_OTHER_COLUMNS = 10  # more of the user's own covariates are taken for image features


def clinical_columns(cohort: Cohort, method: Method) -> tuple[str, ...]:
    """The known ones that the table has, and the user's own covariates."""
    known = [column for column in TITLES if is_readable(cohort, column)]
    taken = {*TITLES, *OF_IMAGES, *cohort.features}
    own = [column for column in method.recipe.covariates if column not in taken]
    return (*known, *(own if len(own) <= MOST_OTHER_COLUMNS else ()))


def added_value_models(run: Run, clinical: tuple[str, ...]) -> dict[str, pd.DataFrame]:
    """Those of the three models that the recipe allows, on the lesions that have clinical data."""
    settings = run.method.settings
    others = tuple(column for column in settings.covariates if column not in clinical)
    if not clinical or not (settings.modalities or set(others) - {ZONE}):
        return {}
    # All three know the zone, so that the images get no credit for it.
    columns = (*(column for column in run.method.recipe.covariates if column == ZONE), *clinical)
    simple = run.variant(recipe=Settings().recipe, modalities=(), covariates=columns, options=())
    tables = {CLINICAL: run.refit(simple)}
    for name, wanted in {IMAGES: (), BOTH: clinical}.items():
        if set(run.method.recipe.covariates) & set(clinical) == set(wanted):
            tables[name] = run.predictions
            continue
        method = run.variant(covariates=(*others, *wanted))
        if set(method.recipe.covariates) & set(clinical) == set(wanted):
            tables[name] = run.refit(method, run.scheduler)
    # A lesion that the radiologist did not rate would credit the images with that blank.
    telling = ("pirads",) if "pirads" in clinical else clinical
    cells = [column_of(run.predictions, run.space.cohort, column) for column in telling]
    rated = run.predictions[pd.concat(cells, axis=1).ne("").any(axis=1)][[*ROW, "label"]]
    shared = reduce(pd.merge, (table[ROW] for table in tables.values()), rated)
    if shared["label"].nunique() < 2:
        return {}
    return {name: table.merge(shared) for name, table in tables.items()}


def differences(tables: Mapping[str, pd.DataFrame], bootstrap: Bootstrap) -> dict[str, Any]:
    kept = ("difference", "brier_difference", "delong_p")
    found = {
        f"{one}, minus {other.lower()}": compare(tables[one], tables[other], bootstrap)
        for one, other in PAIRS
        if {one, other} <= tables.keys()
    }
    return {name: {key: figures[key] for key in kept} for name, figures in found.items()}
