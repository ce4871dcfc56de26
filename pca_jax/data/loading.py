"""From what a user names as data to a cohort."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pca_jax.data.checks.rows import check_rows
from pca_jax.data.cohort import Cohort, Exclusion, Lesion, Needs
from pca_jax.data.intensity import settle_units
from pca_jax.data.listing import Listing
from pca_jax.data.phantom import list_phantom
from pca_jax.data.survey import Illustrator, Reading, read_images
from pca_jax.data.tables.covariates import check_covariates
from pca_jax.data.tables.prostatex import FINDINGS_NAME, read_download
from pca_jax.data.tables.table import read_table
from pca_jax.errors import InputError
from pca_jax.modalities import DEFAULT_MODALITIES, PHYSICAL
from pca_jax.settings import Settings

PHANTOM = "phantom"


class Inspection(NamedTuple):
    cohort: Cohort  # the lesions with neither a problem nor a reason for exclusion
    readings: list[Reading]
    problems: list[str]

    def require_no_problems(self) -> None:
        if len(self.problems) == 1:
            raise InputError(self.problems[0])
        if self.problems:
            heading = f"{self.cohort.source} has {len(self.problems)} problems:"
            raise InputError("\n- ".join([heading, *self.problems]))


def load_cohort(
    data: str | Path, settings: Settings = Settings(), needs: Needs = Needs()
) -> Cohort:
    """Read a PROSTATEx download, a lesion table or the word `phantom`.

    Raises one InputError that lists every problem. Lesions that lack an image or lie outside one
    are no problem: they are left out and listed in `Cohort.excluded`.
    """
    inspection = inspect(data, settings, needs)
    inspection.require_no_problems()
    return inspection.cohort


def inspect(
    data: str | Path,
    settings: Settings,
    needs: Needs = Needs(),
    illustrate: Illustrator | None = None,
) -> Inspection:
    """Read all that can be read, and collect the problems."""
    wanted = tuple(dict.fromkeys(modality.lower() for modality in settings.modalities))
    try:
        listing = _list_lesions(data, wanted or DEFAULT_MODALITIES, settings)
    except InputError as error:
        listing = Listing(entries=[], problems=[str(error)])
    check_rows(listing)
    check_covariates(listing, needs.covariates)
    modalities = _choose_modalities(data, listing, wanted)
    readings = read_images(listing, modalities, settings.cohort, needs, illustrate)
    for modality in (modality for modality in modalities if modality in PHYSICAL):
        if levels := [(r.entry, r.levels[modality]) for r in readings if modality in r.levels]:
            settle_units(listing, levels, modality, getattr(settings.cohort, f"{modality}_unit"))
    cohort = Cohort(
        lesions=tuple(_lesion(r, modalities) for r in readings if _is_usable(r, modalities)),
        modalities=modalities,
        reach_mm=needs.reach_mm,
        source=str(data),
        synthetic=listing.synthetic,
        excluded=tuple(
            Exclusion(patient=e.patient, lesion=e.lesion, label=e.label, reason=reason)
            for e in listing.entries
            if (reason := "; ".join(e.exclusions))
        ),
        remarks=(*listing.remarks, *_flag_remarks(listing)),
    )
    problems = listing.all_problems()
    if not cohort.lesions and not problems:
        problems = [
            f"No lesion is left: {entry.where} is excluded, as {'; '.join(entry.exclusions)}."
            for entry in listing.entries
        ]
    return Inspection(cohort, readings, problems)


def _list_lesions(data: str | Path, wanted: Sequence[str], settings: Settings) -> Listing:
    if str(data) == PHANTOM:
        return list_phantom(settings.cohort)
    path = Path(data).expanduser()
    if not str(data) or not path.exists():
        raise InputError(
            f"The data {str(data)!r} does not exist. Give a PROSTATEx download folder, "
            f"a lesion table (.csv or .xlsx) or the word {PHANTOM}."
        )
    if path.is_dir():
        return read_download(path, wanted, settings.cohort)
    if FINDINGS_NAME.fullmatch(path.name):
        raise InputError(f"{path} is part of a PROSTATEx download. Give the download's folder.")
    return read_table(path, wanted, settings.cohort)


def _choose_modalities(
    data: str | Path, listing: Listing, wanted: tuple[str, ...]
) -> tuple[str, ...]:
    present = list(dict.fromkeys(name for entry in listing.entries for name in entry.images))
    chosen = tuple(name for name in wanted or DEFAULT_MODALITIES if name in present)
    lacking = [name for name in wanted or DEFAULT_MODALITIES if name not in present]
    if not present and listing.all_problems():
        return ()
    if lacking and (wanted or not chosen):
        advice = f"Choose from {', '.join(present)} with --modalities."
        if not present:
            advice = "Add a column of paths for each, or a column dicom of patients' folders."
        listing.problems.append(f"{data} has no {' or '.join(lacking)} images. {advice}")
    elif lacking:
        listing.remarks.append(f"There are no {' or '.join(lacking)} images.")
    return chosen


def _is_usable(reading: Reading, modalities: tuple[str, ...]) -> bool:
    return bool(modalities) and len(reading.crops) == len(modalities) and not reading.entry.problems


def _lesion(reading: Reading, modalities: tuple[str, ...]) -> Lesion:
    entry = reading.entry
    assert entry.centre_lps is not None and reading.axes is not None
    levels = {}
    for modality, crop in reading.crops.items():
        divisor = reading.levels[modality]
        if modality in PHYSICAL:
            divisor = PHYSICAL[modality].unit / entry.units[modality]
        np.divide(crop.voxels, divisor, out=crop.voxels)
        levels[modality] = reading.levels[modality] / divisor
    return Lesion(
        patient=entry.patient,
        lesion=entry.lesion,
        centre_lps=entry.centre_lps,
        crops={modality: reading.crops[modality] for modality in modalities},
        scans={modality: reading.scans[modality] for modality in modalities},
        levels=levels,
        flags=tuple(entry.flags),
        axes=reading.axes,
        label=entry.label,
        size_mm=entry.size_mm,
        covariates=entry.covariates,
    )


def _flag_remarks(listing: Listing) -> list[str]:
    return [
        f"Lesion {entry.lesion} of {entry.patient} is flagged. {'; '.join(entry.flags)}."
        for entry in listing.entries
        if entry.flags and not entry.exclusions
    ]
