"""The nonparametric estimate that suits a response."""

from dataclasses import replace
from typing import Any

from survkit.errors import SurvkitError
from survkit.formula.values import Factor
from survkit.frame import ModelFrame
from survkit.frame.causes import ONLY_STATES
from survkit.frame.starts import start_at
from survkit.frame.subjects import continued_rows
from survkit.nonparametric.kaplan_meier import kaplan_meier
from survkit.nonparametric.turnbull import turnbull_curves
from survkit.prediction.curve_tables import Curves


def observed_estimate(
    frame: ModelFrame,
    conf_type: str | None = None,
    conf_int: float = 0.95,
    stype: int = 1,
    ctype: int = 1,
    start_time: float | None = None,
    p0: Any = None,
) -> Curves:
    """Return Kaplan and Meier's, Aalen and Johansen's or Turnbull's curves for a frame's groups."""
    if start_time is not None:
        start_time = start_at(frame.response, start_time)
    if p0 is not None and not frame.response.causes:
        raise SurvkitError(ONLY_STATES)
    if frame.response.kind not in ("left", "interval"):
        return kaplan_meier(
            frame,
            conf_type=conf_type or "log",
            conf_int=conf_int,
            stype=stype,
            ctype=ctype,
            start_time=start_time,
            p0=p0,
        )
    if conf_type or (stype, ctype) != (1, 1):
        raise SurvkitError(
            "conf_type, stype and ctype do not apply to Turnbull's estimate, which interval- and"
            " left-censored data get. Its confidence intervals come from the likelihood ratio."
        )
    return turnbull_curves(frame, conf_int, start_time)


def regrouped_estimate(
    frame: ModelFrame, groups: Factor | None, start_time: float | None = None
) -> Curves:
    """Return the curves of a model's rows in these groups, whatever its covariates and strata."""
    frame = replace(
        frame.first_terms(0), strata=groups, sampling=replace(frame.sampling, robust=False)
    )
    try:
        continued_rows(frame, frame.stratum_codes)
    except SurvkitError:  # a subject's rows run side by side, so each counts by itself
        frame = replace(frame, sampling=replace(frame.sampling, id=None))
    return observed_estimate(frame, start_time=start_time)
