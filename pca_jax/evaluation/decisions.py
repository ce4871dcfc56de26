"""What would follow from calling lesions positive at a threshold."""

from typing import Any

import numpy as np
import pandas as pd

from pca_jax.evaluation import metrics
from pca_jax.evaluation.intervals import Estimate, estimate, share_ends
from pca_jax.evaluation.resampling import Bootstrap, Weights

RATES = ("sensitivity", "specificity", "ppv", "npv", "spared")


def by_patient(table: pd.DataFrame) -> pd.DataFrame:
    """A patient has the highest label and score of their lesions."""
    highest = table.drop(columns="lesion").groupby(["patient", "repeat"], as_index=False).max()
    return highest.assign(lesion="")


def lesion_count(table: pd.DataFrame) -> int:
    return len(table.drop_duplicates(["patient", "lesion"]))


def operating_point(
    table: pd.DataFrame, thresholds: pd.Series, bootstrap: Bootstrap
) -> dict[str, Any]:
    """The rates among the lesions that have a threshold, and so get a call.

    A patient is positive if any lesion is, and negative only if every lesion is.
    """
    undecided = 0.5  # between the calls, so that a patient's highest follows that rule
    called = np.where(thresholds.isna(), undecided, table["score"] >= thresholds)
    calls = table.assign(score=called)
    levels = {"lesion": calls, "patient": by_patient(calls)}
    return {
        "threshold": {"least": float(thresholds.min()), "greatest": float(thresholds.max())},
        "without_call": lesion_count(calls[called == undecided]),
        **{k: _rates(one[one["score"] != undecided], bootstrap) for k, one in levels.items()},
    }


def _rates(calls: pd.DataFrame, bootstrap: Bootstrap) -> dict[str, Estimate]:
    if calls.empty:
        return {name: estimate() for name in RATES}
    labels, called = calls["label"].to_numpy(), calls["score"].to_numpy() > 0

    def rates(_: pd.DataFrame, weights: Weights) -> np.ndarray:
        found = metrics.confusion_rates(labels, called, weights)
        return np.column_stack([found[name] for name in RATES])

    def patients(among: np.ndarray) -> float:
        return len(calls[among].drop_duplicates(["patient", "repeat"])) / calls["repeat"].nunique()

    # Counts are pooled over repeats, as one of them may call nothing positive.
    values, terms = bootstrap.run(calls.assign(repeat=1), rates), metrics.rate_terms(labels, called)
    return {
        name: estimate(*share_ends(own, patients(terms[name][1])))
        for name, own in zip(RATES, values.T, strict=True)
    }
