"""Plots of survival and incidence curves, alone or on top of each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from survkit.dispatch import call_with
from survkit.errors import SurvkitError, check_flag, choose
from survkit.frame.arguments import as_times
from survkit.frame.causes import EVENT_FREE
from survkit.nonparametric.kaplan_meier import KaplanMeier
from survkit.plots import canvas, lines, styles
from survkit.plots.findings import findings
from survkit.plots.intervals import draw_group_intervals
from survkit.plots.risk_counts import RiskCounts, chosen_statistics, counted_curves
from survkit.plots.scales import Scales
from survkit.plots.traces import VIEWS, Trace, View, survival_traces
from survkit.prediction.curve_tables import Curves

if TYPE_CHECKING:
    from survkit.plots.annotations import Annotations, Entry

MOST_CURVES = 28
_MOST_ROWS_UNASKED = 8


@dataclass(frozen=True)
class Options:
    """The options of a plot of curves, which the manual's page on plots describes."""

    ax: Any
    conf: bool | None = None
    marks: bool | None = None
    at_risk: Any = None
    risk_stats: Any = None
    label: str | None = None
    labels: Any = None
    colors: Any = None
    linestyles: Any = None
    xlim: Any = None
    xscale: Any = None
    xticks: Any = None
    percent: bool = False
    pvalue: bool = False
    median: bool = False
    hazard_ratio: bool = False
    times: Any = None
    title: str | None = None

    @classmethod
    def read(cls, ax: Any, given: Mapping[str, Any]) -> "Options":
        """Check the options' names, and those that are True or False."""
        options = call_with(cls, "This plot", ax, **given)
        for name in ("conf", "marks", "pvalue", "median", "hazard_ratio"):
            if given.get(name) is not None:
                check_flag(name, given[name])
        if options.table_refused and options.risk_stats is not None:
            raise SurvkitError("risk_stats= fills the risk table, which at_risk=False leaves out.")
        return options

    @property
    def table_refused(self) -> bool:
        """Whether at_risk is False."""
        return isinstance(self.at_risk, bool | np.bool_) and not self.at_risk

    @property
    def table_times(self) -> Any:
        """The times that at_risk lists, if it does."""
        listed = not isinstance(self.at_risk, bool | np.bool_ | None)
        return np.unique(as_times(self.at_risk, "at_risk")) if listed else None


def draw_curves(curves: Curves, kind: str = "survival", *, ax: Any = None, **given: Any) -> Any:
    """Draw survival curves on some scale."""
    if choose("kind", kind, [*VIEWS, "intervals"]) == "intervals":
        return call_with(draw_group_intervals, "This plot", curves, ax=ax, **given)
    options, view = Options.read(ax, given), VIEWS[kind]
    require_few(len(curves), f"Plot at most {MOST_CURVES}.")
    if options.conf is None:
        options = replace(options, conf=len(curves) <= 3 and not view.log_time)
    if options.median and kind == "hazard":
        raise SurvkitError(
            "median= marks where survival is one half, which a hazard does not show."
        )
    traces = survival_traces(curves, kind, bool(options.conf), options.times)
    return draw_traces(curves, traces, view, options)


def require_few(count: int, remedy: str) -> None:
    """Raise an error for more curves than a reader could follow."""
    if count > MOST_CURVES:
        raise SurvkitError(f"{count:,} curves cannot be told apart. {remedy}")


