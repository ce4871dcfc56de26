"""Choosing the series for a lesion."""

from collections.abc import Collection, Sequence
from pathlib import Path

from pca_jax.data.images.dicom.roles import ROLES, RULES, is_axial
from pca_jax.data.images.dicom.search import Folder, scan, stacks_in, walk
from pca_jax.data.images.dicom.stack import Stack
from pca_jax.data.listing import Entry
from pca_jax.data.volume import Point
from pca_jax.errors import InputError

HIGH_B_VALUE = 600


class Finder:
    """Answers a table's cells, and reads no header twice."""

    def __init__(self, roles: Collection[str]) -> None:
        self._roles = roles
        self._folders: dict[Path, Folder] = {}
        self._stacks: dict[tuple[Path, bool], list[Stack]] = {}

    def in_patient_folder(self, path: Path, modality: str, entry: Entry) -> Stack | None:
        stacks = self._search(path, thorough=False)
        return choose(_of_role(stacks, modality), modality, entry)

    def named(self, path: Path, modality: str, entry: Entry) -> Stack | None:
        """The series in a folder, or the one that a file belongs to."""
        stacks = self._search(path, thorough=False)
        if not any(stack.role == modality for stack in stacks):
            stacks = self._search(path, thorough=True)
        if len({stack.series.uid for stack in stacks}) > 1:
            if not (candidates := _of_role(stacks, modality)):
                raise InputError(_ambiguity(f"{path} holds no series known as {modality}", stacks))
            return choose(candidates, modality, entry)
        # One series is taken at the user's word, unless its headers say that it is another kind.
        own = [stack for stack in stacks if stack.role == modality]
        own = own or [s for s in stacks if not s.role or modality not in (*ROLES, "ktrans")]
        if not own:
            raise InputError(
                f"{path} is given as {modality}, but its headers describe {stacks[0].role}. "
                "Correct the path."
            )
        highest = max(stack.b_value or 0 for stack in own)
        own = [stack for stack in own if (stack.b_value or 0) == highest or stack.role != "dwi"]
        return choose([stack for stack in own if len(stack.frames) > 1] or own, modality, entry)

    def _search(self, path: Path, thorough: bool) -> list[Stack]:
        if (path, thorough) not in self._stacks:
            if path.is_dir():
                folders = [self._scan(folder, thorough) for folder in walk(path)]
                stacks = stacks_in(folders)
            else:
                folders = [scan(Folder(path.parent, [path.name], has_subfolders=True), None)]
                if len(folders[0].frames) == 1:  # one slice, with the others beside it
                    folders = [self._scan(next(walk(path.parent)), thorough=True)]
                stacks = _series_of(path, stacks_in(folders))
            damage = [text for f in folders for text in f.damage if not f.frames or not stacks]
            if damage:
                raise InputError(damage[0])
            if not stacks and (thorough or not any(folder.patients for folder in folders)):
                raise InputError(
                    f"{path} holds no DICOM image with a position. Name a NIfTI, MetaImage or "
                    "NRRD file, or a folder of DICOM files."
                )
            self._stacks[path, thorough] = stacks
        return self._stacks[path, thorough]

    def _scan(self, folder: Folder, thorough: bool) -> Folder:
        known = self._folders.get(folder.path)
        if known is None or (thorough and not known.frames):
            self._folders[folder.path] = scan(folder, None if thorough else self._roles)
        return self._folders[folder.path]


def choose(
    candidates: Sequence[Stack], modality: str, entry: Entry, *, any_protocol: bool = False
) -> Stack | None:
    """Of the series that hold the lesion, the latest: if they are repeats of one protocol in one
    study, or with `any_protocol`."""
    if not candidates or entry.centre_lps is None:
        return candidates[0] if len(candidates) == 1 else None
    holders = sorted(_nearest(candidates, entry.centre_lps), key=_when)
    protocols = {(s.series.patient, s.series.study, s.series.name) for s in holders}
    if not any_protocol and (len(protocols) > 1 or len(set(map(_when, holders))) < len(holders)):
        raise InputError(_ambiguity(f"several series could be the {modality} image", holders))
    note = f"{modality}: {holders[-1].describe()}"
    if len(holders) > 1:
        numbers = ", ".join(str(stack.series.number) for stack in holders)
        note += f", the latest of those that hold the lesion ({numbers})"
    elif len(candidates) > 1:
        note += f", the one of {len(candidates)} that holds the lesion or is nearest to it"
    entry.notes.append(note)
    return holders[-1]


def choose_in_one_study(stacks: Sequence[Stack], roles: Sequence[str], entry: Entry) -> None:
    """Give an entry the latest series of each role, from the study that holds it best."""
    centre = entry.centre_lps
    if centre is None or not stacks:
        return
    studies: dict[str, list[Stack]] = {}
    for stack in stacks:
        studies.setdefault(stack.series.study, []).append(stack)

    def merit(study: list[Stack]) -> tuple[int, float, tuple[str, str, int]]:
        found = [candidates for role in roles if (candidates := _of_role(study, role))]
        distances = [min(stack.grid.outside_mm(centre) for stack in some) for some in found]
        return distances.count(0), -min(distances, default=float("inf")), max(map(_when, study))

    study = max(studies.values(), key=merit)
    if len(studies) > 1:
        entry.notes.append(f"of {len(studies)} studies, the one that holds the lesion is used")
    for role in roles:
        if stack_of_role := choose(_of_role(study, role), role, entry, any_protocol=True):
            entry.images[role] = stack_of_role


def compare_series(entry: Entry) -> None:
    """Remark on an entry whose series do not belong together."""
    series = [source.series for source in entry.images.values() if isinstance(source, Stack)]
    if len({one.patient for one in series}) > 1:
        entry.problems.append("its DICOM series have different patient IDs. Correct the paths.")
    elif len({one.study for one in series}) > 1:
        entry.flags.append("its DICOM series come from different studies")
    elif len({one.frame_of_reference for one in series}) > 1:
        entry.notes.append("its series differ in frame of reference; positions are taken as given")


def _nearest(stacks: Sequence[Stack], centre_lps: Point) -> list[Stack]:
    distances = [stack.grid.outside_mm(centre_lps) for stack in stacks]
    return [s for s, away in zip(stacks, distances, strict=True) if away <= min(distances) + 1e-3]


def _of_role(stacks: Sequence[Stack], role: str) -> list[Stack]:
    """The axial series of a role; of diffusion series, those with the study's highest b-value."""
    found = [stack for stack in stacks if stack.role == role and is_axial(stack.normal)]
    if RULES[role].is_plain_axial if role in RULES else False:
        found = [s for s in found if not s.frames[0].kind.is_fat_suppressed]
    if role != "dwi":
        return found
    return [
        stack
        for stack in found
        if (stack.b_value or 0)
        == max(s.b_value or 0 for s in found if s.series.study == stack.series.study)
        and (stack.b_value is None or stack.b_value >= HIGH_B_VALUE)
    ]


def _series_of(file: Path, stacks: list[Stack]) -> list[Stack]:
    uids = {s.series.uid for s in stacks if any(f.pixels.path == file for f in s.frames)}
    return [stack for stack in stacks if stack.series.uid in uids]


def _when(stack: Stack) -> tuple[str, str, int]:
    return stack.series.date, stack.series.time, stack.series.number


def _ambiguity(fault: str, stacks: Sequence[Stack]) -> str:
    listed = "; ".join(f"{stack.describe()} at {stack.path}" for stack in stacks)
    return f"{fault}. Put the path of one in the image's own column: {listed}"
