"""Forest plots: a table's rows, with the estimates drawn between the counts and the numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from survkit.arrays import Floats
from survkit.effects.pooling import Pooled
from survkit.effects.subgroup_analysis import Subgroups
from survkit.errors import choose
from survkit.estimation.fit import Fit
from survkit.plots import canvas, forest_marks, forest_text
from survkit.plots.effects import draw_terms
from survkit.tables import model_layout, models
from survkit.tables.building import table
from survkit.tables.layout import Layout
from survkit.tables.names import Names
from survkit.tables.result import Table

_LEADING, _AXES_WIDTH = 1.65, 17  # in ems


def draw_forest(
    fit: Fit | Pooled,
    kind: str = "forest",
    *,
    ax: Any = None,
    term: Any = None,
    level: float = 0.95,
    labels: Mapping[str, str] | None = None,
    xlim: Any = None,
) -> Any:
    """Draw the rows of a model's table, or those of some terms or coefficients."""
    choose("kind", kind, ["forest"])
    names = Names(labels)
    parts = models.tabulate({"": fit}, names, level, univariable=False)
    names.check()
    if (
        term is None
        and isinstance(fit, Fit)
        and len(parts) == 1
        and parts[0].equation == "main"
        and parts[0].records["curve"].all()
    ):
        return draw_terms(fit, None, ax, level)  # splines have no one estimate to mark
    if term is not None:
        parts = _chosen(parts, [term] if isinstance(term, str) else term)
    if not all(part.is_ratio for part in parts):
        parts = [_as_logs(part) if part.is_ratio else part for part in parts]
    return _draw(model_layout.lay_out(parts, names, level), ax, xlim)


def draw_table(result: Table, kind: str = "forest", *, ax: Any = None, xlim: Any = None) -> Any:
    """Draw a table's rows."""
    choose("kind", kind, ["forest"])
    return _draw(result._layout, ax, xlim)


def draw_subgroups(
    result: Subgroups,
    kind: str = "forest",
    *,
    ax: Any = None,
    labels: Mapping[str, str] | None = None,
    xlim: Any = None,
) -> Any:
    """Draw the effect in each subgroup, with a dashed line at the overall effect."""
    return draw_table(table(result, labels=labels), kind, ax=ax, xlim=xlim)


def _as_logs(part: models.Tabulated) -> models.Tabulated:
    """Put the odds ratios of cure on the axis of a main equation that has no ratios."""
    logs = {name: np.log(part.records[name]) for name in models.ESTIMATES[:3]}
    records = part.records.assign(**logs)
    return replace(part, records=records, effect=f"log {part.effect}", is_ratio=False)


def _chosen(parts: list[models.Tabulated], wanted: Sequence[str]) -> list[models.Tabulated]:
    """Keep the rows of these terms or coefficients, with the reference rows that they need."""
    kept, known = [], dict[str, None]()
    for part in parts:
        records = part.records
        prefix = "cure:" * (part.equation == "cure")
        own = [
            {r["term"], prefix + r["term"], r["variable"], *r["coefficients"]}
            for r in records.to_dict("records")
        ]
        known |= dict.fromkeys(name for each in own for name in sorted(each))
        named = np.array([not each.isdisjoint(wanted) for each in own])
        named |= records["reference"] & records["term"].isin(records["term"][named])
        kept += [replace(part, records=records[named])] * bool(named.any())
    for name in wanted:
        choose("term", name, known)
    return kept


def _draw(layout: Layout, ax: Any, xlim: Any) -> Any:
    from matplotlib.font_manager import FontProperties

    marks, lines = forest_marks.marks_of(layout), forest_text.lines_of(layout)
    left, right = forest_text.columns_of(layout, lines)
    margins = [forest_text.extent(left), forest_text.extent(right)]
    depth, name = lines[-1].top + lines[-1].height, forest_marks.axis_name(layout, marks)
    title = canvas.wrapped(layout.title, 70, lines=None)
    headings = 1.25 * max(each.heading.count("\n") + 1 for each in [*left, *right]) + 0.8
    header, footer = headings + 1.6 * len(title.splitlines()), 4.2 + 1.3 * name.count("\n")
    ems = np.array([sum(margins) + _AXES_WIDTH + 1, depth * _LEADING + header + footer + 1])
    size, own = FontProperties(size="small").get_size_in_points(), ax is None
    ax = canvas.axes(ax, *(ems * size / 72))
    if not own:
        size = _make_room(ax, size, ems, margins, header, footer)
    ax.set_ylim(depth, 0)
    forest_text.write(ax, layout, lines, left, right, size)
    forest_text.shade(ax, layout, lines, np.array(margins) * size / 72)
    forest_marks.draw_marks(ax, marks, lines, xlim, size)
    ax.set_xlabel(name, fontsize=size, **canvas.PLAIN)
    if title:
        corner = (-margins[0] * size, headings * size)
        look = {"fontsize": 1.1 * size, "weight": "bold", "va": "bottom", **canvas.PLAIN}
        ax.annotate(title, (0, 1), corner, "axes fraction", "offset points", **look)
    return ax


def _make_room(
    ax: Any, size: float, ems: Floats, margins: list[float], header: float, footer: float
) -> float:
    """Return a font size that fits the caller's Axes, and move them in if no layout engine will."""
    figure, spec = ax.figure, ax.get_subplotspec()
    box = ax.get_position()
    alone = spec is not None and spec.get_geometry()[:2] == (1, 1)
    x, y, width, height = (0.01, 0.01, 0.98, 0.98) if alone else box.bounds
    points = np.array(figure.bbox.size) * 72 / figure.dpi
    needed = ems - [_AXES_WIDTH / 2, 0.2 * (ems[1] - header - footer)]
    size = float(min(size, *(points * [width, height] / needed)))
    if figure.canvas.figure.get_layout_engine() is None:
        (before, after), (below, above) = (
            np.array([margins, [footer, header]]) * size / points[:, None]
        )
        ax.set_position([x + before, y + below, width - before - after, height - below - above])
    return size
