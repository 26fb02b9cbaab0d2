"""Choosing the strengths of penalties: for the degrees of freedom asked for, or by AIC."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Self

import numpy as np

from survkit.arrays import Floats
from survkit.errors import SurvkitError
from survkit.estimation.penalties import PenalisedTerm, Penalties, effective_df, point_of
from survkit.frame.penalties import Target
from survkit.numerics.newton import Optimum

# Given the strengths and the last maximum, if there is one to start from, it returns the next.
Climb = Callable[[Floats, Optimum | None], Optimum]

_MOST_ROUNDS, _MOST_SWEEPS = 25, 6
_REACH = np.log(1e8)  # how far from its nominal value a strength is sought
_AIC_GRID = np.arange(16.0, -11, -2)  # on the same scale, from a straight line to a rough curve
_STRIDE = np.log(3)


@dataclass(frozen=True)
class Tuning:
    """The penalties' strengths, and the maximum that goes with them."""

    penalties: Penalties
    strengths: Floats
    optimum: Optimum

    def df(self, blocks: Mapping[str, slice], shrunk: bool = True) -> dict[str, float]:
        """Return the effective df of each block of coefficients."""
        return self.penalties.df(blocks, self.strengths, point_of(self.optimum), shrunk)

    def moved(self, k: int, log_ratio: float) -> Self:
        """Give term `k` this multiple of its nominal strength. The maximum is left as it was."""
        strengths = self.strengths.copy()
        strengths[k] = self.penalties.terms[k].nominal * np.exp(log_ratio)
        return replace(self, strengths=strengths)

    def solve(self, k: int, excess: Callable[[float], float]) -> float:
        """Return the nearest such log ratio at which an excess of df falls through 0."""
        here = np.log(self.strengths[k] / self.penalties.terms[k].nominal)
        return nearest_fall(excess, float(np.clip(here, -_REACH, _REACH)), -_REACH, _REACH)

    def aic(self, events: float) -> float:
        """Return the criterion, which counts the df that it chooses; infinity with no maximum."""
        if not self.optimum.converged:
            return np.inf
        chosen = [each for each in self.penalties.terms if each.penalty.target.criterion]
        df = self.df({each.term.label: each.term.columns for each in chosen})
        cost = sum(each.penalty.target.cost(df[each.term.label], events) for each in chosen)
        return 2 * (cost - point_of(self.optimum).unpenalised)

    def fields(self, blocks: Mapping[str, slice]) -> dict[str, Any]:
        """Return the fields of a penalised fit, whose coefficients fall into these blocks."""
        df, thetas = self.df(blocks), {}
        for each, strength in zip(self.penalties.terms, self.strengths, strict=True):
            label = each.term.label
            if self.optimum.converged:
                require_df(label, each.penalty.target, df[label])
            thetas[label] = each.penalty.theta(float(strength))
        return {"_df_by_term": df, "_test_df": self.df(blocks, False), "_theta_by_term": thetas}


def tune(penalties: Penalties, climb: Climb, events: float, start: Floats) -> Tuning:
    """Find the strengths that were not given, from `start`. The corrected AIC needs `events`."""
    tuning = _meet_df(penalties, climb, start, None)
    chosen = [k for k, each in enumerate(penalties.terms) if each.penalty.target.criterion]

    def aic(k: int, log_ratio: float) -> float:
        nonlocal tuning
        tuning = _meet_df(penalties, climb, tuning.moved(k, log_ratio).strengths, tuning.optimum)
        return tuning.aic(events)

    best = np.inf
    for _ in range(_MOST_ROUNDS if len(chosen) > 1 else len(chosen)):
        before = best
        for k in chosen:
            best = aic(k, lowest(partial(aic, k), _AIC_GRID))
        if not best < before - 1e-6:
            break
    return tuning


