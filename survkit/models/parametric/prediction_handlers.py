"""The predictions that need a hazard, or a location and scale."""

from dataclasses import replace
from typing import cast

import numpy as np
from scipy import special

from survkit.curves.continuous import ContinuousCurves
from survkit.errors import SurvkitError
from survkit.inference.estimates import Estimate
from survkit.models.parametric.distribution import FamilyDistribution
from survkit.models.parametric.equations import positions_of
from survkit.models.parametric.families import LocationScale
from survkit.models.parametric.model import ParametricModel
from survkit.numerics import jets
from survkit.numerics.jets import Jet
from survkit.numerics.logspace import log_failure
from survkit.prediction.prediction_handlers import requested_curves
from survkit.prediction.prediction_verb import Request
from survkit.prediction.registry import register_prediction


def lacks_location(fit: ParametricModel) -> str | None:
    """Say why a fit has no location and scale, if it has none."""
    if isinstance(fit.family, LocationScale):
        return None
    return f"the {fit.family.name} family is not a location-scale one"


def location_scale(fit: ParametricModel) -> LocationScale:
    """Return the family of a fit that `lacks_location` has passed."""
    assert isinstance(fit.family, LocationScale)
    return fit.family


@register_prediction(ParametricModel, "hazard", columns="times", default="own", options=["given"])
def hazard(fit: ParametricModel, request: Request) -> Estimate:
    """h(t), which is 0 before a time that the row is known to have survived."""
    return requested_curves(fit, request).hazard(request.at)


def _lacks_cure(fit: ParametricModel) -> str | None:
    return None if "cure" in fit.family.designs else "it has no cure fraction; use dist=sk.Cure()"


@register_prediction(ParametricModel, "cure", options=["given"], unless=_lacks_cure)
def cure(fit: ParametricModel, request: Request) -> Estimate:
    """The probability of never having the event, given survival to any `given` time."""
    curves = cast(ContinuousCurves, requested_curves(fit, request))
    law = cast(FamilyDistribution, curves.law)
    log_cumhaz = cast(Jet, fit.family.log_cumhaz_of_all_time(*law.parameters)) + np.zeros(curves.n)
    if curves.given is not None:
        so_far = law.log_cumhaz(curves.given)
        left = jets.log_subtract(log_cumhaz, so_far)
        log_cumhaz = jets.where(so_far.value < log_cumhaz.value, left, -np.inf)
    log_odds = -jets.exp(log_cumhaz) - log_failure(log_cumhaz)
    return Estimate(log_odds.value, law.std_error(log_odds), special.expit)


def _lacks_baseline(fit: ParametricModel) -> str | None:
    if all(each.intercept or each.source == "strata" or each.term for each in fit.equations):
        return None
    return "an equation with no intercept leaves it no baseline hazard"


@register_prediction(ParametricModel, "hr", columns="times", default="none", unless=_lacks_baseline)
def hazard_ratio(fit: ParametricModel, request: Request) -> Estimate:
    """The hazard over that of a row whose covariates are all 0, or at their first level."""
    times = request.at
    if fit.family.constant_hazard_ratios and not fit.varying_shape:
        times = np.ones((max(len(times), 1), request.rows.n))
    elif not len(times):
        raise SurvkitError(
            "type='hr' needs times= here, because this model's hazard ratios change with time."
        )
    elif fit.family.positive and (times <= 0).any():
        raise SurvkitError("The times of a hazard ratio must be positive.")
    law = fit.distribution(request.rows, request.se_fit)
    baseline = []  # its parameters are further variables of the jets
    for equation, part in zip(fit.equations, positions_of(fit.equations), strict=True):
        row = np.zeros(len(fit.names))
        row[part.start : part.start + (equation.intercept or equation.source == "strata")] = 1
        baseline.append(
            Jet(row @ fit.effects, {len(law.influences): 1.0} if request.se_fit else {})
        )
        law = law.with_variable(row[None], fit._covariance) if request.se_fit else law
    log_ratio = law.log_hazard(times) - replace(law, parameters=baseline).log_hazard(times)
    log_ratio = log_ratio + np.zeros(times.shape)
    return Estimate(log_ratio.value, law.std_error(log_ratio), np.exp)


@register_prediction(ParametricModel, "response", unless=lacks_location)
def response(fit: ParametricModel, request: Request) -> Estimate:
    """The location, on the time scale. For the Weibull, 63% have had the event by then."""
    family, law = location_scale(fit), fit.distribution(request.rows, request.se_fit)
    location = family.split(*law.parameters)[0]
    return Estimate(location.value, law.std_error(location), family.untransform)


@register_prediction(
    ParametricModel,
    "uquantile",
    columns="p",
    default=(0.1, 0.9),
    options=["given"],
    unless=lacks_location,
)
def linear_quantile(fit: ParametricModel, request: Request) -> Estimate:
    """Quantiles on the scale where the model is linear, which is usually log time."""
    curves = cast(ContinuousCurves, requested_curves(fit, request))
    law = curves.law
    times = curves.quantile_times(request.at[:, 0] if curves.n else np.zeros(len(request.at)))
    quantiles = jets.log(times) if law.positive else times
    return Estimate(quantiles.value, law.std_error(quantiles))
