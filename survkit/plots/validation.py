"""The plots of `calibration`, `net_benefit` and `evaluate`."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np

from survkit.errors import SurvkitError, check_flag, choose
from survkit.output.journal import stated_time
from survkit.plots import canvas, styles
from survkit.plots.scales import Scales, as_percent
from survkit.plots.standardised import draw_over_time
from survkit.tables.validation import METRIC_NAMES
from survkit.validation.calibration_curve import Calibration
from survkit.validation.decision_curve import POLICIES, NetBenefit
from survkit.validation.evaluation import Evaluation

_STRIP, _BINS = 0.13, 60  # the histogram's height below the diagonal's foot, and its bars


def draw_calibration(
    result: Calibration,
    *,
    ax: Any = None,
    conf: bool = True,
    colors: Any = None,
    xlim: Any = None,
    percent: bool = False,
    title: str | None = None,
) -> Any:
    """Draw the smooth curve and the groups about the diagonal, above a histogram of the risks."""
    if not len(result.groups):
        raise SurvkitError("This calibration has no results to draw.")
    scales, conf = Scales.read(None, xlim, None, percent), check_flag("conf", conf)
    colour = styles.colours_of(colors, ["model"]).get("model", canvas.colour(0))
    curve, groups = result.curve.astype(float), result.groups
    highest = np.nanmax([result.risks.max(), *groups["observed"], *groups["conf_high"]])
    low, high = scales.limits or (None, None)
    low, high = low or 0.0, high or min(1.0, float(np.ceil(20.5 * highest) / 20))
    ax = canvas.axes(ax, 4.8, 5.1)
    drawn = {"Ideal": ax.plot([low, high], [low, high], "--", color=canvas.ink(0.5), lw=1)[0]}
    if len(curve):
        (drawn["Smooth curve"],) = ax.plot(curve["predicted"], curve["observed"], "-", color=colour)
        if conf:
            canvas.band(ax, curve["predicted"], curve["conf_low"], curve["conf_high"], colour)
    dots = {"color": canvas.ink(), "marker": "o", "markersize": 4, "linestyle": "None"}
    (drawn["Groups of similar risk"],) = ax.plot(groups["predicted"], groups["observed"], **dots)
    if conf:
        limits = groups["conf_low"], groups["conf_high"]
        ax.vlines(groups["predicted"], *limits, canvas.ink(), linewidth=0.9, gid="bars")
    _add_histogram(ax, result, low, high)
    canvas.legend(ax, list(drawn.values()), list(drawn), "upper left")
    when = f"by {stated_time(result.time, result.time_label)}"
    canvas.label(ax, f"Predicted risk {when}", f"Observed risk {when}", title)
    _in_percent(scales.percent, ax.xaxis, ax.yaxis)
    return ax


def _add_histogram(ax: Any, result: Calibration, low: float, high: float) -> None:
    """Give both axes the same scale, with a strip below it for the distribution of the risks."""
    from matplotlib.ticker import MaxNLocator

    span = high - low
    heights, edges = np.histogram(result.risks, _BINS, (low, high), weights=result.weights)
    floor, scale = low - _STRIP * span, 0.85 * _STRIP * span / (heights.max() or 1)
    look = {"fill": True, "color": canvas.ink(0.4), "linewidth": 0, "gid": "risks"}
    ax.stairs(floor + scale * heights, edges, baseline=floor, **look)
    ax.axhline(low, color=canvas.ink(0.25), linewidth=0.6, zorder=0)
    ticks = np.array(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high))
    ticks = ticks[(ticks >= low - 1e-9) & (ticks <= high + 1e-9)]
    ax.set(xticks=ticks, yticks=ticks, aspect="equal")
    ax.set(xlim=(low, high), ylim=(floor, high + 0.01 * span))


def draw_decision_curve(
    result: NetBenefit,
    *,
    ax: Any = None,
    labels: Any = None,
    colors: Any = None,
    linestyles: Any = None,
    xlim: Any = None,
    percent: bool = False,
    title: str | None = None,
) -> Any:
    """Draw each model's net benefit beside those of treating everybody and nobody."""
    thresholds, by_model = result._by_model()
    models = [name for name in by_model if name not in POLICIES]
    if np.isnan(by_model["all"]).all():
        raise SurvkitError("This decision curve has no results to draw.")
    looks = styles.Looks.read(models, [""], labels, colors, linestyles, list(POLICIES))
    scales, order = Scales.read(None, xlim, None, percent), np.argsort(thresholds)
    ax, handles, marker = canvas.axes(ax), [], "o" if len(thresholds) == 1 else ""
    defaults = _styles(models) | {
        "all": (canvas.ink(0.5), "-"),
        "none": (canvas.ink(), ":"),
    }
    for name, values in by_model.items():
        colour, dashes = defaults[name]
        look = {"color": looks.colours.get(name, colour), "ls": looks.dashes.get(name, dashes)}
        look |= {"linewidth": 1, "zorder": 1} if name in POLICIES else {}
        handles += ax.plot(thresholds[order], values[order], marker=marker, **look)
    # Below 0 a policy is worse than doing nothing, and by how much is of no interest.
    top = max(float(np.nanmax(result.table["net_benefit"])), 0.01)
    ax.set_ylim(-0.12 * top, 1.06 * top)
    if scales.limits or np.ptp(thresholds):
        ax.set_xlim(
            scales.limits or (thresholds.min() * (thresholds.min() > 0.01), thresholds.max())
        )
    names = {"model": "Model"} | POLICIES | looks.labels
    canvas.legend(ax, handles, [names.get(name, name) for name in by_model], "upper right")
    canvas.label(
        ax,
        f"Threshold for the risk by {stated_time(result.time, result.time_label)}",
        "Net benefit",
        title,
    )
    _in_percent(scales.percent, ax.xaxis)
    return ax


