"""Recipes: functions from settings to a `Recipe`. Each folder here holds a built-in one.

A recipe's parameters after the first are its own settings, and become flags. A folder's
`__init__.py` imports nothing heavy at the top, so that `--help` stays quick.
"""

import dataclasses
import importlib
import inspect
import pkgutil
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from pca_jax.errors import InputError
from pca_jax.settings import RecipeChoice, Settings
from pca_jax.settings.naming import as_text, flatten, is_group, is_plain, with_changes

if TYPE_CHECKING:
    from pca_jax.stages import Recipe

BUILT_IN = tuple(module.name for module in pkgutil.iter_modules(__path__) if module.ispkg)
BASELINE = "squares"  # the plain statistics that every recipe is measured against


def build_recipe(settings: Settings) -> "Recipe":
    """Call the recipe that `settings` names. Its modalities and covariates must be spelled out."""
    from pca_jax.stages import Head, Recipe

    own = own_settings(settings.recipe, settings)
    recipe = find_recipe(settings.recipe)(settings, **vars(own))
    name = as_text(settings.recipe)
    if not isinstance(recipe, Recipe):
        raise InputError(f"The recipe {name} must return a pca_jax.Recipe.")
    if not isinstance(recipe.head, Head):
        raise InputError(f"The head of {name} must be a pca_jax.Head, such as sklearn_head gives.")
    names = [one.name for one in recipe.extractors]
    if not names or len(set(names)) < len(names):
        raise InputError(f"The recipe {name} needs extractors, each with a name of its own.")
    description = recipe.description or f"A classifier reads the features from {', '.join(names)}."
    return dataclasses.replace(recipe, description=description)


def find_recipe(choice: RecipeChoice) -> Callable[..., Any]:
    """This imports what `choice` names, so it must come from the user and never from a model."""
    if callable(choice):
        return choice
    if not isinstance(choice, str):
        raise InputError("A recipe is a function that takes the settings and returns a Recipe.")
    module, _, function = choice.partition(":")
    if choice in BUILT_IN:
        module, function = f"{__name__}.{choice}", "recipe"
    elif not all(word.isidentifier() for word in (*module.split("."), function)):
        raise InputError(
            f"The recipe {choice!r} must be one of {', '.join(BUILT_IN)}, or module:function for "
            "your own, such as mine:recipe for the function recipe in mine.py."
        )
    try:
        found = getattr(importlib.import_module(module), function, None)
    except ModuleNotFoundError as error:
        raise InputError(
            f"The recipe {choice} needs the module {error.name}, which Python cannot find. "
            "Install it, or put its file in the working folder or on PYTHONPATH."
        ) from None
    if not callable(found):
        raise InputError(
            f"The module {module} has no function {function}. Check the recipe's name."
        )
    return found


def own_settings(choice: RecipeChoice, settings: Settings = Settings()) -> Any:
    """A recipe's own settings as a dataclass, with the changes that `settings` holds."""
    defaults = _built_in_defaults(choice) if choice in BUILT_IN else _defaults(find_recipe(choice))
    return with_changes(defaults, dict(settings.options))


@cache
def _built_in_defaults(name: str) -> Any:
    """A user's are read anew each time, as a notebook may reload a function in place."""
    return _defaults(find_recipe(name))


def _defaults(function: Callable[..., Any]) -> Any:
    fields = []
    if not (parameters := list(inspect.signature(function).parameters.items())):
        raise InputError(f"The recipe {as_text(function)} must take the settings as an argument.")
    for name, parameter in parameters[1:]:
        default = parameter.default
        is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if default is parameter.empty and not is_variadic:
            raise InputError(f"The parameter {name} of {as_text(function)} needs a default.")
        if isinstance(default, dataclasses.Field):
            field = dataclasses.field(default=default.default, metadata=default.metadata)
        elif is_group(default) or is_plain(default):
            field = dataclasses.field(default_factory=lambda value=default: value)  # type: ignore[misc]
        else:
            continue
        fields.append((name, parameter.annotation, field))
    defaults = dataclasses.make_dataclass("Own", fields, frozen=True)()
    if taken := flatten(defaults).keys() & flatten(Settings()).keys():
        raise InputError(f"{min(taken)} is a setting of pca_jax. Rename it in {as_text(function)}.")
    return defaults
