"""The generalized F family, in the parameters Q and P of Prentice (1975).

With delta^2 = Q^2 + 2 P, exp(delta W) has the F distribution on 2 s1 and 2 s2 degrees of freedom,
where s1 and s2 are 2 / (delta^2 + Q delta) and 2 / (delta^2 - Q delta). One of them is infinite at
P = 0, and both are if Q = 0 too. So the formulas here use their shares, p = s1 / (s1 + s2) and
q = 1 - p, and their sum, 2 / P.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy import special

from survkit.arrays import Bools, Floats
from survkit.models.parametric.families.base import Family
from survkit.models.parametric.families.catalogue import STATA_FAMILIES, register
from survkit.models.parametric.families.laws import LOG_ROOT_2PI, Law, Logistic, ShapedLaw
from survkit.models.parametric.families.location_scale import LocationScale
from survkit.models.parametric.families.log_gamma import LogGamma, shape_step, stirling_error
from survkit.numerics.logspace import exp_remainder

# Below this log P, the law is the log-gamma to the last digit.
_LEAST_LOG_P, _LIMIT = -50.0, LogGamma()
_NEAR_NORMAL, _FAR_TAIL = 0.01, 25.0
# A tail is integrated until its log density has fallen by about this much.
_DEPTH = 50.0
_NODES, _WEIGHTS = leggauss(28)


class _Side(NamedTuple):
    """The density beyond some point, where its log has this `curvature`.

    From there it falls by its slope times the distance u, and by `bend(u)`.
    """

    delta: Floats
    half_p: Floats
    p: Floats
    q: Floats
    curvature: Floats

    @classmethod
    def at_mode(cls, z: Floats, big_q: Floats, log_p: Floats) -> "_Side":
        """Return the side on which z lies. Reflecting z swaps the shares."""
        half_p = np.exp(np.maximum(log_p, _LEAST_LOG_P)) / 2
        delta = np.sqrt(big_q * big_q + 4 * half_p)
        more = (1 + abs(big_q) / delta) / 2
        less, light = half_p / (delta * delta * more), (z > 0) == (big_q > 0)
        p, q = np.where(light, less, more), np.where(light, more, less)
        return cls(*np.broadcast_arrays(delta, half_p, p, q, 1.0))

    def moved(self, x: Floats) -> "tuple[Floats, _Side]":
        """Return how steeply the log density falls at x from the mode, and the side beyond x."""
        decay = np.exp(-self.delta * x)
        total = self.p + self.q * decay
        beyond = self._replace(
            p=self.p / total, q=self.q * decay / total, curvature=decay / (total * total)
        )
        return -np.expm1(-self.delta * x) / (self.delta * total), beyond

    def bend(self, u: Floats) -> Floats:
        """Return (2 / P) log(q e^(-p w) + p e^(q w)) at w = delta u, without cancellation."""
        p, q, w = self.p, self.q, self.delta * u
        excess = self.curvature * u * u * (p * exp_remainder(-p * w) + q * exp_remainder(q * w))
        logs = np.where(q * w < 300, np.log1p(self.half_p * excess), np.log(p) + q * w)
        return np.asarray(logs / self.half_p)

    def take(self, chosen: Bools) -> "_Side":
        return _Side(*(each[chosen] for each in self))


@dataclass(frozen=True)
class LogF(ShapedLaw):
    """The log-F law."""

    shapes = ("Q", "lnP")
    # The loglogistic. The search also starts from the best generalized gamma.
    shape_starts = ((0.0, 0.0),)

    def shape_steps(self, z: Floats, *shape: Any) -> list[Floats]:
        delta = np.sqrt(shape[0] * shape[0] + 2 * np.exp(shape[1]))
        return [shape_step(z, delta), np.asarray(0.01)]

    def log_density(self, z: Floats, *shape: Any) -> Floats:
        found = _log_height(*shape) - _Side.at_mode(z, *shape).bend(abs(z))
        return np.asarray(_or_limit(found, _LIMIT.log_density, z, *shape))

    def density_slopes(self, z: Floats, *shape: Any) -> tuple[Any, Any]:
        slope, beyond = _Side.at_mode(z, *shape).moved(abs(z))
        slopes = -np.sign(z) * slope, -beyond.curvature
        return tuple(_or_limit(slopes, _LIMIT.density_slopes, z, *shape))

    def tail(self, z: Floats, *shape: Any) -> tuple[Floats, Floats]:
        side = _Side.at_mode(z, *shape)
        (slope, beyond), drop = side.moved(abs(z)), side.bend(abs(z))
        log_density = _log_height(*shape) - drop
        # The incomplete beta function is slow and noisy near the normal, and underflows far out.
        smooth = (drop > _FAR_TAIL) | (side.delta < _NEAR_NORMAL) | (beyond.q < 1e-200)
        log_area = np.empty(drop.shape)
        log_area[~smooth] = _log_beta_area(side.take(~smooth), beyond.take(~smooth))
        log_ratio = np.asarray(log_density - log_area)
        if smooth.any():
            log_ratio[smooth] = _log_ratio_by_quadrature(slope[smooth], beyond.take(smooth))
            log_area[smooth] = log_density[smooth] - log_ratio[smooth]
        return tuple(_or_limit((log_area, log_ratio), _LIMIT.tail, z, *shape))

    def contains(self, other: Law) -> bool:
        return isinstance(other, LogF | Logistic) or _LIMIT.contains(other)


def _or_limit(found: Any, limit: Callable[..., Any], z: Floats, *shape: Floats) -> Any:
    """Put in the log-gamma law's results where P is all but 0."""
    at_limit = shape[1] < _LEAST_LOG_P
    return np.where(at_limit, limit(z, shape[0]), found) if np.any(at_limit) else found


