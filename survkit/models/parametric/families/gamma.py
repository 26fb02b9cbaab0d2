"""The two-parameter gamma family."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from survkit.arrays import Floats
from survkit.models.parametric.families.base import Family
from survkit.models.parametric.families.catalogue import STATA_FAMILIES, register
from survkit.models.parametric.families.log_gamma import LogGamma
from survkit.numerics import jets
from survkit.numerics.jets import Jet

_LAW = LogGamma()


@dataclass(frozen=True, repr=False)
class Gamma(Family):
    """T / e^m has the standard gamma distribution of shape a.

    This is the generalized gamma with a location of m + log a, and sigma = kappa = 1 / sqrt(a).
    """

    name, ancillary, metric = "Gamma", ("ln_shape",), "aft"
    wider = STATA_FAMILIES["ggamma"][0]

    def log_cumhaz(self, t: Floats, /, *parameters: Any) -> Jet:
        return _LAW.log_cumhaz(*_standardised(t, *parameters))

    def log_hazard(self, t: Floats, /, *parameters: Any) -> Jet:
        return _per_unit_time(_LAW.log_hazard, t, *parameters)

    def direct_log_density(self, t: Floats, /, *parameters: Any) -> Jet:
        return _per_unit_time(_LAW.direct_log_density, t, *parameters)

    def time_at(self, log_cumhaz: Floats, /, *parameters: Any) -> Floats:
        main, ln_shape = parameters
        kappa = np.exp(-ln_shape / 2)
        return np.asarray(np.exp(main + ln_shape + kappa * _LAW.inverse(log_cumhaz, kappa)))

    def starts(self, times: Floats) -> Sequence[Sequence[float]]:
        # Nearly the estimate for exact times.
        log_mean = float(np.log(times.mean()))
        gap = max(log_mean - float(np.log(times).mean()), 1e-12)
        ln_shape = float(np.log((1 + np.sqrt(1 + 4 * gap / 3)) / (4 * gap)))
        return [(log_mean - ln_shape, ln_shape)]

    def why_no_maximum(self, position: int, travel: float) -> str:
        if travel > 0:
            return (
                "the shape runs to infinity, because the model can fit the event times perfectly,"
                " overall or in one group. Use fewer terms, or dist='exponential'."
            )
        return (
            "the shape runs to 0, because the hazard falls faster than any gamma's, as it can when"
            " every row enters late. Try dist='weibull' or dist='lognormal'."
        )

    def restatements(self) -> Mapping[str, Callable[[Any], Any]]:
        return {"shape": np.exp}

    def contains(self, other: Family) -> bool:
        return self == other or STATA_FAMILIES["exponential"][0].contains(other)


def _standardised(t: Floats, main: Jet, ln_shape: Jet) -> tuple[Jet, Jet]:
    """Return the log-gamma law's z and kappa."""
    return (np.log(t) - (main + ln_shape)) * jets.exp(ln_shape * 0.5), jets.exp(ln_shape * -0.5)


def _per_unit_time(of_z: Callable[..., Jet], t: Floats, main: Jet, ln_shape: Jet) -> Jet:
    """Turn the law's log hazard or density into that of the time."""
    return of_z(*_standardised(t, main, ln_shape)) + (ln_shape * 0.5 - np.log(t))


register("gamma", Gamma())
