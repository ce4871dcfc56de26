"""Standardised views of a cohort's lesions: what the network and the dictionaries are shown."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Int

from pca_jax.data.cohort import Cohort
from pca_jax.data.crop import Crop
from pca_jax.modalities import Modality
from pca_jax.ops.pool import Pool, add_to_pool, empty_pool
from pca_jax.ops.sampling import Grid
from pca_jax.parallel import map_streams, stepwise
from pca_jax.stages import State

SHAPE_MULTIPLE = 16  # crops are padded to few shapes, as each shape compiles once
SCALING_VOXELS = 2000  # of each lesion


class Viewer(NamedTuple):
    """One way to look at one modality."""

    modality: str
    sample: Callable[..., Array]  # a function of `ops.sampling`
    shifts_mm: tuple[float, ...]
    sides_mm: tuple[float, ...]
    pixels: int

    @property
    def view_count(self) -> int:
        return len(self.sides_mm) * len(self.shifts_mm) ** 3

    def views(self, scaling: State, crop: Crop, numbers: np.ndarray | None = None) -> Array:
        """All of a crop's views, or those with the given numbers."""
        shifts, sides = (np.array(mm, np.float32) for mm in (self.shifts_mm, self.sides_mm))
        grid = to_grid(standardise(crop, scaling))
        return self.sample(grid, shifts, sides, numbers, pixels=self.pixels)

    def originals(self, crop: Crop) -> Int[np.ndarray, " view"]:
        """For each view, the first that is the same, as all shifts across a lone slice are."""
        shifts = [self.shifts_mm.index(mm) for mm in self.shifts_mm]
        axes = (np.multiply(shifts, size > 1) for size in crop.voxels.shape)
        numbers = np.arange(self.view_count).reshape(-1, *[len(shifts)] * 3)
        return numbers[:, *np.ix_(*axes)].ravel()

    def map_lesions(
        self,
        function: Callable[[Array], Array],
        scaling: State,
        cohort: Cohort,
        description: str,
        numbers: Sequence[int] = (),
    ) -> np.ndarray:
        """`function`, which treats each view alone, of all views or those with the given numbers.

        Each lesion has a call of its own, so that its company cannot change its result.
        """

        def run(crop: Crop) -> np.ndarray:
            wanted = self.originals(crop)[list(numbers) or slice(None)]
            distinct, places = np.unique(wanted, return_inverse=True)
            views = self.views(scaling, crop, distinct if len(distinct) < self.view_count else None)
            return np.asarray(function(views))[places]

        # Results go straight into one array: the memory of many small ones is never given back.
        crops = cohort.crops(self.modality)
        result = np.repeat(run(crops[0])[None], len(crops), axis=0)
        map_streams(
            lambda k: np.copyto(result[k], run(crops[k])), range(1, len(crops)), description
        )
        return result

    def draw_pool(self, scaling: State, cohort: Cohort, slots: int, seed: int) -> Pool:
        """Up to `slots` views of each class, shared evenly among its lesions."""
        generator, labels = np.random.default_rng(seed), cohort.labels
        counts = np.zeros(len(cohort), int)
        for rows in (np.flatnonzero(labels == label) for label in range(2)):
            shares = np.diff(np.arange(len(rows) + 1) * slots // len(rows))
            counts[rows] = np.minimum(shares, self.view_count)
        pool, size = None, 2 ** int(counts.max() - 1).bit_length()  # few sizes, as each compiles
        for row in stepwise(np.flatnonzero(counts), "drawing views"):
            numbers = generator.permutation(self.view_count)[:size]
            views = self.views(scaling, cohort.lesions[row].crops[self.modality], numbers)
            pool = empty_pool(slots, views.shape[1:]) if pool is None else pool
            # Waiting keeps many lesions' views from queueing up in memory.
            pool = jax.block_until_ready(add_to_pool(pool, labels[row], views, counts[row]))
        assert pool is not None
        return pool


def fit_scaling(cohort: Cohort, modality: Modality) -> State:
    """One mean and SD for the whole cohort, so that absolute values keep their meaning.

    A heavy-tailed modality is first compressed by asinh(value / median).
    """
    voxels = (crop.voxels[crop.exists] for crop in cohort.crops(modality.name))
    # A copy of each sample lets the rest of that lesion's voxels be freed.
    values = np.concatenate([one[:: max(len(one) // SCALING_VOXELS, 1)].copy() for one in voxels])
    heavy = modality.heavy_tailed and (values > 0).any()
    knee = np.median(values[values > 0]) if heavy else np.float32(0)
    values = _compress(values, knee)
    return {"knee": knee, "mean": values.mean(), "sd": values.std() or np.float32(1)}


def standardise(crop: Crop, scaling: State) -> Crop:
    voxels = (_compress(crop.voxels, scaling["knee"]) - scaling["mean"]) / scaling["sd"]
    return crop._replace(voxels=voxels)


def to_grid(crop: Crop) -> Grid:
    shape = np.array(crop.voxels.shape, np.int32)
    padded = np.zeros(shape + -shape % SHAPE_MULTIPLE, np.float32)
    padded[tuple(map(slice, shape))] = crop.voxels
    return Grid(
        padded, crop.origin_mm.astype(np.float32), crop.spacing_mm.astype(np.float32), shape
    )


def _compress(values: np.ndarray, knee: np.floating) -> np.ndarray:
    return np.arcsinh(values / knee) if knee else values
