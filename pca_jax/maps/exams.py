"""Grouping lesions into exams, and finding what each exam's maps can be made from."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pca_jax.data.images import ImageFile, format_of
from pca_jax.data.images.channels import channel_index
from pca_jax.data.images.common import Unusable
from pca_jax.data.images.dicom.choice import of_exam
from pca_jax.data.images.dicom.frames import Series
from pca_jax.data.images.dicom.grouping import all_stacks, stacks_in
from pca_jax.data.images.dicom.search import Folder, scan, walk
from pca_jax.data.images.dicom.stack import Stack
from pca_jax.data.listing import Entry, Source
from pca_jax.data.volume import Point
from pca_jax.errors import InputError
from pca_jax.file_names import file_stems
from pca_jax.maps.acquisition import Absent, grouped

COMPUTABLE = ("adc", "dwi", "ktrans")
COLUMNS = ("dce", "dce_times", "diffusion", "b_values", "dicom")
LOWEST_COHORT_B, USUAL_B = 1000.0, 1400.0


@dataclass(frozen=True)
class Exam:
    """The lesions that share all of their acquired series."""

    name: str  # of its folder
    entries: list[Entry]

    @property
    def first(self) -> Entry:
        return self.entries[0]

    @property
    def centres(self) -> list[Point]:
        return [entry.centre_lps for entry in self.entries if entry.centre_lps]

    def paths(self) -> list[Path]:
        """The files and folders that its maps can depend on."""
        named = [self.first.cells.get(column, "") for column in COLUMNS]
        own = [self.first.images[name].path for name in ("dwi", "adc") if name in self.first.images]
        return [*(Path(cell) for cell in named if Path(cell).is_absolute()), *own]

    def stamps(self) -> list[tuple[str, int, int]]:
        """The name, size and time of each of those files, to tell when one has changed."""
        folders = [folder for path in self.paths() if path.is_dir() for folder in walk(path)]
        folders += [one for path in self.first.dicom_folders for one in _listed(path)]
        files = [folder.path / name for folder in folders for name in folder.files]
        for path in (path for path in self.paths() if not path.is_dir()):
            # Also a header's data file and a .bval file, or the other slices of a DICOM series.
            start = path.name.split(".")[0] if format_of(path.name) else ""
            beside = (
                folder.path / name for folder in _listed(path.parent) for name in folder.files
            )
            files += [one for one in beside if one.name.startswith(start) and _is_input(one)]
        stamps = []
        for file in files:
            with suppress(OSError):
                stamps.append((str(file), (stat := file.stat()).st_size, stat.st_mtime_ns))
        return stamps


class OwnDwi(NamedTuple):
    """What an exam's column `dwi` holds."""

    is_image: bool = False  # one volume, which every command can read
    b_value: float | None = None
    is_series: bool = False  # a 4-D file


