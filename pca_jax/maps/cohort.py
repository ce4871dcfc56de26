"""A cohort's maps: deciding which to compute, resuming, and putting them into its lesions."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

from pca_jax.data.checks.rows import check_rows
from pca_jax.data.images import ImageFile, nifti
from pca_jax.data.listing import Listing
from pca_jax.data.loading import Data, list_lesions, named_modalities, require_no_problems
from pca_jax.data.tables.sheet import FRAME_NAME
from pca_jax.data.volume import Volume
from pca_jax.digest import digest, source_digest
from pca_jax.errors import InputError
from pca_jax.files import write_json, write_text
from pca_jax.maps.diffusion import ADC_UNIT
from pca_jax.maps.exams import (
    COMPUTABLE,
    Exam,
    OwnDwi,
    cohort_b_value,
    exams_in,
    own_dwi,
    to_compute,
)
from pca_jax.maps.input_function import input_function
from pca_jax.maps.one_exam import Job, Method, Record, compute
from pca_jax.modalities import PHYSICAL, modality_of
from pca_jax.progress import say, track
from pca_jax.running.cluster import map_on_cluster, worker_count
from pca_jax.settings import Settings
from pca_jax.settings.maps import MapSettings
from pca_jax.wording import listed

FOLDER, RECORD = "maps", "maps.json"
UNITS = {"adc": ADC_UNIT, "ktrans": 1.0}
TABLED = (*COMPUTABLE, "kep", "ve", "vp")
JOBS_PER_WORKER = 8  # at a time, as a worker holds each result until the batch ends


class ExamMaps(NamedTuple):
    exam: Exam
    record: Record
    folder: Path
    dropped: tuple[str, ...] = ()  # its own maps that could not be replaced, and do not fit in
    has_dwi_of_unknown_b: bool = False

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.nii.gz"


class CohortMaps(NamedTuple):
    listing: Listing  # whose entries name the new maps
    exams: list[ExamMaps]
    b_value: float


def cohort_maps(
    data: Data, workdir: Path, settings: Settings, maps: MapSettings, scheduler: str = ""
) -> CohortMaps:
    """Write each exam's maps under `workdir`, unless they are there and still right."""
    named, plasma = _named(settings), input_function(maps)
    listing = list_lesions(data, ("t2", *COMPUTABLE), settings)
    check_rows(listing)
    source = str(data) if isinstance(data, str | Path) else FRAME_NAME
    require_no_problems(listing.all_problems(), source)
    if listing.synthetic or not listing.has_images:
        raise InputError(
            "This data has no acquired series. Give a PROSTATEx download, or a lesion table with "
            "a column dicom of patients' folders, or with columns dce and diffusion."
        )
    exams = exams_in(listing.entries)
    dwis = [own_dwi(exam.first) for exam in track(exams, "Reading b-values")]
    method = Method(
        replace(maps, b_value=maps.b_value or cohort_b_value(dwis)), settings.cohort, plasma
    )
    code = digest(source_digest(), method)
    results, pending, keys = {}, [], {}
    for exam, dwi in zip(track(exams, "Looking for finished maps"), dwis, strict=True):
        job = Job(exam, named or to_compute(exam.first, dwi, method.maps.b_value), dwi.b_value)
        keys[exam.name] = _key(job, code)
        results[exam.name] = _stored(exam, workdir.absolute() / FOLDER / exam.name)
        if not job.wanted:
            results[exam.name] = results[exam.name]._replace(record=Record())
        elif results[exam.name].record.key != keys[exam.name]:
            pending.append(job)
    for job, (record, volumes) in track(_run(pending, method, scheduler), "Exams", len(pending)):
        result = results[job.exam.name] = results[job.exam.name]._replace(record=record)
        for name, volume in volumes.items():
            nifti.write(result.path(name), volume)
        if "dwi" in volumes:
            write_text(result.folder / "dwi.bval", f"{method.maps.b_value:g}\n")
        record.key = keys[job.exam.name]
        write_json(result.folder / RECORD, asdict(record))
    adopted = [_adopt(*pair, method) for pair in zip(results.values(), dwis, strict=True)]
    return CohortMaps(listing, adopted, method.maps.b_value)


