"""Step curves for subjects whose covariates change with time."""

from dataclasses import dataclass

import numpy as np

from survkit.arrays import Floats, Ints
from survkit.curves.paths import Increments
from survkit.curves.steps import StepCurves
from survkit.numerics.segments import Segments, spread_ranges
from survkit.risk_sets.timeline import Timeline


@dataclass(frozen=True, kw_only=True, eq=False)
class CovariatePaths(StepCurves):
    """Curves that each have a timeline of their own, whose slots are pairs of `source`."""

    source: StepCurves
    owners: Ints
    slots: Ints

    def increments(self, rows: Ints, slots: Ints, derivatives: bool) -> Increments:
        return self.source.increments(self.owners[slots], self.slots[slots], derivatives)


def join_rows(source: StepCurves, curve: Ints, start: Floats, stop: Floats) -> CovariatePaths:
    """Join the rows' stretches (start, stop] into curves. The rows come in that order."""
    subjects, timeline = Segments.of_runs(curve), source.timeline
    owners, slots = spread_ranges(*(timeline.first_after(source.stratum, t) for t in (start, stop)))
    # A last step at infinity, which is never taken, keeps a path with no event time from vanishing.
    ends = np.searchsorted(curve[owners], np.arange(len(subjects)), "right")
    time = np.insert(timeline.time[slots], ends, np.inf)
    # A path is known until it ends, or outlasts the follow-up of the stratum that it is then in.
    outlasts = (stop > source.follow_up) & (stop > start)
    known = np.where(outlasts, np.maximum(source.follow_up, start), stop[subjects.last][curve])
    initial = None if source.initial is None else source.initial[:, source.stratum[subjects.first]]
    return CovariatePaths(
        states=source.states,
        given=start[subjects.first],
        timeline=Timeline(time, Segments(np.append(0, ends + np.arange(len(ends)) + 1))),
        last_times=np.minimum.reduceat(known, subjects.first),
        first_time=source.first_time,
        codes=np.arange(len(subjects)),
        rows=np.arange(len(subjects)),
        errors=source.errors,
        transitions=source.transitions,
        initial=initial,
        source=source,
        owners=np.insert(source.rows[owners], ends, 0),
        slots=np.insert(slots, ends, 0),
    )
