"""The likelihood under delayed entry, in which a row's probability is divided by S(entry)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from survkit.arrays import Bools, Floats, Ints
from survkit.models.interval_cox.baseline import Baseline, Likelihood
from survkit.models.interval_cox.curvature import LevelCurvature, on_face
from survkit.models.interval_cox.late_terms import LateTerms
from survkit.nonparametric.turnbull import solver
from survkit.nonparametric.turnbull.quadratic import Curvature
from survkit.nonparametric.turnbull.spans import Spans

# Beyond this, the square of a relative risk would overflow.
_LARGEST_PREDICTOR = 300.0


@dataclass(frozen=True, eq=False)
class LateLikelihood(Likelihood[LateTerms]):
    """The likelihood whose rises are the jumps in the baseline's cumulative hazard or odds.

    Levels would not serve: entry spoils their concavity, and the first cells may hold no mass.

    Attributes
    ----------
    observed : float
        The weight of the terms in the information that have a mean of 0. A search needs them all.
    """

    observed: float = 1.0

    @cached_property
    def _spans(self) -> list[Spans]:
        """The jumps before each row's entry, those it survived, and those in its interval."""
        cells, entered = self.cells, self.cells.survived.start
        first = cells.stretches.first[cells.stretches.codes[entered]]
        before = Spans(first, entered, cells.events.size)
        return [spans.on(cells.finite) for spans in (before, cells.survived, cells.events)]

    @cached_property
    def _places(self) -> Ints:
        """The parameters in force at each row's entry and two ends, one to a line."""
        return np.array([self.cells.entries, *self.cells.ends])

    @cached_property
    def _closed(self) -> Bools:
        """Which rows have a finite level at their upper end."""
        return np.asarray(self._places[2] < len(self.starts))

    def totals(self, per_jump: Floats) -> Floats:
        """Add up values over each row's three spans."""
        return np.array([spans.exact_totals(per_jump) for spans in self._spans])

    def spread(self, per_span: Floats) -> Floats:
        """Weight values of the rows' three spans, and add them up for each jump."""
        sums = np.zeros(len(self.starts))
        for spans, values in zip(self._spans, per_span, strict=True):
            if values.any():
                sums += spans.exact_spread(self.weights * values * (spans.start < spans.stop))
        return sums

    def first_guess(self) -> Floats:
        """Return Turnbull's estimate, which is the answer for predictors of 0."""
        (_, survived, events), closed, gaps = self._spans, self._closed, self.cells.gaps
        survivors = survived.precise_spread(self.weights) * ~gaps
        turnbull = solver.Likelihood(events.take(closed), self.weights[closed], survivors)
        hazard = np.where(gaps, 0, solver.maximise(turnbull).hazard)
        return self.rises_of(self.link.level(self.cells.runs.cumsum(hazard)))

    def next_guess(self, rises: Floats, change: Floats) -> Floats:
        """Make the change in each baseline's total by a factor, as the predictors would."""
        runs = self.cells.runs
        growth = (runs.sums(change) / (runs.sums(rises) + 1e-300)).clip(-10, 10)[runs.codes]
        return np.asarray(np.exp(growth) * super().next_guess(rises, change - growth * rises))

    def rises_of(self, levels: Floats) -> Floats:
        """Invert `levels`."""
        return np.exp(levels) - self.cells.runs.previous(np.exp(levels), 0)

    def levels(self, rises: Floats) -> Floats:
        return np.log(self.cells.runs.cumsum(rises))

    def reach(self, rises: Floats, step: Floats) -> float:
        runs = self.cells.runs
        return float((runs.cumsum(step) / (1 + runs.cumsum(rises))).max())

    def at(self, rises: Floats, predictor: Floats) -> Baseline[LateTerms]:
        totals = self.totals(rises)
        totals[2, ~self._closed] = np.inf
        risk = np.exp(predictor.clip(-_LARGEST_PREDICTOR, _LARGEST_PREDICTOR))
        terms = self.link.late_terms(totals, risk, self.observed)
        return Baseline(rises, terms, float(self.weights @ terms.loglik))

    def gradient(self, terms: LateTerms) -> Floats:
        gradient, gaps = self.spread(terms.slopes), self.cells.gaps
        if gaps.any():  # a jump there matters only to odds, and then only beside covariates
            idle = abs(gradient) <= 1e-11 * self.spread(abs(terms.slopes))
            gradient[gaps & (idle | self.link.forgets)] = 0
        return gradient

    def information(self, baseline: Baseline[LateTerms]) -> Floats:
        terms = baseline.terms
        across = self._spans[2].exact_spread(self.weights * terms.across)
        return np.asarray(abs(across) + self.spread(abs(terms.slopes)) ** 2 / self.size + 1e-300)

    def curvature(self, terms: LateTerms, rising: Bools) -> LevelCurvature:
        (bounded, links), side = self._links, len(self.starts) + 1
        across = self.weights * terms.across
        own = np.bincount(self._places[2], across * ~bounded, side)
        own += np.bincount(self._places.ravel(), (terms.own * self.weights).ravel(), side)
        return on_face(own[:-1], links, across[bounded], self.starts, rising)

    def curvatures(self, terms: LateTerms, rising: Bools) -> Iterator[Curvature]:
        """Yield the curvature, and then ever safer stand-ins in case it is not definite."""
        exact = self.curvature(terms, rising)
        # The likelihood can be linear in a jump, or in a move of mass from one jump to another.
        ridge = self.spread(abs(terms.slopes))[rising] ** 2 / self.size + 1e-200
        for share, damping in ((0, 1e-11), (0.03, 1e-8), (0.2, 1e-6), (1, 1e-4), (2, 1)):
            if curvature := exact.stiffened(share, damping * ridge).definite():
                yield curvature
