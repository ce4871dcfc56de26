import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit
from scipy.stats import t

from pca_jax.evaluation.calibration import calibration_of
from tests.evaluation.tables import table


def test_the_intercept_and_slope_are_statsmodels_with_errors_clustered_by_patient():
    rng, patients = np.random.default_rng(0), np.arange(300) // 3
    logits = rng.normal(-1, 2, 300)
    labels = (rng.random(100)[patients] < expit(0.5 + logits / 2)).astype(int)
    found = calibration_of(table(labels, expit(logits), patients))
    models = {
        "intercept": sm.GLM(labels, np.ones(300), sm.families.Binomial(), offset=logits),
        "slope": sm.GLM(labels, sm.add_constant(logits), sm.families.Binomial()),
    }
    fewest = min(len(set(patients[labels == label])) for label in (0, 1))
    factor = t.ppf(0.975, fewest - 1) * np.sqrt(fewest / (fewest - 1))
    for name, model in models.items():
        fit = model.fit(cov_type="cluster", cov_kwds={"groups": patients, "use_correction": False})
        ends = [found[name + end] for end in ("_low", "", "_high")]
        expected = fit.params[-1] + factor * fit.bse[-1] * np.array([-1, 0, 1])
        np.testing.assert_allclose(ends, expected, atol=1e-5)


def test_classes_that_do_not_overlap_have_no_slope():
    found = calibration_of(table([0, 0, 1, 1], [0, 0.2, 0.8, 1]))
    assert found["slope"] is None
    assert found["intercept"] == pytest.approx(0, abs=1e-6)