def draw_traces(curves: Curves, traces: Sequence[Trace], view: View, options: Options) -> Any:
    """Draw the lines of some curves with all that goes with them. Errors come before any ink."""
    from survkit.plots.annotations import Annotations, Name, Tally

    states = list(dict.fromkeys(trace.state for trace in traces))
    looks = styles.Looks.read(
        curves.labels, states, options.labels, options.colors, options.linestyles
    )
    ticks = options.table_times if options.xticks is None else options.xticks
    scales = Scales.read(options.xscale, options.xlim, ticks, options.percent)
    _check_view(view, traces, scales)
    statistics = chosen_statistics(options.risk_stats)
    found = findings(curves, states, options.pvalue, options.hazard_ratio)
    medians = lines.medians(curves, traces) if options.median else []

    ax = canvas.axes(options.ax)
    words = Annotations.on(ax)
    overlay = bool(words.entries)
    if options.xscale is None and words.unit is not None:
        scales = replace(scales, unit=words.unit)
    if view is VIEWS["hazard"]:  # a rate is per unit of time
        traces = [replace(trace, y=trace.y * scales.unit) for trace in traces]
    words.unit = scales.unit
    words.renamed |= looks.labels
    entries = [_draw_entry(words, curves, trace, view, looks, options) for trace in traces]
    if view.log_time:
        ax.set_xscale("log")
    lines.draw_medians(
        ax, [time / scales.unit for time in medians], float(view.of(np.float64(0.5)))
    )
    lines.put_curves_first(ax)
    _name_curves(words)

    def name_of(group: str) -> Name:
        own = [entry.line for entry in entries if entry.group == group]
        text = _joined(_group_label(words, curves, group, looks), options.label)
        return Name(text, own[0] if len(own) == 1 else None)

    state_labels = {state: _state_label(words, state) for state in states}
    words.notes += [
        line for each in found for line in each.lines(name_of, state_labels, options.label)
    ]
    if _wants_table(curves, view, options, words):
        counted = counted_curves(curves)
        names = [
            name_of(group) if counted is curves else Name("" if group == "all" else group)
            for group in counted.labels
        ]
        times = options.table_times
        own_times = times is not None and tuple(times) != scales.ticks
        counts = RiskCounts(counted, statistics, state_labels, scales.unit)
        words.tallies.append(Tally(counts, names, times if own_times else None))
    _set_axes(words, curves, view, scales, options.title, overlay)
    if options.ax is None:
        _set_size(words)
    return ax


def _check_view(view: View, traces: Sequence[Trace], scales: Scales) -> None:
    if scales.percent and not view.probability:
        raise SurvkitError('percent= goes with a probability: kind="survival" or "failure".')
    if view.log_time:
        if not any(np.isfinite(trace.y[:, 0]).any() for trace in traces):
            raise SurvkitError(
                "This kind of plot needs a curve between 0 and 1 at a positive time."
            )
        scales.require_positive()


def _wants_table(curves: Curves, view: View, options: Options, words: "Annotations") -> bool:
    if options.at_risk is not None or options.risk_stats is not None:
        return not options.table_refused
    usual = isinstance(curves, KaplanMeier) and len(curves) <= _MOST_ROWS_UNASKED
    return usual and (bool(words.tallies) or (options.ax is None and not view.log_time))


def _draw_entry(
    words: "Annotations",
    curves: Curves,
    trace: Trace,
    view: View,
    looks: styles.Looks,
    options: Options,
) -> "Entry":
    """Draw a line. A group keeps its colour in all overlays, and each line has its own dashes."""
    from survkit.plots.annotations import Entry

    earlier, named = words.entries, _is_named(curves, trace.group)
    # With no groups, colour is free to mark the causes, or else the models.
    hue = trace.state if looks.by_state else trace.group if named else f"overlay {len(earlier)}"
    colours = {entry.hue: entry.line.get_color() for entry in earlier}
    colour = looks.colours.get(trace.state) or looks.colours.get(trace.group) or colours.get(hue)
    colour = colour or styles.least_used(canvas.palette(), list(colours.values()))
    alike = [entry.dashes for entry in earlier if entry.line.get_color() == colour]
    dashes = looks.dashes.get(trace.state) or looks.dashes.get(trace.group)
    dashes = dashes or styles.least_used(styles.dashes(), alike, [each.dashes for each in earlier])
    marks = options.marks
    if marks is None:
        marks = len(trace.censored) <= lines.MOST_MARKS and not view.log_time and not trace.state
    line = lines.draw_line(
        words.axes, trace, words.unit or 1, colour, dashes, bool(options.conf), marks, view.log_time
    )
    name = _group_label(words, curves, trace.group, looks)
    earlier.append(
        Entry(line, trace.group, name, trace.state, hue, dashes, curves.method, options.label)
    )
    return earlier[-1]


