"""The Gompertz family, whose hazard is exp(m + gamma t)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from survkit.arrays import Floats
from survkit.models.parametric.families.base import Family
from survkit.models.parametric.families.catalogue import register
from survkit.models.parametric.families.laws import ExtremeValue
from survkit.models.parametric.families.location_scale import LocationScale
from survkit.numerics.jets import Jet
from survkit.numerics.logspace import log_exprel


@dataclass(frozen=True, repr=False)
class Gompertz(Family):
    """With gamma = 0 it is exponential; with gamma < 0 a share never has the event."""

    name = "Gompertz"
    ancillary = ("gamma",)
    metric = "ph"

    def log_cumhaz(self, t: Floats, /, *parameters: Any) -> Jet:
        main, gamma = parameters
        log_cumhaz: Jet = log_exprel(gamma * t) + main + np.log(t)
        return log_cumhaz

    def log_hazard(self, t: Floats, /, *parameters: Any) -> Jet:
        main, gamma = parameters
        log_hazard: Jet = main + gamma * t
        return log_hazard

    def log_cumhaz_between(
        self, start: Floats, stop: Floats, parameters: Sequence[Jet], at_start: Jet
    ) -> Jet:
        # From `start` on, the law is Gompertz again, so nothing need be subtracted.
        main, gamma = parameters
        return self.log_cumhaz(stop - start, main + gamma * start, gamma)

    def time_at(self, log_cumhaz: Floats, /, *parameters: Any) -> Floats:
        main, gamma = parameters
        log_wait = log_cumhaz - main  # the log of the time that a constant hazard would take
        rising = np.logaddexp(0, log_wait + np.log(abs(gamma))) / gamma
        falling = np.log1p(np.maximum(gamma * np.exp(log_wait), -1)) / gamma
        time: Floats = np.select([gamma > 0, gamma < 0], [rising, falling], np.exp(log_wait))
        return time

    def units(self, times: Floats, parameters: Sequence[float]) -> Sequence[float]:
        return [1.0, 1 / (float(times.std()) or float(times.mean()))]

    def contains(self, other: Family) -> bool:
        return self == other or LocationScale(ExtremeValue(), 1.0).contains(other)


register("gompertz", Gompertz())
