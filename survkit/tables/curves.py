"""The table of curves: each group's size, its median, and its estimates at some times."""

from typing import Any

import numpy as np
import pandas as pd

from survkit.arrays import Floats
from survkit.frame.arguments import as_times
from survkit.frame.causes import EVENT_FREE
from survkit.output import journal
from survkit.prediction.curve_tables import Curves
from survkit.tables.layout import Layout, Panel, Row, plain
from survkit.tables.model_layout import (
    abbreviations,
    count_heading,
    interval_heading,
    sampling_sentences,
)
from survkit.tables.names import Names

_INTERVAL = ["estimate", "conf_low", "conf_high"]
_MEDIAN = ["median", "median_low", "median_high"]


def curve_data(curves: Curves, times: Any, extend: bool | None) -> pd.DataFrame:
    """Return a row for each curve, cause and time."""
    keys = ["strata", *["state"] * bool(curves.states)]
    medians = curves.quantiles(np.array([0.5])).rename(
        columns=dict(zip(_INTERVAL, _MEDIAN, strict=True))
    )
    if curves.states:
        medians = medians[medians["state"] != EVENT_FREE]
    data = pd.concat([medians[keys].reset_index(drop=True), _counts(curves, medians)], axis=1)
    data[_MEDIAN] = medians[_MEDIAN].to_numpy()
    if times is None:
        return data.reindex(columns=[*data, "time", *_INTERVAL])
    table = curves.table(curves.frame.response.matched(as_times(times)), extend)
    table = table.rename(columns={"surv": "estimate", "pstate": "estimate"})
    return data.merge(table[[*keys, "time", *_INTERVAL]], on=keys, how="left")


def _counts(curves: Curves, rows: pd.DataFrame) -> pd.DataFrame:
    """Count subjects, or with no `id` rows, and events. A model's curves have no groups."""
    if curves.groups is None:
        return pd.DataFrame(np.nan, range(len(rows)), ["n", "events"])
    frame, count = curves.frame, len(curves.labels)
    response, sampling, codes = frame.response, frame.sampling, curves.groups.codes
    last = np.where(response.event, response.right, response.left)
    weights = (last >= (-np.inf if curves.start_time is None else curves.start)) * (
        1.0 if sampling.frequencies is None else sampling.frequencies
    )
    n: Any = np.bincount(codes, weights, count)
    if sampling.id is not None:
        n = pd.Series(weights).groupby([codes, sampling.id.codes]).max().groupby(level=0).sum()
    curve = rows["strata"].cat.codes.to_numpy()
    if not curves.states:
        events = np.bincount(codes, weights * response.event, count)[curve]
    else:
        by_cause = [
            np.bincount(codes, weights * (response.cause == k + 1), count)
            for k in range(len(response.causes))
        ]
        events = np.array(by_cause)[[response.causes.index(each) for each in rows["state"]], curve]
    return pd.DataFrame({"n": np.asarray(n)[curve], "events": events})


def lay_out(curves: Curves, data: pd.DataFrame, names: Names) -> Layout:
    """Give each curve a row, or under competing risks a row for each of its causes."""
    width = len(data) // len(data.drop_duplicates(["strata", *["state"] * bool(curves.states)]))
    first = data.iloc[::width]
    stub, rows, places = _rows(curves, first, names)

    def spread(cells: Any) -> list[str]:
        by_place = dict(zip(places, cells, strict=True))
        return [by_place.get(k, "") for k in range(len(rows))]

    counts, results, level = {}, {}, curves.conf_int
    if curves.groups is not None:
        size = "N" if curves.frame.sampling.id else count_heading(curves.frame)
        counts = {size: spread(map(journal.count, first["n"]))}
        counts["Censored" if curves.reverse else "Events"] = spread(
            map(journal.count, first["events"])
        )
    medians = first[_MEDIAN].to_numpy()
    if not curves.states:
        name = "median follow-up" if curves.reverse else "median"
        results[interval_heading(name, level)] = spread(_medians(medians))
    panels = [Panel("", {}, counts | results)]
    estimates = data[_INTERVAL].to_numpy().reshape(len(first), width, 3)
    if timed := data["time"].notna().any():
        name = (
            "cumulative incidence"
            if curves.states
            else "still followed"
            if curves.reverse
            else "survival"
        )
        columns = {
            f"At {time}": spread(journal.with_interval(each, _percent) for each in estimates[:, k])
            for k, time in enumerate(f"{t:,.10g}" for t in data["time"][:width])
        }
        panels.append(Panel(interval_heading(f"{name}, %", level), {}, columns))
    variance = not (curves._source and curves._source[0]._why_not("std_errors"))
    sentences = [curves.title, *sampling_sentences(curves.frame, variance)]
    if curves.start_time is not None:
        sentences.append(f"Conditional on survival to time {curves.start:g}")
    unreached = ["NR, not reached"] * bool(not curves.states and np.isnan(medians).any())
    notes = [
        plain(". ".join(sentences) + "."),
        abbreviations(timed and np.isnan(estimates[..., 0]).any(), *unreached),
    ]
    return Layout(stub, rows, panels, notes)


def _rows(curves: Curves, first: pd.DataFrame, names: Names) -> tuple[str, list[Row], list[int]]:
    """Return the stub, the rows, and where each curve or cause stands among them."""
    variables = {label.partition("=")[0] for label in curves.labels}
    specification = curves.frame.schema.specification
    single = (
        len(variables) == 1 and len({*specification.term_variables(), *specification.strata}) == 1
    )
    single = single and all("=" in label for label in curves.labels)
    stub = names.variable(variables.pop()) if single else "Group"
    rows, places, current = list[Row](), [], None
    for record in first.to_dict("records"):
        label = str(record["strata"])
        parts = ", ".join(names.of(part, part.strip()) for part in label.split(", "))
        default = "Overall" if label == "all" else label.partition("=")[2] if single else parts
        if label != current:
            rows.append(Row(names.of(default, label), heading=bool(curves.states)))
        if curves.states:
            state = str(record["state"])
            shown = names.of(f"Cause {state}" if state[:1].isdigit() else state, state)
            rows.append(Row(shown, indented=True))
        places.append(len(rows) - 1)
        current = label
    return stub, rows, places


def _medians(values: Floats) -> list[str]:
    known = values[np.isfinite(values)]
    whole = bool((known % 1 == 0).all())
    places = (
        0
        if whole or known.min() >= 100
        else 1
        if known.min() >= 5
        else 2
        if known.min() >= 0.1
        else 4
    )

    def show(value: float) -> str:
        return journal.fixed(value, places) if np.isfinite(value) else "NR"

    return [journal.with_interval(each, show) for each in values]


def _percent(probability: float) -> str:
    return journal.fixed(100 * probability, 1)
