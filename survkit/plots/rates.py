"""Plots of rates by band, of life tables and of expected survival."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any, cast

import numpy as np

from survkit.errors import SurvkitError, check_flag, choose
from survkit.frame import Response
from survkit.nonparametric.rates.expected import ExpectedSurvival
from survkit.nonparametric.rates.life_table import SURVIVAL, LifeTable
from survkit.nonparametric.rates.person_years import RATE, SMR, PersonYears
from survkit.plots import canvas, styles
from survkit.plots.curves import MOST_CURVES, draw_traces, require_few
from survkit.plots.options import Options
from survkit.plots.traces import VIEWS, Trace
from survkit.prediction.curve_tables import Curves
from survkit.tables.names import Names
from survkit.tables.rates import term_names

_MARKERS, _MOST_TICKS, _NO_MARKS = "os^Dv<>P", 16, np.empty((0, 2))
_NEED_ROWS = ("at_risk", "risk_stats", "marks", "pvalue", "hazard_ratio", "median", "times")


def draw_rates(
    result: PersonYears,
    kind: str = "rate",
    *,
    against: Any = None,
    ax: Any = None,
    conf: bool = True,
    labels: Any = None,
    colors: Any = None,
    title: str | None = None,
) -> Any:
    """Draw the rates or SMRs along one term, with a series for each combination of the others."""
    if choose("kind", kind, ["rate", "smr"]) not in result.table:
        raise SurvkitError("The SMR needs a population's rates. Give pyears() a ratetable=.")
    table, names, conf = result.table, Names(labels), check_flag("conf", conf)
    terms = term_names(result, names)
    names.check()
    heading, ticks, places = "", ["All"], np.zeros(1, dtype=int)
    if terms:
        along = _horizontal(result, terms, against)
        (heading, cells), places = terms.pop(along), table[along].cat.codes.to_numpy()
        ticks = [cells[k] for k in np.unique(places, return_index=True)[1]]
    series = _series(result, terms)
    require_few(len(series), "Use fewer terms or bands.")
    colours = styles.colours_of(colors, list(series))
    values = table[SMR if kind == "smr" else RATE].to_numpy()
    ax, handles = canvas.axes(ax), []
    looks = zip(series.items(), cycle(canvas.palette()), cycle(_MARKERS))
    for k, ((name, rows), colour, marker) in enumerate(looks):
        x = places[rows] + (k - (len(series) - 1) / 2) * min(0.12, 0.6 / len(series))
        (y, low, high), colour = values[rows].T, colours.get(name, colour)
        style = {"color": colour, "marker": marker, "markersize": 4.5, "linestyle": "None"}
        handles += ax.plot(x, np.where(y > 0, y, np.nan), label=name, **style)
        if conf:  # the bar of a cell with no events runs off the foot of the axis
            ax.vlines(x, low, high, colour, linewidth=1, gid="bars")
    shown = values[values[:, 0] > 0, : 3 if conf else 1]
    if len(shown):
        ends = np.append(shown[np.isfinite(shown)], [1] * (kind == "smr"))
        ax.set(yscale="log", ylim=(ends.min() / 1.25, ends.max() * 1.25))
        canvas.plain_log_ticks(ax.yaxis, *ax.get_ylim())
    if kind == "smr":
        canvas.level_line(ax, 1)
    _name_bands(ax, ticks)
    if terms:
        canvas.legend(ax, handles, list(series), "upper left").set_bbox_to_anchor((1.01, 1))
    name = "Standardised mortality ratio" if kind == "smr" else f"Rate {result._per}"
    canvas.label(ax, heading, name, title)
    return ax


def _horizontal(result: PersonYears, terms: dict[str, Any], against: Any) -> str:
    """Choose a term by its name or heading, or else the first `tcut`, or else the first term."""
    if against is None:
        return next(iter(result._bands or terms))
    known = {heading: term for term, (heading, _) in terms.items()} | {t: t for t in terms}
    return known[choose("against", against, known)]


def _series(result: PersonYears, terms: dict[str, tuple[str, list[str]]]) -> dict[str, Any]:
    """Return the rows of each combination of these terms, by its name."""
    if not terms:
        return {"": slice(None)}
    codes = np.array([result.table[term].cat.codes for term in terms]).T
    _, firsts, series = np.unique(codes, axis=0, return_index=True, return_inverse=True)
    names = (", ".join(f"{name}: {cells[k]}" for name, cells in terms.values()) for k in firsts)
    return {name: series.ravel() == k for k, name in enumerate(names)}


def _name_bands(ax: Any, names: Sequence[str]) -> None:
    step = -(-len(names) // _MOST_TICKS)
    shown = [canvas.wrapped(each, 24) for each in names[::step]]
    crowded = len(shown) * (max(map(len, shown)) + 1) > 64
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(range(0, len(names), step), shown, **slant, **canvas.PLAIN)
    ax.set_xlim(-0.5, len(names) - 0.5)


@dataclass(frozen=True)
class _Lines:
    """All that a drawing asks of `Curves` when it has no risk table, medians or tests."""

    labels: tuple[str, ...]
    method: str
    _response: Response
    states: tuple[str, ...] = ()
    reverse: bool = False


def draw_life_table(
    result: LifeTable, kind: str = "survival", *, ax: Any = None, **given: Any
) -> Any:
    """Join the survival at the breaks with straight lines, or draw each interval's hazard."""
    view, traces = VIEWS[choose("kind", kind, ["survival", "failure", "hazard"])], []
    table = result.hazards if kind == "hazard" else result.table
    table = table[np.isfinite(table["right"])]
    if table.empty:
        raise SurvkitError("This life table has no interval with a finite end to draw.")
    for group, part in table.groupby("strata", observed=True):
        time = part[["left", "right"]].to_numpy().ravel()
        if kind == "hazard":
            y = part[["hazard", *SURVIVAL[1:]]].to_numpy().repeat(2, axis=0)
        else:
            surv = np.vstack([np.ones(3), part[SURVIVAL]])
            y = view.of(surv.repeat(2, axis=0)[1:-1])
        traces.append(Trace(str(group), "", time, y, True, _NO_MARKS))
    return _draw(traces, "Life table", result.frame.response, kind, ax, given, len(traces) <= 3)


