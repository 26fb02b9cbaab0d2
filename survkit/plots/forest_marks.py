"""The middle of a forest plot: each estimate with its confidence interval, and their axis."""

from typing import Any

import numpy as np

from survkit.arrays import Floats
from survkit.errors import SurvkitError
from survkit.frame.arguments import as_vector
from survkit.plots import canvas
from survkit.plots.forest_text import Line
from survkit.tables.layout import Layout, Marks

_MARKERS = "so^vDpXP"  # but not < and >, which are the arrows


def marks_of(layout: Layout) -> list[Marks]:
    """Return each model's marks, which must suit one axis."""
    marks = [panel.marks for panel in layout.panels if panel.marks is not None]
    if len(marks) < len(layout.panels):
        raise SurvkitError(
            "This table has no effects for a forest plot. Plot the curves themselves."
        )
    if len({each.is_ratio for each in marks}) > 1:
        raise SurvkitError("Ratios and differences cannot share an axis. Plot each model alone.")
    return marks


def draw_marks(ax: Any, marks: list[Marks], lines: list[Line], xlim: Any, size: float) -> None:
    """Draw the estimates, hollow if they have no interval, and an arrow where one is cut off."""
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


def axis_name(layout: Layout, marks: list[Marks]) -> str:
    """Say what is estimated, model by model if they differ, and add the remarks."""
    named = [(panel.name, each) for panel, each in zip(layout.panels, marks, strict=True)]
    if len({each.name for each in marks}) == 1:
        lines = [canvas.wrapped(line, 60, None) for line in marks[0].name.splitlines()]
    else:
        lines = [f"{name}: {each.name.rpartition(' (')[0].lower()}" for name, each in named]
    if len({tuple(each.remarks) for each in marks}) == 1:
        return "\n".join([*lines, *marks[0].remarks])
    return "\n".join(lines + [f"{name}: {text}" for name, each in named for text in each.remarks])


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
