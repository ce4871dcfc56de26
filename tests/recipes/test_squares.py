from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import pca_jax
from pca_jax import InputError, Settings, evaluate, extract, fit, load_cohort, override, predict
from pca_jax.data.crop import Crop
from pca_jax.data.phantom import write_phantom
from pca_jax.features.square_statistics import square_statistics
from pca_jax.modalities import KNOWN
from tests.runs import small, with_covariates

SETTINGS = small(recipe="squares", cohort__phantom_patients=40)


def changed(**changes):
    return override(SETTINGS, {name.replace("__", "."): one for name, one in changes.items()})


@pytest.fixture(scope="module")
def cohort():
    """With a PI-RADS score that every fifth lesion lacks."""
    plain, rng = load_cohort("phantom", SETTINGS), np.random.default_rng(0)
    pirads = (2 + plain.labels + rng.integers(3, size=len(plain))).astype(str)
    pirads[::5] = ""
    return with_covariates(plain, pirads=pirads)


@pytest.fixture(scope="module")
def evaluation(cohort):
    return evaluate(cohort, SETTINGS)


def test_a_squares_statistics_on_a_known_slice(phantom):
    voxels = np.broadcast_to(np.arange(-4.0, 5)[:, None, None] + [100, 4, 100], (9, 9, 3))
    crop = Crop(voxels, voxels > -99, np.array([-8, -8, -2.0]), np.array([2, 2, 3.0]))
    lesion = replace(phantom.lesions[0], crops={"adc": crop, "ktrans": crop})
    alone = replace(phantom, lesions=(lesion,))
    adc, ktrans = (
        square_statistics(KNOWN[one], 6).apply({}, alone).values[0, 0] for one in lesion.crops
    )
    assert adc == pytest.approx([4, (2 / 3) ** 0.5, 3, 4, 5])
    assert ktrans[2:] == pytest.approx(np.log([3.1, 4.1, 5.1]))


def test_a_held_out_folds_labels_reach_neither_its_scores_nor_its_thresholds(cohort, evaluation):
    folds = evaluation.predictions["fold"]
    lesions = (
        replace(one, label=1 - one.label) if fold == "2" else one
        for one, fold in zip(with_covariates(cohort, fold=folds).lesions, folds, strict=True)
    )
    flipped = evaluate(replace(cohort, lesions=tuple(lesions)), SETTINGS)
    same = flipped.predictions["score"] == evaluation.predictions["score"]
    assert list(same) == list(folds == "2")
    kept = [
        np.array_equal(one.head["operating_points"], other.head["operating_points"])
        for one, other in zip(flipped.models, evaluation.models, strict=True)
    ]
    assert kept == [False, True, False]


def test_covariates_are_used_only_if_present_and_wanted(cohort, evaluation):
    def table_columns(model):
        return {name.split(".")[1] for name in model.columns if name.startswith("table.")}

    zoneless = with_covariates(cohort, zone=[""] * len(cohort))
    assert table_columns(evaluation.models[0]) == {"zone"}
    assert table_columns(fit(zoneless, SETTINGS)) == set()
    assert table_columns(fit(cohort, changed(covariates=""))) == set()
    assert table_columns(fit(cohort, changed(covariates="PIRADS,size_mm"))) == {"pirads", "size_mm"}
    with pytest.raises(InputError, match="needs zone"):
        predict(evaluation.models[0], zoneless)


def test_a_bad_covariate_is_named_by_its_row(tmp_path):
    path = write_phantom(tmp_path, changed(cohort__phantom_patients=3).cohort)
    table = pd.read_csv(path).assign(psa="4,5")
    table.loc[0, "zone"], table.loc[1, "psa"] = "apex", "<0.1"
    table.to_csv(path, index=False)
    with pytest.raises(InputError, match=r"(?s)row 2: zone is 'APEX'.*row 3: psa is '<0.1'"):
        load_cohort(path, changed(covariates="zone,psa"))
    assert len(load_cohort(path, changed(covariates=""))) == len(table)


