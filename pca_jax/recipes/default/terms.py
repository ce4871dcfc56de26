"""The coefficients in words, as a table from which a reader can compute a score."""

from typing import Any

from pca_jax.features.covariates import TABLE, TOGETHER, unpack_names
from pca_jax.modalities import modality_of
from pca_jax.recipes.default.extent import SIZE
from pca_jax.stages import State


def coefficients(state: State, case: int = 0) -> list[dict[str, Any]]:
    """Of one case's regression. The first case is that of a lesion with every input."""
    terms = [*map(describe, unpack_names(state["columns"])), ("Intercept", "")]
    centres, scales = [*state["centre"].tolist(), 0.0], [*state["scale"].tolist(), 1.0]
    weights, errors = state["weights"][case].tolist(), state["errors"][case].tolist()
    keys = ("term", "unit", "centre", "scale", "coefficient", "standard_error")
    return [
        dict(zip(keys, (*term, *numbers), strict=True))
        for term, *numbers in zip(terms, centres, scales, weights, errors, strict=True)
        if numbers[-1] > 0
    ]


def describe(column: str) -> tuple[str, str]:
    """A column's name in words, and its unit."""
    if column.startswith(f"{SIZE}."):
        return "Size", "log(mm)"
    if column.startswith(f"{TABLE}."):
        _, name, part = column.split(".", 2)
        if name == TOGETHER or part == "value":
            return part if name == TOGETHER else name, ""
        return f"{name}: {part.removeprefix('is_')}", ""
    name, kind, _ = column.rsplit(".", 2)
    modality = modality_of(name)
    if kind == "inside":
        term = f"{modality.title}, 10th percentile inside the lesion"
    else:
        term = f"{modality.title} near the mark"
    if modality.heavy_tailed:
        return term, "log(1 + value / level)"
    if modality.quantity:
        return term, modality.quantity.show(1)
    return term, "value / level"
