"""The probabilities of states under any set of transitions, with their derivatives.

At each time the row vector of probabilities is multiplied by a matrix M. With A the matrix of the
hazards' increments, M is I + A in Aalen and Johansen's estimate, and exp(A) under a model. If every
transition leaves the one starting state, the product has the closed form in `Paths`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from survkit.arrays import Floats
from survkit.curves.paths import Derivatives, Paths
from survkit.frame.transitions import Transitions
from survkit.numerics.chains import Chain, times

# The series of exp(A) has this many terms, once A has been halved to this total hazard.
_TERMS, _SMALL = 7, 0.01
# A state is empty after this much hazard, and more would only cost digits.
_MOST_HAZARD = 1e6


@dataclass(frozen=True)
class ProductIntegral(Paths):
    """Paths whose increments are those of some `transitions`, from `initial` (states by runs)."""

    transitions: Transitions
    initial: Floats

    def probability(self, state: int) -> Floats:
        return np.asarray(self._probabilities[state].clip(0, 1))

    def change(self, state: int) -> Floats:
        return np.asarray(self.probability(state) - self.initial[state, self.runs.codes])

    def derivatives(self, state: int) -> Derivatives:
        before, flows = (
            self.runs.previous(self._probabilities, self.initial),
            self.transitions.flows,
        )
        if self.product_limit:
            weights = flows[..., None] * before[self.transitions.origins]
        else:
            weights = self._exponential.derivatives(before).swapaxes(0, 1)
        multipliers = np.broadcast_to(np.eye(len(flows))[state, :, None], before.shape)
        return Derivatives(multipliers, weights, self._steps[0])

    @cached_property
    def _exponential(self) -> "_Exponential":
        return _Exponential.of(self.transitions, self.increments.hazard)

    @cached_property
    def _steps(self) -> tuple[Chain, Floats]:
        """The matrices, and each run's probabilities after its first."""
        if self.product_limit:
            identity = _identity(self.transitions)
            matrices = identity + _moved(self.transitions, identity, self.increments.hazard)
        else:
            matrices = self._exponential.matrices()
        first = times(self.initial, matrices[..., self.runs.first])
        return Chain.of_runs(matrices, self.runs), first

    @cached_property
    def _probabilities(self) -> Floats:
        chain, first = self._steps
        inflows = np.zeros((len(first), len(self.time)))
        inflows[:, self.runs.first] = first
        return chain.carry(inflows)


@dataclass(frozen=True)
class _Exponential:
    """exp(A) at each time, by its series. A large A is halved, and the result squared as often."""

    transitions: Transitions
    halved: Floats
    halvings: Floats

    @classmethod
    def of(cls, transitions: Transitions, hazard: Floats) -> "_Exponential":
        leaving = np.equal.outer(transitions.origins, transitions.origins) @ hazard
        hazard = hazard * (_MOST_HAZARD / np.maximum(leaving, _MOST_HAZARD))
        largest = leaving.max(axis=0).clip(_SMALL, _MOST_HAZARD)
        halvings = np.ceil(np.log2(largest / _SMALL))
        return cls(transitions, hazard / 2**halvings, halvings)

    def matrices(self) -> Floats:
        """Return it, with time along the last axis."""
        matrices = self._series(_identity(self.transitions), self.halved, False)[0]
        for count in range(int(self.halvings.max())):
            again = np.flatnonzero(self.halvings > count)
            part = matrices.take(again, axis=-1)
            matrices[..., again] = times(part, part)
        return matrices

    def derivatives(self, vectors: Floats) -> Floats:
        """Return those of `vectors` exp(A), by transition, state and time."""
        slopes = self._series(vectors, self.halved, True)[1]
        large = np.flatnonzero(self.halvings)
        matrices, full = self._series(_identity(self.transitions), self.halved[:, large], True)
        for count in range(int(self.halvings.max())):
            again = np.flatnonzero(self.halvings[large] > count)
            part, slope = matrices.take(again, axis=-1), full.take(again, axis=-1)
            full[..., again] = (times(slope, part) + np.einsum("ijl,kjml->kiml", part, slope)) / 2
            matrices[..., again] = times(part, part)
        slopes[..., large] = np.einsum("il,kijl->kjl", vectors[:, large], full)
        return slopes

    def _series(self, vectors: Floats, hazard: Floats, slopes: bool) -> tuple[Floats, Floats]:
        """Return `vectors` exp(A) by Horner's rule, and if asked its derivative by each hazard."""
        transitions, total = self.transitions, vectors
        flows = transitions.flows.T.reshape(len(hazard), *[1] * (vectors.ndim - 2), -1, 1)
        derivative = np.zeros((len(hazard) * slopes, *vectors.shape[:-1], hazard.shape[-1]))
        for term in range(_TERMS, 0, -1):
            if slopes:
                leaving = np.moveaxis(total[..., transitions.origins, :], -2, 0)[..., None, :]
                derivative = _moved(transitions, derivative, hazard / term) + flows / term * leaving
            total = vectors + _moved(transitions, total, hazard / term)
        return total, derivative


def _identity(transitions: Transitions) -> Floats:
    return np.eye(len(transitions.states))[..., None]


def _moved(transitions: Transitions, vectors: Floats, hazard: Floats) -> Floats:
    """Return row vectors times A."""
    return np.asarray(transitions.flows @ (vectors[..., transitions.origins, :] * hazard))
