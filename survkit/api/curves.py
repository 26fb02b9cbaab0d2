"""Reading a set of curves: quantiles and restricted means."""

from typing import Any

import numpy as np
import pandas as pd

from survkit.errors import SurvkitError, public
from survkit.frame.arguments import as_probabilities, as_time
from survkit.inference.contrasts import described
from survkit.prediction.curve_tables import Curves
from survkit.prediction.step_tables import EventTimeTables


def _require_curves(verb: str, curves: object) -> None:
    if not isinstance(curves, Curves):
        raise SurvkitError(
            f"{verb}() takes the curves that survfit() returns, not {type(curves).__name__}."
            f" For a fit, use predict(fit, type={verb!r})."
        )


@public
def quantile(curves: Curves, p: Any = (0.25, 0.5, 0.75)) -> pd.DataFrame:
    """Return the times by which given shares have had the event.

    The confidence interval runs between the times at which the curve's own interval passes 1 - p.
    Where a curve lies level at just 1 - p, the middle of that stretch is taken, as for a sample
    median.

    Parameters
    ----------
    curves : Curves
    p : float or sequence of float, default (0.25, 0.5, 0.75)

    Returns
    -------
    DataFrame
        `strata, p, estimate, conf_low, conf_high`, with NaN where a curve never falls so far.
        Competing risks add `state`: when each cause's incidence reaches p, and "(s0)" 1 - p.

    Examples
    --------
    >>> sk.quantile(sk.survfit("Surv(time, status) ~ sex", sk.load_dataset("lung")), 0.5)
      strata    p  estimate  conf_low  conf_high
    0  sex=1  0.5     270.0     212.0      310.0
    1  sex=2  0.5     426.0     348.0      550.0
    """
    _require_curves("quantile", curves)
    return described(curves.quantiles(as_probabilities(p)), "time", curves.conf_int)


@public
def rmst(
    curves: Curves, tau: float, contrast: str | None = None, *, extend: bool | None = None
) -> pd.DataFrame:
    """Return restricted mean survival times: the areas under the curves up to `tau`.

    Parameters
    ----------
    curves : Curves
        With a `start_time`, the area counts from there.
    tau : float
    contrast : {"difference", "ratio"}, optional
        Set each curve against the first, which then has no row.
    extend : bool, default False
        Carry a step curve's last value past the end of its follow-up. Otherwise a `tau` beyond
        that gives NaN, with a warning.

    Returns
    -------
    DataFrame
        `strata, estimate, std_error, conf_low, conf_high`, and for a contrast its `p_value`.
        Competing risks add `state`: the mean time spent event-free, and lost to each cause.
        Turnbull curves add `estimate_min` and `estimate_max`, the range that the data allow.

    Examples
    --------
    >>> curves = sk.survfit("Surv(time, status) ~ sex", sk.load_dataset("lung"))
    >>> sk.rmst(curves, 365, contrast="difference").round(3)
      strata  estimate  std_error  conf_low  conf_high  p_value
    0  sex=2     55.97     14.958    26.653     85.288      0.0
    """
    _require_curves("rmst", curves)
    if (limit := as_time(tau, "tau")) <= curves.starts.min() and curves.predicted.origin > -np.inf:
        raise SurvkitError(f"tau={tau!r} must come after the start of the curves.")
    table = curves.restricted_means(limit, contrast, extend)
    name = f"restricted mean to time {limit:g}"
    return described(table, name, curves.conf_int, contrast, curves.labels[0])


@public
def first_crossing(curves: Curves, p: Any = 0.5) -> pd.DataFrame:
    """Return the first time at which each curve, and each end of its interval, falls to 1 - p.

    This is the rule of Stata's `stci`. It differs from `quantile` only where a curve lies level at
    just 1 - p: this takes the start of that stretch, and `quantile` its middle.

    Parameters
    ----------
    curves : Curves
        Kaplan-Meier curves, or a Cox model's.
    p : float or sequence of float, default 0.5

    Returns
    -------
    DataFrame
        `strata, p, estimate, conf_low, conf_high`, with NaN where a curve never falls so far.

    Examples
    --------
    >>> curves = sk.survfit("Surv(time) ~ 1", {"time": [1, 2, 3, 4]})
    >>> sk.first_crossing(curves)["estimate"].item(), sk.quantile(curves, 0.5)["estimate"].item()
    (2.0, 2.5)
    """
    if not isinstance(curves, EventTimeTables) or curves.states:
        raise SurvkitError("first_crossing() takes Kaplan-Meier or Cox curves. Use quantile().")
    return curves.quantiles(as_probabilities(p), midpoint=False)
