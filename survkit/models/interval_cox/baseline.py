"""The best baseline for given linear predictors, by Newton's method on a moving support."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from survkit.arrays import Bools, Floats
from survkit.models.interval_cox.cells import Cells
from survkit.models.interval_cox.curvature import LevelCurvature, on_face
from survkit.models.interval_cox.late_terms import LateTerms
from survkit.models.interval_cox.links import Link, Terms
from survkit.nonparametric.turnbull.quadratic import Curvature, newton_step
from survkit.nonparametric.turnbull.spans import Spans
from survkit.numerics.newton import ROUNDING
from survkit.numerics.searches import count_pass
from survkit.numerics.threads import map_blocks, row_blocks

# The gain still to be had, per unit of weight, at which the search ends.
TOLERANCE = 1e-14
MOST_STEPS = 200
_LONGEST_STEP = 8.0
_BLOCK_ROWS = 12_000


T = TypeVar("T", bound=Terms | LateTerms)


@dataclass(frozen=True, eq=False)
class Baseline(Generic[T]):
    """A baseline, as the `rises` that are its likelihood's parameters, and the rows' terms."""

    rises: Floats
    terms: T
    loglik: float


@dataclass(frozen=True, eq=False)
class Likelihood(ABC, Generic[T]):
    """The log likelihood as a function of the baseline and the rows' linear predictors."""

    cells: Cells
    link: Link
    weights: Floats

    @cached_property
    def size(self) -> float:
        """The amount of data."""
        return float(self.weights.sum())

    @cached_property
    def starts(self) -> Bools:
        """Which parameters are the first of their stretch."""
        starts = np.zeros(len(self.cells.required), dtype=bool)
        starts[self.cells.runs.first] = True
        return starts

    @cached_property
    def _links(self) -> tuple[Bools, Spans]:
        """The rows that have a finite level at both ends, and those ends."""
        (lower, upper), count = self.cells.ends, len(self.starts)
        bounded = (lower < count) & (upper < count)
        return bounded, Spans(lower[bounded], upper[bounded], count)

    @cached_property
    def unbounded(self) -> Bools:
        """Which rises may be negative."""
        return np.zeros(len(self.starts), dtype=bool)

    def support(self, rises: Floats) -> Bools:
        """Tell which rises are not held at 0."""
        return self.unbounded | (rises > 0)

    def next_guess(self, rises: Floats, change: Floats) -> Floats:
        """Return rises near `rises + change` that have the same support."""
        return np.where(self.unbounded, rises + change, np.maximum(rises + change, rises / 4))

    def violation(self, baseline: Baseline[T], gradient: Floats) -> float:
        """Return the largest score statistic for a permitted change in any one rise.

        It is 0 just where the Karush-Kuhn-Tucker conditions hold.
        """
        wanted = np.where(self.support(baseline.rises), gradient, np.maximum(gradient, 0))
        return float((wanted**2 / self.information(baseline)).max(initial=0))

    @abstractmethod
    def first_guess(self) -> Floats:
        """Return rises that suit predictors of about 0."""

    @abstractmethod
    def levels(self, rises: Floats) -> Floats:
        """Return the level after each rise, on the link's scale."""

    @abstractmethod
    def reach(self, rises: Floats, step: Floats) -> float:
        """Return about how far a step moves any level."""

    @abstractmethod
    def at(self, rises: Floats, predictor: Floats) -> Baseline[T]:
        """Evaluate a baseline."""

    @abstractmethod
    def gradient(self, terms: T) -> Floats:
        """Return the slope of the log likelihood in each rise."""

    @abstractmethod
    def information(self, baseline: Baseline[T]) -> Floats:
        """Return the size of the information about each rise alone, kept above 0."""

    @abstractmethod
    def curvature(self, terms: T, rising: Bools) -> LevelCurvature:
        """Return the information about the `rising` parameters, with the others held at 0."""

    def curvatures(self, terms: T, rising: Bools) -> Iterator[Curvature]:
        """Yield the curvatures with which to try a step."""
        yield self.curvature(terms, rising)


