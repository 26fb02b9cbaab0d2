"""The observed information of an estimate's finite, positive increments."""

import numpy as np

from survkit.arrays import Bools, Floats
from survkit.nonparametric.turnbull.estimate import Hazards
from survkit.nonparametric.turnbull.quadratic import Curvature
from survkit.nonparametric.turnbull.spans import Spans


class Information:
    """The information matrix of the increments that move when the data change a little.

    The other increments stay at 0 or infinity.

    Attributes
    ----------
    moving : array of bool
        The first atom of each interval whose increment moves.
    """

    def __init__(self, hazards: Hazards) -> None:
        timeline, hazard = hazards.timeline, hazards.maximum.hazard
        finite = (hazard > 0) & (hazard < np.inf)
        self.moving, certain = np.zeros((2, timeline.size), dtype=bool)
        self.moving[hazards.cells.start[finite]] = True
        certain[hazards.cells.start[hazard == np.inf]] = True
        self._survived = timeline.survived.on(self.moving)
        self._uncertain = timeline.event & (timeline.failed.totals(certain) == 0)
        self._events = timeline.failed.take(self._uncertain).on(self.moving)
        self._odds = 1 / np.expm1(self._events.precise_totals(hazard[finite]))
        curvatures = hazards.weights[self._uncertain] * self._odds * (1 + self._odds)
        self._matrix = Curvature(*self._events.merged(curvatures))
        self._free = _identified(self._matrix.spans)

    def solve(self, target: Floats) -> Floats:
        """Multiply a vector by the inverse of the matrix."""
        solution = np.zeros(len(target))
        for _ in range(2):  # the second pass refines the rough solution of a large system
            residual = target - self._matrix.times(solution)
            if residual[self._free].any():
                solution[self._free] += self._matrix.solve(self._free, residual)
        return solution

    def scores(self, direction: Floats) -> Floats:
        """Return the slope of each row's log likelihood along a direction of the increments."""
        scores = -self._survived.precise_totals(direction)
        scores[self._uncertain] += self._odds * self._events.precise_totals(direction)
        return scores

    def of_levels(self) -> Floats:
        """Return the information about the cumulative hazard after 0, 1, 2, ... increments.

        Each holds when the other levels are known, so it comes from the events that end there.
        """
        spans, weights = self._matrix.spans, self._matrix.weights
        ends = np.append(spans.start, spans.stop)
        return np.bincount(ends, np.tile(weights, 2), spans.size + 1).astype(float)


def _identified(events: Spans) -> Bools:
    """Choose increments whose information matrix is not singular. The others are held fixed.

    Each event links the cumulative hazard at its two ends. With delayed entry, a set of levels can
    have no link to the origin and shift at no cost, so the increment that leads into it is held.
    """
    free = np.ones(events.size + 1, dtype=bool)
    free[np.unique(events.linked_sets(), return_index=True)[1]] = False
    return free[1:]
