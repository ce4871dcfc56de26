"""The numeric settings in which trials may differ and still be fitted under one `jax.vmap`."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

from pca_jax.settings.fields import declaration_of
from pca_jax.settings.naming import is_group


def traced_values(settings: Any) -> list[Any]:
    found: list[Any] = []
    _map_traced(settings, found.append)
    return found


def with_traced(settings: Any, values: list[Any]) -> Any:
    """A copy that holds `values` in place of its `traced_values`. They are not checked."""
    remaining = iter(values)
    return _map_traced(settings, lambda _: next(remaining))


def untraced(settings: Any) -> Any:
    """A copy with None for each traced value."""
    return _map_traced(settings, lambda _: None)


def _map_traced(value: Any, change: Callable[[Any], Any]) -> Any:
    if type(value) is tuple:
        return tuple(_map_traced(item, change) for item in value)
    if not is_group(value):
        return value
    changed = copy.copy(value)
    for field in dataclasses.fields(value):
        own = getattr(value, field.name)
        own = change(own) if declaration_of(field).traced else _map_traced(own, change)
        object.__setattr__(changed, field.name, own)
    return changed
