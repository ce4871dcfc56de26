"""Settings of the process, which a command may make but a library must not."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from pca_jax.files import user_cache
from pca_jax.running.accelerators import prepare_accelerators

STOPPED = "\nStopped. The same command goes on from the last finished stage."
STOPPED_STATUS, SECONDS_TO_STOP = 130, 10


def prepare_process() -> None:
    """It must run before JAX is imported. What the user has set stays."""
    wanted = {
        # On a busy machine, LightGBM's threads are several times slower if they spin while idle.
        "OMP_WAIT_POLICY": "passive",
        # Our streams keep every core busy, and handing calls to one more thread slows training.
        "JAX_CPU_ENABLE_ASYNC_DISPATCH": "false",
        "JAX_COMPILATION_CACHE_DIR": str(user_cache() / "compiled"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0.05",
    }
    os.environ.update(wanted | dict(os.environ))
    prepare_accelerators()
    # Where that cache cannot be written, or an entry was cut short, the step is just compiled.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")  # a terminal may lack a character


@contextmanager
def outliving_readers() -> Iterator[None]:
    """A command finishes its files even if what reads its output, such as `head`, has left."""
    output: Any = _Output(sys.stdout)
    errors: Any = _Output(sys.stderr)
    with redirect_stdout(output), redirect_stderr(errors):
        try:
            yield
        finally:
            output.flush()


class _Output:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._unless_broken(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._unless_broken(self._stream.flush)

    def _unless_broken(self, action: Callable[..., Any], *arguments: str) -> None:
        try:
            action(*arguments)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())


@contextmanager
def stopping_on_interrupt() -> Iterator[None]:
    """Python drops a Ctrl-C that lands in a finaliser, such as JAX's. This makes it count."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    deadline = threading.Timer(SECONDS_TO_STOP, _give_up)
    deadline.daemon = True

    def interrupt(*_: Any) -> None:
        if not deadline.ident:
            deadline.start()
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        deadline.cancel()
        if deadline.ident:
            raise KeyboardInterrupt


def _give_up() -> None:
    print(STOPPED, file=sys.stderr, flush=True)
    os._exit(STOPPED_STATUS)  # safe, as no file takes its name before it is whole
