import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from pca_jax import Features
from pca_jax.recipes.default.head import case_regressions
from pca_jax.settings.logistic import LogisticSettings
from pca_jax.stages import join
from tests.recipes.default.lesions import COLUMNS, cohort_of, measured

HEAD = case_regressions(["adc", "ktrans", "t2", "table"], LogisticSettings())
NEW, TRUTH = measured(99, 3000)


def hidden(features, rows, columns):
    values = features.values.copy()
    values[np.ix_(np.arange(len(values))[rows], [0], columns)] = np.nan
    return Features(values, features.columns)


def with_columns(features, values):
    names = tuple(f"table.columns.x{k}" for k in range(values.shape[1]))
    return join([features, Features(values[:, None], names)])


def test_the_table_of_coefficients_and_the_contributions_give_the_score():
    state = HEAD.fit(0, *measured(0, 100))
    *rows, intercept = HEAD.coefficients(state)
    lesions = NEW.take(np.arange(20))
    terms = [
        row["coefficient"] * (lesions.values[:, 0, k] - row["centre"]) / row["scale"]
        for k, row in enumerate(rows)
    ]
    scores = HEAD.apply(state, lesions)
    np.testing.assert_allclose(expit(sum(terms) + intercept["coefficient"]), scores)
    np.testing.assert_allclose(
        [*HEAD.contributions(state, lesions, ["adc", "t2"]).values()], terms[::2]
    )
    assert HEAD.apply(state, lesions.take([7])) == scores[7]


def test_much_data_overrules_a_priors_size_but_never_its_direction():
    state = HEAD.fit(0, *measured(0, 3000, effects=(-2, 0.2, 1)))
    adc, ktrans, t2, _ = (row["coefficient"] for row in HEAD.coefficients(state))
    assert (adc, ktrans, t2) == (pytest.approx(-1.7, abs=0.2), pytest.approx(0.2, abs=0.1), 0)


def test_a_lesion_without_ktrans_gets_the_model_and_thresholds_of_that_case():
    features, cohort = measured(0, 150)
    state, lacking = HEAD.fit(0, features, cohort), hidden(NEW, slice(None), [1])
    alone = HEAD.fit(0, features.under("adc", "t2"), cohort)
    np.testing.assert_allclose(HEAD.apply(state, lacking), HEAD.apply(alone, NEW), atol=1e-6)
    found, expected = HEAD.thresholds(state, lacking), HEAD.thresholds(alone, NEW)
    np.testing.assert_allclose(found["sensitivity_90"], expected["sensitivity_90"], atol=1e-6)
    assert found["sensitivity_90"][0] != HEAD.thresholds(state, NEW)["sensitivity_90"][0]
    assert np.isnan(HEAD.apply(state, hidden(NEW, slice(None), [0, 1, 2]))).all()


@pytest.mark.parametrize("shares", [(0.8, 0.1), (1.0, 0.0)])
def test_which_images_are_missing_does_not_predict_the_label(shares):
    def draw(seed, count):
        features, cohort = measured(seed, count, effects=(0, 0, 0))
        lacks = np.random.default_rng(seed + 1).random(count) < np.array(shares)[cohort.labels]
        return hidden(features, lacks, [1]), cohort

    (new, truth), state = draw(9, 3000), HEAD.fit(0, *draw(0, 400))
    assert roc_auc_score(truth.labels, HEAD.apply(state, new)) == pytest.approx(0.5, abs=0.06)


def test_thresholds_reach_their_sensitivity_and_need_enough_positives():
    found = []
    for seed in range(15):
        state = HEAD.fit(0, *measured(seed, 150))
        calls = HEAD.apply(state, NEW) >= HEAD.thresholds(state, NEW)["sensitivity_90"]
        found.append(calls[TRUTH.labels == 1].mean())
    assert 0.89 <= np.mean(found) <= 0.94
    state = HEAD.fit(0, NEW.take(np.arange(20)), cohort_of(np.arange(20) == 3))
    assert HEAD.thresholds(state, NEW) == {} and np.isfinite(HEAD.apply(state, NEW)).all()


def test_a_hundred_columns_of_noise_cost_little_and_useful_ones_are_found():
    rng, aucs = np.random.default_rng(0), []
    for seed in range(4):
        features, cohort = measured(seed, 170)
        scores = [HEAD.apply(HEAD.fit(0, features, cohort), NEW)]
        for effect in (0, 0.3):
            old, new = (
                with_columns(one, rng.normal(effect * labels[:, None], 1, (len(labels), 100)))
                for one, labels in ((features, cohort.labels), (NEW, TRUTH.labels))
            )
            scores.append(HEAD.apply(HEAD.fit(0, old, cohort), new))
        aucs.append([roc_auc_score(TRUTH.labels, one) for one in scores])
    plain, noisy, useful = np.mean(aucs, axis=0)
    assert noisy > plain - 0.01 and useful > plain + 0.1


@pytest.mark.parametrize(("positives", "slopes"), [(4, 0), (7, 1), (30, 3)])
def test_an_update_moves_the_intercept_then_the_slope_then_each_coefficient(positives, slopes):
    old = HEAD.fit(0, *measured(0, 200))
    site = [np.flatnonzero(TRUTH.labels == k)[:count] for k, count in enumerate((40, positives))]
    rows = np.concatenate(site)
    new = HEAD.update(old, 0, NEW.take(rows), TRUTH.take(rows))
    ratios = np.round(new["weights"][0, :-1] / old["weights"][0, :-1], 9)
    assert len(set(ratios) - {1}) == slopes
    assert HEAD.apply(new, NEW.take(rows)).mean() == pytest.approx(positives / len(rows), abs=0.03)


def test_an_update_takes_up_a_shift_that_the_old_model_would_cut_off():
    def shifted(features):
        return Features(features.values + np.array([4, 0, 0]), COLUMNS)

    old, (features, cohort) = HEAD.fit(0, *measured(0, 200)), measured(1, 100)
    new = HEAD.update(old, 0, shifted(features), cohort)
    before, after = logit(HEAD.apply(old, NEW)), logit(HEAD.apply(new, shifted(NEW)))
    assert np.abs(after - before).mean() < 0.5
