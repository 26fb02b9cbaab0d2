"""Quadratic penalties on a model's coefficients, and the degrees of freedom that they leave."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from survkit.arrays import Floats
from survkit.errors import SurvkitError
from survkit.frame import ModelFrame, Term
from survkit.frame.penalties import Penalty
from survkit.numerics.newton import Optimum, Point, inverse_root
from survkit.numerics.whitening import Whitening


@dataclass(frozen=True)
class PenalisedPoint(Point):
    """A point of a penalised log likelihood, which also knows the value without the penalty."""

    unpenalised: float

    @property
    def profiled(self) -> Floats:
        """The information about the coefficients once any random effects are estimated."""
        return self.information

    @property
    def shrunk(self) -> Floats | float:
        """The part of that information which the random effects' distribution supplies."""
        return 0.0


def penalise(point: Point, root: Floats) -> PenalisedPoint:
    """Subtract half of |root theta|^2. Coefficients past the columns of `root` are left free."""
    root = np.hstack([root, np.zeros((len(root), len(point.theta) - root.shape[1]))])
    rough = root @ point.theta
    loglik, score = point.loglik - float(rough @ rough) / 2, point.score - rough @ root
    information = point.information + root.T @ root
    return PenalisedPoint(point.theta, loglik, score, information, point.loglik)


def point_of(optimum: Optimum) -> PenalisedPoint:
    """Return where a search of a penalised likelihood ended."""
    assert isinstance(optimum.point, PenalisedPoint)
    return optimum.point


@dataclass(frozen=True)
class PenalisedTerm:
    """A term, its penalty, and a strength: as given, or else one that rivals the data."""

    term: Term
    penalty: Penalty
    nominal: float


def penalties_of(frame: ModelFrame) -> list[tuple[Term, Penalty]]:
    """Return the terms whose coefficients have a quadratic penalty, with those penalties."""
    learned = frame.schema.memory.learned
    pairs = ((term, learned.get(term.label)) for term in frame.designs["main"].terms)
    return [(term, penalty) for term, penalty in pairs if isinstance(penalty, Penalty)]


def penalised_terms(frame: ModelFrame, information: Floats) -> list[PenalisedTerm]:
    """Return those terms, given roughly the information about each coefficient on its own."""
    terms = []
    for term, penalty in penalties_of(frame):
        nominal = penalty.strength
        if nominal is None and not (nominal := penalty.rivalling(information[term.columns])):
            raise SurvkitError(f"{term.label} does not vary among the rows at risk. Remove it.")
        terms.append(PenalisedTerm(term, penalty, nominal))
    return terms


def require_own_lines(terms: list[PenalisedTerm], whitening: Whitening) -> None:
    """Raise an error if the part of a spline that its penalty leaves free is aliased."""
    for term in (each.term for each in terms):
        if term.special == "pspline" and not whitening.kept[term.columns].all():
            raise SurvkitError(
                f"The straight-line part of {term.label} is aliased with other terms or with"
                " the strata. A spline includes that line, so do not also give it as a term."
            )


def with_relative_weights(frame: ModelFrame) -> ModelFrame:
    """Scale any sampling weights to a mean of 1, so that their unit does not affect a penalty."""
    sampling = frame.sampling
    if sampling.scale == 1:
        return frame
    return replace(frame, sampling=replace(sampling, weights=sampling.row_weights / sampling.scale))


@dataclass(frozen=True)
class Penalties:
    """A model's penalties on working coefficients; `basis` times those gives the original ones."""

    terms: list[PenalisedTerm]
    basis: Floats

    @property
    def nominal(self) -> Floats:
        """Each term's nominal strength."""
        return np.array([each.nominal for each in self.terms])

    def root(self, strengths: Floats) -> Floats:
        """Return R such that the whole penalty is half of |R working|^2."""
        parts = [np.sqrt(each) * root for each, root in zip(strengths, self._roots, strict=True)]
        return np.vstack([self.basis[:0], *parts])

    def df(
        self, blocks: Mapping[str, slice], strengths: Floats, point: PenalisedPoint, shrunk: bool
    ) -> dict[str, float]:
        """Return each block's effective df; with `shrunk`, as any random effects lower it."""
        root = self.root(strengths)
        penalty = root.T @ root + (point.shrunk if shrunk else 0)
        return {
            label: effective_df(self.basis[columns], point.profiled, penalty)
            for label, columns in blocks.items()
        }

    @cached_property
    def _roots(self) -> list[Floats]:
        return [each.penalty.root @ self.basis[each.term.columns] for each in self.terms]


def effective_df(rows: Floats, information: Floats, penalty: Floats) -> float:
    """Return Gray's df for the coefficients `rows @ working`: the trace of V^-1 V2 in their block.

    V is the inverse of the penalised information, and V2 = V - V penalty V.
    """
    root = inverse_root(information)
    projected = (rows @ root)[rows.any(axis=1)]
    span = root @ np.linalg.qr(projected.T)[0]
    return len(projected) - float(np.sum(span * (penalty @ span)))
