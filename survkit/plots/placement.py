"""Find room: for a box among the lines of an Axes, and for an Axes among its neighbours."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.layout_engine import ConstrainedLayoutEngine, TightLayoutEngine
from matplotlib.transforms import Bbox

from survkit.arrays import Floats

_POINTS_ON_A_LINE = 400
_PAD = 2.0  # points; less than a layout engine leaves, so that what one has arranged stays put
_SMALLEST_SHARE = 0.25
# What may lie under a text if there is no better place, and how much it counts against one.
_FAINT = {"band": 0.05, "undetermined": 0.3, "straight": 0.1}


def cell_size(ax: Any, point: float) -> tuple[float, float]:
    """Return an Axes' share of its figure in points, which no layout changes."""
    # The figure's own box is cropped while it is saved with bbox_inches="tight"; this is not.
    width, height = np.ptp(ax.figure.transSubfigure.transform([(0, 0), (1, 1)]), axis=0) / point
    if (spec := ax.get_subplotspec()) is None:
        across, down = np.minimum(1.3 * ax.get_position(original=True).size, 1)
        return width * across, height * down
    while spec is not None:
        grid = spec.get_gridspec()
        widths, heights = np.array(grid.get_width_ratios()), np.array(grid.get_height_ratios())
        width *= widths[spec.colspan].sum() / widths.sum()
        height *= heights[spec.rowspan].sum() / heights.sum()
        spec = getattr(grid, "_subplot_spec", None)  # that of a nested grid, which has no getter
    return float(width), float(height)


@dataclass(frozen=True)
class Obstacles:
    """Points along everything drawn on an Axes, in its own coordinates, and their weights."""

    points: Floats
    weights: Floats

    @classmethod
    def of(cls, ax: Any) -> "Obstacles":
        """Trace the lines and the outlines of shaded areas."""
        outlines = [(line, line.get_path()) for line in ax.lines if line.get_linestyle() != "None"]
        outlines += [
            (area, path)
            for area in ax.collections
            if area.get_gid() in (*_FAINT, "bars")
            for path in area.get_paths()[:50]
        ]
        points, weights = [np.empty((0, 2))], [np.empty(0)]
        for artist, path in outlines:
            corners = (artist.get_transform() - ax.transAxes).transform(path.vertices)
            corners = corners[np.isfinite(corners).all(axis=1)].clip(-0.05, 1.05)
            if len(corners) > 1 and artist.get_visible():
                along = np.append(0, np.hypot(*np.diff(corners, axis=0).T).cumsum())
                even = np.linspace(0, along[-1], int(_POINTS_ON_A_LINE * along[-1] / 2) + 2)
                points.append(np.transpose([np.interp(even, along, each) for each in corners.T]))
                weights.append(np.full(len(even), _FAINT.get(artist.get_gid(), 1.0)))
        return cls(np.vstack(points), np.concatenate(weights))

    def best_place(self, size: Floats, pad: Floats, taken: Sequence[Bbox]) -> tuple[Bbox, bool]:
        """Return the emptiest place for a box, a corner if possible, and whether it is clear."""
        last, shares = 1 - size - pad, (np.linspace(0, 1, 5), np.linspace(0, 1, 21))
        starts = [pad[k] + shares[k] * (last - pad)[k] for k in (0, 1)]

        def meets(k: int, low: Any, high: Any) -> Floats:
            """Tell along one axis which places meet which of some ranges."""
            start = starts[k][:, None] - pad[k] / 2
            return np.asarray((start < high) & (low < start + size[k] + pad[k]), dtype=float)

        across, up = (meets(k, self.points[:, k], self.points[:, k]) for k in (0, 1))
        covered = across * (self.weights == 1) @ up.T
        for box in taken:
            covered += 1e4 * meets(0, box.x0, box.x1) @ meets(1, box.y0, box.y1).T
        # Prefer the sides, then their ends, then the upper right and the lower left.
        x, y = np.meshgrid(*shares, indexing="ij")
        dislike = 2 * np.minimum(x, 1 - x) + np.minimum(y, 1 - y) + 0.02 * abs(x - y) - 0.005 * y
        cost = 10 * covered + 0.3 * (across * self.weights) @ up.T + dislike
        i, j = np.unravel_index(cost.argmin(), cost.shape)
        fits = bool((last >= pad).all() and not covered[i, j])
        return Bbox.from_bounds(starts[0][i], starts[1][j], *size), fits


@dataclass(frozen=True)
class RoomMaker:
    """An Axes locator: where no layout engine does so, shrink the Axes until all of it shows."""

    ax: Any
    extent: Callable[[Any], Bbox | None]

    def get_subplotspec(self) -> Any:
        """Let tight_layout treat the Axes as any other."""
        return self.ax.get_subplotspec()

    def __call__(self, ax: Any, renderer: Any) -> Any:
        given, figure = ax.get_position(original=True), ax.figure
        if isinstance(
            figure.figure.get_layout_engine(), ConstrainedLayoutEngine | TightLayoutEngine
        ):
            return given
        if renderer is None:  # an older matplotlib asks so for the place that it was just given
            return ax.get_position()
        box = whole = given.transformed(figure.transSubfigure)
        walls = self._walls(whole, renderer).padded(-renderer.points_to_pixels(_PAD))
        place = given
        for _ in range(2):  # the ticks, and so the counts, change with the size
            ax.apply_aspect(place)
            if (extent := self.extent(renderer)) is None:
                return given
            extent = Bbox.union([extent, ax.yaxis.get_tightbbox(renderer) or extent])
            most = (1 - _SMALLEST_SHARE) * whole.size
            low = np.clip(walls.min + box.min - extent.min, whole.min, whole.min + most)
            right = np.clip(walls.x1 + box.x1 - extent.x1, low[0] + whole.width / 5, whole.x1)
            box = Bbox([low, (right, whole.y1)])
            place = box.transformed(figure.transSubfigure.inverted())
        return place

    def _walls(self, own: Bbox, renderer: Any) -> Bbox:
        """Return the space up to the edges of the figure, or up to the next Axes."""
        figure = self.ax.figure
        (left, bottom), (right, top) = figure.transSubfigure.transform([(0, 0), (1, 1)])
        # Once an engine has been at work, the Axes are already clear of each other.
        for other in figure.axes if figure.figure.get_layout_engine() is None else ():
            box = other.get_position(original=True).transformed(figure.transSubfigure)
            if box.fully_overlaps(own) or not other.get_visible():
                continue
            if box.y0 < own.y1 and own.y0 < box.y1:
                if box.x0 < own.x0:  # a third of the gap goes to the Axes on its left
                    left = max(left, box.x1 + (own.x0 - box.x1) / 3)
                else:
                    right = min(right, own.x1 + (box.x0 - own.x1) / 3)
            elif box.y0 < own.y0 and box.x0 < own.x1 and own.x0 < box.x1:
                title = other.title.get_window_extent(renderer).height if other.get_title() else 0
                bottom = max(bottom, box.y1 + title + renderer.points_to_pixels(6))
        return Bbox([(left, bottom), (right, top)])
