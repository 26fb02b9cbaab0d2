"""Person-time and events added up by cell, and confidence intervals for their ratio."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from survkit.arrays import Bools, Floats, Ints
from survkit.frame.sampling import Sampling
from survkit.nonparametric.rates.population import Population
from survkit.nonparametric.rates.splitting import Scale, map_shares, split

_MOST_HELD = 200_000  # sums that wait to be merged


@dataclass(frozen=True)
class Totals:
    """Named sums for each of some `keys`."""

    keys: Ints
    sums: dict[str, Floats]

    def take(self, chosen: Bools) -> "Totals":
        """Keep some of the keys."""
        return Totals(self.keys[chosen], {name: each[chosen] for name, each in self.sums.items()})

    def by(self, keys: Ints) -> "Totals":
        """Add up again under other keys, which come out in order."""
        distinct, places = _numbered(keys)
        totals = {
            name: np.bincount(places, each, len(distinct)) for name, each in self.sums.items()
        }
        return Totals(distinct, totals).take(np.bincount(places, minlength=len(distinct)) > 0)


def _numbered(keys: Ints) -> tuple[Ints, Ints]:
    """Return ascending keys that include these, and their places. Small ones need no search."""
    if (largest := keys.max(initial=0)) < len(keys):
        return np.arange(largest + 1), keys
    places, distinct = pd.factorize(keys, sort=True)
    return distinct, places


def _merged(parts: Sequence[Totals]) -> Totals:
    if len(parts) == 1:
        return parts[0]
    keys = np.concatenate([each.keys for each in parts])
    sums = {name: np.concatenate([each.sums[name] for each in parts]) for name in parts[0].sums}
    return Totals(keys, sums).by(keys)


@dataclass(frozen=True)
class Cohort:
    """Follow-up to add up. `key` numbers each row's cell, before the `scales` add their bands."""

    start: Floats
    stop: Floats
    event: Bools
    key: Ints
    scales: Sequence[Scale]
    sampling: Sampling
    population: Population | None

    def totals(self) -> Totals:
        """Return the sums of each key that has follow-up or events."""
        length = self.stop - self.start
        finest = [*self.scales, *(self.population.scales if self.population else ())]
        # As in R, a row with no follow-up enters no cell, though its event counts.
        counted = None if length.all() else 1.0 * (length > 0)
        if (frequencies := self.sampling.frequencies) is not None:
            counted = frequencies * (length > 0)

        def of_share(blocks: list[slice]) -> Totals:
            held: list[Totals] = []
            for block in blocks:
                held.append(self._of_block(block, counted))
                if sum(len(each.keys) for each in held) > 2 * len(held[0].keys) + _MOST_HELD:
                    held = [_merged(held)]
            return _merged(held)

        return _merged(map_shares(of_share, len(length), length.max(), finest))

    def _of_block(self, block: slice, counted: Floats | None) -> Totals:
        row = np.arange(*block.indices(len(self.stop)))
        pieces = split(row, self.start[block], self.stop[block], self.key[block], self.scales)
        keys, places = _numbered(pieces.cell)
        exits, weights = places.take(pieces.last), self.sampling.weights
        amounts = {"time": pieces.stop - pieces.start}
        if self.population:
            amounts["expected"] = self.population.cumhaz(pieces.row, pieces.start, pieces.stop)
        events = 1.0 * self.event[block]
        if weights is not None:
            amounts = {name: each * weights.take(pieces.row) for name, each in amounts.items()}
            events *= weights[block]
        sums = {name: np.bincount(places, each, len(keys)) for name, each in amounts.items()}
        entering = None if counted is None else counted.take(pieces.row)
        sums["n"] = np.bincount(places, entering, len(keys))
        sums["event"] = np.bincount(exits, events, len(keys))
        if self.sampling.dependent:
            squares = events if self.sampling.kind != "sampling" else events**2
            sums["poisson"] = np.bincount(exits, squares, len(keys))
        return Totals(keys, sums).take(sums["n"] + sums["event"] > 0)


def poisson_limits(events: Floats, level: float) -> Floats:
    """Return the two ends of the exact interval for the mean of a Poisson count."""
    tail = (1 - level) / 2
    low = np.where(events == 0, 0, special.gammaincinv(events, tail))
    return np.array([low, special.gammainccinv(events + 1, tail)])


def robust_limits(by_unit: Totals, cell: Ints, base: str, copies: Floats, level: float) -> Floats:
    """Return the same for each cell's events, given the sums of its independent units.

    The events are taken as a multiple of a Poisson count, with the sandwich variance of their
    ratio to `base`. A few units can agree by chance, so it is never below that of independent
    events. Each unit stands for so many `copies`.
    """
    own, exposure = by_unit.sums["event"], by_unit.sums[base]
    events = np.bincount(cell, own)
    residuals = own - (events / np.bincount(cell, exposure))[cell] * exposure
    sandwich = np.bincount(cell, residuals**2 / copies)
    multiple = np.maximum(sandwich, np.bincount(cell, by_unit.sums["poisson"])) / events
    limits = multiple * poisson_limits(events / multiple, level)
    return np.where(np.bincount(cell, copies) > 1, limits, np.nan)
