"""Files as other programs write them. ITK, nibabel and pydicom are the independent side."""

import csv

import nibabel
import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from experiments.benchmarks.download import slice_dataset, write_series, write_with_itk
from pca_jax.data.loading import load_cohort
from pca_jax.data.volume import Volume
from pca_jax.errors import InputError
from pca_jax.recipes.synergy.cubes import cube_statistics
from pca_jax.recipes.synergy.settings import ViewSettings
from pca_jax.settings import CohortSettings, Settings

CENTRE = (12.3, -20.6, 31.2)
AT_CENTRE = dict(zip(("x_lps", "y_lps", "z_lps"), CENTRE, strict=True))
FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])


def scan(seed=0, level=1000, shape=(20, 16, 7), spacing=(1.5, 2, 3), tilt=(20, 5, -8), at=CENTRE):
    """Random whole numbers around `level`, on an oblique grid centred on `at`."""
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xyz", tilt, degrees=True).as_matrix() * spacing
    affine[:3, 3] = at - affine[:3, :3] @ (np.array(shape) / 2 - 0.3)
    voxels = np.random.default_rng(seed).integers(500, 1500, shape) * (level / 1000)
    return Volume(voxels.astype(np.float32), affine)


def reoriented(volume, order, flips):
    image = nibabel.Nifti1Image(volume.voxels, volume.affine)
    image = image.as_reoriented(np.column_stack([order, flips]))
    return Volume(np.asarray(image.dataobj), image.affine)


def save(path, volume, **header):
    """Write the format that the suffix names, or a DICOM series if there is none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if ".nii" in path.name:
        nibabel.save(nibabel.Nifti1Image(volume.voxels, FLIP @ volume.affine), path)
    elif path.suffix:
        write_with_itk(path, volume)
    else:
        save_series(path, volume, **header)
    return path


def save_series(folder, volume, private=(), **header):
    dataset = slice_dataset(volume, **header)
    for element in private:
        dataset.add_new(*element)
    return write_series(folder, volume, dataset)


def save_table(folder, *rows, name="table.csv"):
    columns = list(dict.fromkeys(column for row in rows for column in row))
    with (folder / name).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(rows)
    return folder / name


def patient_row(folder, number, levels=(("t2", 300),), **cells):
    """A row for a new patient, whose images are written too."""
    row = {"patient": f"p{number}", "lesion": 1, "label": number % 2, **AT_CENTRE}
    for index, (modality, level) in enumerate(levels):
        row[modality] = f"p{number}/{modality}.nii"
        save(folder / row[modality], scan(10 * number + index, level))
    return row | cells


def load(data, modalities=(), **cohort):
    return load_cohort(data, Settings(modalities=modalities, cohort=CohortSettings(**cohort)))


def refusal(data, modalities=(), **cohort):
    with pytest.raises(InputError) as caught:
        load(data, modalities, **cohort)
    return str(caught.value)


def assert_same_volume(actual, expected):
    np.testing.assert_array_equal(actual.voxels, expected.voxels)
    np.testing.assert_allclose(actual.affine, expected.affine, atol=1e-4)


def sampled(crop):
    """A crop at fixed places around the lesion, as a recipe would see it."""
    places = np.random.default_rng(0).uniform(-20, 20, (500, 3))
    index = (places - crop.origin_mm) / crop.spacing_mm
    return ndimage.map_coordinates(crop.voxels, index.T, order=1, mode="nearest")


def assert_same_cohort(actual, expected, tolerance=1e-3):
    assert actual.modalities == expected.modalities
    assert actual.excluded == expected.excluded
    for one, other in zip(actual.lesions, expected.lesions, strict=True):
        for name in ("patient", "lesion", "label", "covariates", "size_mm", "scans"):
            assert getattr(one, name) == getattr(other, name)
        assert one.centre_lps == pytest.approx(other.centre_lps)
        for modality, crop in other.crops.items():
            values = sampled(crop)
            np.testing.assert_allclose(
                sampled(one.crops[modality]), values, atol=tolerance * values.max()
            )
            own, expected_statistics = (
                cube_statistics(ViewSettings(), each) for each in (one.crops[modality], crop)
            )
            np.testing.assert_allclose(own, expected_statistics, atol=tolerance * values.max())
