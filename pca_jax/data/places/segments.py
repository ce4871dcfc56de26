"""What every kind of outline file is first turned into: numbered and named segments."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from pca_jax.data.volume import Volume
from pca_jax.errors import InputError

MAX_LISTED = 30


class Segment(NamedTuple):
    """One label of a mask, one segment of a segmentation, or one structure of an RTSTRUCT."""

    number: int
    name: str  # free text, so it appears only in messages
    read: Callable[[], Volume]  # its voxels are true inside
    drawn_on: frozenset[str] = frozenset()  # UIDs of the series that it names

    def __str__(self) -> str:
        return f"{self.number} ({self.name})" if self.name else str(self.number)


class Segmentation(NamedTuple):
    path: Path
    segments: Sequence[Segment]
    affine: np.ndarray | None = None  # of an image file, which may have lost its geometry

    def choose(self, cell: str) -> tuple[Segment, str]:
        """The segment that a `mask_label` names, and the letters of the pieces that it names."""
        if not cell and len(self.segments) == 1:
            return self.segments[0], ""
        matches = {s.number: (s, "") for s in self.segments if cell and _is_named(s, cell)}
        if parts := re.fullmatch(r"#?(-?\d+)([a-z]*)", cell.lower()):
            matches = {
                s.number: (s, parts[2]) for s in self.segments if s.number == int(parts[1])
            } | matches
        if len(matches) > 1:
            raise InputError(
                f"mask_label {cell} fits the labels {_listed([s for s, _ in matches.values()])} of "
                f"the mask {self.path}. Write the number after a #, such as #{min(matches)}."
            )
        if not matches:
            raise InputError(
                f"the mask {self.path} has the labels {_listed(self.segments)}. Give each lesion "
                "a row, with one of these numbers or names in a column mask_label."
            )
        return next(iter(matches.values()))

    def label_of(self, segment: Segment, letters: str) -> str:
        """A `mask_label` that names just this, and holds no free text."""
        label = f"{segment.number}{letters}"
        return f"#{label}" if any(_is_named(s, label) for s in self.segments) else label


def boxed(inside: np.ndarray, affine: np.ndarray) -> Volume:
    """A mask cut down to the box around what it marks. An empty one has no voxels."""
    box = (ndimage.find_objects(inside.view(np.uint8)) or [(slice(0, 0),) * 3])[0]
    moved = affine.copy()
    moved[:3, 3] += affine[:3, :3] @ [part.start for part in box]
    return Volume(inside[box].copy(), moved)


def _is_named(segment: Segment, cell: str) -> bool:
    return segment.name.casefold().split() == cell.casefold().split()


def _listed(segments: Sequence[Segment]) -> str:
    more = f" and {len(segments) - MAX_LISTED} more" if len(segments) > MAX_LISTED else ""
    return ", ".join(map(str, segments[:MAX_LISTED])) + more
