"""Estimates of beta(t), which go with a test of proportional hazards."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survkit.arrays import Floats, Ints
from survkit.errors import SurvkitError
from survkit.models.cox.fitted import CoxFit
from survkit.models.cox.residual_handlers import as_coefficients
from survkit.numerics.smoothing import lowess


class Drift(ABC):
    """How a fit's coefficients change with time."""

    @property
    @abstractmethod
    def time(self) -> Floats:
        """The times of the events, in order."""

    @property
    @abstractmethod
    def x(self) -> Floats:
        """Their transforms."""

    @property
    @abstractmethod
    def y(self) -> pd.DataFrame:
        """Values at those times whose local mean estimates beta(t)."""

    @abstractmethod
    def smooth(self, name: str) -> tuple[Floats, Floats, Floats]:
        """Return a grid of transformed times, and one beta(t) on it with its standard error."""


@dataclass(frozen=True, eq=False)
class SchoenfeldDrift(Drift):
    """A Cox model's Schoenfeld residuals and transformed times, in the order of its events."""

    fit: CoxFit
    residuals: Floats
    transformed: Floats

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(self.fit.response.time[self.fit.model.events.rows], kind="stable")

    @property
    def time(self) -> Floats:
        return np.asarray(self.fit.response.time[self.fit.model.events.rows[self._order]])

    @property
    def x(self) -> Floats:
        return np.asarray(self.transformed[self._order])

    @property
    def y(self) -> pd.DataFrame:
        scaled = as_coefficients(self.fit, self.residuals[self._order])
        table = pd.DataFrame(scaled, pd.Index(self.time, name="time"), self.fit.coef.index)
        return table.loc[:, self.fit.estimated]

    def smooth(self, name: str) -> tuple[Floats, Floats, Floats]:
        fit, events, scale = self.fit, self.fit.model.events, self.fit.frame.sampling.scale
        weights = events.weighted[events.rows][self._order] / scale
        x, beta, variance = lowess(self.x, self.y[name].to_numpy(), weights)
        # Each residual has about the variance of the coefficient, times the number of events.
        each = weights.sum() * fit.vcov.at[name, name] * (1 if fit.robust else scale)
        return x, beta, np.sqrt(variance * each)


def require_finite(transformed: Any, times: Floats) -> Floats:
    """Check the transforms of the event times."""
    values = np.asarray(transformed, dtype=float)
    if values.shape != times.shape or not np.isfinite(values).all():
        raise SurvkitError("transform must give a finite number for each event time; try 'km'.")
    return values


def require_trend(transformed: Floats) -> None:
    """Check that the events differ in their transformed times."""
    if not (len(transformed) and np.ptp(transformed)):
        raise SurvkitError("The events all have the same transformed time, so no trend can show.")
