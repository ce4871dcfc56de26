"""How a setting is declared and checked."""

import dataclasses
import math
from typing import Any, NamedTuple, TypeVar

from pca_jax.errors import InputError

Value = TypeVar("Value")


class Declaration(NamedTuple):
    help: str = "A setting of the recipe."
    choices: tuple[str, ...] = ()
    at_least: float = -math.inf
    above: float = -math.inf
    below: float = math.inf
    traced: bool = False
    path: bool = False
    stored: bool = True


def setting(
    default: Value,
    help: str,
    *,
    choices: tuple[str, ...] = (),
    at_least: float = -math.inf,
    above: float = -math.inf,
    below: float = math.inf,
    traced: bool = False,
    path: bool = False,
    stored: bool = True,
) -> Value:
    """Declare a setting, as a dataclass's field or as the default of a recipe's parameter.

    Args:
        default: A number, text, True or False, or a tuple of those.
        help: What `--help` says of its flag.
        choices: The only values that are allowed.
        at_least: The least value that is allowed.
        above: A value that it must exceed.
        below: A value that it must stay under.
        traced: Whether it is a number that changes no array's shape, so that a study may fit
            trials that differ in it together, under `jax.vmap`.
        path: Whether it may name a file or folder. A saved model holds only the last part.
        stored: False if it matters only while training, so that a saved model leaves it out.
    """
    declaration = Declaration(help, choices, at_least, above, below, traced, path, stored)
    return dataclasses.field(default=default, metadata={"setting": declaration})


def declaration_of(field: dataclasses.Field) -> Declaration:
    return field.metadata.get("setting", Declaration())


@dataclasses.dataclass(frozen=True, kw_only=True)
class Group:
    """Settings that refuse values outside their declared range."""

    def __post_init__(self) -> None:
        check_fields(self)


def check_fields(group: Any) -> None:
    """Refuse a dataclass's values that its fields do not allow, and turn lists into tuples."""
    for field in dataclasses.fields(group):
        value = getattr(group, field.name)
        if isinstance(value, list):
            object.__setattr__(group, field.name, value := tuple(value))
        for item in value if isinstance(value, tuple) else (value,):
            if wanted := _unmet(item, declaration_of(field)):
                raise InputError(f"{field.name} is {item!r}, but must be {wanted}.")


def _unmet(value: Any, declared: Declaration) -> str:
    if declared.choices and value not in declared.choices:
        return "one of " + ", ".join(choice or "(blank)" for choice in declared.choices)
    if isinstance(value, float) and not math.isfinite(value):
        return "a finite number"
    if isinstance(value, int | float):
        if value < declared.at_least:
            return f"at least {declared.at_least:g}"
        if value <= declared.above:
            return f"above {declared.above:g}"
        if value >= declared.below:
            return f"below {declared.below:g}"
    return ""
