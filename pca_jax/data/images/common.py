"""The limits and checks that every image format shares."""

import errno
import math
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from pca_jax.data.volume import Volume
from pca_jax.errors import InputError

MAX_VOXELS = 2**28
MAX_SPARE_BYTES = 2**20  # beside the voxels
TOO_LONG = "holds far more data than its header declares. Save it again."
MASKED = "non-finite voxels are masked"
SPACING_RANGE_MM = (0.02, 50.0)


class Unusable(Exception):
    """The end of a sentence that starts with the file's name."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in whatever goes wrong.

    Parsers raise nearly any type on damaged bytes, and may quote a header in the message.
    """
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Unusable as error:
        raise InputError(f"{path} {error}") from None
    except Exception as error:
        steps = [frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, ImportError) or "<module>" in steps[2:]:
            raise ImportError(f"The library that reads {path.name} failed to load.") from error
        # A damaged header can ask for a place before the file's start, which gives EINVAL.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            name = error.filename or path
            raise InputError(f"{name} cannot be opened: {error.strerror}.") from None
        raise InputError(f"{path} is damaged or cut short. Copy or export it again.") from error


def checked_shape(shape: Sequence[int]) -> tuple[int, ...]:
    """A header's shape as three axes in space and one of channels, before any voxel is read."""
    shape = tuple(map(int, shape))
    sizes = " x ".join(map(str, shape))
    if len(shape) < 2 or min(shape) < 1:
        raise Unusable(f"claims a size of {sizes}, which is no image. Export it again.")
    if math.prod(shape) > MAX_VOXELS:
        raise Unusable(
            f"claims {sizes} voxels, and the limit is {MAX_VOXELS:,}. "
            "Export it again, or crop it to the pelvis."
        )
    return (*(*shape, 1)[:3], math.prod(shape[3:]))


def affine_of(steps: np.ndarray, origin: np.ndarray) -> np.ndarray:
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = steps, origin
    return affine


def is_axial(normal: np.ndarray) -> bool:
    return bool(np.abs(normal).argmax() == 2)


def unfit_message(modality: str, fault: str) -> str:
    return (
        f"is given as {modality}, but it is {fault}. Name the plain image. To use this one "
        f"all the same, rename its column, as in {modality}_other, and list that in --modalities."
    )


def make_volume(values: np.ndarray, affine: np.ndarray, notes: Sequence[str] = ()) -> Volume:
    """Check the geometry, and mask non-finite values in the same way for every format."""
    if values.dtype.kind not in "buif":
        raise Unusable("holds colours or complex numbers. Export one real value per voxel.")
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    if not np.isfinite(affine).all() or abs(np.linalg.det(affine[:3, :3])) <= 0.1 * spacing.prod():
        raise Unusable("has no valid orientation. Convert it again from the original scan.")
    if spacing.min() < SPACING_RANGE_MM[0] or spacing.max() > SPACING_RANGE_MM[1]:
        sizes = " x ".join(f"{side:.3g}" for side in spacing)
        raise Unusable(f"has voxels of {sizes} mm. Correct the unit of length in its header.")
    with np.errstate(over="ignore", invalid="ignore"):
        voxels = values.astype(np.float32, copy=not values.flags.forc)
    if values.dtype.kind == "f" and not (finite := np.isfinite(voxels)).all():
        voxels = np.where(finite, voxels, np.float32("nan"))
        notes = (*notes, f"{finite.size - np.count_nonzero(finite):,} {MASKED}")
    return Volume(voxels, affine, tuple(notes))
