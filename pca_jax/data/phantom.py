"""A seeded synthetic cohort with oblique, anisotropic scans and overlapping classes.

A hidden severity darkens a lesion in T2 and ADC and brightens it in Ktrans. The two classes'
severities overlap, so that even a perfect reading of it has an AUC of about 0.9. With
`phantom_grain`, part of the signal moves to a ripple that is finer in significant lesions.
"""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pca_jax.data.images.common import affine_of
from pca_jax.data.listing import Entry, Listing
from pca_jax.data.volume import RAS_TO_LPS, Volume, as_point
from pca_jax.files import atomically
from pca_jax.settings import CohortSettings

SIGNIFICANT_SHARE = 0.3
SEPARATION = 1.9  # between the classes' mean severities, in standard deviations
GLAND_RADII_MM = np.array([24.0, 19.0, 21.0])
FIELD_OF_VIEW_MM = (80.0, 80.0, 57.0)
LESIONS_APART_MM = 17.0
RIPPLE_RADIUS_MM, RIPPLE_DEPTH = 11.0, 0.35
RIPPLE_WAVELENGTHS_MM = (12.0, 6.0)  # in each class


class Contrast(NamedTuple):
    spacing_mm: tuple[float, float, float]
    outside: float
    transition_zone: float
    peripheral_zone: float
    lesion: float  # at severity 0
    per_severity: float  # change in the logarithm of a lesion's value
    texture: float
    noise: float


CONTRASTS = {
    "t2": Contrast((0.5, 0.5, 3.0), 220, 330, 480, 250, -0.16, 0.08, 0.06),
    "adc": Contrast((2.0, 2.0, 3.0), 1000, 1350, 1650, 1050, -0.18, 0.05, 0.05),
    "ktrans": Contrast((1.5, 1.5, 3.0), 0.08, 0.22, 0.14, 0.3, 0.3, 0.15, 0.12),
}
UNITS = {"adc": 1e-6, "ktrans": 1.0}


class Spot(NamedTuple):
    offset_mm: np.ndarray  # from the gland's centre, along its axes
    radius_mm: float
    label: int
    severity: float


class Anatomy(NamedTuple):
    centre_lps: np.ndarray
    axes: np.ndarray
    spots: list[Spot]

    def to_world(self, offset_mm: np.ndarray) -> np.ndarray:
        return self.centre_lps + self.axes @ offset_mm


@dataclass(frozen=True)
class PhantomScan:
    seed: int
    patient: int
    modality: str
    field_of_view_mm: tuple[float, float, float] = FIELD_OF_VIEW_MM
    grain: float = 0.0

    @property
    def path(self) -> Path:
        return Path(_name(self.patient), f"{self.modality}.nii")

    def read(self) -> Volume:
        anatomy, contrast = _anatomy(self.seed, self.patient), CONTRASTS[self.modality]
        random = np.random.default_rng([self.seed, self.patient, *self.modality.encode()])
        shape = tuple(np.rint(np.divide(self.field_of_view_mm, contrast.spacing_mm)).astype(int))
        first_mm = random.uniform(-1, 1, 3) - (np.array(shape) - 1) / 2 * contrast.spacing_mm
        affine = affine_of(anatomy.axes * contrast.spacing_mm, anatomy.to_world(first_mm))
        steps = zip(first_mm, contrast.spacing_mm, shape, strict=True)
        places = np.ix_(*((a + step * np.arange(n)).astype(np.float32) for a, step, n in steps))
        voxels = _tissue(places, anatomy, contrast, random, self.grain)
        voxels *= 1 + contrast.noise * random.standard_normal(shape, np.float32)
        voxels *= random.lognormal(0, 0.04 if self.modality in UNITS else 0.4)
        return Volume(np.abs(voxels), affine)


def list_phantom(
    settings: CohortSettings, field_of_view_mm: tuple[float, float, float] = FIELD_OF_VIEW_MM
) -> Listing:
    entries = []
    for patient in range(settings.phantom_patients):
        anatomy = _anatomy(settings.phantom_seed, patient)
        entries += [
            Entry(
                where=f"{_name(patient)} lesion {number}",
                patient=_name(patient),
                lesion=str(number),
                label=spot.label,
                centre_lps=as_point(anatomy.to_world(spot.offset_mm)),
                size_mm=round(2 * spot.radius_mm, 1),
                images={
                    name: PhantomScan(
                        settings.phantom_seed,
                        patient,
                        name,
                        field_of_view_mm,
                        settings.phantom_grain,
                    )
                    for name in CONTRASTS
                },
                units=dict(UNITS),
                covariates={"zone": _zone(spot.offset_mm)},
            )
            for number, spot in enumerate(anatomy.spots, 1)
        ]
    return Listing(entries=entries, synthetic=True)


