"""Digests of settings, arrays and code, to tell whether a stored result is still the right one."""

import dataclasses
import dis
import hashlib
import importlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

PACKAGE = Path(__file__).parent
PRESENTATION = ("cli", "report")  # folders whose code changes no stage's result
INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
PLAIN = (str, bytes, int, float, complex, type(None), PurePath, range)


def digest(*parts: Any, skip_traced: bool = False) -> str:
    """A user's function counts with its code and all the values and functions that it refers to.

    The code of pca_jax itself is covered by `source_digest`. With `skip_traced`, settings that are
    declared as traced do not count.
    """
    feeder = _Feeder(skip_traced)
    feeder.feed(parts)
    return feeder.hasher.hexdigest()[:32]


def source_digest() -> str:
    """Of this package's source, which researchers edit."""
    files = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))
    return digest(
        [(PACKAGE / one).read_bytes() for one in files if one.parts[0] not in PRESENTATION]
    )


def is_users(module: ModuleType | None) -> bool:
    """Whether a module is a script, a notebook or a file of the user's, and not a library."""
    if module is None or module.__name__ == "__main__":
        return True
    file = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), "")
    is_library = file.startswith(INSTALLED) or "site-packages" in file or not file
    return not is_library and module.__name__.split(".")[0] != PACKAGE.name


class _Feeder:
    def __init__(self, skip_traced: bool) -> None:
        self.hasher, self.skip_traced = hashlib.sha256(), skip_traced
        self.entered: dict[int, Any] = {}  # code refers to itself; this also keeps each id in use

    def feed(self, value: Any) -> None:
        if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
            self.hasher.update(f"{value.dtype}{value.shape}".encode())
            self.hasher.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        elif isinstance(value, PLAIN):
            self.hasher.update(f"{value!r};".encode())
        elif isinstance(value, list | tuple):
            self.hasher.update(f"[{len(value)}".encode())
            for item in value:
                self.feed(item)
        elif isinstance(value, Mapping):
            self.feed(sorted(value.items(), key=lambda item: repr(item[0])))
        elif isinstance(value, set | frozenset):
            self.feed(sorted(value, key=repr))
        elif isinstance(value, FunctionType | ModuleType | type):
            self._feed_once(value, self._code_parts)
        elif dataclasses.is_dataclass(value):
            self.feed((type(value), dict(self._fields(value))))
        else:
            self._feed_once(value, _object_parts)

    def _feed_once(self, value: Any, parts: Any) -> None:
        self.feed(getattr(value, "__name__", "") if callable(value) else "")
        if id(value) not in self.entered:
            self.entered[id(value)] = value
            self.feed(list(parts(value)))

    def _fields(self, value: Any) -> Iterator[tuple[str, Any]]:
        for field in dataclasses.fields(value):
            if not (self.skip_traced and getattr(field.metadata.get("setting"), "traced", False)):
                yield field.name, getattr(value, field.name, None)

    @staticmethod
    def _code_parts(value: Any) -> Iterator[Any]:
        name = value.__name__ if isinstance(value, ModuleType) else str(value.__module__)
        if isinstance(value, FunctionType):  # a decorator's wrapper borrows `__module__`
            name = str(value.__globals__.get("__name__"))
        library = name.split(".")[0]
        yield name
        if library == PACKAGE.name:
            return
        is_own = is_users(value if isinstance(value, ModuleType) else sys.modules.get(name))
        if not is_own:
            yield str(getattr(sys.modules.get(library), "__version__", ""))
        if isinstance(value, FunctionType):
            yield from _function_parts(value, follows_globals=is_own)
        elif is_own:
            yield getattr(value, "__bases__", ())
            yield {key: one for key, one in vars(value).items() if _is_written(key, one)}


def _is_written(name: str, value: Any) -> bool:
    """Not one of the records that Python and libraries attach to a class or module."""
    return isinstance(value, FunctionType) or not name.startswith(("__", "_abc_"))


def _function_parts(function: FunctionType, follows_globals: bool) -> Iterator[Any]:
    yield function.__defaults__, function.__kwdefaults__
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            yield cell.cell_contents
    codes = [function.__code__]
    for code in codes:
        codes += [one for one in code.co_consts if isinstance(one, CodeType)]
        yield code.co_code, code.co_names, [c for c in code.co_consts if type(c) is not CodeType]
        for step in dis.get_instructions(code) if follows_globals else ():
            if step.opname == "LOAD_GLOBAL":
                yield function.__globals__.get(step.argval)
            elif step.opname == "IMPORT_NAME":
                with suppress(ImportError, ValueError):
                    yield importlib.import_module(step.argval)


def _object_parts(value: Any) -> Iterator[Any]:
    yield type(value)
    if isinstance(value, partial):
        yield value.func, value.args, value.keywords
    elif isinstance(value, MethodType):
        yield value.__func__, value.__self__
    elif isinstance(value, dataclasses.Field):
        yield value.default
    elif isinstance(value, property):
        yield value.fget
    elif hasattr(value, "__wrapped__"):  # such as a jitted function
        yield value.__wrapped__
    elif hasattr(value, "to_dict") and hasattr(value, "index"):  # a table of pandas
        yield value.to_dict()
    elif hasattr(value, "__array__") and "key" not in str(getattr(value, "dtype", "")):
        array = np.asarray(value)
        yield array.tolist() if array.dtype == object else array
    else:
        # At worst this holds an address, and then nothing is served from an earlier run.
        yield getattr(value, "__dict__", None) or repr(value)
