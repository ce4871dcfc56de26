"""The folder that a command writes to. A run replaces or deletes only files that a run wrote."""

import inspect
import json
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import wraps
from itertools import product
from pathlib import Path
from typing import ParamSpec, TypeVar

from filelock import FileLock, Timeout

from pca_jax.errors import InputError
from pca_jax.files import DRAFT_PREFIX, GUARDS, file_digest, files_in, write_text
from pca_jax.storage.migrations import files_of_format_1

LOCK, LEDGER = ".pca-jax.lock", ".outputs.jsonl"
SHOWN_FILES = 5
IN_PYTHON = "python"  # the one run that all calls of the public functions count as

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_CLAIMED: set[Path] = set()


def writing(
    *outputs: str,
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Make a function that writes into its `folder` or `workdir` spare the user's files there.

    It replaces what such a call wrote before, unless that was edited since.
    """

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @wraps(function)
        def guarded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            given = inspect.signature(function).bind(*args, **kwargs)
            name = "folder" if "folder" in given.arguments else "workdir"
            folder = given.arguments[name] = Path(given.arguments[name]).expanduser()
            is_held = folder.absolute() in _CLAIMED  # by the command that calls it
            data = given.arguments.get("data")
            source = Path(data).expanduser() if isinstance(data, Path | str) else folder
            inputs = [str(source)] if source.is_file() else []
            with nullcontext() if is_held else claim(folder, outputs, IN_PYTHON, False, inputs):
                return function(*given.args, **given.kwargs)

        return guarded

    return decorate


@contextmanager
def claim(
    folder: Path, outputs: Sequence[str], run: str, overwrite: bool, inputs: Sequence[str] = ()
) -> Iterator[None]:
    """Hold `folder` while the run whose digest is `run` writes the named files and folders.

    The same run may go on. Another run's files, and files edited since they were written, go only
    with `overwrite`. The run's own `inputs`, and files that no run wrote, always stay.
    """
    for given, name in product(filter(None, inputs), outputs):
        if Path(given).resolve().is_relative_to((folder / name).resolve()):
            raise InputError(
                f"This run would overwrite its own input, {given}. Give another --workdir."
            )
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another run is writing to {folder}. Wait for it, or give another --workdir."
        ) from None
    with lock:
        ledger = Ledger(folder.absolute(), outputs, run)
        ledger.clear_the_way(overwrite)
        GUARDS.append(ledger.admit)
        _CLAIMED.add(folder.absolute())
        try:
            yield
        finally:
            GUARDS.remove(ledger.admit)
            _CLAIMED.remove(folder.absolute())


class Ledger:
    """A line for each file that was written: its name, its run and a digest of its content.

    The line is written before the file takes its name, so a run may be killed at any time.
    """

    def __init__(self, folder: Path, outputs: Sequence[str], run: str) -> None:
        self._folder, self._outputs, self._run = folder, outputs, run
        self._appending = threading.Lock()
        self._versions: dict[str, set[tuple[str, str]]] = {}
        text = (folder / LEDGER).read_bytes() if (folder / LEDGER).exists() else b""
        for line in text.splitlines():
            with suppress(ValueError, TypeError):  # a line that was cut short
                name, own_run, content = json.loads(line)
                self._versions.setdefault(name, set()).add((own_run, content))
        if not text:
            self._versions = {name: {("", "")} for name in files_of_format_1(folder)}

    def clear_the_way(self, overwrite: bool) -> None:
        tops = [self._folder / name for name in self._outputs]
        self._require_ours([path for path in tops if path.is_file() and not self._is_listed(path)])
        listed = [path for top in tops for path in files_in(top) if self._is_listed(path)]
        stale = [path for path in listed if not self._is_ours(path)]
        if self._run == IN_PYTHON:
            self._require_ours(stale)
        elif stale and not overwrite:
            raise InputError(
                f"{self._folder} holds {self._named(stale)} from another run (other data or "
                "settings), or edited since. Give another --workdir, or add --overwrite to "
                "replace what is named here."
            )
        for path in stale:
            path.unlink()
            with suppress(OSError):  # at the first folder that holds something else
                for parent in path.relative_to(self._folder).parents[:-1]:
                    (self._folder / parent).rmdir()
        for pattern in ("", "cache/", *(f"{name}/**/" for name in self._outputs)):
            for draft in list(self._folder.glob(f"{pattern}{DRAFT_PREFIX}*")):
                shutil.rmtree(draft, ignore_errors=True)
        # A name is forgotten with its file, as the user may put another file there.
        self._versions = {k: v for k, v in self._versions.items() if (self._folder / k).exists()}
        lines = (_line(name, *one) for name, own in self._versions.items() for one in own)
        write_text(self._folder / LEDGER, "".join(lines))

    def admit(self, path: Path, draft: Path) -> None:
        """Refuse a draft that would cost the user a file, and record any other."""
        path = path.absolute()
        if not any(path.is_relative_to(self._folder / name) for name in self._outputs):
            return
        new = {path / one.relative_to(draft): file_digest(one) for one in files_in(draft)}
        others = [one for one in files_in(path) if not self._is_ours(one)]
        self._require_ours([one for one in others if file_digest(one) != new.get(one)])
        with self._appending, (self._folder / LEDGER).open("a", encoding="ascii") as file:
            for one in new.keys() - others:
                self._versions.setdefault(self._name(one), set()).add((self._run, new[one]))
                file.write(_line(self._name(one), self._run, new[one]))

    def _require_ours(self, in_the_way: Sequence[Path]) -> None:
        if in_the_way:
            raise InputError(
                f"{self._folder} holds {self._named(in_the_way)}, which this run would replace, "
                "but which it did not write like that. Move or delete what is named here, or give "
                f"another {'folder' if self._run == IN_PYTHON else '--workdir'}."
            )

    def _is_listed(self, path: Path) -> bool:
        return self._name(path) in self._versions

    def _is_ours(self, path: Path) -> bool:
        versions = self._versions.get(self._name(path))
        return bool(versions and (self._run, file_digest(path)) in versions)

    def _name(self, path: Path) -> str:
        return path.relative_to(self._folder).as_posix()

    def _named(self, paths: Sequence[Path]) -> str:
        """Many files are named by the folders that hold them."""
        names = list(map(self._name, paths))
        if len(names) > SHOWN_FILES:
            names = [f"files in {k.split('/')[0]}/" if "/" in k else k for k in names]
        return ", ".join(dict.fromkeys(names))


def _line(*fields: str) -> str:
    return json.dumps(fields) + "\n"
