"""Image files. Each format's library is imported only when such a file is met."""

import importlib
from dataclasses import dataclass
from pathlib import Path

from pca_jax.data.images.channels import Channels, channel_index
from pca_jax.data.images.common import make_volume, reading
from pca_jax.data.volume import Volume

READERS = {
    ".nii": "nifti",
    ".nii.gz": "nifti",
    ".mha": "metaimage",
    ".mhd": "metaimage",
    ".nrrd": "nrrd",
    ".nhdr": "nrrd",
}


def format_of(name: str) -> str | None:
    return next((kind for suffix, kind in READERS.items() if name.lower().endswith(suffix)), None)


@dataclass(frozen=True)
class ImageFile:
    path: Path
    nifti_transform: str = ""
    channel: str = ""  # which volume of a 4-D file is meant: a number from 0, or such as b=1400
    modality: str = ""  # the table's column, if it is read as one

    def read(self) -> Volume:
        return self.volume(self.read_whole())

    def read_whole(self) -> Channels:
        """Every volume of the file, as it is stored."""
        kind = format_of(self.path.name)
        reader = importlib.import_module(f"{__name__}.{kind}")
        options = {"trusted": self.nifti_transform} if kind == "nifti" else {}
        with reading(self.path):
            return reader.read(self.path, **options)

    def volume(self, whole: Channels, index: int | None = None) -> Volume:
        """One checked volume of what `read_whole` gave: the named one, unless there is an index."""
        with reading(self.path):
            if index is None:
                index = channel_index(whole, self.channel, self.modality)
            return make_volume(whole.values[..., index], whole.affine, whole.notes)
