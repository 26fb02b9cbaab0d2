"""The tables of subgroups, and of any estimates with confidence intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from survkit.effects.subgroup_analysis import Subgroups
from survkit.output import journal
from survkit.tables.layout import Layout, Marks, Panel, Row, plain
from survkit.tables.model_layout import abbreviations, count_heading, describe, interval_heading
from survkit.tables.names import Names, variable_name

INTERVAL = ["estimate", "conf_low", "conf_high"]


def _formatted(values: Any, is_ratio: bool) -> list[str]:
    show = journal.ratio if is_ratio else journal.to_precision_of(values[:, 1], values[:, 2])
    return [journal.with_interval(each, show) for each in values]


def lay_out_estimates(
    data: pd.DataFrame, heading: str, is_ratio: bool, names: Names, notes: Sequence[str] = ()
) -> Layout:
    """Give each estimate a row, labelled by the columns that stand before `estimate`."""
    keys = {
        str(name): _key_cells(data[name], names)
        for name in data.columns[: data.columns.get_loc("estimate")]
    }
    headings = [names.of(_STUBS.get(name, name), name) for name in keys]
    labels = next(iter(keys.values()), [""] * len(data))
    values, tested = data[INTERVAL].to_numpy(dtype=float), "p_value" in data
    results = {heading: _formatted(values, is_ratio)}
    if tested:
        # A setting that is compared with itself has nothing to test.
        itself = values[:, 1] == values[:, 2]
        results[heading] = np.where(itself, "Reference", results[heading]).tolist()
        results["p-value"] = np.where(
            itself, "", list(map(journal.p_value, data["p_value"]))
        ).tolist()
    panel = Panel(
        "",
        dict(zip(headings[1:], list(keys.values())[1:], strict=True)),
        results,
        Marks(values, heading, is_ratio, float(is_ratio) if tested else None),
    )
    notes = [*map(plain, notes), abbreviations(np.isnan(values[:, 0]).any())]
    return Layout(next(iter(headings), ""), [Row(label) for label in labels], [panel], notes)


_STUBS = {"strata": "Group", "time": "Time", "state": "State", "term": "Term", "p": "Quantile"}


def _key_cells(column: "pd.Series[Any]", names: Names) -> list[str]:
    texts = [f"{each:.6g}" if isinstance(each, float) else str(each) for each in column]
    return [names.of(text, f"{column.name}={text}", text) for text in texts]


def lay_out_subgroups(result: Subgroups, names: Names) -> Layout:
    """Put each variable's test of interaction on its heading, above its levels."""
    data, fit = result.table, result.fit
    rows, places, tests = [Row(names.variable(data["variable"].iloc[0]), heading=True)], [0], [""]
    for variable, part in data.iloc[1:].groupby("variable", sort=False):
        rows.append(Row(names.variable(str(variable)), heading=True))
        tests += [journal.p_value(part["p_interaction"].iloc[0]), *[""] * len(part)]
        places += range(len(rows), len(rows) + len(part))
        rows += [Row(names.level(each, str(variable)), indented=True) for each in part["level"]]

    def spread(cells: Any) -> list[str]:
        by_place = dict(zip(places, cells, strict=True))
        return [by_place.get(k, "") for k in range(len(rows))]

    notes = [describe(fit, names), *map(plain, result.notes)]
    size = count_heading(fit.frame)
    if result.by_arm is None:
        counts = {size: spread(map(journal.count, data["n"]))}
        counts["Events"] = spread(map(journal.count, data["events"]))
    else:
        arms = list(dict.fromkeys(result.by_arm.columns.get_level_values(0)))
        shown = [_arm(result, str(arm), names) for arm in arms]
        counts = {
            name: spread(
                f"{journal.count(events)}/{journal.count(n)}"
                for events, n in result.by_arm[arm][["events", "n"]].to_numpy()
            )
            for name, arm in zip(shown, arms, strict=True)
        }
        notes.insert(
            0,
            f"{shown[1]} against {shown[0]}. Counts are"
            f" events/{size.replace('Records', 'records')}.",
        )
    values = np.full((len(rows), 3), np.nan)
    values[places] = data[INTERVAL]
    heading = interval_heading(fit._effect_name, result.level)
    results = {
        heading: spread(_formatted(values[places], result.is_ratio)),
        "p for interaction": tests,
    }
    marks = Marks(values, heading, result.is_ratio, float(result.is_ratio), overall=True)
    notes.append(abbreviations("NE" in tests or np.isnan(values[places]).any()))
    return Layout("Subgroup", rows, [Panel("", counts, results, marks)], notes)


def _arm(result: Subgroups, arm: str, names: Names) -> str:
    fit, position = result.fit, result.fit.names.index(result.term)
    (label,) = next(
        t.variables for t in fit.design.terms if t.columns.start <= position < t.columns.stop
    )
    variable = variable_name(fit.frame.schema.specification.variables[label])
    bare = arm in ("TRUE", "FALSE") or arm.lstrip("-").replace(".", "").isdigit()
    return names.of(f"{names.variable(variable)} = {arm}" if bare else arm, f"{variable}={arm}")
