"""A chart of what is known about each row's event time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from survkit.arrays import Floats, Ints
from survkit.errors import SurvkitError, choose
from survkit.formula.values import Factor
from survkit.frame import Response, Surv
from survkit.frame.response import missing_rows
from survkit.plots import canvas, styles
from survkit.plots.scales import Scales
from survkit.prediction.curve_tables import Curves

MOST_ROWS = 400
_MOST_GROUPS = 20


def draw_intervals(
    response: Response, ax: Any, groups: Factor | None = None, scales: Scales | None = None
) -> Any:
    """Draw a line for each row, by group and time. Of very many, an even selection is drawn."""
    scales = scales or Scales.read(None, None, None)
    total = len(response.left)
    codes = np.zeros(total, dtype=np.intp) if groups is None else groups.codes
    members = _selected_rows(response, codes)[::-1]  # the first group goes on top
    sizes = np.array([len(each) for each in members])
    # Between two groups there is room for a name.
    gap = np.ceil(sizes.sum() * 0.07) * (groups is not None)
    rows = np.arange(1, sizes.sum() + 1) + gap * np.arange(len(sizes)).repeat(sizes)
    ax = canvas.axes(ax, height=4.8)
    _draw_rows(ax, response.take(np.concatenate(members)), rows, scales.unit)
    if groups is not None:
        _name_groups(ax, groups.levels[::-1], rows[sizes.cumsum() - 1], gap)
    shown = "Rows" if len(rows) == total else f"{len(rows)} of the {total:,} rows"
    canvas.label(ax, scales.time_label(response.time_label), f"{shown}, in order of time")
    scales.apply(ax)
    return ax


def _selected_rows(response: Response, codes: Ints) -> list[Ints]:
    """Return each group's rows in order of time, or the same share of each, evenly spread."""
    time = np.where(response.event, response.right, response.left)
    order, share = np.lexsort((response.left, time, codes)), min(MOST_ROWS / len(codes), 1)
    return [
        rows[np.linspace(0, len(rows) - 1, max(round(share * len(rows)), 1)).astype(int)]
        for rows in np.split(order, np.bincount(codes).cumsum()[:-1])
    ]


def _draw_rows(ax: Any, response: Response, rows: Floats, unit: float) -> None:
    left, right = response.left / unit, response.right / unit
    origin = min(0.0, left[np.isfinite(left)].min(initial=0), right.min())
    entry = np.full(len(rows), origin) if response.entry is None else response.entry / unit
    size, known = float(np.clip(260 / rows[-1], 0.7, 5)), np.maximum(left, entry)
    first, second = canvas.colour(0), canvas.colour(1)
    free = ax.hlines(rows, entry, known, canvas.ink(0.25), linewidth=size * 0.5)
    drawn = {"free of the event": free}
    if (within := response.event & (left < right)).any():
        ends = rows[within], known[within], right[within]
        drawn["event in this interval"] = ax.hlines(*ends, first, linewidth=size * 0.7)
    marks = {"event": (left == right, "o", first), "censored": (~response.event, ">", second)}
    for name, (chosen, marker, colour) in marks.items():
        if chosen.any():
            style = {"color": colour, "markersize": 1.2 + size * 0.8, "markeredgewidth": 0}
            drawn[name] = ax.plot(left[chosen], rows[chosen], marker, **style)[0]
    canvas.legend(ax, list(drawn.values()), list(drawn), "lower right")


def _name_groups(ax: Any, names: Sequence[str], tops: Floats, gap: float) -> None:
    for name, top in zip(names, tops, strict=True):
        style = {"fontsize": "small", "fontweight": "bold", "va": "center", "gid": "group"}
        place = {"transform": ax.get_yaxis_transform()}
        ax.text(0.01, top + (gap + 1) / 2, " ".join(name.split()), **place, **style, **canvas.PLAIN)
    ax.set(yticks=[], ylim=(-gap / 2, tops[-1] + gap + 1))


def draw_group_intervals(
    curves: Curves,
    *,
    ax: Any = None,
    labels: Any = None,
    xlim: Any = None,
    xscale: Any = None,
    xticks: Any = None,
) -> Any:
    """Draw the rows behind some curves, group by group."""
    scales, groups = Scales.read(xscale, xlim, xticks), curves.groups
    names = styles.labels_of(labels, curves.labels)
    if groups is None or (curves.labels == ("all",) and not names):
        return draw_intervals(curves.frame.response, ax, None, scales)
    if len(curves) > _MOST_GROUPS:
        raise SurvkitError(f"This plot has room for {_MOST_GROUPS} groups. Select some curves.")
    named = Factor(groups.codes, tuple(names.get(name, name) for name in curves.labels))
    return draw_intervals(curves.frame.response, ax, named, scales)


def draw_surv(times: Surv, kind: str = "intervals", *, ax: Any = None) -> Any:
    """Draw the rows of a response that have no missing value."""
    choose("kind", kind, ["intervals"])
    response = times.response
    return draw_intervals(response.take(np.flatnonzero(~missing_rows(response))), ax)
