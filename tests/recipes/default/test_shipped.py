from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest

from pca_jax import extract, load, load_cohort, predict
from pca_jax.cli.main import main
from pca_jax.recipes.default.terms import coefficients
from tests.recipes.default.lesions import each, only, scaled

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def model():
    return load("prostatex")


@pytest.fixture(scope="module")
def download(model, real_data):
    return load_cohort(real_data / "prostatex-download", model.settings).without_labels()


def test_its_flagfile_retrains_it(model, real_data, tmp_path):
    flags = ROOT / "experiments" / "configs" / "shipped.flags"
    data = real_data / "prostatex-physical" / "lesions.csv"
    assert main(["train", f"--flagfile={flags}", f"--data={data}", f"--workdir={tmp_path}"]) == 0
    again = load(tmp_path)
    for name in ("extractors", "head", "ranges", "means", "typical"):
        jax.tree.map(
            lambda new, old: np.testing.assert_allclose(new, old, rtol=1e-4, atol=1e-5),
            getattr(again, name),
            getattr(model, name),
        )
    assert (again.scans, again.training) == (model.scans, model.training)


def test_the_card_has_every_coefficient_and_threshold(model):
    card = (
        (ROOT / "docs" / "model-card.md").read_text(encoding="utf-8").replace("\N{MINUS SIGN}", "-")
    )
    for case, thresholds in enumerate(model.head["thresholds"]):
        numbers = [row["coefficient"] for row in coefficients(model.head, case)]
        assert all(f"{one:.3f}" in card for one in (*numbers, *thresholds))


def test_its_features_mean_the_same_on_whole_images(model, download, real_data):
    squares = load_cohort(real_data / "prostatex-physical" / "lesions.csv", model.settings)
    places = [[(one.patient, one.lesion) for one in k.lesions] for k in (download, squares)]
    shared = sorted(set(places[0]) & set(places[1]))
    whole, cut = (
        extract(model, cohort.take(map(own.index, shared))).values[:, 0]
        for cohort, own in zip((download, squares), places, strict=True)
    )
    assert len(shared) == 10 and np.corrcoef(whole[:, 0], cut[:, 0])[0, 1] > 0.95
    assert abs(np.mean(whole[:, 0] - cut[:, 0])) < 0.1 * model.head["scale"][0]
    np.testing.assert_allclose(whole[:, 1:], cut[:, 1:], atol=0.02)


def test_whole_images_get_calls_from_adc_alone_unless_it_is_doubled(model, download):
    bare = each(only(download, "adc"), lambda *_: {"covariates": {}})
    for cohort in (download, bare):
        assert predict(model, cohort).table["positive_at_sensitivity_90"].notna().all()
    assert predict(model, scaled(bare, "adc", 2)).table["positive_at_sensitivity_90"].isna().all()
    assert set(predict(model, scaled(download, "adc", 2)).table["images"]) == {"ktrans"}


def test_its_patients_are_known_by_name_or_by_position_whatever_their_voxels(model, download):
    expected = download.patients != "ProstateX-0005"
    other_voxels = replace(download, lesions=tuple(replace(k, scans={}) for k in download.lesions))
    renamed = each(other_voxels, lambda _, one: {"patient": one.patient[-2:]})
    moved = each(other_voxels, lambda *_: {"centre_lps": (1.0, 2.0, 3.0)})
    for cohort in (other_voxels, renamed, moved):
        assert list(model.has_seen(cohort)) == list(expected)
    assert not model.has_seen(each(moved, lambda _, one: {"patient": one.patient[-2:]})).any()
