"""Settings as flat names such as `dictionary.atoms`, for flags, studies and saved models."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import PurePath
from typing import Any, TypeVar

from pca_jax.errors import InputError
from pca_jax.settings.fields import check_fields

AnyGroup = TypeVar("AnyGroup")

TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
WANTED = {int: "a whole number", float: "a number", bool: "true or false"}
KINDS = (str, float, int, bool)  # of those that an annotation names, the first reads the text


def leaves(group: Any, prefix: str = "") -> Iterator[tuple[str, dataclasses.Field, Any]]:
    """Each setting's flat name, field and value, in a dataclass and in those that it holds."""
    for field in dataclasses.fields(group):
        value = getattr(group, field.name)
        if is_group(value):
            yield from leaves(value, f"{prefix}{field.name}.")
        elif field.metadata.get("is_flag", True) and (field.metadata or is_plain(value)):
            yield prefix + field.name, field, value


def is_group(value: Any) -> bool:
    return dataclasses.is_dataclass(value) and not callable(value)


def is_plain(value: Any) -> bool:
    """Whether a flag can hold it."""
    return all(isinstance(one, KINDS) for one in (value if isinstance(value, tuple) else (value,)))


def is_path(value: Any) -> bool:
    """Whether it is text that says where a file is, and so may name its owner."""
    return isinstance(value, str) and (PurePath(value).is_absolute() or value.startswith("~/"))


def flatten(group: Any) -> dict[str, Any]:
    return {name: value for name, _, value in leaves(group)}


def with_changes(group: AnyGroup, changes: Mapping[str, Any], prefix: str = "") -> AnyGroup:
    """A copy with those of the named settings that it has changed. Text is parsed as a flag is."""
    parsed = {
        name: _parse(name, field, value, changes[name])
        for name, field, value in leaves(group, prefix)
        if name in changes
    }
    return _replace(group, parsed, prefix)


def as_text(value: Any) -> str:
    """A value as a flag would give it. A function is `module:function`."""
    if isinstance(value, tuple):
        return ",".join(map(as_text, value))
    if isinstance(value, partial):
        plain = {k: one for k, one in value.keywords.items() if is_plain(one) and not is_path(one)}
        given = [as_text(one) for one in value.args if is_plain(one) and not is_path(one)]
        given += [f"{name}={as_text(one)}" for name, one in plain.items()]
        return f"{as_text(value.func)}({' '.join(given)})"
    if callable(value):
        return f"{value.__module__}:{getattr(value, '__name__', type(value).__name__)}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _replace(group: Any, changes: Mapping[str, Any], prefix: str) -> Any:
    values = {}
    for field in dataclasses.fields(group):
        name, value = prefix + field.name, getattr(group, field.name)
        if is_group(value):
            values[field.name] = _replace(value, changes, f"{name}.")
        elif name in changes:
            values[field.name] = changes[name]
    try:
        check_fields(changed := dataclasses.replace(group, **values))
    except InputError as error:
        raise InputError(f"--{prefix}{error}") from None
    return changed


def _parse(name: str, field: dataclasses.Field, current: Any, given: Any) -> Any:
    # Read as text, an annotation means the same with and without postponed evaluation.
    annotation = field.type.__name__ if field.type in KINDS else str(field.type)
    example = current[0] if isinstance(current, tuple) and current else current
    declared = (kind for kind in KINDS if kind.__name__ in re.findall(r"\w+", annotation))
    kind = next(declared, type(example) if type(example) in KINDS else str)

    def convert(item: Any) -> Any:
        item = item.item() if getattr(item, "shape", None) == () else item  # a number of NumPy's
        if not isinstance(item, str):
            return str(item) if isinstance(item, PurePath) else item
        try:
            return TRUTH[item.lower()] if kind is bool else kind(item)
        except (KeyError, ValueError):
            raise InputError(f"--{name} is {item!r}, but must be {WANTED[kind]}.") from None

    if not isinstance(current, tuple):
        return convert(given)
    if isinstance(given, str):
        given = [part for part in map(str.strip, given.split(",")) if part]
    return tuple(map(convert, given if isinstance(given, Iterable) else [given]))
