"""Finding the maximum of a parametric likelihood."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from survkit.arrays import Floats
from survkit.errors import SurvkitError
from survkit.models.parametric.boundaries import (
    CautiousSteps,
    extended,
    nears_limit,
    on_boundary,
    runs_away,
    with_last_held,
)
from survkit.models.parametric.concave import concave_chart
from survkit.models.parametric.families import LocationScale
from survkit.models.parametric.likelihood import PILOT_ROWS, PILOT_STEP, Likelihood
from survkit.models.parametric.restarts import (
    SHAPE_LIMIT,
    SHAPE_PAUSE,
    heavy_tailed,
    late_entry_starts,
    shape_of,
    shape_starts,
    subset_starts,
)
from survkit.numerics.newton import PLATEAU, Chart, Optimum, Point, inverse_root, maximise

PILOT_ITER_MAX = 50
# Where searches start a parameter that has a boundary: well inside, and then close to it.
INSIDE, CLOSE = -1.0, -5.0
# A standard error of that parameter under which its peak stands far above the boundary.
SHARP = 0.2


def chart_of(likelihood: Likelihood) -> Chart | None:
    """Return the coordinates in which to climb."""
    return CautiousSteps(likelihood) if likelihood.family.boundaries else concave_chart(likelihood)


def climb(
    likelihood: Likelihood,
    theta: Floats,
    iter_max: int,
    give_up: Callable[[Point], bool] | None = None,
) -> Optimum | None:
    """Run Newton's method from `theta`; return None if the likelihood there is not finite."""
    start = likelihood(theta)
    if not start.finite:
        return None
    chart, size = chart_of(likelihood), likelihood.size
    return maximise(likelihood, start, size=size, iter_max=iter_max, chart=chart, give_up=give_up)


def find_maximum(likelihood: Likelihood, times: Floats, iter_max: int) -> tuple[Optimum, bool]:
    """Search from the family's own starts, given a rough time for each row.

    Also tell whether the result is a peak that the limit of an infinite shape overtops.
    """
    found = _peaks(likelihood, times, iter_max)
    if not found:
        raise SurvkitError(
            f"The {likelihood.family.name} likelihood is not finite at its starting values."
            " Check any offset for extreme values, or give a better start with init=."
        )
    best = found[0]
    if iter_max and best.converged and isinstance(likelihood.family, LocationScale):
        starts = late_entry_starts(likelihood, best.point) + shape_starts(likelihood, best.point)
        starts += _outlier_starts(likelihood, best.point)
        for other in climb_each(likelihood, starts, iter_max, best.point.loglik)[:1]:
            if other.point.loglik > best.point.loglik + 1e-8 * likelihood.size:
                best = other
    if iter_max and likelihood.family.simpler:
        chosen, overtopped = inside_or_on_boundary(likelihood, found, times, iter_max)
        if chosen is not found[0]:
            return chosen, overtopped
    # As with any threshold model, it is the interior peak that is consistent, and that Stata and
    # flexsurv report. So it is kept, with a warning, where the only higher ground is at infinity.
    if abs(shape_of(likelihood, best.point)) > SHAPE_PAUSE and best.ending != "converged":
        for peak in found:
            if peak.ending == "converged" and abs(shape_of(likelihood, peak.point)) < SHAPE_PAUSE:
                return peak, True
    return best, False


def inside_or_on_boundary(
    likelihood: Likelihood, found: list[Optimum], times: Floats, iter_max: int
) -> tuple[Optimum, bool]:
    """Choose among the ends of some searches and the simpler family's peak, as `find_maximum`."""
    best, last = found[0], len(likelihood.parts) - 1
    if best.ending == "converged" and not likelihood.has_rival_peaks:
        information = best.point.information * likelihood.n / likelihood.size
        if np.linalg.norm(inverse_root(information)[-1]) < SHARP:
            return best, False
    simpler, local = find_maximum(likelihood.simpler(), times, iter_max)
    slack = 1e3 * PLATEAU * likelihood.size

    def is_peak(each: Optimum) -> bool:
        gain = each.point.loglik - simpler.point.loglik
        # A point as high as the boundary and far from it is on a ridge, which the driver reports.
        away = 2 * CLOSE < likelihood.range_of(last, each.point.theta)[1] < -CLOSE
        higher = gain > slack or (gain > -slack and away and each.converged)
        return higher and not runs_away(likelihood, each)

    if not (peaks := list(filter(is_peak, found))):
        close = climb_each(likelihood, [extended(likelihood, simpler.point.theta, CLOSE)], iter_max)
        peaks = list(filter(is_peak, close))
        if all(each.point.loglik < simpler.point.loglik + slack for each in close):
            peaks += filter(None, [on_boundary(likelihood, simpler)])
    chosen = peaks[0] if peaks else best
    local &= chosen.point.loglik == simpler.point.loglik
    return chosen, local or best.point.loglik > chosen.point.loglik + slack


