"""The first paper's stages from stock parts, as a skilled user would write them."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
import SimpleITK as sitk
import spams
import torch
from scipy.ndimage import map_coordinates

from experiments.benchmarks.inputs import VIEWS
from experiments.benchmarks.timing import Timing, time_best
from pca_jax.data.crop import Crop
from pca_jax.parallel import core_count, map_streams
from pca_jax.recipes.synergy.boxes import voxel_ranges
from pca_jax.recipes.synergy.settings import DictionarySettings

PLANES = ((0, 1, 2), (0, 2, 1), (1, 2, 0))  # the column, row and normal axis of each channel


def view_offsets(sides_mm: tuple[float, ...], pixels: int, planes: int) -> np.ndarray:
    """[xyz, view, row, column, plane] in mm from a lesion's centre."""
    square = np.zeros((3, pixels, pixels, planes))
    for plane, (column, row, _) in enumerate(PLANES[:planes]):
        square[[row, column], :, :, plane] = (np.indices((pixels, pixels)) + 0.5) / pixels - 0.5
    shifts = np.array([*product(VIEWS.shifts_mm, repeat=3)]).reshape(-1, 3, 1, 1, 1)
    return np.concatenate([side * square + shifts for side in sides_mm]).swapaxes(0, 1).astype("f")


def scipy_views(crop: Crop, offsets: np.ndarray) -> np.ndarray:
    origin, spacing = (np.float32(mm).reshape(3, 1, 1, 1, 1) for mm in crop[2:])
    return map_coordinates(crop.voxels, (offsets - origin) / spacing, order=1, mode="nearest")


def itk_views(crop: Crop, sides_mm: tuple[float, ...], pixels: int, planes: int) -> np.ndarray:
    """One resampling for each scale, plane and in-plane shift gives all the shifts across it."""
    image = sitk.GetImageFromArray(crop.voxels.T)
    image.SetOrigin(crop.origin_mm.tolist())
    image.SetSpacing(crop.spacing_mm.tolist())
    shifts, count = VIEWS.shifts_mm, len(VIEWS.shifts_mm)
    resampler = sitk.ResampleImageFilter()
    resampler.SetNumberOfWorkUnits(1)  # lesions are spread over the cores
    resampler.UseNearestNeighborExtrapolatorOn()
    resampler.SetSize((pixels, pixels, count))
    views = np.empty((len(sides_mm), count, count, count, pixels, pixels, planes), "f")
    for (scale, side), (plane, axes) in product(enumerate(sides_mm), enumerate(PLANES[:planes])):
        direction, corner = np.eye(3)[:, axes], side * (0.5 / pixels - 0.5)
        resampler.SetOutputDirection(direction.ravel().tolist())
        resampler.SetOutputSpacing((side / pixels, side / pixels, shifts[1] - shifts[0]))
        target = np.moveaxis(views[scale, ..., plane], axes, range(3))
        for column, row in product(range(count), repeat=2):
            origin = direction @ (shifts[column] + corner, shifts[row] + corner, shifts[0])
            resampler.SetOutputOrigin(origin.tolist())
            target[column, row] = sitk.GetArrayFromImage(resampler.Execute(image))
    return views.reshape(-1, pixels, pixels, planes)


def numpy_statistics(crop: Crop) -> np.ndarray:
    """Cubes of one shape are gathered, sorted and reduced together."""
    shifts, sides = np.array(VIEWS.shifts_mm), np.array(VIEWS.cube_sides_mm)
    x, y, z = (voxel_ranges(crop.positions_mm(axis), shifts, sides) for axis in range(3))
    boxes = np.array([box for scale in zip(x, y, z, strict=True) for box in product(*scale)])
    shapes, kinds = np.unique(boxes[..., 1] - boxes[..., 0], axis=0, return_inverse=True)
    result = np.empty((len(boxes), 5), "f")
    for kind, shape in enumerate(shapes):
        windows = np.lib.stride_tricks.sliding_window_view(crop.voxels, tuple(shape))
        cubes = windows[tuple(boxes[kinds == kind, :, 0].T)].reshape(-1, shape.prod())
        cubes.sort()  # faster than np.percentile's partitions
        rank = (shape.prod() - 1) * np.array([0.25, 0.5, 0.75])
        below, above = (cubes[:, one(rank).astype(int)] for one in (np.floor, np.ceil))
        quartiles = below + (above - below) * (rank % 1)
        result[kinds == kind] = np.column_stack([cubes.mean(1), cubes.std(1), quartiles])
    return result


def spams_codes(atoms: np.ndarray, patches: np.ndarray) -> Any:
    """A sparse matrix [patch, atom]."""
    # Left to their defaults, eps and lambda1 can make SPAMS return empty float32 codes.
    limits = {"L": DictionarySettings.sparsity, "eps": 0.0, "lambda1": 0.0}
    return spams.omp(patches.T, np.asfortranarray(atoms.T), numThreads=core_count(), **limits).T


def spams_dictionary(patches: np.ndarray, iterations: int, batch_size: int) -> np.ndarray:
    options = {"K": DictionarySettings.atoms, "mode": 3, "lambda1": DictionarySettings.sparsity}
    return spams.trainDL(
        patches.T,
        iter=iterations,
        batchsize=batch_size,
        numThreads=core_count(),
        verbose=False,
        **options,
    ).T


def time_torch(function: Callable[[Any], Any], items: Sequence[Any]) -> Timing:
    """PyTorch gets the better of its own threads and our one stream a core."""
    torch.set_num_threads(1)
    streams = time_best(lambda: map_streams(function, items, "PyTorch"), 2)
    torch.set_num_threads(core_count())
    threads = time_best(lambda: [function(item) for item in items], 2)
    return min(streams, threads, key=lambda timing: timing.seconds)
