"""Each row's time at risk, and the mistakes that would silently distort it."""

import numpy as np

from survkit.arrays import Floats
from survkit.errors import SurvkitError, name_rows, warn
from survkit.frame import ModelFrame
from survkit.frame.subjects import continued_rows
from survkit.nonparametric.rates.population import CHECK_SCALE, OLDEST, Population
from survkit.nonparametric.rates.tcut import Banded


def follow_up(frame: ModelFrame) -> tuple[Floats, Floats]:
    """Return when each row's follow-up starts and stops."""
    start, stop = frame.response.entry, frame.response.time
    if start is None and stop.min() < 0:
        raise SurvkitError(
            f"The follow-up time is negative in {name_rows(frame.index[frame.used[stop < 0]])}."
            " Correct those rows, or leave them out with subset=."
        )
    return np.zeros(frame.n) if start is None else start, stop


def check_follow_up(
    frame: ModelFrame,
    population: Population | None,
    scale: float,
) -> None:
    """Catch follow-up that is counted twice, has no length, or is in the wrong unit."""
    response, stop = frame.response, frame.response.time
    if response.entry is not None:
        continued_rows(frame, np.zeros(frame.n, dtype=np.intp))
    elif (instant := response.event & (stop == 0)).any():
        warn(
            f"There is an event with no follow-up in {name_rows(frame.index[frame.used[instant]])}."
            " It counts in the rate, but adds no person-time."
        )
    if population:
        population.check_exits(stop, frame.index[frame.used])
        if scale > 1 and 0 < stop.max() < scale / 5:
            warn(f"The longest follow-up is only {stop.max() / scale:.2g} years. {CHECK_SCALE}")
    not_in_years = is_a_year(scale) or np.count_nonzero(stop > OLDEST) > len(stop) / 20
    not_in_days = 1 < scale < 365 or (scale == 1 and stop.max() <= OLDEST)
    for label, term in frame.variables.items():
        if not isinstance(term, Banded):
            continue
        if term.in_days and not_in_days:
            warn(
                f"{label} counts days, but follow-up does not seem to. For follow-up in years, add"
                " scale=1/365.25 inside tcut()."
            )
        elif not_in_years and not term.in_days and term.looks_like_years():
            warn(
                f"{label} seems to be in years, but follow-up does not. Both must be in one unit:"
                " for follow-up in days add scale=365.25 inside tcut(), or for months scale=12."
            )


def is_a_year(scale: float) -> bool:
    """Tell whether this is the number of months, weeks or days in a year."""
    return scale == 12 or 52 <= scale <= 52.2 or 365 <= scale <= 365.25
