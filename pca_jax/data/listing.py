"""What every kind of input is first turned into: lesions, and where their images are."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from pca_jax.data.volume import Point, Volume
from pca_jax.errors import InputError

MAX_SIZE_MM = 150.0


class Source(Protocol):
    """An image that has not been read yet. Equal sources are read once."""

    @property
    def path(self) -> Path:
        """What a lesion table would say to name this image."""

    def read(self) -> Volume: ...


@dataclass(kw_only=True)
class Entry:
    """One lesion. An entry with problems is kept, so that its other problems are found too."""

    where: str  # the file and row, for messages
    patient: str
    lesion: str
    label: int | None = None
    centre_lps: Point | None = None
    frame: str = ""  # "lps" or "ras", if the table itself gives the centre
    size_mm: float | None = None
    outline: Volume | None = None  # 1 inside the lesion and 0 outside, cut down to its box
    drawn_on: frozenset[str] = frozenset()  # UIDs of the series that the outline names
    mask_label: str = ""  # what names the outline within its file
    study_date: str = ""  # YYYYMMDD, if the row picks one of the patient's exams
    images: dict[str, Source] = field(default_factory=dict)
    dicom_folders: tuple[Path, ...] = ()  # of a download: those that hold the patient's files
    units: dict[str, float] = field(default_factory=dict)  # as the row declares them
    covariates: dict[str, str] = field(default_factory=dict)
    cells: dict[str, str] = field(default_factory=dict)  # that a resolved table must repeat
    notes: list[str] = field(default_factory=list)  # what was chosen
    flags: list[str] = field(default_factory=list)  # what deserves a look
    problems: list[str] = field(default_factory=list)  # what stops every command

    @contextmanager
    def collecting_problems(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.problems.append(str(error))


@dataclass(kw_only=True)
class Listing:
    entries: list[Entry]
    synthetic: bool = False
    has_images: bool = True  # whether the table has columns for them
    has_places: bool = True
    label_column: str = "label"
    features: list[str] = field(default_factory=list)  # covariates that were measured elsewhere
    remarks: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)  # for the top of every page
    problems: list[str] = field(default_factory=list)  # of no single entry

    def by_patient(self) -> dict[str, list[Entry]]:
        groups: dict[str, list[Entry]] = {}
        for entry in self.entries:
            groups.setdefault(entry.patient, []).append(entry)
        return groups

    def all_problems(self) -> list[str]:
        own = [f"{entry.where}: {text}" for entry in self.entries for text in entry.problems]
        return list(dict.fromkeys(self.problems + own))
