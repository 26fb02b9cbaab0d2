"""The elastic net's estimates at one penalty after another, each starting from the last.

A proximal Newton search runs on a working set of columns, which the strong rule proposes. It ends
only when the Karush-Kuhn-Tucker conditions hold for every column. The information matrix costs far
more than the score, so it is computed again only when the steps stop gaining quickly.

References
----------
Simon, Friedman, Hastie and Tibshirani (2011), Journal of Statistical Software 39(5).
Tibshirani et al. (2012), Journal of the Royal Statistical Society B 74, 245-266.
"""

from dataclasses import dataclass

import numpy as np

from survkit.arrays import Bools, Floats, Ints
from survkit.errors import SurvkitError, listing
from survkit.estimation.driver import estimate
from survkit.models.cox.net.sample import Sample
from survkit.models.cox.objective import CoxObjective
from survkit.numerics.lasso import (
    Curvature,
    DenseCurvature,
    WideCurvature,
    lasso_step,
    optimality_gap,
)

_MOST_STEPS, _MOST_HALVINGS = 200, 30
# So few columns are all in the working set, and a larger set has so many to spare.
_FEW_COLUMNS, _SPARE_COLUMNS = 64, 16
# A step that leaves more than this share of the gap calls for a new information matrix.
_SLOW = 0.5
_ROUNDING = 1e-14


@dataclass(frozen=True)
class _Point:
    """The working coefficients, with the log likelihood and its derivatives per unit of weight."""

    b: Floats
    eta: Floats
    loglik: float
    by_row: Floats
    score: Floats


