"""The maximum of an objective among coefficients that satisfy linear equations."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from survkit.arrays import Floats
from survkit.estimation.objective import Objective
from survkit.numerics.newton import Chart, DampedSteps, Optimum, Point, SecantSteps, maximise
from survkit.numerics.searches import count_pass

# Newton decrements: that at which a search may end, and the most that leaves its end usable.
_ENOUGH, _USABLE = 1e-10, 1e-6


@dataclass(frozen=True)
class _Section(Point):
    """A point in the free coordinates, with the same in all of them."""

    whole: Point


class Constrainable:
    """An objective, in coordinates whose units are noticeable changes in its coefficients.

    Attributes
    ----------
    basis : ndarray
        Turns these coordinates into the original coefficients.
    peak : Point
        Where the free search ended.
    """

    def __init__(self, objective: Objective, optimum: Optimum) -> None:
        self.objective, self.units = objective, objective.units(optimum)
        self.basis = objective.whitening.basis * self.units
        self.peak = self._scaled(optimum.point)

    def __call__(self, theta: Floats) -> Point:
        """Return the value, score and information."""
        count_pass()
        return self._scaled(self.objective(theta * self.units))

    def response(self, point: Point, equations: Floats) -> Floats:
        """Return how the maximum near a point moves, for a unit change in each equation's value."""
        free, least = linalg.null_space(equations), np.linalg.pinv(equations)
        chart, pulls = self._chart(free), -free.T @ point.information @ least
        section = _section(point, free, np.zeros(free.shape[1]))
        steps = [
            chart.direction(Point(section.theta, 0, pull, section.information)) for pull in pulls.T
        ]
        return np.asarray(least + free @ np.transpose(steps))

    def maximum(self, equations: Floats, theta: Floats) -> tuple[Point, bool]:
        """Climb from `theta`, leaving `equations @ theta` as it is there.

        Also tell whether the search converged.
        """
        start, free, objective = self(theta), linalg.null_space(equations), self.objective
        if not (start.finite and free.size):
            return start, start.finite
        chart = self._chart(free)

        def evaluate(change: Floats) -> _Section:
            return _section(self(start.theta + free @ change), free, change)

        def decrement(point: Point) -> float:
            return float(point.score @ chart.direction(point))

        first = _section(start, free, np.zeros(free.shape[1]))
        if decrement(first) < _ENOUGH:
            return start, True
        found = maximise(
            evaluate,
            first,
            size=objective.size,
            iter_max=objective.iter_max,
            chart=chart if objective.information_is_curvature else SecantSteps(chart),
            give_up=lambda point: decrement(point) < _ENOUGH,
        )
        end = found.point if isinstance(found.point, _Section) else evaluate(found.point.theta)
        return end.whole, found.converged or decrement(end) < _USABLE

    def _chart(self, free: Floats) -> Chart:
        """Damp the steps, since a free coefficient may be infinite and so have no curvature."""
        objective = self.objective
        return DampedSteps(
            None, lambda step: objective.max_predictor_change(free @ step), objective.size
        )

    def _scaled(self, point: Point) -> Point:
        units = self.units
        information = point.information * units * units[:, None]
        return Point(point.theta / units, point.loglik, point.score * units, information)


def _section(point: Point, free: Floats, change: Floats) -> _Section:
    information = free.T @ point.information @ free
    return _Section(change, point.loglik, point.score @ free, information, point)
