"""Reading a listing's images, a patient at a time, and checking each lesion against them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from pca_jax.data.cohort import Needs
from pca_jax.data.crop import Crop, cut_crop, lesion_axes
from pca_jax.data.images.common import MASKED
from pca_jax.data.intensity import LEVEL_RADIUS_MM, level_near, positive_median
from pca_jax.data.listing import Entry, Listing, Source
from pca_jax.data.volume import Grid, Volume
from pca_jax.errors import InputError
from pca_jax.modalities import PHYSICAL, modality_of
from pca_jax.parallel import map_streams
from pca_jax.settings import CohortSettings

CORE_RADIUS_MM = 5.0
MOSTLY = 0.5
NOTICEABLE_MM = 0.05


@dataclass
class Reading:
    """What the images hold for one entry, by modality. Crops are still as stored."""

    entry: Entry
    crops: dict[str, Crop] = field(default_factory=dict)
    levels: dict[str, float] = field(default_factory=dict)
    unit_levels: dict[str, float] = field(default_factory=dict)  # by which units are judged
    scans: dict[str, str] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    axes: np.ndarray | None = None
    grids: dict[str, Grid] = field(default_factory=dict)


# Is shown each image of each lesion that has a centre, the reference image first.
Observer = Callable[[Reading, str, Volume], None]


def read_images(
    listing: Listing,
    modalities: tuple[str, ...],
    settings: CohortSettings,
    needs: Needs,
    observe: Observer | None,
) -> list[Reading]:
    """One reading for each entry, in order. What is wrong is written into the entries."""
    readings = {id(entry): Reading(entry) for entry in listing.entries}
    reference_first = sorted(
        modalities, key=lambda modality: not modality_of(modality).is_reference
    )

    def read_patient(entries: list[Entry]) -> None:
        for modality in reference_first:
            users: dict[Source, list[Reading]] = {}
            for entry in entries:
                if modality in entry.images:
                    users.setdefault(entry.images[modality], []).append(readings[id(entry)])
                elif not entry.problems:
                    readings[id(entry)].missing[modality] = f"it has no {modality} image"
            for source, group in users.items():
                _read_image(source, modality, group, settings, needs, observe)

    map_streams(read_patient, list(listing.by_patient().values()), "Reading images")
    return list(readings.values())


def _read_image(
    source: Source,
    modality: str,
    readings: list[Reading],
    settings: CohortSettings,
    needs: Needs,
    observe: Observer | None,
) -> None:
    try:
        volume = source.read()
    except InputError as error:
        for reading in readings:
            reading.entry.problems.append(str(error))
        return
    fingerprint = volume.fingerprint()
    for reading in readings:
        entry = reading.entry
        if (centre := entry.centre_lps) is None:
            continue
        for note in volume.notes:  # a fitted map is always masked somewhere, such as in the air
            is_harmless = note.endswith(MASKED) and (
                np.isfinite(volume.values_near(centre, CORE_RADIUS_MM)).all()
            )
            (entry.notes if is_harmless else entry.flags).append(f"{modality}: {note}")
        tolerance = settings.outside_mm
        outside_mm = volume.grid.outside_mm(centre)
        if reading.axes is None:
            reading.axes = lesion_axes(volume)
        reading.grids[modality] = volume.grid
        if outside_mm > max(tolerance, NOTICEABLE_MM):
            reading.missing[modality] = (
                f"it lies {outside_mm:.1f} mm outside its {modality} image "
                f"(--cohort.outside_mm is {tolerance:g})"
            )
        else:
            if outside_mm >= NOTICEABLE_MM:
                entry.flags.append(
                    f"{modality}: the lesion lies {outside_mm:.1f} mm outside the image"
                )
            _cut(reading, volume, modality, needs)
        if observe:
            observe(reading, modality, volume)
        if modality in reading.crops:
            reading.scans[modality] = fingerprint


def _cut(reading: Reading, volume: Volume, modality: str, needs: Needs) -> None:
    entry, centre = reading.entry, reading.entry.centre_lps
    assert centre is not None and reading.axes is not None
    reach_mm = max(needs.reach_mm, (entry.size_mm or 0) / 2 + volume.spacing_mm.max())
    crop, level = cut_crop(volume, centre, reading.axes, reach_mm), level_near(volume, centre)
    if not level or not crop.exists.any():
        reading.missing[modality] = (
            f"its {modality} image has no positive value within {LEVEL_RADIUS_MM:g} mm"
        )
        return
    reading.crops[modality] = crop
    reading.levels[modality] = reading.unit_levels[modality] = level
    core = volume.values_near(centre, CORE_RADIUS_MM)
    if core.size and (empty := np.mean(np.isnan(core) | (core == 0))) > MOSTLY:
        entry.flags.append(f"{modality}: {empty:.0%} of the lesion's voxels are zero or masked")
        if modality_of(modality).kind in PHYSICAL:
            reading.missing[modality] = f"its {modality} map is mostly zero or masked at the lesion"
            reading.unit_levels[modality] = positive_median(volume.voxels)
