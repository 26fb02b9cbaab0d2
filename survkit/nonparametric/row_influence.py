"""The derivatives of Kaplan-Meier and Aalen-Johansen estimates by the weight of each row."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from survkit.arrays import Floats
from survkit.curves.jackknife import Jackknife, StepwiseJackknife
from survkit.frame.sampling import Sampling
from survkit.nonparametric.product_limit import ObservedCurves, jackknife, share_influence
from survkit.risk_sets.counts import Counts


def row_influence(
    curves: ObservedCurves, counts: Counts, kind: str, state: int, times: Floats
) -> Iterator[Floats]:
    """Yield, time by time, the influence of each row of these curves' groups on its own curve.

    A row moves no other curve, so that is its influence on their sum, which takes a single pass.
    """
    sets = counts.sets
    if kind == "cumhaz":
        curves = curves._of_hazard()
    errors = _by_row(curves, counts)
    curves = replace(curves, errors=errors)
    own = np.isin(sets.strata.codes[sets.exit], curves.stratum)
    for time in times if kind == "cumhaz" else curves.from_start(times):
        if kind == "cumhaz":
            so_far = np.zeros(errors.variance.shape)
            so_far[max(state - 1, 0)] = sets.time <= time
            yield errors.by_unit(so_far[None])[own, 0]
        else:
            yield curves.linear_functional(time, np.ones(curves.n), state, kind == "rmst")[1][own]


def _by_row(curves: ObservedCurves, counts: Counts) -> Jackknife:
    """Return the jackknife in which every row is a unit, and is not multiplied by its weight."""
    errors, sets, n = curves.errors, counts.sets, counts.frame.n
    if isinstance(errors, StepwiseJackknife):
        return jackknife(sets, Sampling(n), errors.hazards)
    assert errors is not None
    # Aalen's variance of an increment is also the rate at which it falls with the weight at risk.
    drift = curves.hazards[0] / counts.n_risk if curves.product_limit else errors.variance[0]
    jump = drift * counts.n_risk / counts.n_event[""]
    influence = share_influence(sets, counts.frame.response.event, np.ones(n), jump, drift)
    return jackknife(sets, Sampling(n), [influence])
