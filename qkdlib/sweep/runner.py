"""The one resumable runner: it carries out the jobs that a store lacks, here or on a Dask cluster.

TensorFlow never frees compiled code, about 0.1 GB for each design of student. So many designs are run a
few at a time, in a process that then ends.
"""

import multiprocessing
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import Any, Protocol

import loky
import psutil

from .._support.memory import COMPILER_BYTES, TooLarge, assuming_room, room
from .jobs import Job, Result, perform

DESIGN_BYTES = 100_000_000
DESIGNS_IN_PROCESS, DESIGNS_PER_CHILD = 12, 3

Outcomes = Iterator[tuple[Job, Callable[[], Result]]]  # each job, with a function that gives its result


class Store(Protocol):
    def has(self, job: Job) -> bool: ...

    def keep(self, job: Job, result: Result) -> None: ...


def run_missing(
    jobs: Sequence[Job], store: Store, scheduler: str | None = None, progress: bool = False
) -> Iterator[tuple[Job, Exception | None]]:
    """Run the jobs that the store lacks, keeping each as it ends. Yield it, with its error if it failed."""
    missing = [job for job in dict.fromkeys(jobs) if not store.has(job)]
    for job, outcome in _on_cluster(missing, scheduler) if scheduler else _here(missing, progress):
        try:
            result = outcome()
        except Exception as error:  # whatever it was, the caller may go on with the others
            yield job, error
        else:
            store.keep(job, result)
            yield job, None


def design(job: Job) -> tuple[str, str]:
    """Equal for runs on the same data that share a compiled step."""
    free = (
        "alpha",
        "temperature",
        "epochs",
        "learning_rate",
        "weight_decay",
        "augment",
        "evaluate_every",
        "seed",
    )
    return job.digest, repr([value for name, value in vars(job.settings).items() if name not in free])


class Child:
    """A process for runs, which is replaced after a few designs, or when it dies."""

    def __init__(self) -> None:
        self.pool: Any = None
        self.designs: set[tuple] = set()

    def run(self, job: Job, limit: float | None = None, again: bool = True) -> Result:
        if len(self.designs | {design(job)}) > DESIGNS_PER_CHILD:
            self.close()
        self.pool = self.pool or loky.ProcessPoolExecutor(1, timeout=30)  # so it ends if we are killed
        self.designs.add(design(job))
        try:
            return self.pool.submit(_perform_within, job, limit).result()
        except (BrokenProcessPool, TooLarge, MemoryError) as error:  # a new process may have the room
            self.close()
            if again:
                return self.run(job, limit, again=False)
            if isinstance(error, BrokenProcessPool):
                raise MemoryError("Its process died twice, most likely for lack of memory.") from error
            raise

    def close(self) -> None:
        if self.pool:
            self.pool.shutdown(kill_workers=True)
        self.pool, self.designs = None, set()


def _perform_within(job: Job, limit: float | None) -> Result:
    if not limit:
        return perform(job)
    from .. import backend  # noqa: F401  (TensorFlow itself takes a part of the limit)

    with assuming_room(min(room(), limit - psutil.Process().memory_full_info().uss)):
        return perform(job)


def _here(jobs: list[Job], progress: bool) -> Outcomes:
    designs = len(set(map(design, jobs)))
    if designs <= max(2, min(DESIGNS_IN_PROCESS, (room() - COMPILER_BYTES) // DESIGN_BYTES)):
        yield from ((job, partial(perform, job, progress)) for job in jobs)
        return
    child = Child()
    try:
        yield from ((job, partial(child.run, job)) for job in jobs)
    finally:
        child.close()


_child, _one_at_a_time = Child(), threading.Lock()  # of a Dask worker; one run already uses every core


def _on_worker(job: Job) -> Result:
    """A worker that ran jobs itself would fill up, and Dask would pause it for good."""
    from distributed import get_worker

    multiprocessing.current_process().daemon = False  # a daemon may have no child; ours ends by itself
    with _one_at_a_time:
        return _child.run(job, get_worker().memory_manager.memory_limit)


def _rest() -> None:
    """End a worker's child, unless another sweep is using it."""
    if _one_at_a_time.acquire(blocking=False):
        _child.close()
        _one_at_a_time.release()


def _on_cluster(jobs: list[Job], address: str) -> Outcomes:
    """The jobs in the order in which they end. Dask reruns a lost worker's."""
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise ValueError("A scheduler needs Dask: pip install 'dask[distributed]'.") from error
    try:
        client = Client(address, set_as_default=False, timeout=10)
    except OSError as error:
        raise ValueError(f"No Dask scheduler answers at {address}. Check the address.") from error
    with client:
        futures = {client.submit(_on_worker, job, pure=False, priority=-k): job for k, job in enumerate(jobs)}
        for future in as_completed(futures, loop=client.loop):
            yield futures.pop(future), future.result
        client.run(_rest, on_error="ignore")
