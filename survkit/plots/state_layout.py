"""Where the boxes of a diagram of states go. Lengths are in font sizes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csgraph

from survkit.arrays import Floats, Ints

_PAGE_WIDTH = 56
_MARGIN = 0.9  # that an arrow should leave round a box which it passes
# What each flaw costs, where an arrow from one column to the next costs a quarter.
_COLLISION, _OBSTRUCTION, _CROSSING, _UPRIGHT, _BACKWARD = 1e4, 12.0, 2.5, 1.0, 3.0
_WEDGE = 1.0  # two arrows at a narrow angle
_EFFORT = 2500  # divided by the states and by the arrows, the number of random starts


def anchors(start: Floats, end: Floats, half: Floats) -> tuple[Floats, Floats]:
    """Return the ends of an arrow between two boxes' centres: within the sides that face."""
    shift = np.sign(end - start) * [max(half[0] - half[1], 0), 0]
    return start + shift, end - shift


@dataclass(frozen=True)
class Grid:
    """Cells for boxes whose half-size is `half`, in columns and half rows that are `pitch` apart.

    Attributes
    ----------
    pairs : array of int
        A row for each arrow, with its origin and its destination among `count` states.
    """

    count: int
    pairs: Ints
    half: Floats
    pitch: Floats

    def centres(self) -> Floats:
        """Return the best places that a search finds, which are the same each time."""
        columns = int(max(_PAGE_WIDTH // self.pitch[0], 3, np.sqrt(self.count)))
        reach = max(self.count - 1, 2) / 2
        across, up = np.meshgrid(np.arange(columns), np.arange(-reach, reach + 0.1, 0.5))
        cells = np.column_stack([across.ravel(), up.ravel()])
        # Besides random starts, one has the states in order, turning back at the page's edge.
        row, column = np.divmod(self._ranks, columns)
        in_order = np.column_stack([np.where(row % 2, columns - 1 - column, column), -1.0 * row])
        if (np.diff(self._ranks[self._links]) == 1).all():  # a chain
            return np.asarray(in_order * self.pitch)
        random, tries = np.random.default_rng(0), _EFFORT // (self.count * (len(self._links) + 1))
        starts = [random.permutation(cells)[: self.count] for _ in range(np.clip(tries, 2, 30))]
        found = np.array([self._improved(start, cells) for start in (in_order, *starts)])
        return np.asarray(found[self._costs(found).round(9).argmin()] * self.pitch)

    @cached_property
    def _ranks(self) -> Ints:
        """Each state's place in the flow: after those that lead to it, and else as numbered."""
        graph = np.zeros((self.count, self.count))
        graph[tuple(self.pairs.T)] = 1
        sources = np.isfinite(csgraph.shortest_path(graph)).sum(axis=0)
        return np.argsort(np.argsort(sources, kind="stable"))

    @cached_property
    def _links(self) -> Ints:
        """The pairs of different states that an arrow joins, the earlier in the flow first."""
        pairs = self.pairs[self.pairs[:, 0] != self.pairs[:, 1]]
        return np.unique(np.take_along_axis(pairs, self._ranks[pairs].argsort(axis=1), 1), axis=0)

    def _improved(self, places: Floats, cells: Floats) -> Floats:
        """Move each box in turn to its best cell, swapping with any there, until none gains."""
        best, settled, state = np.inf, 0, 0
        while settled < self.count:
            taken = (cells[:, None] == places).all(axis=2, keepdims=True)
            trials = np.where(taken, places[state], places)
            trials[:, state] = cells
            costs, settled = self._costs(trials), settled + 1
            if costs.min() < best - 1e-9:
                places, best, settled = trials[costs.argmin()], costs.min(), 0
            state = (state + 1) % self.count
        return places

    def _costs(self, places: Floats) -> Floats:
        """Judge each of several arrangements, which run along the first axis."""
        x, y = places[..., 0], places[..., 1]
        collisions = (x[:, None] == x[..., None]) & (abs(y[:, None] - y[..., None]) < 1)
        centres, links = places * self.pitch, self._links
        steps = (centres[:, links[:, 1]] - centres[:, links[:, 0]]) / self.pitch[0]
        arrows = (steps**2).sum(axis=2) / 4 + 0.02 * steps.all(axis=2)
        arrows += _UPRIGHT * (steps[..., 0] == 0) + _BACKWARD * (steps[..., 0] < 0)
        obstructions, crossings = self._conflicts(centres)
        # Other things being equal, earlier states stand higher and the whole is central.
        order = y @ (self._ranks - self._ranks.mean()) + (y**2).mean(axis=1) + x.mean(axis=1)
        return np.asarray(
            _COLLISION * (collisions.sum(axis=(1, 2)) - self.count)
            + _OBSTRUCTION * obstructions
            + _CROSSING * crossings
            + _WEDGE * self._wedges(steps)
            + arrows.sum(axis=1)
            + 0.01 * order / self.count
        )

    def _wedges(self, steps: Floats) -> Floats:
        """Count the arrows that meet at a narrow angle. Those that go both ways need more room."""
        listed = self.pairs.tolist()
        both = np.array([[a, b] in listed and [b, a] in listed for a, b in self._links.tolist()])
        ends = np.eye(self.count)[self._links]
        leaving = ends[:, 0] - ends[:, 1]
        directions = steps / np.linalg.norm(steps, axis=2, keepdims=True).clip(1e-9)
        cosines = directions @ directions.swapaxes(1, 2) * np.triu(leaving @ leaving.T, 1)
        narrow = cosines > np.cos(np.radians(np.where(both | both[:, None], 45, 12)))
        return np.asarray(narrow.sum(axis=(1, 2)))

    def _conflicts(self, centres: Floats) -> tuple[Ints, Floats]:
        """Count the boxes that straight arrows would run through, and the arrows that cross."""
        (origins, destinations), (wide, high) = self._links.T, self.half + _MARGIN
        start, end = anchors(centres[:, origins], centres[:, destinations], self.half)
        dx, dy = np.moveaxis(end - start, -1, 0)[..., None]
        middle = (start + end) / 2
        x, y = (centres[:, None, :, k] - middle[..., k, None] for k in (0, 1))
        side = dx * y - dy * x  # of each arrow, on which each box lies
        states = np.arange(self.count)
        others = (states != origins[:, None]) & (states != destinations[:, None])
        hits = (abs(x) < wide + abs(dx) / 2) & (abs(y) < high + abs(dy) / 2) & others
        hits &= abs(side) < abs(dx) * high + abs(dy) * wide
        side *= others
        straddles = side[..., origins] * side[..., destinations] < 0
        return hits.sum(axis=(1, 2)), (straddles & straddles.swapaxes(1, 2)).sum(axis=(1, 2)) / 2
