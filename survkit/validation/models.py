"""What the metrics need of a model. No other part of them knows one kind of fit from another."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from survkit.arrays import Floats, Ints
from survkit.curves.continuous import ContinuousCurves
from survkit.curves.predictor import Predictor, linear_predictor
from survkit.errors import SurvkitError, listing, silenced
from survkit.estimation.fit import Fit
from survkit.estimation.model import Model, require_model
from survkit.frame import Response, Rows
from survkit.frame.causes import cause_code, only_cause
from survkit.frame.new_data import new_sets
from survkit.frame.rows import response_of
from survkit.models.cox.curves import CoxBaseline
from survkit.risk_sets.timeline import rank
from survkit.validation.resampling import as_new_data


@dataclass(frozen=True, eq=False)
class Scorer:
    """A model as new data see it. It holds no fitted rows.

    Attributes
    ----------
    direction : {1, -1, 0}
        Whether the linear predictor rises or falls with risk; 0 if it alone orders no rows.
    cause : str or None
        For the model of one cause's hazard, that cause. The others then count as censorings.
    design : mapping
        The expression of each of "weights", "cluster" and "id" that the fit had, which is None if
        it was given as values; and the "weight_type" of any weights.
    """

    predictor: Predictor
    direction: int
    cause: str | None = None
    design: Mapping[str, str | None] = field(default_factory=dict)

    def rows(self, newdata: Any, response: bool, baseline: bool) -> Rows:
        """Evaluate new data. Rows that need no `baseline` hazard may have strata of their own."""
        own_strata = not baseline and self.predictor.schema.accepts.intercept == "absorb"
        rows = self.predictor.rows(newdata, response=response, strata=not own_strata)
        if own_strata and self.predictor.schema.specification.strata:
            rows = rows.take(np.flatnonzero(new_sets(rows) >= 0))
        return replace(rows, response=self.seen(response_of(rows))) if response else rows

    def seen(self, response: Response) -> Response:
        """Return a response as this model sees it."""
        if self.cause is None or not response.causes:
            return response
        return only_cause(response, cause_code(response, self.cause))

    def strata(self, rows: Rows) -> Ints | None:
        """Return the groups within which rows are compared."""
        schema = self.predictor.schema
        if not schema.specification.strata or schema.accepts.strata != "groups":
            return None
        return rank(new_sets(rows) if rows.strata is None else rows.strata.codes)[1]

    def scores(self, rows: Rows) -> Floats:
        """Return a number for each row that is higher if the event should come sooner."""
        return self.predictor.risk_scores(rows, self.direction)

    def risks(self, rows: Rows, times: Floats, cause: str | None) -> Floats:
        """Return the risks, with a row for each time. They are NaN past the end of a curve."""
        curves = self.predictor.curves(rows)
        at = np.broadcast_to(times[:, None], (len(times), rows.n))
        if not any(curves.states.values()):
            risks = curves.failure(at).value
        elif cause is not None and curves.states.get(cause):
            risks = curves.probability(at, curves.states[cause]).value
        else:
            raise SurvkitError(
                f"This model predicts the risks of the causes {listing(self.causes(rows))}, so it"
                " must be scored on one of them, with cause= and a competing-risks response."
            )
        with silenced():
            return np.where(curves.past_follow_up(at, False), np.nan, risks)

    def causes(self, rows: Rows) -> list[str]:
        """Return the causes whose risks the model predicts."""
        if (baseline := self.predictor.baseline) is None:
            return []
        if isinstance(baseline, CoxBaseline):  # its rows may have strata with no curve
            states = baseline.states
        else:
            states = self.predictor.curves(rows.take(np.arange(1))).states
        return [name for name, state in states.items() if state]

    def has_density(self, rows: Rows) -> bool:
        """Tell whether the model's curves are continuous."""
        curves = self.predictor.baseline and self.predictor.curves(rows.take(np.arange(1)))
        return isinstance(curves, ContinuousCurves)

    def log_likelihoods(self, rows: Rows, response: Response) -> Floats:
        """Return the log probability of each row's interval, or the log density of its time."""
        curves = self.predictor.curves(rows, response.entry)
        smooth, exact = self.has_density(rows), response.left == response.right

        def cumhaz(times: Floats) -> Floats:
            finite = np.isfinite(times)
            values = curves.cumhaz(np.where(finite, times, 1.0)[None]).value[0]
            return np.where(finite, values, np.maximum(times, 0))

        # A step curve gives an exact time the probability of its jump.
        left = np.where(exact & (not smooth), np.nextafter(response.left, -np.inf), response.left)
        before = cumhaz(left)
        ending = np.log(-np.expm1(before - cumhaz(response.right)))
        if smooth and exact.any():
            hazard = curves.hazard(np.where(exact, left, 1.0)[None]).value[0]
            ending = np.where(exact, np.log(hazard), ending)
        return np.where(before < np.inf, ending - before, -np.inf)


def is_model(value: object) -> bool:
    """Tell a model from a user's own values."""
    return isinstance(value, Model)


def require_scorable(verb: str, fit: Model, risks: bool) -> None:
    """Raise an error if a metric does not apply to a fit, or needs `risks` that it lacks."""
    require_model(verb, fit)
    if reason := fit._why_not("observed outcomes"):
        raise SurvkitError(f"{verb}() cannot score this model: {reason}.")
    if risks and (reason := fit._why_not("survfit")):
        raise SurvkitError(f"{verb}() has no risks to score: {reason}.")


def scorer_of(model: Model) -> Scorer:
    """Return all that scoring new data takes from a fit or a loaded model."""
    return Scorer(
        model._predictor(se=False),
        model._risk_direction,
        model._sole_cause,
        model._design_expressions,
    )


def sign_of_risk(fit: Fit) -> int:
    """Return -1 if a higher linear predictor means a later event, and otherwise 1."""
    if fit._predictor_sign:
        return fit._predictor_sign
    # A family that names no metric shows its direction in the fitted rows.
    ends = np.concatenate([fit.response.left, fit.response.right])
    middle = np.median(ends[np.isfinite(ends) & (ends != 0)], keepdims=True)
    (risks,) = scorer_of(fit).risks(fit.frame, middle, None)
    lp = linear_predictor(fit.frame, fit.effects)
    return -1 if (lp - lp.mean()) @ risks < 0 else 1


def fitted_rows(fit: Model) -> tuple[Rows, dict[str, Any]]:
    """Return a fit's own rows, with the values of its weights and units on all input rows."""
    if not isinstance(fit, Fit):
        raise SurvkitError("A loaded model holds no data, so give the rows to score as newdata.")
    frame, sampling, rows = fit.frame, fit.frame.sampling, fit._rows(None)
    if (np.diff(frame.used) <= 0).any():  # a refit to rows that were repeated or reordered
        frame = as_new_data(frame, {})
        rows = replace(rows, table=frame.table, used=frame.used)

    def spread(values: Any, name: str) -> "pd.Series[float]":
        every = np.full(len(frame.index), np.nan)
        every[frame.used] = values
        return pd.Series(every, frame.index, name=name)

    units = {"cluster": sampling.cluster or sampling.groups or sampling.sets, "id": sampling.id}
    design: dict[str, Any] = {k: spread(v.codes, v.label) for k, v in units.items() if v}
    if sampling.weights is not None:
        design |= {"weights": spread(sampling.weights, "weights"), "weight_type": sampling.kind}
    return rows, design
