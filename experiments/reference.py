"""Write docs/flags.md and docs/api.md from the flags and the docstrings."""

import inspect
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import pca_jax
from pca_jax.cli.main import ALL, COMMANDS, define_flags
from pca_jax.recipes import BUILT_IN
from pca_jax.recipes.options import declarations
from pca_jax.settings.fields import Group, declaration_of
from pca_jax.settings.naming import as_text, leaves

DOCS = Path(__file__).parents[1] / "docs"
GROUPS = {"cohort": "Reading the data", "evaluation": "Evaluation"}
FLAGS_INTRODUCTION = """# Flags

`pca-jax COMMAND --help` lists the flags that a command takes. The items of a list are separated by
commas. `--flagfile=FILE` reads flags from a file with one on each line, and later flags override
earlier ones. Every run writes its own flags as `run.flags`, which repeats it. A run may have up to
1,000 folds, 1,000 repeats and 100,000 resamples.
"""
API_INTRODUCTION = """# API reference

These are the names in `pca_jax`. [Python](python.md) shows them in use.
"""


def flags_page() -> str:
    """Each flag under the recipes that own it, or else under the commands that take it."""
    takers: dict[tuple[str, str], list[str]] = defaultdict(list)
    for command in COMMANDS:
        values = define_flags(command)
        for name in values:
            takers[name, _flag_row(values[name])].append(command)
    owners = {one: {name for name, _, _ in declarations([one])} for one in BUILT_IN}
    sections = defaultdict(list)
    for (name, row), commands in takers.items():
        is_setting = all(k in commands for k, one in COMMANDS.items() if ALL in one.groups)
        if len(commands) == len(COMMANDS):
            title = "Every command"
        elif is_setting and (recipes := [one for one in owners if name in owners[one]]):
            title = f"With the recipe {' or '.join(f'`{one}`' for one in recipes)}"
        elif is_setting:
            title = GROUPS.get(name.split(".")[0], "The method")
        else:
            title = f"Only for {', '.join(f'`{one}`' for one in commands)}"
        sections[title].append(row)
    header = "| Flag | Default | Meaning |\n|---|---|---|\n"
    tables = (f"\n## {title}\n\n{header}{''.join(rows)}" for title, rows in sections.items())
    return FLAGS_INTRODUCTION + "".join(tables)


def _flag_row(flag: Any) -> str:
    default = "" if flag.default == [] else as_text(flag.default)
    meaning = flag.help
    if found := re.match(r"<(.*?)> (.*)", meaning):
        choices = ", ".join(one or "blank" for one in found[1].split("|"))
        meaning = f"{found[2]} The choices are {choices}."
    return f"| `--{flag.name}` | {f'`{default}`' if default else ''} | {meaning} |\n"


def api_page() -> str:
    names = sorted(pca_jax.__all__, key=lambda name: (name[0].isupper(), name))
    return API_INTRODUCTION + "".join(_entry(name, getattr(pca_jax, name)) for name in names)


def _entry(name: str, value: Any) -> str:
    text = inspect.cleandoc(value.__doc__)
    text = re.sub(r"\n {8}", " ", text)
    text = re.sub(r"^ {4}(\w+(?:, \w+)*): ", r"- `\1`: ", text, flags=re.M)
    text = re.sub(r"^(Args|Returns|Raises|Attributes):\n *", r"\1:\n\n", text, flags=re.M)
    text = text.replace("Args:\n\n", "").replace("\n    ", " ")
    if isinstance(value, type) and issubclass(value, Group) and "\n- `" not in text:
        fields = (f"- `{key}`: {declaration_of(field).help}" for key, field, _ in leaves(value()))
        text += "\n\n" + "\n".join(fields)
    return f"\n## `{name}`\n\n`{name}({_parameters(value)})`\n\n{text}\n"


def _parameters(value: Any) -> str:
    if isinstance(value, type) and issubclass(value, Exception):
        return "message"
    shown = []
    for one in inspect.signature(value).parameters.values():
        if one.kind is one.KEYWORD_ONLY and "*" not in shown:
            shown.append("*")
        default = repr(one.default) if len(repr(one.default)) < 20 else "..."
        shown.append(one.name if one.default is one.empty else f"{one.name}={default}")
    return ", ".join(shown).replace("<factory>", "...")


PAGES = {"flags.md": flags_page, "api.md": api_page}

if __name__ == "__main__":
    for page, write in PAGES.items():
        (DOCS / page).write_text(write(), encoding="utf-8")
