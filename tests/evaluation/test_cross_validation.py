from dataclasses import replace

import jax
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from pca_jax import InputError, evaluate, fit, load_cohort
from pca_jax.recipes.synergy import cubes
from pca_jax.running.workspace import Workspace
from tests.runs import small


@pytest.fixture(scope="module")
def evaluation(phantom):
    return evaluate(phantom, small())


def with_fold_column(cohort, evaluation, flip=None):
    lesions = (
        replace(one, covariates={"fold": fold}, label=1 - one.label if fold == flip else one.label)
        for one, fold in zip(cohort.lesions, evaluation.predictions["fold"], strict=True)
    )
    return replace(cohort, lesions=tuple(lesions))


def test_every_lesion_is_scored_from_seventeen_features_a_modality(phantom, evaluation):
    table = evaluation.predictions
    assert list(table) == ["patient", "lesion", "label", "repeat", "fold", "score"]
    assert list(table["patient"]) == list(phantom.patients)
    assert evaluation.metrics["auc"]["value"] == pytest.approx(
        roc_auc_score(table["label"], table["score"])
    )
    assert sum("cnn_output" not in name for name in evaluation.models[0].columns) == 2 * 17


def test_one_seed_gives_one_result(phantom, evaluation):
    assert evaluate(phantom, small()).predictions.equals(evaluation.predictions)
    other = evaluate(with_fold_column(phantom, evaluation), small(seed=1)).predictions
    assert (other["score"] != evaluation.predictions["score"]).all()


def test_a_held_out_folds_labels_do_not_reach_its_scores(phantom, evaluation):
    flipped = evaluate(with_fold_column(phantom, evaluation, flip="2"), small()).predictions
    unchanged = flipped["score"] == evaluation.predictions["score"]
    assert list(unchanged) == list(flipped["fold"] == "2")


def test_a_folds_model_is_the_fit_of_its_training_lesions_alone(phantom, evaluation):
    alone = fit(phantom.take(np.flatnonzero(evaluation.predictions["fold"] != "1")), small())
    in_fold = evaluation.models[0]
    for part in ("extractors", "head", "ranges"):
        jax.tree.map(np.testing.assert_array_equal, getattr(alone, part), getattr(in_fold, part))


def test_a_new_cohort_compiles_nothing_and_statistics_are_computed_once(
    evaluation, monkeypatch, caplog
):
    settings, calls, original = small(cohort__phantom_patients=12), [], cubes.cube_statistics
    cohort = load_cohort("phantom", settings)
    monkeypatch.setattr(cubes, "cube_statistics", lambda *a: calls.append(1) or original(*a))
    jax.config.update("jax_log_compiles", True)
    try:
        evaluate(cohort, settings)
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(1)
        assert "Compiling" in caplog.text
    finally:
        jax.config.update("jax_log_compiles", False)
    assert len(calls) == 2 * len(cohort)


def test_ablations_fill_table_1_without_changing_the_result(phantom, evaluation):
    ablated = evaluate(phantom, small(evaluation__ablations=True))
    assert len(ablated.others["comparisons"]) == 7 * 3 + 2
    assert ablated.predictions.equals(evaluation.predictions)
    alone = evaluate(phantom, small(kinds="statistics", modalities="adc")).predictions
    assert ablated.others["comparisons"]["statistics / adc"].equals(alone)


def test_the_cache_never_serves_other_voxels_labels_or_settings(phantom, tmp_path):
    first = phantom.lesions[0]
    darker = first.crops["adc"]._replace(voxels=first.crops["adc"].voxels / 2)
    cases = [
        (first, {}),
        (replace(first, crops={**first.crops, "adc": darker}), {}),
        (replace(first, label=1 - first.label), {}),
        (first, {"dictionary__lambda_end": 1.0}),
        (first, {"boosting__engine": "sklearn"}),
    ]
    seen = set()
    for lesion, changes in cases:
        cohort = replace(phantom, lesions=(lesion, *phantom.lesions[1:]))
        settings = small(kinds="texture", **changes)
        cached = evaluate(cohort, settings, cache=tmp_path).predictions
        assert cached.equals(evaluate(cohort, settings).predictions)
        seen.add(tuple(cached["score"]))
    assert len(seen) == len(cases)


def test_reuse_fits_only_a_head_and_refuses_a_leak(phantom, evaluation, small_model, monkeypatch):
    settings = small(boosting__trees=3)
    expected = evaluate(phantom, settings).predictions
    monkeypatch.delattr(Workspace, "fit_extractors")
    assert evaluate(phantom, settings, reuse=evaluation.models[::-1]).predictions.equals(expected)
    assert len(fit(phantom, settings, reuse=[small_model]).head["leaves"]) == 3
    for models, changed in [([small_model], small()), (evaluation.models, small(seed=1))]:
        with pytest.raises(InputError, match="would leak"):
            evaluate(phantom, changed, reuse=models)
    with pytest.raises(InputError, match=r"--cnn\.steps=4, not 5"):
        evaluate(phantom, small(cnn__steps=5), reuse=evaluation.models)


def test_the_papers_split_is_flagged():
    settings = small(kinds="statistics", evaluation__split="paper", cohort__phantom_patients=30)
    assert "share a patient" in evaluate(load_cohort("phantom", settings), settings).warnings[0]


@pytest.mark.parametrize(
    "wider",
    [{"views__shifts_mm": "-12,12"}, {"recipe": "squares", "logistic__squares_mm": "48"}],
)
def test_views_or_squares_past_the_crops_are_refused(wider, phantom):
    with pytest.raises(InputError, match="same settings"):
        evaluate(phantom, small(**wider))
    assert load_cohort("phantom", small(cohort__phantom_patients=1, **wider)).reach_mm == 24
