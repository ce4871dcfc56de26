"""Boosted trees as plain arrays, which need neither LightGBM nor scikit-learn to score."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.special import expit

Rows = Float[np.ndarray, "row column"]

ROWS_AT_ONCE = 32768


class Split(NamedTuple):
    """Rows with `column <= threshold` go to `left`. A leaf is a float, its share of the logit."""

    column: int
    threshold: float
    left: Any
    right: Any


class Forest(NamedTuple):
    """Complete trees in heap order: node k's children are 2k and 2k + 1, and node 0 is unused."""

    columns: Int[np.ndarray, "tree node"]
    thresholds: Float[np.ndarray, "tree node"]
    leaves: Float[np.ndarray, "tree leaf"]


def pack_forest(roots: Sequence[Any], read: Callable[[Any], Split | float], depth: int) -> Forest:
    """Copy a library's trees, given a function that reads one of its nodes."""
    shape = len(roots), 2**depth
    forest = Forest(np.zeros(shape, np.int32), np.full(shape, np.inf, np.float32), np.zeros(shape))
    pending = [(tree, 1, root) for tree, root in enumerate(roots)]
    while pending:
        tree, place, source = pending.pop()
        node = read(source)
        if isinstance(node, Split):
            forest.columns[tree, place] = node.column
            forest.thresholds[tree, place] = _round_down(node.threshold)
            pending += [(tree, 2 * place, node.left), (tree, 2 * place + 1, node.right)]
        else:
            # Below an early leaf the thresholds are infinite, so every row keeps left.
            forest.leaves[tree, (place << depth + 1 - place.bit_length()) - 2**depth] = node
    return forest


def probabilities(forest: Forest, rows: Rows) -> Float[np.ndarray, " row"]:
    logits = np.zeros(len(rows))
    for block, tree, leaves in _walk(forest, rows):
        logits[block] += forest.leaves[tree].take(leaves)
    return expit(logits)


def leaf_shares(forest: Forest, rows: Rows) -> Float[np.ndarray, "tree leaf"]:
    """The share of the rows that each leaf gets."""
    counts = np.zeros(forest.leaves.shape)
    for _, tree, leaves in _walk(forest, rows):
        counts[tree] += np.bincount(leaves, minlength=forest.leaves.shape[1])
    return counts / len(rows)


def attributions(
    forest: Forest,
    shares: Float[np.ndarray, "tree leaf"],
    views: Float[np.ndarray, "lesion view column"],
) -> Float[np.ndarray, "lesion column"]:
    """The log-odds that each column adds, averaged over a lesion's views, from one pass.

    A node's value is the mean of the leaves below it, weighted by their `shares` of the training
    rows. Each split on a row's path credits its column with the change in that value, so that the
    credits add up to the row's log-odds less the mean of the training rows' log-odds.
    """
    lesions, view_count, column_count = views.shape
    trees, width = forest.leaves.shape
    credit, shares = np.zeros((trees, width, column_count)), shares + 1e-12
    values, span = forest.leaves, 1
    tree, leaf = np.indices((trees, width))
    while span < width:
        span *= 2
        total, weight = (
            one.reshape(trees, -1, span).sum(2) for one in (shares * forest.leaves, shares)
        )
        parents = np.repeat(total / weight, span, axis=1)
        credit[tree, leaf, forest.columns[tree, (width + leaf) // span]] += values - parents
        values = parents
    result = np.zeros((lesions, column_count))
    offsets = np.repeat(np.arange(lesions) * width, view_count)
    for block, number, leaves in _walk(forest, views.reshape(-1, column_count)):
        first, last = offsets[block][[0, -1]]
        counts = np.bincount(offsets[block] - first + leaves, minlength=last - first + width)
        result[first // width : last // width + 1] += counts.reshape(-1, width) @ credit[number]
    return result / view_count


def _walk(forest: Forest, rows: Rows) -> Iterator[tuple[slice, int, Int[np.ndarray, " row"]]]:
    """For each block of rows and each tree, the leaf that each row ends in.

    Every split is applied to a whole column at once, which is much faster than following each row.
    """
    width = forest.leaves.shape[1]
    index = np.min_scalar_type(width - 1).type
    columns, thresholds = forest.columns.tolist(), forest.thresholds.tolist()

    def descend(values: np.ndarray, tree: int, node: int) -> Any:
        if node >= width or thresholds[tree][node] == np.inf:
            return index((node << width.bit_length() - node.bit_length()) - width)
        left, right = descend(values, tree, 2 * node), descend(values, tree, 2 * node + 1)
        goes_right = values[columns[tree][node]] > thresholds[tree][node]
        return left + goes_right.view(np.uint8) * (right - left)

    for start in range(0, len(rows), ROWS_AT_ONCE):
        block = slice(start, start + ROWS_AT_ONCE)
        values = np.ascontiguousarray(rows[block].T, np.float32)
        for tree in range(len(columns)):
            yield block, tree, np.broadcast_to(descend(values, tree, 1), values.shape[1])


def _round_down(threshold: float) -> np.float32:
    """The float32 that splits float32 values just as the float64 does."""
    rounded = np.float32(threshold)
    return np.nextafter(rounded, np.float32(-np.inf)) if float(rounded) > threshold else rounded
