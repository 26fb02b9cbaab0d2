"""One call's curves, put on an Axes among any that are there. This module needs matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib import rcParams

from survkit.errors import SurvkitError
from survkit.frame.transitions import EVENT_FREE, Transitions
from survkit.models.parametric.model import ParametricModel
from survkit.nonparametric.kaplan_meier import KaplanMeier
from survkit.plots import canvas, lines, styles
from survkit.plots.annotations import Annotations, Entry, Name, Tally
from survkit.plots.findings import findings
from survkit.plots.options import Options
from survkit.plots.risk_counts import RiskCounts, StateCounts, chosen_statistics, counted_curves
from survkit.plots.scales import Scales
from survkit.plots.traces import IN_STATE, RELATIVE, Trace, View
from survkit.prediction.curve_tables import Curves

_MOST_ROWS_UNASKED, _MOST_STATES_UNASKED = 8, 4
_LONG_NAME = 26  # letters, beyond which a name takes a line of the risk table to itself


@dataclass(frozen=True)
class Drawing:
    """Curves, their lines, and the options as they were understood.

    Attributes
    ----------
    states : list of str
        Those that are drawn; for survival, one with no name.
    """

    curves: Curves
    traces: Sequence[Trace]
    states: list[str]
    view: View
    options: Options
    looks: styles.Looks
    scales: Scales

    @classmethod
    def of(cls, curves: Curves, traces: Sequence[Trace], view: View, options: Options) -> "Drawing":
        """Check the options against the curves."""
        states = list(dict.fromkeys(trace.state for trace in traces))
        looks = styles.Looks.read(
            curves.labels, states, options.labels, options.colors, options.linestyles, curves.states
        )
        ticks = options.table_times if options.xticks is None else options.xticks
        scales = Scales.read(options.xscale, options.xlim, ticks, options.percent)
        if options.xscale is None and options.ax is not None:  # an overlay keeps the Axes' unit
            scales = replace(scales, unit=Annotations.on(canvas.axes(options.ax)).unit)
        scales.require_fitting(view.probability, view.log_time)
        if view.log_time and not any(np.isfinite(trace.y[:, 0]).any() for trace in traces):
            raise SurvkitError(
                "This kind of plot needs a curve between 0 and 1 at a positive time."
            )
        if view.rate:
            traces = [replace(trace, y=trace.y * scales.unit) for trace in traces]
        return cls(curves, traces, states, view, options, looks, scales)

    def draw(self) -> Any:
        """Draw, and return the Axes. Whatever can fail comes first, and so leaves no figure."""
        curves, options, unit = self.curves, self.options, self.scales.unit
        statistics = chosen_statistics(options.risk_stats)
        counted = counted_curves(curves) if self._wants_table() else None
        found = findings(curves, self.states, options.pvalue, options.hazard_ratio)
        medians = lines.medians(curves, self.traces) if options.median else []

        ax = canvas.axes(options.ax)
        words = Annotations.on(ax)
        words.unit = unit
        words.renamed |= self.looks.labels
        if self._of_transitions:
            words.renamed = _transition_labels(words, curves._response.moves) | words.renamed
        entries = [self._draw_line(words, trace) for trace in self.traces]
        self._set_axes(words, overlay=len(words.entries) > len(entries))
        half = float(self.view.of(np.float64(0.5)))
        lines.draw_medians(ax, [time / unit for time in medians], half)
        lines.put_curves_first(ax)
        _name_curves(words)

        def name_of(group: str, label: str | None = None) -> Name:
            own = [entry.line for entry in entries if entry.group == group]
            text = _joined(self._group_label(words, group), label)
            return Name(text, own[0] if len(own) == 1 else None)

        states = {state: _in_a_sentence(_state_label(words, state)) for state in self.states}
        words.notes += [
            line for each in found for line in each.lines(name_of, states, options.label)
        ]
        if note := lines.bandwidth_note(self.traces, unit):
            words.notes.append([_joined(options.label, note)])
            lines.limit_hazard_axis(ax)
        if counted is not None:
            names = [
                name_of(group, options.label)
                if counted is curves
                else Name(group * (group != "all"))
                for group in counted.labels
            ]
            times = options.table_times
            times = None if times is None or tuple(times) == self.scales.ticks else times
            counts = RiskCounts(counted, statistics, states, unit)
            if curves._response.multistate:
                labels = {name: _state_label(words, name) for name in (*curves.states, *states)}
                counts = StateCounts(
                    counted, statistics, states, unit, labels, self._of_transitions
                )
            words.tallies.append(Tally(counts, names, times))
        if options.ax is None:
            ax.figure.set_size_inches(_figure_size(words))
        return ax

    @property
    def _of_transitions(self) -> bool:
        """Whether the lines are the hazards of a multi-state model."""
        return self.view.rate and self.curves._response.multistate

    def _wants_table(self) -> bool:
        """By default a new figure of a few Kaplan-Meier curves has one, which overlays add to."""
        options = self.options
        if options.at_risk is not None or options.risk_stats is not None:
            return not options.table_refused
        if not isinstance(self.curves, KaplanMeier):
            return False
        occupied = np.count_nonzero(np.bincount(self.curves.frame.response.states_now))
        if len(self.curves) * occupied > _MOST_ROWS_UNASKED or occupied > _MOST_STATES_UNASKED:
            return False
        if options.ax is None:
            return not self.view.log_time
        return bool(Annotations.on(canvas.axes(options.ax)).tallies)

    def _is_named(self, group: str) -> bool:
        """Tell a group from all the rows, or from a lone new row that has no name."""
        return group != "all" and self.curves.labels != ("0",)

    def _group_label(self, words: Annotations, group: str) -> str:
        """Return a group's label. One that an earlier plot on these Axes gave it still holds."""
        if self._is_named(group):
            return words.renamed.get(group, group)
        return self.looks.labels.get(group, "")

    def _draw_line(self, words: Annotations, trace: Trace) -> Entry:
        """Draw a line. A group keeps its colour in all overlays; each line has its own dashes."""
        earlier, looks, options = words.entries, self.looks, self.options
        group, state = trace.group, trace.state
        # With no groups, colour is free to mark the causes, or else the overlays.
        hue = state if looks.by_state else group if self._is_named(group) else f"#{len(earlier)}"
        colours = {entry.hue: entry.line.get_color() for entry in earlier}
        colour = looks.colours.get(state) or looks.colours.get(group) or colours.get(hue)
        colour = colour or styles.least_used(canvas.palette(), list(colours.values()))
        alike = [entry.dashes for entry in earlier if entry.line.get_color() == colour]
        dashes = looks.dashes.get(state) or looks.dashes.get(group)
        dashes = dashes or styles.least_used(styles.dashes(), alike, [e.dashes for e in earlier])
        marks, log_time = options.marks, self.view.log_time
        if marks is None:
            marks = len(trace.censored) <= lines.MOST_MARKS and not log_time and not state
        line = lines.draw_line(
            words.axes, trace, words.unit, colour, dashes, bool(options.conf), marks, log_time
        )
        name = self._group_label(words, group)
        earlier.append(
            Entry(line, group, name, state, hue, dashes, self.curves.method, options.label)
        )
        return earlier[-1]

    def _set_axes(self, words: Annotations, overlay: bool) -> None:
        """Name and scale the axes. An overlay keeps the names and limits that the user has set."""
        ax: Any = words.axes
        view, scales = self.view, self.scales
        time = scales.time_label(self.curves._response.time_label, view.log_time)
        current = ax.get_xlabel(), ax.get_ylabel()
        name = _quantity(words, view, self._of_transitions)
        name = _REVERSED.get(view.name, view.name) if self.curves.reverse else name
        model = getattr(self.curves, "_model", None)  # the lines of a table of rates have none
        if isinstance(model, ParametricModel) and model._relative:
            name = RELATIVE.get(name, name)
        canvas.label(ax, time, name, self.options.title)
        earlier, words.axis_labels = words.axis_labels, (ax.get_xlabel(), ax.get_ylabel())
        for axis, text, ours in zip((ax.xaxis, ax.yaxis), current, earlier, strict=True):
            if overlay and text != ours:
                axis.label.set_text(text)
        ax.margins(x=0.02)
        if view.log_time and ax.get_xscale() != "log":
            ax.set_xscale("log")
            canvas.plain_log_ticks(ax.xaxis, *ax.get_xlim())
        whole = view.probability and (scales.percent or not self.states[0])
        if whole and ax.get_autoscaley_on():
            ax.set_ylim(0, 1.02)
        scales.apply(ax)


