import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pca_jax import InputError, evaluate_update, fit, load, predict, update
from pca_jax.cli.main import main
from pca_jax.report.update import write_update_report
from tests.recipes.default.lesions import each, only, scaled, scanned

OLD = scanned(0, 120, prevalence=0.5)
SITE, LATER = (scaled(scanned(k, 60, prevalence=0.25, prefix=f"{k}_"), "adc", 0.7) for k in (1, 2))


@pytest.fixture(scope="module")
def model():
    return fit(OLD)


@pytest.fixture(scope="module")
def result(model):
    return evaluate_update(model, SITE)


def test_an_update_makes_a_shifted_site_usable_and_remembers_both_cohorts(model, result):
    before, after = (predict(one, LATER).table for one in (model, result.model))
    assert set(before["images"]) == {"ktrans"} and set(after["images"]) == {"adc ktrans"}
    assert after["score"].mean() == pytest.approx(LATER.labels.mean(), abs=0.08)
    briers = {name: result.metrics[name]["brier"]["value"] for name in result.predictions}
    assert briers["after"] < briers["before"] / 2
    assert result.model.has_seen(OLD).all() and result.model.has_seen(SITE).all()
    assert not after["seen_in_training"].any()
    assert (result.model.training["lesions"], result.model.training["zones"]) == (180, {"": 180})


def test_a_folds_scores_come_from_models_of_the_other_patients(model, result):
    fold = result.folds[0]
    training, test = SITE.take(fold.train), SITE.take(fold.test).without_labels()
    for name, fitted in (("after", update(model, training)), ("afresh", fit(training))):
        found = result.predictions[name].query("repeat == 1 and fold == '1'")["score"]
        np.testing.assert_allclose(found, predict(fitted, test).table["score"], atol=1e-6)


def test_a_site_without_ktrans_gets_a_model_without_it(model):
    new = update(model, only(SITE, "adc"))
    assert set(predict(new, LATER.without_labels()).table["images"]) == {"adc"}


def test_one_positive_moves_the_intercept_and_gives_no_calls(model, tmp_path):
    few = each(SITE.take(range(10)), lambda row, _: {"label": int(row == 0)})
    result = evaluate_update(model, few)
    assert not predict(result.model, LATER.without_labels()).scoring.thresholds
    assert "too few patients to cross-validate" in write_update_report(result, tmp_path).read_text()


def test_what_cannot_be_updated_is_refused(model):
    with pytest.raises(InputError, match="120 because the model was trained on this patient"):
        update(model, OLD)
    with pytest.raises(InputError, match="has no label"):
        update(model, SITE.without_labels())
    with pytest.raises(InputError, match="units seem to differ"):
        update(model, scaled(SITE, "adc", 10))
    with pytest.raises(InputError, match="squares cannot be updated"):
        update(replace(model, settings=replace(model.settings, recipe="squares")), SITE)


def test_the_command_adapts_the_shipped_model_and_never_replaces_its_input(tmp_path, capsys):
    flags = ["update", "--data=phantom", "--cohort.phantom_patients=16", f"--workdir={tmp_path}"]
    assert main([*flags, "--model=prostatex"]) == 0
    assert load(tmp_path).scans > load("prostatex").scans
    scores = pd.read_csv(tmp_path / "predictions.csv").query("model == 'after'")
    brier = json.loads((tmp_path / "metrics.json").read_text())["after"]["brier"]["value"]
    assert brier == pytest.approx(np.mean((scores["score"] - scores["label"]) ** 2))
    assert f"Brier score {brier:.3f} after" in (tmp_path / "report.html").read_text()
    assert main([*flags, f"--model={tmp_path / 'model'}", "--overwrite"]) == 2
    assert "would replace the old one" in capsys.readouterr().err
