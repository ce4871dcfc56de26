"""Parallel slices of one series and one kind, read as a volume."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from pca_jax.data.images.common import Unusable, affine_of, checked_shape, make_volume, reading
from pca_jax.data.images.dicom.frames import Frame, Series
from pca_jax.data.images.dicom.pixels import check_decoded
from pca_jax.data.images.dicom.roles import DIFFUSION, b_value_in
from pca_jax.data.volume import Grid, Volume
from pca_jax.errors import InputError

SAME_SLICE_MM = 0.01
SLICE_TOLERANCE = 0.1  # how far a slice may lie from its place on the grid, in slices


@dataclass(frozen=True, eq=False)
class Stack:
    path: Path  # its folder, or one of its files where the folder holds other series too
    frames: list[Frame]
    role: str
    damage: tuple[str, ...] = ()  # about unreadable files beside it, which may be its slices

    @property
    def series(self) -> Series:
        return self.frames[0].series

    @property
    def patient_id(self) -> str:
        """For comparing only, never for output."""
        return self.series.patient

    @property
    def b_value(self) -> float | None:
        """Of diffusion images. Their name counts only if their header gives none."""
        if self.role != DIFFUSION:
            return None
        stated = self.frames[0].b_value
        return b_value_in(self.series.name) if stated is None else stated

    @cached_property
    def normal(self) -> np.ndarray:
        return self.frames[0].normal

    @cached_property
    def _slots(self) -> tuple[np.ndarray, np.ndarray]:
        """Each frame's position, and its slice on an even grid along the normal."""
        positions = np.array([frame.position for frame in self.frames])
        heights = positions @ self.normal
        order = heights.argsort(kind="stable")
        gaps = np.diff(heights[order])
        real_gaps = np.sort(gaps[gaps > SAME_SLICE_MM])
        slots = np.zeros(len(heights), int)
        if real_gaps.size:
            step = real_gaps[(real_gaps.size - 1) // 2]
            # Where most gaps are holes, the files' numbers skip as many slices as the gaps do.
            nominal = max(self.frames[0].spacing_mm[2], SAME_SLICE_MM)
            skips = np.abs(np.diff([self.frames[index].instance for index in order]))
            if np.allclose(gaps / nominal, skips, rtol=0, atol=SLICE_TOLERANCE):
                step = nominal
            slots[order[1:]] = np.rint(gaps / step).cumsum()
        return positions, slots

    @cached_property
    def grid(self) -> Grid:
        positions, slots = self._slots
        frame, first, last = self.frames[0], positions[slots.argmin()], positions[slots.argmax()]
        between_rows, between_columns, between_slices = frame.spacing_mm
        steps = [
            np.multiply(frame.orientation[:3], between_columns),
            np.multiply(frame.orientation[3:], between_rows),
            (last - first) / slots.max() if slots.max() else self.normal * between_slices,
        ]
        shape = (frame.pixels.shape[2], frame.pixels.shape[1], int(slots.max()) + 1)
        return Grid(shape, affine_of(np.column_stack(steps), first))

    def describe(self) -> str:
        b_value = "" if self.b_value is None else f", b = {self.b_value:g}"
        return f"series {self.series.number} ({' x '.join(map(str, self.grid.shape))}{b_value})"

    def read(self) -> Volume:
        if self.damage:
            raise InputError(" ".join(self.damage))
        with reading(self.path):
            shape = checked_shape(self.grid.shape)[:3]
            missing = self._missing_slices()
            slices = np.empty(shape[::-1], np.float32)
            repeats = self._fill(slices)
            notes = [f"{repeats} duplicated slices are dropped"] if repeats else []
            for slot in missing:
                slices[slot] = (slices[slot - 1] + slices[slot + 1]) / 2
                notes.append(f"slice {slot + 1} of {len(slices)} is missing and is interpolated")
            return make_volume(slices.T, self.grid.affine, notes)

    def _missing_slices(self) -> list[int]:
        positions, slots = self._slots
        step = self.grid.affine[:3, 2]
        misplacement = positions - self.grid.affine[:3, 3] - np.outer(slots, step)
        if np.linalg.norm(misplacement, axis=1).max() > SLICE_TOLERANCE * np.linalg.norm(step):
            raise Unusable("has unevenly spaced slices. Export the whole series again.")
        if len({(frame.pixels.shape[1:], frame.spacing_mm[:2]) for frame in self.frames}) > 1:
            raise Unusable("has slices of different sizes. Export the series again.")
        missing = sorted(set(range(self.grid.shape[2])) - set(slots.tolist()))
        if len(missing) > 1:
            raise Unusable(
                f"lacks {len(missing)} of its {self.grid.shape[2]} slices, and only one can be "
                "filled in. Export the whole series again."
            )
        return missing

    def _fill(self, slices: np.ndarray) -> int:
        """Write each rescaled frame into its slice, and count the exact duplicates."""
        filled: set[int] = set()
        stored = {pixels: pixels.read() for pixels in dict.fromkeys(f.pixels for f in self.frames)}
        check_decoded(stored)
        for frame, slot in zip(self.frames, self._slots[1].tolist(), strict=True):
            values = stored[frame.pixels][frame.number]
            if frame.scale[:2] != (1, 0):
                values = values * frame.scale.slope + frame.scale.intercept
            if slot in filled and not np.array_equal(slices[slot], values.astype(np.float32)):
                raise Unusable(
                    "holds several different images at one position, such as time points, echoes "
                    "or diffusion directions. Export the one volume that is meant."
                )
            slices[slot] = values
            filled.add(slot)
        return len(self.frames) - len(filled)
