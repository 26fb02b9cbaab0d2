"""Plots of cumulative incidence: a line for each cause, or the states stacked."""

from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from survkit.curves.smoothing import refuse_bandwidth
from survkit.dispatch import call_with
from survkit.errors import SurvkitError, choose
from survkit.frame.causes import cause_code
from survkit.frame.transitions import EVENT_FREE
from survkit.plots import canvas, styles
from survkit.plots.curves import draw_traces, require_few
from survkit.plots.options import Options
from survkit.plots.scales import Scales
from survkit.plots.traces import INCIDENCE, VIEWS, hazard_traces, state_traces
from survkit.prediction.curve_tables import Curves

KINDS = ("incidence", "stacked", "hazard")
_MOST_PANELS = 12


def draw_states(
    curves: Curves, kind: str = "incidence", *, cause: Any = None, ax: Any = None, **given: Any
) -> Any:
    """Draw competing-risks curves; the manual's page on them describes the options."""
    if choose("kind", kind, KINDS) == "stacked":
        if cause is not None:
            raise SurvkitError("A stacked plot has every cause. cause= goes with kind='incidence'.")
        given = {name: value for name, value in given.items() if value is not False}
        return call_with(_draw_stacked, "A stacked plot", curves, ax=ax, **given)
    options, states = Options.read(ax, given), chosen_states(curves, cause)
    count = len(curves) * len(states)
    require_few(count, "Give cause=, or fewer groups.")
    if options.conf is None:
        options = replace(options, conf=count <= 4)
    if kind == "incidence":
        refuse_bandwidth(options.bandwidth)
        return draw_traces(curves, state_traces(curves, states, options.times), INCIDENCE, options)
    if EVENT_FREE in states or EVENT_FREE not in curves.states:
        raise SurvkitError(
            "Only causes have hazards to smooth, from survfit() or coxph(). The event-free state"
            " and a Fine-Gray fit have none."
        )
    traces = hazard_traces(curves, states, bool(options.conf), options.times, options.bandwidth)
    return draw_traces(curves, traces, VIEWS["hazard"], options)


def chosen_states(curves: Curves, cause: Any) -> list[str]:
    """Return the states that `cause` names, by default all the causes."""
    if cause is None:
        return [state for state in curves.states if state != EVENT_FREE]
    response, chosen = curves._response, []
    for each in cause if pd.api.types.is_list_like(cause) else [cause]:
        label = each if each == EVENT_FREE else response.causes[cause_code(response, each) - 1]
        chosen.append(choose("cause", label, curves.states))
    if not chosen:
        raise SurvkitError("cause= is empty.")
    return chosen


def _draw_stacked(
    curves: Curves,
    *,
    ax: Any = None,
    labels: Any = None,
    colors: Any = None,
    xlim: Any = None,
    xscale: Any = None,
    xticks: Any = None,
    percent: bool = False,
) -> Any:
    """Draw a panel for each curve. `labels` name the panels, and `colors` are the causes'."""
    count, causes = len(curves), curves.states[1:]
    if EVENT_FREE not in curves.states:
        raise SurvkitError("A Fine-Gray fit models one cause, so it has no states to stack.")
    if count > _MOST_PANELS:
        raise SurvkitError(
            f"A stacked plot has a panel for each curve, and at most {_MOST_PANELS}."
        )
    scales = Scales.read(xscale, xlim, xticks, percent)
    names = {"all": "", EVENT_FREE: "event-free"} | styles.labels_of(
        labels, curves.labels, curves.states
    )
    colours = dict(zip(causes, cycle(canvas.palette()))) | {EVENT_FREE: canvas.ink(0.11)}
    colours |= styles.colours_of(colors, causes, [EVENT_FREE])
    traces = state_traces(curves, causes)
    grid = canvas.panels(ax, count, (6.4, 4.2) if count == 1 else (4.2, 3.4), sharex=True)
    for panel, group in zip(grid, curves.labels, strict=True):
        own = [trace for trace in traces if trace.group == group]
        incidence = np.array([trace.y[:, 0] for trace in own])
        areas = panel.stackplot(
            own[0].time / scales.unit,
            [*incidence, 1 - incidence.sum(axis=0)],
            colors=[colours[state] for state in (*causes, EVENT_FREE)],
            step="post",
            edgecolor=canvas.ink(0),  # a line between the layers tells them apart in grey
            linewidth=0.6,
        )
        panel.margins(x=0)
        panel.set_ylim(0, 1)
        time = scales.time_label(curves._response.time_label)
        canvas.label(panel, time, "Probability", names.get(group, group))
        scales.apply(panel)
    from_top = [names.get(state, state) for state in (EVENT_FREE, *causes[::-1])]
    canvas.legend(grid[0], areas[::-1], from_top, "upper left")
    return canvas.one_or_all(grid)
