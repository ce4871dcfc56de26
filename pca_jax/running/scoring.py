"""A fitted model's features and scores for new lesions, with calls only where it can be trusted."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from pca_jax.data.cohort import Cohort, Lesion
from pca_jax.errors import InputError
from pca_jax.modalities import title_of
from pca_jax.running.cache import Cache, open_cache
from pca_jax.running.method import Method, scorable
from pca_jax.running.scale import off_scale
from pca_jax.running.workspace import Workspace
from pca_jax.stages import Features, Head, PerLesion, State, thresholds_for_each
from pca_jax.storage.model import Model

# A lesion is unusual if this share of one kind of feature lies outside the training lesions' range
# by more than this share of that range.
UNUSUAL_COLUMNS, UNUSUAL_MARGIN = 0.25, 0.5


class Scoring(NamedTuple):
    cohort: Cohort  # without the lesions that lack an image which the recipe needs
    method: Method
    features: Features  # as the head saw them
    scores: PerLesion  # NaN where there is none
    thresholds: dict[str, PerLesion]  # NaN where there is no call
    unusual: list[list[str]]  # for each lesion, the kinds of feature that are out of range
    images: list[list[str]]  # those behind its score
    doubts: list[list[str]]  # why an image was not used, or why there is no call


def extract(model: Model, cohort: Cohort, *, cache: Cache | str | Path | None = None) -> Features:
    """The features that the model's head reads, for every view of every lesion.

    Args:
        model: What `fit` or `load` gave.
        cohort: The lesions, loaded with the model's settings.
        cache: A folder in which finished stages are kept, so that a repeated call resumes.
    """
    method = Method.of(model.settings, model.recipe())
    if len(scorable(cohort, method)) < len(cohort):
        raise InputError(
            f"Some lesions in {cohort.source} lack an image that the model needs. Pass the model's "
            "settings to load_cohort, which then leaves them out."
        )
    off_scale(cohort, model.typical)
    return _features(model, method, cohort, cache)


def score(model: Model, cohort: Cohort, cache: Cache | str | Path | None = None) -> Scoring:
    """An image that failed or is out of the model's range never leads to a call.

    If the recipe can, it scores the lesion from the other images. If not, a lesion with a failed
    map has no score, and one that is out of range has a score that only ranks it.
    """
    method = Method.of(model.settings, model.recipe())
    cohort, head, modalities = (
        scorable(cohort, method),
        method.recipe.head,
        model.settings.modalities,
    )
    distrusted = off_scale(cohort, model.typical)
    features = _features(model, method, cohort, cache)
    unusual = _unusual(model, features)
    for reasons, kinds in zip(distrusted, unusual, strict=True):
        for kind in kinds:
            source = next((one for one in modalities if kind.startswith(f"{one}.")), kind)
            reasons.setdefault(source, f"{title_of(source)} is far outside the training data")
    lacking = [_lacking(one, modalities) for one in cohort.lesions]
    scores = checked_scores(head, model.head, features)
    if method.recipe.allows_missing:
        images = [reasons.keys() & modalities for reasons in distrusted]
        hidden = np.array([features.is_under(*own) for own in images])[:, None]
        without = np.where(hidden, np.nan, features.values)
        others = checked_scores(head, model.head, Features(without, features.columns))
        is_left = [
            len({*own, *k}) < len(modalities) for own, k in zip(images, lacking, strict=True)
        ]
        for row in np.flatnonzero(hidden.any(axis=(1, 2)) & np.array(is_left) & ~np.isnan(others)):
            features.values[row], scores[row] = without[row], others[row]
            lacking[row] |= {name: distrusted[row].pop(name) for name in images[row]}
    else:
        scores[list(map(bool, lacking))] = np.nan
    reads = {name: reads_image(method, model.head, features, name) for name in modalities}
    is_called = ~np.isnan(scores) & np.array([not reasons for reasons in distrusted], bool)
    thresholds = thresholds_for_each(head, model.head, features)
    return Scoring(
        cohort=cohort,
        method=method,
        features=features,
        scores=scores,
        thresholds={name: np.where(is_called, one, np.nan) for name, one in thresholds.items()},
        unusual=unusual,
        images=[
            [] if np.isnan(value) else [k for k in modalities if k not in unused and reads[k][row]]
            for row, (value, unused) in enumerate(zip(scores, lacking, strict=True))
        ],
        doubts=[[*a.values(), *b.values()] for a, b in zip(lacking, distrusted, strict=True)],
    )


def reads_image(method: Method, head: State, features: Features, modality: str) -> np.ndarray:
    """Whether each lesion's score rests on the image. Too few training lesions may have had it."""
    own, apply = features.is_under(modality), method.recipe.head.apply
    if not (method.recipe.allows_missing and own.any()):
        return np.ones(len(features.values), bool)
    hidden = Features(np.where(own, np.nan, features.values), features.columns)
    return ~np.isclose(apply(head, features), apply(head, hidden), rtol=0, atol=0, equal_nan=True)


def checked_scores(head: Head, state: State, features: Features) -> PerLesion:
    scores = np.array(head.apply(state, features), float)
    if scores.shape != (len(features.values),) or ((scores < 0) | (scores > 1)).any():
        raise InputError("A head's apply must give one score from 0 to 1 for each lesion.")
    return scores


def as_columns_of(model: Model, method: Method, features: Features) -> Features:
    """A copy of the model's columns in its order, blank where the recipe can do without them."""
    places = pd.Index(features.columns).get_indexer(list(model.columns))
    if (places < 0).any() and not method.recipe.allows_missing:
        raise InputError(
            f"The model needs {model.columns[places.argmin()]}, which its recipe does not measure "
            "in this data. Give the inputs and the recipe that it was trained with."
        )
    values = np.full((*features.values.shape[:2], len(places)), np.nan, features.values.dtype)
    values[..., places >= 0] = features.values[..., places[places >= 0]]
    return Features(values, model.columns)


def _features(
    model: Model, method: Method, cohort: Cohort, cache: Cache | str | Path | None
) -> Features:
    with open_cache(cache) as store:
        features = Workspace.open(cohort, store).features(method, model.extractors)
    return features if features.columns == model.columns else as_columns_of(model, method, features)


def _lacking(lesion: Lesion, modalities: Sequence[str]) -> dict[str, str]:
    return {
        name: lesion.missing.get(name, f"it has no {name} image")
        for name in modalities
        if name in lesion.missing or name not in lesion.crops
    }


def _unusual(model: Model, features: Features) -> list[list[str]]:
    """A column that never varied in training, such as a zone that no lesion had, says nothing."""
    (low, high), means = model.ranges, features.values.mean(axis=1)
    outside = (np.maximum(low - means, means - high) > UNUSUAL_MARGIN * (high - low)) & (high > low)
    groups = [column.rpartition(".")[0] for column in model.columns]
    shares = pd.DataFrame(outside.T).groupby(groups).mean()
    return [list(shares.index[shares[row] > UNUSUAL_COLUMNS]) for row in shares]
