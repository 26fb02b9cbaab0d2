"""Running one function over blocks of rows, on as many threads as BLAS was given.

BLAS's own threads wait for each other at every small product, which is slow, and on a busy
machine ten times slower. So it is held to one thread, and whole blocks run side by side.
Results come back in order, so sums of them do not depend on the number of threads.

Within a block, write `dot` for a product whose result is small: `@` then keeps the GIL.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np

from survkit.arrays import Floats

Item = TypeVar("Item")
Result = TypeVar("Result")

# BLAS starts to use its threads at about the first size, and blocks repay theirs at the second.
_FEWEST_TO_BORROW, _FEWEST_ROWS, _MOST_THREADS = 5000, 50_000, 8
_BLOCK_CELLS, _SHORTEST_BLOCK = 200_000, 2000
_IN_USE, _borrowed = threading.Lock(), threading.local()


@contextmanager
def borrowed_threads(rows: int) -> Iterator[None]:
    """Take BLAS's threads for the `map_blocks` within, in a job on so many `rows`.

    A small job gets none, and nor does one that starts while another is running. Wrap a whole
    search in this. NumPy and SciPy each bring a BLAS whose threads spin after use, and a search
    that alternates between the two can take ten times as long as on one thread.
    """
    if rows < _FEWEST_TO_BORROW or not _IN_USE.acquire(blocking=False):
        yield
        return
    try:
        threads = max((library["num_threads"] for library in _blas().info()), default=1)
        with _blas().limit(limits=1), ThreadPoolExecutor(_MOST_THREADS) as pool:
            _borrowed.helpers = [pool] * (min(threads, _MOST_THREADS) - 1)
            yield
    finally:
        _borrowed.helpers = []
        _IN_USE.release()


def map_blocks(
    function: Callable[[Item], Result], blocks: Sequence[Item], rows: int
) -> list[Result]:
    """Return `function` of each block, where the blocks hold so many `rows` in all."""
    if rows < _FEWEST_ROWS or len(blocks) < 2:
        return [function(block) for block in blocks]
    waiting, results = deque(enumerate(blocks)), dict[int, Result]()

    def work() -> None:
        try:
            with np.errstate(all="ignore"):  # a new thread starts with NumPy's defaults
                while (task := _next_of(waiting)) is not None:
                    results[task[0]] = function(task[1])
        finally:
            waiting.clear()  # after an error or Ctrl-C, the other threads stop too

    with borrowed_threads(rows):
        helpers = [pool.submit(work) for pool in getattr(_borrowed, "helpers", [])]
        work()
        for helper in helpers:
            helper.result()
    return [results[number] for number in range(len(blocks))]


def _next_of(waiting: deque[Item]) -> Item | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def map_rows(function: Callable[[slice], Result], shape: tuple[int, ...]) -> list[Result]:
    """Return `function` of each block of rows of a matrix, the blocks sized for the cache."""
    count, width = shape
    # A wide matrix gets long blocks, so that their square sums stay small beside it.
    size = max(_BLOCK_CELLS // (width + 1), _SHORTEST_BLOCK, 8 * width)
    if count <= size:
        return [function(slice(0, count))]
    return map_blocks(function, row_blocks(count, size), narrow_rows(*shape))


def narrow_rows(count: int, columns: int) -> int:
    """Return how many rows of a few columns are as much work as these."""
    return count * (1 + columns // 16)


def sum_rows(function: Callable[[slice], Floats], shape: tuple[int, ...]) -> Floats:
    """Add up the new arrays that `function` makes of each block of rows."""
    total, *others = map_rows(function, shape)
    for other in others:
        total += other
    return total


def row_blocks(count: int, size: int) -> list[slice]:
    """Cut `count` rows into stretches of `size`."""
    return [slice(first, first + size) for first in range(0, max(count, 1), size)]


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
