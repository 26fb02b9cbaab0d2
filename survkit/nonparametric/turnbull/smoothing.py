"""Each row's influence on the smoothed hazard of Turnbull's estimate."""

from collections.abc import Iterator

import numpy as np

from survkit.arrays import Floats
from survkit.curves.intervals import Jumps
from survkit.nonparametric.turnbull.estimate import Hazards
from survkit.nonparametric.turnbull.information import Information
from survkit.numerics.kernels import Kernel


def smooth_influences(
    hazards: Hazards, jumps: Jumps, code: int, kernel: Kernel, times: Floats
) -> Iterator[Floats]:
    """Yield, time by time, the derivative of the smooth's log by each row's weight.

    Unlike the curve at one time, an average over many of its jumps is nearly normal.
    """
    (left, right, levels), information = jumps.finite(code), Information(hazards)
    increments = np.diff(np.exp(levels), prepend=0)
    _, ends, steps = hazards.steps()
    ends = ends[steps < np.inf]
    places = np.searchsorted(ends, right[:1]) + np.arange(len(right))  # start_time drops the first
    for time in times[:, None]:
        weights = kernel.weights(left, right, time)[:, 0]
        slopes = kernel.correction((weights @ increments)[:, None], time)[:, 0] @ weights
        gradient, influence = np.zeros(len(ends)), np.zeros(len(hazards.used))
        gradient[places] = slopes
        influence[hazards.used] = information.scores(information.solve(gradient))
        yield influence / (slopes @ increments)
