from types import SimpleNamespace

import numpy as np
import pytest

from pca_jax.heads.thresholds import operating_points


def points(scores, patients=None, sensitivities=(0.8, 0.9, 0.95)):
    patients = np.arange(len(scores)) if patients is None else patients
    cohort = SimpleNamespace(labels=np.ones(len(scores), int), patients=patients)
    found = operating_points(sensitivities, np.array(scores, float), cohort)
    return dict(found["operating_points"].T.tolist()) if found else {}


def test_a_threshold_is_an_order_statistic():
    assert points(np.arange(19, 0, -1)) == {0.8: 4, 0.9: 2, 0.95: 1}


@pytest.mark.parametrize(
    ("count", "supported"), [(1, []), (3, []), (4, [0.8]), (8, [0.8]), (18, [0.8, 0.9])]
)
def test_few_positives_support_few_sensitivities(count, supported):
    assert list(points(np.arange(count))) == supported


def test_one_patients_lesions_and_unscored_lesions_give_no_support():
    assert points(np.arange(30), patients=np.arange(30) % 3) == {}
    assert points([1, 2, 3, np.nan]) == {}


def test_new_positives_reach_a_threshold_as_often_as_asked():
    rng = np.random.default_rng(0)
    missed = [points(rng.random(24))[0.8] for _ in range(500)]  # uniform, so a score is a share
    assert np.mean(missed) == pytest.approx(0.2, abs=0.01)
