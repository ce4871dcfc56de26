from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit

from pca_jax import InputError, evaluate, extract, fit, load_cohort, predict
from pca_jax.features.views import Viewer, fit_scaling
from pca_jax.heads.forest import Forest, probabilities
from pca_jax.ops.sampling import orthogonal_views
from pca_jax.recipes.synergy import boosting
from tests.runs import small, with_covariates


@pytest.fixture(scope="module")
def cohort():
    return load_cohort("phantom", small())


def as_single_slices(cohort):
    def thin(crop):
        return crop._replace(voxels=crop.voxels[..., 5:6], exists=crop.exists[..., 5:6])

    lesions = (
        replace(one, crops={name: thin(crop) for name, crop in one.crops.items()})
        for one in cohort.lesions
    )
    return replace(cohort, lesions=tuple(lesions))


def test_views_that_show_the_same_are_measured_once(cohort):
    thin, seen = as_single_slices(cohort.take([0])), []
    viewer = Viewer("adc", orthogonal_views, (-2.0, 0.0, 3.0), (18.0, 24.0), 5)
    scaling = fit_scaling(thin, small().modality("adc"))
    every = np.asarray(viewer.views(scaling, thin.crops("adc")[0]))
    found = viewer.map_lesions(lambda views: seen.append(len(views)) or views, scaling, thin, "")
    np.testing.assert_allclose(found[0], every, atol=1e-6)
    assert seen == [2 * 3 * 3]


def test_dictionaries_that_would_memorise_are_refused_and_the_remedy_works(cohort):
    few = {"kinds": "texture", "modalities": "adc", "views__shifts_mm": "0"}
    patches = 2 * np.bincount(cohort.labels).min()
    with pytest.raises(InputError, match=f"only {patches} different adc.*atoms={patches // 4},"):
        fit(cohort, small(**few, dictionary__atoms=20))
    model = fit(cohort, small(**few, dictionary__atoms=patches // 4))
    assert model.extractors["adc.texture"]["atoms"].shape[1] == patches // 4


def test_copies_of_one_slice_are_not_counted_as_different_patches(cohort):
    with pytest.raises(InputError, match=f"only {8 * np.bincount(cohort.labels).min()} different"):
        fit(as_single_slices(cohort), small(kinds="texture", dictionary__atoms=100))


def test_the_head_learns_from_sampled_views_and_scores_all(cohort, monkeypatch):
    learned, scored, fit_forest = [], [], boosting.fit_forest
    monkeypatch.setattr(boosting, "fit_forest", lambda *a: learned.append(a[2]) or fit_forest(*a))
    monkeypatch.setattr(
        boosting, "probabilities", lambda *a: scored.append(a[1]) or probabilities(*a)
    )
    settings = small(modalities="adc", boosting__training_views=5)
    model = fit(cohort, settings)
    views = model.recipe().training_views
    expected = extract(model, cohort).select([c for c in model.columns if "output" not in c])
    assert len(set(views)) == 5
    np.testing.assert_allclose(
        learned.pop().reshape(len(cohort), 5, -1), expected.values[:, views], rtol=1e-3, atol=1e-5
    )
    evaluate(cohort, settings)
    assert sum(map(len, learned)) == 2 * len(cohort) * 5
    assert sum(map(len, scored)) == len(cohort) * 16


def test_the_zone_is_a_feature_only_if_asked_for(cohort):
    zones = np.where(cohort.labels, "PZ", "TZ")
    zones[0] = ""
    noise = replace(
        cohort, lesions=tuple(replace(one, crops=cohort.lesions[0].crops) for one in cohort.lesions)
    )
    zoned = with_covariates(noise, zone=zones)
    without, with_zone = (
        predict(fit(zoned, small(kinds="statistics", **asked)), zoned).table["score"].to_numpy()
        for asked in ({}, {"use_zone": True})
    )
    assert np.ptp(without) == 0
    assert with_zone[zones == "PZ"].min() > with_zone[zones == "TZ"].max()
    assert np.isfinite(with_zone[0])


def test_contributions_add_up_to_the_log_odds_without_scoring_again(cohort, monkeypatch):
    model = fit(cohort, small(kinds="statistics"))
    features, head = extract(model, cohort), model.recipe().head
    forest = Forest(*(model.head[name] for name in Forest._fields))
    logits = logit(probabilities(forest, features.values.reshape(-1, 10))).reshape(len(cohort), -1)
    monkeypatch.delattr(boosting, "probabilities")
    added = head.contributions(model.head, features, ["t2.statistics", "adc"])
    np.testing.assert_allclose(sum(added.values()), logits.mean(1) - logits.mean(), atol=1e-5)
    released = head.contributions(forest._asdict(), features, ["t2", "adc"])
    assert np.ptp(sum(released.values()) - logits.mean(1)) < 1e-5
