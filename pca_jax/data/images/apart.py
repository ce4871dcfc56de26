"""Calling a function in a child process, which is this module. A child serves many calls.

It does not outlive its parent, even one that is killed.

A process pool would not do: it needs a guard in the user's script, fails all of its calls when one
crashes, and does not tell what a C library printed.
"""

import atexit
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from pca_jax.errors import InputError

Result = TypeVar("Result")
MAX_CHILDREN = 8

_idle: list[subprocess.Popen] = []
_room = threading.Semaphore(MAX_CHILDREN)
if hasattr(os, "register_at_fork"):  # two processes that shared a child could swap its answers
    os.register_at_fork(after_in_child=_idle.clear)


def call_apart(function: Callable[..., Result], *arguments: Any) -> tuple[Result, bytes]:
    """The function's result, and all that it printed. Raises EOFError if its process died."""
    with _room:
        child = _take()
        assert child.stdin and child.stdout
        try:
            pickle.dump((os.getcwd(), function, arguments), child.stdin)  # noqa: PTH109
            child.stdin.flush()
            result, error, printed = pickle.load(child.stdout)
        except BaseException:
            _stop(child)
            raise
        _idle.append(child)
    if error:
        raise error
    return result, printed


def _take() -> subprocess.Popen:
    """A child that was killed while it was idle must not make the next file look damaged."""
    with suppress(IndexError):
        while (child := _idle.pop()).poll() is not None:
            _stop(child)
        return child
    return _start()


def _start() -> subprocess.Popen:
    child = subprocess.Popen(
        [sys.executable, "-P", "-W", "ignore", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        start_new_session=True,  # so that Ctrl-C does not look like a crash
    )
    if not (child.stdout and child.stdout.read(1)):
        _stop(child)
        raise InputError(f"Reading DICOM needs a second {sys.executable}, and it did not start.")
    return child


def _stop(child: subprocess.Popen) -> None:
    child.kill()
    child.communicate()


@atexit.register
def _stop_all() -> None:
    while _idle:
        _stop(_idle.pop())


def _end_with(parent: int) -> None:
    """An idle child ends with its input, but a busy one would not notice."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _serve() -> None:
    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    with os.fdopen(os.dup(1), "wb") as answers, tempfile.TemporaryFile(buffering=0) as printed:
        for stream in (1, 2):
            os.dup2(printed.fileno(), stream)
        answers.write(b"\n")
        answers.flush()
        while sys.stdin.buffer.peek():  # type: ignore[union-attr]
            folder, function, arguments = pickle.load(sys.stdin.buffer)
            result, error, start = None, None, printed.tell()
            try:
                os.chdir(folder)
                result = function(*arguments)
            except Exception as caught:
                error = caught
            printed.seek(start)
            pickle.dump((result, error, printed.read()), answers)
            answers.flush()


if __name__ == "__main__":
    _serve()
