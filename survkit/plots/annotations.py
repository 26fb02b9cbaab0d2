"""What a plot of curves says in words: its legend, its notes and its risk table.

They are arranged whenever the figure is measured or drawn, so they follow its size, its ticks and
its limits. This module needs matplotlib, so import it only to draw.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.transforms import Bbox

from survkit.arrays import Floats
from survkit.plots import canvas
from survkit.plots.placement import Obstacles, RoomMaker, cell_size
from survkit.plots.risk_counts import RiskCounts
from survkit.plots.risk_table import Row, risk_table
from survkit.plots.typesetting import Block, Font

_SIDE_SHARE = 0.42  # of the width, that a legend may take up beside the Axes
_DECORATIONS = (6.0, 5.0)  # roughly what ticks and axis labels take from a cell, in font sizes


@dataclass(frozen=True)
class Name:
    """A group's name. If it has one curve, that takes on any name that a later legend gives it."""

    text: str
    curve: Any = None


@dataclass(frozen=True)
class Entry:
    """A curve on the Axes, with what later overlays need to know of it."""

    line: Any
    group: str
    name: str  # the group's label, or nothing if it needs none
    state: str
    hue: str  # curves with the same hue share a colour
    dashes: Any
    method: str
    label: str | None


@dataclass(frozen=True)
class Tally:
    """One call's rows of the risk table, at the ticks or else at `times`."""

    counts: RiskCounts
    names: Sequence[Name]
    times: Floats | None


