"""Fine and Gray's pseudo-likelihood with `tt()` terms.

The risk sets supply the weights. What is added here is each row's influence through them, which
visits every pair of a row with a competing event and a later event time.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from survkit.arrays import Floats, Ints
from survkit.models.cox.varying import VaryingLikelihood
from survkit.models.fine_gray.risk_sets import FineGrayRiskSets
from survkit.numerics.groups import group_sums


@dataclass(frozen=True)
class VaryingSubdistribution(VaryingLikelihood):
    """A likelihood whose derivatives by the rows' weights allow for the estimation of K."""

    events: FineGrayRiskSets

    def scores(self, beta: Floats) -> Floats:
        baseline, terms, fixed = self.baseline(beta), self.terms, self.fixed[:, :-1]
        by_slot, by_row = np.zeros(baseline.moment.shape), np.zeros((len(fixed), len(beta)))
        for slots, rows, z, risk in self._after_competing(beta):
            expected, moment = risk * baseline.increment[slots, None], baseline.moment[slots]
            of_slots, of_rows = -moment * risk.sum(axis=1)[:, None], -(risk.T @ moment)
            varying = z * expected
            of_slots[:, terms.varying] += varying.sum(axis=2).T
            of_rows[:, terms.varying] += varying.sum(axis=1).T
            of_slots[:, terms.fixed] += expected @ fixed[rows]
            of_rows[:, terms.fixed] += expected.sum(axis=0)[:, None] * fixed[rows]
            by_slot[slots] += of_slots
            by_row[rows] += of_rows
        return super().scores(beta) + self._decrease(by_slot, by_row)

    def risk_by_row(self, beta: Floats, by_slot: Floats) -> Floats:
        total, by_row = np.zeros((len(by_slot), 1)), np.zeros((len(self.fixed), by_slot.shape[1]))
        for slots, rows, _, risk in self._after_competing(beta):
            total[slots, 0] += risk.sum(axis=1)
            by_row[rows] += risk.T @ by_slot[slots]
        return super().risk_by_row(beta, by_slot) - self._decrease(total * by_slot, by_row)

    def risk_by_slot(self, beta: Floats, by_row: Floats) -> Floats:
        observation, every = self.events.observation, self.events.observation.every
        falls = np.reshape([observation.falls(each) for each in by_row.T], (-1, len(every)))
        fallen, sums = every.strata.cumsum(falls).T, super().risk_by_slot(beta, by_row)
        for slots, rows, _, risk in self._after_competing(beta):
            sums[slots] += risk @ fallen[every.exit[rows]]
            sums[slots] -= risk.sum(axis=1)[:, None] * fallen[self.events.places[slots]]
        return sums

    def _after_competing(self, beta: Floats) -> Iterator[tuple[Ints, Ints, Floats, Floats]]:
        """Yield the `_pairs` that follow a competing event, with their weighted risks."""
        for slots, rows, z, risk in self._pairs(beta):
            if self.events.stays_at_risk[rows].any():
                after = slots[:, None] > self.events.sets.exit[rows]
                yield slots, rows, z, risk * after * self._weights[rows]

    def _decrease(self, by_slot: Floats, by_row: Floats) -> Floats:
        """Return `Observation.decrease` of sums over those pairs, from their two margins."""
        observation, every = self.events.observation, self.events.observation.every
        # Of the pairs with a time from u on, keep those whose row had its event before u.
        net = self.events.at_every_time(by_slot.T) - group_sums(every.exit, by_row, len(every)).T
        return observation.decrease(every.strata.cumsum(net, reverse=True)).T
