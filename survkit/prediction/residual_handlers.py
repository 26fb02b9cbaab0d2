"""The residuals that follow from a fit's survival curves or from its row scores."""

import numpy as np
from scipy import special

from survkit.arrays import Floats
from survkit.estimation.fit import Fit
from survkit.numerics.products import through
from survkit.prediction.prediction_handlers import lacks_curves
from survkit.prediction.registry import RESIDUALS, has_two_ends, register_residual


def lacks_scores(fit: Fit) -> str | None:
    """Say why a fit has no row scores, if it has none."""
    return "it gives no row scores" if type(fit).row_scores is Fit.row_scores else None


def _cumhaz_from_entry(fit: Fit, times: Floats) -> Floats:
    return fit.curves(fit.frame, fit.response.entry).cumhaz(times).value


@register_residual(Fit, "martingale", unless=lacks_curves)
def martingale(fit: Fit) -> Floats:
    """One less the expected Cox-Snell residual, given the interval it lies in (Farrington).

    For an exact time this is 1 - H, and for a right-censored one -H.
    """
    lower, upper = _cumhaz_from_entry(fit, np.array([fit.response.left, fit.response.right]))
    residual: Floats = 1 / special.exprel(upper - lower) - lower
    return residual


@register_residual(Fit, "coxsnell", columns="ends", unless=lacks_curves)
def coxsnell(fit: Fit) -> Floats:
    """The cumulative hazard from entry to the row's time, or to both ends of its interval."""
    response = fit.response
    if has_two_ends(fit):
        return _cumhaz_from_entry(fit, np.array([response.left, response.right])).T
    return np.asarray(
        _cumhaz_from_entry(fit, np.where(response.event, response.right, response.left)[None])[0]
    )


def deviance_of_counts(fit: Fit, counts: Floats) -> Floats:
    """Return Poisson deviance residuals, given columns of observed and expected events."""
    observed, expected = counts.T
    deviance = 2 * np.maximum(special.kl_div(observed, expected), 0)
    return np.asarray(np.sign(observed - expected) * np.sqrt(deviance))


def aliased_as_nan(fit: Fit, values: Floats) -> Floats:
    """Blank the columns of aliased coefficients."""
    return values if fit.estimated.all() else np.where(fit.estimated, values, np.nan)


def finite_only(fit: Fit, values: Floats) -> Floats:
    """Blank the columns of aliased and of infinite coefficients."""
    return values if fit._finite.all() else np.where(fit._finite, values, np.nan)


@register_residual(Fit, "score", columns="coefficients", unless=lacks_scores)
def score(fit: Fit) -> Floats:
    """Each row's derivative of its log likelihood."""
    return aliased_as_nan(fit, fit.row_scores())


@register_residual(Fit, "dfbeta", columns="coefficients", weighted=True, unless=lacks_scores)
def dfbeta(fit: Fit) -> Floats:
    """One Newton step's estimate of how much each row moves the coefficients."""
    return finite_only(fit, through(fit.row_scores(), fit.covariance_root))


@register_residual(Fit, "dfbetas", columns="coefficients", weighted=True, unless=lacks_scores)
def dfbetas(fit: Fit) -> Floats:
    """The fit's `dfbeta` in model-based standard errors, for sampling weights with a mean of 1."""
    errors = fit._std_errors(fit.covariance_root) * np.sqrt(fit.frame.sampling.scale)
    return np.asarray(RESIDUALS.known(fit)["dfbeta"].compute(fit) / errors)