def _named(settings: Settings) -> tuple[str, ...]:
    names = named_modalities(settings)
    if names is not None and not set(names) & set(COMPUTABLE):
        raise InputError(
            f"--modalities names no map that can be computed. Choose from {listed(COMPUTABLE)}."
        )
    if unknown := [name for name in names or () if name not in ("t2", *COMPUTABLE)]:
        raise InputError(f"{listed(unknown)} cannot be computed. Only {listed(COMPUTABLE)} can.")
    return tuple(name for name in COMPUTABLE if name in (names or ()))


def _key(job: Job, code: str) -> str:
    entry = job.exam.first
    stamps = job.exam.stamps() if job.wanted else ()
    row = entry.cells, entry.study_date, entry.drawn_on
    return digest(code, job.wanted, job.exam.centres, row, stamps)


def _stored(exam: Exam, folder: Path) -> ExamMaps:
    with suppress(OSError, ValueError, TypeError):  # it is computed again
        stored = ExamMaps(exam, Record(**json.loads((folder / RECORD).read_bytes())), folder)
        if all(stored.path(name).is_file() for name in stored.record.files):
            return stored
    return ExamMaps(exam, Record(), folder)


def _run(
    jobs: Sequence[Job], method: Method, scheduler: str
) -> Iterator[tuple[Job, tuple[Record, dict[str, Volume]]]]:
    """One exam at a time here, so that memory does not grow; or on workers that see its files."""
    left = list(jobs)
    if scheduler:
        size, left = JOBS_PER_WORKER * max(worker_count(scheduler), 1), []
        for start in range(0, len(jobs), size):
            batch = [(job, digest(job.exam.stamps())) for job in jobs[start : start + size]]
            for (job, _), made in map_on_cluster(_compute_if_seen, method, batch, scheduler):
                if made:
                    yield job, made
                else:
                    left.append(job)
        if left:
            say(f"The workers cannot see the files of {len(left)} exams, which are computed here.")
    for job in left:
        yield job, compute(job, method)


def _compute_if_seen(
    task: tuple[Job, str], method: Method
) -> tuple[Record, dict[str, Volume]] | None:
    job, stamps = task
    return compute(job, method) if digest(job.exam.stamps()) == stamps else None


def _adopt(result: ExamMaps, dwi: OwnDwi, method: Method) -> ExamMaps:
    """Name the new maps in the exam's entries. An old one goes if it would mix two scales."""
    record, own = result.record, result.exam.first.images
    # A DWI in the patient's DICOM folder would be found again, so it cannot be left out.
    is_odd = (
        dwi.b_value not in (None, method.maps.b_value) and "dicom" not in result.exam.first.cells
    )
    dropped = tuple(
        name
        for name in record.failures.keys() & own.keys()
        if modality_of(name).scale_varies or (name == "dwi" and is_odd)
    )
    for entry in result.exam.entries:
        for name in PHYSICAL:  # so that the table needs no flag for the maps that it keeps
            if name in entry.images and (unit := getattr(method.cohort, f"{name}_unit")):
                entry.units.setdefault(name, unit)
        for name in dropped:
            del entry.images[name]
            entry.units.pop(name, None)
        for name in (one for one in record.files if one in TABLED and one not in entry.covariates):
            entry.images[name] = ImageFile(result.path(name))
            entry.cells.pop(f"{name}_channel", None)
            if name in UNITS:
                entry.units[name] = UNITS[name]
    is_unknown = dwi.is_image and dwi.b_value is None and "dwi" not in record.files
    return result._replace(dropped=dropped, has_dwi_of_unknown_b=is_unknown)
