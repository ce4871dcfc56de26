"""A run's settings together with those of its recipes, under the names of their flags."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pca_jax.errors import InputError
from pca_jax.recipes import BUILT_IN, own_settings
from pca_jax.settings import NO_IMAGES, CohortSettings, RecipeChoice, Settings
from pca_jax.settings.fields import Declaration, declaration_of
from pca_jax.settings.naming import as_text, flatten, is_path, leaves, with_changes


def override(
    settings: Settings, changes: Mapping[str, Any], *, recipes: Iterable[RecipeChoice] = ()
) -> Settings:
    """A copy of the settings with some of them changed.

    Args:
        settings: The settings to start from.
        changes: Values by the names of their flags, such as `{"evaluation.folds": 3}`. Text is
            read as a flag's value would be.
        recipes: Recipes whose own settings may be changed too, besides the built-in ones and those
            that the settings name.
    """
    changed = with_changes(settings, changes)
    own = {name: changes[name] for name in changes.keys() - flatten(changed).keys()}
    changed = replace(changed, options=tuple((dict(changed.options) | own).items()))
    parsed: dict[str, Any] = {}
    # A name that a recipe in use shares with an idle one follows the rules of the one in use.
    for choice in (*recipes_of(changed), *recipes, *BUILT_IN):
        untaken = tuple(pair for pair in changed.options if pair[0] not in parsed)
        parsed = flatten(own_settings(choice, replace(changed, options=untaken))) | parsed
    if unknown := own.keys() - parsed.keys():
        raise InputError(f"There is no setting {min(unknown)}. See --help for the names.")
    options = ((name, parsed.get(name, value)) for name, value in changed.options)
    return replace(changed, options=tuple(sorted(options)))


def recipes_of(settings: Settings) -> list[RecipeChoice]:
    """The main recipe, then those that it is compared with."""
    named: dict[str, RecipeChoice] = {}
    for choice in (settings.recipe, *settings.evaluation.compare):
        other = named.setdefault(as_text(choice), choice)
        if other is not choice and callable(other) and callable(choice):
            raise InputError(f"Two recipes are called {as_text(choice)}. Rename one function.")
    return list(named.values())


def with_recipe(settings: Settings, recipe: RecipeChoice | None) -> Settings:
    if not isinstance(settings, Settings):
        raise InputError("settings must be a pca_jax.Settings. Give a recipe as recipe=function.")
    return settings if recipe is None else replace(settings, recipe=recipe)


def all_values(settings: Settings) -> dict[str, Any]:
    """Every setting that a run reads, and every other that was changed."""
    own = [flatten(own_settings(choice, settings)) for choice in recipes_of(settings)]
    merged = {name: value for values in own for name, value in values.items()}
    # Where two recipes have different defaults under one name, no one value stands for both.
    agreed = {k: v for k, v in merged.items() if all(values.get(k, v) == v for values in own)}
    return flatten(settings) | agreed | dict(settings.options)


def declarations(choices: Iterable[RecipeChoice]) -> Iterator[tuple[str, Declaration, Any]]:
    """The name, declaration and default of each of those recipes' own settings."""
    for choice in choices:
        for name, field, default in leaves(own_settings(choice)):
            yield name, declaration_of(field), default


def why_idle(name: str, recipes: Iterable[RecipeChoice]) -> str:
    """Blank, unless the named setting is a built-in recipe's and none of `recipes` has it."""
    owners = [choice for choice in BUILT_IN if name in flatten(own_settings(choice))]
    if not owners or any(name in flatten(own_settings(choice)) for choice in recipes):
        return ""
    return f"--{name} has no effect without --recipe={owners[0]}."


def of_model(settings: Settings) -> Settings:
    """Without what only concerns other recipes, the cohort's files or the start of training."""
    values = flatten(own_settings(settings.recipe, settings))
    kept = [name for name, declared, _ in declarations([settings.recipe]) if declared.stored]
    return replace(
        settings,
        cohort=CohortSettings(),
        evaluation=replace(settings.evaluation, compare=()),
        options=tuple(sorted((name, values[name]) for name in kept)),
    )


def paths_in(settings: Settings) -> dict[str, str]:
    """The recipes' own settings that name a file or folder on this machine."""
    values = all_values(settings)
    return {
        name: str(path.absolute())
        for name, declared, _ in declarations([*recipes_of(settings), *BUILT_IN])
        if (declared.path and values.get(name)) or is_path(values.get(name))
        if (path := Path(values[name]).expanduser()).is_absolute() or path.exists()
    }


def without_paths(settings: Settings) -> Settings:
    """With only the last part of each path, as folders are often named after people."""
    return override(settings, {name: Path(path).name for name, path in paths_in(settings).items()})


def as_given(resolved: Settings) -> Settings:
    """Settings that ask for what `resolved` spells out: blank modalities would ask for all."""
    return replace(resolved, modalities=resolved.modalities or NO_IMAGES)
