"""The analyses beyond the held-out scores, on a recipe simple enough to redo with scikit-learn."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from pca_jax import (
    Extractor,
    Features,
    Head,
    Recipe,
    Settings,
    evaluate,
    load_cohort,
    override,
    plan_trials,
    sweep,
)
from pca_jax.evaluation.reliance import odds_ratios
from pca_jax.evaluation.steadiness import SHARES, _thinned
from pca_jax.features.covariates import covariate_features
from pca_jax.report.risk_figures import RISKS, net_benefits
from tests.runs import with_covariates

SETTINGS = override(
    Settings(),
    {"modalities": "adc", "covariates": "x,y", "evaluation.folds": 3, "evaluation.resamples": 100},
)
COUNT = 120


def regression():
    def fit(seed, features, cohort):
        fitted = LogisticRegression().fit(features.values[:, 0].astype(float), cohort.labels)
        return {"weights": fitted.coef_[0], "bias": fitted.intercept_}

    return Head(None, fit, lambda s, one: expit(one.values[:, 0] @ s["weights"] + s["bias"]))


def recipe(settings):
    """Its image feature is where the first voxel lies, so that a moved mark has a known effect."""

    def apply(state, cohort):
        places = [crop.origin_mm[:2] for crop in cohort.crops("adc")]
        return Features(np.array(places)[:, None], ("adc.place.x", "adc.place.y"))

    columns = map(covariate_features, settings.covariates)
    extractors = [Extractor("adc.place", None, apply), *columns]
    return Recipe(extractors, regression(), covariates=settings.covariates, reach_mm=21)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"label": np.arange(COUNT) % 3 // 2})
    for name, gap in {"place": 1.5, "x": 1, "y": 0}.items():
        frame[name] = (gap * frame["label"] + rng.normal(size=COUNT)).round(3)
    frame["pirads"] = np.clip(np.rint(3 + frame["label"] + rng.normal(size=COUNT)), 1, 5)
    return frame.assign(site=np.where(rng.random(COUNT) < 0.3 + 0.4 * frame["label"], "A", "B"))


@pytest.fixture(scope="module")
def cohort(data):
    one = load_cohort(
        "phantom", override(SETTINGS, {"covariates": "", "cohort.phantom_patients": 1})
    )
    crop = one.lesions[0].crops["adc"]
    small = crop._replace(voxels=crop.voxels[:2, :2, :1], exists=crop.exists[:2, :2, :1])
    lesions = tuple(
        replace(
            one.lesions[0],
            patient=f"{row.Index:03}",
            label=row.label,
            size_mm=None,
            crops={"adc": small._replace(origin_mm=np.array([row.place, 0, 0]))},
        )
        for row in data.itertuples()
    )
    columns = {name: data[name].astype(str) for name in ("x", "y", "pirads", "site")}
    return with_covariates(replace(one, lesions=lesions), **columns)


@pytest.fixture(scope="module")
def evaluation(cohort):
    return evaluate(cohort, SETTINGS, recipe=recipe)


def held_out(data, folds, columns=("place", "x", "y"), change=lambda rows, train: rows):
    scores, inputs = np.zeros(COUNT), data[[*columns]]
    for *_, train, test in folds:
        fitted = LogisticRegression().fit(inputs.iloc[train], data["label"][train])
        scores[test] = fitted.predict_proba(change(inputs.iloc[test], inputs.iloc[train]))[:, 1]
    return scores


def auc(data, scores):
    return pytest.approx(roc_auc_score(data["label"], scores), abs=1e-3)


def test_the_three_models_differ_in_their_columns_alone(data, evaluation):
    found, models = evaluation.metrics, evaluation.others["added_value"]
    assert found["clinical_columns"] == ["PI-RADS", "x", "y"]
    both = held_out(data, evaluation.folds, ["place", "x", "y", "pirads"])
    images = held_out(data, evaluation.folds, ["place"])
    np.testing.assert_allclose(models["Images and clinical"]["score"], both, atol=1e-3)
    np.testing.assert_allclose(models["Images only"]["score"], images, atol=1e-3)
    assert np.corrcoef(models["Clinical only"]["score"], data["pirads"])[0, 1] > 0.6
    gain = found["added_value_differences"]["Images and clinical, minus images only"]["difference"]
    assert gain["value"] + roc_auc_score(data["label"], images) == auc(data, both)


def test_the_decision_curve_holds_every_strategy(data, evaluation):
    curves, called = dict(net_benefits(evaluation)), data["pirads"] >= 4
    assert len(curves) == 7
    true, false = (called & data["label"].eq(1)).mean(), (called & data["label"].eq(0)).mean()
    np.testing.assert_allclose(curves["PI-RADS 4 or more"], true - false * RISKS / (1 - RISKS))


def test_the_learning_curve_trains_on_parts_of_each_training_set(cohort, data, evaluation):
    points = evaluation.metrics["learning_curve"]
    assert [one["patients"] for one in points] == pytest.approx([20, 40, 60, 80], abs=1)
    for share, point in zip([*SHARES, 1], points, strict=True):
        folds = [_thinned(cohort, fold, share, 0) for fold in evaluation.folds]
        assert all(
            set(a.train) <= set(b.train) for a, b in zip(folds, evaluation.folds, strict=True)
        )
        assert point["auc"]["value"] == auc(data, held_out(data, folds))


def test_moved_marks_are_scored_by_the_same_models(data, evaluation):
    along_x = pd.Series(np.cos(np.random.default_rng(0).uniform(0, 2 * np.pi, COUNT)))
    point = evaluation.metrics["moved_marks"][1]
    moved = held_out(
        data,
        evaluation.folds,
        change=lambda rows, _: rows.assign(place=rows["place"] - 4 * along_x),
    )
    assert point["auc"]["value"] == auc(data, moved)
    changes = abs(moved - evaluation.predictions["score"])
    assert point["median_change"] == pytest.approx(changes.median(), abs=1e-3)


def test_a_groups_contribution_is_what_is_lost_at_its_training_mean(data, evaluation):
    found = evaluation.metrics["contributions"]
    assert [*found] == ["All ADC features", "table.x", "table.y"]
    scores = held_out(
        data, evaluation.folds, change=lambda rows, train: rows.assign(x=train["x"].mean())
    )
    assert found["table.x"]["auc"]["value"] == auc(data, scores)


def test_a_heads_own_contributions_may_be_on_a_wider_scale_than_its_score(cohort, evaluation):
    def wider(settings):
        def tripled(state, features, names):
            each = 3 * features.values[:, 0] * state["weights"]
            return {name: each[:, features.is_under(name)].sum(axis=1) for name in names}

        return replace(recipe(settings), head=regression()._replace(contributions=tripled))

    found = evaluate(cohort, SETTINGS, recipe=wider).metrics["contributions"]
    for group, expected in evaluation.metrics["contributions"].items():
        assert found[group]["auc"]["value"] == pytest.approx(expected["auc"]["value"], abs=0.03)


def test_site_alone_ranks_by_the_training_prevalence(data, evaluation):
    assert evaluation.metrics["baselines"]["Site alone"]["auc"]["value"] == auc(
        data, data["site"] == "A"
    )


def test_odds_ratios_are_statsmodels(data):
    fit = sm.Logit(data["label"], data[["x"]].assign(Intercept=1)).fit(disp=False)
    rows = [
        {"term": k, "coefficient": fit.params[k], "standard_error": fit.bse[k]}
        for k in fit.params.index
    ]
    slope, intercept = odds_ratios(regression()._replace(coefficients=lambda _: rows), {})
    expected = np.exp([fit.params["x"], *fit.conf_int().loc["x"]])
    assert [*slope["odds_ratio"].values()] == pytest.approx(expected)
    assert intercept["odds_ratio"]["value"] is None


def test_a_study_on_a_holdout_chooses_within_the_training_set(cohort):
    cohort = with_covariates(cohort, fold=["train"] * 90 + ["test"] * 30)
    base = replace(SETTINGS, recipe=recipe)
    trials = plan_trials(base, ["covariates=y,x"])
    study = sweep(cohort, trials, base)
    assert study.metrics["trial_chosen_by_fold"] == [2]
    quick = override(trials[1], {"evaluation.extras": False})
    assert study.predictions.equals(evaluate(cohort, quick).predictions)
    assert len(study.predictions) == 30
