"""`survreg`'s residuals, for every location-scale family and every kind of censoring."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from survkit.arrays import Floats
from survkit.models.parametric.contributions import row_logliks
from survkit.models.parametric.fitted import ParametricFit
from survkit.models.parametric.prediction_handlers import lacks_location, location_scale
from survkit.numerics import jets
from survkit.numerics.jets import Jet
from survkit.numerics.roots import first_reaching
from survkit.prediction.registry import register_residual
from survkit.prediction.residual_handlers import dfbeta, dfbetas, martingale


def _lacks_location(fit: ParametricFit) -> str | None:
    if fit._relative:
        return "with bhazard(), the times are not those of the family; use 'martingale'"
    return lacks_location(fit)


_of_location = partial(register_residual, ParametricFit, unless=_lacks_location)

# Unlike coxph, R's survreg leaves these unweighted by default.
register_residual(ParametricFit, "dfbeta", columns="coefficients", weighted="sampling")(dfbeta)
register_residual(ParametricFit, "dfbetas", columns="coefficients", weighted="sampling")(dfbetas)


@register_residual(ParametricFit, "martingale")
def excess_martingale(fit: ParametricFit) -> Floats:
    """With `bhazard()`, an event counts only by the chance that it was an excess one."""
    residual: Floats = martingale(fit)
    return residual - fit.response.event + fit._excess_shares if fit._relative else residual


def _split(fit: ParametricFit, order: int = 0) -> list[Jet]:
    """Return each row's mu, log sigma and shape."""
    location, log_scale, shape = location_scale(fit).split(*fit.parameters(fit.frame, order))
    return [location, log_scale, *shape]


def _loglik(fit: ParametricFit, parameters: Sequence[Jet], count: int) -> Jet:
    """Return each row's log likelihood at the given mu, log sigma and shape."""
    family = location_scale(fit).in_location_and_scale()
    return row_logliks(family, fit.frame, parameters, count, order=2)


def _by_location_and_scale(fit: ParametricFit) -> Jet:
    values = [parameter.value for parameter in _split(fit)]
    return _loglik(fit, [*jets.variables(values[:2], 2), *jets.variables(values[2:], 0)], 2)


def _best_location(fit: ParametricFit) -> Floats:
    """Return the mu that suits each row best; with an open end, the end that is known."""
    family, response = location_scale(fit), fit.response
    known = family.transform(np.where(response.event, response.right, response.left))
    closed = np.flatnonzero(
        response.event & np.isfinite(response.left) & (response.left < response.right)
    )
    _, log_scale, *shape = (np.broadcast_to(p.value, fit.n)[closed] for p in _split(fit))
    width = (known[closed] - family.transform(response.left[closed])) / np.exp(log_scale)

    def log_density(z: Floats) -> Floats:
        at, law = (Jet(z), *map(Jet, shape)), family.law
        result: Floats = law.log_hazard(*at).value - np.exp(law.log_cumhaz(*at).value)
        return result

    # An interval is likeliest when the density is the same at both its ends, astride the mode.
    upper = first_reaching(
        lambda z: np.where(z < width, log_density(z - width) - log_density(z), 1), 0 * width
    )
    known[closed] -= np.exp(log_scale) * upper
    return known


@_of_location("response")
def response(fit: ParametricFit) -> Floats:
    """The time less the fitted location; an interval stands for the location that suits it best."""
    untransform = location_scale(fit).untransform
    residual: Floats = untransform(_best_location(fit)) - untransform(_split(fit)[0].value)
    return residual


def _lacks_saturated_model(fit: ParametricFit) -> str | None:
    entry = fit.response.entry
    if entry is not None and (entry > (0 if fit.family.positive else -np.inf)).any():
        return "under delayed entry a row need have no best location; use 'martingale'"
    return _lacks_location(fit)


@_of_location("deviance", unless=_lacks_saturated_model)
def deviance(fit: ParametricFit) -> Floats:
    """The signed root of twice what the row would gain from a location of its own."""
    fitted, rest = _by_location_and_scale(fit), _split(fit)[1:]
    best = _loglik(fit, [Jet(_best_location(fit)), *rest], 0).value
    two_sided = fit.response.event & np.isfinite(fit.response.left)
    gain = np.where(two_sided, best, 0.0) - fitted.value
    residual: Floats = np.sign(fitted.first[0]) * np.sqrt(2 * np.maximum(gain, 0))
    return residual


@_of_location("working")
def working(fit: ParametricFit) -> Floats:
    """The Newton step that the row alone would make in its location."""
    rows = _by_location_and_scale(fit)
    residual: Floats = -rows.first[0] / (rows.second or {})[0, 0]
    return residual


@_of_location("matrix", columns=("g", "dg", "ddg", "ds", "dds", "dsg"))
def matrix(fit: ParametricFit) -> Floats:
    """The log likelihood of y, and its derivatives by mu (g) and by log sigma (s)."""
    rows, left = _by_location_and_scale(fit), fit.response.left
    first, second = rows.first, rows.second or {}
    value = rows.value
    if fit.family.positive:  # the density of log t is t times that of t
        value = value + np.where(left == fit.response.right, np.log(left), 0)
    return np.column_stack([value, first[0], second[0, 0], first[1], second[1, 1], second[0, 1]])


def _displacement(fit: ParametricFit, change_in_score: Floats) -> Floats:
    """Return twice the log likelihood lost by the move that this change in the score causes."""
    displacement: Floats = np.square(change_in_score @ fit.covariance_root).sum(axis=1)
    return displacement * fit.frame.sampling.scale


@register_residual(ParametricFit, "ldcase")
def case_displacement(fit: ParametricFit) -> Floats:
    """The likelihood displacement from deleting the row (Escobar and Meeker)."""
    return _displacement(fit, fit.row_scores())


def _nudged(fit: ParametricFit, which: int) -> Floats:
    """Return the displacement from moving one row's mu by sigma, or its log sigma by 1."""
    parameters, count = _split(fit, order=2), len(fit.equations)
    size = 1.0 if which else np.exp(parameters[1].value)
    parameters[which] += Jet(0.0, {count: size}, {})
    second = _loglik(fit, parameters, count + 1).second or {}
    return _displacement(fit, fit.by_coefficient([second[i, count] for i in range(count)]))


@_of_location("ldresp")
def response_displacement(fit: ParametricFit) -> Floats:
    """The likelihood displacement from perturbing the row's response."""
    return _nudged(fit, 0)


@_of_location("ldshape")
def shape_displacement(fit: ParametricFit) -> Floats:
    """The likelihood displacement from perturbing the row's scale."""
    return _nudged(fit, 1)
