"""Image files. Each format's library is imported only when such a file is met."""

import importlib
from dataclasses import dataclass
from pathlib import Path

from pca_jax.data.images.common import reading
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

    def read(self) -> Volume:
        kind = format_of(self.path.name)
        reader = importlib.import_module(f"{__name__}.{kind}")
        options = {"trusted": self.nifti_transform} if kind == "nifti" else {}
        with reading(self.path):
            return reader.read(self.path, **options)
