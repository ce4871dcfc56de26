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
    """One lesion, with the part of each image that lies around it.

    Args:
        patient: The patient's name in the table.
        lesion: The lesion's name, which is unique within the patient.
        centre_lps: Its centre in mm, on axes that point left, posterior and superior.
        crops: For each modality, the normalised image around the centre.
        scans: For each modality, a fingerprint of the whole image's voxels. A lesion without images
            has one of its values in the table.
        missing: For each modality that says nothing of this lesion, the reason. A failed map is
            listed here, and still has its crop.
        flags: What deserves a look.
        axes: The directions of the crops' axes, as columns in LPS.
        outline: A crop that is 1 inside the lesion and 0 outside, or None for a point.
        label: 1 if it is positive, 0 if it is negative, and None if that is not known.
        size_mm: Its longest diameter, if known.
        covariates: The table's other cells as text, such as `zone`, `site` and `fold`.
    """

    patient: str
    lesion: str
    centre_lps: tuple[float, float, float]
    crops: Mapping[str, Crop]
    scans: Mapping[str, str]
    missing: Mapping[str, str] = field(default_factory=dict)
    flags: tuple[str, ...] = ()
    axes: np.ndarray = field(default_factory=lambda: np.eye(3))
    outline: Crop | None = None
    label: int | None = None
    size_mm: float | None = None
    covariates: Mapping[str, str] = field(default_factory=dict)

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
    """The lesions that a recipe is trained on or scores, as `load_cohort` gives them.

    Args:
        lesions: The lesions that can be used, in the table's order.
        modalities: The names of their images.
        reach_mm: How far each crop reaches from its centre. That of a larger lesion covers it.
        source: What was given as the data, for messages.
        synthetic: Whether the lesions are the phantom's.
        excluded: The lesions that were left out, each with its reason.
        remarks: What was noticed or decided while the data was read.
        cautions: Remarks that belong at the top of every page.
        features: The covariates that came from a table of features.
    """

    lesions: tuple[Lesion, ...]
    modalities: tuple[str, ...]
    reach_mm: float
    source: str
    synthetic: bool = False
    excluded: tuple[Exclusion, ...] = ()
    remarks: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    features: tuple[str, ...] = ()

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
