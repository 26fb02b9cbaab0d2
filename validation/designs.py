"""Weighted and clustered samples from known models, and the table of rates that they give."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from survkit.arrays import Floats

Rng = np.random.Generator
# Each row's time and cause, given its covariates, a unit exponential and a uniform draw.
Lifetimes = Callable[[pd.DataFrame, Floats, Floats], tuple[Floats, Any]]
# Whether each interval covers or each test rejects, or NaN if there is no result.
Outcomes = dict[str, float]

CORRELATION, WEIGHT_UNIT, SHAPE = 0.5, 1000, 1.5
RIGHT = "Surv(time, status) ~ "


@dataclass(frozen=True)
class Design:
    """A population of equal clusters. If `weighted`, about 40% of its rows are sampled."""

    name: str
    clusters: int
    size: int
    weighted: bool

    @property
    def options(self) -> dict[str, Any]:
        """The arguments that tell a fitter of the design."""
        weights = {"weights": "w", "weight_type": "sampling"} if self.weighted else {}
        return weights | ({"cluster": "cluster"} if self.size > 1 else {})

    def normal(self, rng: Rng) -> Floats:
        """Draw a standard normal for each row, correlated within clusters."""
        shared, own = self.shared(rng.normal(size=self.clusters)), rng.normal(size=self.rows)
        return np.sqrt(CORRELATION) * shared + np.sqrt(1 - CORRELATION) * own

    def shared(self, values: Any) -> Any:
        """Give each row its cluster's value."""
        return np.repeat(values, self.size)

    @property
    def rows(self) -> int:
        """The size of the population."""
        return self.clusters * self.size

    def sample(self, lifetimes: Lifetimes, rng: Rng, late_entry: bool = False) -> pd.DataFrame:
        """Draw one data set. No model gives `z`, `u` or `f` an effect."""
        data = pd.DataFrame(
            {
                "x": self.normal(rng),
                "g": self.shared(rng.integers(0, 2, self.clusters)),
                "s": rng.integers(0, 2, self.rows),
                "z": special.ndtr(self.normal(rng)),
                "u": self.normal(rng),
                "f": self.shared(rng.choice(["a", "b", "c"], self.clusters)),
                "cluster": self.shared(np.arange(self.clusters)),
                "id": np.arange(self.rows),
            }
        )
        # A Gaussian copula: the rows of a cluster are dependent, and each follows the model.
        hazard, chance = -special.log_ndtr(self.normal(rng)), special.ndtr(self.normal(rng))
        t, cause = lifetimes(data, hazard, chance)
        end = rng.uniform(0.5, 3.5, self.rows)
        entry = np.maximum(rng.uniform(-0.5, 0.5, self.rows), 0) * late_entry
        early = t <= np.minimum(end, 0.8)
        p = special.expit(-1.2 + 1.4 * early + 0.5 * data.g.to_numpy()) if self.weighted else 1.0
        seen = {"time": np.minimum(t, end), "status": t <= end, "cause": cause * (t <= end)}
        data = data.assign(entry=entry, w=WEIGHT_UNIT / p, **seen)
        return data[(rng.random(self.rows) < p) & (entry < t)].reset_index(drop=True)


DESIGNS = (
    Design("weights", 1200, 1, weighted=True),
    Design("clusters", 125, 4, weighted=False),
    Design("both", 150, 8, weighted=True),
)


@dataclass(frozen=True)
class Study:
    """One analysis, to be repeated on fresh data from each design."""

    name: str
    seed: int
    replicates: int
    run: Callable[[Design, Rng], Outcomes]


def risk(rows: Mapping[str, Any] | pd.DataFrame) -> Floats:
    """Return the hazard ratio that every model shares."""
    return np.exp(0.5 * np.asarray(rows["x"]) - 0.5 * np.asarray(rows["g"]))


def weibull(rows: pd.DataFrame, hazard: Floats, chance: Floats) -> tuple[Floats, int]:
    """Draw from H = risk t^1.5."""
    return (hazard / risk(rows)) ** (1 / SHAPE), 1


def replicate(study: Study, design: Design, number: int) -> pd.DataFrame:
    """Return a row of outcomes for each data set drawn from one of the designs."""
    rng = np.random.default_rng([study.seed, number])
    return pd.DataFrame([study.run(design, rng) for _ in range(study.replicates)])


def report(
    studies: list[Study],
    heading: str,
    low: float,
    high: float,
    designs: tuple[Design, ...] = DESIGNS,
) -> int:
    """Print the percentages, with those outside the goal in bold. Return 1 if there are any.

    Words on the command line choose the studies whose names hold them all.
    """
    names = " | ".join(design.name for design in designs)
    print(f"| fit | {heading} | data sets | {names} |\n{'|---' * (3 + len(designs))}|")
    missed = False
    for study in studies:
        if not all(word in study.name for word in sys.argv[1:]):
            continue
        runs = [replicate(study, design, number) for number, design in enumerate(designs)]
        for label in runs[0]:
            cells = []
            for run in runs:
                rate, lost = round(100 * run[label].mean(), 6), run[label].isna().sum()
                within = low <= rate <= high and lost <= 0.01 * len(run)
                cell = f"{rate:.1f}" if within else f"**{rate:.2f}**"
                cells.append(cell + (f" ({lost} without a result)" if lost else ""))
                missed |= not within
            row = [study.name, label, f"{study.replicates:,}", *cells]
            print(f"| {' | '.join(row)} |", flush=True)
    return int(missed)
