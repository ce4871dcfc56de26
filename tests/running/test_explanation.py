from dataclasses import replace

import numpy as np
import pytest

from pca_jax import fit, override, predict
from pca_jax.running.explanation import score_map
from tests.runs import small


def test_a_map_of_views_averages_to_the_lesions_score(small_model, phantom):
    alone = phantom.take([3])
    scores = score_map(small_model, small_model.recipe(), alone)
    assert scores.shape == (2, 2)
    assert scores.mean() == pytest.approx(predict(small_model, alone).table["score"][0])


@pytest.mark.parametrize("recipe", ["squares", "synergy"])
def test_a_map_is_highest_on_the_side_where_adc_is_low(recipe, phantom):
    settings = small(recipe=recipe, modalities="adc", kinds="statistics", views__shifts_mm="-5,5")
    settings = override(settings, {"views.cube_sides_mm": "6,8", "views.cnn_sides_mm": "6,8"})
    model, lesion = fit(phantom, settings), phantom.lesions[0]
    crop = lesion.crops["adc"]
    dark = (crop.positions_mm(0)[:, None, None] > 0) & (crop.positions_mm(1)[:, None] < 0)
    voxels = np.where(dark, 0.6, 1.6) * np.ones_like(crop.voxels)
    alone = replace(
        phantom, lesions=(replace(lesion, crops={"adc": crop._replace(voxels=voxels)}),)
    )
    scores = score_map(model, model.recipe(), alone)
    assert scores[-1, 0] > max(scores[0, 0], scores[0, -1], scores[-1, -1])


def test_a_feature_that_no_tree_reads_drives_nothing(phantom):
    model = fit(phantom, small(kinds="statistics", boosting__trees=1, boosting__depth=1))
    drivers = predict(model, phantom).table.filter(like="from.")
    read = model.columns[model.head["columns"][0, 1]].rpartition(".")[0]
    assert list(drivers.columns[drivers.abs().max() > 0]) == [f"from.{read}"]
