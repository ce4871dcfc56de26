"""Outlines in image files: label images, and 3D Slicer's segmentations."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from pca_jax.data.images import ImageFile
from pca_jax.data.images.channels import Channels
from pca_jax.data.images.common import reading
from pca_jax.data.places.segments import Segment, Segmentation, boxed
from pca_jax.data.volume import Volume
from pca_jax.errors import InputError

MAX_LABELS = 100


def read_mask(path: Path, nifti_transform: str) -> Segmentation:
    """A mask's labels, or the segments that its header lists."""
    file = ImageFile(path, nifti_transform)
    whole = file.read_whole()
    if "Segment0_ID" in whole.fields:
        return Segmentation(path, _slicer_segments(file, whole), whole.affine)
    if (count := whole.values.shape[3]) > 1:
        raise InputError(
            f"the mask {path} holds {count} volumes. Save it as one volume, with 0 outside and one "
            "whole number for each lesion."
        )
    mask = file.volume(whole)
    values = np.nan_to_num(mask.voxels)
    labels = np.unique(values[values != 0])
    if len(labels) > MAX_LABELS or np.abs(labels - np.rint(labels)).max(initial=0) > 1e-3:
        raise InputError(
            f"the mask {path} holds {len(labels):,} values from {labels[0]:g} to {labels[-1]:g}. "
            "Save it with 0 outside and one whole number for each lesion."
        )
    numbers = sorted(set(np.rint(labels).astype(int).tolist()) - {0})
    segments = [Segment(number, "", partial(_label, mask, number)) for number in numbers]
    return Segmentation(path, segments, mask.affine)


def has_no_geometry(affine: np.ndarray) -> bool:
    """Whether an image starts at the origin and runs along the axes, as libraries default to."""
    return np.count_nonzero(affine[:3]) == np.count_nonzero(np.diag(affine)[:3])


def _label(mask: Volume, value: int) -> Volume:
    return boxed(np.rint(mask.voxels) == value, mask.affine)


def _slicer_segments(file: ImageFile, whole: Channels) -> list[Segment]:
    """Segments that overlap lie in separate layers, and may share a label value."""
    fields = whole.fields
    found = range(sum(bool(re.fullmatch(r"Segment\d+_ID", key)) for key in fields))
    with reading(file.path):
        # Before Slicer 4.11, each segment had a layer of its own and the value 1.
        values = [int(fields.get(f"Segment{n}_LabelValue", 1)) for n in found]
        own_layers = found if whole.values.shape[3] > 1 else [0] * len(found)
        layers = [int(fields.get(f"Segment{n}_Layer", own_layers[n])) for n in found]
    numbers = values if len(set(values)) == len(values) else [n + 1 for n in found]

    def read(n: int) -> Volume:
        return _label(file.volume(whole, layers[n]), values[n])

    return [
        Segment(numbers[n], fields.get(f"Segment{n}_Name", ""), partial(read, n)) for n in found
    ]
