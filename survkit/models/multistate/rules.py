"""R's list of formulas, which gives some transitions their own terms or ties them together."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from survkit.errors import SurvkitError
from survkit.formula.algebra import Labels, expand
from survkit.formula.parser import parse
from survkit.formula.syntax import Call, Chain, Literal, Name, Node, String, Unary
from survkit.frame.accepts import Accepts
from survkit.frame.specification import split_formula, two_sides
from survkit.frame.transitions import Transitions

Terms = frozenset[frozenset[str]]
_OPTIONS = re.compile(r"/\s*((?:common|shared)(?:\s*\+\s*(?:common|shared))*)\s*$")
_EXAMPLE = """as in '1:2 ~ age', '0:"death" ~ sex / common' or '1:3 + 2:3 ~ 1 / shared'"""


@dataclass(frozen=True)
class Rule:
    """One line after the first.

    Attributes
    ----------
    common, shared : bool
        Whether its transitions have one coefficient for each added term, and proportional
        baseline hazards. With `common` and no terms, they have one baseline hazard.
    """

    text: str
    added: Terms
    removed: Terms
    common: bool
    shared: bool

    def members(self, transitions: Transitions) -> list[int]:
        """Return the positions of the transitions that it names, in the order named."""
        left = two_sides(self.text)[0]
        named, pairs = dict.fromkeys(_pairs(left, transitions)), transitions.pairs
        if not (found := [pairs.index(pair) for pair in named if pair in pairs]):
            raise left.fault(
                f"{left.label} names no transition that occurs in the data. Those are"
                f" {', '.join(transitions.labels)}, where {transitions.legend}."
            )
        return found


@dataclass(frozen=True)
class Rules:
    """The `lines` after the first, and the terms that are `restricted` to those lines."""

    lines: tuple[Rule, ...]
    restricted: Terms

    @property
    def optional(self) -> frozenset[str]:
        """The variables that some transitions may not need."""
        return frozenset().union(*self.restricted, *(t for x in self.lines for t in x.removed))


def read_formulas(formulas: Sequence[Any], accepts: Accepts) -> tuple[str, Rules | None]:
    """Return one formula that has every term, and the rules that share the terms out."""
    if not formulas or not all(isinstance(each, str) for each in formulas):
        raise SurvkitError(
            f"A list of formulas holds text: a whole formula, then lines {_EXAMPLE}."
        )
    first, *others = formulas
    if not others:
        return first, None
    response, right = two_sides(first)
    everywhere, lines, further = _terms(right), [], dict[frozenset[str], Labels]()
    for text in others:
        options = _OPTIONS.search(text)
        # A leading minus would remove nothing, once the line is added to the known terms.
        line = re.sub(r"~\s*-", "~ 1 -", text[: options.start()] if options else text)
        left, side = split_formula(line)
        if left is None:
            raise side.fault(f"Each later formula needs its transitions on the left, {_EXAMPLE}.")
        known, added = everywhere | frozenset(further), _terms(side)
        _check(side, accepts, frozenset().union(*known, *added))
        further |= {frozenset(term): term for term in expand([side]).terms}
        kept = _terms(parse(" + ".join([*(f"({':'.join(term)})" for term in known), side.label])))
        flags = (bool(options and name in options[1]) for name in ("common", "shared"))
        lines.append(Rule(text, added, known - kept, *flags))
    if any("." in each.columns for text in formulas for each in two_sides(text)):
        raise SurvkitError("In a list of formulas, name each variable: . is not available.")
    new = {key: term for key, term in further.items() if key not in everywhere}
    union = " + ".join([right.label, *map(":".join, new.values())])
    return f"{response.label} ~ {union}", Rules(tuple(lines), frozenset(new))


def _terms(side: Node) -> Terms:
    return frozenset(map(frozenset, expand([side]).terms))


def _check(side: Node, accepts: Accepts, in_model: frozenset[str]) -> None:
    expansion = expand([side])
    if not expansion.intercept:
        raise side.fault("A Cox model has no intercept to remove. To drop a term, write - term.")
    for label, node in expansion.variables.items():
        if special := accepts.special_of(node):
            raise node.fault(
                f"{special.name}() goes in the first formula, and holds for every transition."
            )
        if isinstance(node, Name) and node.name in ("common", "shared"):
            raise node.fault(f"{node.name} goes at the end of the line, after a slash, {_EXAMPLE}.")
        if label not in in_model:
            raise node.fault(f"{label} is in no earlier formula, so it cannot be removed.")


def _pairs(node: Node, transitions: Transitions) -> list[tuple[int, int]]:
    match node:
        case Chain(links=((":", to),)):
            ends = _states(node.first, transitions), _states(to, transitions)
            return [(origin, end) for end in ends[1] for origin in ends[0]]
        case Chain() if all(operator == "+" for operator, _ in node.links):
            return [pair for each in node.children for pair in _pairs(each, transitions)]
        case Unary(operator="("):
            return _pairs(node.operand, transitions)
    raise node.fault(f"{node.label} is not a transition, which is written from:to, {_EXAMPLE}.")


def _states(node: Node, transitions: Transitions) -> list[int]:
    count = len(transitions.states)
    match node:
        case Literal(number=0):
            return list(range(count))
        case Literal(number=number) if number in range(1, count + 1):
            return [k for k in range(count) if k + 1 == number]
        case String(text=name) if name in transitions.states:
            return [transitions.states.index(name)]
        case Call(function="c" | "state") | Unary(operator="("):
            return [state for each in node.children for state in _states(each, transitions)]
        case Chain(links=((":", last),)):
            ends = _states(node.first, transitions) + _states(last, transitions)
            return list(range(min(ends), max(ends) + 1))
    raise node.fault(
        f"{node.label} is not a state. Give its number, its name in quotes, or 0 for any state:"
        f" {transitions.legend}."
    )
