"""Parameters whose estimate may lie on a boundary, where the family becomes a simpler one.

A cure fraction or a frailty variance of 0 is minus infinity on the scale that is estimated. No
search can arrive there, so the simpler family is fitted on its own, and the higher peak wins.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from survkit.arrays import Floats
from survkit.models.parametric.families import Family
from survkit.models.parametric.likelihood import Likelihood
from survkit.numerics.newton import PLATEAU, Chart, Optimum, Point, ascent, maximise

# Values of such a parameter: where a search that is still falling gives up, below which it counts
# as on the boundary, and what then stands for it in the coefficients and in predictions.
NEAR, REACHED, ESTIMATE, EXACT = -12.0, -18.0, -30.0, -1000.0
# On the other side is no distribution, or one whose hazard jumps at a threshold.
FAR = 7.0
_LONGEST_STEP = 3.0


@dataclass(frozen=True)
class CautiousSteps(Chart):
    """Steps that cannot leap on to the plain by a boundary, where nothing shows the way back."""

    likelihood: Likelihood

    def first_length(self, step: Floats, decrement: float) -> float:
        ranges = [self.likelihood.range_of(k, step) for k in self.likelihood.family.boundaries]
        return float(_LONGEST_STEP / max(abs(np.array(ranges)).max(), _LONGEST_STEP))


class _HoldingLast(Chart):
    def __init__(self, count: int) -> None:
        self.free = slice(count)

    def direction(self, point: Point) -> Floats:
        step, free = np.zeros(len(point.theta)), self.free
        step[free] = ascent(point.information[free, free], point.score[free])
        return step


def with_last_held(likelihood: Likelihood, theta: Floats) -> Floats:
    """Suit the other parameters to a start's last one, which else may fall back before they do."""
    chart, start = _HoldingLast(likelihood.parts[-1].start), likelihood(theta)
    if not start.finite:
        return theta
    return maximise(likelihood, start, size=likelihood.size, iter_max=3, chart=chart).point.theta


def nears_limit(likelihood: Likelihood, point: Point) -> bool:
    """Tell whether the last parameter is far out in every row, and still on its way."""
    if (last := len(likelihood.parts) - 1) not in likelihood.family.boundaries:
        return False
    least, greatest = likelihood.range_of(last, point.theta)
    if least > FAR:
        return True
    return (
        greatest < NEAR and likelihood.range_of(last, ascent(point.information, point.score))[0] < 0
    )


def runs_away(likelihood: Likelihood, ended: Optimum) -> bool:
    """Tell whether a search was taking the last parameter to plus infinity when it stopped."""
    if ended.converged or (last := len(likelihood.parts) - 1) not in likelihood.family.boundaries:
        return False
    return likelihood.range_of(last, ended.point.theta)[0] > FAR - 2


def extended(likelihood: Likelihood, theta: Floats, value: float) -> Floats:
    """Return the simpler family's coefficients, and those that give the last parameter a value."""
    values = [0.0] * (len(likelihood.parts) - 1) + [value]
    return np.append(theta, likelihood.nearest(values)[len(theta) :].round(9))


def on_boundary(likelihood: Likelihood, simpler: Optimum) -> Optimum | None:
    """Restate the simpler family's peak, or return None if the last equation cannot get there.

    The information is level in that equation, so its coefficients get no standard error, and the
    others get just those of the simpler family.
    """
    peak, theta = simpler.point, extended(likelihood, simpler.point.theta, ESTIMATE)
    if likelihood.range_of(len(likelihood.parts) - 1, theta)[1] > REACHED:
        return None
    count = len(theta) - len(peak.theta)
    information = block_diag(peak.information, PLATEAU / 10 * simpler.size * np.eye(count))
    point = Point(theta, peak.loglik, np.append(peak.score, np.zeros(count)), information)
    return replace(simpler, point=point)


def snapped(family: Family, parameters: list[Any]) -> list[Any]:
    """Put values that reached a boundary right on it, since any cure makes the mean infinite."""
    return [
        np.where(value < REACHED, EXACT, value) if k in family.boundaries else value
        for k, value in enumerate(parameters)
    ]
