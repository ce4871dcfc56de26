"""Choosing the exam and the series for a lesion."""

from collections.abc import Sequence

from pca_jax.data.images.common import is_axial
from pca_jax.data.images.dicom.frames import THIN_SLICE_MM
from pca_jax.data.images.dicom.roles import DIFFUSION, LOW_B_VALUE, RULES
from pca_jax.data.images.dicom.stack import Stack
from pca_jax.data.listing import Entry
from pca_jax.data.volume import Point
from pca_jax.errors import InputError
from pca_jax.modalities import PHYSICAL

# UCUM codes, as multiples of a modality's base unit.
UNITS = {"mm²/s": {"mm2/s": 1.0, "um2/ms": 1e-3, "um2/s": 1e-6, "10-6.mm2/s": 1e-6, "m2/s": 1e6}}


def of_exam(stacks: Sequence[Stack], entry: Entry) -> list[Stack]:
    """The series of the exam that an entry's study date or outline names, or else all of them."""
    drawn = {stack.series.exam for stack in stacks if stack.series.uid in entry.drawn_on}
    stacks = [stack for stack in stacks if stack.series.exam in drawn or not drawn]
    dates = sorted({stack.series.study_date for stack in stacks} - {""})
    if not entry.study_date or not dates:
        return stacks
    if entry.study_date not in dates:
        exams = "its outline was drawn on the exam" if drawn else "its DICOM folder has only exams"
        raise InputError(
            f"study_date is {_dashed(entry.study_date)}, but {exams} of "
            f"{', '.join(map(_dashed, dates))}. Correct the date, or leave it blank."
        )
    return [stack for stack in stacks if stack.series.study_date == entry.study_date]


def choose_by_role(
    stacks: Sequence[Stack], role: str, entry: Entry, *, any_protocol: bool = False
) -> Stack | None:
    """Of all of a patient's series, the one that serves as `role`."""
    candidates = _of_role(stacks, role)
    if not candidates:
        entry.flags += [
            f"{role}: series {stack.series.number} is passed over, as it is {fault}"
            for stack in stacks
            if stack.role == role and (fault := unfit_for(role, stack))
        ]
    return choose(candidates, role, entry, others=stacks, any_protocol=any_protocol)


def choose(
    candidates: Sequence[Stack],
    modality: str,
    entry: Entry,
    *,
    others: Sequence[Stack] = (),
    any_protocol: bool = False,
) -> Stack | None:
    """The series that the outline names, or else the latest that holds the lesion.

    Args:
        candidates: Series of the right kind.
        modality: What they are to serve as.
        entry: The lesion. The choice is written into its notes and flags.
        others: The patient's other series, which show what a map was made from.
        any_protocol: Whether to choose, with a flag, among series that are not repeats.
    """
    drawn = [stack for stack in candidates if stack.series.uid in entry.drawn_on]
    candidates = drawn or candidates
    if not candidates or entry.centre_lps is None:
        return candidates[0] if len(candidates) == 1 else None
    holders = sorted(_nearest(candidates, entry.centre_lps), key=_when)
    best = holders
    if modality in RULES and RULES[modality].is_diffusion_map:
        best = _main_maps(holders, others, any_protocol)
    is_repeat = len(set(map(_protocol, best))) == 1 and len(set(map(_when, best))) == len(best)
    if not (any_protocol or is_repeat):
        raise InputError(ambiguity(f"several series could be the {modality} image", best))
    chosen = best[-1]
    note = f"{modality}: {chosen.describe()}"
    if drawn:
        note += ", on which the outline was drawn"
    elif len(best) > 1:
        note += f", the latest of those that hold the lesion ({_numbers(best)})"
    elif len(holders) == 1 < len(candidates):
        note += f", the one of {len(candidates)} that holds the lesion or is nearest to it"
    entry.notes.append(note)
    if unlike := [stack for stack in holders if _protocol(stack) != _protocol(chosen)]:
        entry.flags.append(
            f"{modality}: series {chosen.series.number} is used, but series {_numbers(unlike)} "
            "of another protocol could be meant"
        )
    _apply_header(chosen, modality, entry, entry.centre_lps)
    return chosen


def choose_in_one_study(stacks: Sequence[Stack], roles: Sequence[str], entry: Entry) -> None:
    """Give an entry the latest series of each role, from the study that holds it best."""
    centre = entry.centre_lps
    if centre is None or not stacks:
        return
    studies: dict[tuple[str, str], list[Stack]] = {}
    for stack in stacks:
        studies.setdefault(stack.series.exam, []).append(stack)

    def merit(study: list[Stack]) -> tuple[int, float, tuple[str, str, int]]:
        found = [candidates for role in roles if (candidates := _of_role(study, role))]
        distances = [min(stack.grid.outside_mm(centre) for stack in some) for some in found]
        return distances.count(0), -min(distances, default=float("inf")), max(map(_when, study))

    study = max(studies.values(), key=merit)
    if len(studies) > 1:
        entry.notes.append(f"of {len(studies)} studies, the one that holds the lesion is used")
    for role in roles:
        if chosen := choose_by_role(study, role, entry, any_protocol=True):
            entry.images[role] = chosen


