"""From what a user names as data to a cohort."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from pca_jax.data.checks.frame import check_frame
from pca_jax.data.checks.rows import check_rows
from pca_jax.data.checks.scans import check_b_values, check_patient_ids, check_shared_images
from pca_jax.data.cohort import Cohort, Needs
from pca_jax.data.intensity import settle_units
from pca_jax.data.lesions import lesion_of
from pca_jax.data.listing import Listing
from pca_jax.data.phantom import list_phantom
from pca_jax.data.survey import Observer, Reading, read_images
from pca_jax.data.tables.columns import known_name
from pca_jax.data.tables.covariates import (
    check_covariates,
    columns_of,
    is_given,
    matching,
)
from pca_jax.data.tables.features import adopt_features, choose_features, join_features
from pca_jax.data.tables.prostatex import FINDINGS_NAME, read_download
from pca_jax.data.tables.sheet import FRAME_NAME, rows_of_frame
from pca_jax.data.tables.table import Table, list_table, read_table
from pca_jax.errors import InputError
from pca_jax.modalities import DEFAULT_MODALITIES, PHYSICAL
from pca_jax.settings import NO_IMAGES, Settings

if TYPE_CHECKING:
    from pandas import DataFrame

PHANTOM = "phantom"

Data: TypeAlias = "str | Path | DataFrame"


class Inspection(NamedTuple):
    cohort: Cohort  # the lesions with neither a problem nor a reason for exclusion
    readings: list[Reading]
    problems: list[str]

    def require_no_problems(self) -> None:
        require_no_problems(self.problems, self.cohort.source)


def require_no_problems(problems: Sequence[str], source: str) -> None:
    if len(problems) == 1:
        raise InputError(problems[0])
    if problems:
        raise InputError("\n- ".join([f"{source} has {len(problems)} problems:", *problems]))


def load_cohort(data: Data, settings: Settings = Settings(), needs: Needs = Needs()) -> Cohort:
    """Read lesions and their images.

    A lesion that lacks an image or lies outside one is no problem: it is listed in
    `Cohort.excluded`, unless the recipe can score it from its other images.

    Args:
        data: The path of a lesion table or of a PROSTATEx download, the word `phantom`, or a lesion
            table as a pandas DataFrame, whose paths are relative to the working directory.
        settings: Their `modalities` choose the images, and their `cohort` says how to read them.
        needs: What the recipes that will run ask of the cohort.

    Raises:
        InputError: With every problem that was found.
    """
    inspection = inspect(data, settings, needs)
    inspection.require_no_problems()
    return inspection.cohort


def inspect(
    data: Data, settings: Settings, needs: Needs = Needs(), observe: Observer | None = None
) -> Inspection:
    """Read all that can be read, and collect the problems."""
    wanted = named_modalities(settings)
    try:
        listing = list_lesions(data, DEFAULT_MODALITIES if wanted is None else wanted, settings)
    except InputError as error:
        listing = Listing(entries=[], problems=[str(error)])
    source = str(data) if isinstance(data, str | Path) else FRAME_NAME
    return inspect_listing(listing, source, settings, needs, observe)


def named_modalities(settings: Settings) -> tuple[str, ...] | None:
    """The images that --modalities asks for, or None if it leaves the choice to the data."""
    names = dict.fromkeys(map(known_name, settings.modalities))
    return tuple(name for name in names if name not in NO_IMAGES) if names else None


def list_lesions(data: Data, wanted: Sequence[str], settings: Settings) -> Listing:
    """The lesions and where their images are, without reading the images' voxels."""
    if not isinstance(data, str | Path):
        if not hasattr(data, "columns"):
            raise InputError(f"The data is a {type(data).__name__}. Give a path or a DataFrame.")
        return list_table(Table(FRAME_NAME, Path(), rows_of_frame(data)), wanted, settings.cohort)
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


