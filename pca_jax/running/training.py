"""From lesions to a model."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pca_jax.data.cohort import Cohort
from pca_jax.data.tables.covariates import ZONE, cell
from pca_jax.recipes.options import with_recipe
from pca_jax.running.cache import Cache, open_cache
from pca_jax.running.method import Method, check_training, plan_training
from pca_jax.running.reuse import choose_donor
from pca_jax.running.workspace import States, Workspace
from pca_jax.settings import RecipeChoice, Settings
from pca_jax.stages import Features, State
from pca_jax.storage.fingerprints import learned_from
from pca_jax.storage.model import Model
from pca_jax.storage.provenance import code_of, source_of


def fit(
    cohort: Cohort,
    settings: Settings = Settings(),
    *,
    recipe: RecipeChoice | None = None,
    cache: Cache | str | Path | None = None,
    reuse: Sequence[Model] = (),
) -> Model:
    """Fit a recipe to every lesion that has a label.

    Args:
        cohort: The lesions, from `load_cohort`.
        settings: The recipe and its settings.
        recipe: A recipe to use in place of the one in `settings`.
        cache: A folder in which finished stages are kept, so that a repeated call resumes.
        reuse: Models to take the fitted extractors from, so that only the head is fitted.
    """
    cohort, (method,) = plan_training(cohort, [with_recipe(settings, recipe)])
    check_training(method, cohort)
    donor, rows = choose_donor(reuse, method, cohort, cohort.take([])), np.arange(len(cohort))
    with open_cache(cache) as store:
        space = Workspace.open(cohort, store)
        states = donor.extractors if donor else space.fit_extractors([method], rows)[0]
        features, _ = space.split_features(method, states, rows, rows[:0])
        (head,) = space.fit_heads(method, [method.name], features, rows)
    return assemble(space, method, rows, learned(states, head, features), donor)


def learned(states: States, head: State, features: Features) -> State:
    """The arrays of a model that was trained on those features."""
    means = np.ma.masked_invalid(features.values.mean(axis=1))  # some may be blank
    return {
        "extractors": dict(states),
        "head": head,
        "columns": np.array(features.columns),
        "ranges": np.ma.stack([means.min(axis=0), means.max(axis=0)]).filled(0),
        "means": means.mean(axis=0, dtype=float).filled(0).astype(means.dtype),
    }


def assemble(
    space: Workspace, method: Method, rows: np.ndarray, arrays: State, donor: Model | None = None
) -> Model:
    training = space.cohort.take(rows)
    scans = learned_from(training)
    return Model(
        settings=method.settings,
        extractors=arrays.get("extractors", {}),
        head=arrays.get("head", {}),
        columns=tuple(arrays["columns"].tolist()),
        ranges=arrays["ranges"],
        means=arrays["means"],
        typical=space.typical(method, rows),
        weights={one.name: one.weights for one in method.recipe.extractors if one.weights},
        scans=scans | donor.scans if donor else scans,
        synthetic=training.synthetic or bool(donor and donor.synthetic),
        training=counts_of(training),
        source=source_of(method.settings.recipe),
        code=code_of(method.settings),
    )


def counts_of(cohort: Cohort) -> dict[str, Any]:
    return {
        "lesions": len(cohort),
        "significant": int(cohort.labels.sum()),
        "patients": len(set(cohort.patients)),
        "zones": dict(sorted(Counter(cell(one, ZONE) for one in cohort.lesions).items())),
    }