def draw_evaluation(
    result: Evaluation,
    *,
    kind: str | None = None,
    ax: Any = None,
    conf: bool = True,
    labels: Any = None,
    colors: Any = None,
    linestyles: Any = None,
    xlim: Any = None,
    xscale: Any = None,
    xticks: Any = None,
    title: str | None = None,
) -> Any:
    """Draw the AUC and the Brier score against time, or the one metric that `kind` names."""
    from survkit.plots.annotations import Annotations

    table = result.table
    if "time" not in table or table["time"].isna().all():
        raise SurvkitError("These results have no times to draw. Use plot(table(result)).")
    kinds = (
        ["auc", "brier"]
        if kind is None
        else [choose("kind", kind, table["metric"].unique().tolist())]
    )
    models = list(dict.fromkeys(table["model"]))
    looks = styles.Looks.read(models, [""], labels, colors, linestyles)
    scales = Scales.read(xscale, xlim, xticks)
    grid = canvas.panels(ax, len(kinds), (4.2, 3.6) if kind is None else (6.4, 4.2))
    for panel, metric in zip(grid, kinds, strict=True):
        part = table.loc[table["metric"] == metric, ["time", "estimate", "conf_low", "conf_high"]]
        values = (part.to_numpy() / [scales.unit, 1, 1, 1]).reshape(len(models), -1, 4)
        handles = draw_over_time(panel, models, values, looks, scales, check_flag("conf", conf))
        panel.margins(x=0.08)
        if metric != "brier":
            canvas.level_line(panel, 0.5 if metric == "auc" else 0)
        if panel is grid[-1] and (len(models) > 1 or looks.labels):
            shown = [looks.labels.get(name, name) for name in models]
            Annotations.on(panel).set_legend(handles, shown)
        heading = title if panel is grid[0] else None
        canvas.label(panel, scales.time_label(result.time_label), METRIC_NAMES[metric], heading)
        scales.apply(panel)
    return canvas.one_or_all(grid)


def _styles(names: Sequence[str]) -> dict[str, tuple[Any, ...]]:
    return dict(zip(names, zip(cycle(canvas.palette()), cycle(styles.dashes())), strict=False))


def _in_percent(wanted: bool, *axes: Any) -> None:
    from matplotlib.ticker import FuncFormatter

    for axis in axes if wanted else ():
        axis.set_major_formatter(FuncFormatter(as_percent))
