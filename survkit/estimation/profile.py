"""The profile likelihood of any objective: its confidence limits and its constrained maxima.

A limit is where the root of the deviance, 2 (maximum - profile), reaches a normal quantile. That
root is nearly linear, and its slope comes free with each constrained maximum. So Newton's method
finds the limit in two or three steps, each started from the last along the path of the maxima.
"""

from dataclasses import dataclass

import numpy as np

from survkit.arrays import Floats
from survkit.estimation.constraints import Constrainable
from survkit.estimation.divergence import never_falls
from survkit.estimation.objective import Objective
from survkit.inference.covariance import Covariance
from survkit.numerics.newton import Optimum, Point, ascent

# In units of a linear predictor: the longest first step, and the way after which a level profile
# is taken to stay level.
_FIRST_STRIDE, _FAR = 8.0, 30.0
# The error in the root of the deviance that one last, unchecked Newton step may square.
_CLOSE = 1e-4
_MOST_STEPS, _MOST_FAILURES = 100, 12
# A log likelihood that is negligible for a limit.
_NEGLIGIBLE = 1e-3


@dataclass(frozen=True)
class _Station:
    """A constrained maximum: the combination's value, the root of the deviance, and its slope."""

    point: Point
    value: float
    root: float
    slope: float


class Profile:
    """The profile of any linear combination of the original coefficients.

    Attributes
    ----------
    maximum : float
        The objective's maximum or upper limit; NaN if the search ended short of it.
    overtopped : bool
        Whether a constrained search has found a higher point.
    """

    def __init__(self, objective: Objective, optimum: Optimum, covariance: Covariance) -> None:
        self.objective, self.covariance = objective, covariance
        self.surface, self.overtopped = Constrainable(objective, optimum), False
        # Whether the order of the events tells which limits are infinite.
        self.ordered, peak = objective.ordering() is not None, optimum.point
        self.maximum = peak.loglik
        if not optimum.converged:
            # On the way to an infinite estimate, Newton's decrement is the gain that is left.
            left = float(peak.score @ ascent(peak.information, peak.score))
            self.maximum += left if left < _NEGLIGIBLE else np.nan

    def drop(self, weights: Floats, values: Floats) -> float:
        """Return what the maximum loses if independent combinations must have these values."""
        surface, peak = self.surface, self.surface.peak
        equations = weights @ surface.basis
        sizes = np.linalg.norm(equations, axis=1)
        equations, values = equations / sizes[:, None], values / sizes
        nearest = peak.theta + surface.response(peak, equations) @ (values - equations @ peak.theta)
        point, converged = surface.maximum(equations, nearest)
        if not converged or self.objective.has_rival_peaks:
            other, also = surface.maximum(equations, np.linalg.pinv(equations) @ values)
            if also and not (converged and point.loglik > other.loglik):
                point, converged = other, True
        return self._fall(point) if converged else np.nan

    def limits(self, weights: Floats, quantile: float) -> tuple[float, float]:
        """Return a combination's confidence limits; NaN for one that could not be found."""
        return -self._upper_limit(-weights, quantile), self._upper_limit(weights, quantile)

    def _upper_limit(self, weights: Floats, quantile: float) -> float:
        infinite = bool(self.covariance.divergence(weights[None]).any())
        if infinite and never_falls(self.objective, weights):
            return np.inf
        if np.isnan(self.maximum):
            return np.nan
        equation = weights @ self.surface.basis
        size = float(np.linalg.norm(equation))
        error = np.inf if infinite else float(np.linalg.norm(weights @ self.covariance.root))
        peak, equation = self.surface.peak, equation / size
        start = _Station(peak, float(equation @ peak.theta), 0.0, size / error)
        return size * self._search(equation, start, quantile)

    def _search(self, equation: Floats, start: _Station, quantile: float) -> float:
        """Step outwards until the limit is passed, and then close in on it."""
        inside = near = start
        beyond, stride, failures = np.inf, _FIRST_STRIDE, 0
        # An infinite estimate lies far out on a plateau, from which the way back is level too.
        origin = start.value if start.slope else abs(start.value)
        for _ in range(_MOST_STEPS):
            path = self.surface.response(near.point, equation[None])[:, 0]
            unit = 1 / self.objective.max_predictor_change(path)
            may_be_open = beyond == np.inf and not self.ordered
            if may_be_open and _stays_level(inside, inside.value - origin, unit, quantile):
                return np.inf
            value = near.value + (quantile - near.root) / near.slope if near.slope > 0 else np.inf
            if beyond < np.inf and not inside.value < value < beyond:
                value = (inside.value + beyond) / 2
            value = near.value + float(np.clip(value - near.value, -stride * unit, stride * unit))
            found = self._visit(equation, near.point.theta + path * (value - near.value), quantile)
            if found is None and self.ordered:  # an infinite estimate can be about to overflow
                found = self._visit(equation, equation * value, quantile)
            if found is None:
                stride, failures = abs(value - near.value) / unit / 4, failures + 1
                if failures == _MOST_FAILURES:
                    break
                continue
            if abs(quantile - found.root) < _CLOSE and (rival := self._rival(equation, found)):
                found, beyond = rival, np.inf
            miss = quantile - found.root
            if abs(miss) < _CLOSE and found.slope > 0:
                exact = self.objective.holds_at(self.surface.basis @ found.point.theta)
                return value + miss / found.slope if exact else np.nan
            inside, beyond = (found, beyond) if miss > 0 else (inside, value)
            # A point far beyond the limit may lie on another ridge, and is a poor start.
            near, stride = found if miss > -1 else inside, 2 * stride
        return np.nan

    def _visit(self, equation: Floats, theta: Floats, quantile: float) -> _Station | None:
        """Return the constrained maximum, or None if it is not known even to lie within."""
        point, converged = self.surface.maximum(equation[None], theta)
        if not point.finite:
            return None
        root = float(np.sqrt(2 * self._fall(point)))
        if not converged and root > quantile - _CLOSE:
            return None
        slope = -float(point.score @ equation) / root if root else 0.0
        return _Station(point, float(equation @ theta), root, slope)

    def _rival(self, equation: Floats, found: _Station) -> _Station | None:
        """Return a higher maximum under the same constraint, if a search from 0 finds one."""
        if not self.objective.has_rival_peaks:
            return None
        other = self._visit(equation, equation * found.value, found.root)
        return other if other and other.root < found.root - 2 * _CLOSE else None

    def _fall(self, point: Point) -> float:
        self.overtopped |= point.loglik > self.maximum + _NEGLIGIBLE
        return float(np.maximum(self.maximum - point.loglik, 0))


def _stays_level(station: _Station, way: float, unit: float, quantile: float) -> bool:
    """Tell whether, far out, a hundred times the way so far would still not reach the limit."""
    rise = 2 * station.root * station.slope * 100 * way
    return way > _FAR * unit and station.root**2 + rise < quantile**2