_REVERSED = {
    "Survival probability": "Probability of still being followed",
    "Probability of the event": "Probability of censoring",
    "Cumulative hazard": "Cumulative hazard of censoring",
}


def _joined(*parts: str | None) -> str:
    return ", ".join(filter(None, parts))


def _state_label(words: Annotations, state: str) -> str:
    return words.renamed.get(state, "event-free" if state == EVENT_FREE else state)


def _in_a_sentence(label: str) -> str:
    return "cause " * label.isdigit() + label


def _transition_labels(words: Annotations, moves: Transitions) -> dict[str, str]:
    named = replace(moves, states=tuple(_state_label(words, state) for state in moves.states))
    return dict(zip(moves.labels, named.descriptions, strict=True))


def _quantity(words: Annotations, view: View, of_transitions: bool) -> str:
    """Name the vertical axis, with the cause, state or transition if only one is drawn."""
    first, *others = dict.fromkeys(entry.state for entry in words.entries)
    if view is IN_STATE or of_transitions:
        return view.name if others else f"{view.name}: {_state_label(words, first)}"
    if EVENT_FREE in (first, *others):
        return "Probability" if others else "Probability of being event-free"
    cause = _in_a_sentence(_state_label(words, first))
    return view.name if others or not first else f"{view.name} of {cause}"


def _name_curves(words: Annotations) -> None:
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
        needed = stems.count(stem) > 1 or not (entry.name and entry.group in words.renamed)
        method = entry.method * (several_methods and needed)
        names.append(
            _joined(stem, entry.label or method) or ("All" if any(stems) else entry.method)
        )
        entry.line.set_label(names[-1])
    if len(entries) > 1 or entries[0].label or entries[0].group in words.renamed:
        words.set_legend([entry.line for entry in entries], names)


def _figure_size(words: Annotations) -> Any:
    """Size a new figure so that the curves keep their room, whatever stands around them."""
    rows = float(max(len(words.notes) - 6, 0))
    for tally in words.tallies:
        long = max(len(name.text) for name in tally.names) > _LONG_NAME
        rows += tally.counts.sections * (1.3 + len(tally.names) * (1 + long))
    beside = canvas.crowded([entry.line.get_label() for entry in words.entries]) and not rows
    size = np.array([7.0 if beside else 6.4, 4.2 + 0.155 * rows])
    return size * max(rcParams["font.size"] / 12, 1)
