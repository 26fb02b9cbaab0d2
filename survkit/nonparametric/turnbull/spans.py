"""Runs of neighbouring cells, and sums along and across them in linear time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from survkit.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Spans:
    """A 0-1 matrix with `size` columns, whose row i is 1 in cells start[i] <= j < stop[i]."""

    start: Ints
    stop: Ints
    size: int

    def totals(self, per_cell: Floats | Bools) -> Floats:
        """Sum each span's cells."""
        running = np.zeros(self.size + 1)
        np.cumsum(per_cell, out=running[1:])
        return running[self.stop] - running[self.start]

    def spread(self, per_span: Floats | None = None) -> Floats:
        """Sum, for each cell, the spans that cover it. By default, count them."""
        opened = np.bincount(self.start, per_span, self.size + 1)
        closed = np.bincount(self.stop, per_span, self.size + 1)
        return np.cumsum((opened - closed)[:-1], dtype=float)

    def precise_totals(self, per_cell: Floats) -> Floats:
        """Return `totals`, with small sums as accurate as large ones."""
        coarse, rest = _split(per_cell)
        return self.totals(coarse) + self.totals(rest)

    def precise_spread(self, per_span: Floats) -> Floats:
        """Return `spread`, with small sums as accurate as large ones."""
        coarse, rest = _split(per_span)
        return self.spread(coarse) + self.spread(rest)

    def exact_totals(self, per_cell: Floats) -> Floats:
        """Return `precise_totals` for values that may span any number of powers of ten."""
        return np.asarray(sum(map(self.totals, _layers(per_cell))))

    def exact_spread(self, per_span: Floats) -> Floats:
        """Return `precise_spread` for values that may span any number of powers of ten."""
        return np.asarray(sum(map(self.spread, _layers(per_span))))

    def take(self, rows: Bools) -> "Spans":
        """Keep these spans."""
        return Spans(self.start[rows], self.stop[rows], self.size)

    def on(self, cells: Bools) -> "Spans":
        """Keep these cells, and number them afresh."""
        rank = np.append(0, np.cumsum(cells))
        return Spans(rank[self.start], rank[self.stop], int(rank[-1]))

    def merged(self, weights: Floats) -> tuple["Spans", Floats]:
        """Pool equal spans and their positive weights, if the cells are few enough to repay it."""
        side = self.size + 1
        if side * side > 4 * len(weights):
            return self, weights
        pooled = np.bincount(self.start * side + self.stop, weights)
        present = np.flatnonzero(pooled > 0)
        start, stop = np.divmod(present, side)
        return Spans(start, stop, self.size), np.asarray(pooled[present], dtype=float)

    def linked_sets(self) -> Ints:
        """Label the cells' `size + 1` edges, alike where a chain of spans joins them end to end."""
        pairs, side = (self.start, self.stop), self.size + 1
        links = sparse.coo_array((np.ones(len(self.start)), pairs), (side, side))
        return np.asarray(connected_components(links, directed=False)[1])

    def piercing(self) -> Bools:
        """Choose few cells such that every span holds one.

        Each span that needs a cell takes its roundest binary number, so neighbours tend to agree.
        """
        chosen = np.zeros(self.size, dtype=bool)
        chosen[self.start[self.stop - self.start == 1]] = True
        missed = self.take(self.totals(chosen) == 0)
        free_bits = np.frexp(missed.start ^ missed.stop)[1] - 1
        chosen[(missed.stop >> free_bits << free_bits) - 1] = True
        return chosen


def _split(values: Floats) -> tuple[Floats, Floats]:
    """Part values into multiples of one unit, whose running sums are exact, and tiny remainders."""
    shift = 4 * np.abs(values).sum()
    coarse = (values + shift) - shift
    return coarse, values - coarse


def _layers(values: Floats) -> Iterator[Floats]:
    """Split values again and again, until the remainders are too small to hide the least value."""
    least = np.abs(values).min(where=values != 0, initial=np.inf)
    while np.abs(values).sum() > 100 * least:
        coarse, values = _split(values)
        yield coarse
    yield values
