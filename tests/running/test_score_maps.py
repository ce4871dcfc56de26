from dataclasses import replace

import numpy as np
import pytest

from pca_jax import fit, override, predict
from pca_jax.running import score_maps as module
from pca_jax.running.method import Method
from pca_jax.running.score_maps import map_scores, score_maps
from tests.runs import small


def test_a_map_of_views_averages_to_the_score_and_measures_nothing(
    small_model, phantom, monkeypatch
):
    scoring = predict(small_model, phantom.take([3, 5, 6]).without_labels()).scoring
    afresh = map_scores(small_model, scoring.method, scoring.cohort)
    monkeypatch.setattr(module, "moved_features", None)
    maps = score_maps(small_model, scoring, np.inf)
    for row, score in enumerate(scoring.scores):
        assert maps[row].positions_mm(0).tolist() == [-2, 2]
        assert maps[row].voxels.mean() == pytest.approx(score)
        np.testing.assert_allclose(maps[row].voxels, afresh[row].voxels, atol=1e-6)


@pytest.mark.parametrize(
    ("recipe", "shifts"), [("squares", "-5,5"), ("synergy", "-5,5"), ("synergy", "5,-5,3")]
)
def test_a_map_is_highest_on_the_side_where_adc_is_low(recipe, shifts, phantom):
    settings = small(recipe=recipe, modalities="adc", kinds="statistics", views__shifts_mm=shifts)
    settings = override(settings, {"views.cube_sides_mm": "6,8", "views.cnn_sides_mm": "6,8"})
    model, lesion = fit(phantom, settings), phantom.lesions[0]
    crop = lesion.crops["adc"]
    dark = (crop.positions_mm(0)[:, None, None] > 0) & (crop.positions_mm(1)[:, None] < 0)
    voxels = np.where(dark, 0.6, 1.6) * np.ones_like(crop.voxels)
    alone = replace(
        phantom, lesions=(replace(lesion, crops={"adc": crop._replace(voxels=voxels)}),)
    )
    (found,) = map_scores(model, Method.of(model.settings), alone)
    scores = found.voxels[..., 0]
    assert found.positions_mm(0)[-1] == pytest.approx(-found.positions_mm(0)[0])
    assert scores[-1, 0] > max(scores[0, 0], scores[0, -1], scores[-1, -1])


def test_the_highest_scores_are_mapped_while_there_is_time(small_model, phantom, monkeypatch):
    scoring = predict(small_model, phantom.without_labels()).scoring
    assert not score_maps(small_model, scoring, 0)
    monkeypatch.setattr(module, "monotonic", iter(range(100)).__next__)
    mapped = list(score_maps(small_model, scoring, 2.5))
    assert scoring.scores[mapped].tolist() == sorted(scoring.scores, reverse=True)[:3]
