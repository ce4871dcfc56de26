"""One exam's maps. A map that cannot be made is recorded with its cause."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pca_jax.data.images import ImageFile
from pca_jax.data.volume import Volume
from pca_jax.errors import InputError
from pca_jax.maps import diffusion, dynamic
from pca_jax.maps.acquisition import Absent, Acquisition
from pca_jax.maps.exams import Exam, Sources
from pca_jax.maps.input_function import InputFunction
from pca_jax.maps.kinetics import kinetic_maps
from pca_jax.settings.cohort import CohortSettings
from pca_jax.settings.maps import MapSettings


class Method(NamedTuple):
    """What all exams share."""

    maps: MapSettings  # with the cohort's b-value filled in
    cohort: CohortSettings
    plasma: InputFunction


class Job(NamedTuple):
    exam: Exam
    wanted: tuple[str, ...]
    own_b: float | None  # of the exam's own DWI


@dataclass
class Record:
    """All that is known of an exam's maps but their voxels. It is stored beside them as JSON."""

    key: str = ""  # a digest of what they were made from
    files: list[str] = field(default_factory=list)  # the maps' names
    methods: dict[str, str] = field(default_factory=dict)  # by modality, as are the next three
    origins: dict[str, str] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    notes: dict[str, list[str]] = field(default_factory=dict)
    curves: list[dict[str, Any]] = field(default_factory=list)  # for each lesion


def compute(job: Job, method: Method) -> tuple[Record, dict[str, Volume]]:
    record = Record()
    maps: dict[str, Volume] = {}
    sources = Sources(job.exam, method.cohort.nifti_transform)
    if names := [name for name in job.wanted if name != "ktrans"]:
        with _recording_failure(record, names):
            maps |= _from_diffusion(job, method, sources, record, names)
    if "ktrans" in job.wanted:
        with _recording_failure(record, ["ktrans"]):
            maps |= _from_dynamic(job.exam, method, sources, record)
    record.files = list(maps)
    return record, maps


@contextmanager
def _recording_failure(record: Record, names: list[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        record.failures |= dict.fromkeys(names, str(error))


def _from_diffusion(
    job: Job, method: Method, sources: Sources, record: Record, names: list[str]
) -> dict[str, Volume]:
    entry, b_value = job.exam.first, method.maps.b_value
    try:
        source = sources.find("diffusion", diffusion.find_diffusion)
    except Absent as absent:
        if not ("dwi" in names and "adc" in entry.images and job.own_b not in (None, 0, b_value)):
            raise
        assert job.own_b is not None
        dwi, adc = (entry.images[name].read() for name in ("dwi", "adc"))
        moved = diffusion.moved_to(dwi, job.own_b, adc, b_value)
        record.methods["dwi"] = f"the scanner's DWI, carried to b = {b_value:g} by its ADC map"
        record.origins["dwi"] = f"comes from the DWI at b = {job.own_b:g}."
        record.failures |= {name: str(absent) for name in names if name != "dwi"}
        return {"dwi": moved}
    if isinstance(source, ImageFile):
        series = diffusion.read_diffusion_file(source, entry.cells.get("b_values", ""))
    else:
        series = diffusion.read_diffusion(source)
    _require_cover(series, job.exam, method, "diffusion")
    adc, dwi, line = diffusion.diffusion_maps(series, b_value, method.maps.max_fitted_b)
    made = {
        "adc": (adc, f"the slope of {line}"),
        "dwi": (dwi, f"{line}, continued to b = {b_value:g}"),
    }
    for name in names:
        record.methods[name], record.notes[name] = made[name][1], list(series.notes)
        record.origins[name] = f"comes from {series.origin}."
    return {name: made[name][0] for name in names}


def _from_dynamic(
    exam: Exam, method: Method, sources: Sources, record: Record
) -> dict[str, Volume]:
    source, times = sources.find("dce", dynamic.find_dynamic), exam.first.cells.get("dce_times", "")
    if isinstance(source, ImageFile):
        series = dynamic.read_dynamic_file(source, times)
    else:
        series = dynamic.read_dynamic(source, times)
    _require_cover(series, exam, method, "dynamic")
    kinetics = kinetic_maps(series, exam.centres, method.maps, method.plasma)
    record.methods["ktrans"], record.curves = kinetics.method, kinetics.curves
    record.origins["ktrans"] = f"comes from {series.origin}. {kinetics.timing}"
    record.notes["ktrans"] = [*series.notes, *kinetics.notes]
    return kinetics.maps


def _require_cover(series: Acquisition, exam: Exam, method: Method, kind: str) -> None:
    outside_mm = min(map(series.grid.outside_mm, exam.centres))
    if outside_mm > method.cohort.outside_mm:
        raise InputError(
            f"Its lesions lie {outside_mm:.0f} mm or more outside its {kind} series "
            f"({series.origin}). Check their places with pca-jax check."
        )
