"""Following a table's cells to the images that they name."""

from collections.abc import Sequence
from pathlib import Path

from pca_jax.data.images import ImageFile, format_of
from pca_jax.data.images.dicom.choice import compare_series
from pca_jax.data.images.dicom.finder import Finder
from pca_jax.data.images.dicom.roles import ROLES
from pca_jax.data.listing import Entry
from pca_jax.data.tables import cells
from pca_jax.data.tables.columns import CHANNEL_SUFFIX
from pca_jax.settings import CohortSettings


class References:
    """Serves one patient's rows, which often name the same files."""

    def __init__(self, folder: Path, modalities: Sequence[str], settings: CohortSettings) -> None:
        self._folder, self._modalities, self._settings = folder, modalities, settings
        self._finder = Finder(modalities)

    def attach_images(self, entry: Entry, row: dict[str, str], columns: Sequence[str]) -> None:
        for modality in dict.fromkeys([*columns, *self._modalities]):
            with entry.collecting_problems():
                self._attach(entry, modality, row)
        compare_series(entry)

    def _attach(self, entry: Entry, modality: str, row: dict[str, str]) -> None:
        cell, patient_folder = row.get(modality, ""), row.get("dicom", "")
        channel = row.get(modality + CHANNEL_SUFFIX, "")
        channel = "" if cells.is_blank(channel) else channel
        stack = None
        if cells.is_blank(cell):
            if (
                modality in ROLES
                and modality in self._modalities
                and not cells.is_blank(patient_folder)
            ):
                path = cells.path_in(self._folder, patient_folder)
                stack = self._finder.in_patient_folder(path, modality, entry, channel)
        elif modality not in self._modalities:  # never opened, but kept for the resolved table
            entry.images[modality] = ImageFile(self._folder.resolve() / cell.replace("\\", "/"))
        elif format_of(cell) and not (path := cells.path_in(self._folder, cell)).is_dir():
            entry.images[modality] = ImageFile(
                path, self._settings.nifti_transform, channel, modality
            )
        else:
            stack = self._finder.named(cells.path_in(self._folder, cell), modality, entry, channel)
        if stack:
            entry.images[modality] = stack
