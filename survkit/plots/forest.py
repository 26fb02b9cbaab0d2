"""Forest plots: a table's rows, with the estimates drawn between the counts and the numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from survkit.arrays import Floats
from survkit.effects.pooling import Pooled
from survkit.effects.subgroup_analysis import Subgroups
from survkit.errors import SurvkitError, choose
from survkit.estimation.fit import Fit
from survkit.frame.arguments import as_vector
from survkit.plots import canvas
from survkit.plots.effects import draw_terms
from survkit.tables import model_layout, models
from survkit.tables.building import table
from survkit.tables.layout import Layout, Marks
from survkit.tables.names import Names
from survkit.tables.result import Table

_MARKERS = "so^vD<>p"
_MOST_LINES = 200
# In ems: the gap between columns, the indent of a level, a line of text, and the least Axes.
_GAP, _INDENT, _LEADING, _AXES_WIDTH = 1.2, 1.0, 1.65, 17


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
        and parts[0].records["curve"].all()
    ):
        return draw_terms(fit, None, ax, level)  # splines have no one estimate to mark
    if term is not None:
        parts = _chosen(parts, [term] if isinstance(term, str) else term)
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


def _chosen(parts: list[models.Tabulated], wanted: Sequence[str]) -> list[models.Tabulated]:
    """Keep the rows of these terms or coefficients, with the reference rows that they need."""
    kept, known = [], dict[str, None]()
    for part in parts:
        records = part.records
        own = [{r["term"], r["variable"], *r["coefficients"]} for r in records.to_dict("records")]
        known |= dict.fromkeys(name for each in own for name in sorted(each))
        named = np.array([not each.isdisjoint(wanted) for each in own])
        named |= records["reference"] & records["term"].isin(records["term"][named])
        kept += [replace(part, records=records[named])] * bool(named.any())
    for name in wanted:
        choose("term", name, known)
    return kept


@dataclass(frozen=True)
class Line:
    """One line of the figure: a row of the table, for one of its models."""

    row: int
    panel: int
    label: str
    top: float
    height: float
    named: bool  # whether it belongs to one model, and not to all

    @property
    def middle(self) -> float:
        return self.top + self.height / 2


def _lines(layout: Layout) -> list[Line]:
    """Give a row a line for each model that has something to show in it."""
    lines, top = [], 0.0
    for k, row in enumerate(layout.rows):
        filled = [
            j
            for j, panel in enumerate(layout.panels)
            if any(cells[k] for cells in panel.results.values())
        ]
        shown = {
            tuple(cells[k] for cells in (*panel.counts.values(), *panel.results.values()))
            for panel in layout.panels
        }
        common = not filled or (len(shown) == 1 and "Reference" in shown.pop())
        for place, j in enumerate([0] if common else filled):
            label = "" if place else canvas.wrapped(row.label, 32)
            lines.append(Line(k, j, label, top, 1 + 0.72 * label.count("\n"), not common))
            top += lines[-1].height
    if len(lines) > _MOST_LINES:
        raise SurvkitError(
            f"A forest plot of {len(lines):,} lines could not be read. Choose some with term=."
        )
    return lines


@dataclass(frozen=True)
class Text:
    """A column of the figure: its heading, its text on each line, and its width in ems."""

    heading: str
    cells: Sequence[str]
    width: float


def _width(text: str, bold: bool = False) -> float:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(size=10, weight="bold" if bold else "normal")
    measure = text_to_path.get_text_width_height_descent
    return max((float(measure(each, font, False)[0]) / 10 for each in text.splitlines()), default=0)


def _columns(layout: Layout, lines: list[Line], side: str) -> list[Text]:
    """Return the "counts" or the "results". Models have the same columns, in the same order."""
    by_panel = [list(getattr(panel, side).items()) for panel in layout.panels]
    columns = []
    for k in range(len(by_panel[0])):
        headings = {each[k][0] for each in by_panel}
        heading = by_panel[0][k][0]
        if len(headings) > 1:
            heading = "Estimate" + heading[heading.rfind(" (") :] if side == "results" else "N"
        cells = [by_panel[line.panel][k][1][line.row] for line in lines]
        if side == "counts" and all(each[k] == by_panel[0][k] for each in by_panel):
            cells = [cell * bool(line.label) for cell, line in zip(cells, lines, strict=True)]
        heading = canvas.wrapped(heading, max(*map(len, cells), 12) + 3)
        columns.append(Text(heading, cells, max(_width(heading, True), *map(_width, set(cells)))))
    return columns


def _model_column(layout: Layout, lines: list[Line]) -> Text:
    cells = [
        canvas.wrapped(layout.panels[line.panel].name, 60) if line.named else "" for line in lines
    ]
    return Text("Model", cells, max(_width("Model", True), *map(_width, set(cells))))


def _draw(layout: Layout, ax: Any, xlim: Any) -> Any:
    from matplotlib.font_manager import FontProperties

    marks = [panel.marks for panel in layout.panels if panel.marks is not None]
    if len(marks) < len(layout.panels):
        raise SurvkitError(
            "This table has no effects for a forest plot. Plot the curves themselves."
        )
    if len({each.is_ratio for each in marks}) > 1:
        raise SurvkitError("Ratios and differences cannot share an axis. Plot each model alone.")
    lines = _lines(layout)
    widths = [
        _width(line.label, row.heading) + _INDENT * row.indented
        for line in lines
        for row in [layout.rows[line.row]]
    ]
    labels = Text(
        layout.stub, [line.label for line in lines], max(_width(layout.stub, True), *widths)
    )
    left, right = [labels, *_columns(layout, lines, "counts")], _columns(layout, lines, "results")
    if len(marks) > 1:
        left.insert(1, _model_column(layout, lines))
    margins = [sum(column.width + _GAP for column in side) for side in (left, right)]
    depth = lines[-1].top + lines[-1].height
    header = 1.25 * max(each.heading.count("\n") + 1 for each in [*left, *right]) + 0.8
    footer = 4.2 + 1.3 * _axis_name(layout, marks).count("\n")
    ems = np.array([sum(margins) + _AXES_WIDTH + 1, depth * _LEADING + header + footer + 1])
    size, own = FontProperties(size="small").get_size_in_points(), ax is None
    ax = canvas.axes(ax, *(ems * size / 72))
    if not own:
        size = _make_room(ax, size, ems, margins, header, footer)
    ax.set_ylim(depth, 0)
    _write(ax, layout, lines, left, right, size)
    _shade(ax, layout, lines, np.array(margins) * size / 72)
    _draw_marks(ax, marks, lines, xlim, size)
    ax.set_xlabel(_axis_name(layout, marks), fontsize=size, **canvas.PLAIN)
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


def _write(
    ax: Any, layout: Layout, lines: list[Line], left: list[Text], right: list[Text], size: float
) -> None:
    """Anchor each column to a side of the Axes, so that it keeps its place if they are resized."""
    style = {
        "textcoords": "offset points",
        "fontsize": size,
        "annotation_clip": False,
        **canvas.PLAIN,
    }
    edges = [-sum(each.width + _GAP for each in left[k:]) for k in range(len(left))]
    places = [(0, edges[0], "left")]
    places += [
        (0, edge + each.width, "right") for edge, each in zip(edges[1:], left[1:], strict=True)
    ]
    places += [(1, edge, "right") for edge in np.cumsum([each.width + _GAP for each in right])]
    for column, (side, shift, align) in zip([*left, *right], places, strict=True):
        offset = (shift * size, 0.35 * size)
        ax.annotate(
            column.heading,
            (side, 1),
            offset,
            "axes fraction",
            ha=align,
            va="bottom",
            weight="bold",
            **style,
        )
        for line, cell in zip(lines, column.cells, strict=True):
            row, is_label = layout.rows[line.row], column is left[0]
            if cell:
                ax.annotate(
                    cell,
                    (side, line.middle),
                    ((shift + _INDENT * (is_label and row.indented)) * size, 0),
                    ("axes fraction", "data"),
                    ha=align,
                    va="center_baseline" if "\n" not in cell else "center",
                    weight="bold" if is_label and row.heading else "normal",
                    **style,
                )


def _shade(ax: Any, layout: Layout, lines: list[Line], margins: Floats) -> None:
    """Shade every other variable, across the text too, to lead the eye along a line."""
    from matplotlib.patches import Rectangle
    from matplotlib.transforms import ScaledTranslation, blended_transform_factory

    def beside(side: int) -> Any:
        inches = ax.figure.dpi_scale_trans + ScaledTranslation(side, 0, ax.transAxes)
        return blended_transform_factory(inches, ax.transData)

    groups = np.cumsum([not row.indented for row in layout.rows])
    pieces = [
        (beside(0), -margins[0] - 0.03),
        (ax.get_yaxis_transform(), 1),
        (beside(1), margins[1] + 0.03),
    ]
    style: dict[str, Any] = {
        "color": canvas.ink(0.06),
        "linewidth": 0,
        "antialiased": False,
        "zorder": 0,
    }
    for line in lines:
        for transform, width in pieces if groups[line.row] % 2 else ():
            band = Rectangle((0, line.top), width, line.height, transform=transform, **style)
            ax.add_artist(band).set(clip_on=False, in_layout=False)


def _draw_marks(ax: Any, marks: list[Marks], lines: list[Line], xlim: Any, size: float) -> None:
    first = marks[0]
    values = np.array([marks[line.panel].values[line.row] for line in lines])
    y, panel = np.array([(line.middle, line.panel) for line in lines]).T
    low, high = _limits(values, first, xlim)
    colours = canvas.palette() if len(marks) > 1 else canvas.palette()[:1]
    for k in range(len(marks)):
        colour, marker = colours[k % len(colours)], _MARKERS[k % len(_MARKERS)]
        style = {"color": colour, "markersize": 0.6 * size, "linestyle": "none"}
        own, bounded = panel == k, np.isfinite(values[:, 1]) & (values[:, 1] < values[:, 2])
        ends = values[own & bounded, 1:].clip(low, high)
        ax.hlines(y[own & bounded], *ends.T, colour, linewidth=1.2, gid="limits")
        ax.plot(values[own & bounded, 0], y[own & bounded], marker=marker, gid="estimate", **style)
        hollow = {"markerfacecolor": canvas.ink(0), "gid": "reference"}
        ax.plot(values[own & ~bounded, 0], y[own & ~bounded], marker=marker, **style, **hollow)
        for end, beyond, arrow in (
            (low, values[:, 1] < low, "<"),
            (high, values[:, 2] > high, ">"),
        ):
            if (cut := own & beyond).any():
                ax.plot(np.full(cut.sum(), end), y[cut], marker=arrow, clip_on=False, **style)
    if first.null is not None:
        ax.axvline(first.null, color=canvas.ink(0.6), linewidth=0.8, zorder=1)
    if first.overall:
        ax.axvline(values[0, 0], color=canvas.ink(0.6), linewidth=0.8, linestyle="--", zorder=1)
        ax.plot(values[0, 0], y[0], "D", color=colours[0], markersize=0.85 * size)
    ax.set(xscale="log" if first.is_ratio else "linear", xlim=(low, high), yticks=[])
    if first.is_ratio:
        canvas.plain_log_ticks(ax.xaxis, low, high)
    else:
        ax.locator_params(axis="x", nbins=4)
    ax.grid(False)
    ax.patch.set_visible(False)
    ax.spines[["left", "top", "right"]].set_visible(False)
    ax.tick_params(axis="x", labelsize=size)


def _axis_name(layout: Layout, marks: list[Marks]) -> str:
    if len({each.name for each in marks}) == 1:
        return marks[0].name
    effects = (each.name.rpartition(" (")[0].lower() for each in marks)
    return "\n".join(f"{p.name}: {each}" for p, each in zip(layout.panels, effects, strict=True))


def _limits(values: Floats, marks: Marks, xlim: Any) -> tuple[float, float]:
    """Show every estimate, but let no one wide interval squeeze the others: it gets an arrow."""
    if xlim is not None:
        ends = as_vector(xlim, "xlim")
        if len(ends) != 2 or not (0 if marks.is_ratio else -np.inf) < ends[0] < ends[1] < np.inf:
            raise SurvkitError(
                "xlim= must be two increasing numbers, which for ratios are positive."
            )
        return ends[0], ends[1]
    working = np.log(values) if marks.is_ratio else values
    null = [] if marks.null is None else [0.0]
    estimates = np.append(working[:, 0][np.isfinite(working[:, 0])], null)
    every = np.append(working[np.isfinite(working)], null)
    if not np.isfinite(working[:, 1]).any() and not np.ptp(every if len(every) else 0):
        raise SurvkitError("There is no estimate to plot. For a spline, plot its contrast().")
    widths = working[:, 2] - working[:, 1]
    reach = 2 * np.median(widths[widths > 0]) if (widths > 0).any() else 0
    ends = np.clip([every.min(), every.max()], estimates.min() - reach, estimates.max() + reach)
    ends += np.array([-0.06, 0.06]) * np.ptp(ends)
    low, high = np.exp(ends) if marks.is_ratio else ends
    return low, high
