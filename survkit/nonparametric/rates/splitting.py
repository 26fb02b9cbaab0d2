"""Follow-up cut where it crosses the bands of time scales, such as age and calendar time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from survkit.arrays import Floats, Ints
from survkit.numerics.threads import map_blocks, row_blocks

Result = TypeVar("Result")

_MOST_BUCKETS, _PIECES_AT_ONCE, _SHARES = 20_000, 200_000, 8


class _Rank:
    """Counts the edges below each value, as `searchsorted` does but several times as fast.

    Values fall into buckets so narrow that each holds at most one edge, so one comparison is left.
    """

    def __init__(self, edges: Floats) -> None:
        self.edges = np.append(edges, np.inf)
        self.below: Ints | None = None
        if len(edges) > 1 and np.ptp(edges) < _MOST_BUCKETS * (width := np.diff(edges).min() / 2):
            self.density, self.size = 1 / width, np.ptp(edges) / width + 1
            self.below = np.searchsorted(self._bucket(edges), np.arange(int(self.size) + 1))

    def _bucket(self, values: Floats) -> Ints:
        places = (values - self.edges[0]) * self.density
        return np.asarray(places.clip(0, self.size, out=places), dtype=np.intp)

    def __call__(self, values: Floats) -> Ints:
        if self.below is None:
            return np.searchsorted(self.edges, values)
        ranks = self.below.take(self._bucket(values))
        ranks += values > self.edges.take(ranks)
        return ranks


class Bands:
    """The bands that some ascending `breaks` cut the whole line into, numbered from 0.

    A value that misses a break only by rounding, as 40.1 + 4.9 may, is on that break.

    Attributes
    ----------
    ending, starting : callable
        Return the band of each value, taking bands as (a, b] and as [a, b).
    """

    def __init__(self, breaks: Floats) -> None:
        self.upper = np.append(breaks, np.inf)
        self.narrowest = float(np.diff(breaks).min(initial=np.inf))
        slack = 1e-12 * abs(breaks) + 1e-10 * min(self.narrowest, 1)
        self.ending, self.starting = _Rank(breaks + slack), _Rank(breaks - slack)

    def __len__(self) -> int:
        return len(self.upper)


@dataclass(frozen=True)
class Scale:
    """A time scale: its bands, each row's value at time 0, and how cells are numbered along it."""

    bands: Bands
    origin: Floats
    stride: int


@dataclass(frozen=True)
class Pieces:
    """Stretches of follow-up that each lie in one cell, row by row and in order of time.

    Attributes
    ----------
    last : array of int
        The position of the last piece of each stretch that was first given.
    """

    row: Ints
    start: Floats
    stop: Floats
    cell: Ints
    last: Ints

    @property
    def first(self) -> Ints:
        """The position of the first piece of each stretch."""
        return np.append(0, self.last[:-1] + 1)

    def along(self, scale: Scale) -> "Pieces":
        """Cut the pieces at the breaks of one more scale. One of no length stays one piece."""
        origin, bands = scale.origin.take(self.row), scale.bands
        first = bands.starting(origin + self.start)
        counts = np.maximum(bands.ending(origin + self.stop) - first, 0) + 1
        ends = counts.cumsum()
        begins, ends = ends - counts, ends - 1
        parent = np.zeros(ends[-1] + 1, dtype=np.intp)  # np.repeat is slow for short runs
        parent[begins[1:]] = 1
        parent.cumsum(out=parent)
        band = np.arange(len(parent)) + (first - begins).take(parent)
        stop = bands.upper.take(band) - origin.take(parent)
        start = np.roll(stop, 1)
        start[begins], stop[ends] = self.start, self.stop
        cell = self.cell.take(parent) + band * scale.stride
        return Pieces(self.row.take(parent), start, stop, cell, ends.take(self.last))


def split(row: Ints, start: Floats, stop: Floats, cell: Ints, scales: Sequence[Scale]) -> Pieces:
    """Cut the follow-up (start, stop] of some rows, and add its bands to the numbers of cells."""
    pieces = Pieces(row, start, stop, cell, np.arange(len(row)))
    for scale in scales:
        pieces = pieces.along(scale)
    return pieces


def map_shares(
    job: Callable[[list[slice]], Result],
    count: int,
    longest: float,
    scales: Sequence[Scale],
    extra: int = 0,
) -> list[Result]:
    """Share out `count` rows among a few calls of `job`, which may run side by side.

    Each gets its rows in blocks whose pieces, and `extra` values for each row, fit in the cache.
    """
    most = sum(min(len(each.bands), 1 + longest / each.bands.narrowest) for each in scales)
    blocks = row_blocks(count, 1 + int(_PIECES_AT_ONCE / (1 + most + extra)))
    shares = row_blocks(len(blocks), -(-len(blocks) // _SHARES))
    return map_blocks(job, [blocks[share] for share in shares], count)
