"""Running one function over blocks of rows, on as many threads as BLAS was given.

BLAS's own threads wait for each other at every small product, which is slow, and on a busy
machine ten times slower. So it is held to one thread, and whole blocks run side by side.
Results come back in order, so sums of them do not depend on the number of threads.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import numpy as np

from survkit.arrays import Floats

Item = TypeVar("Item")
Result = TypeVar("Result")

_FEWEST_ROWS, _MOST_THREADS = 50_000, 8
_BLOCK_CELLS, _SHORTEST_BLOCK = 200_000, 2000
_IN_USE = threading.Lock()


def map_blocks(
    function: Callable[[Item], Result], blocks: Sequence[Item], rows: int
) -> list[Result]:
    """Return `function` of each block, where the blocks hold so many `rows` in all.

    A small job gets no threads, and nor does one that starts while another is running.
    """
    if rows < _FEWEST_ROWS or len(blocks) < 2 or not _IN_USE.acquire(blocking=False):
        return [function(block) for block in blocks]

    def quietly(block: Item) -> Result:
        with np.errstate(all="ignore"):  # a new thread starts with NumPy's defaults
            return function(block)

    try:
        threads = max((library["num_threads"] for library in _blas().info()), default=1)
        with _blas().limit(limits=1), ThreadPoolExecutor(min(threads, _MOST_THREADS)) as pool:
            return list(pool.map(quietly, blocks))
    finally:
        _IN_USE.release()


def map_rows(function: Callable[[slice], Result], shape: Sequence[int]) -> list[Result]:
    """Return `function` of each block of rows of a matrix, the blocks sized for the cache."""
    count, size = shape[0], max(_BLOCK_CELLS // (shape[1] + 1), _SHORTEST_BLOCK)
    if count <= size:
        return [function(slice(0, count))]
    return map_blocks(function, row_blocks(count, size), count)


def sum_rows(function: Callable[[slice], Floats], shape: Sequence[int]) -> Floats:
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
