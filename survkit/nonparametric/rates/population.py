"""Rows matched to a rate table by `rmap`, with the checks that catch a mistake of units."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from survkit.arrays import Floats, Ints
from survkit.errors import SurvkitError, listing, name_rows, suggest, warn
from survkit.formula.expression import option_node, option_value
from survkit.formula.scope import Scope
from survkit.formula.syntax import Name, Node, Place, String
from survkit.formula.table import Table
from survkit.formula.values import Dates, Value, as_labels, as_numbers
from survkit.frame import ModelFrame
from survkit.frame.gathering import split_data
from survkit.nonparametric.rates.splitting import Bands, Pieces, Scale, split

OLDEST = 130  # years, which nobody has lived
CHECK_SCALE = (
    "Check that scale= is the units of follow-up in a year: 365.25 for days, 12 for months and 1"
    " for years."
)
_FARTHEST = 150  # years from a table's own, beyond which a number is no calendar year


@dataclass(frozen=True)
class Grid:
    """A rate table's cells. `rates` run through the groups, then age, and then any year."""

    levels: Mapping[str, tuple[str, ...]]
    spans: Mapping[str, range]
    rates: Floats


@dataclass(frozen=True)
class Population:
    """Where some rows stand in a rate table. Times and hazards are in the units of follow-up.

    Attributes
    ----------
    year : float
        The length of a year.
    cell : array of int
        The first cell of each row's group.
    scales : list of Scale
        Age, and then any calendar time.
    """

    grid: Grid
    year: float
    cell: Ints
    scales: list[Scale]

    def pieces(self, row: Ints, start: Floats, stop: Floats) -> tuple[Pieces, Floats]:
        """Cut follow-up wherever the hazard changes, and return the hazard of each piece too."""
        pieces = split(row, start, stop, self.cell.take(row), self.scales)
        return pieces, self.grid.rates.take(pieces.cell) / self.year

    def cumhaz(self, row: Ints, start: Floats, stop: Floats) -> Floats:
        """Return the expected number of events in each stretch of follow-up."""
        pieces, hazard = self.pieces(row, start, stop)
        return np.add.reduceat(hazard * (pieces.stop - pieces.start), pieces.first)

    def ages(self, time: Any) -> Floats:
        """Return each row's age in years at some time."""
        return np.asarray((self.scales[0].origin + time) / self.year)

    def check_exits(self, stop: Floats, index: "pd.Index[Any]") -> None:
        """Catch a `scale` that is too small. A few impossible ages are more likely faulty rows."""
        if (too_old := self.ages(stop) > OLDEST).any():
            rows = name_rows(index[too_old])
            problem = f"Follow-up runs past the age of {OLDEST} in {rows}. {CHECK_SCALE}"
            if too_old.mean() > 0.2:
                raise SurvkitError(problem)
            warn(problem)

    def beyond_table(self, start: Any, stop: Any) -> list[str]:
        """Say where follow-up runs off the table."""
        notes = []
        for (name, span), scale in zip(self.grid.spans.items(), self.scales, strict=True):
            low = np.floor(np.min(scale.origin + start) / self.year + 1e-9)
            high = np.ceil(np.max(scale.origin + stop) / self.year - 1e-9) - 1
            if low < span.start or high >= span.stop:
                notes.append(
                    f"Follow-up covers {name} {low:g} to {max(low, high):g}, and the rate table"
                    f" {span[0]} to {span[-1]}, so its nearest edge applies."
                )
        return notes


def positive(value: Any, option: str, meaning: str) -> float:
    """Check an option that multiplies or divides."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise SurvkitError(f"{option}={value!r:.40} must be a positive number: {meaning}.")
    return float(value)


def read_scale(scale: Any) -> float:
    """Check `scale=`."""
    return positive(scale, "scale", "the units of follow-up in a year, such as 365.25 for days")


def match_frame(
    grid: Grid, frame: ModelFrame, data: Any, rmap: Any, scale: float, env: Any
) -> tuple[ModelFrame, Population]:
    """Match a frame's rows, leaving out those that lack a variable of `rmap`."""
    plain = split_data(data)[0]
    table = frame.table if plain is None else Table(plain)
    if len(table) != len(frame.index):
        raise SurvkitError("With rmap=, choose the rows with subset=, and not in the formula.")
    values = _read_rmap(grid, rmap, Scope(table, env))
    known = ~np.any([each.missing() for each in values.values()], axis=0)[frame.used]
    if not known.any():
        raise SurvkitError("There are no rows left, since each lacks a variable of rmap=.")
    if not known.all():
        frame = frame.keeping(np.flatnonzero(known), "missing values")
    start = 0.0 if frame.response.entry is None else frame.response.entry
    return frame, _match(grid, values, frame.used, frame.index, scale, start)


