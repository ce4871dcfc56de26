"""Finding the slices in folders of any layout, from as few headers as is safe."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pca_jax.data.images.apart import call_apart
from pca_jax.data.images.common import reading
from pca_jax.data.images.dicom.frames import Frame, read_frames
from pca_jax.data.images.dicom.roles import is_diffusion
from pca_jax.errors import InputError
from pca_jax.parallel import map_streams

FILES_PER_PROBE = 12  # fewer than a scan has slices
MANY_FILES = 500
FOLDERS_PER_JOB = 50  # few enough for the cores to finish together


@dataclass
class Folder:
    path: Path
    files: list[str]
    has_subfolders: bool
    frames: list[Frame] = field(default_factory=list)
    patients: set[str] = field(default_factory=set)
    damage: list[str] = field(default_factory=list)
    is_whole: bool = False  # every file was read

    @property
    def key(self) -> tuple[Path, tuple[str, ...]]:
        return self.path, tuple(self.files)


def walk(root: Path) -> Iterator[Folder]:
    """Every folder that holds files, through links, leaving out hidden names."""
    seen = set()
    for path, folders, files in os.walk(root, followlinks=True):
        real = os.path.realpath(path)
        folders[:] = [] if real in seen else sorted(_visible(folders))
        if real not in seen and files:
            yield Folder(Path(path), sorted(_visible(files)), bool(folders))
        seen.add(real)


def scan(
    folder: Folder,
    roles: Collection[str] | None,
    with_headers: bool = False,
    passed_over: set[tuple[str, str, int]] | None = None,
) -> Folder:
    """Read the folder's headers, unless a sample shows one series that cannot have a role.

    Args:
        folder: Where the frames, the patients and the messages about damaged files are put.
        roles: The modalities that are looked for, or None to read every file.
        with_headers: Whether each frame keeps its whole header.
        passed_over: What other folders without a role were like. A dynamic series is often dozens
            of such folders, and one header is enough to know another.
    """
    passed_over = set() if passed_over is None else passed_over
    read: dict[str, list[Frame]] = {}

    def frames_of(names: Iterable[str]) -> list[Frame]:
        for name in (name for name in names if name not in read):
            read[name] = []
            try:
                with reading(path := folder.path / name):
                    read[name] = read_frames(path, with_headers)
            except InputError as error:
                folder.damage.append(str(error))
        return [frame for name in sorted(read) for frame in read[name]]

    # In order of size, each series' files lie together whatever their names.
    files = sorted(folder.files, key=lambda name: _size(f"{folder.path}/{name}"))
    sample = frames_of(files[:1])
    like = {(f.series.patient, f.series.name, len(files)) for f in sample if not f.role}
    if like.isdisjoint(passed_over):
        sample = frames_of(files[::FILES_PER_PROBE][:-1] + files[-1:])
    is_one_series = len({frame.series.key for frame in sample}) == 1
    is_plain = all(len(frames) == 1 for frames in read.values())
    if roles is None or not (is_one_series and is_plain) or _may_have(sample, roles):
        folder.frames, folder.is_whole = frames_of(folder.files), True
    elif all(frame.is_in_wrong_plane for frame in sample):
        folder.frames = sample  # enough to say why the series is not used
    else:
        passed_over |= {one for one in like if one[1]}
    folder.patients = {frame.series.patient for frame in folder.frames or sample}
    return folder


def scan_each(folders: Sequence[Folder], roles: Collection[str] | None) -> list[Folder]:
    """`scan` for several folders. pydicom holds the GIL, so a long job runs in a child process."""
    if sum(len(folder.files) for folder in folders) < MANY_FILES:
        return _scan_here(folders, roles)
    return call_apart(_scan_here, folders, roles)[0]


def scan_on_all_cores(folders: Sequence[Folder], roles: Collection[str]) -> list[Folder]:
    parts = [folders[at : at + FOLDERS_PER_JOB] for at in range(0, len(folders), FOLDERS_PER_JOB)]
    scanned = map_streams(lambda part: scan_each(part, roles), parts, "Finding series")
    return [folder for part in scanned for folder in part]


def _scan_here(folders: Sequence[Folder], roles: Collection[str] | None) -> list[Folder]:
    passed_over: set[tuple[str, str, int]] = set()
    return [scan(folder, roles, passed_over=passed_over) for folder in folders]


def _may_have(sample: list[Frame], roles: Collection[str]) -> bool:
    """A map can lie among its diffusion images, so either one is a reason to look for both."""
    found = {frame.role for frame in sample if not frame.is_in_wrong_plane}
    return not found.isdisjoint(roles) or all(
        any(map(is_diffusion, some)) for some in (found, roles)
    )


def _size(path: str) -> int:
    try:
        return os.stat(path).st_size  # noqa: PTH116 (a Path for each of 200,000 files is slow)
    except OSError:
        return 0


def _visible(names: list[str]) -> list[str]:
    return [name for name in names if not name.startswith(".")]
