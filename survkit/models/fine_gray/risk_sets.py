"""Fine and Gray's risk sets, in which a row stays on after a competing event.

Its weight at time t is then K(t) / K(T), for its own time T and the chance K of being observed.
That is a function of t times a function of the row, so a sum over such rows is one more running
sum.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from survkit.arrays import Floats, Ints
from survkit.models.cox.events import ByRows, Events
from survkit.models.fine_gray.observation import Observation
from survkit.numerics.groups import group_sums


@dataclass(frozen=True)
class FineGrayRiskSets(Events):
    """Cox risk sets, to which the rows that had a competing event are added back.

    Attributes
    ----------
    places : array of int
        Where each slot stands among the times of `observation`.
    followed : ndarray
        K in each slot.
    stays_at_risk : ndarray
        1 / K(T) for a row with a competing event, and otherwise 0.
    """

    observation: Observation
    places: Ints
    followed: Floats
    stays_at_risk: Floats

    @cached_property
    def last_slots(self) -> Ints:
        strata, leaves = self.sets.strata, self.sets.exit
        return np.where(self.stays_at_risk > 0, strata.last[strata.codes[leaves]], leaves)

    def discount(self, risk: Floats, slots: Ints, rows: Ints) -> None:
        if (stays := self.stays_at_risk[rows]).any():
            after = slots[:, None] > self.sets.exit[rows]
            risk *= np.where(after, self.followed[slots, None] * stays, 1)

    def totals(self, risk: Floats, x: Floats) -> tuple[Floats, Floats]:
        of_risk_set, of_events = super().totals(risk, x)
        sets, rows = self.sets, np.flatnonzero(self.stays_at_risk)
        stays = (risk * self.stays_at_risk)[rows]
        leaving = group_sums(sets.exit[rows], x[rows] * stays[:, None], len(sets))
        gone = sets.strata.previous(sets.strata.cumsum(leaving.T), 0)
        return of_risk_set + (gone * self.followed).T, of_events

    def exposure(
        self, increments: Floats, efron_correction: Floats, sizes: Floats | None = None
    ) -> ByRows:
        strata = self.sets.strata
        later = strata.following(strata.cumsum(increments.T * self.followed, reverse=True), 0)
        own, leaves = super().exposure(increments, efron_correction, sizes), self.sets.exit
        return lambda rows: own(rows) + (self.stays_at_risk[rows] * later[..., leaves[rows]]).T

    def at_every_time(self, by_event_time: Floats) -> Floats:
        """Spread increments, held in the last axis, from the event times over all times."""
        spread = np.zeros((*by_event_time.shape[:-1], len(self.observation.every)))
        spread[..., self.places] = by_event_time
        return spread

    def gone(self, values: Floats) -> Floats:
        """At every time, add up the weighted values / K(T) of the earlier competing events."""
        every, weights = self.observation.every, 1 if self.weights is None else self.weights
        leaving = every.at_exit(values * self.stays_at_risk * weights)
        return every.strata.previous(every.strata.cumsum(leaving), 0)

    def to_come(self, increments: Floats) -> Floats:
        """At every time, add up K times the increments from then on."""
        spread = self.at_every_time(increments * self.followed)
        return self.observation.every.strata.cumsum(spread, reverse=True)
