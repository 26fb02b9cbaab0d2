"""Set a risk table under the ticks, in the room that there is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from survkit.arrays import Floats
from survkit.output import journal
from survkit.plots.typesetting import KEY, Block, Font

_SHRINKING = (1.0, 0.92, 0.85, 0.78, 0.72, 0.66)
_SMALLEST = 5.0  # points; journals take no less
_MOST_SHRINKING_OF_COUNTS = 0.78
# Labels stand beside their counts if they need no more than this share of the width, or font sizes.
_MARGIN_SHARE, _MARGIN_SIZES = 0.38, 20
_HEIGHT_SHARE = 0.5
_GAP = 0.6  # between neighbours on a line, in font sizes


@dataclass(frozen=True)
class Row:
    """A group's name, the curve whose sample goes with it if there is one, and its counts."""

    name: str
    curve: Any
    counts: Floats


def risk_table(
    sections: Mapping[str, Sequence[Row]], places: Floats, room: tuple[float, float], font: Font
) -> Block:
    """Lay out each heading's rows, from an origin under the left end of the Axes.

    `places` are the ticks, in points from there, and `room` is what the whole plot may take up.
    """
    for factor in _SHRINKING:
        # A table that is short of height may take more of the width for its labels.
        margin = (_MARGIN_SHARE + (1 - factor) / 3) * room[0]
        block = _laid_out(sections, places, room[0], margin, font.scaled(factor))
        if block.height <= _HEIGHT_SHARE * room[1] or font.size * factor * 0.92 < _SMALLEST:
            break
    return block


def _laid_out(
    sections: Mapping[str, Sequence[Row]], places: Floats, width: float, margin: float, font: Font
) -> Block:
    rows = [row for section in sections.values() for row in section]
    widths = _column_widths(rows, font)
    shown, factor = _columns_that_fit(places, widths, font)
    figures, gap = font.scaled(factor), _GAP * font.size
    overhang = min([0.0, *(places - factor * widths / 2)[shown]])
    indent = (KEY * font.size + gap) * any(row.curve is not None for row in rows)
    # The widest count stands in for the overhang, so that the choice holds wherever the ticks are.
    labels = indent + max(font.width(row.name) for row in rows) + 2 * gap
    beside = labels + widths.max(initial=0) / 2 <= min(margin, _MARGIN_SIZES * font.size)
    left = overhang - (labels if beside and any(row.name for row in rows) else indent)
    room = width - 5.5 * font.size + indent  # less the vertical axis, under which the samples go

    block = Block()
    for number, (heading, section) in enumerate(sections.items()):
        block.advance(font, 0.3 * bool(number))
        for line in font.bold().lines(heading, room):
            block.write(line, left, font.bold())
            block.advance(font)
        for row in section:
            if row.curve is not None:
                block.key(row.curve, left, font)
            for line in font.lines(row.name, room - indent) if row.name else ():
                block.write(line, left + indent, font, gid="group")
                block.advance(font, 0.92 * (not beside))
            for place, count in zip(places[shown], row.counts[shown], strict=True):
                if np.isfinite(count):
                    # Smaller figures keep to the base line of the label.
                    block.height += (drop := 0.95 * (font.size - figures.size))
                    block.write(journal.count(count), place, figures, "center", gid="at risk")
                    block.height -= drop
            block.advance(font, 1 if beside else 1.1)
    return block


def _column_widths(rows: Sequence[Row], font: Font) -> Floats:
    largest = np.nan_to_num([row.counts for row in rows]).max(axis=0)
    return np.array([font.width(journal.count(count)) for count in largest])


def _columns_that_fit(places: Floats, widths: Floats, font: Font) -> tuple[slice, float]:
    """Shrink the figures a little to keep every column, or else keep every second, third, ..."""
    least = min(max(_MOST_SHRINKING_OF_COUNTS, _SMALLEST / font.size), 1)
    for stride in range(1, len(places)):
        kept = widths[::stride]
        needed = (kept[1:] + kept[:-1]) / 2 + _GAP * font.size
        if (factor := (abs(np.diff(places[::stride])) / needed).min()) >= least:
            return slice(None, None, stride), min(factor, 1.0)
    return slice(1), 1.0