def test_a_saved_model_keeps_its_thresholds_and_explains_its_scores(cohort, tmp_path):
    model = fit(cohort, changed(covariates="zone,pirads"))
    pca_jax.save(model, tmp_path / "model")
    prediction = predict(pca_jax.load(tmp_path / "model"), cohort)
    table = prediction.table
    assert table["positive_at_sensitivity_90"].equals(
        table["score"] >= model.head["operating_points"][1, 1]
    )
    drivers = table.filter(like="from.")
    assert list(drivers)[-3:] == ["from.adc.square_18mm", "from.table.zone", "from.table.pirads"]
    unexplained = logit(table["score"]) - drivers.sum(axis=1)
    np.testing.assert_allclose(unexplained, model.head["weights"][-1], atol=1e-4)
    np.testing.assert_allclose(drivers["from.table.pirads"][::5], 0, atol=1e-5)
    assert any("have no pirads" in warning for warning in prediction.warnings)
    assert predict(model, cohort.take([7])).table["score"][0] == table["score"][7]


def test_baselines_against_scikit_learn(cohort, evaluation):
    baselines, features = evaluation.metrics["baselines"], extract(evaluation.models[0], cohort)
    low_adc = features.select(["adc.square_6mm.p10"]).values.ravel()
    assert baselines["ADC alone"]["auc"]["value"] == pytest.approx(
        roc_auc_score(cohort.labels, -low_adc)
    )
    rated = cohort.take(k for k in range(len(cohort)) if k % 5)
    pirads = [int(one.covariates["pirads"]) for one in rated.lesions]
    assert baselines["PI-RADS"]["count"] == len(rated)
    assert baselines["PI-RADS"]["auc"]["value"] == pytest.approx(
        roc_auc_score(rated.labels, pirads)
    )
    assert "Statistics with zone" not in baselines
    other = evaluate(cohort, changed(recipe="default"))
    assert other.others["baselines"]["Statistics with zone"].equals(evaluation.predictions)


def test_an_unreadable_baseline_column_stops_nothing(cohort):
    result = evaluate(with_covariates(cohort, pirads=["4+1"] * len(cohort)), SETTINGS)
    assert "PI-RADS" not in result.metrics["baselines"]
    assert any("leave out pirads" in warning for warning in result.warnings)


def test_compared_recipes_and_parts_score_as_they_do_alone(cohort, evaluation):
    both = changed(kinds="statistics", evaluation__compare="synergy", evaluation__ablations=True)
    compared = evaluate(cohort, both)
    synergy = evaluate(cohort, changed(kinds="statistics", recipe="synergy"))
    assert compared.predictions.equals(evaluation.predictions)
    assert compared.others["recipes"]["synergy"].equals(synergy.predictions)
    assert compared.metrics["recipes"]["synergy"]["difference"]["value"] == pytest.approx(
        evaluation.metrics["auc"]["value"] - synergy.metrics["auc"]["value"]
    )
    zoneless = evaluate(cohort, changed(covariates="")).predictions
    assert compared.others["comparisons"]["Without zone"].equals(zoneless)


def test_real_lesions_with_true_and_with_random_labels(real_data):
    settings = override(Settings(), {"recipe": "squares", "evaluation.resamples": 100})
    real = load_cohort(real_data / "prostatex-lesions" / "lesions.csv", settings)
    assert 0.84 < evaluate(real, settings).metrics["auc"]["value"] < 0.92
    owners, aucs = np.unique(real.patients, return_inverse=True)[1], []
    for draw in np.random.default_rng(0).integers(2, size=(5, len(real))):
        lesions = (
            replace(one, label=int(draw[k])) for one, k in zip(real.lesions, owners, strict=True)
        )
        aucs.append(
            evaluate(replace(real, lesions=tuple(lesions)), settings).metrics["auc"]["value"]
        )
    assert 0.45 <= np.mean(aucs) <= 0.55


def test_only_a_covariate_may_be_blank(cohort):
    first, *rest = cohort.lesions
    crop = first.crops["t2"]._replace(voxels=first.crops["t2"].voxels * np.nan)
    broken = replace(cohort, lesions=(replace(first, crops={**first.crops, "t2": crop}), *rest))
    with pytest.raises(InputError, match=r"t2\.square_6mm"):
        fit(broken, SETTINGS)
    assert np.isfinite(fit(cohort, changed(covariates="pirads")).head["weights"]).all()
