"""Simulate how often Wald, profile and Firth's 95% intervals cover in small samples.

Usage: python validation/profile_coverage.py [replicates]

The coefficient is that of a binary covariate, beside a normal one. With the default 1,000
replicates, the Monte Carlo error of a coverage is 0.7 points. It exits with status 1 if a profile
or Firth's interval has a coverage outside 93-97%.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd

import survkit as sk
from survkit.errors import silenced

FORMULA = "Surv(time, status) ~ arm + x"


class Design(NamedTuple):
    """The rows, those in the arm, its log hazard ratio, and the longest follow-up."""

    rows: int
    exposed: int
    effect: float
    follow_up: float


DESIGNS = {
    "no effect": Design(30, 15, 0.0, 1.5),
    "strong effect": Design(30, 15, -2.0, 1.5),
    "rare exposure": Design(60, 6, -1.0, 1.5),
    "rare events": Design(100, 50, 1.0, 0.12),
}


def simulate(rng: np.random.Generator, design: Design) -> pd.DataFrame:
    """Draw exponential times with uniform censoring, until there are at least three events."""
    arm = 1 * (np.arange(design.rows) < design.exposed)
    while True:
        x = rng.normal(size=design.rows)
        event = rng.exponential(np.exp(-design.effect * arm - 0.5 * x))
        end = rng.uniform(0, design.follow_up, design.rows)
        if (event <= end).sum() >= 3:
            columns = {"time": np.minimum(event, end), "status": event <= end}
            return pd.DataFrame({**columns, "arm": arm, "x": x})


def study(design: Design, replicates: int, seed: int) -> "pd.Series[float]":
    """Return the mean events, and percentages. An interval that is NaN counts as a miss."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(replicates):
        data = simulate(rng, design)
        with silenced():
            cox, firth = (sk.coxph(FORMULA, data, firth=each) for each in (False, True))
            weibull = sk.intervalreg(FORMULA, data)
            intervals = {
                "Cox, Wald": sk.confint(cox, parm="arm"),
                "Cox, profile": sk.confint(cox, parm="arm", method="profile"),
                "Firth, Wald": sk.confint(firth, parm="arm", method="wald"),
                "Firth, profile": sk.confint(firth, parm="arm"),
                "Weibull, profile": sk.confint(weibull, parm="arm", method="profile"),
            }
        row = {"events": cox.n_events, "infinite": 100 * ("arm" in cox.infinite)}
        for name, interval in intervals.items():
            low, high = interval.iloc[0]
            row[name] = 100 * (low <= design.effect <= high)
        rows.append(row)
    return pd.DataFrame(rows).mean()


def main(replicates: int) -> int:
    """Print the table, and return the exit status."""
    studies = {name: study(DESIGNS[name], replicates, seed) for seed, name in enumerate(DESIGNS)}
    table = pd.DataFrame(studies).T
    print(table.round(1).to_string())
    return int(not table.filter(like="profile").stack().between(93, 97).all())


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000))
