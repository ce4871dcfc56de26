"""Jobs on a Dask cluster. Workers need this package, but no files in common with the client."""

import pickle
import sys
import time
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any, TypeVar

from pca_jax.digest import LOADED_SOURCE, source_digest
from pca_jax.errors import InputError
from pca_jax.inspection import is_users
from pca_jax.progress import say, track
from pca_jax.running.accelerators import prepare_accelerators

Shared = TypeVar("Shared")
Job = TypeVar("Job")
Result = TypeVar("Result")

CONNECT_SECONDS, POLL_SECONDS = 10, 0.05


def worker_count(scheduler: str) -> int:
    with _connect(scheduler) as client:
        count = len(client.nthreads())
    if not count:
        say(f"The scheduler at {scheduler} has no workers yet. Jobs start when one joins.")
    return count


def map_on_cluster(
    function: Callable[[Job, Shared], Result], shared: Shared, jobs: Sequence[Job], scheduler: str
) -> Iterator[tuple[Job, Result]]:
    """Each job with its result, as they finish. A lost worker's jobs run again elsewhere."""
    with _connect(scheduler) as client:
        from distributed import KilledWorker

        # As a task, unlike scattered data, `shared` outlives any worker. The partials keep Dask
        # from searching the arguments for tasks.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            common = client.submit(partial(_identity, shared), pure=False)
        source = source_digest()
        tasks = (partial(_run_packed, source, _pack(partial(function, j))) for j in jobs)
        pending = {
            client.submit(t, common, pure=False): j for t, j in zip(tasks, jobs, strict=True)
        }
        try:
            for _ in track(range(len(jobs)), "jobs"):
                future = _next_finished(client, pending)
                yield pending.pop(future), future.result()
        except KilledWorker as error:
            raise InputError(
                f"Workers keep dying on one job, most likely short of memory: {error}"
            ) from None
        except CancelledError:
            raise InputError(
                f"The Dask scheduler at {scheduler} was lost. Start it again, and the same command "
                "goes on from the finished jobs."
            ) from None


def _next_finished(client: Any, futures: Collection[Any]) -> Any:
    """Dask's own ways of waiting never return once the scheduler is gone."""
    while client.status in ("running", "connecting"):
        if finished := next((future for future in futures if future.done()), None):
            return finished
        time.sleep(POLL_SECONDS)
    raise CancelledError


def _pack(task: Callable[..., Any]) -> bytes:
    """The user's own modules travel with the task, so that workers need no copy of them."""
    import cloudpickle

    own = [one for name, one in list(sys.modules.items()) if name == getattr(one, "__name__", "")]
    own = [one for one in own if is_users(one)]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(task)
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


def _run_packed(source: str, task: bytes, shared: Any) -> Any:
    if {source} != {LOADED_SOURCE, source_digest()}:
        raise InputError(
            "A Dask worker has other code of pca_jax than this machine. Install the same on both, "
            "and start the worker again."
        )
    prepare_accelerators()
    try:
        return pickle.loads(task)(shared)
    except ModuleNotFoundError as error:
        raise InputError(
            f"A Dask worker lacks the module {error.name}. Install it there or, if it is your own, "
            "import it at the top of the recipe's file, and it travels with the recipe."
        ) from None


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask. Install it: pip install ".[cluster]"') from None
    try:
        return Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). Start one with dask scheduler, "
            "or leave out --scheduler."
        ) from None


def _identity(value: Shared) -> Shared:
    return value
