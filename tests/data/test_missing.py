import numpy as np
import pytest

from pca_jax.data.cohort import Needs
from pca_jax.data.loading import load_cohort
from pca_jax.settings import Settings
from tests.data.writers import CENTRE, patient_row, save, save_table, scan

ALL = (("t2", 300), ("adc", 1200), ("ktrans", 0.3))
TOLERANT = Needs(allows_missing=True, is_scale_free=True)


def failed_at_the_lesion(level):
    volume = scan(77, level)
    index = np.stack(np.indices(volume.voxels.shape), axis=-1)
    volume.voxels[np.linalg.norm(volume.grid.to_world(index) - CENTRE, axis=-1) < 7] = 0
    return volume


@pytest.fixture
def table(tmp_path):
    rows = [patient_row(tmp_path, number, ALL) for number in range(6)]
    rows[1]["ktrans"] = ""
    save(tmp_path / "p2/adc.nii", scan(21, 1200, at=(12, -20, 90)))
    save(tmp_path / "p3/ktrans.nii", scan(level=0))
    save(tmp_path / "p4/ktrans.nii", failed_at_the_lesion(0.3))
    rows[5]["z_lps"] = 300
    return save_table(tmp_path, *rows)


def test_a_recipe_that_allows_it_keeps_each_lesion_that_has_an_image(table):
    cohort = load_cohort(table, Settings(), TOLERANT)
    assert [list(one.missing) for one in cohort.lesions] == [[], ["ktrans"], ["adc"]] + [
        ["ktrans"]
    ] * 2
    assert [len(one.crops) for one in cohort.lesions] == [3, 2, 2, 2, 3]
    assert [one.patient for one in cohort.excluded] == ["p5"]
    assert repr(cohort) == (
        "Cohort(5 lesions of 5 patients, 2 positive, images: t2 adc ktrans, 1 excluded)"
    )
    assert repr(cohort.lesions[1]).startswith("Lesion('1' of 'p1', label 1, t2 20x16x7, adc")


def test_other_recipes_exclude_them_but_for_a_failed_map(table):
    cohort = load_cohort(table, Settings(), Needs())
    assert list(cohort.patients) == ["p0", "p4"]
    assert "zero or masked" in cohort.lesions[1].missing["ktrans"]


def test_a_model_may_be_given_data_without_one_of_its_images(tmp_path):
    table = save_table(tmp_path, patient_row(tmp_path, 0, [("adc", 1200)]))
    needs = TOLERANT._replace(covariates=("zone",))
    cohort = load_cohort(table, Settings(modalities=("adc", "ktrans")), needs)
    assert cohort.modalities == ("adc", "ktrans") and list(cohort.lesions[0].missing) == ["ktrans"]
    assert "no ktrans images" in cohort.cautions[0]
    assert "No lesion has a value for zone." in cohort.remarks


def test_a_scale_free_recipe_takes_ktrans_on_any_scale(tmp_path):
    levels = [300, 5e4, 0.002]
    rows = [patient_row(tmp_path, n, [("ktrans", level)]) for n, level in enumerate(levels)]
    cohort = load_cohort(save_table(tmp_path, *rows), Settings(), TOLERANT)
    assert [np.median(crop.voxels) for crop in cohort.crops("ktrans")] == pytest.approx(
        levels, rel=0.05
    )


def test_a_renamed_map_can_fail_too_and_keeps_its_level_near_the_lesion(tmp_path):
    row = patient_row(tmp_path, 0, [("ktrans_scaled", 1)])
    save(tmp_path / row["ktrans_scaled"], failed_at_the_lesion(40))
    settings = Settings(modalities=("ktrans_scaled",))
    (lesion,) = load_cohort(save_table(tmp_path, row), settings, Needs()).lesions
    voxels = lesion.crops["ktrans_scaled"].voxels
    assert "ktrans_scaled" in lesion.missing
    assert np.median(voxels[voxels > 0]) == pytest.approx(1)