class ElasticNet:
    """A search on standardised columns. It starts with every penalised coefficient at 0.

    Attributes
    ----------
    usable : array of bool
        The columns that can enter: those that vary, less any unpenalised ones that are aliased.
    strongest : float
        The least lasso penalty at which every penalised coefficient is 0.
    steps : int
        The number of steps taken so far.
    """

    def __init__(self, sample: Sample, penalised: Bools, alpha: float) -> None:
        self.sample, self.alpha, self.size, self.steps = sample, alpha, sample.size, 0
        self.z, self.scale, varies = sample.standardised()
        self.factor = penalised * len(penalised) / max(penalised.sum(), 1)
        self.offset, self.working = sample.centred(sample.offset), np.flatnonzero(~penalised)
        start = self._unpenalised_fit() if len(self.working) else np.empty(0)
        self.usable = varies
        self.usable[self.working] &= ~np.isnan(start)
        self.x, self._bare = self.z[:, self.working], sample.likelihood(self.offset)
        self.point = self._at(np.nan_to_num(start))
        if not np.isfinite(self.point.loglik):
            raise SurvkitError("The partial likelihood overflows. Check any offset for extremes.")
        self.scores = self.point.by_row @ self.z
        self.strongest = float(
            (abs(self.scores[penalised]) / self.factor[penalised]).max(initial=0)
        )
        self.curvature: Curvature | None = None
        self._last_l1 = self.strongest
        self._reached: tuple[Floats, Floats, float] | None = None

    def estimates(self) -> tuple[Floats, float]:
        """Return the coefficients on the data's scale, and their log likelihood.

        They take one more Newton step, which is too short to need a pass over the rows.
        """
        point, b, loglik = self.point, self.point.b, self.point.loglik
        if self.curvature is not None and self._reached is not None:
            l1, l2, tolerance = self._reached
            b = lasso_step(self.curvature, b, point.score - l2 * b, l1, l2, tolerance)
            step = b - point.b
            loglik += step.dot(point.score - self.curvature.times(step) / 2)
        coef = np.zeros(len(self.scale))
        coef[self.working] = b
        return coef / self.scale, loglik * self.size

    def solve(self, penalty: float, tolerance: float) -> bool:
        """Move to the optimum, to a `tolerance` relative to the penalty. Tell if it was reached."""
        if not self.steps and penalty * self.alpha >= self.strongest * (1 - _ROUNDING):
            return True
        l1, l2 = (penalty * share * self.factor for share in (self.alpha, 1 - self.alpha))
        tolerance = max(tolerance * min(penalty, self.strongest), _ROUNDING)
        likely = (2 * penalty * self.alpha - self._last_l1) * self.factor  # the strong rule
        self._last_l1 = penalty * self.alpha
        for _ in range(_MOST_STEPS):
            if self._outside(abs(self.scores) > l1 + tolerance) or self.curvature is None:
                self._choose_columns(abs(self.scores) >= likely)
            if not self._climb(l1[self.working], l2[self.working], tolerance):
                return False
            if len(self.working) == self.usable.sum():
                return True
            self.scores = self.point.by_row @ self.z
            if not self._outside(abs(self.scores) > l1 + tolerance):
                return True
        return False

    def _unpenalised_fit(self) -> Floats:
        names = tuple(self.sample.names[k] for k in self.working)
        likelihood = self.sample.likelihood(self.offset, self.z[:, self.working])
        found = estimate(CoxObjective(likelihood, names))
        if infinite := found.fields()["infinite"]:
            raise SurvkitError(
                f"The estimate of {listing(infinite, 10)} is infinite: it has no penalty, and the"
                " likelihood keeps rising as it grows (separation), as when a group has no events."
                " Penalise that term, or merge the group with another."
            )
        if not found.optimum.converged:
            raise SurvkitError(f"The fit of {listing(names)}, with no penalty, did not converge.")
        return found.estimate

    def _outside(self, columns: Bools) -> bool:
        """Tell whether the working set lacks any of these columns."""
        columns[self.working] = False
        return bool((columns & self.usable).any())

    def _choose_columns(self, strong: Bools) -> None:
        """Work on the columns in use, and on those with the highest scores among the others."""
        b = np.zeros(len(strong))
        b[self.working] = self.point.b
        in_use = (b != 0) | (self.factor == 0)
        order = np.argsort(np.where(in_use, -np.inf, -abs(self.scores)), kind="stable")
        count = int((strong | in_use).sum())
        if self.alpha > 0:  # of many correlated columns that look strong, few will enter
            count = min(count, 2 * int(in_use.sum()) + len(self.z))
        working: Ints = order[self.usable[order]][: max(count + _SPARE_COLUMNS, _FEW_COLUMNS)]
        self.working = np.sort(working)
        self.x = self.z if len(working) == len(b) else self.z[:, self.working]
        self.point, self.curvature = self._at(b[self.working]), None

    def _at(self, b: Floats) -> _Point:
        eta = self.x.dot(b) + self.offset
        loglik, by_row = self._bare.by_predictor(eta)
        by_row /= self.size
        return _Point(b, eta, loglik / self.size, by_row, by_row.dot(self.x))

    def _information(self) -> Curvature:
        rows, count = self.x.shape
        wide = self.alpha < 1 and count > 2 * rows
        likelihood = self.sample.likelihood(self.point.eta, np.eye(rows) if wide else self.x)
        information = likelihood(np.zeros(rows if wide else count)).information / self.size
        return WideCurvature(self.x, information) if wide else DenseCurvature(information)

    def _climb(self, l1: Floats, l2: Floats, tolerance: float) -> bool:
        """Reach the optimum of the working set, and tell whether that succeeded."""
        previous = np.inf
        for _ in range(_MOST_STEPS):
            point = self.point
            slope = point.score - l2 * point.b
            if (gap := optimality_gap(point.b, slope, l1)) <= tolerance:
                self._reached = l1, l2, max(tolerance / 10, _ROUNDING)
                return True
            if fresh := self.curvature is None or gap > _SLOW * previous:
                self.curvature = self._information()
            assert self.curvature is not None
            target = lasso_step(self.curvature, point.b, slope, l1, l2, tolerance / 2)
            if (better := self._towards(target, l1, l2)) is None:
                if fresh:
                    return False
                self.curvature = None
                continue
            if gap > 1e4 * _ROUNDING:
                self.curvature.learn(better.b - point.b, point.score - better.score)
            self.point, previous, self.steps = better, np.inf if fresh else gap, self.steps + 1
        return False

    def _towards(self, target: Floats, l1: Floats, l2: Floats) -> _Point | None:
        """Return the target, or a point on the way to it, that is no worse than the present."""

        def value(point: _Point) -> float:
            return float(point.loglik - abs(point.b).dot(l1 + l2 * abs(point.b) / 2))

        least = value(self.point) - 100 * _ROUNDING * (1 + abs(self.point.loglik))
        for _ in range(_MOST_HALVINGS):
            if value(point := self._at(target)) >= least:
                return point
            target = (target + self.point.b) / 2
        return None
