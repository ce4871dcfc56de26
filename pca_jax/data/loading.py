"""From what a user names as data to a cohort."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pca_jax.data.checks.rows import check_rows
from pca_jax.data.cohort import Cohort, Lesion, Needs
from pca_jax.data.crop import Crop, cut_crop
from pca_jax.data.intensity import settle_units
from pca_jax.data.listing import Listing
from pca_jax.data.phantom import list_phantom
from pca_jax.data.survey import Illustrator, Reading, read_images
from pca_jax.data.tables.covariates import check_covariates, is_given
from pca_jax.data.tables.prostatex import FINDINGS_NAME, read_download
from pca_jax.data.tables.table import read_table
from pca_jax.data.volume import Point, Volume
from pca_jax.errors import InputError
from pca_jax.modalities import DEFAULT_MODALITIES, PHYSICAL
from pca_jax.settings import Settings

PHANTOM = "phantom"
OUTLINE_BORDER = 2  # voxels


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
    are no problem: they are listed in `Cohort.excluded`, unless the recipe can do without it.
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
    modalities = _choose_modalities(data, listing, wanted, needs)
    readings = read_images(listing, modalities, settings.cohort, needs, illustrate)
    for name in (name for name in modalities if name in PHYSICAL):
        if levels := [(r.entry, r.unit_levels[name]) for r in readings if name in r.crops]:
            declared = getattr(settings.cohort, f"{name}_unit")
            settle_units(listing, levels, name, declared, needs.is_scale_free)
    cohort = Cohort(
        lesions=tuple(_lesion(r, modalities) for r in readings if _is_usable(r, modalities)),
        modalities=modalities,
        reach_mm=needs.reach_mm,
        source=str(data),
        synthetic=listing.synthetic,
    )
    if needs.allows_missing:
        cohort = cohort.excluding(lambda one: "" if one.crops else "; ".join(one.missing.values()))
    else:
        cohort = cohort.having(modalities)
    cohort = replace(
        cohort,
        remarks=(*listing.remarks, *_flag_remarks(cohort)),
        cautions=tuple(listing.cautions),
    )
    problems = listing.all_problems()
    if not cohort.lesions and not problems:
        problems = [
            f"No lesion is left: lesion {one.lesion} of {one.patient} is excluded, as {one.reason}."
            for one in cohort.excluded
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
    data: str | Path, listing: Listing, wanted: tuple[str, ...], needs: Needs
) -> tuple[str, ...]:
    present = list(dict.fromkeys(name for entry in listing.entries for name in entry.images))
    chosen = tuple(name for name in wanted or DEFAULT_MODALITIES if name in present)
    lacking = [name for name in wanted or DEFAULT_MODALITIES if name not in present]
    if not present and listing.all_problems():
        return ()
    if wanted and chosen and needs.allows_missing:
        listing.cautions += [
            f"There are no {name} images, so every lesion is scored without them."
            for name in lacking
        ]
        listing.remarks += [
            f"No lesion has a value for {column}."
            for column in needs.covariates
            if not is_given(listing.entries, column)
        ]
        return wanted
    if lacking and (wanted or not chosen):
        advice = f"Choose from {', '.join(present)} with --modalities."
        if not present:
            advice = "Add a column of paths for each, or a column dicom of patients' folders."
        listing.problems.append(f"{data} has no {' or '.join(lacking)} images. {advice}")
    elif lacking:
        listing.remarks.append(f"There are no {' or '.join(lacking)} images.")
    return chosen


def _is_usable(reading: Reading, modalities: tuple[str, ...]) -> bool:
    return bool(modalities) and reading.entry.centre_lps is not None and not reading.entry.problems


def _lesion(reading: Reading, modalities: tuple[str, ...]) -> Lesion:
    entry = reading.entry
    assert entry.centre_lps is not None
    axes = np.eye(3) if reading.axes is None else reading.axes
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
        crops={name: reading.crops[name] for name in modalities if name in reading.crops},
        scans={name: reading.scans[name] for name in modalities if name in reading.scans},
        levels=levels,
        missing={name: reading.missing[name] for name in modalities if name in reading.missing},
        flags=tuple(entry.flags),
        axes=axes,
        outline=entry.outline and _outline_crop(entry.outline, entry.centre_lps, axes),
        label=entry.label,
        size_mm=entry.size_mm,
        covariates=entry.covariates,
    )


def _outline_crop(outline: Volume, centre_lps: Point, axes: np.ndarray) -> Crop:
    """The whole outline within a border of zeros, so that repeating its edge adds nothing."""
    affine = outline.affine.copy()
    affine[:3, 3] = outline.grid.to_world(np.full(3, -OUTLINE_BORDER))
    padded = Volume(np.pad(outline.voxels.astype(np.float32), OUTLINE_BORDER), affine)
    inside_mm = (outline.grid.to_world(np.argwhere(outline.voxels)) - centre_lps) @ axes
    reach_mm = np.abs(inside_mm).max() + OUTLINE_BORDER * outline.spacing_mm.max()
    crop = cut_crop(padded, centre_lps, axes, reach_mm)
    is_inside = crop.voxels >= min(0.5, crop.voxels.max())  # interpolation can thin a tiny one
    return crop._replace(voxels=is_inside.astype(np.float32), exists=np.ones_like(is_inside))


def _flag_remarks(cohort: Cohort) -> list[str]:
    had = [name for name in cohort.modalities if any(name in one.crops for one in cohort.lesions)]
    remarks = []
    for one in cohort.lesions:
        name = f"Lesion {one.lesion} of {one.patient}"
        if lacking := [one.missing[image] for image in had if image not in one.crops]:
            remarks += [f"{name} is scored from its other images, as {'; '.join(lacking)}."]
        if one.flags:
            remarks.append(f"{name} is flagged. {'; '.join(one.flags)}.")
    return remarks
