import nibabel
import numpy as np
import pandas as pd
import pytest

from pca_jax import cohort_from_arrays
from pca_jax.errors import InputError
from tests.data.writers import assert_same_cohort, load, patient_row, save_table

LEVELS = (("t2", 300), ("adc", 1200))


def test_volumes_give_the_cohort_of_their_files(tmp_path):
    path = save_table(tmp_path, *(patient_row(tmp_path, n, LEVELS, zone="pz") for n in range(2)))
    table = pd.read_csv(path)
    files = {name: [nibabel.load(tmp_path / p) for p in table.pop(name)] for name, _ in LEVELS}
    cohort = cohort_from_arrays(
        {name: [one.get_fdata() for one in some] for name, some in files.items()},
        table,
        affines_ras={name: [one.affine for one in some] for name, some in files.items()},
    )
    assert_same_cohort(cohort, load(path), tolerance=1e-6)


def test_patches_are_centred_and_normalised():
    patches = np.random.default_rng(0).uniform(500, 1500, (2, 2, 9, 7, 3))
    cohort = cohort_from_arrays(
        {"T2": patches[0], "adc": patches[1, ..., 0]},
        {"patient": ["a", "a"], "label": [1, 0]},
        spacing_mm={"T2": (0.5, 0.5, 3), "adc": (2, 2, 3)},
    )
    t2, adc = cohort.lesions[1].crops.values()
    np.testing.assert_allclose(t2.voxels, patches[0, 1] / np.median(patches[0, 1]), rtol=1e-5)
    np.testing.assert_allclose(adc.voxels, patches[1, 1, ..., :1] / 1000, rtol=1e-5)
    np.testing.assert_allclose([t2.origin_mm, adc.origin_mm], [[-2, -1.5, -3], [-8, -6, 0]])


@pytest.mark.parametrize(
    ("arrays", "geometry", "message"),
    [
        (np.ones((1, 4, 4)), {}, "exactly one of"),
        (np.ones((2, 4, 4)), {"spacing_mm": (1, 1, 1)}, "2 t2 arrays for 1 rows"),
        (np.ones((1, 4, 4)), {"spacing_mm": (1, 1)}, "need one spacing"),
        (np.ones((1, 4)), {"spacing_mm": (1, 1, 1)}, "two or three axes"),
        (np.ones((1, 4, 4)), {"affines_lps": np.zeros((4, 4))}, "no valid orientation"),
    ],
)
def test_mistakes_are_named(arrays, geometry, message):
    with pytest.raises(InputError, match=message):
        cohort_from_arrays({"t2": arrays}, {"patient": ["a"]}, **geometry)
