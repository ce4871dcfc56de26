"""The analyses that go beyond an evaluation's own held-out scores."""

from typing import Any

import pandas as pd

from pca_jax.errors import InputError
from pca_jax.evaluation.added_value import added_value_models, clinical_columns, differences
from pca_jax.evaluation.clinical import TITLES
from pca_jax.evaluation.refits import Run
from pca_jax.evaluation.reliance import group_contributions, head_of_all, odds_ratios
from pca_jax.evaluation.resampling import Bootstrap
from pca_jax.evaluation.steadiness import learning_curve, moved_marks

LEFT_OUT = "not_measured"  # in the metrics, a sentence on each analysis that is not there


def measure_extras(
    run: Run, bootstrap: Bootstrap
) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """The held-out scores of the added-value models, and entries for the metrics."""
    notes: list[str] = []
    found: dict[str, Any] = {LEFT_OUT: notes}
    if not run.method.settings.evaluation.extras:
        notes.append("Further analyses were switched off with --evaluation.extras=false.")
        return {}, found
    tables, clinical = {}, clinical_columns(run.space.cohort, run.method)
    try:
        tables = added_value_models(run, clinical)
    except InputError as error:
        notes.append(f"There is no model of the clinical data. {error}")
    if tables:
        found["clinical_columns"] = [TITLES.get(name, name) for name in clinical]
        found["added_value_differences"] = differences(tables, bootstrap)
    once = run.first_repeat()
    return tables, found | _steadiness(once, bootstrap, notes) | _reliance(once, bootstrap, notes)


def _steadiness(run: Run, bootstrap: Bootstrap, notes: list[str]) -> dict[str, Any]:
    if not run.is_light:
        notes.append(
            "There is no learning curve and no test of moved marks, because this recipe's features "
            "would have to be learned and measured again."
        )
        return {}
    found = {"learning_curve": learning_curve(run, bootstrap)}
    if not found["learning_curve"]:
        notes.append("There are too few patients for a learning curve.")
    if any(one.weights for one in run.method.recipe.extractors):
        notes.append(
            "Marks were not moved, because the pretrained network would have to run again."
        )
    elif run.method.settings.modalities:
        found["moved_marks"] = moved_marks(run, bootstrap)
    return found


def _reliance(run: Run, bootstrap: Bootstrap, notes: list[str]) -> dict[str, Any]:
    head = run.method.recipe.head
    if head.coefficients:
        if run.is_light and len(run.folds) > 1:
            state, whose = head_of_all(run), "the model fitted to all lesions"
        else:
            state, whose = run.models[0].head, f"the model that scored fold {run.folds[0].name}"
        return {"coefficients": odds_ratios(head, state), "coefficients_of": whose}
    if run.scheduler and not run.is_light:
        notes.append("What each feature adds is not shown, as the features stayed on the cluster.")
        return {}
    return {"contributions": group_contributions(run, bootstrap)}
