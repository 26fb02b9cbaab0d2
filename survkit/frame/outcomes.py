"""Read the left side of a formula: every form of Surv(), and the coding of its event."""

import difflib
import re
from dataclasses import replace

import numpy as np

from survkit.arrays import Floats
from survkit.errors import choose_short, listing
from survkit.formula.arguments import Arguments, match_arguments
from survkit.formula.columns import on_fitted_levels
from survkit.formula.context import Context
from survkit.formula.expression import per_row
from survkit.formula.labels import level_label
from survkit.formula.scope import Scope
from survkit.formula.spelling import folded
from survkit.formula.syntax import Call, Node, String, Unary, column_name
from survkit.formula.values import (
    NO_ROWS,
    NUMERAL,
    Categories,
    Logical,
    Numbers,
    Value,
    as_factor,
    as_labels,
    as_numbers,
)
from survkit.frame.accepts import UNTIMED
from survkit.frame.response import Response
from survkit.numerics.sizes import MOST_CAUSES, require_size
from survkit.numerics.whole import all_whole

SIGNATURE = "time time2 event type * entry censored"
TYPES = ("right", "left", "interval", "interval2", "counting", "current", "mstate")

CENSORING_WORD = re.compile(r"(right.?)?cens(or\w*)?|alive|none|no.?event|event.?free|0+(\.0+)?")
NEGATION = re.compile(r"^(not|non|no|un)[-_]?")


def is_surv(node: Node) -> bool:
    return isinstance(node, Call) and node.function in ("Surv", "sk.Surv")


def follow_up_nodes(node: Node, kind: str) -> list[Node]:
    """Return the expressions for when follow-up ended, which no covariate may depend on."""
    if not isinstance(node, Call) or kind in UNTIMED:
        return []
    nodes, _ = match_arguments(node, SIGNATURE)
    if kind == "interval" and "time2" in nodes and nodes.get("type", node).label != '"current"':
        return [nodes["time"], nodes["time2"]]
    return [nodes["time2" if "time2" in nodes and "event" in nodes else "time"]]


def read_binary(node: Node, scope: Scope) -> Response:
    event = as_numbers(per_row(scope, node), node)
    if not ((event == 0) | (event == 1) | np.isnan(event)).all():
        raise node.fault(
            f"{node.label} must be 0/1 or logical. Write {node.label} == k for a case."
        )
    return ending_at(np.ones(len(event)), event, "binary")


def read_count(node: Node, scope: Scope) -> Response:
    count = as_numbers(per_row(scope, node), node)
    if not all_whole(count):  # a rate times its exposure may miss by rounding
        count = np.where(np.isclose(count, np.rint(count), 1e-12, 1e-12), np.rint(count), count)
    return replace(ending_at(np.ones(len(count)), np.sign(count), "count"), count=count)


def ending_at(time: Floats, event: Floats, kind: str) -> Response:
    # The time, infinity or NaN for an event of 1, 0 or NaN; np.where is slow on a random pattern.
    bound = 0.5 - event
    bound *= np.inf
    return Response(kind, time, np.maximum(time, bound, out=bound))


