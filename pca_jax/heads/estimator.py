"""Any scikit-learn classifier as a head, stored without a pickle."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import skops.io
from scipy.special import expit
from sklearn import clone, config_context
from sklearn.model_selection import StratifiedGroupKFold
from skops.io.exceptions import UnsupportedTypeException

from pca_jax.data.cohort import Cohort
from pca_jax.errors import InputError
from pca_jax.heads.patient_folds import deal_patients, held_out, patients_per_class
from pca_jax.heads.thresholds import operating_points
from pca_jax.stages import Features, Head, PerLesion, State

FOLDS = 5


def sklearn_head(
    estimator: Any, columns: Sequence[str] = (), sensitivities: Sequence[float] = ()
) -> Head:
    """A head that fits a copy of a scikit-learn classifier or pipeline.

    The estimator gets a DataFrame with a row for each view, and a lesion's score is the mean over
    its views. Every `cv` inside it splits by patient, and every `random_state` that is None takes
    the run's seed.

    Args:
        estimator: Anything with `fit`, and with `predict_proba` or `decision_function`.
        columns: The names under which its columns lie, such as `["adc", "table.zone"]`. By default
            it gets them all.
        sensitivities: Those to choose a threshold for, such as `(0.9,)`, which takes five more
            fits. Leave it out if an extractor learns from the labels, as the thresholds would then
            come from lesions that it has seen.
    """

    def rows(features: Features) -> pd.DataFrame:
        chosen = features.under(*columns) if columns else features
        if not chosen.columns:
            raise InputError(f"No feature's name starts with {' or '.join(columns)}.")
        values = chosen.values.reshape(-1, len(chosen.columns))
        return pd.DataFrame(values, columns=list(chosen.columns), copy=False)

    def fitted(seed: int, features: Features, cohort: Cohort) -> Any:
        views, (copy, splits) = features.values.shape[1], _by_patient(estimator, seed)
        groups = {"groups": np.repeat(cohort.patients, views)} if splits else {}
        with config_context(enable_metadata_routing=splits):
            return copy.fit(rows(features), np.repeat(cohort.labels, views), **groups)

    def scores(classifier: Any, features: Features) -> PerLesion:
        if hasattr(classifier, "predict_proba"):
            each = classifier.predict_proba(rows(features))[:, 1]
        else:
            each = expit(classifier.decision_function(rows(features)))
        return each.reshape(len(features.values), -1).mean(axis=1, dtype=float)

    def fit(seed: int, features: Features, cohort: Cohort) -> State:
        classifier = fitted(seed, features, cohort)
        latest.pair = (content := skops.io.dumps(classifier)), classifier
        state = {"skops": np.frombuffer(content, np.uint8)}
        if not sensitivities:
            return state
        unseen = np.full(len(cohort), np.nan)
        folds = deal_patients(seed, cohort.patients, cohort.labels, FOLDS)
        for train, test in held_out(folds, cohort.labels):
            classifier = fitted(seed, features.take(train), cohort.take(train))
            unseen[test] = scores(classifier, features.take(test))
        return state | operating_points(sensitivities, unseen, cohort)

    def apply(state: State, features: Features) -> PerLesion:
        content, (known, classifier) = state["skops"].tobytes(), latest.pair
        if content != known:
            latest.pair = content, (classifier := _restore(content, estimator))
        return scores(classifier, features)

    latest = _Latest()
    settings = estimator, tuple(columns), tuple(sensitivities)
    return Head(settings, fit, apply, check=lambda _: _require_usable(estimator))


class _Latest:
    """The estimator last fitted or read. A Dask worker cannot import a user's parts of it anew."""

    pair: tuple[bytes, Any] = (b"", None)

    def __reduce__(self) -> tuple:
        return _Latest, ()  # it is no part of what the head is


class PatientFolds(StratifiedGroupKFold):
    """scikit-learn hands it the patients as `groups`, however deep in a pipeline it lies."""

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits if groups is None else len(list(self.split(X, y, groups)))

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Any, Any]]:
        labels = np.unique(y, return_inverse=True)[1]
        fewest = min(patients_per_class(groups, labels))
        if fewest < 2:
            raise InputError("An inner search needs two training patients of each class.")
        parts = min(self.n_splits, fewest)
        return held_out(deal_patients(self.random_state, groups, labels, parts), labels)


def _by_patient(estimator: Any, seed: int) -> tuple[Any, bool]:
    """A seeded copy whose splits keep patients whole, and whether it has any splits."""
    copy, changes = clone(estimator), {}
    for name, value in copy.get_params().items():
        last = name.rpartition("__")[2]
        if last == "random_state" and value is None:
            changes[name] = seed
        elif last == "cv" and not isinstance(value, str):
            count = value if isinstance(value, int) else getattr(value, "n_splits", FOLDS)
            changes[name] = PatientFolds(max(count, 2), shuffle=True, random_state=seed)
    splits = any(isinstance(value, PatientFolds) for value in changes.values())
    return copy.set_params(**changes), splits


def _require_usable(estimator: Any) -> None:
    """Refuse before any training what would give a model that cannot be loaded."""
    if not (hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")):
        raise InputError("sklearn_head needs a classifier with predict_proba or decision_function.")
    try:
        _restore(skops.io.dumps(estimator), estimator)
    except (AttributeError, ImportError, UnsupportedTypeException) as error:
        raise InputError(
            f"The head's estimator cannot be stored ({error}). Define the classes and functions "
            "that it holds at the top of a file, and not inside a function."
        ) from None


def _restore(content: bytes, estimator: Any) -> Any:
    """Trust only what the user's own estimator holds, and the classes of its libraries."""
    given = set(skops.io.get_untrusted_types(data=skops.io.dumps(estimator)))
    libraries = {"sklearn", *(name.split(".")[0] for name in given)} - {"builtins", "__main__"}
    containers = {"collections.OrderedDict", "collections.defaultdict", "numpy.dtype"}
    needed = skops.io.get_untrusted_types(data=content)
    for name in set(needed) - given - containers - {f"{__name__}.{PatientFolds.__name__}"}:
        module, _, attribute = name.rpartition(".")
        is_class = isinstance(getattr(sys.modules.get(module), attribute, None), type)
        if not (
            (is_class and name.split(".")[0] in libraries) or module.startswith("sklearn.metrics")
        ):
            raise InputError(
                f"The model's head holds {name}, which the recipe's estimator does not, so it is "
                "not loaded. Give the recipe that the model was trained with."
            )
    if unnamed := [name for name in needed if "<" in name]:
        raise InputError(f"{unnamed[0]} cannot be stored. Give the estimator a named function.")
    return skops.io.loads(content, trusted=needed)