class Annotations(Artist):
    """The legend's place, the notes and the risk table of one Axes.

    Attributes
    ----------
    renamed : dict
        The labels that were given to groups and causes.
    notes : list
        Each line of the notes, as pieces of text and names.
    unit : float
        The `xscale` of the curves.
    axis_labels : tuple of str
        As the last plot set them; any that now differ are the user's.
    """

    zorder = 4  # before the legend, which this moves

    def __init__(self) -> None:
        super().__init__()
        self.set_clip_on(False)
        self.entries: list[Entry] = []
        self.tallies: list[Tally] = []
        self.notes: list[Sequence[str | Name]] = []
        self.renamed: dict[str, str] = {}
        self.unit = 1.0
        self.axis_labels = ("", "")
        self._font = Font()
        self._legend: Any = None
        self._legend_place: Any = None
        self._legend_hidden = False
        self._label_height = 0.5
        self._artists: list[Any] = []

    @classmethod
    def on(cls, ax: Any) -> "Annotations":
        """Return those of an Axes, which are added to it on first use."""
        found = next((each for each in ax.artists if isinstance(each, cls)), None)
        if found is None:
            ax.add_artist(found := cls())
            if isinstance(ax.get_axes_locator(), RoomMaker | None):
                ax.set_axes_locator(RoomMaker(ax, found.extent_outside))
        found.entries = [entry for entry in found.entries if entry.line.axes is ax]
        return found

    def set_legend(self, handles: Sequence[Any], names: Sequence[str]) -> None:
        """Add a legend, and keep it clear of the curves until the user moves or replaces it."""
        self._legend = canvas.legend(self.axes, handles, names, "upper right", movable=True)
        self._legend_place, self._legend_hidden = self._legend._loc, False

    def draw(self, renderer: Any) -> None:
        """Arrange everything, and draw all but the legend."""
        if self.get_visible():
            self._arrange(renderer)
            for artist in self._artists:
                artist.draw(renderer)
        self.stale = False

    def get_children(self) -> list[Any]:
        """Return the texts and samples, arranged for the Axes as they now are."""
        if self.axes is not None:
            self.get_window_extent()
        return list(self._artists)

    def get_window_extent(self, renderer: Any = None) -> Bbox:
        """Return the pixels that the Axes and these annotations cover."""
        ax: Any = self.axes
        boxes = self._arrange(renderer or ax.figure._get_renderer())
        return Bbox.union([ax.bbox, *boxes])

    def extent_outside(self, renderer: Any) -> Bbox | None:
        """Return the same, or None if nothing needs room outside the Axes."""
        ax: Any = self.axes
        if ax is None or self not in ax.artists or not self.get_visible():
            return None
        extent = self.get_window_extent(renderer)
        if np.allclose(extent.extents, ax.bbox.extents):
            return None
        return Bbox.union([extent, ax.xaxis.get_tightbbox(renderer) or extent])

    def _arrange(self, renderer: Any) -> list[Bbox]:
        """Place the table, then the legend, then the notes, and return the pixels of each."""
        ax: Any = self.axes
        font = replace(self._font, renderer=renderer)
        point, gap = font.point, 0.6 * font.size * font.point
        cell = np.array(cell_size(ax, point))
        floor = min(ax.bbox.y0, (ax.xaxis.get_tightbbox(renderer) or ax.bbox).y0)
        self._artists, boxes = [], list[Bbox]()

        def put(block: Block, x: float, y: float) -> None:
            boxes.append(block.placed(ax.figure, x, y, point))
            self._artists += block.artists

        def next_line() -> float:
            return float(min([floor, *(box.y0 for box in boxes)]) - gap)

        table = self._table(cell, font)
        if table.artists:
            put(table, ax.bbox.x0, floor - gap / 3)
        # Whether a box goes inside must not depend on the layout, which in turn depends on that.
        inside = cell - np.multiply(_DECORATIONS, font.size) - (0, table.height)
        inside[0] = min(inside[0], cell[0] + table.left - 1.5 * font.size)
        if ax.figure.figure.get_layout_engine() is None:
            inside = np.minimum(inside, 0.77 * cell)
        space = _Space(Obstacles.of(ax), inside.clip(1) * point, ax.bbox, gap)

        for other in (*ax.texts, *ax.child_axes):
            if other.get_visible() and (box := other.get_tightbbox(renderer)) is not None:
                space.reserve(box)
        self._lower_long_label(renderer)

        legend = ax.get_legend()
        if legend is not None and self._is_movable(legend):
            if box := self._place_legend(space, cell * point, next_line(), renderer):
                boxes.append(box)
        elif legend is not None and legend.get_visible():
            space.reserve(legend.get_window_extent(renderer))
        if self.notes:
            notes = self._notes(cell[0] - _DECORATIONS[0] * font.size, font)
            box = space.claim(np.array([notes.right, notes.height]) * point)
            put(
                notes,
                *((box.x0, box.y1) if box else (ax.bbox.x0 + table.left * point, next_line())),
            )
        return boxes

    def _lower_long_label(self, renderer: Any) -> None:
        """Keep the vertical axis' label from rising above Axes that the table has left short."""
        ax: Any = self.axes
        label = ax.yaxis.label
        if self.tallies and label.get_position()[1] == self._label_height:
            length = label.get_window_extent(renderer).height / ax.bbox.height
            self._label_height = min(0.5, 1.02 - length / 2)
            label.set_y(self._label_height)

    def _is_movable(self, legend: Any) -> bool:
        # A legend has no getter for its place.
        untouched = legend is self._legend and legend._loc == self._legend_place
        shown = legend.get_visible() or self._legend_hidden
        return bool(untouched and shown and legend.get_bbox_to_anchor() is legend.axes.bbox)

    def _place_legend(
        self, space: "_Space", cell: Floats, top: float, renderer: Any
    ) -> Bbox | None:
        """Put it inside; or failing that, leave the naming to the table; or beside; or below."""
        legend, frame = self._legend, space.frame
        size = legend.get_window_extent(renderer).size
        box = space.claim(size)
        keyed = [name.curve for tally in self.tallies for name in tally.names]
        self._legend_hidden = box is None and all(entry.line in keyed for entry in self.entries)
        self._legend_hidden &= bool(self.entries)
        legend.set_visible(not self._legend_hidden)
        if self._legend_hidden:
            return None
        if box is None:
            beside = size[0] <= _SIDE_SHARE * cell[0] and size[1] <= space.expected[1]
            corner = (frame.x1 + space.gap, frame.y1) if beside else (frame.x0, top)
            box = Bbox.from_bounds(corner[0], corner[1] - size[1], *size)
            if not beside:  # it may reach under the labels of the vertical axis
                box = box.translated(-max(size[0] - space.expected[0], 0), 0)
        self._legend_place = tuple(map(float, np.subtract(box.min, frame.min) / frame.size))
        legend.set_loc(self._legend_place)
        return box

    def _table(self, cell: Floats, font: Font) -> Block:
        ax: Any = self.axes
        if not self.tallies:
            return Block()
        fixed = [tally.times for tally in self.tallies if tally.times is not None]
        ticks = np.unique(fixed[-1] if fixed else np.asarray(ax.get_xticks(), dtype=float))
        across = (ax.get_xaxis_transform() - ax.transAxes).transform(np.c_[ticks, 0 * ticks])[:, 0]
        shown = abs(across - 0.5) <= 0.5 + 1e-9
        if not shown.any():
            return Block()
        sections: dict[str, list[Row]] = {}
        rows = sum(len(tally.names) for tally in self.tallies)
        lone = rows == 1 and len({entry.name for entry in self.entries}) <= 1
        for tally in self.tallies:
            for heading, counts in tally.counts.at(ticks[shown]).items():
                sections.setdefault(heading, []).extend(
                    Row(
                        text := self._read(name) or "All" * (not lone),
                        name.curve if text else None,
                        row,
                    )
                    for name, row in zip(tally.names, counts, strict=True)
                )
        places = across[shown] * ax.bbox.width / font.point
        return risk_table(sections, places, (cell[0], cell[1]), font)

    def _notes(self, room: float, font: Font) -> Block:
        block = Block()
        for pieces in self.notes:
            text = "".join(each if isinstance(each, str) else self._read(each) for each in pieces)
            for number, line in enumerate(font.lines(text, room)):
                block.write(line, font.size * bool(number), font, gid="note")
                block.advance(font)
        return block

    def _read(self, name: Name) -> str:
        """Return a name, or the one that the user's own legend has for its curve."""
        ax: Any = self.axes
        legend, text = ax.get_legend(), name.text
        if name.curve is not None and legend is not None and legend is not self._legend:
            own = name.curve.get_label()
            for handle, shown in zip(legend.legend_handles, legend.get_texts(), strict=False):
                if handle is not None and handle.get_label() == own != shown.get_text():
                    text = shown.get_text()
        return " ".join(text.split())


class _Space:
    """The free room in an Axes: judged at the size that is expected, and used at the real one."""

    def __init__(self, obstacles: Obstacles, expected: Floats, frame: Bbox, gap: float) -> None:
        self.obstacles, self.expected, self.frame, self.gap = obstacles, expected, frame, gap
        self._planned: list[Bbox] = []
        self._taken: list[Bbox] = []

    def reserve(self, box: Bbox) -> None:
        """Keep clear of these pixels."""
        share = Bbox((box.get_points() - self.frame.min) / self.frame.size)
        self._planned.append(share)
        self._taken.append(share)

    def claim(self, size: Floats) -> Bbox | None:
        """Return the pixels for a box of this size, or None if it would hide a curve."""
        expected, real = self.expected, np.array(self.frame.size)
        planned, fits = self.obstacles.best_place(
            size / expected, self.gap / expected, self._planned
        )
        if not fits:
            return None
        share, _ = self.obstacles.best_place(size / real, self.gap / real, self._taken)
        self._planned.append(planned)
        self._taken.append(share)
        return Bbox(self.frame.min + share.get_points() * real)
