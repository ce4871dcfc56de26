"""Finding the series in folders of any layout, from as few headers as is safe."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pca_jax.data.images.common import reading
from pca_jax.data.images.dicom.frames import Frame, read_frames
from pca_jax.data.images.dicom.stack import Stack
from pca_jax.errors import InputError

FILES_A_PROBE = 12  # fewer than a scan has slices
SAME_DIRECTION = 0.01


@dataclass
class Folder:
    path: Path
    files: list[str]
    has_subfolders: bool
    frames: list[Frame] = field(default_factory=list)
    patients: set[str] = field(default_factory=set)
    damage: list[str] = field(default_factory=list)


def walk(root: Path) -> Iterator[Folder]:
    """Every folder that holds files, through links, leaving out hidden names."""
    seen = set()
    for path, folders, files in os.walk(root, followlinks=True):
        real = os.path.realpath(path)
        folders[:] = [] if real in seen else sorted(_visible(folders))
        if real not in seen and files:
            yield Folder(Path(path), sorted(_visible(files)), bool(folders))
        seen.add(real)


def scan(folder: Folder, roles: Collection[str] | None) -> Folder:
    """Read the folder's headers, unless a sample shows one series that has none of `roles`."""
    read: dict[str, list[Frame]] = {}

    def frames_of(names: Iterable[str]) -> list[Frame]:
        for name in (name for name in names if name not in read):
            read[name] = []
            try:
                with reading(folder.path / name):
                    read[name] = read_frames(folder.path / name)
            except InputError as error:
                folder.damage.append(str(error))
        return [frame for name in sorted(read) for frame in read[name]]

    sample = frames_of(folder.files[::FILES_A_PROBE][:-1] + folder.files[:1] + folder.files[-1:])
    is_one_series = len({frame.series.uid for frame in sample}) == 1
    is_plain = all(len(frames) == 1 for frames in read.values())
    if roles is None or not (is_one_series and is_plain) or any(f.role in roles for f in sample):
        folder.frames = frames_of(folder.files)
    folder.patients = {frame.series.patient for frame in folder.frames or sample}
    return folder


def stacks_in(folders: Iterable[Folder]) -> list[Stack]:
    """Split each series by kind, b-value and orientation."""
    series: dict[tuple[str, str, int], list[Frame]] = {}
    homes: dict[tuple[str, str, int], list[Folder]] = {}
    pure = set()
    for folder in folders:
        keys = [(f.series.uid, f.series.patient, f.series.number) for f in folder.frames]
        for key, frame in zip(keys, folder.frames, strict=True):
            series.setdefault(key, []).append(frame)
        for key in set(keys):
            homes.setdefault(key, []).append(folder)
        if len(set(keys)) == 1 and not folder.has_subfolders:
            pure.add(folder.path)
    stacks = []
    for key, frames in series.items():
        path = Path(os.path.commonpath([folder.path for folder in homes[key]]))
        if len(homes[key]) == 1 and path not in pure:
            path = frames[0].pixels.path
        damage = tuple(text for folder in homes[key] for text in folder.damage)
        stacks += [Stack(path, part, role, damage) for role, part in _split(frames)]
    return stacks


def _split(frames: list[Frame]) -> Iterator[tuple[str, list[Frame]]]:
    is_diffusion = any(frame.role == "dwi" for frame in frames)
    kinds: dict[tuple[str, float], list[Frame]] = {}
    for frame in frames:
        role = "dwi" if is_diffusion and frame.role == "t2" else frame.role  # b = 0 looks like T2
        kinds.setdefault((role, frame.b_value if role == "dwi" else 0), []).append(frame)
    for (role, _), rest in kinds.items():
        while rest:
            orientations = np.array([frame.orientation for frame in rest])
            alike = np.abs(orientations - orientations[0]).max(axis=1) < SAME_DIRECTION
            yield role, [frame for frame, is_alike in zip(rest, alike, strict=True) if is_alike]
            rest = [frame for frame, is_alike in zip(rest, alike, strict=True) if not is_alike]


def _visible(names: list[str]) -> list[str]:
    return [name for name in names if not name.startswith(".")]