class Sources:
    """Finds an exam's series, and reads no header twice."""

    def __init__(self, exam: Exam, nifti_transform: str = "") -> None:
        self._exam, self._entry, self._transform = exam, exam.first, nifti_transform
        self._stacks: dict[Path | None, list[Stack]] = {}

    def find(
        self, column: str, choose: Callable[[Sequence[Stack], Sequence[Point]], list[Stack]]
    ) -> ImageFile | list[Stack]:
        """What the column names, or else what `choose` finds among the exam's DICOM series."""
        if cell := self._entry.cells.get(column):
            if not (path := Path(cell)).is_absolute() or not path.exists():
                raise InputError(
                    f"Its {column}, {cell}, does not exist. Paths are relative to the table."
                )
            if format_of(path.name) and not path.is_dir():
                return ImageFile(path, self._transform)
            return self._choose(self._under(path), choose, is_named=True)
        dwi = self._entry.images.get("dwi") if column == "diffusion" else None
        if isinstance(dwi, ImageFile) and own_dwi(self._entry).is_series:
            return dwi
        if cell := self._entry.cells.get("dicom"):
            return self._choose(self._under(Path(cell)), choose, is_named=False)
        if self._entry.dicom_folders:
            return self._choose(self._under(None), choose, is_named=False)
        if isinstance(dwi, Stack):
            return self._choose(self._under(dwi.path), choose, is_named=True)
        raise Absent(f"The table names no series for it, in a column {column} or dicom.")

    def _under(self, path: Path | None) -> list[Stack]:
        if path in self._stacks:
            return self._stacks[path]
        if path is None:
            folders = (one for own in self._entry.dicom_folders for one in _listed(own))
            stacks = stacks_in(scan(folder, None, with_headers=True) for folder in folders)
        else:
            stacks = all_stacks(path)
        return self._stacks.setdefault(path, stacks)

    def _choose(self, stacks: list[Stack], choose: Callable, is_named: bool) -> list[Stack]:
        """A map must come from the exam of the lesion's other images, unless the table says not."""
        centres, own = self._exam.centres, _series_of(self._entry)
        if own is not None:
            same_day = [
                s
                for s in stacks
                if (s.series.patient, s.series.study_date) == (own.patient, own.study_date)
            ]
            with suppress(Absent):
                return choose([s for s in same_day if s.series.exam == own.exam], centres)
            if not is_named:
                # Another study of that day with images of its own is a repeat, not the same exam.
                repeats = {s.series.exam for s in same_day if s.role == "t2"}
                return choose([s for s in same_day if s.series.exam not in repeats], centres)
        stacks = of_exam(stacks, self._entry)
        if len({(s.series.patient, s.series.study_date) for s in stacks}) > 1:
            raise InputError(
                "Its DICOM folder holds several exams. Give each patient a folder of their own, "
                "and say which exam is meant in a column study_date."
            )
        return choose(stacks, centres)


def exams_in(entries: Sequence[Entry]) -> list[Exam]:
    def identity(entry: Entry) -> tuple:
        series = _series_of(entry)
        own = [entry.images.get(name) for name in COMPUTABLE]
        return (
            entry.patient,
            entry.study_date,
            series and series.exam,
            *(entry.cells.get(column) for column in COLUMNS),
            *(source and (source.path, getattr(source, "channel", "")) for source in own),
        )

    groups, names = list(grouped(entries, identity)), []
    seen: Counter[tuple[str, str]] = Counter()
    for first, *_ in groups:
        seen[day := (first.patient, first.study_date)] += 1
        names.append((*day, str(seen[day]) if seen[day] > 1 else ""))
    stems = file_stems(names)
    return [Exam(stems[name], own) for name, own in zip(names, groups, strict=True)]


def own_dwi(entry: Entry) -> OwnDwi:
    source: Source | None = entry.images.get("dwi")
    if not isinstance(source, ImageFile):
        return OwnDwi(source is not None, getattr(source, "b_value", None))
    try:
        whole = source.read_whole()
    except InputError:  # the commands that read it will say why
        return OwnDwi(is_image=True)
    is_series = whole.values.shape[3] > 1
    try:
        index = channel_index(whole, source.channel, "dwi")
    except Unusable:
        return OwnDwi(is_series=is_series)
    return OwnDwi(True, whole.b_values[index] if whole.b_values else None, is_series)


def cohort_b_value(own: Sequence[OwnDwi]) -> float:
    """The commonest high b-value, so that as few images as possible are replaced."""
    counts = Counter(one.b_value for one in own if one.b_value and one.b_value >= LOWEST_COHORT_B)
    return max(counts, key=lambda b: (counts[b], b), default=USUAL_B)


def to_compute(entry: Entry, dwi: OwnDwi, b_value: float) -> tuple[str, ...]:
    """The maps that an exam lacks. A DWI at another b-value than the cohort's is lacking too."""
    lacks = {name: name not in entry.images for name in COMPUTABLE}
    lacks["dwi"] = not dwi.is_image or dwi.b_value not in (None, b_value)
    return tuple(name for name in COMPUTABLE if lacks[name])


def _series_of(entry: Entry) -> Series | None:
    stacks = (entry.images.get(name) for name in ("t2", *COMPUTABLE))
    return next((stack.series for stack in stacks if isinstance(stack, Stack)), None)


def _listed(path: Path) -> list[Folder]:
    """The folder's own files, without those of its subfolders."""
    first = next(walk(path), None)
    return [first] if first and first.path == path else []


def _is_input(path: Path) -> bool:
    """Not the table or a page, which may lie beside the images and change while they do not."""
    return path.suffix.lower() not in (".csv", ".xlsx", ".html", ".flags")
