"""Results as printouts and as plain tables."""

from typing import Any

import numpy as np
import pandas as pd

from survkit.dispatch import call_with
from survkit.effects.pooling import Pooled, model_of
from survkit.errors import SurvkitError, public
from survkit.estimation.fit import Fit, require_fit
from survkit.estimation.model import Model
from survkit.inference.contrasts import described
from survkit.inference.wald import exponentiated, wald_table
from survkit.output.report import Displayed, Report
from survkit.prediction.curve_tables import Curves


def require_ratios(fit: Model) -> None:
    """Raise an error for coefficients that are no log ratios, and so cannot be exponentiated."""
    if reason := fit._why_not("exponentiate"):
        raise SurvkitError(f"exponentiate=True is not valid here: {reason}")


@public
def summary(
    x: Model | Pooled | Curves,
    times: Any = None,
    *,
    level: float | None = None,
    brief: bool | None = None,
    working: bool | None = None,
    censored: bool | None = None,
    extend: bool | None = None,
    contrast: str | None = None,
) -> Report:
    """Describe a result in full, as text and, in a notebook, as HTML.

    Parameters
    ----------
    x : Fit, Pooled or Curves
    times : float or sequence of float, optional
        For curves, where to read them, in this order; by default at each event time.
    level : float, default 0.95
        For a fit, the confidence level.
    brief : bool, default False
        For a fit, leave out the confidence intervals and all tests but one.
    working : bool, default False
        For Kaplan-Meier curves, show the columns of the calculation by hand.
    censored : bool, default False
        For curves, also show the times that have only censorings.
    extend : bool, default False
        Carry a step curve's last value past the end of follow-up, where it is otherwise NaN.
    contrast : {"difference", "ratio"}, optional
        For curves, set each against the first at `times`, as in `tidy`.

    Returns
    -------
    Report

    Examples
    --------
    >>> data = sk.load_dataset("cosmesis")
    >>> fit = sk.intervalreg('Surv(ltime, rtime, type="interval") ~ treat', data)
    >>> print(sk.summary(fit))
    Weibull regression, proportional hazards
    ...
    """
    if not isinstance(x, Model | Pooled | Curves):
        raise SurvkitError(f"summary() does not apply to a {type(x).__name__}.")
    options = {"times": times, "level": level, "brief": brief, "working": working}
    options["contrast"] = contrast
    context = f"summary() of {'curves' if isinstance(x, Curves) else 'a fit'}"
    return call_with(type(x).summary, context, x, **options, censored=censored, extend=extend)


@public
def tidy(
    x: Any,
    times: Any = None,
    *,
    exponentiate: bool | None = None,
    level: float | None = None,
    working: bool | None = None,
    extend: bool | None = None,
    contrast: str | None = None,
) -> pd.DataFrame:
    """Return a result as a plain table.

    Parameters
    ----------
    x : Fit, Curves, Test, or the result of another function
    times : float or sequence of float, optional
        For curves, where to read them, in this order; by default at each step. Events and
        censorings are counted since the next earlier of these times.
    exponentiate : bool, default False
        Give the main equation's estimates and intervals as ratios. Their standard errors stay on
        the log scale.
    level : float, default 0.95
        For a fit or a bootstrap, the confidence level.
    working, extend
        For curves, as in `summary`.
    contrast : {"difference", "ratio"}, optional
        For curves, set each against the first at `times`. A ratio's confidence interval and test
        use its log. The standard errors allow for clusters, or a model, that the curves share.

    Returns
    -------
    DataFrame
        For a fit: `term, estimate, std_error, statistic, p_value, conf_low, conf_high`, to which
        pooled fits add `df` and `fmi`. For curves:
        `strata, time, n_risk, n_event, n_censor, surv, std_error, conf_low, conf_high, cumhaz,
        cumhaz_se`, or with a contrast `strata, time, estimate, std_error, conf_low, conf_high,
        p_value`.

    Examples
    --------
    >>> data = sk.load_dataset("cosmesis")
    >>> fit = sk.intervalreg('Surv(ltime, rtime, type="interval") ~ treat', data)
    >>> sk.tidy(fit, exponentiate=True)[["term", "estimate"]].round(4)
                   term  estimate
    0       (Intercept)    0.0019
    1  treatRadio+Chemo    2.4985
    2  ln_p:(Intercept)    0.4786
    """
    options = {"times": times, "exponentiate": exponentiate, "level": level, "working": working}
    options["contrast"] = contrast
    if isinstance(x, Model | Pooled):
        return call_with(_tidy_fit, "tidy() of a fit", x, **options, extend=extend)
    if not isinstance(x, Displayed):
        raise SurvkitError(f"tidy() does not apply to a {type(x).__name__}.")
    context = f"tidy() of {'curves' if isinstance(x, Curves) else 'this result'}"
    table: pd.DataFrame = call_with(type(x)._tidy, context, x, **options, extend=extend)
    if isinstance(x, Curves) and contrast:
        return described(table, "probability" if x.states else "survival", x.conf_int, contrast)
    return table


def _tidy_fit(fit: Model | Pooled, exponentiate: bool = False, level: float = 0.95) -> pd.DataFrame:
    model = model_of("tidy", fit)
    if exponentiate:
        require_ratios(model)
    if isinstance(fit, Pooled):
        table = fit._coefficients(level)
    else:
        table = wald_table(list(fit.names), fit.estimate, fit._std_errors(fit.root), level)
    return exponentiated(table, model.main) if exponentiate else table


@public
def confint(fit: Model | Pooled, level: float = 0.95) -> pd.DataFrame:
    """Return Wald confidence intervals for every parameter.

    Parameters
    ----------
    fit : Fit or Pooled
    level : float, default 0.95

    Returns
    -------
    DataFrame
        `conf_low` and `conf_high`, indexed by term.

    Examples
    --------
    >>> fit = sk.survreg("Surv(time, status) ~ sex", sk.load_dataset("lung"))
    >>> sk.confint(fit).loc["sex"].round(3).tolist()
    [0.145, 0.646]
    """
    model_of("confint", fit)
    return tidy(fit, level=level).set_index("term")[["conf_low", "conf_high"]]


@public
def glance(fit: Fit) -> pd.DataFrame:
    """Return one row of fit statistics.

    Parameters
    ----------
    fit : Fit

    Returns
    -------
    DataFrame
        `n, n_events, df, loglik, loglik_null, aic, bic, converged`, then the `statistic` and
        `p_value` of the overall test: the likelihood ratio, or Wald's if the variance is robust.

    Examples
    --------
    >>> fit = sk.survreg("Surv(time, status) ~ sex", sk.load_dataset("lung"))
    >>> sk.glance(fit)[["n", "n_events", "df", "aic", "statistic"]].round(1)
         n  n_events  df     aic  statistic
    0  228       165   3  2303.3       10.4
    """
    require_fit("glance", fit)
    names = ("n", "n_events", "df", "loglik", "loglik_null", "aic", "bic", "converged")
    row = {name: getattr(fit, name) for name in names}
    test = fit._overall_tests().get(fit._leading_test)
    row["statistic"], row["p_value"] = (test.statistic, test.p_value) if test else (np.nan, np.nan)
    return pd.DataFrame([row])
