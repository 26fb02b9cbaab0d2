"""Running numbered tasks in batches, in this thread or on joblib's workers."""

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from numbers import Integral
from typing import Any, TypeVar

from survkit.errors import SurvkitError

Result = TypeVar("Result")

_BATCH = 10
_BATCHES_IN_A_ROUND = 8  # for each worker


def in_batches(
    job: Callable[[range], Result], n: int, n_jobs: int | None, batch: int = _BATCH
) -> Iterator[Result]:
    """Yield, in order, `job` of each stretch of at most `batch` of the numbers below `n`."""
    if n_jobs is None:
        n_jobs = _configured_jobs()
    if not isinstance(n_jobs, Integral) or not n_jobs:
        raise SurvkitError(f"n_jobs={n_jobs!r} must be a number of workers, or -1 for all cores.")
    if n_jobs == 1:
        return map(job, _stretches(n, batch))
    try:
        import joblib
    except ImportError:
        raise SurvkitError("n_jobs= needs joblib: install survkit's extra 'parallel'.") from None
    workers = max(joblib.effective_n_jobs(n_jobs), 1)  # a cluster may have none yet
    batches = _stretches(n, min(batch, -(-n // workers)))
    backend, _ = joblib.parallel.get_active_backend()
    if not backend.supports_return_generator:
        return _in_rounds(joblib, job, batches, n_jobs, workers * _BATCHES_IN_A_ROUND)
    parallel = joblib.Parallel(n_jobs, return_as="generator")
    return iter(parallel(joblib.delayed(job)(each) for each in batches))


def _configured_jobs() -> int:
    """Return the number of workers that an enclosing `joblib.parallel_config` asks for."""
    parallel = sys.modules.get("joblib.parallel")  # without the import there is no configuration
    if parallel is None:
        return 1
    backend, n_jobs = parallel.get_active_backend()
    if n_jobs is not None:
        return int(n_jobs)
    # joblib makes its default backend afresh each time, and names a nested one in every worker.
    chosen = backend is parallel.get_active_backend()[0] and not backend.nesting_level
    return -1 if chosen else 1


def _stretches(n: int, size: int) -> list[range]:
    return [range(first, min(first + size, n)) for first in range(0, n, size)]


def _in_rounds(
    joblib: Any, job: Callable[[range], Result], batches: list[range], n_jobs: int, size: int
) -> Iterator[Result]:
    """Serve a backend that returns only whole lists, a round at a time so that progress shows."""
    # The multiprocessing backend uses plain pickle, which cannot send a lambda.
    portable = joblib.wrap_non_picklable_objects(
        partial(_on_one_thread, job, os.getpid()), keep_wrapper=False
    )
    with joblib.Parallel(n_jobs) as parallel:
        for first in range(0, len(batches), size):
            yield from parallel((portable, (batch,), {}) for batch in batches[first : first + size])


def _on_one_thread(job: Callable[[range], Result], parent: int, batch: range) -> Result:
    """Hold BLAS to one thread in a worker process, which inherits a thread for every core."""
    if os.getpid() == parent:
        return job(batch)
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        return job(batch)