def inspect_listing(
    listing: Listing,
    source: str,
    settings: Settings,
    needs: Needs,
    observe: Observer | None = None,
) -> Inspection:
    """Check the listed lesions, read their images and make the cohort."""
    check_rows(listing)
    features = _find_features(listing, source, settings)
    check_covariates(listing, needs.covariates)
    modalities = _choose_modalities(source, listing, named_modalities(settings), needs)
    readings = read_images(listing, modalities, settings.cohort, needs, observe)
    _check_images(listing, readings, settings, needs)
    usable = (
        reading
        for reading in readings
        if not reading.entry.problems and (reading.entry.centre_lps or not modalities)
    )
    columns = sorted(features or matching(needs.covariates, columns_of(listing.entries)))
    cohort = Cohort(
        lesions=tuple(lesion_of(reading, modalities, columns) for reading in usable),
        modalities=modalities,
        reach_mm=needs.reach_mm,
        source=source,
        synthetic=listing.synthetic,
        cautions=tuple(listing.cautions),
        features=features,
    )
    if needs.allows_missing:
        cohort = cohort.excluding(lambda one: "" if one.crops else "; ".join(one.missing.values()))
    else:
        cohort = cohort.having(modalities)
    cohort = replace(cohort, remarks=(*listing.remarks, *_lesion_remarks(cohort)))
    problems = listing.all_problems()
    if not cohort.lesions and not problems:
        problems = [
            f"No lesion is left: lesion {one.lesion} of {one.patient} is excluded, as {one.reason}."
            for one in cohort.excluded
        ]
    return Inspection(cohort, readings, problems)


def _find_features(listing: Listing, source: str, settings: Settings) -> tuple[str, ...]:
    if settings.cohort.features and listing.entries:
        try:
            join_features(listing, settings.cohort)
        except InputError as error:
            listing.problems.append(str(error))
    elif not listing.has_images and (not listing.has_places or named_modalities(settings) == ()):
        adopt_features(listing, columns_of(listing.entries), Path(source).name)
    return choose_features(listing, settings.covariates)


def _choose_modalities(
    source: str, listing: Listing, wanted: tuple[str, ...] | None, needs: Needs
) -> tuple[str, ...]:
    present = list(dict.fromkeys(name for entry in listing.entries for name in entry.images))
    needs_none = not listing.has_images and (listing.features or not listing.has_places)
    if wanted == () or (not wanted and needs_none) or (not present and listing.all_problems()):
        return ()
    chosen = tuple(name for name in wanted or DEFAULT_MODALITIES if name in present)
    lacking = [name for name in wanted or DEFAULT_MODALITIES if name not in present]
    if wanted and chosen and needs.allows_missing:
        listing.cautions += [
            f"There are no {name} images, so every lesion is scored without them."
            for name in lacking
        ]
        listing.remarks += [
            f"No lesion has a value for {column}."
            for column in needs.covariates
            if "*" not in column and not is_given(listing.entries, column)
        ]
        return wanted
    if lacking and (wanted or not chosen):
        advice = f"Choose from {', '.join(present)} with --modalities."
        if not present:
            advice = "Add a column of paths for each, or a column dicom of patients' folders."
        listing.problems.append(f"{source} has no {' or '.join(lacking)} images. {advice}")
    elif lacking:
        listing.remarks.append(f"There are no {' or '.join(lacking)} images.")
    return chosen


def _check_images(
    listing: Listing, readings: list[Reading], settings: Settings, needs: Needs
) -> None:
    check_shared_images(readings)
    check_b_values(listing, readings)
    if not settings.cohort.trust_patients:
        check_patient_ids(listing)
    if not settings.cohort.trust_frame:
        check_frame(listing, readings, settings.cohort.outside_mm)
    for name in PHYSICAL:
        if levels := [(r.entry, r.unit_levels[name]) for r in readings if name in r.crops]:
            declared = getattr(settings.cohort, f"{name}_unit")
            settle_units(listing, levels, name, declared, needs.is_scale_free)


def _lesion_remarks(cohort: Cohort) -> list[str]:
    had = [name for name in cohort.modalities if any(name in one.crops for one in cohort.lesions)]
    remarks = []
    for one in cohort.lesions:
        name = f"Lesion {one.lesion} of {one.patient}"
        if lacking := [one.missing[image] for image in had if image not in one.crops]:
            remarks += [f"{name} is scored from its other images, as {'; '.join(lacking)}."]
        if one.flags:
            remarks.append(f"{name} is flagged. {'; '.join(one.flags)}.")
    return remarks