@dataclass(frozen=True, eq=False)
class LevelLikelihood(Likelihood[Terms]):
    """The concave likelihood of rows that all enter at the start.

    Its rises are the first level of each stretch, and then the non-negative steps between levels.
    """

    @cached_property
    def unbounded(self) -> Bools:
        return self.starts

    def first_guess(self) -> Floats:
        levels = self.link.level(self.cells.rough_cumhaz(self.weights))
        return levels - self.cells.runs.previous(levels, 0)

    def levels(self, rises: Floats) -> Floats:
        return self.cells.runs.cumsum(rises)

    def reach(self, rises: Floats, step: Floats) -> float:
        return float(abs(self.levels(step)).max())

    def at(self, rises: Floats, predictor: Floats) -> Baseline[Terms]:
        levels, (lower, upper) = self.levels(rises), self.cells.ends
        below, above = np.append(levels, -np.inf), np.append(levels, np.inf)
        table = np.empty((len(fields(Terms)), len(predictor)))

        def fill(rows: slice) -> None:
            a, b, shift = below.take(lower[rows]), above.take(upper[rows]), predictor[rows]
            part = self.link.terms(a + shift, b + shift, b - a)
            np.stack(list(vars(part).values()), out=table[:, rows])

        map_blocks(fill, row_blocks(len(predictor), _BLOCK_ROWS), len(predictor))
        terms = Terms(*table)
        return Baseline(rises, terms, float(self.weights @ terms.loglik))

    def by_level(self, at_lower: Floats, at_upper: Floats) -> Floats:
        """Weight values at the rows' two ends, and add them up by parameter."""
        (lower, upper), count = self.cells.ends, len(self.starts)
        sums = np.bincount(lower, self.weights * at_lower, count + 1)
        return np.asarray(sums + np.bincount(upper, self.weights * at_upper, count + 1))[:-1]

    def gradient(self, terms: Terms) -> Floats:
        slopes = self.by_level(terms.shift - terms.upper_slope, terms.upper_slope)
        return self.cells.runs.cumsum(slopes, reverse=True)

    def curvature(self, terms: Terms, rising: Bools) -> LevelCurvature:
        bounded, links = self._links
        # Next to an infinite coefficient, a level can have no curvature left at all.
        own = self.by_level(terms.at_lower, terms.at_upper) + 1e-18 * self.size / len(rising)
        return on_face(own, links, (self.weights * terms.across)[bounded], self.starts, rising)

    def information(self, baseline: Baseline[Terms]) -> Floats:
        terms, (bounded, _) = baseline.terms, self._links
        across = np.where(bounded, terms.across, 0)
        by_level = self.by_level(terms.at_lower - across, terms.at_upper + across)
        least = 1e-6 * float(self.weights.mean())
        return abs(self.cells.runs.cumsum(by_level, reverse=True)) + least


def best_baseline(
    likelihood: Likelihood[T], predictor: Floats, start: Floats, tolerance: float = TOLERANCE
) -> Baseline[T] | None:
    """Maximise over the baseline. Return None unless the optimality conditions were met."""
    current = likelihood.at(start, predictor)
    enough = tolerance * likelihood.size
    decrement = np.inf
    if not np.isfinite(current.loglik):
        return None
    if not len(start):
        return current
    for _ in range(MOST_STEPS):
        count_pass()
        gradient = likelihood.gradient(current.terms)
        if decrement <= enough and likelihood.violation(current, gradient) <= enough:
            return current
        for step in _steps(likelihood, current, gradient):
            decrement = float(gradient @ step)
            if decrement >= -enough and (
                better := _search_line(likelihood, predictor, current, step, decrement)
            ):
                break
        else:
            return None
        current = better
    return None


def _steps(likelihood: Likelihood[T], current: Baseline[T], gradient: Floats) -> Iterator[Floats]:
    """Let the most promising cell of each gap into the support, and take Newton's step on it."""
    rises, support = current.rises, likelihood.support(current.rises)
    wanting, edges = np.where(support, 0, gradient), np.flatnonzero(support | likelihood.starts)
    highest = np.repeat(np.maximum.reduceat(wanting, edges), np.diff(edges, append=len(rises)))
    rising = support | ((wanting == highest) & (wanting > 0))
    # A rise that some event depends on may shrink but not vanish.
    room = np.where(
        likelihood.unbounded, 1e300, np.where(likelihood.cells.required, 0.9, 1) * rises
    )
    for curvature in likelihood.curvatures(current.terms, rising):
        step = np.zeros(len(rises))
        step[rising] = newton_step(curvature, gradient[rising], room[rising], step[rising])
        yield step


def _search_line(
    likelihood: Likelihood[T],
    predictor: Floats,
    current: Baseline[T],
    step: Floats,
    decrement: float,
) -> Baseline[T] | None:
    slack = ROUNDING * (likelihood.size + abs(current.loglik))
    longest = _LONGEST_STEP / max(likelihood.reach(current.rises, step), _LONGEST_STEP)
    for length in longest * 0.5 ** np.arange(40):
        trial = likelihood.at(current.rises + length * step, predictor)
        if trial.loglik - current.loglik >= 1e-2 * length * decrement - slack:
            return trial
    return None
