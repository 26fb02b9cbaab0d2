"""The text of a forest plot: its lines, the columns at each side of the Axes, and the shading."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from survkit.arrays import Floats
from survkit.errors import SurvkitError
from survkit.plots import canvas
from survkit.tables.layout import Layout

_MOST_LINES = 200
_GAP, _INDENT = 1.2, 1.0  # in ems, between columns and before a level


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


def lines_of(layout: Layout) -> list[Line]:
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
            label = "" if place else canvas.wrapped(row.label, 32, lines=None)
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


def _column(heading: str, cells: list[str]) -> Text:
    heading = canvas.wrapped(heading, max(*map(len, cells), 12) + 3, lines=None)
    return Text(heading, cells, max(_width(heading, True), *map(_width, set(cells))))


def _columns(layout: Layout, lines: list[Line], side: str) -> Iterator[Text]:
    """Yield the "counts" or the "results". Models have the same columns, in the same order."""
    for by_panel in zip(*(getattr(each, side).items() for each in layout.panels), strict=True):
        headings = list(dict.fromkeys(heading for heading, _ in by_panel))
        if len(headings) > 1 and side == "results":
            headings = ["Estimate" + headings[0][headings[0].rfind(" (") :]]
        cells = [by_panel[line.panel][1][line.row] for line in lines]
        if side == "counts" and all(each == by_panel[0] for each in by_panel):
            leads = np.diff([line.row for line in lines], prepend=-1) > 0
            cells = np.where(leads, cells, "").tolist()
        yield _column(" or ".join(headings), cells)


def columns_of(layout: Layout, lines: list[Line]) -> tuple[list[Text], list[Text]]:
    """Return the columns to the left of the Axes, and those to the right."""
    rows = [layout.rows[line.row] for line in lines]
    widths = [
        _width(line.label, row.heading) + _INDENT * row.indented
        for line, row in zip(lines, rows, strict=True)
    ]
    stub = canvas.wrapped(layout.stub, 32, lines=None)
    left = [Text(stub, [line.label for line in lines], max(_width(stub, True), *widths))]
    if len(layout.panels) > 1:
        names = [layout.panels[line.panel].name * line.named for line in lines]
        left.append(_column("Model", [canvas.wrapped(name, 60) for name in names]))
    return [*left, *_columns(layout, lines, "counts")], [*_columns(layout, lines, "results")]


def extent(columns: list[Text]) -> float:
    """Return the width of some columns, in ems."""
    return sum(each.width + _GAP for each in columns)


def write(
    ax: Any, layout: Layout, lines: list[Line], left: list[Text], right: list[Text], size: float
) -> None:
    """Anchor each column to a side of the Axes, so that it keeps its place if they are resized."""
    style = {
        "textcoords": "offset points",
        "fontsize": size,
        "annotation_clip": False,
        **canvas.PLAIN,
    }
    edges = [-extent(left[k:]) for k in range(len(left))]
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


def shade(ax: Any, layout: Layout, lines: list[Line], margins: Floats) -> None:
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
