"""A fit's curve for a group of its own rows, which can be set against their observed curve."""

import numpy as np
from scipy import special

from survkit.arrays import Floats, Ints
from survkit.errors import SurvkitError
from survkit.estimation.fit import Fit
from survkit.frame import ModelFrame
from survkit.frame.subjects import continued_rows
from survkit.numerics.segments import Segments

_MOST_ROWS, _ENTRY_POINTS = 1000, 200


def group_curve(fit: Fit, members: Ints, times: Floats) -> tuple[Floats, Floats]:
    """Return the survival and the hazard that a continuous model gives to a group of fitted rows.

    The survival is the mean of the rows' curves, and the hazard is that of this mixture. With
    delayed entry each row joins the mixture when it enters, so the curve counts from the first
    entry, as Kaplan and Meier's does.
    """
    frame = fit.frame.take(members)
    entry, leaves, weights = _stays(fit, frame)
    first, grid = entry.min(), times
    if first > -np.inf:
        steps = np.quantile(entry, np.linspace(0, 1, _ENTRY_POINTS))
        grid = np.union1d(times[times > first], steps)
    chosen, weights = _representatives(fit, frame, weights)
    curves, entry, leaves = fit.curves(frame.take(chosen)), entry[chosen], leaves[chosen]
    entry[entry.argmin()] = first

    every = grid[:, None] + np.zeros(curves.n)
    cumhaz = curves.cumhaz(every).value
    log_surv = np.log(weights) - cumhaz + curves.cumhaz(entry[None]).value
    present = (entry <= every) & (every < leaves)
    shares = special.softmax(np.where(present, log_surv, -np.inf), axis=1)
    hazard = np.where(shares == 0, 0, shares * curves.hazard(every).value).sum(axis=1)
    # The share that survives from each time to the next; with nobody present, all do.
    kept = np.nansum(shares[:-1] * np.exp(cumhaz[:-1] - cumhaz[1:]), axis=1)
    kept = np.where(present[:-1].any(axis=1), kept, 1)
    start = 1 if first > -np.inf else np.average(np.exp(-cumhaz[0]), weights=weights)
    surv = np.cumprod(np.append(start, kept))
    return np.interp(times, grid, surv, left=np.nan), np.interp(times, grid, hazard, left=np.nan)


def _stays(fit: Fit, frame: ModelFrame) -> tuple[Floats, Floats, Floats]:
    """Return when each row joins the group, when it leaves, and its weight on joining.

    Only a row whose subject goes on in another row leaves, and it hands on what has survived.
    """
    response, weights = frame.response, frame.sampling.row_weights
    never = np.full(frame.n, np.inf)
    if response.entry is None or frame.id is None:
        return -never if response.entry is None else response.entry, never, weights
    try:
        continued = continued_rows(frame, np.zeros(frame.n, dtype=np.intp))
    except SurvkitError:  # a subject's rows run side by side, so each counts by itself
        return response.entry, never, weights
    order, carried = np.lexsort((response.time, frame.id)), np.empty(frame.n)
    paths = Segments(np.append(0, np.flatnonzero(~continued[order]) + 1))
    own = fit.curves(frame, response.entry).cumhaz(response.time[None]).value[0]
    carried[order] = paths.previous(paths.cumsum(own[order]), 0)
    return response.entry, np.where(continued, response.time, never), weights * np.exp(-carried)


def _representatives(fit: Fit, frame: ModelFrame, weights: Floats) -> tuple[Ints, Floats]:
    """Return all the rows and their weights; of very many, some evenly spread in order of risk."""
    if frame.n <= _MOST_ROWS:
        return np.arange(frame.n), weights
    ends = np.append(frame.response.left, frame.response.right)
    order = np.argsort(fit.log_survival(frame, np.median(ends[np.isfinite(ends)])))
    levels = (np.arange(_MOST_ROWS) + 0.5) / _MOST_ROWS * weights.sum()
    chosen, counts = np.unique(
        order[weights[order].cumsum().searchsorted(levels)], return_counts=True
    )
    return chosen, counts.astype(float)
