"""Adapting a fitted model to the labelled lesions of a new site."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pca_jax.data.cohort import Cohort
from pca_jax.data.intensity import middle
from pca_jax.errors import InputError
from pca_jax.running.cache import Cache, as_stored
from pca_jax.running.method import Method, scorable
from pca_jax.running.scale import levels_in, off_scale
from pca_jax.running.scoring import reads_image, score
from pca_jax.running.training import counts_of, learned
from pca_jax.stages import Features, State
from pca_jax.storage.fingerprints import learned_from
from pca_jax.storage.model import Model


class Site(NamedTuple):
    """The lesions that a model can be adapted to, as its head sees them."""

    cohort: Cohort  # the others are among its exclusions
    method: Method
    features: Features
    typical: dict[str, float]

    def adapt(self, model: Model, rows: np.ndarray) -> State:
        """The head's state, adapted to those lesions."""
        head = self.method.recipe.head
        features, cohort = self.features.take(rows), self.cohort.take(rows)
        assert head.update
        return as_stored("update", head.update(model.head, model.settings.seed, features, cohort))


def update(model: Model, cohort: Cohort, *, cache: Cache | str | Path | None = None) -> Model:
    """Adapt a model to a new site. Only its head changes, and it remembers both sets of scans.

    Args:
        model: What `fit` or `load` gave. Its head must have an `update`, as `default`'s has.
        cohort: The site's lesions, loaded with the model's settings. Those without a label, and
            those of patients that the model was trained on, are left out.
        cache: A folder in which finished stages are kept, so that a repeated call resumes.
    """
    return adapted(model, read_site(model, cohort, cache))


def read_site(model: Model, cohort: Cohort, cache: Cache | str | Path | None = None) -> Site:
    method = Method.of(model.settings, model.recipe())
    if not method.recipe.head.update:
        raise InputError(
            f"A model of the recipe {method.name} cannot be updated, as its head has no update. "
            "Train on the site's lesions with pca-jax train."
        )
    seen = set(cohort.patients[model.has_seen(cohort)])
    cohort = scorable(cohort, method).excluding(
        lambda one: "it has no label" if one.label is None else ""
    )
    cohort = cohort.excluding(
        lambda one: "the model was trained on this patient" if one.patient in seen else ""
    )
    _require_both_classes(cohort)
    off_scale(cohort, model.typical)  # refuses another unit
    # A shift of the whole site is what an update is for, so lesions are held to the site's level.
    typical = {k: middle(levels_in(cohort, k)) or old for k, old in model.typical.items()}
    scoring = score(replace(model, typical=typical, ranges=0 * model.ranges), cohort, cache)
    reasons = {
        id(lesion): "; ".join(doubts) or "the model gives it no score"
        for lesion, value, doubts in zip(
            cohort.lesions, scoring.scores, scoring.doubts, strict=True
        )
        if np.isnan(value)
    }
    cohort = cohort.excluding(lambda one: reasons.get(id(one), ""))
    _require_both_classes(cohort)
    return Site(cohort, method, scoring.features.take(~np.isnan(scoring.scores)), typical)


def adapted(model: Model, site: Site) -> Model:
    cohort, features = site.cohort, site.features
    state = site.adapt(model, np.arange(len(cohort)))
    own, is_given = learned({}, state, features), np.isfinite(features.values).any(axis=(0, 1))
    low, high = np.where(is_given, own["ranges"], model.ranges)
    modalities = model.settings.modalities
    if site.method.recipe.allows_missing:  # an image that the site lacks is no longer asked for
        read = (k for k in modalities if reads_image(site.method, state, features, k).any())
        modalities = tuple(read) or modalities
    return replace(
        model,
        settings=replace(model.settings, modalities=modalities),
        head=state,
        ranges=np.stack([np.minimum(low, model.ranges[0]), np.maximum(high, model.ranges[1])]),
        means=np.where(is_given, own["means"], model.means),
        typical={name: level for name, level in site.typical.items() if name in modalities},
        scans=model.scans | learned_from(cohort),
        synthetic=model.synthetic or cohort.synthetic,
        training=_added(model.training, counts_of(cohort)),
    )


def _added(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """The sums of two nested sets of counts."""
    return dict(old) | {
        name: _added(old.get(name, {}), one) if isinstance(one, dict) else old.get(name, 0) + one
        for name, one in new.items()
    }


def _require_both_classes(cohort: Cohort) -> None:
    if len(set(cohort.labels)) < 2:
        reasons = Counter(one.reason for one in cohort.excluded).most_common(2)
        raise InputError(
            f"An update needs lesions of both classes that are new to the model. {cohort.source} "
            f"has {len(cohort)} such lesions, and {cohort.labels.sum()} of them are significant. "
            + "".join(f"It leaves out {count} because {reason}. " for reason, count in reasons)
            + "Give more of the site's own lesions, each with a label."
        )
