"""Finding the series in folders of any layout, from as few headers as is safe."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pca_jax.data.images.apart import call_apart
from pca_jax.data.images.common import reading
from pca_jax.data.images.dicom.frames import Frame, Series, read_frames
from pca_jax.data.images.dicom.roles import DIFFUSION, RULES, is_diffusion
from pca_jax.data.images.dicom.stack import Stack
from pca_jax.errors import InputError
from pca_jax.parallel import map_streams

FILES_PER_PROBE = 12  # fewer than a scan has slices
MANY_FILES = 500
FOLDERS_PER_JOB = 200
SAME_DIRECTION = 0.01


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


def stacks_in(folders: Iterable[Folder]) -> list[Stack]:
    """Split each series by kind, b-value and orientation."""
    folders = list(folders)
    series: dict[tuple[str, str, int], list[Frame]] = {}
    homes: dict[tuple[str, str, int], list[Folder]] = {}
    pure = set()
    for folder, frames in zip(folders, _with_shared_uids(folders), strict=True):
        for frame in frames:
            series.setdefault(frame.series.key, []).append(frame)
        for key in (keys := {frame.series.key for frame in frames}):
            homes.setdefault(key, []).append(folder)
        if len(keys) == 1 and not folder.has_subfolders:
            pure.add(folder.path)
    stacks = []
    for key, frames in series.items():
        path = Path(os.path.commonpath([folder.path for folder in homes[key]]))
        if len(homes[key]) == 1 and path not in pure:
            path = frames[0].pixels.path
        damage = tuple(text for folder in homes[key] for text in folder.damage)
        stacks += [Stack(path, part, role, damage) for role, part in _split(frames)]
    return stacks


def stacks_at(
    path: Path, scanner: Callable[[list[Folder], bool], list[Folder]]
) -> tuple[list[Folder], list[Stack]]:
    """The series under a folder, or the one that a file belongs to, and the folders looked at.

    Args:
        path: A folder or a DICOM file.
        scanner: Scans folders. Its second argument says that every file must be read.
    """
    if path.is_dir():
        folders = scanner(list(walk(path)), False)
        return folders, stacks_in(folders)
    folders = scanner([Folder(path.parent, [path.name], has_subfolders=True)], True)
    if len(folders[0].frames) == 1:  # one slice, with the others beside it
        folders = scanner([next(walk(path.parent))], True)
    stacks = stacks_in(folders)
    keys = {s.series.key for s in stacks if any(f.pixels.path == path for f in s.frames)}
    return folders, [stack for stack in stacks if stack.series.key in keys]


def all_stacks(path: Path) -> list[Stack]:
    """What `stacks_at` finds, with each frame's header. A dynamic series is one stack."""
    return stacks_at(path, lambda some, _: [scan(f, None, with_headers=True) for f in some])[1]


def _may_have(sample: list[Frame], roles: Collection[str]) -> bool:
    """A map can lie among its diffusion images, so either one is a reason to look for both."""
    found = {frame.role for frame in sample if not frame.is_in_wrong_plane}
    return not found.isdisjoint(roles) or all(
        any(map(is_diffusion, some)) for some in (found, roles)
    )


def _with_shared_uids(folders: list[Folder]) -> Iterator[list[Frame]]:
    """Each folder's frames. Slices that an anonymiser gave a UID each are one series again."""
    uses: Counter[str] = Counter()
    for folder in folders:
        uses.update(uid for f in folder.frames for uid in {f.series.uid, f.series.study})
    mended: dict[tuple, Series] = {}

    def mend(frame: Frame, folder: Folder) -> Frame:
        own = frame.series
        if uses[own.uid] > 1:
            return frame
        study = own.study if uses[own.study] > 1 else ""
        key = (own.patient, study or folder.path, own.study_date, own.number, own.name)
        return frame._replace(series=mended.setdefault(key, own._replace(study=study)))

    for folder in folders:
        yield [mend(frame, folder) for frame in folder.frames]


def _split(frames: list[Frame]) -> Iterator[tuple[str, list[Frame]]]:
    kinds: dict[tuple[str, float | None, bool], list[Frame]] = {}
    has_b_values = any(frame.b_value for frame in frames)
    for frame, role in zip(frames, _roles_in_series(frames), strict=True):
        if role == DIFFUSION and frame.b_value is None and has_b_values:
            frame = frame._replace(b_value=0.0)  # some makers leave out a b-value of 0
        b_value = frame.b_value if role == DIFFUSION else None
        is_suppressed = frame.kind.is_fat_suppressed and not is_diffusion(role)
        kinds.setdefault((role, b_value, is_suppressed), []).append(frame)
    for (role, *_), rest in kinds.items():
        while rest:
            orientations = np.array([frame.orientation for frame in rest])
            alike = np.abs(orientations - orientations[0]).max(axis=1) < SAME_DIRECTION
            yield role, [frame for frame, is_alike in zip(rest, alike, strict=True) if is_alike]
            rest = [frame for frame, is_alike in zip(rest, alike, strict=True) if not is_alike]


def _roles_in_series(frames: list[Frame]) -> list[str]:
    """Correct the roles of diffusion images that only the rest of their series gives away.

    At b = 0 they look like T2, and their name may mention the map that is made from them.
    """
    unsure = [f for f in frames if f.role in RULES and not f.kind.is_typed]
    is_weighted = (
        any(frame.role == DIFFUSION for frame in frames)
        or len({frame.b_value or 0 for frame in unsure}) > 1
        or any(frame.kind.is_typed and is_diffusion(frame.role) for frame in frames)
    )
    return [DIFFUSION if is_weighted and f.role and not f.kind.is_typed else f.role for f in frames]


def _size(path: str) -> int:
    try:
        return os.stat(path).st_size  # noqa: PTH116 (a Path for each of 200,000 files is slow)
    except OSError:
        return 0


def _visible(names: list[str]) -> list[str]:
    return [name for name in names if not name.startswith(".")]