def _is_named(curves: Curves, group: str) -> bool:
    """Tell a group from all the rows, or from a lone new row that has no name."""
    return group != "all" and curves.labels != ("0",)


def _group_label(words: "Annotations", curves: Curves, group: str, looks: styles.Looks) -> str:
    """Return a group's label. One that an earlier plot on these Axes gave it still holds."""
    return (
        words.renamed.get(group, group) if _is_named(curves, group) else looks.labels.get(group, "")
    )


def _state_label(words: "Annotations", state: str) -> str:
    return words.renamed.get(state, "event-free" if state == EVENT_FREE else state)


def _joined(*parts: str | None) -> str:
    return ", ".join(filter(None, parts))


def _name_curves(words: "Annotations") -> None:
    """Label every curve on the Axes by what sets it apart from the others."""
    entries = words.entries
    several_states = len({entry.state for entry in entries}) > 1
    several_methods = len({entry.method for entry in entries}) > 1
    stems = [
        _joined(entry.name, _state_label(words, entry.state) * several_states) for entry in entries
    ]
    names = []
    for entry, stem in zip(entries, stems, strict=True):
        # A label that the user chose stands alone, unless two curves have it.
        needed = stems.count(stem) > 1 or entry.group not in words.renamed
        method = entry.method * (several_methods and needed)
        names.append(
            _joined(stem, entry.label or method) or ("All" if any(stems) else entry.method)
        )
        entry.line.set_label(names[-1])
    if len(entries) > 1 or entries[0].label or entries[0].group in words.renamed:
        words.set_legend([entry.line for entry in entries], names)


def _set_axes(
    words: "Annotations",
    curves: Curves,
    view: View,
    scales: Scales,
    title: str | None,
    overlay: bool,
) -> None:
    """Name and scale the axes. An overlay keeps the names and limits that the user has set."""
    ax: Any = words.axes
    states = list(dict.fromkeys(entry.state for entry in words.entries))
    name = view.name
    if EVENT_FREE in states:
        name = "Probability" + " of being event-free" * (len(states) == 1)
    elif len(states) == 1 and states[0]:
        label = _state_label(words, states[0])
        name += f" of {'cause ' * label.isdigit()}{label}"
    time = scales.time_label(curves.frame.response.time_label) + " (log scale)" * view.log_time
    current = ax.get_xlabel(), ax.get_ylabel()
    canvas.label(ax, time, name, title)
    ours, words.axis_labels = words.axis_labels, (ax.get_xlabel(), ax.get_ylabel())
    for axis, text, own in zip((ax.xaxis, ax.yaxis), current, ours, strict=True):
        if overlay and text != own:
            axis.label.set_text(text)
    if view.log_time:
        ax.margins(x=0.03)
        canvas.plain_log_ticks(ax.xaxis, *ax.get_xlim())
    else:
        ax.margins(x=0.02)
    if view.probability and (scales.percent or not states[0]) and ax.get_autoscaley_on():
        ax.set_ylim(0, 1.02)
    scales.apply(ax)


def _set_size(words: "Annotations") -> None:
    """Size a new figure so that the curves keep their room, whatever stands around them."""
    from matplotlib import rcParams

    ax: Any = words.axes
    line = rcParams["font.size"] / 10 * 0.155
    names = [entry.line.get_label() for entry in words.entries]
    rows = 0.0
    for tally in words.tallies:
        long = max(len(name.text) for name in tally.names) > 26
        rows += tally.counts.sections * (1.3 + len(tally.names) * (1 + long))
    beside = canvas.crowded(names) and not rows
    ax.figure.set_size_inches(
        6.4 + 2.2 * beside, 4.2 + line * (rows + max(len(words.notes) - 6, 0))
    )
