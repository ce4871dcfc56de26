import json
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from pca_jax import evaluate, load_cohort, predict, write_report
from pca_jax.data.cohort import Exclusion
from pca_jax.report.methods import methods_paragraph
from tests.runs import small, with_covariates

SETTINGS = small(recipe="default", cohort__phantom_patients=30, evaluation__repeats=2)
HOSTILE = "=<script>document.title='run'</script>$x^$"
A4_TEXT_PIXELS = 673  # 178 mm


@pytest.fixture(scope="module")
def evaluation():
    cohort = load_cohort("phantom", SETTINGS)
    lesions = tuple(replace(one, patient=HOSTILE + one.patient) for one in cohort.lesions)
    excluded = Exclusion(patient=HOSTILE, lesion="1", label=1, reason="it has no adc image")
    cohort = replace(cohort, lesions=lesions, excluded=(excluded,))
    sites = [HOSTILE if patient[-1] < "5" else "Bern" for patient in cohort.patients]
    return evaluate(with_covariates(cohort, site=sites), SETTINGS)


@pytest.fixture(scope="module")
def folder(evaluation, tmp_path_factory):
    return write_report(evaluation, tmp_path_factory.mktemp("report")).parent


def test_the_tables_hold_the_metrics_and_the_worst_lesions(evaluation, folder):
    metrics = json.loads((folder / "metrics.json").read_text())
    models = pd.read_csv(folder / "tables/models.csv", index_col="Model")
    assert list(models.index) == ["default", "ADC alone", "Statistics with zone", "Site alone"]
    assert models["AUC low"]["default"] == pytest.approx(metrics["auc"]["low"])
    assert models["Lead in AUC"]["ADC alone"] == pytest.approx(-models["AUC"].diff()["ADC alone"])
    assert not pd.read_csv(folder / "tables/folds.csv")["Patients also in training"].any()
    assert pd.read_csv(folder / "tables/cohort.csv")["Lesions"][1] == 1
    misses, first = (
        pd.read_csv(folder / "tables/misses.csv"),
        evaluation.predictions.query("repeat == 1"),
    )
    assert misses["Score"][0] == pytest.approx(first.query("label == 1")["score"].min())
    assert misses["Score"][3] == pytest.approx(first.query("label == 0")["score"].max())
    assert (
        misses["Score"].between(misses["Least over shifts"], misses["Greatest over shifts"]).all()
    )
    assert misses["Patient"].str.startswith("'=").all()


def test_the_methods_follow_what_ran(evaluation, phantom):
    text = methods_paragraph(evaluation)
    for fact in (
        "T2 and ADC",
        "3-fold",
        "repeated 2 times",
        "100 bootstrap",
        "No patient is in both",
    ):
        assert fact in text
    assert "Ktrans" not in text
    split = evaluate(evaluation.cohort, small(kinds="statistics", evaluation__split="paper"))
    text = methods_paragraph(split)
    assert "some patients are in both" in text
    assert "CIFAR" not in text
    external = predict(evaluation.models[0], load_cohort("phantom", small(cohort__phantom_seed=1)))
    assert "saved model" in methods_paragraph(external.validation)
    assert list(external.validation.metrics["baselines"]) == ["ADC alone"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_alone_in_a_browser(evaluation, folder, tmp_path):
    alone = shutil.copy(folder / "report.html", tmp_path / "alone.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requests = browser.new_page(offline=True), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(alone.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]
        assert page.inner_text("h1").startswith(f"AUC {evaluation.metrics['auc']['value']:.2f}")
        assert page.locator("script").count() == 0
        assert f"site {HOSTILE}" in page.inner_text("#groups-table")
        widths = page.eval_on_selector_all("img", "all => all.map(one => one.naturalWidth)")
        assert len(widths) >= 7
        assert min(widths) > 300
        files = page.locator(".file").all_text_contents()
        assert len(files) == len(widths) + page.locator("caption").count()
        for name in files:
            assert (folder / name).exists()
            assert (folder / name.replace(".svg", ".png")).exists()
        page.emulate_media(media="print")
        page.set_viewport_size({"width": A4_TEXT_PIXELS, "height": 1000})
        assert page.evaluate("document.documentElement.scrollWidth") <= A4_TEXT_PIXELS
