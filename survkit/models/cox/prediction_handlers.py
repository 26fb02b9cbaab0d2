"""The prediction that only Cox models have."""

from dataclasses import replace
from typing import cast

import numpy as np

from survkit.curves.steps import through_log
from survkit.estimation.model import Model
from survkit.frame.new_data import new_sets
from survkit.frame.rows import offset_of, response_of
from survkit.inference.estimates import Estimate
from survkit.inference.intervals import probability
from survkit.models.cox.fitted import CoxFit
from survkit.models.cox.residual_handlers import expected_events
from survkit.numerics.groups import group_sums
from survkit.prediction.prediction_handlers import requested_curves
from survkit.prediction.prediction_verb import Request
from survkit.prediction.registry import register_prediction


@register_prediction(CoxFit, "expected", response=True, options=["cause", "extend"])
def expected(fit: Model, request: Request) -> Estimate:
    """The number of events expected over the row's own follow-up."""
    if request.fitted is None and fit._response.kind == "binary":
        return _within_sets(fit, request)
    part = fit._of_cause(request.options.get("cause"))
    response = response_of(request.rows)
    curves = requested_curves(part, replace(request, given=response.entry))
    times = response.time[None]
    estimate = curves.cumhaz(times)
    if request.fitted is None:
        return estimate.unknown_where(curves.past_follow_up(times, request.options.get("extend")))
    # Under Efron's method a fitted row has less than the whole hazard at its own tied event.
    return through_log(
        expected_events(cast(CoxFit, part))[None, request.fitted],
        None if estimate.error is None else estimate.std_error,
    )


def _within_sets(fit: Model, request: Request) -> Estimate:
    """Each row's probability of being the one case of its set in the new data."""
    rows, x = request.rows, request.rows.matrix()
    sets = new_sets(rows) + 1  # 0 gathers the rows whose set is missing
    eta, top = x @ fit.effects + offset_of(rows), np.full(sets.max(initial=0) + 1, -np.inf)
    np.maximum.at(top, sets, eta)
    risk = np.exp(eta - top[sets])
    p, error = np.where(sets > 0, risk / np.bincount(sets, risk)[sets], np.nan), None
    if request.se_fit:
        error = p * fit._covariance.std_errors(x - group_sums(sets, p[:, None] * x)[sets])
    return probability(p, error, "logit")