def write_phantom(folder: Path, settings: CohortSettings) -> Path:
    """Write the phantom as NIfTI files and a lesion table, and return the table's path."""
    import nibabel

    entries = list_phantom(settings).entries
    for source in dict.fromkeys(source for entry in entries for source in entry.images.values()):
        volume = source.read()
        with atomically(folder / source.path) as draft:
            nibabel.save(nibabel.Nifti1Image(volume.voxels, RAS_TO_LPS @ volume.affine), draft)
    header = ["patient", "lesion", "label", "zone", "size_mm", "x_lps", "y_lps", "z_lps"]
    rows = [
        [
            *(e.patient, e.lesion, e.label, e.covariates["zone"], e.size_mm, *(e.centre_lps or ())),
            *(source.path.as_posix() for source in e.images.values()),
        ]
        for e in entries
    ]
    with atomically(folder / "lesions.csv") as draft, draft.open("w", newline="") as file:
        csv.writer(file).writerows([[*header, *CONTRASTS], *rows])
    return folder / "lesions.csv"


def _name(patient: int) -> str:
    return f"phantom-{patient:03}"


def _anatomy(seed: int, patient: int) -> Anatomy:
    random = np.random.default_rng([seed, patient])
    tilt, turn = np.radians([random.uniform(-30, 10), random.uniform(-6, 6)])
    about_x = [[1, 0, 0], [0, np.cos(tilt), -np.sin(tilt)], [0, np.sin(tilt), np.cos(tilt)]]
    about_z = [[np.cos(turn), -np.sin(turn), 0], [np.sin(turn), np.cos(turn), 0], [0, 0, 1]]
    count = random.choice([1, 2, 3], p=[0.55, 0.3, 0.15])
    spots: list[Spot] = []
    for offset in random.uniform(-0.75, 0.75, (200, 3)):
        offset_mm = offset * GLAND_RADII_MM
        is_apart = all(np.linalg.norm(offset_mm - s.offset_mm) > LESIONS_APART_MM for s in spots)
        if len(spots) < count and is_apart and np.linalg.norm(offset) < 0.8:
            label = int(random.random() < SIGNIFICANT_SHARE)
            severity = random.normal(SEPARATION * label)
            spots.append(Spot(offset_mm, random.uniform(5, 8), label, severity))
    return Anatomy(random.normal([-10, 25, -20], 12), np.array(about_z) @ about_x, spots)


def _zone(offset_mm: np.ndarray) -> str:
    return "PZ" if offset_mm[1] > 4 else "AS" if offset_mm[1] < -10 else "TZ"


def _tissue(
    places: tuple[np.ndarray, ...],
    anatomy: Anatomy,
    contrast: Contrast,
    random: np.random.Generator,
    grain: float,
) -> np.ndarray:
    def ellipsoid(centre_mm: np.ndarray, radii_mm: np.ndarray, sharpness: float) -> np.ndarray:
        x, y, z = (
            ((place - float(centre)) / float(radius)) ** 2
            for place, centre, radius in zip(places, centre_mm, radii_mm, strict=True)
        )
        return np.clip(0.5 + sharpness * (1 - (x + y + z)), 0, 1)

    gland = ellipsoid(np.zeros(3), GLAND_RADII_MM, 4)
    inner = ellipsoid(np.array([0, -5, 0]), GLAND_RADII_MM * [0.75, 0.65, 0.85], 3)
    voxels = contrast.outside + gland * (contrast.peripheral_zone - contrast.outside)
    voxels += inner * (contrast.transition_zone - voxels)
    for spot in anatomy.spots:
        severity = spot.severity + random.normal(0, 0.5) - grain * SEPARATION * spot.label
        value = float(contrast.lesion * np.exp(contrast.per_severity * severity))
        voxels += ellipsoid(spot.offset_mm, np.full(3, spot.radius_mm), 1.2) * (value - voxels)
    for spot in anatomy.spots if grain else ():
        near = ellipsoid(spot.offset_mm, np.full(3, RIPPLE_RADIUS_MM), 2)
        wavelength_mm = RIPPLE_WAVELENGTHS_MM[spot.label] * random.lognormal(0, 0.6 * (1 - grain))
        x, y = (np.sin(2 * np.pi * p / wavelength_mm + random.uniform(0, 7)) for p in places[:2])
        voxels *= 1 + RIPPLE_DEPTH * near * (x + y) / 2
    for _ in range(3):
        x, y, z = (np.sin(p * random.uniform(0.2, 0.9) + random.uniform(0, 7)) for p in places)
        voxels *= 1 + contrast.texture * x * y * z
    return voxels
