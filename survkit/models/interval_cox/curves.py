"""A semiparametric fit's baseline, and the curves that it gives to any rows."""

from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np

from survkit.arrays import Bools, Floats, Ints
from survkit.curves.intervals import IntervalCurves, Jumps
from survkit.curves.predictor import BaselineModel
from survkit.frame import Response, Rows
from survkit.frame.rows import offset_of
from survkit.inference.covariance import Covariance
from survkit.models.interval_cox.links import Link
from survkit.models.interval_cox.profile import Profile
from survkit.numerics.segments import Segments
from survkit.risk_sets.timeline import Timeline


@dataclass(frozen=True, eq=False)
class Stretches:
    """The baselines under delayed entry, which start afresh after a time that nobody survives.

    Attributes
    ----------
    jumps : Jumps
        Those of each stretch, whose levels count from its own start.
    starts : Timeline
        Each stretch's first entry, by stratum.
    main : array of int
        Each stratum's stretch with the most events, which gives its curves by default.
    """

    jumps: Jumps
    starts: Timeline
    main: Ints

    def holding(self, codes: Ints, given: Floats | None) -> Ints:
        """Return the stretch that follows each time; the main one before anyone has entered."""
        if given is None:
            return self.main[codes]
        # A `start_time` comes as the number just before it.
        strata, time = self.starts.strata, np.nextafter(given, np.inf)
        ends = Timeline(self.jumps.right[self.jumps.strata.last], strata)
        found = np.minimum(ends.first_after(codes, time), strata.last[codes])
        return np.where(time < self.starts.time[strata.first[codes]], self.main[codes], found)


@dataclass(frozen=True, eq=False)
class IntervalBaseline(BaselineModel):
    """The jumps of a row at its stratum's `centres`: the means of the design and of the offset.

    Under delayed entry, `jumps` are those of the main `stretches`.
    """

    jumps: Jumps
    link: Link
    centres: Floats
    stretches: Stretches | None = None

    has_steps: ClassVar[bool] = True

    @classmethod
    def of(cls, profile: Profile, rises: Floats, response: Response) -> "IntervalBaseline":
        """Keep the cells in which the baseline jumps."""
        likelihood, cells = profile.likelihood, profile.likelihood.cells
        levels, jumps = np.full(len(cells.left), np.inf), ~cells.finite
        levels[cells.finite] = likelihood.levels(rises)
        jumps[cells.finite] = likelihood.support(rises)
        known = np.append(response.left, [] if response.entry is None else response.entry)
        earliest = min(response.right.min(), known[known > -np.inf].min(initial=0))
        # An open left end starts at 0, unless the data put a time before that.
        signed = earliest < 0 or ((response.left < 0) & (response.right == 0)).any()
        left = np.maximum(cells.left, -np.inf if signed else 0)

        def only(kept: Bools, entries: Floats | None = None) -> Jumps:
            runs = Segments.of_runs(cells.stretches.codes[kept])
            ends = left[kept], cells.right[kept]
            return Jumps(*ends, levels[kept], runs, float(earliest), entries)

        if response.entry is None:
            return cls(only(jumps), likelihood.link, profile.centres)
        own, strata = cells.stretches.codes[cells.events.start], Segments.of_runs(cells.owners)
        starts = np.full(len(cells.owners), np.inf)
        np.minimum.at(starts, own, response.entry)
        events = np.bincount(own, likelihood.weights * response.event)
        main = np.lexsort((-events, cells.owners))[strata.first]
        stretches = Stretches(only(jumps, starts), Timeline(starts, strata), main)
        shown = only(jumps & np.isin(cells.stretches.codes, main), starts[main])
        return cls(shown, likelihood.link, profile.centres, stretches)

    def curves(
        self, rows: Rows, effects: Floats, covariance: Covariance | None, given: Floats | None
    ) -> IntervalCurves:
        jumps, codes = self.jumps, rows.stratum_codes
        centres = self.centres[codes]
        predictor = (rows.matrix() - centres[:, :-1]) @ effects + offset_of(rows) - centres[:, -1]
        if self.stretches and given is not None:
            jumps, codes = self.stretches.jumps, self.stretches.holding(codes, given)
        return IntervalCurves(
            jumps=jumps, scale=self.link, codes=codes, predictor=predictor, given=given
        )

    def condition(self, codes: Ints, given: Floats | None = None) -> str:
        """Name the time at which the stretches of these strata's curves start."""
        stretches = cast(Stretches, self.stretches)
        starts = stretches.starts.time[stretches.holding(codes, given)]
        low, high = starts.min(), starts.max()
        return f"time {low:g}" if low == high else f"a time from {low:g} to {high:g} (by stratum)"

    def remarks(self, codes: Ints, given: Floats | None = None) -> tuple[str, ...]:
        """Say what these strata's curves are conditional on, if that is more than `given`."""
        since = 0 if given is None else np.nextafter(given, np.inf)
        found = self.stretches
        if not found or (found.starts.time[found.holding(codes, given)] <= since).all():
            return ()
        return (
            f"The curves are conditional on no event by {self.condition(codes, given)}, because the"
            " data cannot show how many subjects survive until then.",
        )
