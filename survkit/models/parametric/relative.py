"""Relative survival: `bhazard(rate)` adds a population's expected hazard to the model's own."""

import numpy as np

from survkit.arrays import Floats
from survkit.errors import SurvkitError, name_rows
from survkit.formula.values import as_array
from survkit.frame import ModelFrame
from survkit.frame.rows import Schema
from survkit.frame.specials import OFFSET, Special

_ALL_CAUSES = "its curves are of relative survival, and the data's events are of all causes"
NOT_WITH_BHAZARD = dict.fromkeys(["gof", "coxsnell", "observed outcomes"], _ALL_CAUSES)
# Rates at exit overstate those before it, but not by this much.
_IMPLAUSIBLE = 4.0


BHAZARD = Special("bhazard", "variable", OFFSET.evaluate)


def bhazard_terms(schema: Schema) -> list[str]:
    """Return the labels of a formula's `bhazard()` terms."""
    return [label for label, each in schema.specification.specials.items() if each == BHAZARD]


def background_hazards(frame: ModelFrame) -> Floats | None:
    """Return each row's expected hazard at its event time, or None if the model has none."""
    labels = bhazard_terms(frame.schema)
    return as_array(frame.variables[labels[0]]) if labels else None


def check_background(frame: ModelFrame) -> None:
    """Raise an error for expected hazards that cannot be right, or cannot be used."""
    if (rates := background_hazards(frame)) is None:
        return
    (label, *others), response = bhazard_terms(frame.schema), frame.response
    if others:
        raise SurvkitError("A formula can have only one bhazard() term. Add the rates inside it.")
    if (inexact := response.event & (response.left < response.right)).any():
        raise SurvkitError(
            f"bhazard() takes exact and right-censored times only, but there is an interval in"
            f" {name_rows(frame.index[frame.used[inexact]])}. The chance of an event in an interval"
            " depends on the expected hazard all through it, and not on one rate."
        )
    if (negative := rates < 0).any():
        raise SurvkitError(
            f"{label} is negative in {name_rows(frame.index[frame.used[negative]])}."
        )
    if label in frame._gaps and response.event.all():
        raise SurvkitError(
            f"{label} has missing values, and only events are left once those rows are dropped."
            " The rates of censored rows do not enter the likelihood, so fill them with 0."
        )
    weights = frame.sampling.row_weights / frame.sampling.scale
    follow_up = response.left - (0 if response.entry is None else response.entry)
    expected, observed = weights @ (rates * follow_up), weights @ response.event
    if expected > _IMPLAUSIBLE * (observed + 3):
        raise SurvkitError(
            f"{label} implies about {expected:,.0f} events with no excess hazard at all, but there"
            f" are only {observed:,.0f}. The rates must be per unit of follow-up: for follow-up in"
            " days, divide yearly rates by 365.25."
        )


def excess_shares(frame: ModelFrame, log_hazard: Floats) -> Floats:
    """Return the chance that each row had an event that the expected hazard does not explain."""
    rates = background_hazards(frame)
    assert rates is not None
    return np.where(frame.response.event, 1 / (1 + np.exp(np.log(rates) - log_hazard)), 0)
