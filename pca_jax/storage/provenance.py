"""How a model, which holds no code, tells whether a user's recipe is still the one that made it."""

import inspect
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from pca_jax.digest import digest, users_code_digest
from pca_jax.recipes import BUILT_IN, build_recipe, find_recipe
from pca_jax.recipes.options import of_model
from pca_jax.settings import RecipeChoice, Settings


def source_of(recipe: RecipeChoice) -> str:
    """A digest of the file that holds a user's recipe. Blank if there is no such file."""
    if recipe not in BUILT_IN:
        function = find_recipe(recipe)
        module = inspect.getmodule(function.func if isinstance(function, partial) else function)
        with suppress(OSError, TypeError):
            return digest(inspect.getsource(module))  # type: ignore[arg-type]
    return ""


def code_of(settings: Settings) -> dict[str, str]:
    """A digest of the user's code behind each stage, under the version of Python that read it."""
    if settings.recipe in BUILT_IN:
        return {}
    recipe = build_recipe(of_model(settings))
    stages: dict[str, tuple] = {f"scoring {one.name}": (one.apply,) for one in recipe.extractors}
    stages |= {"scoring the head": (recipe.head.apply,)}
    learners = (one for one in recipe.extractors if one.fit)
    code = {**stages, **{f"learning {k.name}": (k.apply, k.fit, k.prepare) for k in learners}}
    tag = sys.implementation.cache_tag
    return {f"{name} ({tag})": users_code_digest(*parts) for name, parts in code.items()}


def changed_code(stored: Mapping[str, str], settings: Settings, task: str) -> str:
    """The first stage whose code for that task, `scoring` or `learning`, differs. Or a blank."""
    for name, now in code_of(settings).items() if stored else ():
        if name.startswith(task) and stored.get(name, now) != now:
            return name.removeprefix(f"{task} ").rpartition(" (")[0]
    return ""