def read_surv(call: Call, scope: Scope) -> Response:
    """Read every row. A missing one has NaN at an end."""
    arguments = Arguments(call, SIGNATURE, scope)
    given = [
        arguments.node("time"),
        *(arguments.node(n) for n in ("time2", "event") if n in arguments),
    ]
    form = choose_short(
        "type", arguments.text("type", "counting" if len(given) == 3 else "right"), TYPES
    )
    counts = {"right": (1, 2), "counting": (3,), "interval": (2, 3), "mstate": (2, 3)}.get(
        form, (2,)
    )
    if len(given) not in counts:
        wanted = " or ".join(map(str, counts))
        raise arguments.fault(f'type="{form}" takes {wanted} variables, not {len(given)}.')
    if "censored" in arguments and (form not in ("right", "counting", "mstate") or len(given) == 1):
        raise arguments.fault("censored= names a level of the status, for competing risks.")
    entry = arguments.node("entry") if "entry" in arguments else None
    if form.startswith("interval"):
        response = read_interval(scope, *given)
    else:
        if len(given) == 3:
            if entry is not None:
                raise arguments.fault("the start time is the entry time, so leave out entry=.")
            entry, *given = given
        response = read_status(arguments, form, *given)
    kind = "counting" if response.kind == "right" and entry is not None else response.kind
    times = [*given[: 1 + form.startswith("interval")], *filter(None, [entry])]
    sources = (scope.columns.get(name) for node in times for name in node.columns)
    return replace(
        response,
        kind=kind,
        single=any(isinstance(value, Numbers) and value.single for value in sources),
        entry=None if entry is None else read_times(scope, entry),
        time_label=f"Time ({given[0].label} to {given[1].label})"
        if form.startswith("interval")
        else given[0].label,
    )


def read_times(scope: Context, node: Node) -> Floats:
    value = per_row(scope, node)
    if isinstance(value, Logical) and not value.missing().all():
        raise node.fault(
            f"{node.label} is logical, but a time is needed, as in Surv(time, status)."
        )
    return as_numbers(value, node)


def read_interval(scope: Scope, first: Node, second: Node, code: Node | None = None) -> Response:
    start, end = read_times(scope, first), read_times(scope, second)
    if code is None:
        left = np.where(np.isnan(start), -np.inf, start)
        return Response("interval", left, np.where(np.isnan(end), np.inf, end))
    codes = as_numbers(per_row(scope, code), code)
    if not (np.isin(codes, (0, 1, 2, 3)) | np.isnan(codes)).all():
        raise code.fault(f"{code.label} must be 0 (right), 1 (exact), 2 (left) or 3 (interval).")
    right = np.select([codes == 0, codes < 3, codes == 3], [np.inf, start, end], np.nan)
    return Response("interval", np.where(codes == 2, -np.inf, start), right)


def read_status(arguments: Arguments, form: str, when: Node, node: Node | None = None) -> Response:
    time = read_times(arguments.scope, when)
    if node is None:
        return Response("right", time, time)
    status = per_row(arguments.scope, node)
    if isinstance(status, Categories) or "censored" in arguments or form == "mstate":
        return read_causes(arguments, form, time, status, node)
    codes = as_numbers(status, node)
    event_code = arguments.learn(lambda: 2 if (codes == 2).any() else 1)
    event = codes if event_code == 1 else codes - 1
    if not ((event == 0) | (event == 1) | np.isnan(event)).all():
        raise node.fault(unreadable_status(arguments, time, codes, when, node))
    coding = node.label if isinstance(status, Logical) else f"{node.label} == {event_code}"
    response = replace(ending_at(time, event, "right"), coding=coding)
    if form == "left":
        left = np.where(event == 0, -np.inf, time)
        return Response("left", left, np.where(np.isnan(event), np.nan, time), coding=coding)
    if form == "current":
        return replace(response, kind="interval", left=np.where(event == 1, -np.inf, time))
    return response


def unreadable_status(
    arguments: Arguments, time: Floats, codes: Floats, when: Node, node: Node
) -> str:
    found = np.unique(codes[~np.isnan(codes)])
    shown = ", ".join(map(level_label, found[:5])) + (" and more" if len(found) > 5 else "")
    opening = f"The event indicator {node.label} has the values {shown}"
    if arguments.scope.replaying:
        fitted = "1/2" if arguments.learn(lambda: 1) == 2 else "0/1"
        return f"{opening} in the new data, but was coded {fitted} in the fit."
    opening += ", but must be 0/1, 1/2 or logical."
    known = time[~np.isnan(time)]
    if np.isin(known, (0, 1)).all() or np.isin(known, (1, 2)).all():
        swapped = "time, status" if when.label == "time" else f"{node.label}, {when.label}"
        return f"{opening} The time comes first: write Surv({swapped})."
    if len(found) > 10 or not (codes < time).any():
        return (
            f"{opening} If these are the two ends of an interval, write"
            f' Surv({when.label}, {node.label}, type="interval"). For a code, write'
            f" {node.label} == k."
        )
    return (
        f"{opening} Say which is the event, as in {node.label} == {level_label(found[-1])}, or for"
        f" competing risks add censored={level_label(found[0])}."
    )