def compare_series(entry: Entry) -> None:
    """Remark on an entry whose series do not belong together."""
    series = [source.series for source in entry.images.values() if isinstance(source, Stack)]
    if len({one.patient for one in series}) > 1:
        entry.problems.append("its DICOM series have different patient IDs. Correct the paths.")
    elif len({one.exam for one in series}) > 1:
        entry.flags.append("its DICOM series come from different studies")
    elif len({one.frame_of_reference for one in series}) > 1:
        entry.notes.append("its series differ in frame of reference; positions are taken as given")


def unfit_for(modality: str, stack: Stack) -> str:
    """What keeps a series from serving as a modality, if anything."""
    kind = stack.frames[0].kind
    if modality in RULES and RULES[modality].is_plain_axial:
        if kind.is_fat_suppressed:
            return "fat-suppressed"
        is_thin = len(stack.frames) > 1 and stack.frames[0].spacing_mm[2] <= THIN_SLICE_MM
        if not (is_axial(stack.normal) or is_thin):
            return "sagittal or coronal"
    if kind.mimics == modality:
        return "described as another kind of image, such as a localiser or an exponential map"
    return ""


def without_single_slices(stacks: list[Stack]) -> list[Stack]:
    """Beside a volume, one slice is an embedded localiser or a saved key image."""
    return [stack for stack in stacks if len(stack.frames) > 1] or stacks


def ambiguity(fault: str, stacks: Sequence[Stack]) -> str:
    listed = "; ".join(f"{stack.describe()} at {stack.path}" for stack in stacks)
    dates = sorted(
        {_dashed(stack.series.study_date) for stack in stacks if stack.series.study_date}
    )
    by_date = f"Pick an exam in a column study_date ({', '.join(dates)}), or put"
    remedy = by_date if len(dates) > 1 else "Put"
    return f"{fault}. {remedy} the path of one in the image's own column: {listed}"


def _apply_header(stack: Stack, modality: str, entry: Entry, centre_lps: Point) -> None:
    """Pass on the unit that the header declares, and say if the slices end at the lesion."""
    if modality in PHYSICAL:
        units = UNITS.get(PHYSICAL[modality].base_unit, {})
        if unit := units.get(stack.frames[0].scale.unit):
            entry.units.setdefault(modality, unit)
    count = stack.grid.shape[2]
    if count > 1 and not -0.25 < stack.grid.to_index(centre_lps)[2] < count - 0.75:
        entry.flags.append(
            f"{modality}: the lesion lies at or beyond the end of the series' {count} slices, so "
            "a block of slices may be missing from the export"
        )


def _main_maps(maps: list[Stack], others: Sequence[Stack], any_protocol: bool) -> list[Stack]:
    """Prefer the map of the main diffusion series, as one from high b-values alone reads lower."""

    def merit(one: Stack) -> tuple[bool, bool, int]:
        kind, b_values = one.frames[0].kind, _b_values_behind(one, others)
        skips_low_b = kind.skips_low_b or (len(b_values) > 1 and min(b_values) > LOW_B_VALUE)
        return not skips_low_b, kind.is_typed, len(b_values) * any_protocol

    if len({one.series.exam for one in maps}) > 1:
        return maps
    highest = max(map(merit, maps))
    best = [one for one in maps if merit(one) == highest]
    # The main series is acquired before any extra ones.
    return [one for one in best if _protocol(one) == _protocol(best[0]) or not any_protocol]


def _b_values_behind(one: Stack, others: Sequence[Stack]) -> set[float]:
    """A scanner puts a map into its diffusion series, or names it after that series."""
    sources = [
        stack
        for stack in others
        if stack.role == DIFFUSION
        and stack.series.exam == one.series.exam
        and (stack.series.key == one.series.key or "" != stack.series.name in one.series.name)
    ]
    longest = max((len(stack.series.name) for stack in sources), default=0)
    return {s.b_value for s in sources if len(s.series.name) == longest and s.b_value is not None}


def _nearest(stacks: Sequence[Stack], centre_lps: Point) -> list[Stack]:
    distances = [stack.grid.outside_mm(centre_lps) for stack in stacks]
    return [s for s, away in zip(stacks, distances, strict=True) if away <= min(distances) + 1e-3]


def _of_role(stacks: Sequence[Stack], role: str) -> list[Stack]:
    """The axial series of a role; of diffusion series, those with the exam's highest b-value."""
    found = [s for s in stacks if s.role == role and is_axial(s.normal) and not unfit_for(role, s)]
    if role != DIFFUSION:
        return without_single_slices(found)
    found = [s for s in found if s.b_value is None or s.b_value >= RULES[role].lowest_b_value]
    ascending = sorted(found, key=lambda stack: stack.b_value or 0)
    highest = {stack.series.exam: stack.b_value for stack in ascending}
    return [stack for stack in found if stack.b_value == highest[stack.series.exam]]


def _protocol(stack: Stack) -> tuple:
    return stack.series.patient, stack.series.exam, stack.series.name, stack.frames[0].kind


def _when(stack: Stack) -> tuple[str, str, int]:
    return stack.series.date, stack.series.time, stack.series.number


def _numbers(stacks: Sequence[Stack]) -> str:
    return ", ".join(str(stack.series.number) for stack in stacks)


def _dashed(date: str) -> str:
    return f"{date[:4]}-{date[4:6]}-{date[6:8]}"
