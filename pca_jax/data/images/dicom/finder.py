"""From a path in a lesion table to a series."""

from collections.abc import Collection
from pathlib import Path

from pca_jax.data.images.channels import parse_channel
from pca_jax.data.images.common import unfit_message
from pca_jax.data.images.dicom.choice import (
    ambiguity,
    choose,
    choose_by_role,
    of_exam,
    unfit_for,
    without_single_slices,
)
from pca_jax.data.images.dicom.grouping import stacks_at
from pca_jax.data.images.dicom.roles import DIFFUSION, LOW_B_VALUE, RULES
from pca_jax.data.images.dicom.search import Folder, scan_each
from pca_jax.data.images.dicom.stack import Stack
from pca_jax.data.listing import Entry
from pca_jax.errors import InputError
from pca_jax.modalities import KNOWN


class Finder:
    """Answers a table's cells, and reads no header twice."""

    def __init__(self, roles: Collection[str]) -> None:
        self._roles = roles
        self._folders: dict[tuple[Path, tuple[str, ...]], Folder] = {}
        self._stacks: dict[tuple[Path, bool], list[Stack]] = {}

    def in_patient_folder(
        self, path: Path, modality: str, entry: Entry, channel: str = ""
    ) -> Stack | None:
        stacks = self._search(path, thorough=False)
        if not any(stack.series.uid in entry.drawn_on for stack in stacks) and entry.drawn_on:
            stacks = self._search(path, thorough=True)
            flag = "the series that its outline was drawn on is not in its DICOM folder"
            if all(s.series.uid not in entry.drawn_on for s in stacks) and flag not in entry.flags:
                entry.flags.append(flag)
        stacks = of_exam(stacks, entry)
        if channel:
            return choose(_with_b_value(stacks, channel, path, modality), modality, entry)
        return choose_by_role(stacks, modality, entry)

    def named(self, path: Path, modality: str, entry: Entry, channel: str = "") -> Stack | None:
        """The series in a folder, or the one that a file belongs to."""
        stacks = self._search(path, thorough=False)
        if not any(stack.role == modality and not unfit_for(modality, stack) for stack in stacks):
            stacks = self._search(path, thorough=True)
        if is_several := len({stack.series.key for stack in stacks}) > 1:
            stacks = of_exam(stacks, entry)
        elif entry.study_date and stacks[0].series.study_date not in ("", entry.study_date):
            entry.flags.append(f"{modality}: the series was not made on the row's study_date")
        if channel:
            return choose(_with_b_value(stacks, channel, path, modality), modality, entry)
        if not is_several:
            return choose(_as_named(stacks, modality, path), modality, entry)
        if (stack := choose_by_role(stacks, modality, entry)) or entry.centre_lps is None:
            return stack
        raise InputError(ambiguity(f"{path} holds no series known as {modality}", stacks))

    def _search(self, path: Path, thorough: bool) -> list[Stack]:
        def scan_once(folders: list[Folder], whole: bool) -> list[Folder]:
            roles = None if whole or thorough else self._roles
            known = [self._folders.get(folder.key) for folder in folders]
            new = [
                folder
                for folder, old in zip(folders, known, strict=True)
                if old is None or (roles is None and not old.is_whole)
            ]
            self._folders |= {folder.key: folder for folder in scan_each(new, roles)}
            return [self._folders[folder.key] for folder in folders]

        if (path, thorough) not in self._stacks:
            folders, stacks = stacks_at(path, scan_once)
            damage = [text for f in folders for text in f.damage if not f.frames or not stacks]
            if damage:
                raise InputError(damage[0])
            if not stacks and (thorough or not any(folder.patients for folder in folders)):
                raise InputError(
                    f"{path} holds no DICOM image with a position and a pixel spacing. Name a "
                    "NIfTI, MetaImage or NRRD file, or a folder of DICOM files."
                )
            self._stacks[path, thorough] = stacks
        return self._stacks[path, thorough]


def _as_named(stacks: list[Stack], modality: str, path: Path) -> list[Stack]:
    """One series is taken at the user's word, unless its headers say that it is something else."""
    own = [stack for stack in stacks if stack.role == modality]
    own = own or [stack for stack in stacks if not stack.role or modality not in KNOWN]
    if not own:
        raise InputError(
            f"{path} is given as {modality}, but its headers describe {stacks[0].role}. "
            "Correct the path."
        )
    own = without_single_slices(own)
    if not (fit := [stack for stack in own if not unfit_for(modality, stack)]):
        raise InputError(f"{path} {unfit_message(modality, unfit_for(modality, own[0]))}")
    highest = max(stack.b_value or 0 for stack in fit)
    fit = [stack for stack in fit if stack.role != DIFFUSION or (stack.b_value or 0) == highest]
    needed = RULES[DIFFUSION].lowest_b_value
    if modality == DIFFUSION and fit[0].b_value is not None and highest <= LOW_B_VALUE:
        raise InputError(
            f"{path} is given as {modality}, but its highest b-value is {highest:g}. Name a "
            f"series with {needed:g} or more, or write b={highest:g} in a column "
            f"{modality}_channel to use this one."
        )
    return fit


def _with_b_value(stacks: list[Stack], channel: str, path: Path, modality: str) -> list[Stack]:
    """In DICOM, a channel is a b-value."""
    can_be_diffusion = modality == DIFFUSION or modality not in KNOWN
    known = [stack for stack in stacks if stack.b_value is not None and can_be_diffusion]
    _, wanted = parse_channel(channel) or (False, None)
    if found := [stack for stack in known if round(stack.b_value or 0) == wanted]:
        return found
    b_values = ", ".join(f"b={b:.0f}" for b in sorted({stack.b_value or 0 for stack in known}))
    raise InputError(
        f"{modality}_channel is {channel!r}, but for DICOM it must be the b-value of diffusion "
        f"images in {path}. " + (f"Write one of {b_values}." if known else "Leave it blank.")
    )
