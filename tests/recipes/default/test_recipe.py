from dataclasses import replace

import numpy as np
import pytest

from experiments.default_figures import with_moved_marks, with_noise
from pca_jax import (
    InputError,
    Settings,
    evaluate,
    extract,
    fit,
    load,
    load_cohort,
    override,
    predict,
    save,
)
from pca_jax.modalities import KNOWN
from pca_jax.recipes.default.search import pooled_search
from pca_jax.recipes.default.settings import PoolingSettings
from tests.recipes.default.lesions import (
    AXIS_MM,
    cohort_of,
    crop_of,
    each,
    only,
    scaled,
    scanned,
    spot,
)
from tests.runs import with_covariates

COHORT, NEW = scanned(0), scanned(1, 12, prefix="new").without_labels()
QUICK = override(Settings(), {"evaluation.resamples": 100, "evaluation.extras": False})
SEARCH = pooled_search(KNOWN["adc"], PoolingSettings())


def scores(model, cohort):
    return predict(model, cohort).table["score"].to_numpy()


def pooled(*slices):
    state = {"mean": 1.1, "sd": 0.2, "summary": {"reach_mm": 2.0, "sharpness": 2.0}}
    return SEARCH.apply(
        state, cohort_of([0] * len(slices), adc=[*map(crop_of, slices)])
    ).values.ravel()


def test_the_search_finds_a_lesion_near_the_mark_but_not_a_far_one():
    at_mark, near, far = 1.4 - pooled(*(1.4 - 0.9 * spot(x_mm) for x_mm in (0, 4, 14)))
    assert near > 0.8 * at_mark > 0.4 and far < 0.01


def test_an_adc_of_zero_is_not_taken_for_cancer():
    beside_fat = np.where(AXIS_MM > 1, 0, np.full((15, 15), 1.4))
    np.testing.assert_allclose(pooled(beside_fat, 0 * beside_fat), [1.4, np.nan], rtol=1e-6)


def test_the_search_learns_to_reach_further_when_marks_stray():
    def reach_mm(astray_mm):
        rng, labels = np.random.default_rng(0), np.arange(200) % 2
        spots = (label * spot(astray_mm * rng.choice([-1, 1])) for label in labels)
        crops = [crop_of(rng.normal(1.4 - 0.3 * one, 0.25)) for one in spots]
        return SEARCH.fit(None, None, cohort_of(labels, adc=crops))["summary"]["reach_mm"]

    assert reach_mm(0) < 2 and reach_mm(6) > 3


def test_the_scale_of_ktrans_does_not_matter_and_a_lesion_may_lack_it():
    model = fit(COHORT)
    np.testing.assert_allclose(
        scores(model, scaled(NEW, "ktrans", 0.01)), scores(model, NEW), atol=1e-5
    )
    table = predict(model, only(NEW, "adc")).table
    alone = fit(COHORT, Settings(modalities=("adc",)))
    np.testing.assert_allclose(table["score"], scores(alone, NEW), atol=1e-5)
    assert set(table["images"]) == {"adc"} and table["positive_at_sensitivity_90"].notna().all()


def test_sizes_count_only_if_every_training_lesion_has_one():
    def sized(cohort, rows=range(999)):
        return each(cohort, lambda row, one: {"size_mm": 8.0 + row % 9 if row in rows else None})

    plain = scores(fit(COHORT), NEW)
    np.testing.assert_allclose(scores(fit(sized(COHORT, range(79))), sized(NEW)), plain)
    model = fit(sized(COHORT))
    assert {"table.size_mm.log", "adc.inside.p10"} < set(model.columns)
    outlined = each(sized(NEW), lambda *_: {"outline": crop_of(spot(0) > 0.5)})
    for unlike_training in (NEW, outlined):
        np.testing.assert_allclose(scores(model, unlike_training), plain, atol=1e-5)
    assert not np.allclose(scores(model, sized(NEW)), plain, atol=1e-3)


def test_an_input_that_hardly_any_training_lesion_has_is_not_used():
    one_has_it = replace(COHORT, lesions=COHORT.lesions[:1] + only(COHORT, "adc").lesions[1:])
    found = evaluate(one_has_it, QUICK).predictions["score"]
    expected = evaluate(COHORT, replace(QUICK, modalities=("adc",))).predictions["score"]
    np.testing.assert_allclose(found, expected, atol=1e-5)
    one_size = each(COHORT, lambda row, _: {"size_mm": None if row else 9.0})
    with pytest.raises(InputError, match="nothing to train on"):
        fit(one_size, Settings(modalities=("none",), covariates=("size_mm",)))


def test_adc_is_measured_inside_the_outlines():
    inside = spot(4) > 0.5
    outlined = each(COHORT, lambda *_: {"size_mm": 20.0, "outline": crop_of(inside)})
    found = extract(fit(outlined), outlined).select(["adc.inside.p10"]).values.ravel()
    expected = [np.percentile(crop.voxels[inside], 10) for crop in COHORT.crops("adc")]
    np.testing.assert_allclose(found, expected)


def test_a_category_is_learned_and_saved_and_a_new_value_counts_as_blank(tmp_path):
    is_flipped = np.arange(len(COHORT)) % 8 == 0
    exams = np.where((COHORT.labels == 1) != is_flipped, "Hard", "soft")
    save(fit(with_covariates(COHORT, exam=exams), Settings(covariates=("exam",))), tmp_path / "m")
    same = replace(NEW, lesions=tuple(replace(NEW.lesions[0], lesion=k) for k in "abcd"))
    exams = ["hard", "Soft", "other", ""]
    hard, soft, other, blank = scores(load(tmp_path / "m"), with_covariates(same, exam=exams))
    assert hard > other == blank > soft


def test_a_table_of_features_needs_no_images():
    rng, names = np.random.default_rng(0), tuple(f"f{k}" for k in range(300))
    columns = {name: rng.normal(0.3 * COHORT.labels).astype(str) for name in names}
    table = each(with_covariates(COHORT, **columns), lambda *_: {"crops": {}})
    table = replace(table, modalities=(), features=names)
    model = fit(table.take(range(50)))
    assert predict(model, table.take(range(50, 80))).validation.metrics["auc"]["value"] > 0.95


def test_the_goals_hold_on_real_lesions(real_data):
    cohort = load_cohort(real_data / "prostatex-lesions" / "lesions.csv")

    def auc(cohort, **changes):
        return evaluate(cohort, replace(QUICK, **changes)).metrics["auc"]["value"]

    plain = auc(cohort)
    assert 0.85 < plain < 0.92
    assert auc(with_noise(cohort, 0), covariates=("zone", "noise_*")) > plain - 0.01
    assert auc(with_moved_marks(cohort, 0)) > 0.82
