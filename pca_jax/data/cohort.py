"""Lesions with their crops: what every recipe reads."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from pca_jax.data.crop import Crop


class Needs(NamedTuple):
    """What the recipes that will run ask of a cohort."""

    reach_mm: float = 21.0  # how far from a lesion's centre they look along an axis
    covariates: tuple[str, ...] = ()  # table columns that they read
    allows_missing: bool = False  # they score a lesion that lacks some of the images
    is_scale_free: bool = False  # they divide a map whose scale varies by its level


@dataclass(frozen=True, kw_only=True, repr=False)
class Lesion:
    patient: str
    lesion: str
    centre_lps: tuple[float, float, float]
    crops: Mapping[str, Crop]
    # By modality, a fingerprint of the whole image's voxels; without images, one of its values.
    scans: Mapping[str, str]
    # By modality, why the image says nothing of this lesion. A failed map still has its crop.
    missing: Mapping[str, str] = field(default_factory=dict)
    flags: tuple[str, ...] = ()  # what deserves a look
    axes: np.ndarray = field(default_factory=lambda: np.eye(3))  # of the crops, as LPS columns
    outline: Crop | None = None  # 1 inside the lesion and 0 outside, on the crops' axes
    label: int | None = None
    size_mm: float | None = None
    covariates: Mapping[str, str] = field(default_factory=dict)  # zone, fold, site, ...

    def __repr__(self) -> str:
        sizes = {name: "x".join(map(str, crop.voxels.shape)) for name, crop in self.crops.items()}
        crops = "".join(f", {name} {size}" for name, size in sizes.items())
        return f"Lesion({self.lesion!r} of {self.patient!r}, label {self.label}{crops})"


@dataclass(frozen=True, kw_only=True)
class Exclusion:
    patient: str
    lesion: str
    label: int | None
    reason: str


@dataclass(frozen=True, kw_only=True, repr=False)
class Cohort:
    lesions: tuple[Lesion, ...]
    modalities: tuple[str, ...]
    reach_mm: float  # each crop covers this much around the centre, or half the lesion if larger
    source: str  # what the user gave as data, for messages
    synthetic: bool = False
    excluded: tuple[Exclusion, ...] = ()
    remarks: tuple[str, ...] = ()  # about the cohort as a whole
    cautions: tuple[str, ...] = ()  # remarks that belong at the top of every page
    features: tuple[str, ...] = ()  # the covariates that a table of features gave

    def __len__(self) -> int:
        return len(self.lesions)

    def __repr__(self) -> str:
        parts = [
            f"{len(self)} lesions of {len(set(self.patients))} patients",
            f"{sum(one.label == 1 for one in self.lesions)} positive",
            f"images: {' '.join(self.modalities) or 'none'}",
            *([f"{len(self.features)} features"] if self.features else []),
            *([f"{len(self.excluded)} excluded"] if self.excluded else []),
        ]
        return f"Cohort({', '.join(parts)})"

    @property
    def patients(self) -> np.ndarray:
        return np.array([lesion.patient for lesion in self.lesions])

    @property
    def labels(self) -> np.ndarray:
        return np.array([lesion.label for lesion in self.lesions], dtype=int)

    def crops(self, modality: str) -> list[Crop]:
        return [lesion.crops[modality] for lesion in self.lesions]

    def take(self, rows: Iterable[int]) -> Self:
        return replace(self, lesions=tuple(self.lesions[row] for row in rows))

    def excluding(self, reason: Callable[[Lesion], str]) -> Self:
        """Move the lesions for which there is a reason to `excluded`."""
        reasons = list(map(reason, self.lesions))
        left_out = (
            Exclusion(patient=one.patient, lesion=one.lesion, label=one.label, reason=text)
            for one, text in zip(self.lesions, reasons, strict=True)
            if text
        )
        kept = self.take(row for row, text in enumerate(reasons) if not text)
        return replace(kept, excluded=(*self.excluded, *left_out))

    def having(self, modalities: Sequence[str]) -> Self:
        """Exclude the lesions that have no crop of one of the modalities."""
        return self.excluding(
            lambda one: "; ".join(one.missing[k] for k in modalities if k not in one.crops)
        )

    def without_labels(self) -> Self:
        return replace(self, lesions=tuple(replace(one, label=None) for one in self.lesions))
