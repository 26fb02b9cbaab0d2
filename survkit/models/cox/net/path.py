"""The elastic net's path: its grid of penalties, and the estimates at each."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from survkit.arrays import Floats
from survkit.errors import SurvkitError
from survkit.models.cox.net.solver import ElasticNet
from survkit.numerics.searches import count_pass

# How nearly the optimality conditions hold, as a share of the penalty: for the estimates, for the
# rest of their path, and for a path that only gives a held-out deviance or a starting value.
EXACT, CLOSE, ROUGH = 1e-11, 1e-6, 1e-3

_PENALTIES, _FEWEST_PENALTIES = 100, 5
_LEAST_ALPHA = 0.001
# The path stops when a step adds less than this share to what the log likelihood has gained.
_NO_GAIN = 5e-5


@dataclass(frozen=True)
class Path:
    """Falling penalties, with a row of coefficients on the data's scale for each."""

    penalties: Floats
    coef: Floats


def penalty_grid(net: ElasticNet) -> Floats:
    """Return penalties that fall from the least at which every penalised coefficient is 0."""
    rows, columns = net.z.shape
    lowest = 0.01 if columns > rows else 1e-4
    return net.strongest / max(net.alpha, _LEAST_ALPHA) * np.geomspace(1, lowest, _PENALTIES)


def follow(net: ElasticNet, penalties: Floats, tolerance: float) -> Iterator[tuple[Floats, float]]:
    """Yield the estimates and log likelihood at each penalty, for as long as they can be found."""
    for penalty in penalties:
        if not net.solve(penalty, tolerance):
            return
        yield net.estimates()


def whole_path(net: ElasticNet) -> Path:
    """Follow the grid until the fit no longer improves."""
    if net.strongest < 1e-12:
        raise SurvkitError(
            "No penalised column is related to the events, so there is no path of penalties. Check"
            " that the columns vary within the risk sets, and do not repeat unpenalised ones."
        )
    penalties, found, logliks = penalty_grid(net), [], [net.estimates()[1]]
    for coef, loglik in follow(net, penalties, CLOSE):
        count_pass()
        found.append(coef)
        logliks.append(loglik)
        gain, so_far = logliks[-1] - logliks[-2], logliks[-1] - logliks[0]
        if len(found) >= _FEWEST_PENALTIES and gain < _NO_GAIN * so_far:
            break
    if not found:
        raise _not_found(penalties[0])
    return Path(penalties[: len(found)], np.array(found))


def estimates_at(net: ElasticNet, penalty: float) -> Floats:
    """Return the estimates at one penalty, by way of a few larger ones."""
    grid = penalty_grid(net)[::4]
    for _ in follow(net, grid[grid > penalty], ROUGH):
        count_pass()
    # Near separation, rounding error can be above the first tolerance.
    if not (net.solve(penalty, EXACT) or net.solve(penalty, CLOSE)):
        raise _not_found(penalty)
    return net.estimates()[0]


def _not_found(penalty: float) -> SurvkitError:
    return SurvkitError(
        f"The fit did not converge at a penalty of {penalty:.4g}. With so small a penalty the"
        " columns may order the events perfectly (separation). Use a larger one."
    )
