"""Where the baselines can jump, and which jumps bound each row's event."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from survkit.arrays import Bools, Floats, Ints
from survkit.frame import Response
from survkit.nonparametric.turnbull.spans import Spans
from survkit.nonparametric.turnbull.support import Timeline, timeline_of
from survkit.numerics.segments import Segments


@dataclass(frozen=True, eq=False)
class Cells:
    """Turnbull's innermost intervals (left, right], stratum after stratum.

    A stretch of cells ends with one that no row is seen to outlive, so the level after it is
    infinite. The levels after the other cells are the baseline's parameters, and are numbered on
    their own. A stratum is one stretch, unless everyone at risk may fail before others enter.

    Attributes
    ----------
    left, right : array of float
    stretches : Segments
    owners : array of int
        Each stretch's stratum.
    survived, events : Spans
        The cells that each row was seen to live through, and those that may hold its event.
    """

    left: Floats
    right: Floats
    stretches: Segments
    owners: Ints
    survived: Spans
    events: Spans

    @cached_property
    def finite(self) -> Bools:
        """Which cells have a finite level after them."""
        finite = np.ones(len(self.left), dtype=bool)
        finite[self.stretches.last] = False
        return finite

    @cached_property
    def runs(self) -> Segments:
        """The parameters of each stretch that has any."""
        return Segments.of_runs(self.stretches.codes[self.finite])

    @cached_property
    def ends(self) -> tuple[Ints, Ints]:
        """The parameters below and above each row's event; one past the last if there is none."""
        return self._before(self.events.start), self._before(self.events.stop)

    @cached_property
    def entries(self) -> Ints:
        """The parameter in force at each row's entry, numbered as in `ends`."""
        return self._before(self.survived.start)

    def _before(self, cells: Ints) -> Ints:
        number = np.where(self.finite, np.cumsum(self.finite) - 1, self.finite.sum())
        # Before a stretch's first cell comes another's last, which has no parameter either.
        return np.asarray(number[cells - 1])

    @cached_property
    def truncated(self) -> bool:
        """Whether any row enters after a time at which its baseline could jump."""
        return bool(self.finite[self.survived.start - 1].any())

    @cached_property
    def gaps(self) -> Bools:
        """Which parameters' cells have nobody under observation."""
        return np.asarray(self.survived.spread()[self.finite] == 0)

    @cached_property
    def required(self) -> Bools:
        """Which parameters must rise, because some event can lie nowhere else."""
        events, required = self.events, np.zeros(len(self.left), dtype=bool)
        required[events.start[events.stop - events.start == 1]] = True
        return required[self.finite]

    def rough_cumhaz(self, weights: Floats) -> Floats:
        """Return cumulative hazards, on few jumps, under which every row is possible."""
        mass = self.events.piercing().astype(float)
        for _ in range(5):
            mass *= self.events.precise_spread(weights / self.events.precise_totals(mass))
        before, after = self.stretches.cumsum(mass), self.stretches.cumsum(mass, reverse=True)
        return np.log1p(before / np.roll(after, -1))[self.finite]


def cells_of(response: Response, codes: Ints, forgets: bool) -> Cells:
    """Find every stratum's cells at once, by laying the strata's time axes end to end.

    Unless the model `forgets`, a jump soon after the first entry can suit the rows that enter next.
    """
    timeline = timeline_of(response.left, response.right, response.entry)
    stride, late = timeline.size + 1, response.entry is not None
    edges = [timeline.failed.start, timeline.failed.stop, *[timeline.survived.start] * late]
    marks, rank = np.unique(np.ravel(edges + codes * stride), return_inverse=True)
    start, stop, *entry = rank.reshape(len(edges), -1)
    failed = Spans(start, stop, len(marks))
    survived = Spans(entry[0] if late else 0 * start, start, len(marks))
    opening = failed
    if late and not forgets:
        first = survived.start[np.append(0, survived.spread())[survived.start] == 0]
        opening = Spans(np.append(start, first), np.append(stop, first), len(marks))
    inner = Timeline(timeline.times, survived, opening).innermost()
    is_cell = np.zeros(len(marks), dtype=bool)
    is_cell[inner.start] = True
    left, right = timeline.ends(marks[inner.start] % stride, marks[inner.stop] % stride)
    owners, events = marks[inner.start] // stride, failed.on(is_cell)
    stretches = Segments.of_runs(owners)
    entered = survived.on(is_cell).start if late else stretches.first[codes]
    survived = Spans(entered, events.start, events.size)
    if late:
        last = (survived.spread() == 0) & (events.take(response.event).spread() > 0)
        last[stretches.last] = True
        stretches = Segments(np.append(0, np.flatnonzero(last) + 1))
        stop = np.minimum(events.stop, stretches.bounds[stretches.codes[entered] + 1])
        events = replace(events, stop=stop)
    return Cells(left, right, stretches, owners[stretches.first], survived, events)
