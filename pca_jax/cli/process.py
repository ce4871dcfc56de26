"""Settings of the process, which a command may make but a library must not."""

import ctypes
import gc
import importlib
import os
import platform
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from types import ModuleType
from typing import Any, TextIO

from pca_jax.files import user_cache
from pca_jax.running.accelerators import prepare_accelerators

STOPPED = "\nStopped. The same command goes on from the last finished stage."
STOPPED_STATUS, SECONDS_TO_STOP = 130, 10
# Each of glibc's variables, with its number in mallopt and the bytes that we ask for.
ALLOCATOR = {"MALLOC_TOP_PAD_": (-2, 2**26), "MALLOC_MMAP_THRESHOLD_": (-3, 2**25)}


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
    _keep_freed_memory()
    # Where that cache cannot be written, or an entry was cut short, the step is just compiled.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")  # a terminal may lack a character


def _keep_freed_memory() -> None:
    """Or glibc hands a training step's 30 MB back to the system, to fault them in at the next."""
    if platform.libc_ver()[0] == "glibc":
        for name, setting in ALLOCATOR.items():
            if name not in os.environ:
                ctypes.CDLL(None).mallopt(*setting)


def import_for_good(name: str) -> ModuleType:
    """Import a module, and keep the garbage collector from searching all that came with it."""
    if name not in sys.modules:
        gc.disable()
        try:
            importlib.import_module(name)
            gc.freeze()
        finally:
            gc.enable()
    return sys.modules[name]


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
    dropped, ended = threading.Event(), threading.Event()

    def insist() -> None:
        for _ in range(10 * SECONDS_TO_STOP):
            if ended.wait(0.1):
                return
            if dropped.is_set():
                dropped.clear()
                signal.raise_signal(signal.SIGINT)
        _give_up()

    def interrupt(*_: Any) -> None:
        if not ended.is_set():
            if not watcher.ident:
                watcher.start()
            raise KeyboardInterrupt

    def on_dropped(event: Any) -> None:
        dropped.set() if event.exc_type is KeyboardInterrupt else previous_hook(event)

    watcher = threading.Thread(target=insist, daemon=True)
    previous_hook, sys.unraisablehook = sys.unraisablehook, on_dropped
    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        ended.set()
        if watcher.ident:
            watcher.join()
        signal.signal(signal.SIGINT, previous)
        sys.unraisablehook = previous_hook
        if watcher.ident:
            raise KeyboardInterrupt


def _give_up() -> None:
    print(STOPPED, file=sys.stderr, flush=True)
    os._exit(STOPPED_STATUS)  # safe, as no file takes its name before it is whole