def hazard_at(
    grid: Grid, data: Any, rmap: Any, time: Any, scale: Any, env: Any
) -> "pd.Series[float]":
    """Return the hazard of each row of a table at its own time."""
    scope, scale = Scope(Table(data), env), read_scale(scale)
    with np.errstate(all="ignore"):
        values = _read_rmap(grid, rmap, scope)
        times = as_numbers(_read(time, "time", scope), named("time"))
    index, hazard = scope.table.index, np.full(len(times), np.nan)
    if (invalid := np.isinf(times) | (times < 0)).any():
        raise SurvkitError(f"time= is negative or infinite in {name_rows(index[invalid])}.")
    lacking = np.any([np.isnan(times), *(each.missing() for each in values.values())], axis=0)
    if len(used := np.flatnonzero(~lacking)):
        times = times[used]
        population = _match(grid, values, used, index, scale, times)
        population.check_exits(times, index[used])
        hazard[used] = population.pieces(np.arange(len(used)), times, times)[1]
    return pd.Series(hazard, index, name="rate")


def named(name: str) -> Node:
    """Stand in for an expression, so that a message can name a variable."""
    return Name(Place(name, 0), name, written=name)


def _read(spec: Any, what: str, scope: Scope, levels: tuple[str, ...] = ()) -> Value:
    """Evaluate a column, an expression or values. One of the table's `levels` stands for itself."""
    if isinstance(spec, str):
        constant = spec in levels and spec not in scope.table and spec not in scope.env
        spec = String(Place(spec, 0), spec) if constant else option_node(spec, scope.table)
    return option_value(spec, what, scope)


def _read_rmap(grid: Grid, rmap: Any, scope: Scope) -> dict[str, Value]:
    names = [*grid.spans, *grid.levels]
    given = rmap if isinstance(rmap, Mapping) else {}
    for name in given:
        if name not in names:
            raise SurvkitError(
                f"rmap= names {name!r}, which the rate table does not have.{suggest(name, names)}"
                f" Its variables are {listing(names, 10)}."
            )
    if lacking := [repr(name) for name in names if name not in given]:
        raise SurvkitError(
            f"rmap= must be a dict that gives a column or an expression for {listing(lacking, 10)},"
            " since the rate table varies by that."
        )
    return {n: _read(given[n], f"rmap[{n!r}]", scope, grid.levels.get(n, ())) for n in names}


def _match(
    grid: Grid,
    values: Mapping[str, Value],
    used: Ints,
    index: "pd.Index[Any]",
    scale: float,
    start: Any,
) -> Population:
    """Place the `used` rows, whose follow-up begins at `start`."""
    stride, cell, scales = len(grid.rates), np.zeros(len(used), dtype=np.intp), list[Scale]()
    for name, levels in grid.levels.items():
        stride //= len(levels)
        cell += stride * _codes(values[name].take(used), name, levels)
    for name, span in grid.spans.items():
        stride //= len(span)
        value = values[name].take(used)
        if name == next(iter(grid.spans)):
            years = _ages(value, name, start / scale, index[used])
        else:
            years = _calendar_years(value, name, span)
        scales.append(Scale(Bands(np.array(span[1:], dtype=float) * scale), years * scale, stride))
    return Population(grid, scale, cell, scales)


def _codes(value: Value, name: str, levels: tuple[str, ...]) -> Ints:
    labels = as_labels(value, named(name))
    if unknown := [each for each in labels.found() if each not in levels]:
        raise SurvkitError(
            f"The rate table has no {name} {listing(list(map(repr, unknown)))}. Its levels are"
            f" {listing(levels, 10)}. Recode the variable in the data or in rmap=."
        )
    return labels.with_levels(levels).codes


def _ages(value: Value, name: str, start: Any, index: "pd.Index[Any]") -> Floats:
    remedy = 'From dates, write "(entry - birth) / 365.25".'
    if isinstance(value, Dates):
        raise SurvkitError(f"rmap[{name!r}] holds dates, but must be an age in years. {remedy}")
    ages = as_numbers(value, named(f"rmap[{name!r}]"))
    if (wrong := (ages + start < 0) | (ages > OLDEST)).any():
        raise SurvkitError(
            f"rmap[{name!r}] must be the age in years at time 0, but is {ages[wrong][0]:g} in"
            f" {name_rows(index[wrong][:1])}. Divide an age in days by 365.25. {remedy}"
        )
    return ages


def _calendar_years(value: Value, name: str, span: range) -> Floats:
    if isinstance(value, Dates):
        clock = value.moments().tz_localize(None).to_numpy()
        year = clock.astype("datetime64[Y]")
        begins, ends = year.astype(clock.dtype), (year + 1).astype(clock.dtype)
        years: Floats = 1970 + year.astype(float) + (clock - begins) / (ends - begins)
    else:
        years = as_numbers(value, named(f"rmap[{name!r}]"))
    if (wrong := (years < span.start - _FARTHEST) | (years > span.stop + _FARTHEST)).any():
        raise SurvkitError(
            f"rmap[{name!r}] has the value {years[wrong][0]:g}, but the rate table runs from"
            f" {span[0]} to {span[-1]}. Give the calendar year in full, such as 1987.5, or a date."
        )
    return years
