"""From what was read of a lesion to the lesion that recipes see."""

import hashlib
import itertools
from collections.abc import Sequence

import numpy as np

from pca_jax.data.cohort import Lesion
from pca_jax.data.crop import Crop, cut_crop
from pca_jax.data.listing import Entry
from pca_jax.data.survey import Reading
from pca_jax.data.tables import cells
from pca_jax.data.tables.covariates import cell
from pca_jax.data.volume import Point, Volume
from pca_jax.modalities import PHYSICAL

OUTLINE_BORDER = 2  # voxels
IDENTIFYING = 20  # values that go into a row's fingerprint
NOWHERE = (0.0, 0.0, 0.0)  # the centre of a lesion in a table without images


def lesion_of(reading: Reading, modalities: tuple[str, ...], columns: Sequence[str]) -> Lesion:
    """Normalise a reading's crops, in place. `columns` are the covariates that are in use."""
    entry = reading.entry
    centre = entry.centre_lps or NOWHERE
    axes = np.eye(3) if reading.axes is None else reading.axes
    for modality, crop in reading.crops.items():
        divisor = reading.levels[modality]
        if modality in PHYSICAL:
            divisor = PHYSICAL[modality].unit / entry.units[modality]
        np.divide(crop.voxels, divisor, out=crop.voxels)
    scans = {name: reading.scans[name] for name in modalities if name in reading.scans}
    return Lesion(
        patient=entry.patient,
        lesion=entry.lesion,
        centre_lps=centre,
        crops={name: reading.crops[name] for name in modalities if name in reading.crops},
        scans=scans if modalities else {"table": _fingerprint(entry, columns)},
        missing={name: reading.missing[name] for name in modalities if name in reading.missing},
        flags=tuple(entry.flags),
        axes=axes,
        outline=_outline_crop(entry.outline, centre, axes) if entry.outline else None,
        label=entry.label,
        size_mm=entry.size_mm,
        covariates=entry.covariates,
    )


def _fingerprint(entry: Entry, columns: Sequence[str]) -> str:
    """By this a model knows the rows that it was trained on, even if they are saved again."""
    texts = list(itertools.islice(filter(None, (cell(entry, one) for one in columns)), IDENTIFYING))
    values = [f"{cells.number(t, ''):.5g}" if cells.is_number(t) else t for t in texts]
    if len(set(values)) < IDENTIFYING / 2:  # two people can share a few values
        values.append(entry.patient)
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]


def _outline_crop(outline: Volume, centre_lps: Point, axes: np.ndarray) -> Crop:
    """The whole outline within a border of zeros, so that repeating its edge adds nothing."""
    affine = outline.affine.copy()
    affine[:3, 3] = outline.grid.to_world(np.full(3, -OUTLINE_BORDER))
    padded = Volume(np.pad(outline.voxels.astype(np.float32), OUTLINE_BORDER), affine)
    inside_mm = (outline.grid.to_world(np.argwhere(outline.voxels)) - centre_lps) @ axes
    reach_mm = np.abs(inside_mm).max() + OUTLINE_BORDER * outline.spacing_mm.max()
    crop = cut_crop(padded, centre_lps, axes, reach_mm)
    is_inside = crop.voxels >= min(0.5, crop.voxels.max())  # interpolation can thin a tiny one
    return crop._replace(voxels=is_inside.astype(np.float32), exists=np.ones_like(is_inside))