def draw_expected(
    result: ExpectedSurvival, kind: str = "survival", *, ax: Any = None, **given: Any
) -> Any:
    """Draw expected survival up to the last of its times, finely enough to show its curvature."""
    view, times = (
        VIEWS[choose("kind", kind, ["survival", "failure", "cumhaz"])],
        result.table["time"],
    )
    labels = result._survival.groups.levels
    require_few(len(labels), f"Plot at most {MOST_CURVES}.")
    grid = np.union1d(np.linspace(0, times.max(), 61), times)
    y = view.of(result._survival(grid))[..., None] * [1, np.nan, np.nan]
    traces = [Trace(name, "", grid, y[k], True, _NO_MARKS) for k, name in enumerate(labels)]
    return _draw(traces, "Expected", Response("right", grid, grid), kind, ax, given, False)


def _draw(
    traces: list[Trace], method: str, response: Response, kind: str, ax: Any, given: Any, conf: bool
) -> Any:
    """Draw as survival curves are drawn, so that the two kinds overlay each other."""
    require_few(len(traces), f"Plot at most {MOST_CURVES}.")
    for name in _NEED_ROWS:
        if given.get(name, False) is not False:
            raise SurvkitError(f"This plot has no option {name!r}. The curves of survfit() have.")
    options = Options.read(ax, given)
    options = options if options.conf is not None else replace(options, conf=conf)
    lines = _Lines(tuple(trace.group for trace in traces), method, response)
    return draw_traces(cast(Curves, lines), traces, VIEWS[kind], options)
