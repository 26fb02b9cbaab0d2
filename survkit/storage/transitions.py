"""A model's states and transitions, its list of formulas, and how its curves start."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from survkit.frame import Response
from survkit.frame.transitions import Transitions
from survkit.models.cox.curves import CoxBaseline
from survkit.models.multistate.curves import TransitionBaselines
from survkit.models.multistate.layout import Layout
from survkit.models.multistate.rules import Rule, Rules, Terms
from survkit.storage.records import Json, Record, written


def write_states(response: Response) -> Json:
    """Describe the states, unless the causes imply them."""
    if (moves := response.transitions) is None:
        return {}
    pairs = [{"from": origin + 1, "to": destination + 1} for origin, destination in moves.pairs]
    return {"states": list(moves.states), "transitions": pairs if response.multistate else None}


def with_states(response: Response, record: Record) -> Response:
    """Give a response the states that its record lists."""
    if "states" not in record:
        return response
    states, causes = record.texts("states"), response.causes
    if not causes or states[-len(causes) :] != causes:
        raise record.fault("states", "must end with the causes")
    if not record.has("transitions"):
        if len(states) != len(causes) + 1:
            raise record.fault("states", "must have one more than the causes")
        return replace(response, transitions=Transitions.among_causes(causes, states[0]))
    pairs = tuple(
        (each.whole("from", 1, len(states)) - 1, each.whole("to", 1, len(states)) - 1)
        for each in record.records("transitions")
    )
    if not pairs or list(pairs) != sorted(set(pairs), key=lambda pair: pair[::-1]):
        raise record.fault("transitions", "must be in order of destination and origin")
    # There are no rows, so `current` only marks the response as multi-state.
    current = np.zeros(len(response.left), dtype=np.intp)
    return replace(response, transitions=Transitions(states, pairs), current=current)


def write_rules(rules: Rules) -> Json:
    """Describe the formulas of a list, after its first."""
    lines = [
        {
            "text": line.text,
            "adds": _write_terms(line.added),
            "removes": _write_terms(line.removed),
            "common": line.common,
            "shared": line.shared,
        }
        for line in rules.lines
    ]
    return {"lines": lines, "only_where_added": _write_terms(rules.restricted)}


def read_rules(record: Record) -> Rules:
    lines = tuple(
        Rule(
            each.text("text"),
            _read_terms(each, "adds"),
            _read_terms(each, "removes"),
            each.flag("common"),
            each.flag("shared"),
        )
        for each in record.records("lines")
    )
    return Rules(lines, _read_terms(record, "only_where_added"))


def _write_terms(terms: Terms) -> list[Json]:
    return [{"variables": variables} for variables in sorted(map(sorted, terms))]


def _read_terms(record: Record, key: str) -> Terms:
    return frozenset(frozenset(each.texts("variables")) for each in record.records(key))


def write_start(baselines: TransitionBaselines) -> Json:
    return {"time": baselines.start, "probabilities": written(baselines.initial.T)}


def read_start(
    record: Record, parts: Sequence[CoxBaseline], layout: Layout, multistate: bool
) -> TransitionBaselines:
    """Join the transitions' baselines. Competing risks start in the first state, at the origin."""
    strata, states = len(parts[0].last_times), len(layout.transitions.states)
    if not multistate:
        initial = np.eye(states, 1).repeat(strata, axis=1)
        return TransitionBaselines(parts, layout, parts[0].first_time, initial)
    start = record.record("start")
    initial = start.numbers("probabilities", strata, states, allowed="nonnegative").T
    if not np.allclose(initial.sum(axis=0), 1):
        raise start.fault("probabilities", "must sum to 1 in each stratum")
    return TransitionBaselines(parts, layout, start.number("time"), initial)
