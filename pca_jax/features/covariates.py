"""The zone, clinical columns, categories and features made elsewhere, as features."""

import contextlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, UInt8

from pca_jax.data.cohort import Cohort, Lesion
from pca_jax.data.tables.covariates import RANGES, ZONE, ZONES, as_numbers, cell, is_category
from pca_jax.errors import InputError
from pca_jax.stages import Extractor, Features, State

TABLE = "table"  # stands where other columns name their modality
TOGETHER = "columns"  # the kind of the one extractor that reads many columns
MOST_APART = 10  # more columns than this are read by one extractor


def covariate_features(column: str) -> Extractor:
    """Columns such as `table.zone.PZ` or `table.psa_density.value`, with NaN for a blank."""
    name = f"{TABLE}.{_undotted(column)}"
    parts = ZONES if column == ZONE else ["value"]

    def apply(_: State, cohort: Cohort) -> Features:
        values = _numbers(cohort.lesions, column)
        return Features(values[:, None], tuple(f"{name}.{part}" for part in parts))

    return Extractor(name, column, apply, has_blanks=True)


def table_features(columns: Sequence[str]) -> list[Extractor]:
    """Extractors for any of a table's columns, whether they hold numbers or categories.

    A category becomes a column for each of its values in training, such as `table.site.is_north`.
    A value that training did not have counts as a blank.
    """
    known = [column for column in columns if column == ZONE or column in RANGES]
    others = [column for column in columns if column not in known]
    if len(others) > MOST_APART or TOGETHER in others:
        return [*map(covariate_features, known), _any_columns(TOGETHER, others)]
    return [*map(covariate_features, known), *(_any_columns(one, [one]) for one in others)]


def is_from(names: Sequence[str], columns: Sequence[str]) -> Bool[np.ndarray, " column"]:
    """Whether each named feature holds the numbers of one of a table's columns."""
    own = set(map(_undotted, columns))
    return np.array([name.removesuffix(".value").rpartition(".")[2] in own for name in names])


def pack_names(names: Any) -> UInt8[np.ndarray, " byte"]:
    """Text, or lists and dicts of it, as an array that a state can hold."""
    return np.frombuffer(json.dumps(names).encode(), np.uint8)


def unpack_names(packed: UInt8[np.ndarray, " byte"]) -> Any:
    return json.loads(packed.tobytes())


def _any_columns(kind: str, columns: Sequence[str]) -> Extractor:
    name = f"{TABLE}.{_undotted(kind)}"

    def fit(settings: Any, key: Any, cohort: Cohort) -> State:
        lesions = cohort.lesions
        named = sorted(set(columns) - set(cohort.features))  # features are always numbers
        levels = {
            column: sorted({_level(one, column) for one in lesions} - {""})
            for column in named
            if is_category(lesions, column)
        }
        return {"levels": pack_names(levels)}

    def apply(state: State, cohort: Cohort) -> Features:
        levels, parts, names = unpack_names(state["levels"]), [], []
        for column in columns:
            own = _undotted(column) if kind == TOGETHER else ""
            if column in levels:
                parts.append(_indicators(cohort.lesions, column, levels[column]))
                prefix = f"{own}_is_" if own else "is_"
                names += [prefix + level for level in levels[column]]
            else:
                parts.append(_numbers(cohort.lesions, column))
                names.append(own or "value")
        return Features(np.hstack(parts)[:, None], tuple(f"{name}.{one}" for one in names))

    return Extractor(name, tuple(columns), apply, fit, has_blanks=True)


def _numbers(lesions: Sequence[Lesion], column: str) -> Float[np.ndarray, "lesion part"]:
    if column != ZONE and column not in RANGES:
        # Thousands of columns are read in every fold, and plain numbers need no closer look.
        with contextlib.suppress(KeyError, ValueError):
            values = np.array([float(one.covariates[column]) for one in lesions], np.float32)
            if np.isfinite(values).all():
                return values[:, None]
    rows = []
    for one in lesions:
        try:
            rows.append(as_numbers(one, column))
        except InputError as error:
            raise InputError(f"Lesion {one.lesion} of {one.patient}: {error}") from None
    return np.array(rows, np.float32)


def _indicators(
    lesions: Sequence[Lesion], column: str, levels: Sequence[str]
) -> Float[np.ndarray, "lesion level"]:
    is_level = np.array([_level(one, column) for one in lesions])[:, None] == np.array(levels, str)
    return np.where(is_level.any(axis=1, keepdims=True), is_level, np.nan).astype(np.float32)


def _level(lesion: Lesion, column: str) -> str:
    return _undotted("_".join(cell(lesion, column).casefold().split()))


def _undotted(text: str) -> str:
    return text.replace(".", "_")  # or psa.density would lie under psa
