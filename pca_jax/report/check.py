"""`check`: the resolved lesion table, and a page that shows each lesion on each image."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pca_jax.data.checks.alignment import LARGE_OFFSET_MM, Levels, grey_levels, offset_mm
from pca_jax.data.cohort import Cohort, Lesion
from pca_jax.data.loading import PHANTOM, Data, inspect
from pca_jax.data.phantom import write_phantom
from pca_jax.data.survey import Reading
from pca_jax.data.tables.covariates import abridged
from pca_jax.data.volume import Volume
from pca_jax.errors import InputError
from pca_jax.evaluation.doubts import exclusion_warnings
from pca_jax.maps.advice import computable
from pca_jax.modalities import modality_of, title_of
from pca_jax.report import CHECK_FILES
from pca_jax.report.csv_files import write_csv
from pca_jax.report.drawing import jpeg_uri
from pca_jax.report.lesion_table import resolved_table
from pca_jax.report.overview import CLOSE_UP_MM, illustrate
from pca_jax.report.page import write_page
from pca_jax.running.loading import runs_of
from pca_jax.running.method import needs_of
from pca_jax.settings import Settings
from pca_jax.storage.run_folder import writing

SHOWN_REMARKS = 12
OUTCOMES = {1: "positive", 0: "negative", None: "unlabelled"}


class _Examiner:
    """Looks at each image while it is in memory: draws it, and compares it with the reference."""

    def __init__(self) -> None:
        self.pictures: dict[int, dict[str, str]] = defaultdict(dict)  # by the reading's id
        self._references: dict[int, tuple[str, Levels]] = {}

    def __call__(self, reading: Reading, modality: str, volume: Volume) -> None:
        entry, centre, axes = reading.entry, reading.entry.centre_lps, reading.axes
        assert centre is not None and axes is not None
        picture = illustrate(volume, centre, axes, entry.outline)
        self.pictures[id(reading)][title_of(modality)] = jpeg_uri(picture)
        if modality in reading.missing or min(volume.voxels.shape) == 1:
            return
        if modality_of(modality).is_reference:
            levels = grey_levels(volume, centre, axes, margin=False)
            self._references[id(reading)] = title_of(modality), levels
        elif id(reading) in self._references:
            title, levels = self._references[id(reading)]
            offset = offset_mm(levels, grey_levels(volume, centre, axes, margin=True))
            if offset is not None:
                size_mm = np.linalg.norm(offset)
                findings = entry.flags if size_mm >= LARGE_OFFSET_MM else entry.notes
                findings.append(f"{modality}: offset by {size_mm:.1f} mm from the {title} image")


@writing(*CHECK_FILES)
def check(data: Data, workdir: str | Path, settings: Settings = Settings()) -> None:
    """Write `check.html` and, if the data has no problems, `lesions.csv`.

    Args:
        data: Anything that `load_cohort` accepts.
        workdir: The folder to write into.
        settings: They choose the images and say how to read them.

    Raises:
        InputError: With every problem that was found, once the page is written.
    """
    workdir, examiner = Path(workdir), _Examiner()
    table, page = workdir / "lesions.csv", workdir / "check.html"
    for own in (data, settings.cohort.features):
        source = Path(own).expanduser() if isinstance(own, str | Path) else workdir
        if table.exists() and source.exists() and table.samefile(source):
            raise InputError(
                f"check would overwrite its own input, {table}. Give another --workdir."
            )
    inspection = inspect(data, settings, needs_of(runs_of(settings)), examiner)
    cohort, entries = inspection.cohort, [reading.entry for reading in inspection.readings]
    excluded = {(one.patient, one.lesion): one.reason for one in cohort.excluded}
    cards = [_card(one, examiner.pictures[id(one)], excluded) for one in inspection.readings]
    summary = _summary(cohort, Counter(card["status"] for card in cards))
    cautions, remarks = (
        [*exclusion_warnings(cohort), *cohort.cautions],
        [*_unlabelled(cohort), *cohort.remarks],
    )
    cautions += computable(entries, data, settings)
    write_page(
        page,
        "check.html",
        cohort=cohort,
        summary=summary,
        cautions=cautions,
        remarks=remarks,
        shown_remarks=SHOWN_REMARKS,
        problems=inspection.problems,
        lesions=[card for card in cards if card["pictures"]],
        outcomes=OUTCOMES,
        close_up_mm=CLOSE_UP_MM,
    )
    if len(remarks) > SHOWN_REMARKS:
        remarks[SHOWN_REMARKS:] = [f"The page lists all {len(remarks)} remarks."]
    print(summary, *cautions, *remarks, f"Look at the lesions in {page}", sep="\n")
    inspection.require_no_problems()
    folder = Path()
    if cohort.synthetic:
        folder = write_phantom(workdir / PHANTOM, settings.cohort).parent
    joined = set(cohort.features if settings.cohort.features else ())
    write_csv(table, resolved_table(entries, folder, without=joined))
    print(f"The resolved lesion table is {table}")


def _card(
    reading: Reading, pictures: dict[str, str], excluded: dict[tuple[str, str], str]
) -> dict[str, Any]:
    entry = reading.entry
    reason = excluded.get((entry.patient, entry.lesion), "")
    findings = {"problem": entry.problems, "excluded": reason, "flagged": entry.flags}
    return {
        "entry": entry,
        "exclusion": reason,
        "missing": [] if reason else list(reading.missing.values()),
        "status": next((status for status, texts in findings.items() if texts), "ok"),
        "pictures": pictures,
    }


def _unlabelled(cohort: Cohort) -> list[str]:
    names = [f"{one.patient} lesion {one.lesion}" for one in cohort.lesions if one.label is None]
    if len(names) in (0, len(cohort)):
        return []
    return [f"These lesions have no label, and will be left out of training: {abridged(names)}."]


def _by_outcome(lesions: Sequence[Lesion]) -> str:
    counts = Counter(one.label for one in lesions)
    return ", ".join(f"{counts[label]} {name}" for label, name in OUTCOMES.items() if counts[label])


def _summary(cohort: Cohort, statuses: Counter[str]) -> str:
    usable = "No lesion can be used."
    if cohort.lesions:
        usable = (
            f"Lesions: {len(cohort)} ({_by_outcome(cohort.lesions)}). "
            f"Patients: {len(set(cohort.patients))}. "
            f"Images: {', '.join(map(title_of, cohort.modalities)) or 'none'}."
        )
    return (
        f"{usable}\nFlagged: {statuses['flagged']}. Excluded: {statuses['excluded']}. "
        f"With a problem: {statuses['problem']}."
    )
