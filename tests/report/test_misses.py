from dataclasses import replace

import pytest

from pca_jax import evaluate, fit, load_cohort, predict, write_lesions
from pca_jax.report.drawing import PANEL_PIXELS
from pca_jax.report.misses import worst_misses
from tests.runs import small, with_covariates

QUICK = {"evaluation__extras": "false", "evaluation__repeats": "1"}


def test_a_missing_image_leaves_a_gap_among_pictures_of_one_scale():
    settings = small(recipe="default", modalities="adc,ktrans", **QUICK)
    evaluation = evaluate(load_cohort("phantom", settings), settings)
    lesions = [
        replace(one, crops={"adc": one.crops["adc"]}, missing={"ktrans": "it has none"})
        for one in evaluation.cohort.lesions
    ]
    cohort = replace(evaluation.cohort, lesions=tuple(lesions))
    table, figure = worst_misses(replace(evaluation, cohort=cohort))
    assert len(table.rows) == 6
    shapes = [image.get_array().shape[:2] for axes in figure.axes for image in axes.images]
    assert shapes == [(PANEL_PIXELS, PANEL_PIXELS)] * 12
    assert [text.get_text() for axes in figure.axes for text in axes.texts] == ["No image"] * 6


def test_a_model_without_images_has_tables_and_no_pictures(phantom, tmp_path):
    settings = small(recipe="default", modalities="none", covariates="marker", **QUICK)
    lesions = tuple(replace(one, crops={}, scans={}) for one in phantom.lesions)
    cohort = replace(phantom, lesions=lesions, modalities=())
    cohort = with_covariates(cohort, marker=map(str, phantom.labels + range(len(phantom))))
    evaluation = evaluate(cohort, settings)
    table, figure = worst_misses(evaluation)
    positives = evaluation.predictions.query("label == 1")
    assert figure is None
    assert table.rows[0]["Score"] == pytest.approx(positives["score"].min())

    model = fit(cohort, settings)
    page = write_lesions(model, predict(model, cohort), tmp_path)
    assert list(tmp_path.glob("[!.]*")) == [page]
    assert page.read_text("utf-8").count("<section") == len(cohort)
    assert "<img" not in page.read_text("utf-8")
