import numpy as np
import pytest

from pca_jax.data.volume import Volume
from pca_jax.errors import InputError
from pca_jax.running.scale import levels_in, off_scale
from tests.data.writers import load, patient_row, refusal, save, save_table, scan


def table(folder, modality, levels, **cells):
    rows = [patient_row(folder, n, [(modality, level)], **cells) for n, level in enumerate(levels)]
    return save_table(folder, *rows)


@pytest.mark.parametrize("modality", ["t2", "dwi", "pet"])
@pytest.mark.parametrize("level", [1e-3, 7, 4e4])
def test_arbitrary_gain_is_divided_out(tmp_path, modality, level):
    (crop,) = load(table(tmp_path, modality, [level]), (modality,)).crops(modality)
    np.testing.assert_allclose(crop.voxels, scan().voxels / np.median(scan().voxels), rtol=1e-5)


def test_the_field_of_view_does_not_change_the_gain(tmp_path):
    small = scan(shape=(44, 34, 24))
    affine = small.affine.copy()
    affine[:3, 3] -= affine[:3, :3] @ [20, 20, 20]
    save(tmp_path / "small.nii", small)
    save(tmp_path / "large.nii", Volume(np.pad(small.voxels, 20, constant_values=9000), affine))
    crops = [
        load(save_table(tmp_path, patient_row(tmp_path, 0, t2=name))).crops("t2")[0].voxels
        for name in ("small.nii", "large.nii")
    ]
    np.testing.assert_array_equal(*crops)


@pytest.mark.parametrize(
    ("modality", "level", "declared"),
    [
        ("adc", 1000, {}),
        ("adc", 1, {}),
        ("adc", 1e-3, {}),
        ("adc", 1e-9, {}),
        ("adc", 100, {"adc_unit": 1e-5}),
        ("ktrans", 1, {}),
        ("ktrans", 1000, {"ktrans_unit": 1e-3}),
        ("ktrans", 1 / 60, {"ktrans_unit": 60}),
    ],
)
def test_physical_values_stay_absolute(tmp_path, modality, level, declared):
    crops = load(table(tmp_path, modality, [level, level * 1.5]), **declared).crops(modality)
    np.testing.assert_allclose(crops[0].voxels, scan(0, 1).voxels, rtol=1e-5)
    np.testing.assert_allclose(crops[1].voxels, scan(10, 1.5).voxels, rtol=1e-5)


@pytest.mark.parametrize(
    ("modality", "level", "declared"),
    [("adc", 100, {}), ("adc", 1000, {"adc_unit": 1e-3}), ("ktrans", 300, {})],
)
def test_an_implausible_scale_is_refused(tmp_path, modality, level, declared):
    assert f"--cohort.{modality}_unit" in refusal(
        table(tmp_path, modality, [level, level * 2.2, level]), **declared
    )


@pytest.mark.parametrize(
    ("modality", "levels"), [("adc", [1000, 1.2, 900]), ("ktrans", [0.2, 300, 0.3])]
)
def test_one_image_in_another_unit_is_named(tmp_path, modality, levels):
    message = refusal(table(tmp_path, modality, levels))
    assert message.startswith("table.csv row 3: ") and f"column {modality}_unit" in message


def test_a_failed_fit_around_a_lesion_is_not_taken_for_another_unit(tmp_path):
    path = table(tmp_path, "adc", [1000] * 3)
    failed = scan(shape=(80, 60, 30))
    failed.voxels[18:62, 14:46, 4:26] = 0
    failed.voxels[45, 30, 15] = 3
    save(tmp_path / "p1/adc.nii", failed)
    cohort = load(path)
    assert len(cohort) == 3 and "Lesion 1 of p1 is flagged" in cohort.remarks[-1]


def test_rows_can_declare_their_own_unit(tmp_path):
    rows = [
        patient_row(tmp_path, 0, [("adc", 1200)]),
        patient_row(tmp_path, 1, [("adc", 120)], adc_unit="1e-5"),
    ]
    crops = load(save_table(tmp_path, *rows)).crops("adc")
    assert [crop.voxels.mean() for crop in crops] == pytest.approx([1.2, 1.2], rel=0.03)


def test_a_model_refuses_data_on_another_scale(tmp_path):
    cohort = load(table(tmp_path, "ktrans", [3] * 16))
    assert levels_in(cohort, "ktrans") == pytest.approx(3, rel=0.03)
    off_scale(cohort, {"ktrans": 1.5})
    off_scale(cohort.take([0]), {"ktrans": 0.3})  # one patient may stray further
    with pytest.raises(InputError, match=r"trained on 0\.3 /min.*--cohort\.ktrans_unit"):
        off_scale(cohort, {"ktrans": 0.3})