def _outlier_starts(likelihood: Likelihood, peak: Point) -> list[Floats]:
    """Return starts for the peaks that discount other rows than `peak` does."""
    if not heavy_tailed(likelihood.family):
        return []
    if not likelihood.is_large:
        return subset_starts(likelihood, peak.theta)
    # The search is made in a pilot. Only peaks that sampling error could put on top go further.
    pilot = likelihood.thinned(likelihood.n // (2 * PILOT_ROWS))
    known = climb_each(pilot, [peak.theta], PILOT_ITER_MAX)
    found = climb_each(pilot, subset_starts(pilot, peak.theta), PILOT_ITER_MAX)
    seen, starts = [each.point.loglik for each in known], []
    least = max(seen, default=-np.inf) - 5 * pilot.size / np.sqrt(pilot.n)
    for point in (each.point for each in found if each.converged):
        if point.loglik > least and all(abs(point.loglik - v) > 1e-9 * pilot.size for v in seen):
            seen.append(point.loglik)
            starts.append(point.theta)
    return starts


def _peaks(likelihood: Likelihood, times: Floats, iter_max: int) -> list[Optimum]:
    """Return where the searches end, the best first."""
    if likelihood.is_large and iter_max:
        pilots = _peaks(likelihood.thinned(PILOT_STEP), times, PILOT_ITER_MAX)
        # A rare group can leave the pilot with no maximum; it is then no guide.
        if pilots and pilots[0].ending == "converged":
            found = climb_each(likelihood, _contenders(pilots), iter_max)
            if found and (found[0].ending == "converged" or found[0].iterations == iter_max):
                return found
    starts = [likelihood.nearest(values) for values in likelihood.family.starts(times)]
    if iter_max and (nested := _from_constant_shapes(likelihood, times)) is not None:
        starts[0] = nested
    if likelihood.family.simpler and iter_max:
        for peak in _peaks(likelihood.simpler(), times, PILOT_ITER_MAX)[:1]:
            rivals = starts if likelihood.has_rival_peaks or not peak.converged else []
            rivals[-1:] = [with_last_held(likelihood, theta) for theta in rivals[-1:]]
            starts = [*rivals, extended(likelihood, peak.point.theta, INSIDE)]
    return climb_each(likelihood, starts, iter_max)


def _from_constant_shapes(likelihood: Likelihood, times: Floats) -> Floats | None:
    """Return the peak with constant ancillary parameters, which is nested and easier to find."""
    designs = enumerate(likelihood.family.designs, start=1)
    varying = [i for i, each in designs if isinstance(each, str) and not likelihood.constant[i]]
    if not varying:
        return None
    simpler = likelihood.with_constant(varying)
    found = _peaks(simpler, times, PILOT_ITER_MAX)
    if not (found and found[0].ending == "converged"):
        return None
    parts = [found[0].point.theta[part] for part in simpler.parts]
    spread = likelihood.nearest([x[0] if i in varying else 0.0 for i, x in enumerate(parts)])
    return np.concatenate(
        [spread[likelihood.parts[i]] if i in varying else x for i, x in enumerate(parts)]
    )


def _contenders(pilots: list[Optimum]) -> list[Floats]:
    """Return the distinct peaks of a pilot that might be the highest in the whole data."""
    logliks = [pilot.point.loglik for pilot in pilots]
    unit = pilots[0].size / PILOT_ROWS
    return [
        pilot.point.theta
        for k, pilot in enumerate(pilots)
        if k == 0 or 1e-8 * unit < logliks[k - 1] - logliks[k] < 10 * unit
    ]


def climb_each(
    likelihood: Likelihood, starts: list[Floats], iter_max: int, to_beat: float = -np.inf
) -> list[Optimum]:
    """Return where the searches from these starts end, the best first."""

    def merit(optimum: Optimum) -> float:
        # Of searches that end level with each other, prefer one that has converged.
        penalty = ("converged", "plateau", "stopped").index(optimum.ending)
        return optimum.point.loglik - 1e-11 * penalty * likelihood.size

    def far(point: Point) -> bool:
        return abs(shape_of(likelihood, point)) > SHAPE_PAUSE

    def pause(point: Point) -> bool:
        return far(point) or nears_limit(likelihood, point)

    found = [optimum for theta in starts if (optimum := climb(likelihood, theta, iter_max, pause))]
    found.sort(key=merit, reverse=True)
    paused = [each for each in found if not each.converged and far(each.point)]
    ended = [each for each in found if each.converged or not far(each.point)]
    # Searches that paused on the same side are on the same ridge: only the highest goes on.
    leaders = {shape_of(likelihood, each.point) > 0: each for each in reversed(paused)}
    peak = max([to_beat, *(each.point.loglik for each in ended)])
    ended += [_resume(likelihood, each, iter_max, peak) for each in leaders.values()]
    return sorted(ended, key=merit, reverse=True)


def _resume(likelihood: Likelihood, paused: Optimum, iter_max: int, peak: float) -> Optimum:
    """Go on until the shape has plainly run away, and has passed `peak` or cannot reach it."""
    # Far more than is left to gain once the shape is that large.
    hopeless = peak - 0.1 * likelihood.size

    def plain(point: Point) -> bool:
        undecided = hopeless < point.loglik <= peak
        return abs(shape_of(likelihood, point)) > SHAPE_LIMIT and not undecided

    more = climb(likelihood, paused.point.theta, iter_max - paused.iterations, plain)
    return replace(more, iterations=paused.iterations + more.iterations) if more else paused
