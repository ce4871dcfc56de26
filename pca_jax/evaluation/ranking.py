"""Measures of how scores order lesions, from tables of patient, label, repeat and score.

Where scores cannot be compared between some sets of lesions, such as the user's own folds, a
measure is taken in each set. A set then counts by its pairs of a significant lesion and another.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from jaxtyping import Float

from pca_jax.evaluation import metrics
from pca_jax.evaluation.intervals import (
    FEW_PATIENTS,
    FEWEST_FOR_AUC,
    Estimate,
    class_sizes,
    estimate,
    from_spread,
    share_ends,
)
from pca_jax.evaluation.resampling import Bootstrap, Resampled, Weights

Measure = Callable[[np.ndarray, np.ndarray, Weights], np.ndarray]  # of labels, scores and weights


def ranked(measure: Measure, table: pd.DataFrame, bootstrap: Bootstrap) -> Resampled:
    """A measure on the table and on each resample. NaN where no set holds both classes."""

    def statistic(rows: pd.DataFrame, weights: Weights) -> np.ndarray:
        labels, scores = rows["label"].to_numpy(), rows["score"].to_numpy()
        total, all_pairs = np.zeros(()), np.zeros(len(weights))
        for own in bootstrap.strata(rows):
            drawn = weights[:, own]
            positives = drawn @ labels[own]
            pairs = positives * (drawn.sum(axis=1) - positives)
            total = total + np.nan_to_num(measure(labels[own], scores[own], drawn)).T * pairs
            all_pairs += pairs
        return (total / all_pairs).T

    return bootstrap.run(table, statistic)


def value_of(measure: Measure, table: pd.DataFrame, bootstrap: Bootstrap) -> np.ndarray:
    """A measure with no interval."""
    return ranked(measure, table, bootstrap._replace(resamples=0))[0]


def auc_of(table: pd.DataFrame, bootstrap: Bootstrap) -> Estimate:
    """The AUC of each repeat's held-out scores, averaged over repeats."""
    return _auc(ranked(metrics.weighted_auc, table, bootstrap), table, bootstrap)


def paired_aucs(
    table: pd.DataFrame, other: pd.DataFrame, bootstrap: Bootstrap
) -> tuple[Estimate, Estimate]:
    """The AUC of `other`, and that of `table` less it. Both must hold the same lesions."""
    ours, theirs = (ranked(metrics.weighted_auc, one, bootstrap) for one in (table, other))
    fewest = ranked_sizes(other, bootstrap).min()
    return _auc(theirs, other, bootstrap), from_spread(ours - theirs, fewest)


def average_precision_of(table: pd.DataFrame, bootstrap: Bootstrap) -> Estimate:
    values = ranked(metrics.average_precision, table, bootstrap)
    sizes = ranked_sizes(table, bootstrap)
    if sizes.min() < FEW_PATIENTS:
        return estimate(values[0])
    return estimate(*share_ends(values, sizes[1]))


def roc_band(
    rates: Float[np.ndarray, " point"], table: pd.DataFrame, bootstrap: Bootstrap
) -> Float[np.ndarray, "3 point"]:
    """The sensitivity at each false positive rate, with its interval or NaN."""
    sizes = ranked_sizes(table, bootstrap)
    ends = share_ends(ranked(partial(metrics.roc_at, rates), table, bootstrap), sizes[1])
    # Below one false positive, the data says nothing of the curve.
    ends[1:, (rates * sizes[0] < 1) | (sizes.min() < FEW_PATIENTS)] = np.nan
    return ends


def on_one_scale(table: pd.DataFrame, bootstrap: Bootstrap) -> pd.DataFrame:
    """The table with scores through which one threshold can be swept.

    Where lesions are ranked within sets, a score becomes the share of its set's benign lesions
    that it exceeds. A set that has none is left out.
    """
    if not bootstrap.within:
        return table
    sets, is_benign = [table[column] for column in bootstrap.within], table["label"] == 0

    def exceeded(scores: pd.Series) -> np.ndarray:
        benign = np.sort(scores[is_benign])
        below, up_to = (benign.searchsorted(scores, side) for side in ("left", "right"))
        return (below + up_to) / (2 * len(benign))

    known = is_benign.groupby(sets).transform("any")
    return table[known].assign(score=table["score"][known].groupby(sets).transform(exceeded))


def ranked_sizes(table: pd.DataFrame, bootstrap: Bootstrap) -> np.ndarray:
    """The patients of each class who take part in a pair."""
    return class_sizes(table.iloc[np.concatenate([np.arange(0), *bootstrap.strata(table)])])


def _auc(values: Resampled, table: pd.DataFrame, bootstrap: Bootstrap) -> Estimate:
    auc = values[0]
    if np.isnan(auc) or ranked_sizes(table, bootstrap).min() < FEWEST_FOR_AUC:
        return estimate(auc)
    # Hanley and McNeil's variance at the mean class size, as that of a share of so many trials.
    sizes = np.array([class_sizes(table.iloc[rows]) for rows in bootstrap.strata(table)])
    pairs, overlap = sizes.prod(axis=1), (1 - auc) / (2 - auc) + auc / (1 + auc)
    trials = pairs / (1 + (sizes.mean(axis=1) - 1) * overlap)
    return estimate(*share_ends(values, pairs.sum() ** 2 / (pairs**2 / trials).sum()))
