"""Finding a dynamic contrast-enhanced series, and putting its time points in order."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pca_jax.data.images import ImageFile
from pca_jax.data.images.common import reading
from pca_jax.data.images.dicom.frames import Frame
from pca_jax.data.images.dicom.header import Header
from pca_jax.data.images.dicom.stack import Stack
from pca_jax.data.volume import Point
from pca_jax.errors import InputError
from pca_jax.maps.acquisition import (
    Absent,
    Acquisition,
    SpoiledEcho,
    complete_ones,
    geometry_of,
    grouped,
    numbers_in,
    read_file,
    read_volumes,
    repeats_in,
    series_numbers,
    slice_of,
)

FEWEST_TIME_POINTS = 8
STEP_RANGE_S = (0.4, 120.0)
DAY_S = 86_400
LONGEST_REPETITION_MS = 15.0  # a longer one is usually that of a whole train of excitations
CLOCKS = ("FrameAcquisitionDateTime", "AcquisitionDateTime", "AcquisitionTime", "TriggerTime")
COUNTERS = ("TemporalPositionIndex", "TemporalPositionIdentifier", "AcquisitionNumber")
TIMES_REMEDY = (
    "In a column dce_times, give the seconds between two time points, or every point's time in "
    "seconds, or a text file of those."
)

_NOT_SIGNAL = re.compile(r"\b(sub|subtract\w*|s?mip|projection|phase map|t1 ?map)\b")
_OTHER_CHANNEL = re.compile(r"\b(p|r|i|f|phase|real|imaginary|fat|op|opp|out)\b")
_WATER = re.compile(r"\b(w|water)\b")


def find_dynamic(stacks: Sequence[Stack], centres: Sequence[Point]) -> list[Stack]:
    """One stack for each time point of the longest run of repeats that holds the lesions."""
    parts = [part for stack in stacks for part in _signal_parts(stack)]
    runs = [
        [point for part in sorted(run, key=_order) for point in _time_points(part)]
        for run in grouped(parts, _protocol)
    ]
    if not (runs := [run for run in runs if len(run) > 1]):
        raise Absent("It has no dynamic series.")

    def merit(run: list[Stack]) -> tuple:
        frame = run[0].frames[0]
        kind, middle = _type_of(frame), run[len(run) // 2]
        return (
            len(run) >= FEWEST_TIME_POINTS,
            sum(not middle.grid.outside_mm(centre) for centre in centres),
            len(run),
            not _OTHER_CHANNEL.search(f"{kind} {_name_of(frame)}"),
            bool(_WATER.search(f"{kind} {_name_of(frame)}")),
            "original" in kind,
            -frame.header.number("EchoTime"),
            -frame.series.number,
        )

    return max(runs, key=merit)


def read_dynamic(points: Sequence[Stack], times_cell: str = "") -> Acquisition:
    """Read what `find_dynamic` gave. Times in `times_cell` overrule those of the headers."""
    origin = series_numbers(points)
    _require_enough(len(points), origin)
    if len(whole := complete_ones(points)) < FEWEST_TIME_POINTS:
        raise InputError(
            f"Only {len(whole)} of the {len(points)} time points of its dynamic series ({origin}) "
            "have all their slices in the same place. Export the whole series again."
        )
    with reading(points[0].path):
        times, echo = _header_times(points), _echo(points[0].frames[0].header)
    if times is not None:
        points, times = [points[index] for index in times.argsort(kind="stable")], np.sort(times)
    if times_cell:
        times = _given_times(times_cell, len(points))
    if times is None:
        raise InputError(f"The headers of its dynamic series give no times. {TIMES_REMEDY}")
    kept = [index for index, point in enumerate(points) if point in whole]
    signal, notes = read_volumes([points[index] for index in kept])
    if dropped := len(points) - len(kept):
        notes += (f"time points that lack a slice or lie elsewhere are left out ({dropped})",)
    return Acquisition(signal, whole[0].grid.affine, _checked(times[kept]), origin, notes, echo)


def read_dynamic_file(file: ImageFile, times_cell: str = "") -> Acquisition:
    whole, signal = read_file(file)
    _require_enough(signal.shape[3], file.path.name)
    times = np.array(whole.times_s)
    if times_cell:
        times = _given_times(times_cell, signal.shape[3])
    # Converters leave a step of 1, or put the repetition time there.
    elif not times.size or not 1 < np.median(np.diff(np.sort(times))) <= STEP_RANGE_S[1]:
        raise InputError(f"{file.path} does not say when its volumes were taken. {TIMES_REMEDY}")
    if (np.diff(times) < 0).any():
        signal, times = np.ascontiguousarray(signal[..., times.argsort()]), np.sort(times)
    echo = None
    with suppress(KeyError, ValueError):  # only 3D Slicer keeps these
        names = ("RepetitionTime", "FlipAngle")
        echo = _plausible(*(float(whole.fields[f"MultiVolume.DICOM.{name}"]) for name in names))
    return Acquisition(signal, whole.affine, _checked(times), file.path.name, whole.notes, echo)


def _signal_parts(stack: Stack) -> Iterator[Stack]:
    """A series can hold several echoes or Dixon images, and copies of a file."""
    first = stack.frames[0]
    sequence = first.header.text("ScanningSequence")
    is_spin_echo = "SE" in sequence and "GR" not in sequence
    if stack.role or is_spin_echo or first.header.text("Modality") not in ("MR", ""):
        return
    copies = grouped(
        stack.frames, lambda f: (f.header.text("SOPInstanceUID"), f.instance, f.number, slice_of(f))
    )
    frames = sorted((same[0] for same in copies), key=lambda f: (f.instance, f.number))
    for part in grouped(frames, lambda f: (_type_of(f), f.header.text("EchoTime"))):
        if not _NOT_SIGNAL.search(f"{_type_of(part[0])} {_name_of(part[0])}"):
            yield replace(stack, frames=part)


def _protocol(part: Stack) -> Hashable:
    frame = part.frames[0]
    timing = [round(frame.header.number(k), 1) for k in ("RepetitionTime", "EchoTime", "FlipAngle")]
    return geometry_of(part), _type_of(frame), _name_of(frame), *timing


def _type_of(frame: Frame) -> str:
    text = frame.header.text("FrameType") or frame.header.text("ImageType")
    return re.sub(r"[^a-z0-9]+", " ", text.lower())


def _name_of(frame: Frame) -> str:
    """Without the number or time that scanners add to each phase's name."""
    words = re.findall(r"t1 ?map|[a-z]+", frame.series.name.lower().replace("_", " "))
    return " ".join(word for word in words if word not in ("ph", "phase", "pre", "post", "tt", "s"))


