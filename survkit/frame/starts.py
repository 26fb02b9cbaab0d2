"""When curves start, and in which states."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from survkit.arrays import Bools, Floats, Ints
from survkit.errors import SurvkitError, listing
from survkit.formula.labels import level_label
from survkit.frame.arguments import as_time
from survkit.frame.frame import ModelFrame
from survkit.frame.response import Response


def start_of(frame: ModelFrame, start_time: float | None = None) -> float:
    """Return `start_time`, or else the origin, or for multi-state curves the earliest entry.

    If subjects enter at different times and in different states, the first to enter do not show
    the mix of states. So, as in R, the curves then start just before the first transition.
    """
    response, entry, subjects = frame.response, frame.response.entry, frame.id
    if start_time is not None:
        return start_time
    if entry is None or subjects is None or not response.multistate:
        return min(0.0, float(response.time.min()))
    earliest = np.full(subjects.max() + 1, np.inf)
    np.minimum.at(earliest, subjects, entry)
    staggered = np.ptp(earliest) and np.ptp(response.states_now[entry == earliest[subjects]])
    moves = response.time[response.event]
    return float(moves.min() if staggered and len(moves) else entry.min())


def start_at(response: Response, start_time: Any) -> float:
    """Read the option `start_time`, at the precision of the rows' own times."""
    return float(response.matched(np.array([as_time(start_time, "start_time")]))[0])


def starting_rows(response: Response, codes: Ints, start: float) -> Bools:
    """Mark the rows that give each group's mix of states at the start.

    They are those at risk just before it, or else just after it, or else when the first leaves.
    """
    time, entry, count = response.time, response.entry, int(codes.max()) + 1
    followed = time >= start
    if entry is None:
        return followed
    first_exit = np.full(count, np.inf)
    np.minimum.at(first_exit, codes[followed], time[followed])
    chosen = np.zeros(len(time), dtype=bool)
    for entered in (entry < start, entry == start, entry < first_exit[codes]):
        chosen |= followed & entered & (np.bincount(codes, chosen, count) == 0)[codes]
    return chosen


def state_mix(response: Response, codes: Ints, weights: Floats) -> Floats:
    """Return the share of each group's weight that is in each state, as states by groups."""
    states, count = len(response.states), int(codes.max()) + 1
    totals = np.bincount(response.states_now * count + codes, weights, states * count)
    totals = totals.reshape(states, count)
    return np.asarray(totals / totals.sum(axis=0))


def read_p0(p0: Any, states: Sequence[str]) -> Floats:
    """Check the option `p0`: a probability for each state, in order or by name."""
    if isinstance(p0, dict):
        p0 = {level_label(float(k)) if isinstance(k, Real) else k: p for k, p in p0.items()}
    if isinstance(p0, dict | pd.Series) and set(p0.keys()) <= set(states):
        p0 = [p0.get(name, 0) for name in states]
    values = np.asarray(p0)
    valid = values.dtype.kind in "fiub" and values.shape == (len(states),)
    if not (valid and (values >= 0).all() and abs(values.sum() - 1) < 1e-6):
        raise SurvkitError(
            f"p0= must give a probability for each of the {len(states)} states"
            f" ({listing(states, 12)}), in that order or by name, and they must sum to 1."
        )
    return np.asarray(values / values.sum())


def describe_start(time: float | None, probabilities: Floats, response: Response) -> str:
    """Say when curves start, and how, given the probabilities by state and curve."""
    when = "the start of each path" if time is None else f"time {time:g}"
    if np.ptp(probabilities, axis=1).any():
        return f"{when}, in each group's mix of states"
    return f"{when}, {describe_mix(probabilities[:, 0], response)}"


def describe_mix(probabilities: Floats, response: Response) -> str:
    """Say in which states a curve starts."""
    shares = {name: p for name, p in zip(response.states, probabilities, strict=True) if p}
    mix = ", ".join(f"{p:.3g} in {name}" for name, p in shares.items())
    return f"with {mix}" if len(shares) > 1 else f"in {next(iter(shares))}"
