"""Intervals are held to independent implementations, and to their coverage in simulated cohorts."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm
from statsmodels.stats.proportion import proportion_confint

from pca_jax.evaluation.calibration import calibration_of
from pca_jax.evaluation.decisions import operating_point
from pca_jax.evaluation.intervals import estimate, share_ends
from pca_jax.evaluation.radiologist import at_same_sensitivity
from pca_jax.evaluation.ranking import auc_of, average_precision_of, paired_aucs, roc_band
from pca_jax.evaluation.summary import brier_of
from tests.evaluation.tables import FEW, table

COHORTS, QUICK = 100, FEW._replace(resamples=100)
GAP, RIVAL_GAP, BENIGN, CUT = 1.5, 1.0, 50, 0.4  # AUCs of 0.86 and 0.76


def simulate(rng, significant, benign=BENIGN):
    """Two models' tables. Each patient has two lesions, whose scores correlate at 0.8."""
    count = significant + benign
    patients = np.arange(2 * count) // 2
    labels = (patients < significant).astype(int)
    noise = (
        2 * rng.normal(size=(2, count))[:, patients] + rng.normal(size=(2, 2 * count))
    ) / 5**0.5
    rival = RIVAL_GAP * labels + 0.6 * noise[0] + 0.8 * noise[1]
    return table(labels, GAP * labels + noise[0], patients), table(labels, rival, patients)


def as_risks(rows):
    odds = rows["label"].mean() / (1 - rows["label"].mean())
    return rows.assign(score=expit(np.log(odds) + GAP * (rows["score"] - GAP / 2)))


def within_sites(rows, _, bootstrap):
    is_second = rows["patient"] % 3 == 0
    shifted = rows.assign(fold=is_second, score=rows["score"] + 5 * is_second)
    return auc_of(shifted, bootstrap._replace(within=("fold",)))


def calibration(name, rows, *_):
    found = calibration_of(as_risks(rows))
    return {end: found[f"{name}_{end}".removesuffix("_value")] for end in ("value", "low", "high")}


def rate(name, rows, _, bootstrap):
    return operating_point(rows, pd.Series(CUT, rows.index), bootstrap)["lesion"][name]


def biopsies(rows, rival, bootstrap):
    return at_same_sensitivity(rows.assign(category=rival["score"]), CUT, bootstrap)["more"]


# Each takes both tables and the bootstrap. The tests try a few; docs/report.md gives them all.
MEASURES = {
    "auc": lambda rows, _, draws: auc_of(rows, draws),
    "within folds": within_sites,
    "difference": lambda *both: paired_aucs(*both)[1],
    "sensitivity": partial(rate, "sensitivity"),
    "npv": partial(rate, "npv"),
    "average precision": lambda rows, _, draws: average_precision_of(rows, draws),
    "roc": lambda rows, _, draws: estimate(*roc_band(np.array([0.3]), rows, draws)[:, 0]),
    "brier": lambda rows, _, draws: brier_of(as_risks(rows), draws),
    "intercept": partial(calibration, "intercept"),
    "slope": partial(calibration, "slope"),
    "biopsies": biopsies,
}


def coverage(name, significant, cohorts=COHORTS):
    """The share of cohorts with an interval, and the share of those that hold the true value."""
    rng, measure = np.random.default_rng(significant), MEASURES[name]
    population = simulate(rng, 400 * significant, 400 * BENIGN)
    truth = measure(*population, QUICK._replace(resamples=0))["value"]
    found = pd.DataFrame(measure(*simulate(rng, significant), QUICK) for _ in range(cohorts))
    shown = found.dropna()
    return len(shown) / cohorts, (shown["low"].le(truth) & shown["high"].ge(truth)).mean()


@pytest.mark.parametrize(
    ("measure", "significant"),
    [("auc", 3), ("within folds", 5), ("difference", 10), ("sensitivity", 2), ("slope", 10)],
)
def test_intervals_cover_in_the_smallest_cohorts_that_get_one(measure, significant):
    shown, covered = coverage(measure, significant)
    assert shown > 0.95
    assert covered >= 0.9


def test_an_auc_of_a_large_cohort_has_the_width_that_theory_gives():
    rng, labels = np.random.default_rng(0), np.arange(2000) % 2
    found = auc_of(table(labels, rng.normal(size=2000)), FEW)
    error = np.sqrt(2001 / (12 * 1000 * 1000))  # of Mann and Whitney's statistic
    assert found["high"] - found["low"] == pytest.approx(2 * norm.ppf(0.975) * error, rel=0.1)


def test_too_few_patients_give_no_interval_and_a_perfect_auc_a_wide_one():
    def perfect(significant):
        labels = (np.arange(40) < significant).astype(int)
        return table(labels, labels + np.arange(40) / 100)

    assert auc_of(perfect(2), FEW) == {"value": 1, "low": None, "high": None}
    assert auc_of(perfect(3), FEW)["low"] < 0.75
    assert paired_aucs(*simulate(np.random.default_rng(0), 9), FEW)[1]["low"] is None
    assert paired_aucs(perfect(20), perfect(20), FEW)[1] == {"value": 0, "low": None, "high": None}


@pytest.mark.parametrize("hits", [0, 1, 7, 12])
def test_a_share_of_independent_trials_has_statsmodels_exact_interval(hits):
    found = share_ends(np.array([hits / 12]), 12)
    assert found[1:] == pytest.approx(proportion_confint(hits, 12, method="beta"))
