"""Firth's penalised partial likelihood: the log likelihood plus half the log determinant of I."""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from survkit.arrays import Floats
from survkit.estimation.objective import Ordering
from survkit.models.cox.firth.skewness import log_determinant_slope
from survkit.models.cox.likelihood import PartialLikelihood
from survkit.models.cox.objective import CoxObjective
from survkit.numerics.newton import Chart, Optimum, Point, SecantSteps

_FEW_EVENTS = 5  # for each coefficient


class FirthObjective(CoxObjective):
    """Its points keep the unpenalised information, which gives the standard errors."""

    information_is_curvature = False

    @property
    def chart(self) -> Chart:  # type: ignore[override]
        return SecantSteps(super().chart)

    @property
    def has_rival_peaks(self) -> bool:
        """The penalty is not concave, which shows when there are few events."""
        return self.size < _FEW_EVENTS * len(self.names)

    def __call__(self, theta: Floats) -> Point:
        return self._penalised(super().__call__(theta))

    def origin(self) -> Point:
        return self._penalised(super().origin())

    def penalty(self, information: Floats) -> float:
        """Return half the log determinant of the information of the original coefficients."""
        basis = self.whitening.basis[self.whitening.kept]
        return float(np.linalg.slogdet(information)[1] / 2 - np.linalg.slogdet(basis)[1])

    def past_wild_values(self, optimum: Optimum, iter_max: int) -> Optimum:
        """Leave the search as it is: a row whose outcome is certain would lose its information."""
        return optimum

    def ordering(self) -> Ordering:
        """Return an order in which the penalty keeps every coefficient finite."""
        return replace(super().ordering(), penalised=np.eye(len(self.names)))

    def _penalised(self, point: Point) -> Point:
        if not (point.finite and point.theta.size):
            return point
        upper, singular = lapack.dpotrf(point.information)
        if singular:
            return replace(point, loglik=-np.inf)
        assert isinstance(self.likelihood, PartialLikelihood)
        beta, root = self.basis @ point.theta, self.basis @ lapack.dtrtri(upper)[0]
        slope = log_determinant_slope(self.likelihood, beta, root) @ self.basis / 2
        loglik = point.loglik + self.penalty(point.information)
        return replace(point, loglik=loglik, score=point.score + slope)
