from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from pca_jax.evaluation import delong
from pca_jax.evaluation.ranking import auc_of
from pca_jax.evaluation.summary import compare, summarise
from tests.evaluation.tables import FEW, table


def test_repeats_are_averaged_and_not_pooled():
    both = pd.concat([table([0, 1], [0.1, 0.2]), table([0, 1], [0.8, 0.9], repeat=2)])
    assert auc_of(both, FEW)["value"] == 1


def test_copies_of_a_patients_lesion_do_not_narrow_the_interval():
    labels = np.arange(60) % 2
    once = table(labels, labels + np.random.default_rng(0).normal(size=60))
    assert auc_of(pd.concat([once] * 5), FEW) == pytest.approx(auc_of(once, FEW))


def test_delong_on_hanley_and_mcneils_ratings():
    """Radiology 1982;143:29-36. Stata's manual for roctab prints 0.8932 and 0.0307."""
    counts = [33, 6, 6, 11, 2, 3, 2, 2, 11, 33]
    ratings = table(np.repeat([0] * 5 + [1] * 5, counts), np.repeat([1, 2, 3, 4, 5] * 2, counts))
    placed = delong.placements(ratings)
    assert auc_of(ratings, FEW)["value"] == pytest.approx(0.8932, abs=5e-5)
    assert [placed[0].mean(), placed[1].mean()] == pytest.approx([0.8932] * 2, abs=5e-5)
    assert delong.standard_error(placed) == pytest.approx(0.0307, abs=5e-5)


def test_delongs_p_value_is_that_of_the_covariance_of_all_pairs():
    rng, labels = np.random.default_rng(1), np.arange(50) % 3 // 2
    scores = np.round(labels * np.array([[1.5], [0.4]]) + rng.normal(size=(2, 50)), 1)
    wins = (np.sign(scores[:, labels == 1, None] - scores[:, None, labels == 0]) + 1) / 2
    covariance = sum(np.cov(wins.mean(axis)) / wins.shape[3 - axis] for axis in (1, 2))
    z = np.subtract(*wins.mean((1, 2))) / np.sqrt([1, -1] @ covariance @ [1, -1])
    one, other = (table(labels, row) for row in scores)
    assert delong.p_value(one, other, FEW) == pytest.approx(2 * norm.sf(abs(z)))
    assert delong.p_value(one, one, FEW) is None


def test_a_difference_is_taken_on_the_lesions_that_both_models_scored():
    ours = table([0, 1, 0, 1], [0.1, 0.9, 0.8, 0.2])
    found = compare(ours, ours[:2].assign(score=0.5), FEW)
    assert (found["count"], found["difference"]["value"]) == (2, 0.5)


def test_a_summary_by_hand(phantom):
    labels, scores = [0, 0, 1, 1, 0, 1], [0.1, 0.6, 0.7, 0.2, 0.3, 0.9]
    rows = table(labels, scores, [*"ppqrst"], fold=[*"aaaabb"])
    lesions = tuple(
        replace(phantom.lesions[0], patient=patient, lesion=number, covariates={"site": site})
        for number, (patient, site) in enumerate(zip("ppqrst", "xxxxyz", strict=True))
    )
    thresholds = pd.DataFrame({"own": [0.15] * 4 + [0.5] * 2, "never": 1.0, "none": np.nan})
    found = summarise(rows, thresholds, replace(phantom, lesions=lesions), FEW)
    means = {"auc": 0.875, "accuracy": 0.75, "sensitivity": 0.75, "specificity": 0.75}
    assert found["fold_mean"] == means
    assert found["patient_level"]["auc"]["value"] == pytest.approx(4 / 6)
    by_site = {name: one["auc"]["value"] for name, one in found["subgroups"]["site"].items()}
    assert by_site == {"x": 0.75, "y": None, "z": None}
    point = found["operating_points"]["own"]
    assert [one["value"] for one in point["lesion"].values()] == [1, 2 / 3, 3 / 4, 1, 1 / 3]
    assert point["patient"]["spared"]["value"] == 1 / 5
    assert found["operating_points"]["never"]["lesion"]["ppv"]["value"] is None
    assert "none" not in found["operating_points"]
    assert found["within_site_auc"]["value"] == 0.75
