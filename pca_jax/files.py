"""Writing files so that none is ever seen half-written, and telling if one has changed."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

DRAFT_PREFIX = ".pca-jax-draft-"

# Each is called with a path and the draft that is about to replace it, and may refuse.
GUARDS: list[Callable[[Path, Path], None]] = []


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a draft path for a file or folder, which takes the name `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    drafts = Path(tempfile.mkdtemp(prefix=DRAFT_PREFIX, dir=path.parent)).absolute()
    try:
        draft = drafts / path.name
        yield draft
        for guard in GUARDS:
            guard(path, draft)
        if draft.is_dir() and path.is_dir():
            path.rename(drafts / f"{path.name}.old")
        draft.replace(path)
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with atomically(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="surrogateescape", newline="")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_in(path: Path) -> list[Path]:
    """The file at `path`, or all the files in the folder there."""
    return [one for one in sorted([path, *path.rglob("*")]) if one.is_file()]


def user_cache() -> Path:
    """Where things are kept that save this user time. It may be deleted, or not be writable."""
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pca-jax")
    except RuntimeError:  # a container's user may have no home
        return Path(os.devnull, "pca-jax")