def _meet_df(penalties: Penalties, climb: Climb, strengths: Floats, last: Optimum | None) -> Tuning:
    """Take turns at the coefficients and the strengths until the strengths stay put."""
    step = before = np.zeros(len(strengths))
    for _ in range(_MOST_ROUNDS):
        last = climb(strengths, last)
        tuning = Tuning(penalties, strengths, last)
        if not last.converged or np.allclose(better := _retuned(tuning), strengths, 1e-6, 0):
            return tuning
        # Plain turns can creep or swing, as with a frailty, so each step is scaled by the secant.
        wanted = np.nan_to_num(np.log(better / strengths))
        gain = step / (before - wanted)
        step, before = wanted * np.where(gain > 0, gain.clip(max=4), 1), wanted
        strengths = strengths * np.exp(step)
    return _meet_df_by_refitting(tuning, climb)


def _meet_df_by_refitting(tuning: Tuning, climb: Climb) -> Tuning:
    """Solve for one strength at a time: slower, but sound where the likelihood is not concave."""

    def excess(k: int, df: float, log_ratio: float) -> float:
        nonlocal tuning
        tuning = tuning.moved(k, log_ratio)
        tuning = replace(tuning, optimum=climb(tuning.strengths, tuning.optimum))
        term = tuning.penalties.terms[k].term
        return tuning.df({term.label: term.columns})[term.label] - df

    for _ in range(_MOST_SWEEPS):
        before = tuning.strengths
        for k, each in enumerate(tuning.penalties.terms):
            if df := each.penalty.target.df:
                excess(k, df, tuning.solve(k, partial(excess, k, df)))
        if np.allclose(tuning.strengths, before, 1e-6, 0):
            break
    return tuning


def _retuned(tuning: Tuning) -> Floats:
    """Return the strengths that would give each term its df, if the information stayed as it is."""
    penalties, point = tuning.penalties, point_of(tuning.optimum)
    root = penalties.root(tuning.strengths)
    information = point.profiled - root.T @ root

    def excess(k: int, df: float, log_ratio: float) -> float:
        root = penalties.root(tuning.moved(k, log_ratio).strengths)
        rows, added = penalties.basis[penalties.terms[k].term.columns], root.T @ root
        return effective_df(rows, information + added, point.shrunk + added) - df

    for k, each in enumerate(penalties.terms):
        if df := each.penalty.target.df:
            tuning = tuning.moved(k, tuning.solve(k, partial(excess, k, df)))
    return tuning.strengths


def nearest_fall(function: Callable[[float], float], here: float, low: float, high: float) -> float:
    """Walk from `here` to where a function falls through 0, or else to the bound that is passed."""
    from scipy.optimize import brentq  # slow to import

    function = cache(function)
    stride = _STRIDE if function(here) > 0 else -_STRIDE
    while function(here + stride) * stride > 0:
        here += stride
        if not low < here < high:
            return high if stride > 0 else low
    return float(brentq(function, here, here + stride, xtol=1e-8))


def lowest(function: Callable[[float], float], grid: Floats) -> float:
    """Return where a function is least. It may have several dips, so a grid is tried first."""
    from scipy.optimize import minimize_scalar

    values = [function(each) for each in grid]
    k = int(np.argmin(values))
    if k in (0, len(grid) - 1):
        return float(grid[k])
    found = minimize_scalar(function, bounds=sorted(grid[[k - 1, k + 1]]), method="bounded")
    return float(found.x if found.fun < values[k] else grid[k])


def require_iterations(terms: list[PenalisedTerm], iter_max: int) -> None:
    """Raise an error if a strength is to be found, but no search is allowed."""
    if not iter_max and any(each.penalty.strength is None for each in terms):
        raise SurvkitError("iter_max=0 needs theta= in every penalised term.")


def require_df(label: str, target: Target, df: float) -> None:
    """Raise an error for a fit in which a term could not be given the df that it asked for."""
    if target.df and abs(df - target.df) > 1e-3:
        raise SurvkitError(
            f"{label} cannot have {target.df:g} df in these data; the nearest is {df:.3g}. It may"
            " have too few distinct values or events. Change df, or give theta."
        )
