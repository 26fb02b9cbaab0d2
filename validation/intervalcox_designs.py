"""Interval-censored samples from the designs of designs.py, seen under several schemes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from designs import SHAPE, Design, Lifetimes, Rng, risk

import survkit as sk
from survkit.arrays import Floats

DESIGNS = (
    Design("independent", 300, 1, weighted=False),
    Design("clusters", 125, 4, weighted=False),
    Design("weights", 1200, 1, weighted=True),
)


@dataclass(frozen=True)
class Scheme:
    """Visits after entry, with gaps in this range. A share of the rows enter by `last_entry`."""

    name: str
    visits: int
    gaps: tuple[float, float]
    exact: float = 0.0
    late: float = 0.0
    last_entry: float = 0.8

    def fit(
        self, terms: str, model: str, design: Design, rng: Rng, shape_of_g: float = SHAPE
    ) -> sk.IntervalCoxFit:
        """Draw one data set and fit it. The effect of `g` is constant if its shape is `SHAPE`."""
        rows = design.sample(lifetimes(model, shape_of_g), rng)
        rows["entry"] = rng.uniform(0, self.last_entry, len(rows))
        rows["entry"] *= rng.random(len(rows)) < self.late
        rows = rows[rows.entry < rows.t]
        time, entry, count = rows.t.to_numpy(), rows.entry.to_numpy(), len(rows)
        looks = entry + rng.uniform(*self.gaps, (self.visits, count)).cumsum(axis=0)
        ends, passed = np.vstack([entry, looks, np.full(count, np.inf)]), (looks < time).sum(axis=0)
        exact = (rng.random(count) < self.exact) & (passed < self.visits)
        left, right = (np.where(exact, time, ends[passed + k, np.arange(count)]) for k in (0, 1))
        response = f'Surv(l, r, type="interval"{", entry=entry" * bool(self.late)})'
        data = rows.assign(l=left, r=right)
        return sk.intervalcox(f"{response} ~ {terms}", data, model, **design.options)


def lifetimes(model: str, shape_of_g: float) -> Lifetimes:
    """Return a sampler of Weibull or log-logistic times, which keeps them in the column `t`."""

    def draw(rows: pd.DataFrame, hazard: Floats, chance: Floats) -> tuple[Floats, int]:
        scaled = (hazard if model == "ph" else np.expm1(hazard)) / risk(rows)
        rows["t"] = scaled ** (1 / np.where(rows.g, shape_of_g, SHAPE))
        return rows.t.to_numpy(), 1

    return draw


SIX_VISITS = Scheme("six visits", 6, (0.1, 0.5))
CURRENT_STATUS = Scheme("current status", 1, (0.1, 2))
HALF_LATE = Scheme("six visits, half enter late", 6, (0.1, 0.5), late=0.5)
ALL_LATE = Scheme("six visits, all enter late", 6, (0.1, 0.5), late=1)
