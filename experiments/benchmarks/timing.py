"""Timing one stage beside a peer."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jax

FAILED = "FAILED"


class Context(NamedTuple):
    scratch: Path  # an empty folder for generated inputs
    download: Path | None  # a PROSTATEx download, if the user gave one
    table: Path | None = None  # a lesion table, likewise
    radiomics_python: str = ""
    quick: bool = False

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full


class Timing(NamedTuple):
    seconds: float
    warm_up_seconds: float  # what the first call took beyond `seconds`: mostly compilation
    result: Any


@dataclass(frozen=True, kw_only=True)
class Row:
    """One line of the table. It meets its goal if the peer takes `goal` times as long."""

    stage: str
    peer: str
    goal: float
    seconds: float
    peer_seconds: float
    compile_seconds: float = 0.0
    agreement: str = ""  # how closely the two answers were found to agree

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


def time_once(function: Callable[[], Any]) -> Timing:
    start = time.perf_counter()
    result = jax.block_until_ready(function())
    return Timing(time.perf_counter() - start, 0.0, result)


def time_best(function: Callable[[], Any], repeats: int = 3) -> Timing:
    """The best of several calls after one to warm up."""
    first = time_once(function)
    seconds = min(time_once(function).seconds for _ in range(repeats))
    return Timing(seconds, max(first.seconds - seconds, 0.0), first.result)


def compare(
    stage: str, peer: str, goal: float, ours: Timing, theirs: Timing, agreement: str
) -> Row:
    return Row(
        stage=stage,
        peer=peer,
        goal=goal,
        seconds=ours.seconds,
        peer_seconds=theirs.seconds,
        compile_seconds=ours.warm_up_seconds,
        agreement=agreement,
    )


def require(condition: Any, finding: str) -> str:
    """The finding, marked if the two sides disagree: their ratio then means nothing."""
    return finding if condition else f"{FAILED}: {finding}"


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function where nothing has been imported, compiled or allocated yet."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_call, function, arguments).result()


def _call(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    try:
        return function(*arguments)
    finally:
        # Idle, joblib's workers would keep this process from ending for five minutes.
        for worker in multiprocessing.active_children():
            worker.terminate()


def peak_gb(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
