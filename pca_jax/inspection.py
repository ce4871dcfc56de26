"""What a value is made of: a function's code and all that it refers to, or an object's state."""

import copyreg
import dataclasses
import dis
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import takewhile
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT")


def is_users(module: ModuleType | None) -> bool:
    """Whether a module is a script, a notebook or a file of the user's, and not a library."""
    if module is None or module.__name__ == "__main__":
        return True
    file = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), "")
    is_library = file.startswith(INSTALLED) or "-packages" in file or not file
    return not is_library and module.__name__.split(".")[0] != __package__


def is_ours(value: Any) -> bool:
    """Whether a function, class or module is part of pca_jax."""
    return _home(value).split(".")[0] == __package__


def is_users_code(value: Any) -> bool:
    return is_users(value if isinstance(value, ModuleType) else sys.modules.get(_home(value)))


def parts_of(value: Any) -> Iterator[Any]:
    """All on which the behaviour of anything but a plain value or a numeric array depends."""
    if isinstance(value, FunctionType | ModuleType | type):
        yield from _code_parts(value)
    elif type(value) in (list, tuple):
        yield from value
    elif type(value) is dict:
        yield from value.items()
    elif isinstance(value, set | frozenset):
        yield from sorted(value, key=repr)
    else:
        yield type(value)
        yield from _object_parts(value)


def references(function: FunctionType, with_globals: bool = True) -> Iterator[tuple[str, Any]]:
    """The values that a function reads from outside itself, by name.

    Of `settings.seed` or `helpers.measure`, it reads only that one field or member.
    """
    known = dict(function.__globals__) if with_globals else {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            known[name] = cell.cell_contents
    for name, *attributes in _names_read(function.__code__):
        if name in known:
            value = known[name]
            for attribute in attributes:
                if not _is_member(value, attribute):
                    break
                value = getattr(value, attribute)
            yield name, value
    for name, level, members in _imports(function.__code__) if with_globals else ():
        with suppress(ImportError):
            module = __import__(name, function.__globals__, None, members, level)
            yield from ((one, getattr(module, one, None)) for one in members or ())
            yield from () if members else [(name, module)]


@lru_cache(maxsize=4096)
def instructions(code: CodeType) -> list[dis.Instruction]:
    """Those of a function, then those of the functions and classes inside it."""
    inner = (one for one in code.co_consts if isinstance(one, CodeType))
    own = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    return own + [step for one in inner for step in instructions(one)]


@lru_cache(maxsize=4096)
def _names_read(code: CodeType) -> list[tuple[str, ...]]:
    """Each name with the attributes that follow it, such as `("settings", "seed")`."""
    steps = instructions(code)

    def attributes(start: int) -> Iterator[str]:
        chain = takewhile(lambda one: one.opname in ("LOAD_ATTR", "LOAD_METHOD"), steps[start:])
        return (one.argval for one in chain)

    loads = (k for k, step in enumerate(steps) if step.opname.startswith(LOADS))
    return list(dict.fromkeys((steps[k].argval, *attributes(k + 1)) for k in loads))


def _imports(code: CodeType) -> Iterator[tuple[str, int, Any]]:
    steps = instructions(code)
    for place, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            yield step.argval, steps[place - 2].argval, steps[place - 1].argval


def _is_member(value: Any, name: str) -> bool:
    if isinstance(value, ModuleType):
        return is_users(value) and name in vars(value)
    return name in getattr(type(value), "__dataclass_fields__", ()) and hasattr(value, name)


def _home(value: Any) -> str:
    if isinstance(value, FunctionType):  # a decorator's wrapper borrows `__module__`
        return str(value.__globals__.get("__name__"))
    return (
        value.__name__ if isinstance(value, ModuleType) else str(getattr(value, "__module__", ""))
    )


def _code_parts(value: Any) -> Iterator[Any]:
    yield _home(value), getattr(value, "__qualname__", "")
    is_own = is_users_code(value)
    if not (is_own or is_ours(value)):
        yield _installation(_home(value).split(".")[0])
    if isinstance(value, FunctionType):
        yield value.__defaults__, value.__kwdefaults__, _code_text(value.__code__)
        yield from references(value, with_globals=is_own)
    if is_own:
        yield getattr(value, "__bases__", ())
        yield {key: one for key, one in vars(value).items() if _is_written(key, one)}


def _installation(library: str) -> tuple[str, int]:
    """A user's own package is often installed anew under the same version."""
    module, stamp = sys.modules.get(library), 0
    with suppress(OSError, TypeError):
        stamp = Path(getattr(module, "__file__", None)).stat().st_mtime_ns  # type: ignore[arg-type]
    return str(getattr(module, "__version__", "")), stamp


def _code_text(code: CodeType) -> tuple:
    """Without its file's name and its line numbers."""
    constants = [_code_text(k) if isinstance(k, CodeType) else k for k in code.co_consts]
    return code.co_code, code.co_exceptiontable, code.co_names, code.co_varnames, constants


def _is_written(name: str, value: Any) -> bool:
    """Not one of the records that Python and libraries attach to a class or module."""
    return isinstance(value, FunctionType) or not name.startswith(("__", "_abc_"))


def _object_parts(value: Any) -> Iterator[Any]:
    if dataclasses.is_dataclass(value):
        fields = (one for one in dataclasses.fields(value) if one.metadata.get("counts", True))
        yield from (getattr(value, one.name, None) for one in fields)
    elif isinstance(value, tuple):
        yield from value
    elif isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, dataclasses.Field):
        yield value.default
    elif isinstance(value, property | cached_property):
        yield value.fget if isinstance(value, property) else value.func
    elif hasattr(value, "__wrapped__"):  # such as a jitted function, or one with its own gradient
        yield value.__wrapped__, [k for k in getattr(value, "__dict__", {}).values() if callable(k)]
    elif isinstance(value, np.ndarray):
        yield value.tolist()
    elif hasattr(value, "__dlpack__") and "key" not in str(getattr(value, "dtype", "key")):
        yield np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
    else:
        yield from _as_pickled(value)


def _as_pickled(value: Any) -> list[Any]:
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        parts = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:  # each library has its own way to say that a value cannot be pickled
        # At worst this holds an address, and then nothing is served from an earlier run.
        return [getattr(value, "__dict__", None) or repr(value)]
    if isinstance(parts, str):
        return [parts]
    return [list(one) if isinstance(one, Iterator) else one for one in parts]
