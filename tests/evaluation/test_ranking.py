from functools import partial

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import average_precision_score, roc_auc_score

from pca_jax.evaluation import delong, metrics
from pca_jax.evaluation.ranking import on_one_scale, value_of
from pca_jax.evaluation.summary import compare, summarise
from tests.evaluation.tables import FEW, WITHIN, cohort_of, table


@pytest.fixture(scope="module")
def sites():
    """Prevalences of 40% and 10%. Each model learned the other's, which shifts its scores."""
    rng, folds = np.random.default_rng(0), np.repeat(["a", "b"], [100, 120])
    labels = np.repeat([1, 0, 1, 0], [40, 60, 12, 108])
    scores = norm.cdf(1.2 * labels + rng.normal(size=220) + np.where(folds == "a", -2, 0))
    return table(labels, scores, fold=folds).astype({"patient": str, "lesion": str})


def by_pairs(measure, rows):
    each = [measure(one["label"], one["score"]) for _, one in rows.groupby("fold")]
    return np.average(each, weights=[40 * 60, 12 * 108])


def test_ranks_are_taken_within_the_users_folds_and_the_brier_score_is_pooled(sites):
    cohort = cohort_of(sites["patient"], sites["label"], zone=["PZ"] * 220)
    found, expected = summarise(sites, sites[[]], cohort, WITHIN), by_pairs(roc_auc_score, sites)
    assert roc_auc_score(sites["label"], sites["score"]) < 0.6 < 0.75 < expected
    for group in (found, found["patient_level"], found["subgroups"]["zone"]["PZ"]):
        assert group["auc"]["value"] == pytest.approx(expected)
    precision = by_pairs(average_precision_score, sites)
    assert found["average_precision"]["value"] == pytest.approx(precision)
    assert found["brier"]["value"] == pytest.approx(((sites["score"] - sites["label"]) ** 2).mean())
    rates = np.linspace(0, 1, 2001)
    curve = value_of(partial(metrics.roc_at, rates), sites, WITHIN)
    assert np.trapezoid(curve, rates) == pytest.approx(expected, abs=1e-3)


def test_shifting_one_folds_scores_changes_no_comparison(sites):
    rival = sites.assign(score=sites["score"] + np.random.default_rng(1).normal(0, 0.2, 220))
    shifted = rival.assign(score=rival["score"] + rival["fold"].eq("a"))
    one, other = (compare(sites, rows, WITHIN) for rows in (rival, shifted))
    for name in ("auc", "difference", "delong_p"):
        assert one[name] == pytest.approx(other[name])
    assert on_one_scale(rival, WITHIN).equals(on_one_scale(shifted, WITHIN))


def test_delongs_test_within_folds_agrees_with_resampling(sites):
    rival = sites.assign(score=sites["score"] + np.random.default_rng(1).normal(0, 0.2, 220))
    difference = compare(sites, rival, WITHIN._replace(resamples=1000))["difference"]
    z = difference["value"] / ((difference["high"] - difference["low"]) / 4.05)
    assert norm.isf(delong.p_value(sites, rival, WITHIN) / 2) == pytest.approx(z, rel=0.07)


def test_labels_that_depend_only_on_site_have_no_auc_within_sites(sites):
    rows = sites.assign(score=sites["fold"].eq("a") / 2, fold="1")
    found = summarise(
        rows, rows[[]], cohort_of(rows["patient"], rows["label"], site=sites["fold"]), FEW
    )
    assert found["auc"]["value"] > 0.7
    assert found["within_site_auc"]["value"] == pytest.approx(0.5)
