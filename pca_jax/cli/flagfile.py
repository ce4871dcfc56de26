"""Flagfiles as people type them.

absl keeps a trailing comment and quotes in a value, and looks for a nested flagfile in the working
directory only, so flagfiles are expanded here before it sees them.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pca_jax.errors import InputError
from pca_jax.settings.naming import as_text
from pca_jax.storage.migrations import flags_of_format_1

LINE = re.compile(
    r"""(?P<name>--?[\w.]+)
    (?:
        (?:\s*=|(?=\s+[^\s\#])) (?:\s+(?![\s\#]))?
        (?:"(?P<double>.*)" | '(?P<single>.*)' | (?P<bare>.*?))
    )?
    (?:\s+\#.*)?""",
    re.VERBOSE,
)


def expand_flagfiles(arguments: Iterable[str], parents: tuple[Path, ...] = ()) -> Iterator[str]:
    """Replace each `--flagfile` by its flags, in place, so that later flags override them."""
    arguments = iter(arguments)
    for argument in arguments:
        name, _, value = argument.partition("=")
        if name not in ("--flagfile", "-flagfile"):
            yield argument
            continue
        path = Path(value or next(arguments, "")).expanduser()
        if parents and (parents[-1].parent / path).exists():
            path = parents[-1].parent / path
        if path.resolve() in parents:
            raise InputError(f"The flagfile {path} includes itself.")
        yield from expand_flagfiles(_read(path), (*parents, path.resolve()))


def flag_lines(values: Mapping[str, Any], heading: str) -> str:
    """A flagfile that reads back as exactly these values. A list gives a line for each item."""
    lines = [f"# {heading}"]
    for name, value in values.items():
        for text in map(as_text, value if isinstance(value, list) else [value]):
            is_plain = re.fullmatch(r"""[^\s"'#]*""", text)
            lines.append(f"--{name}={text}" if is_plain else f'--{name}="{text}"')
    return "\n".join(lines) + "\n"


def _read(path: Path) -> list[str]:
    try:
        lines = path.read_text("utf-8-sig", "surrogateescape").splitlines()
    except OSError as error:
        raise InputError(f"The flagfile {path} cannot be read: {error}") from None
    return flags_of_format_1("".join(lines[:1]), list(_parse(path, lines)))


def _parse(path: Path, lines: list[str]) -> Iterator[str]:
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith(("#", "//")):
            continue
        if not (match := LINE.fullmatch(line)):
            raise InputError(f"{path}, line {number}: write one --name=value a line, not {line!r}.")
        values = [value for value in match.group("double", "single", "bare") if value is not None]
        yield "=".join([match["name"], *values])