def _order(part: Stack) -> tuple[int, str]:
    return part.series.number, part.series.time


def _time_points(series: Stack) -> list[Stack]:
    """Split by the first element that leaves whole volumes, or else by the order of the frames."""
    columns = grouped(series.frames, slice_of)
    longest = max(map(len, columns))
    if longest == 1:
        return [series]
    for keyword in (*COUNTERS, *CLOCKS):
        points = grouped(series.frames, _text_of(keyword))
        if len(points) == longest and all(len(set(map(slice_of, p))) == len(p) for p in points):
            if keyword in COUNTERS:
                turns = np.argsort([point[0].header.number(keyword) for point in points])
                points = [points[turn] for turn in turns]
            return [replace(series, frames=point) for point in points]
    if len(series.frames) < longest * len(columns):
        # Nothing says which time point lacks the slice, so none of them can be trusted.
        damage = f"{series.path} lacks some slices of its time points. Export it again."
        series = replace(series, damage=(damage,))
    frames = series.frames
    if (times := _clock([[frame] for frame in frames], lambda t: np.ptp(t) > 0)) is not None:
        frames = [frames[index] for index in times.argsort(kind="stable")]
    return repeats_in(replace(series, frames=frames))


def _text_of(keyword: str) -> Callable[[Frame], str]:
    return lambda frame: frame.header.text(keyword)


def _header_times(points: Sequence[Stack]) -> np.ndarray | None:
    def tells_them_apart(times: np.ndarray) -> bool:
        return bool(np.median(np.diff(np.sort(times))) >= STEP_RANGE_S[0])

    return _clock([point.frames for point in points], tells_them_apart)


def _clock(
    groups: Sequence[Sequence[Frame]], is_useful: Callable[[np.ndarray], bool]
) -> np.ndarray | None:
    """Each group's median time after the first frame, by the first clock that is useful."""
    for keyword in CLOCKS:
        with suppress(ValueError):
            start = _seconds(groups[0][0], keyword) - DAY_S / 2  # an exam can pass midnight
            since = ([(_seconds(f, keyword) - start) % DAY_S for f in group] for group in groups)
            if is_useful(times := np.array([np.median(one) for one in since]) - DAY_S / 2):
                return times
    return None


def _seconds(frame: Frame, keyword: str) -> float:
    text = frame.header.text(keyword)
    if keyword == "TriggerTime":
        return float(text) / 1000
    text = text[8:] if keyword.endswith("DateTime") else text.replace(":", "")
    return 3600 * int(text[:2]) + 60 * int(text[2:4]) + float(re.split("[+-]", text[4:])[0])


def _given_times(cell: str, count: int) -> np.ndarray:
    times = numbers_in(cell, "dce_times", count)
    if len(times) not in (1, count):
        raise InputError(
            f"dce_times has {len(times)} values, but the series has {count} time points. "
            + TIMES_REMEDY
        )
    return times if len(times) == count else times[0] * np.arange(count)


def _checked(times: np.ndarray) -> np.ndarray:
    steps = np.diff(times)
    if not STEP_RANGE_S[0] <= np.median(steps) <= STEP_RANGE_S[1]:
        raise InputError(
            f"Its time points seem to be {np.median(steps):g} s apart, but only steps of "
            f"{STEP_RANGE_S[0]:g} to {STEP_RANGE_S[1]:g} s can be fitted. {TIMES_REMEDY}"
        )
    if steps.min() <= 0:
        raise InputError(
            "Two of its time points have the same time. Name a folder that holds the dynamic "
            "series only once in a column dce, or give the times in a column dce_times."
        )
    return times - times[0]


def _require_enough(count: int, origin: str) -> None:
    if count < FEWEST_TIME_POINTS:
        raise InputError(
            f"Its dynamic series ({origin}) has too few time points: {count}, where a fit needs "
            f"{FEWEST_TIME_POINTS}. If the scanner took more, export them all."
        )


def _echo(header: Header) -> SpoiledEcho | None:
    """None for prepared sequences such as turboFLASH, whose header times a whole shot."""
    names = ("ScanningSequence", "SequenceVariant", "SequenceName", "PulseSequenceName")
    described = " ".join(header.text(name) for name in names)
    if re.search(r"\b(IR|MP|EP)\b|tfl", described) or header.text("InversionRecovery") == "YES":
        return None
    return _plausible(header.number("RepetitionTime"), header.number("FlipAngle"))


def _plausible(repetition_ms: float, flip_degrees: float) -> SpoiledEcho | None:
    is_plausible = 1 <= repetition_ms <= LONGEST_REPETITION_MS and 1 <= flip_degrees <= 90
    return SpoiledEcho(repetition_ms, flip_degrees) if is_plausible else None
