"""Sorting the slices that were found into stacks, each of which is one image."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from pca_jax.data.images.dicom.frames import Frame, Series
from pca_jax.data.images.dicom.roles import DIFFUSION, RULES, is_diffusion
from pca_jax.data.images.dicom.search import Folder, scan, walk
from pca_jax.data.images.dicom.stack import Stack

SAME_DIRECTION = 0.01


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
