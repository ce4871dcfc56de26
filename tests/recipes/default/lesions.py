"""Small cohorts with known content, built without files."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from pca_jax import Cohort, Crop, Features, Lesion

COLUMNS = ("adc.pooled.value", "ktrans.pooled.value", "t2.pooled.value")
AXIS_MM = np.arange(-14.0, 15, 2)


def crop_of(voxels):
    """One slice of 15 x 15 voxels, 2 mm apart, around the mark."""
    voxels = np.float32(voxels)[..., None]
    return Crop(voxels, np.isfinite(voxels), np.array([-14.0, -14, 0]), np.array([2.0, 2, 3]))


def spot(x_mm, y_mm=0.0):
    return np.exp(-((AXIS_MM[:, None] - x_mm) ** 2 + (AXIS_MM - y_mm) ** 2) / 18)


def cohort_of(labels, prefix="p", **crops):
    lesions = (
        Lesion(
            patient=f"{prefix}{row}",
            lesion="1",
            centre_lps=(0.0, 0.0, 0.0),
            crops={name: one[row] for name, one in crops.items()},
            scans={"adc": f"{prefix}{row}"},
            label=int(label),
        )
        for row, label in enumerate(labels)
    )
    return Cohort(lesions=tuple(lesions), modalities=tuple(crops), reach_mm=21.0, source="made up")


def scanned(seed, count=80, astray_mm=0.0, prevalence=0.4, prefix="p"):
    """Cancers are darker in ADC and brighter in Ktrans, that far from their marks."""
    rng = np.random.default_rng(seed)
    labels = rng.random(count) < prevalence
    angles = rng.uniform(0, 2 * np.pi, count)
    spots = np.array([spot(astray_mm * np.cos(one), astray_mm * np.sin(one)) for one in angles])
    depths = rng.normal(0.3 + 0.3 * labels, 0.15, (2, count))[..., None, None] * spots
    adc, ktrans = np.array([1.4 - depths[0], 0.3 + depths[1]]) + rng.normal(0, 0.03, depths.shape)
    return cohort_of(labels, prefix, adc=[*map(crop_of, adc)], ktrans=[*map(crop_of, ktrans)])


def measured(seed, count, effects=(-1.0, 0.7, -0.25), intercept=-1.0):
    """Features, and labels that follow a logistic model of them."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(count, 3))
    labels = rng.random(count) < expit(values @ effects + intercept)
    return Features(values[:, None], COLUMNS), cohort_of(labels)


def each(cohort, change):
    """With `change(row, lesion)` giving each lesion's new fields."""
    lesions = (replace(one, **change(row, one)) for row, one in enumerate(cohort.lesions))
    return replace(cohort, lesions=tuple(lesions))


def scaled(cohort, modality, factor):
    def change(_, one):
        crop = one.crops[modality]
        return {"crops": {**one.crops, modality: crop._replace(voxels=crop.voxels * factor)}}

    return each(cohort, change)


def only(cohort, modality):
    missing = {name: f"it has no {name}" for name in cohort.modalities if name != modality}
    return each(cohort, lambda _, k: {"crops": {modality: k.crops[modality]}, "missing": missing})