def read_causes(
    arguments: Arguments, form: str, time: Floats, status: Value, node: Node
) -> Response:
    fitted = arguments.learn(lambda: censoring_first(arguments, form, status, node))
    cause = on_fitted_levels(as_labels(status, node), fitted, node).codes
    response = ending_at(time, np.where(cause < 0, np.nan, cause > 0), "competing")
    coding = f"censored if {fitted.levels[0]}"
    return replace(response, cause=cause, causes=fitted.levels[1:], coding=coding)


def censoring_first(arguments: Arguments, form: str, status: Value, node: Node) -> Categories:
    """Order the levels of a competing-risks status. Sort order never decides what is censored."""
    factor = as_factor(status, node)
    levels = factor.levels
    remedy = "Check that it is the status, and merge the rare causes."
    require_size(len(levels) - 1, MOST_CAUSES, f"The status {node.label}", "causes", remedy)
    while isinstance(node, Unary):
        node = node.operand
    declared = column_name(node) is None and isinstance(status, Categories) and not status.text
    if "censored" in arguments:
        named = arguments.labels("censored")
        if len(named) != 1 or (censored := named[0]) is None:
            raise arguments.fault(f"censored must be one value of {node.label}.")
        if near := near_misses(censored, levels):
            raise arguments.fault(
                f"censored is {censored!r}, but {node.label} has the value {near[0]!r}, which would"
                f" count as a cause. Did you mean {near[0]!r}? Otherwise clean the column, or write"
                f" factor({node.label}, levels) with the censoring level first."
            )
    elif form in ("left", "current"):
        raise node.fault(f'The status must be 0/1 or logical here. Write {node.label} == "level".')
    elif factor.first_chosen or _starts_with_censoring(status):
        censored = levels[0]
    elif "0" in levels and (declared or form == "mstate"):
        censored = "0"
    else:
        quoted = [String(node.place, level).label for level in levels[:20]] or ['"level"']
        raise node.fault(
            f"The event indicator {node.label} has the levels {listing(quoted)}, and nothing says"
            f" which means censored. For one kind of event write {node.label} == {quoted[-1]}. For"
            f" competing risks add censored={quoted[0]}, or write factor({node.label}, levels) with"
            " the censoring level first."
        )
    return Categories(NO_ROWS, (censored, *(level for level in levels if level != censored)))


def _starts_with_censoring(status: Value) -> bool:
    """Tell whether a factor of several events names its first level, as R's `tmerge` does."""
    if not isinstance(status, Categories) or status.text or len(status.levels) < 3:
        return False
    return status.levels[0].lower() in ("censor", "censored", "censoring")


def near_misses(censored: str, levels: tuple[str, ...]) -> list[str]:
    """List the other levels that probably mean censored. Nobody need have the named one."""
    others = [level for level in levels if level != censored]
    named, *plain = folded([censored, *others])

    def is_near(level: str) -> bool:
        if level == named or censored in levels:
            return level == named
        if CENSORING_WORD.fullmatch(level):
            return True
        if NUMERAL.fullmatch(named) and NUMERAL.fullmatch(level):
            return float(named) == float(level)
        # "no relapse" is no misspelling of "relapse", nor "cause0" of "cause1".
        opposite = NEGATION.sub("", named) == level or NEGATION.sub("", level) == named
        numbered = re.sub(r"\d", "", named) == re.sub(r"\d", "", level)
        alike = difflib.SequenceMatcher(None, level, named).ratio() >= 0.8
        return alike and not (opposite or numbered)

    return [level for level, each in zip(others, plain, strict=True) if is_near(each)]
