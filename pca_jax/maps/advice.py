"""Telling `check` when a missing map can be computed."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pca_jax.data.listing import Entry
from pca_jax.data.loading import Data, named_modalities
from pca_jax.errors import InputError
from pca_jax.maps.diffusion import find_diffusion
from pca_jax.maps.dynamic import FEWEST_TIME_POINTS, find_dynamic
from pca_jax.maps.exams import Exam, Sources, exams_in
from pca_jax.modalities import DEFAULT_MODALITIES, title_of
from pca_jax.settings import Settings

PROBED_EXAMS = 6  # for each map; a probe reads all of an exam's headers
SERIES = {
    "adc": ("diffusion", find_diffusion, 2, "diffusion images at several b-values"),
    "ktrans": ("dce", find_dynamic, FEWEST_TIME_POINTS, "a dynamic series"),
}


def computable(entries: Sequence[Entry], data: Data, settings: Settings) -> list[str]:
    """A remark, with the command, for each wanted map that is missing but can be made."""
    exams = exams_in([entry for entry in entries if entry.centre_lps and not entry.problems])
    named, remarks = named_modalities(settings), []
    modalities = DEFAULT_MODALITIES if named is None else named
    table = shlex.quote(str(data)) if isinstance(data, str | Path) else "TABLE"
    for name in (name for name in modalities if name in (*SERIES, "dwi")):
        kind = name if name in SERIES else "adc"
        lacking = [exam for exam in exams if name not in exam.first.images]
        # The exams with most folders come first, as a dynamic series is often dozens of them.
        likely = sorted(
            lacking,
            key=lambda e: (SERIES[kind][0] not in e.first.cells, -len(e.first.dicom_folders)),
        )
        if able := next((exam for exam in likely[:PROBED_EXAMS] if _has(exam, kind)), None):
            remarks.append(
                f"{title_of(name)} is missing for {len(lacking)} of the {len(exams)} exams. It can "
                f"be computed wherever an exam has {SERIES[kind][3]}, as that of "
                f"{able.first.patient} does. Run this, and then give maps/lesions.csv as --data: "
                f"pca-jax maps --data={table} --workdir=maps"
            )
    return remarks


def _has(exam: Exam, kind: str) -> bool:
    column, choose, fewest, _ = SERIES[kind]
    with suppress(InputError):
        found = Sources(exam).find(column, choose)
        return not isinstance(found, list) or len(found) >= fewest
    return False
