"""absl flags derived from settings."""

from collections.abc import Iterable, Sequence
from typing import Any

from absl import flags

from pca_jax.errors import InputError
from pca_jax.recipes.search import varied_recipes
from pca_jax.settings.fields import Declaration, declaration_of
from pca_jax.settings.naming import as_text, leaves


def define_group(values: flags.FlagValues, defaults: Any, prefix: str = "") -> None:
    own = ((name, declaration_of(field), one) for name, field, one in leaves(defaults, prefix))
    define_settings(values, own)


def define_settings(
    values: flags.FlagValues, settings: Iterable[tuple[str, Declaration, Any]]
) -> None:
    """Recipes may share a name, and then the first one describes it."""
    for name, declared, default in settings:
        choices = f"<{'|'.join(declared.choices)}> " if declared.choices else ""
        if name in values:
            continue
        if isinstance(default, bool):
            flags.DEFINE_boolean(name, default, declared.help, flag_values=values)
        else:
            flags.DEFINE_string(name, as_text(default), choices + declared.help, flag_values=values)


def named_recipes(arguments: Sequence[str]) -> list[str]:
    """The recipes that a command line names, whose own settings must be flags before it parses."""
    values = flags.FlagValues()
    for name in ("recipe", "evaluation.compare"):
        flags.DEFINE_string(name, "", "", flag_values=values)
    flags.DEFINE_multi_string("vary", [], "", flag_values=values)
    parse_flags(values, arguments, known_only=True)
    named = [str(values["recipe"].value), *str(values["evaluation.compare"].value).split(",")]
    return [*filter(None, map(str.strip, named)), *varied_recipes(values["vary"].value or ())]


def parse_flags(
    values: flags.FlagValues, arguments: Sequence[str], known_only: bool = False
) -> None:
    values.set_gnu_getopt()
    try:
        stray = values(["pca-jax", *arguments], known_only)[1:]
    except flags.Error as error:
        raise InputError(f"{str(error).rstrip('.')}. See --help for the flags.") from None
    if stray and not known_only:
        raise InputError(
            f"Unexpected argument {stray[0]!r}. Write flags as --name=value, and quote a path "
            "that has spaces."
        )


def describe_flags(values: flags.FlagValues) -> str:
    lines = ["  --flagfile=\n      A file with one flag on each line. Later flags override it."]
    for name in values:
        default = values[name].default
        lines.append(
            f"  --{name}={'' if default == [] else as_text(default)}\n      {values[name].help}"
        )
    return "\n".join(lines)
