"""The interface between a recipe's parts: pure functions with explicit state."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import logit

from pca_jax.data.cohort import Cohort, Needs
from pca_jax.errors import InputError

# Everything that a stage learned: numeric arrays in nested dicts, so that it is stored as data.
# Scalars under "summary" are reported, and so is a curve under "loss".
State = dict[str, Any]
PerLesion = Float[np.ndarray, " lesion"]

BOUNDARY = 0.5  # the score at which a head finds both classes equally likely


@dataclass(frozen=True, repr=False)
class Features:
    """What an extractor measured.

    Only the first axis is ever split, so a lesion's views cannot land on both sides of a fold.

    Args:
        values: An array [lesion, view, column]. With one row for each lesion, there is one view.
        columns: A name for each column, of the form `modality.kind.name`.
    """

    values: Float[np.ndarray, "lesion view column"]
    columns: tuple[str, ...]

    def __repr__(self) -> str:
        return "Features({} lesions, {} views, {} columns)".format(*self.values.shape)

    def take(self, rows: np.ndarray) -> "Features":
        return Features(self.values[rows], self.columns)

    def select(self, columns: Sequence[str]) -> "Features":
        if tuple(columns) == self.columns:
            return self
        position = {column: index for index, column in enumerate(self.columns)}
        chosen = [position[column] for column in columns]
        return Features(np.take(self.values, chosen, axis=2), tuple(columns))

    def under(self, *prefixes: str) -> "Features":
        """The columns below any of the given names, such as `t2` or `adc.texture`."""
        return self.select(list(compress(self.columns, self.is_under(*prefixes))))

    def is_under(self, *prefixes: str) -> Bool[np.ndarray, " column"]:
        starts = tuple(f"{prefix}." for prefix in prefixes)
        return np.array([column.startswith(starts) for column in self.columns], bool)


def join(parts: Iterable[Features]) -> Features:
    """All the columns. Those of a part with one view are repeated for each view of the others."""
    parts = list(parts)
    views = max(part.values.shape[1] for part in parts)
    columns = sum((part.columns for part in parts), ())
    if len(set(columns)) < len(columns):
        ((name, _),) = Counter(columns).most_common(1)
        raise InputError(f"Two extractors give a column {name}. Give each column its own name.")
    if other := {part.values.shape[1] for part in parts} - {1, views}:
        raise InputError(
            f"One extractor gives {views} views and another {min(other)}. Each must give the same "
            "number, or one."
        )
    values = [np.broadcast_to(p.values, (len(p.values), views, len(p.columns))) for p in parts]
    return Features(np.concatenate(values, axis=2), columns)


class Extractor(NamedTuple):
    """Turns lesions into columns.

    Args:
        name: `modality.kind`, such as `adc.low`. Its columns' names start with this.
        settings: Any value, which `fit` is given. A study fits trials together under `jax.vmap`
            if they differ only in fields that were declared with `setting(..., traced=True)`.
        apply: `apply(state, cohort)` gives `Features`. The cohort has no labels, and each lesion
            must be measured alone.
        fit: `fit(settings, key, data)` gives the state of one trial, as a dict of arrays. `key` is
            a JAX random key, and `data` is the cohort of training lesions. None if nothing is
            learned.
        prepare: `prepare(seed, cohort)` gives what `fit` gets as `data` in place of the cohort.
            It runs once for all the trials that are fitted together.
        weights: A digest of weights that `apply` reads from outside its state.
        has_blanks: Whether NaN may stand for a value that was not given.
        trial_bytes: About how much of an accelerator's memory one trial's `fit` needs.
        apply_at: `apply_at(state, cohort, views)` gives only the views with those numbers. It is
            a short cut for a recipe with `training_views`.
    """

    name: str
    settings: Any
    apply: Callable[[State, Cohort], Features]
    fit: Callable[[Any, Any, Any], State] | None = None
    prepare: Callable[[int, Cohort], Any] | None = None
    weights: str = ""
    has_blanks: bool = False
    trial_bytes: int = 2**28
    apply_at: Callable[[State, Cohort, Sequence[int]], Features] | None = None


class Head(NamedTuple):
    """Turns columns into one score for each lesion, from 0 to 1.

    Args:
        settings: Any value that tells this head from others, for the cache.
        fit: `fit(seed, features, cohort)` gives the state, from the training lesions.
        apply: `apply(state, features)` gives the scores, with NaN where there can be none.
        thresholds: `thresholds(state, features)` gives, by name, the score from which a lesion is
            called positive: one for all, or one for each lesion, with NaN where no call can be
            supported. Without it, they come from the state's `operating_points`, a row of
            sensitivities over a row of thresholds. Without either, the head gives no calls.
        update: `update(state, seed, features, cohort)` adapts the state to a new site's lesions.
        coefficients: `coefficients(state)` gives the rows of a table from which a score can be
            computed: `term`, `unit`, `centre`, `scale`, `coefficient` and `standard_error`.
        contributions: `contributions(state, features, names)` gives, for each name, the log-odds
            that the columns under it add. Without it, they are measured by scoring again with
            those columns at their training means.
        check: `check(cohort)` raises an `InputError` for training lesions that the head cannot be
            fitted to. It runs before any features are extracted.
    """

    settings: Any
    fit: Callable[[int, Features, Cohort], State]
    apply: Callable[[State, Features], PerLesion]
    thresholds: Callable[[State, Features], Mapping[str, PerLesion | float]] | None = None
    update: Callable[[State, int, Features, Cohort], State] | None = None
    coefficients: Callable[[State], Sequence[Mapping[str, Any]]] | None = None
    contributions: Callable[[State, Features, Sequence[str]], Mapping[str, PerLesion]] | None = None
    check: Callable[[Cohort], None] | None = None


class Chart(NamedTuple):
    """A figure that a recipe adds to the report.

    Args:
        figure: A figure of Matplotlib.
        caption: What it shows, in a sentence or two.
    """

    figure: Any
    caption: str


@dataclass(frozen=True, repr=False)
class Recipe:
    """A method: extractors, and a head over their columns. The rest is optional.

    Args:
        extractors: They measure each lesion.
        head: It scores each lesion from all of their columns.
        description: A sentence on what runs, for the report's methods.
        initialisation: A sentence on the weights that training starts from.
        training: Sentences on how it is fitted.
        comparisons: Other heads to score on the same folds and features, by name.
        charts: `charts(models, views)` gives the recipe's own figures, by name. It gets each fold's
            model, and by class a sample of held-out features [view, column].
        reach_mm: How far from a lesion's centre its crops extend along each axis.
        covariates: The table columns that it reads.
        shifts_mm: The moves of the centre, along each axis, at which a lesion's score is mapped.
        has_views: Whether its features have a view at each of those shifts.
        training_views: The numbers of the views that its heads learn from, if not all. Lesions are
            still scored from all of their views.
        calibrated: Whether its scores are meant as probabilities.
        allows_missing: Whether it scores a lesion that lacks an image. Each extractor then sees
            only the lesions that have the image that it is named after, and the others get NaN.
        is_scale_free: Whether Ktrans is first divided by its median around the lesion.
        adjust: `adjust(cohort)` gives, by name, the recipe's own settings that must change for
            this cohort. It sees no labels. The recipe is built again, and the model keeps them.
    """

    extractors: Sequence[Extractor]
    head: Head
    description: str = ""
    initialisation: str = ""
    training: str = ""
    comparisons: Mapping[str, Head] = field(default_factory=dict)
    charts: Callable[[Sequence[Any], Mapping[str, np.ndarray]], Mapping[str, Chart]] | None = None
    reach_mm: float = Needs().reach_mm
    covariates: tuple[str, ...] = ()
    shifts_mm: tuple[float, ...] = (-6.0, -3.0, 0.0, 3.0, 6.0)
    has_views: bool = False
    training_views: tuple[int, ...] = ()
    calibrated: bool = False
    allows_missing: bool = False
    is_scale_free: bool = False
    adjust: Callable[[Cohort], Mapping[str, Any]] | None = None

    def __repr__(self) -> str:
        return f"Recipe({', '.join(one.name for one in self.extractors)})"


def thresholds_of(head: State) -> dict[str, float]:
    """The operating points in a head's state. A score that reaches one counts as positive."""
    points = np.transpose(head.get("operating_points", ())).tolist()
    return {f"sensitivity_{100 * target:g}": threshold for target, threshold in points}


def thresholds_for_each(head: Head, state: State, features: Features) -> dict[str, PerLesion]:
    """Each lesion's thresholds, by name."""
    found = head.thresholds(state, features) if head.thresholds else thresholds_of(state)
    return {name: np.full(len(features.values), one, float) for name, one in found.items()}


def log_odds(scores: np.ndarray) -> np.ndarray:
    return logit(np.clip(scores, 1e-9, 1 - 1e-9))