def _log_height(big_q: Floats, log_p: Floats) -> Floats:
    """Return the log density at the mode."""
    _, half_p, p, q, _ = _Side.at_mode(np.ones(()), big_q, log_p)
    of_sum, of_s1, of_s2 = stirling_error(np.array([half_p, half_p / p, half_p / q]))
    return np.asarray(of_sum - of_s1 - of_s2 - LOG_ROOT_2PI)


def _log_beta_area(side: _Side, beyond: _Side) -> Floats:
    s1, s2 = side.p / side.half_p, side.q / side.half_p
    # A share near 1 lacks the digits of its complement, and betaincc is ten times slower.
    direct = beyond.p > 0.05
    area = special.betainc(*np.where(direct, [s2, s1, beyond.q], [s1, s2, beyond.p]))
    area = np.where(direct, area, 1 - area)
    small = ~direct & (area < 0.01)
    area[small] = special.betaincc(s1[small], s2[small], beyond.p[small])
    return np.asarray(np.log(area))


def _log_ratio_by_quadrature(slope: Floats, beyond: _Side) -> Floats:
    """Return the log of density over area, where the log density is nearly a parabola or a line."""
    half = _DEPTH / (slope + np.sqrt(slope * slope + 2 * _DEPTH * beyond.curvature))
    u = half * (1 + _NODES[:, None])
    return np.asarray(-np.log(half * (_WEIGHTS @ np.exp(-slope * u - beyond.bend(u)))))


@dataclass(frozen=True, repr=False)
class GeneralizedF(LocationScale):
    """The location-scale family of that law, whose maximum is often on the boundary P = 0."""

    def restated(self, position: int) -> Mapping[str, Callable[[Any], Any]]:
        return {"P": np.exp} if position == 3 else super().restated(position)

    @property
    def boundaries(self) -> Mapping[int, str]:
        return {
            3: "The maximum is at P = 0, where the generalized F is the generalized gamma, with Q"
            " as its kappa. So lnP is minus infinity and has no standard error, and all the other"
            " results are those of dist='ggamma', which has one parameter fewer."
        }

    @property
    def simpler(self) -> Family:
        return STATA_FAMILIES["ggamma"][0]


register("genf", GeneralizedF(LogF(), "lnsigma", "Generalized F"))
