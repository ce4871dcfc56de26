"""Finished stages, stored under a digest of all that they depend on."""

import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from pca_jax.digest import LOADED_SOURCE, digest, source_digest
from pca_jax.errors import InputError
from pca_jax.files import atomically
from pca_jax.stages import Features, State

LIBRARIES = [version(name) for name in ("jax", "flax", "optax", "lightgbm", "scikit-learn")]
SEPARATOR = "::"


@dataclass(frozen=True)
class Cache:
    folder: Path
    fallbacks: tuple[Path, ...] = ()  # other runs' caches, only ever read
    source: str = field(default_factory=source_digest)  # a notebook may have reloaded an edit

    def get(self, key: str) -> State | None:
        for folder in (self.folder, *self.fallbacks):
            try:
                with np.load(folder / self._file_name(key)) as stored:
                    return unflatten_dict(dict(stored), sep=SEPARATOR)
            except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
                continue  # a damaged entry is computed again, like a missing one
        return None

    def put(self, key: str, state: State) -> None:
        with atomically(self.folder / self._file_name(key)) as draft:
            np.savez(draft, **flatten_dict(state, sep=SEPARATOR))

    def through(self, key: str, compute: Callable[[], State]) -> State:
        if (state := self.get(key)) is None:
            self.put(key, state := compute())
        return state

    def features(self, key: str, compute: Callable[[], Features]) -> Features:
        state = self.through(key, lambda: to_state(compute()))
        return Features(state["values"], tuple(state["columns"].tolist()))

    def _file_name(self, key: str) -> str:
        return f"{digest(LIBRARIES, LOADED_SOURCE, self.source, key)}.npz"


def as_stored(name: str, state: Any) -> State:
    """A state as the cache and a saved model give it back, so that a resumed run is the same."""
    if not isinstance(state, Mapping):
        raise InputError(f"The fit of {name} must return a dict of arrays, or of such dicts.")
    stored: State = {}
    for key, value in state.items():
        if isinstance(value, Mapping):
            stored |= {key: inner} if (inner := as_stored(name, value)) else {}
            continue
        try:
            stored[key] = np.asarray(value)
        except (ValueError, TypeError):
            stored[key] = np.array(None)
        if not (isinstance(key, str) and stored[key].size and stored[key].dtype.kind in "biuf"):
            raise InputError(
                f"The state of {name} cannot be stored, because of {key!r}. Its keys must be text, "
                "and each value a dict or an array of one or more numbers."
            )
    return stored


def to_state(features: Features) -> State:
    return {"values": features.values, "columns": np.array(features.columns)}


@contextmanager
def open_cache(folder: Cache | str | Path | None) -> Iterator[Cache]:
    """A cache in `folder`, or without one a temporary cache."""
    if folder is not None:
        yield folder if isinstance(folder, Cache) else Cache(Path(folder).expanduser())
        return
    with tempfile.TemporaryDirectory(prefix="pca-jax-") as temporary:
        yield Cache(Path(temporary))
