"""A study's trials, from its `--vary` flags."""

import math
import random
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from pca_jax.errors import InputError
from pca_jax.recipes import BUILT_IN
from pca_jax.recipes.options import all_values, declarations, override, why_idle
from pca_jax.settings import Settings, StudySettings

MOST_TRIALS = 10_000
FIXED = ("cohort.", "evaluation.")


class Axis(NamedTuple):
    names: list[str]
    options: list[tuple[str, ...]]  # one value a name; for a range, its two ends
    is_range: bool


def plan_trials(
    base: Settings, vary: Sequence[str], study: StudySettings = StudySettings()
) -> list[Settings]:
    """The whole grid, or a seeded random draw, without repeats.

    Args:
        base: The settings that all trials start from.
        vary: Each is `NAME=A,B,C` or `NAME=LOW..HIGH`. Settings that change together are
            `ONE:OTHER=A:X,B:Y`. A list's items are joined by `+`, as in `modalities=adc,t2+adc`.
        study: The number of random trials, and their seed.
    """
    recipes = varied_recipes(vary)
    declared = declarations([*BUILT_IN, *recipes, base.recipe])
    current = {name: default for name, _, default in declared} | all_values(base)
    axes = [_parse_axis(text, current) for text in vary]
    names = [name for axis in axes for name in axis.names]
    if not axes or len(set(names)) < len(names):
        raise InputError(
            "Give --vary once for each setting to study, as in --vary=cnn.dropout=0,0.5."
        )
    count = study.random_trials or math.prod(len(axis.options) for axis in axes)
    if count > MOST_TRIALS:
        raise InputError(
            f"{count:,} trials are past the limit of {MOST_TRIALS:,}. Vary fewer values."
        )
    change = partial(override, base, recipes=recipes)
    if study.random_trials:
        generator = random.Random(study.seed)
        choices = [tuple(_draw(axis, change, generator) for axis in axes) for _ in range(count)]
    elif any(axis.is_range for axis in axes):
        raise InputError("A range LOW..HIGH needs a random search: add --study.random_trials=N.")
    else:
        choices = list(product(*(axis.options for axis in axes)))
    changes = (dict(zip(names, sum(choice, ()), strict=True)) for choice in choices)
    trials = list(dict.fromkeys(map(change, changes)))
    for name in names:
        if reason := why_idle(name, {trial.recipe for trial in trials}):
            raise InputError(f"{reason} Add that, or vary another setting.")
    return trials


def varied_recipes(vary: Sequence[str]) -> list[str]:
    axes = (text.partition("=") for text in vary)
    return [
        one.strip() for name, _, values in axes if name == "recipe" for one in values.split(",")
    ]


def _parse_axis(text: str, current: dict[str, Any]) -> Axis:
    head, _, values = text.partition("=")
    names = [name.strip() for name in head.split(":")]
    for name in names:
        if name not in current:
            raise InputError(
                f"--vary={text}: there is no setting {name}. See --help for the names."
            )
        if name.startswith(FIXED):
            raise InputError(f"--vary={text}: all trials must share their lesions and folds.")
    is_range = ".." in values and type(current[names[0]]) in (int, float)
    options = [
        option.split(":") if len(names) > 1 else [option]
        for option in values.split(".." if is_range else ",")
    ]
    malformed_range = is_range and (len(options) != 2 or len(names) > 1)
    if not values or malformed_range or any(len(option) != len(names) for option in options):
        raise InputError(f"--vary={text}: write NAME=A,B,C or NAME=LOW..HIGH or ONE:OTHER=A:X,B:Y.")

    def as_flag(name: str, value: str) -> str:
        return value.replace("+", ",") if isinstance(current[name], tuple) else value.strip()

    return Axis(names, [tuple(map(as_flag, names, option)) for option in options], is_range)


def _draw(
    axis: Axis, change: Callable[[dict], Settings], generator: random.Random
) -> tuple[str, ...]:
    """A range that spans a factor of ten or more is drawn evenly on a log scale."""
    if not axis.is_range:
        return generator.choice(axis.options)
    (name,) = axis.names
    low, high = sorted(all_values(change({name: end}))[name] for (end,) in axis.options)
    if 0 < low <= high / 10:
        value = math.exp(generator.uniform(math.log(low), math.log(high)))
    else:
        value = generator.uniform(low, high)
    return (
        str(round(value) if isinstance(low, int) else min(max(float(f"{value:.4g}"), low), high)),
    )
