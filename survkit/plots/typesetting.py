"""Text that is measured and placed in points, afresh each time that a figure is drawn."""

import textwrap
from dataclasses import dataclass, field, replace
from typing import Any

from matplotlib import rcParams
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, Bbox

LEADING = 1.32  # from one line's base to the next, in font sizes
KEY = 2.4  # the length of a curve's sample, likewise
_ASCENT = 0.95


@dataclass(frozen=True)
class Font:
    """The style that was in force when the plot was made, and a renderer to measure with."""

    properties: FontProperties = field(default_factory=lambda: FontProperties(size="small"))
    colour: Any = field(default_factory=lambda: rcParams["text.color"])
    renderer: Any = None

    @property
    def size(self) -> float:
        """In points."""
        return float(self.properties.get_size_in_points())

    @property
    def point(self) -> float:
        """The pixels in a point."""
        return float(self.renderer.points_to_pixels(1.0))

    def scaled(self, factor: float) -> "Font":
        """Return the same font at another size."""
        properties = self.properties.copy()
        properties.set_size(self.size * factor)
        return replace(self, properties=properties)

    def bold(self) -> "Font":
        """Return the font of a heading."""
        properties = self.properties.copy()
        properties.set_weight("bold")
        return replace(self, properties=properties)

    def width(self, text: str) -> float:
        """Measure one line."""
        pixels = self.renderer.get_text_width_height_descent(text, self.properties, False)[0]
        return float(pixels / self.point)

    def lines(self, text: str, room: float) -> list[str]:
        """Break a text, without losing any of it, into lines that fit."""
        lines, letters = [text], len(text)
        while letters > 8 and (widest := max(map(self.width, lines))) > room:
            letters = max(min(letters - 1, int(max(map(len, lines)) * room / widest) + 2), 8)
            lines = textwrap.wrap(text, letters, break_on_hyphens=False)
        return lines


@dataclass
class Block:
    """Lines of text and samples of curves, with their bounds in points from a top origin."""

    artists: list[Text | Line2D] = field(default_factory=list)
    left: float = 0.0
    right: float = 0.0
    height: float = 0.0

    def write(self, text: str, x: float, font: Font, align: str = "left", **style: Any) -> None:
        """Put a text on the current line."""
        text = text.replace("\N{NO-BREAK SPACE}", " ")
        width = font.width(text)
        start = x - width * {"left": 0, "center": 0.5}[align]
        self.left, self.right = min(self.left, start), max(self.right, start + width)
        style |= {"color": font.colour, "parse_math": False, "usetex": False, "ha": align}
        base = -self.height - _ASCENT * font.size
        self.artists.append(Text(x, base, text, fontproperties=font.properties, **style))

    def key(self, curve: Line2D, x: float, font: Font) -> None:
        """Put a sample of a curve on the current line."""
        y = -self.height - (_ASCENT - 0.32) * font.size
        sample = Line2D([x, x + KEY * font.size], [y, y])
        sample.update_from(curve)
        sample.set(drawstyle="default", clip_on=False, solid_capstyle="butt")
        self.left = min(self.left, x)
        self.artists.append(sample)

    def advance(self, font: Font, lines: float = 1.0) -> None:
        """Move down."""
        self.height += lines * LEADING * font.size

    def placed(self, figure: Any, x: float, y: float, point: float) -> Bbox:
        """Put the origin at this pixel of a figure, and return the pixels that the block covers."""
        transform = Affine2D().scale(point).translate(x, y)
        for artist in self.artists:
            artist.set_figure(figure)
            artist.set_transform(transform)
        return Bbox(transform.transform([(self.left, -self.height), (self.right, 0)]))
