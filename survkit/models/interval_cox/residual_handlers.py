"""A semiparametric fit's residuals."""

import numpy as np
from scipy import special

from survkit.arrays import Floats
from survkit.models.interval_cox.fitted import IntervalCoxFit
from survkit.prediction.registry import has_two_ends, register_residual
from survkit.prediction.residual_handlers import finite_only


def _cumhaz_around(fit: IntervalCoxFit) -> tuple[Floats, Floats]:
    """Return each row's cumulative hazard from entry to each end; an exact time is (t-, t]."""
    left, right = fit.response.left, fit.response.right
    before = np.where(left == right, np.nextafter(left, -np.inf), left)
    lower, upper = fit.curves(fit.frame, fit.response.entry).cumhaz(np.array([before, right])).value
    return lower, upper


@register_residual(IntervalCoxFit, "martingale")
def martingale(fit: IntervalCoxFit) -> Floats:
    """One less the expected Cox-Snell residual, given the interval it lies in (Farrington)."""
    lower, upper = _cumhaz_around(fit)
    return np.asarray(1 / special.exprel(upper - lower) - lower)


@register_residual(IntervalCoxFit, "coxsnell", columns="ends")
def coxsnell(fit: IntervalCoxFit) -> Floats:
    """The cumulative hazard at the row's time or ends; at an exact time, its mean over the jump."""
    response = fit.response
    ends = np.where(response.left == response.right, 1 - martingale(fit), _cumhaz_around(fit))
    return ends.T if has_two_ends(fit) else np.where(response.event, ends[1], ends[0])


@register_residual(IntervalCoxFit, "dfbeta", columns="coefficients", weighted=True)
def dfbeta(fit: IntervalCoxFit) -> Floats:
    """One Newton step on the profile likelihood; NaN for a coefficient that is infinite."""
    return finite_only(fit, fit.uncertainty.influence())
