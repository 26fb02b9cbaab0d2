"""The minimum of a quadratic plus an elastic net penalty, by an active-set method.

With the signs of the coefficients fixed the problem is a linear system, so the search is for the
signs. A coefficient that is left out is exactly 0.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from survkit.arrays import Bools, Floats, Ints

Solver = Callable[[Floats], Floats]

# Added to the diagonal, this makes a system of dependent columns solvable. It shortens a step but
# does not move the optimum, and it treats duplicated columns alike.
_DAMPING, _WOODBURY_DAMPING = 1e-9, 1e-6


class Curvature(ABC):
    """A positive semidefinite matrix H, of a size that suits columns with a variance of 1."""

    _latest: tuple[bytes, Solver] | None = None

    @abstractmethod
    def times(self, step: Floats) -> Floats:
        """Return H times a vector."""

    @abstractmethod
    def _solver(self, free: Ints, ridge: Floats) -> Solver:
        """Factorise the `free` rows and columns of H, with `ridge` added to their diagonal."""

    def solve(self, free: Ints, ridge: Floats, slope: Floats) -> Floats:
        """Solve that system, with the last factorisation if it still applies."""
        key = free.tobytes() + ridge.tobytes()
        if self._latest is None or self._latest[0] != key:
            self._latest = key, self._solver(free, ridge)
        return self._latest[1](slope)

    def learn(self, step: Floats, fall: Floats) -> None:  # noqa: B027
        """Take note that the gradient fell by so much over a step."""


class DenseCurvature(Curvature):
    """H as a matrix, which the BFGS formula keeps up to date."""

    def __init__(self, matrix: Floats) -> None:
        self.matrix = np.ascontiguousarray(matrix)

    def times(self, step: Floats) -> Floats:
        return np.asarray(self.matrix.dot(step))

    def _solver(self, free: Ints, ridge: Floats) -> Solver:
        for damping in _DAMPING * 100.0 ** np.arange(8):  # rounding can leave H indefinite
            system = self.matrix.take(free, axis=0).take(free, axis=1)
            system.flat[:: len(free) + 1] += ridge + damping
            factor, failed = lapack.dpotrf(system.T, lower=True, clean=False, overwrite_a=True)
            if not failed:
                break
        return lambda slope: np.asarray(lapack.dpotrs(factor, slope, lower=True)[0])

    def learn(self, step: Floats, fall: Floats) -> None:
        expected = self.times(step)
        assumed, found = step.dot(expected), step.dot(fall)
        if 0.1 * assumed < found < 10 * assumed:
            for change, factor in ((fall, 1 / found), (expected, -1 / assumed)):
                blas.dger(factor, change, change, a=self.matrix.T, overwrite_a=True)
            self._latest = None


class WideCurvature(Curvature):
    """H = X' W X for far more columns than rows, solved among the rows by Woodbury's identity."""

    def __init__(self, x: Floats, middle: Floats) -> None:
        self.x, self.middle = x, middle

    def times(self, step: Floats) -> Floats:
        return np.asarray(self.middle @ (self.x @ step) @ self.x)

    def _solver(self, free: Ints, ridge: Floats) -> Solver:
        scale = 1 / np.sqrt(np.maximum(ridge, _WOODBURY_DAMPING))
        x = self.x.take(free, axis=1)
        x *= scale
        factor, pivots, _ = lapack.dgetrf(np.eye(len(x)) + self.middle @ (x @ x.T))

        def solve(slope: Floats) -> Floats:
            by_row = lapack.dgetrs(factor, pivots, self.middle @ (x @ (scale * slope)))[0]
            return np.asarray(scale * (scale * slope - by_row @ x))

        return solve


def optimality_gap(b: Floats, slope: Floats, l1: Floats) -> float:
    """Return the worst breach of the Karush-Kuhn-Tucker conditions.

    At the optimum, the `slope` of the smooth part is l1 times the sign of b, or within l1 of 0.
    """
    breaches = abs(slope - l1 * np.sign(b)) - l1 * (b == 0)
    return float(breaches.max(initial=0.0))


def lasso_step(
    curvature: Curvature, start: Floats, slope: Floats, l1: Floats, l2: Floats, tolerance: float
) -> Floats:
    """Return the b that maximises slope'd - d'(H + l2)d / 2 - l1'|b|, where d is b - start."""
    b, slope, kinked = start.copy(), slope.copy(), l1 > 0
    for attempt in range(10 * len(b) + 10):
        signs = np.sign(b)
        entering = (b == 0) & (abs(slope) > l1 + tolerance)
        if attempt and not entering.any():
            break
        signs[entering] = np.sign(slope[entering])
        free, moved = (signs != 0) | ~kinked, False
        while (chosen := free.nonzero()[0]).size:
            pull, step = slope - l1 * signs, np.zeros(len(b))
            step[chosen] = curvature.solve(chosen, l2[chosen], pull[chosen])
            crossing = kinked & free & ((b + step) * signs <= 0)
            if (mistaken := crossing & (b == 0)).any():
                free &= ~mistaken
                continue
            if blocked := crossing.any():
                step = _up_to_zero(curvature, b, step, crossing, pull, l2)
            b += step
            slope -= curvature.times(step) + l2 * step
            free &= (b != 0) | ~crossing
            moved = moved or bool(b[entering].any()) or not attempt
            if not blocked:
                break
        if not moved:
            break
    return b


def _up_to_zero(
    curvature: Curvature, b: Floats, step: Floats, crossing: Bools, pull: Floats, l2: Floats
) -> Floats:
    """Keep a step from changing a sign: hold all at 0 that cross it, or else stop at the first."""
    held = np.where(crossing, -b, step)
    if 2 * pull.dot(held) > held.dot(curvature.times(held) + l2 * held):
        return held
    shares = np.divide(-b, step, out=np.full(len(b), np.inf), where=crossing)
    return np.where(shares == shares.min(), -b, shares.min() * step)
