"""One stream of work a core."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

from pca_jax.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Stream(threading.local):
    cores = 0  # this stream's share, or 0 outside any stream
    stops: tuple[threading.Event, ...] = ()


_stream = _Stream()


def core_count() -> int:
    """The cores that the caller may use: its stream's share of those that the process has."""
    if _stream.cores:
        return _stream.cores
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_streams(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    description: str,
    limit: int = 0,
    weight: Callable[[Item], int] = lambda _: 1,
) -> list[Result]:
    """Map over threads, in order, with a progress bar.

    XLA, NumPy and the decompressors release the GIL, and independent cache-sized jobs use the
    cores better than one job split between them. Work that holds the GIL for part of its time
    gains nothing from many threads, and can set a `limit` on the cores. Streams share the
    cores by their items' `weight`, for the maps that they run in turn.
    """
    cores, stop = min(core_count(), limit or core_count()), threading.Event()
    if cores == 1 or len(items) < 2:
        return [function(item) for item in stepwise(items, description)]
    # With few jobs, starting them all keeps the last from running alone.
    threads = len(items) if len(items) < 2 * cores else cores
    stops, total = (*_stream.stops, stop), sum(map(weight, items))

    def stream(item: Item) -> Result:
        share = round(cores * weight(item) * len(items) / (total * threads))
        _stream.cores, _stream.stops = min(max(share, 1), cores), stops
        return function(item)

    with ThreadPoolExecutor(threads) as pool:
        try:
            return list(track(pool.map(stream, items), description, len(items)))
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def stepwise(items: Iterable[Item], description: str) -> Iterator[Item]:
    """A long loop with a progress bar. In a stream, it ends once the map fails or is stopped."""
    for item in track(items, description):
        if any(stop.is_set() for stop in _stream.stops):
            raise CancelledError
        yield item
