"""Volumes of one grid that differ in one thing: their time, or their b-value."""

import functools
import math
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from jaxtyping import Float

from pca_jax.data.images import ImageFile
from pca_jax.data.images.channels import Channels
from pca_jax.data.images.common import checked_shape, reading
from pca_jax.data.images.dicom.frames import Frame
from pca_jax.data.images.dicom.pixels import Pixels
from pca_jax.data.images.dicom.stack import Stack
from pca_jax.data.tables import cells
from pca_jax.data.volume import Grid, Point, Volume
from pca_jax.errors import InputError

Item = TypeVar("Item")

SAME_GRID_MM = 0.05
LONGEST_LIST = 2**20  # characters of times or b-values


class SpoiledEcho(NamedTuple):
    repetition_ms: float
    flip_degrees: float


class Acquisition(NamedTuple):
    signal: Float[np.ndarray, "i j k volume"]
    affine: Float[np.ndarray, "4 4"]
    axis: Float[np.ndarray, " volume"]  # each volume's time in seconds, or b-value in s/mm²
    origin: str  # the series or file, for the page
    notes: tuple[str, ...] = ()
    echo: SpoiledEcho | None = None  # if the headers describe a plain spoiled gradient echo

    @property
    def grid(self) -> Grid:
        return Grid(self.signal.shape[:3], self.affine)

    def near(self, centres: Sequence[Point], radius_mm: float) -> np.ndarray:
        """The flat indices of the voxels around some places, or of the nearest where none is."""
        shape = self.grid.shape
        numbered = Volume(np.arange(math.prod(shape)).reshape(shape), self.affine)
        found = [numbered.values_near(centre, radius_mm) for centre in centres]
        nearest = np.rint([self.grid.to_index(centre) for centre in centres]).astype(int)
        return np.unique(
            np.concatenate([*found, np.ravel_multi_index(nearest.T, shape, mode="clip")])
        )


class Absent(InputError):
    """The exam has no series of the kind that a map is made from."""


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def slice_of(frame: Frame) -> tuple[float, ...]:
    return tuple(round(value, 1) for value in frame.position)


def geometry_of(stack: Stack) -> Hashable:
    """What two volumes of one acquisition share, even if one of them lacks a slice."""
    frame = stack.frames[0]
    sizes = (*frame.orientation, *frame.spacing_mm[:2])
    return stack.series.study, frame.pixels.shape[1:], tuple(round(size, 2) for size in sizes)


def repeats_in(stack: Stack) -> list[Stack]:
    """Volumes made of the first, the second and each further frame at every position."""
    columns = grouped(stack.frames, slice_of)
    return [
        replace(stack, frames=[column[turn] for column in columns if turn < len(column)])
        for turn in range(max(map(len, columns)))
    ]


def is_on(stack: Stack, grid: Grid) -> bool:
    own = stack.grid
    return own.shape == grid.shape and np.allclose(own.affine, grid.affine, atol=SAME_GRID_MM)


def complete_ones(volumes: Sequence[Stack]) -> list[Stack]:
    """Those that have every slice and lie where most of the others do."""
    counts = Counter(len(one.frames) for one in volumes)
    usual = max(counts, key=lambda count: (counts[count], count))
    whole = [one for one in volumes if len(one.frames) >= usual]
    grids = (whole[index].grid for index in (0, len(whole) // 2, -1))
    return max(([one for one in whole if is_on(one, grid)] for grid in grids), key=len)


def read_volumes(volumes: Sequence[Stack]) -> tuple[np.ndarray, tuple[str, ...]]:
    """The volumes along a last axis, and what their reader mended."""
    with reading(volumes[0].path):
        signal = np.empty(checked_shape((*volumes[0].grid.shape, len(volumes))), np.float32)

    decode_once = functools.cache(Pixels.read)

    class Kept(Pixels):
        def read(self) -> np.ndarray:
            return decode_once(self)

    def shared(pixels: Pixels) -> Pixels:
        """A file that holds several of the volumes is not decoded again for each."""
        return Kept(*pixels) if pixels.shape[0] > signal.shape[2] else pixels

    notes: list[str] = []
    for index, stack in enumerate(volumes):
        frames = [frame._replace(pixels=shared(frame.pixels)) for frame in stack.frames]
        volume = replace(stack, frames=frames).read()
        signal[..., index] = volume.voxels
        notes += volume.notes
    return signal, tuple(dict.fromkeys(notes))


def series_numbers(volumes: Sequence[Stack]) -> str:
    first, *rest = sorted({one.series.number for one in volumes})
    return f"series {first} to {rest[-1]}" if rest else f"series {first}"


def read_file(file: ImageFile) -> tuple[Channels, np.ndarray]:
    """A 4-D file, and its values as float32."""
    whole = file.read_whole()
    file.volume(whole, 0)  # checks the geometry and the type of the values
    return whole, np.ascontiguousarray(whole.values, np.float32)


def numbers_in(cell: str, column: str, count: int) -> np.ndarray:
    """The numbers in a cell, or in the text file that it names."""
    text = cell
    if not re.fullmatch(r"[-+\d\s.,;eE\[\]()]*", cell):
        with reading(Path(cell)), Path(cell).open(encoding="utf-8-sig") as file:
            text = file.read(LONGEST_LIST)
    words = re.findall(r"[^\s;\[\]()]+", text)
    by_commas = re.findall(r"[^\s;,\[\]()]+", text)  # else a comma is a decimal one
    words = by_commas if len(by_commas) == count else [word.rstrip(",") for word in words]
    return np.array([cells.number(word, f"a value of {column}") for word in words])
