"""`residuals`: look the handler up, weight or collapse its result, and label it."""

from typing import Any

import numpy as np
import pandas as pd

from survkit.arrays import Floats
from survkit.errors import SurvkitError, name_rows, public
from survkit.estimation.fit import Fit, require_fit
from survkit.frame.arguments import option_values
from survkit.frame.rows import on_input_rows
from survkit.numerics.groups import group_sums
from survkit.prediction.registry import END_LABELS, RESIDUALS, ResidualHandler, term_labels


@public
def residuals(
    fit: Fit, type: str | None = None, *, collapse: Any = None, weighted: bool | None = None
) -> Any:
    """Return a fit's residuals, with one row for each row of its data.

    Parameters
    ----------
    fit : Fit
    type : str, optional
        One of `residual_types(fit)`; by default the first.
    collapse : str, array, Series or True, optional
        Add the residuals up within these groups, such as subjects. True means the fit's clusters.
    weighted : bool, optional
        Multiply by the case weights. The default is R's for that model and type, but `dfbeta` and
        `dfbetas` always take sampling weights, so that their unit does not matter.

    Returns
    -------
    Series or DataFrame
        With the data's index, and NaN in rows that the fit did not use. After `collapse`, the
        index holds the groups in sorted order. Schoenfeld residuals have a row for each event, by
        stratum and time, and are indexed by time.

    Examples
    --------
    >>> data = sk.load_dataset("cosmesis")
    >>> fit = sk.intervalreg('Surv(ltime, rtime, type="interval") ~ treat', data)
    >>> sk.residuals(fit, type="coxsnell").iloc[[0, 3]].round(3)
        left  right
    0  0.000  0.025
    3  0.017  0.089
    """
    require_fit("residuals", fit)
    name, handler = RESIDUALS.find(fit, type, fit._default_residual)
    if weighted not in (None, True, False):
        raise SurvkitError(f"weighted={weighted!r} must be True or False.")
    values: Floats = handler.compute(fit)
    rows = fit.response.event if handler.per_event else slice(None)
    weights, index = fit.frame.weights, None
    if weighted is None:
        weighted = handler.weighted in (True, fit.frame.sampling.kind)
    if weights is not None and weighted:
        values = (values.T * weights[rows]).T
    if collapse is not None and collapse is not False:
        if handler.per_event:
            raise SurvkitError(f"{name} residuals belong to event times, and cannot be collapsed.")
        codes, index = _groups(fit, collapse)
        values = group_sums(codes, values)
    elif handler.per_event:
        strata, times = fit.frame.strata, fit.response.time[rows]
        order = np.lexsort([times] if strata is None else [times, strata.codes[rows]])
        values, index = values[order], pd.Index(times[order], name="time")
    values = handler.finish(fit, values) if handler.finish else values
    columns = _column_labels(fit, handler) if values.ndim == 2 else None
    if index is None:
        return on_input_rows(fit.frame, values, name, columns)
    if columns is None:
        return pd.Series(values, index=index, name=name)
    return pd.DataFrame(values, index=index, columns=columns)


@public
def residual_types(fit: Fit) -> list[str]:
    """List the values of `type=` that `residuals` accepts for a fit, the default first.

    Examples
    --------
    >>> fit = sk.intervalreg("Surv(time, status) ~ sex", sk.load_dataset("lung"), dist="gompertz")
    >>> sk.residual_types(fit)
    ['martingale', 'coxsnell', 'score', 'dfbeta', 'dfbetas', 'ldcase']
    """
    require_fit("residual_types", fit)
    return RESIDUALS.offered(fit, fit._default_residual)


def _column_labels(fit: Fit, handler: ResidualHandler) -> "pd.Index[Any]":
    if handler.columns == "coefficients":
        return fit.coef.index
    if handler.columns == "terms":
        return term_labels(fit)
    if handler.columns == "transitions":
        return pd.Index(fit.response.moves.labels, name="transition")
    return pd.Index(END_LABELS if handler.columns == "ends" else list(handler.columns or ()))


def _groups(fit: Fit, collapse: Any) -> "tuple[Any, pd.Index[Any]]":
    if collapse is True:
        frame, sampling = fit.frame, fit.frame.sampling
        if sampling.units is None:
            raise SurvkitError(
                "collapse=True needs a fit with a cluster or an id. Name the groups."
            )
        if (
            (sampling.sets or frame.response.kind == "binary")
            and frame.strata
            and not sampling.cluster
        ):
            return frame.strata.codes, pd.Index(frame.strata.levels, name="set")
        passed = frame.arguments["cluster" if sampling.cluster or sampling.groups else "id"]
        collapse = sampling.units.label if passed is None else passed
    values = option_values(fit.frame, collapse, "collapse")
    label = collapse if isinstance(collapse, str) else getattr(collapse, "name", None)
    codes, groups = pd.factorize(values, sort=True)
    if (codes < 0).any():
        missing = fit.frame.index[fit.frame.used[codes < 0]]
        raise SurvkitError(f"collapse is missing in {name_rows(missing)}, which the fit used.")
    if groups.dtype.kind == "f" and (abs(groups) < 2**53).all() and (groups % 1 == 0).all():
        groups = groups.astype(np.int64)
    return codes, pd.Index(groups, name=label)
