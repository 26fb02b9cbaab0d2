"""The ink of one curve: its line, its band, its marks and its median."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from survkit.arrays import Floats
from survkit.errors import listing
from survkit.plots import canvas
from survkit.plots.traces import Trace
from survkit.prediction.curve_tables import Curves

MOST_MARKS = 500
_HEADROOM = 1.6
_ACCESSORIES = ("band", "bars", "censored", "median", "straight", "undetermined")


def draw_line(
    ax: Any,
    trace: Trace,
    unit: float,
    colour: Any,
    dashes: Any,
    conf: bool,
    marks: bool,
    log_time: bool,
) -> Any:
    """Draw a curve, with its times divided by `unit`, and return its line."""
    if log_time and not trace.smooth:
        _draw_straight_line(ax, trace.time / unit, trace.y[:, 0], colour)
    trace = trace.thinned()
    time, (y, low, high) = trace.time / unit, trace.y.T
    steps = "default" if trace.smooth else "steps-post"
    (line,) = ax.plot(
        time, y, drawstyle=steps, color=colour, linestyle=dashes, marker="", zorder=2.2
    )
    line.set(solid_joinstyle="miter", dash_joinstyle="miter", solid_capstyle="butt")
    if not log_time:  # the axes start with the curves, and leave no margin there
        line.sticky_edges.x.append(min(time[0], 0) if trace.smooth and time[0] else time[0])
        line.sticky_edges.y.append(0)
        ax.update_datalim([(time[0], 0)])
    if conf:
        canvas.band(ax, time, low, high, colour, step=None if trace.smooth else "post")
    if trace.undetermined is not None:
        _shade_undetermined(ax, trace.undetermined / [unit, unit, 1, 1], colour)
    if marks and len(trace.censored):
        style = {"marker": "|", "linestyle": "None", "markersize": 5, "markeredgewidth": 0.8}
        ax.plot(*(trace.censored / [unit, 1]).T, color=colour, gid="censored", **style)
    return line


def put_curves_first(ax: Any) -> None:
    """Move all else behind the curves in the Axes' list, by which `ax.legend(names)` goes."""
    for artist in [each for each in (*ax.lines, *ax.collections) if each.get_gid() in _ACCESSORIES]:
        artist.remove()
        ax.add_artist(artist)


def bandwidth_note(traces: Sequence[Trace], unit: float) -> str:
    """State the bandwidth of any smoothed hazards: the one they share, or each in turn."""
    widths = [f"{trace.bandwidth / unit:.3g}" for trace in traces if trace.bandwidth]
    widths = [canvas.plain_number(float(each)) for each in widths]
    if len(set(widths)) > 1:
        return f"Bandwidths {listing(widths, 8)}"
    return f"Bandwidth {widths[0]}" if widths else ""


def limit_hazard_axis(ax: Any, most: float = np.inf) -> None:
    """Keep a band that flares, or a line that rises above `most`, from flattening the rest."""
    top = _HEADROOM * min(max(map(peak, ax.lines)), most)
    if 0 < top < ax.dataLim.y1:
        ax.dataLim.y1 = top
        ax.autoscale_view()


def peak(line: Any) -> float:
    """Return a line's greatest height."""
    return float(np.fmax.reduce(line.get_ydata(), initial=0))


def medians(curves: Curves, traces: Sequence[Trace]) -> list[float]:
    """Return the times at which these lines reach one half."""
    table, found = curves.quantiles(np.array([0.5])), []
    for trace in traces:
        own = table["strata"] == trace.group
        time = table["estimate"][
            own & (table["state"] == trace.state) if trace.state else own
        ].item()
        found += [time] * bool(trace.time[0] <= time <= trace.time[-1])
    return found


def draw_medians(ax: Any, times: Sequence[float], level: float) -> None:
    """Draw a line across to the medians, and one from each of them down to the time axis."""
    from matplotlib.lines import Line2D

    if not times:
        return
    logarithmic = ax.get_xscale() == "log"
    # Added as plain artists, they run off the Axes without widening its limits.
    first = min(times) / 1e6 if logarithmic else min(ax.dataLim.x0, 0)
    bottom = ax.dataLim.y0 - 10 if logarithmic else 0
    ends = [([first, max(times)], [level, level]), *(([t, t], [level, bottom]) for t in times)]
    style: dict[str, Any] = {"color": canvas.ink(0.65), "linewidth": 0.7, "linestyle": (0, (4, 3))}
    for x, y in ends:
        ax.add_artist(Line2D(x, y, gid="median", zorder=1.8, **style))


def _draw_straight_line(ax: Any, time: Floats, y: Floats, colour: Any) -> None:
    """Add the least-squares line through a curve's steps, to judge its straightness by."""
    steps = np.isfinite(y) & (np.diff(y, prepend=np.nan) != 0)
    if steps.sum() > 2:
        ends, line = time[steps][[0, -1]], np.polyfit(np.log(time[steps]), y[steps], 1)
        style = {"color": colour, "linewidth": 0.6, "linestyle": "-", "marker": ""}
        ax.plot(ends, np.polyval(line, np.log(ends)), gid="straight", **style)


def _shade_undetermined(ax: Any, boxes: Floats, colour: Any) -> None:
    from matplotlib.collections import PolyCollection

    corners = boxes[:, [[0, 2], [1, 2], [1, 3], [0, 3]]]
    style: dict[str, Any] = {"facecolors": colour, "alpha": 0.45, "linewidths": 0}
    ax.add_collection(PolyCollection(list(corners), gid="undetermined", **style))
