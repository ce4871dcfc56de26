import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, roc_auc_score, roc_curve

from pca_jax.evaluation.decisions import operating_point
from pca_jax.evaluation.radiologist import against_radiologist
from tests.evaluation.tables import FEW, table


def test_the_comparison_with_pi_rads_is_scikit_learns_on_the_rated_lesions():
    rng, labels = np.random.default_rng(0), np.arange(200) % 4 // 3
    scores = 1.5 * labels + rng.normal(size=200)
    categories = np.clip(np.rint(2.8 + labels + rng.normal(size=200)), 1, 5)
    found = against_radiologist(table(labels, scores), table(labels, categories)[:180], FEW)
    labels, scores, categories = labels[:180], scores[:180], categories[:180]
    false_rates, true_rates, _ = roc_curve(labels, scores, drop_intermediate=False)
    for cut in (3, 4):
        (tn, fp), (fn, tp) = confusion_matrix(labels, categories >= cut)
        point = found["operating_points"][str(cut)]["lesion"]
        assert point["sensitivity"]["value"] == pytest.approx(tp / (tp + fn))
        assert point["specificity"]["value"] == pytest.approx(tn / (tn + fp))
        needless = false_rates[true_rates >= tp / (tp + fn)].min() * (tn + fp)
        matched = found["at_same_sensitivity"][str(cut)]["lesion"]
        assert matched["spared"] == pytest.approx(1 - (tp + needless) / 180)
        assert matched["more"]["value"] == pytest.approx((fp - needless) / 180)
    expected = roc_auc_score(labels[categories == 3], scores[categories == 3])
    assert found["equivocal"]["auc"]["value"] == pytest.approx(expected)


def test_a_lesion_without_a_threshold_gets_no_call_and_leaves_a_negative_patient_open():
    rows = table([1, 1, 1, 0, 0], [0.9, 0.1, 0.1, 0.1, 0.1], [*"ppqqr"])
    found = operating_point(rows, pd.Series([0.5, np.nan, np.nan, 0.5, 0.5]), FEW)
    assert found["without_call"] == 2
    assert found["lesion"]["sensitivity"]["value"] == found["patient"]["sensitivity"]["value"] == 1
    assert found["patient"]["spared"]["value"] == 1 / 2
