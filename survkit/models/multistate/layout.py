"""Which coefficients and which baseline hazard each transition has."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from survkit.arrays import Bools, Floats, Ints
from survkit.errors import SurvkitError
from survkit.frame import Design, Term
from survkit.frame.transitions import Transitions
from survkit.models.multistate.rules import Rules


@dataclass(frozen=True, eq=False)
class Layout:
    """The coefficients of a model's transitions, in R's order.

    Attributes
    ----------
    design : Design
        Their names, with a term such as `age_1:2` for each term in each transition.
    coefficients : array of int
        For each transition and each of the formula's columns, its coefficient or -1. A last column
        has that of the transition's log hazard ratio to a baseline that it shares.
    baselines : array of int
        For each transition, the first named of those that have its baseline hazard.
    """

    transitions: Transitions
    design: Design
    coefficients: Ints
    baselines: Ints

    @cached_property
    def linked(self) -> bool:
        """Whether any transitions have a coefficient or a baseline hazard in common."""
        repeated = np.count_nonzero(self.coefficients >= 0) > len(self.design.names)
        return bool(repeated or len(set(self.baselines.tolist())) < len(self.baselines))

    @cached_property
    def whole(self) -> bool:
        """Whether each transition has a model of its own, with all of the formula's columns."""
        return not self.linked and bool((self.coefficients[:, :-1] >= 0).all())

    @cached_property
    def positions(self) -> Ints:
        """A row for each transition, of the coefficients on which its hazard may depend."""
        every = np.arange(len(self.design.names))
        return self.coefficients[:, :-1] if self.whole else np.tile(every, (len(self.baselines), 1))

    def own(self, members: Sequence[int]) -> Ints:
        """Return the coefficients of some transitions."""
        used = self.coefficients[list(members)]
        return np.unique(used[used >= 0])

    def sharing(self, transition: int) -> list[int]:
        """Return the transitions that have this one's baseline hazard."""
        return list(np.flatnonzero(self.baselines == self.baselines[transition]).tolist())

    def columns(self, matrix: Floats, transition: int, positions: Ints) -> Floats:
        """Turn the formula's columns into a transition's, for the coefficients at `positions`."""
        own, columns = self.coefficients[transition], np.zeros((len(matrix), len(positions)))
        places = np.searchsorted(positions, own)
        columns[:, places[:-1][own[:-1] >= 0]] = matrix[:, own[:-1] >= 0]
        columns[:, places[-1:][own[-1:] >= 0]] = 1
        return columns

    def needs(self, term: Term) -> Bools:
        """Mark the transitions that have one of the formula's terms."""
        return np.asarray((self.coefficients[:, term.columns] >= 0).any(axis=1))

    def term_positions(self, design: Design) -> dict[str, Ints]:
        """Return where each of the formula's terms has its coefficients, in all the transitions."""
        used = {term.label: self.coefficients[:, term.columns] for term in design.terms}
        return {label: np.unique(each[each >= 0]) for label, each in used.items()}


def lay_out(transitions: Transitions, design: Design, rules: Rules | None) -> Layout:
    """Give each transition the formula's terms, or those that the rules give it."""
    owners, baselines, ratios = _apply(transitions, design, rules)
    suffixes = transitions.labels
    if rules is None and len(set(transitions.origins.tolist())) == 1:
        suffixes = tuple(transitions.states[k] for k in transitions.destinations)
    names, terms = list[str](), list[Term]()
    coefficients = np.full((len(transitions), len(design.names) + 1), -1)
    copies = Counter(j for k, row in enumerate(owners) for j in np.flatnonzero(row == k).tolist())

    def add(term: Term, columns: Sequence[str], suffix: str) -> Ints:
        place = slice(len(names), len(names) + len(columns))
        names.extend(column + suffix for column in columns)
        terms.append(replace(term, label=term.label + suffix, columns=place))
        return np.arange(place.start, place.stop)

    for k, j in np.argwhere(owners == np.arange(len(owners))[:, None]).tolist():
        term, suffix = design.terms[j], f"_{suffixes[k]}" * (rules is None or copies[j] > 1)
        coefficients[owners[:, j] == k, term.columns] = add(
            term, design.names[term.columns], suffix
        )
    for k in np.flatnonzero(ratios).tolist():
        name = f"ph({suffixes[k]}/{suffixes[baselines[k]]})"
        coefficients[k, -1:] = add(Term(name, slice(0), (), ()), [name], "")
    return Layout(transitions, Design(tuple(names), tuple(terms), False), coefficients, baselines)


def _apply(
    transitions: Transitions, design: Design, rules: Rules | None
) -> tuple[Ints, Ints, Bools]:
    """Follow the rules, in order.

    Return the transition whose coefficients each transition uses for each term, or -1; that whose
    baseline it has; and whether it is a multiple of that baseline.
    """
    baselines, ratios = np.arange(len(transitions)), np.zeros(len(transitions), dtype=bool)
    keys = [frozenset(term.variables) for term in design.terms]
    # Transitions with the same mark have the same coefficients.
    marks = np.tile(baselines[:, None], len(keys))
    marks[:, [bool(rules and key in rules.restricted) for key in keys]] = -1
    for number, rule in enumerate(rules.lines if rules else (), start=len(transitions)):
        members = rule.members(transitions)
        for j, key in enumerate(keys):
            if key in rule.added:
                marks[members, j] = number if rule.common else members
            elif key in rule.removed:
                marks[members, j] = -1
        if rule.shared or (rule.common and not rule.added | rule.removed):
            if np.isin(baselines, baselines[members]).sum() > len(set(baselines[members])):
                raise SurvkitError(
                    f"In {rule.text!r}, a transition already shares a baseline hazard. Name all"
                    " that share one in a single line."
                )
            baselines[members], ratios[members[1:]] = members[0], rule.shared
    first = (marks[:, None] == marks).argmax(axis=1)
    return np.where(marks < 0, -1, first), baselines, ratios
