"""Exact statistics of many overlapping boxes of voxels.

This is NumPy and not JAX: it runs once for a cohort, on crops of any shape, and its one sort
is many times slower in XLA on a CPU.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float, Int

STATISTICS = ("mean", "sd", "p25", "p50", "p75")
QUARTILES = np.array([0.25, 0.5, 0.75])
WORD_BITS = 64
# Faces often pass through voxel centres, where a header's rounding must not decide the side.
FACE_NUDGE_MM = 1e-3


def voxel_ranges(
    positions_mm: Float[np.ndarray, " voxel"],
    centres_mm: Float[np.ndarray, " shift"],
    sides_mm: Float[np.ndarray, " scale"],
) -> Int[np.ndarray, "scale shift 2"]:
    """Start and stop of the voxels in [centre - side/2, centre + side/2), or of the nearest."""
    faces = centres_mm[None, :, None] + sides_mm[:, None, None] * np.array([-0.5, 0.5])
    ranges = np.searchsorted(positions_mm, faces - FACE_NUDGE_MM)
    nearest = np.abs(positions_mm - (centres_mm[:, None] - FACE_NUDGE_MM)).argmin(1)
    return np.where(ranges[..., :1] < ranges[..., 1:], ranges, nearest[:, None] + np.arange(2))


def box_statistics(
    voxels: Float[np.ndarray, "x y z"],
    exists: Bool[np.ndarray, "x y z"],
    ranges: Sequence[Int[np.ndarray, "scale shift 2"]],
) -> Float[np.ndarray, "view 5"]:
    """`STATISTICS` of the box for each scale and each choice of an x, a y and a z range.

    Only voxels that exist count. A box with none takes all of its voxels, which repeat the edge.
    """
    hull = tuple(slice(spans.min(), spans.max()) for spans in ranges)
    voxels, exists = voxels[hull], exists[hull]
    inside = [
        (np.arange(part.start, part.stop) >= spans[..., :1])
        & (np.arange(part.start, part.stop) < spans[..., 1:])
        for part, spans in zip(hull, ranges, strict=True)
    ]
    counts, result = _statistics(voxels, exists if exists.any() else ~exists, inside)
    if not counts.all():
        result[counts == 0] = _statistics(voxels, np.ones_like(exists), inside)[1][counts == 0]
    return result


def _statistics(
    voxels: np.ndarray, counted: np.ndarray, inside: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    level = float(voxels.flat[0])
    deviations = (voxels.astype(float) - level) * counted
    counts, first, second = (
        _box_sums(power, inside) for power in (counted, deviations, deviations**2)
    )
    divisor = np.maximum(counts, 1)
    mean = first / divisor
    sd = np.sqrt(np.maximum(second / divisor - mean**2, 0))
    rank = (divisor[:, None] - 1) * QUARTILES
    ranks = np.hstack([np.floor(rank), np.ceil(rank)]).astype(np.int32)
    below, above = np.hsplit(_order_statistics(voxels, counted, inside, ranks), 2)
    quartiles = below + (above - below) * (rank % 1)
    return counts, np.column_stack([mean + level, sd, quartiles]).astype(np.float32)


def _box_sums(values: np.ndarray, inside: Sequence[np.ndarray]) -> Float[np.ndarray, " view"]:
    x, y, z = (members.astype(float) for members in inside)
    sums = (x @ values.reshape(len(values), -1)).reshape(*x.shape[:2], *values.shape[1:])
    return (y[:, None] @ sums @ z.swapaxes(1, 2)[:, None]).ravel()


def _order_statistics(
    voxels: np.ndarray, counted: np.ndarray, inside: Sequence[np.ndarray], ranks: np.ndarray
) -> Float[np.ndarray, "view rank"]:
    """Sort once. A box is then a bit set over the sorted voxels, and a rank is its k-th set bit."""
    order = np.flatnonzero(counted)
    order = order[np.argsort(voxels.ravel()[order])]
    x, y, z = (
        _bit_sets(members, index)
        for members, index in zip(inside, np.unravel_index(order, voxels.shape), strict=True)
    )
    boxes = (x[:, :, None, None] & y[:, None, :, None] & z[:, None, None, :]).ravel()
    word_count = x.shape[-1]
    before = np.zeros(len(boxes) + 1, np.int32 if WORD_BITS * len(boxes) < 2**31 else np.int64)
    np.bitwise_count(boxes, out=before[1:])
    np.cumsum(before, dtype=before.dtype, out=before)
    wanted = before[:-1:word_count, None] + ranks
    word = np.minimum(np.searchsorted(before, wanted, side="right"), len(boxes)) - 1
    bit = _kth_set_bit(boxes[word], wanted - before[word])
    return voxels.ravel()[order.take(word % word_count * WORD_BITS + bit, mode="clip")]


def _bit_sets(members: Bool[np.ndarray, "scale shift voxel"], index: np.ndarray) -> np.ndarray:
    """`members[..., index]` packed into words, built as unions of whole slices."""
    size = members.shape[-1]
    padded = np.full(-(-len(index) // WORD_BITS) * WORD_BITS, size, np.int16)
    padded[: len(index)] = index
    earlier = padded < np.arange(size + 1, dtype=np.int16)[:, None]
    words = np.packbits(earlier, axis=1, bitorder="little").view("<u8")
    start = members.argmax(-1)
    return words[start + members.sum(-1)] ^ words[start]


def _kth_set_bit(words: np.ndarray, k: np.ndarray) -> np.ndarray:
    position = np.zeros_like(words)
    for width in (32, 16, 8, 4, 2, 1):
        lower = np.bitwise_count((words >> position) & np.uint64(2**width - 1))
        beyond = k >= lower
        k = k - lower * beyond
        position += beyond * np.uint64(width)
    return position.astype(np.int64)
