import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from scipy.special import expit

from pca_jax import evaluate, extract, fit, load_cohort, override, predict, write_report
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
    least, greatest = misses["Least over shifts"] - 1e-6, misses["Greatest over shifts"] + 1e-6
    assert misses["Score"].between(least, greatest).all()
    assert misses["Patient"].str.startswith("'=").all()


def test_the_coefficients_give_the_scores_of_the_model_that_train_saves(evaluation, folder):
    cohort, terms = evaluation.cohort, pd.read_csv(folder / "tables/coefficients.csv")
    model = fit(cohort, override(SETTINGS, {"covariates": "", "sizes": False}))
    *rows, intercept = evaluate(cohort, model.settings).metrics["coefficients"]
    values = extract(model, cohort).values[:, 0].T
    parts = [
        k["coefficient"] * (v - k["centre"]) / k["scale"] for k, v in zip(rows, values, strict=True)
    ]
    scores = expit(sum(parts) + intercept["coefficient"])
    np.testing.assert_allclose(scores, predict(model, cohort).table["score"], atol=1e-5)
    np.testing.assert_allclose(terms["Odds ratio"][:-1], np.exp(terms["Coefficient"][:-1]))


def test_a_holdout_with_one_cancer_has_no_interval_and_leads_with_its_doubts(evaluation, tmp_path):
    cohort, settings = evaluation.cohort, small(recipe="default", evaluation__name="_Ours $1")
    ill = cohort.patients[cohort.labels == 1]
    tested = [ill[0], *np.setdiff1d(cohort.patients, ill)[:4]]
    columns = {
        "fold": np.where(np.isin(cohort.patients, tested), "Test", "Train"),
        "pirads": (2 + cohort.labels + np.arange(len(cohort)) % 3).astype(str),
    }
    cohort = replace(cohort, cautions=("Two b-values are mixed.",), excluded=cohort.excluded * 9)
    found = evaluate(with_covariates(cohort, **columns), settings)
    assert (
        found.metrics["auc"]["low"] is found.metrics["baselines"]["PI-RADS"]["auc"]["low"] is None
    )
    top, _, rest = write_report(found, tmp_path).read_text().partition("<nav")
    for text in (
        "(no interval), on synthetic data</h1>",
        "Two b-values",
        "lesions were excluded",
        "whose fold is Test",
    ):
        assert text in top
    assert "Does it add to the radiologist?" in rest
    assert not re.search(r"[ (>](None|nan)\b", top + rest)
    for name in ("roc", "decision_curve"):
        assert "_Ours $1" in (tmp_path / f"figures/{name}.svg").read_text()


def test_the_methods_follow_what_ran(evaluation, tmp_path):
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
    page = write_report(external.validation, tmp_path).read_text()
    assert f"It was trained on {len(evaluation.folds[0].train)} lesions" in page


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
        assert not page.locator("#tripod_ai-table").is_visible()
        page.emulate_media(media="print")
        assert page.evaluate("document.querySelector('#tripod_ai-table').checkVisibility()")
        page.set_viewport_size({"width": A4_TEXT_PIXELS, "height": 1000})
        assert page.evaluate("document.documentElement.scrollWidth") <= A4_TEXT_PIXELS
