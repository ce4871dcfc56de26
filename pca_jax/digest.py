"""Digests of settings, arrays and code, to tell whether a stored result is still the right one."""

import dis
import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from pca_jax.inspection import instructions, is_users_code, parts_of, references

PACKAGE = Path(__file__).parent
PRESENTATION = ("cli", "report")  # folders whose code changes no stage's result
PLAIN = (str, bytes, int, float, complex, type(None), PurePath, range)
# Of files that a stage may read. A log that it writes must not count, or it would never resume.
DATA_FILES = (
    *(".csv", ".tsv", ".xlsx", ".parquet", ".json", ".yaml", ".toml", ".npy", ".npz", ".h5"),
    *(".pkl", ".joblib", ".safetensors", ".msgpack", ".pt", ".pth", ".onnx"),
)


def digest(*parts: Any) -> str:
    """Of data, in which the order of a dict's keys does not count."""
    return _Digester(is_stage=False).of(parts).hex()[:32]


def stage_digest(*parts: Any) -> str:
    """Of functions with all the values, functions and data files that they refer to.

    Of pca_jax's own functions, only the values that they were made with count. Their code is
    covered by `source_digest`.
    """
    return _Digester(is_stage=True).of(parts).hex()[:32]


def source_digest() -> str:
    """Of this package's source, which researchers edit."""
    files = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))
    files = [one for one in files if one.parts[0] not in PRESENTATION and one.stem.isidentifier()]
    return digest([hashlib.sha256((PACKAGE / one).read_bytes()).digest() for one in files])


def users_code_digest(*parts: Any) -> str:
    """Of what the user's functions among those compute: their operations and their numbers.

    Unlike `stage_digest`, it stays the same on another machine with the same version of Python,
    and when the code moves or its comments, layout or local names change.
    """
    digester = _Digester(is_stage=False)
    digester.of(parts)
    reached = (one for one, _ in digester.known.values() if isinstance(one, FunctionType))
    return digest(sorted({digest([*_meaning(one)]) for one in reached if is_users_code(one)}))


class _Digester:
    def __init__(self, is_stage: bool) -> None:
        self.is_stage = is_stage
        self.known: dict[int, tuple[Any, bytes]] = {}  # holding a value keeps its id in use

    def of(self, value: Any, depth: int = 0) -> bytes:
        if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
            hasher = hashlib.sha256(f"{value.dtype}{value.shape}".encode())
            hasher.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
            return hasher.digest()
        if isinstance(value, PLAIN):
            return f"{value!r}{_stamp(value) if self.is_stage else ''}".encode()
        if id(value) not in self.known:
            self.known[id(value)] = value, b"itself at %d" % depth  # code refers to itself
            parts = [self.of(part, depth + 1) for part in parts_of(value)]
            if type(value) is dict and not self.is_stage:
                parts.sort()
            content = b"".join(b"%d:%b" % (len(part), part) for part in parts)
            self.known[id(value)] = value, hashlib.sha256(content).digest()
        return self.known[id(value)][1]


def _stamp(value: Any) -> str:
    if isinstance(value, str | PurePath) and str(value).endswith(DATA_FILES):
        with suppress(OSError, ValueError, RuntimeError):
            status = Path(value).expanduser().stat()
            return f"{status.st_size} {status.st_mtime_ns}"
    return ""


def _meaning(function: FunctionType) -> Iterator[Any]:
    steps = instructions(function.__code__)
    for step in steps:
        if step.opcode in (*dis.hasconst, *dis.hasname):
            is_place = isinstance(step.argval, str) and {"/", "\\"} & set(step.argval)
            yield None if is_place or isinstance(step.argval, CodeType) else step.argval
        elif step.opcode in (*dis.haslocal, *dis.hasfree):
            yield step.arg
        elif step.opname.startswith(("BINARY", "COMPARE", "UNARY", "LOAD")):
            yield step.opname, step.arg
    counters = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    values = [one for name, one in references(function) if name not in counters]
    for value in (
        *values,
        *(function.__defaults__ or ()),
        *(function.__kwdefaults__ or {}).values(),
    ):
        items = value if isinstance(value, tuple) else [value]
        yield [float(one) for one in items if type(one) in (int, float, np.float64)]


LOADED_SOURCE = source_digest()  # what this process runs, whatever is edited while it lives
