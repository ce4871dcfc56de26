"""Image files. Each format's library is imported only when such a file is met."""

import importlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np

from pca_jax.data.images.channels import Channels, channel_index, parse_channel
from pca_jax.data.images.common import Unusable, is_axial, make_volume, reading, unfit_message
from pca_jax.data.volume import Volume
from pca_jax.errors import InputError
from pca_jax.modalities import modality_of

READERS = {
    ".nii": "nifti",
    ".nii.gz": "nifti",
    ".mha": "metaimage",
    ".mhd": "metaimage",
    ".nrrd": "nrrd",
    ".nhdr": "nrrd",
}
NO_GEOMETRY = "it has 1 mm voxels and starts at 0, 0, 0, so it may have lost its geometry"
THICK_SLICES = 2.5  # times as thick as a pixel is wide


def format_of(name: str) -> str | None:
    return next((kind for suffix, kind in READERS.items() if name.lower().endswith(suffix)), None)


@dataclass(frozen=True)
class ImageFile:
    path: Path
    nifti_transform: str = ""
    channel: str = ""  # which volume of a 4-D file is meant: a number from 0, or such as b=1400
    modality: str = ""  # the table's column, if it is read as one

    @property
    def b_value(self) -> float | None:
        """Of the volume that is meant, if the table or the file says. No voxel is read."""
        is_b_value, number = parse_channel(self.channel) or (False, 0)
        if is_b_value:
            return number
        with suppress(InputError), reading(self.path):  # `read` reports a damaged file
            b_values = self._reader.b_values(self.path)
            if b_values and (self.channel or len(b_values) == 1):
                return b_values[number] if number < len(b_values) else number
        return None

    @property
    def _reader(self) -> ModuleType:
        return importlib.import_module(f"{__name__}.{format_of(self.path.name)}")

    def read(self) -> Volume:
        return self.volume(self.read_whole())

    def read_whole(self) -> Channels:
        """Every volume of the file, as it is stored."""
        options = {"trusted": self.nifti_transform} if format_of(self.path.name) == "nifti" else {}
        with reading(self.path):
            return self._reader.read(self.path, **options)

    def volume(self, whole: Channels, index: int | None = None) -> Volume:
        """One checked volume of what `read_whole` gave: the named one, unless there is an index."""
        with reading(self.path):
            if index is None:
                index = channel_index(whole, self.channel, self.modality)
            is_default = np.array_equal(np.abs(whole.affine), np.eye(4))
            notes = (*whole.notes, *[NO_GEOMETRY] * is_default)
            volume = make_volume(whole.values[..., index], whole.affine, notes)
            _check_plane(volume, self.modality)
        return volume


def _check_plane(volume: Volume, modality: str) -> None:
    """A converted file keeps one sign of the plane that it was acquired in: its thick slices."""
    rule = modality_of(modality).series
    _, in_plane, thick = np.argsort(spacing := volume.spacing_mm)
    is_thick = spacing[thick] >= THICK_SLICES * spacing[in_plane]
    if rule and rule.is_plain_axial and is_thick and not is_axial(volume.affine[:3, thick]):
        raise Unusable(unfit_message(modality, "sagittal or coronal"))
