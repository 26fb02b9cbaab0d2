"""A term's rows in a table. Each has a combination of coefficients, and some subjects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from survkit.arrays import Bools, Floats, Ints
from survkit.estimation.fit import Fit
from survkit.formula.syntax import Call, Node
from survkit.formula.values import Basis, Categories, Value
from survkit.frame import Term
from survkit.models.parametric.model import time_varying

# These bind separate variables together. Any other term of several columns is a curve.
_MATRICES = ("cbind", "as.matrix", "ridge")

Levels = tuple[str | None, ...]
Members = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class TermRow:
    """One row.

    Attributes
    ----------
    levels : tuple
        For each variable of the term, its level or column, which is None for a number.
    weights : ndarray or None
        The combination of the term's coefficients, if the row has an estimate.
    members : tuple
        The factors, each with a level, that define the fitted rows which this row counts.
    """

    levels: Levels
    weights: Floats | None
    members: Members = ()
    reference: bool = False

    def counted(self, fit: Fit) -> Bools:
        """Mark the fitted rows that belong to it."""
        chosen = np.ones(fit.n, dtype=bool)
        for label, level in self.members:
            factor = factors_of(fit)[label]
            chosen &= factor.codes == (factor.levels.index(level) if level in factor.levels else -1)
        return chosen


def tabulated_terms(fit: Fit, equation: str = "main") -> list[Term]:
    """Return an equation's terms, but for those that only name strata."""
    strata = set(fit.frame.schema.specification.strata)
    design = fit.design if equation == "main" else fit.frame.designs.get(equation)
    return [t for t in design.terms if not strata.issuperset(t.variables)] if design else []


def is_curve(fit: Fit, label: str) -> bool:
    """Tell a spline or a polynomial, whose coefficients mean nothing one by one."""
    value, node = fit.frame.variables[label], fit.frame.schema.specification.variables[label]
    several = isinstance(value, Basis) and len(value.suffixes) > 1
    return several and isinstance(node, Call) and node.function not in _MATRICES


def changes_with_time(fit: Fit, term: Term, equation: str) -> bool:
    """Tell a term of `tvc=`, whose coefficients mean nothing one by one either."""
    return equation == "main" and term.label in time_varying(fit)


def factors_of(fit: Fit) -> dict[str, Categories]:
    """Return the variables that are factors, by their labels."""
    return {k: each for k, each in fit.frame.variables.items() if isinstance(each, Categories)}


def levels_in(fits: Sequence[Fit], label: str) -> list[str]:
    """Return the levels of a factor that occur in any of the fits."""
    found = {level for fit in fits for level in factors_of(fit)[label].found()}
    return [level for level in factors_of(fits[0])[label].levels if level in found]


def interacting(fit: Fit) -> set[str]:
    """Return the variables that are in an interaction."""
    terms = [*fit.design.terms, *tabulated_terms(fit, "cure")]
    return {each for term in terms if len(term.variables) > 1 for each in term.variables}


def rows_of(
    fits: Sequence[Fit], term: Term, estimated: Bools, equation: str
) -> tuple[list[TermRow], Floats]:
    """Return the rows that some fit has, and the combinations that are 0 without the term."""
    fit = fits[0]
    frame, axes = fit.frame, np.eye(len(estimated))
    if changes_with_time(fit, term, equation) or any(is_curve(fit, v) for v in term.variables):
        return [TermRow((None,) * len(term.variables), None)], axes[estimated]
    design = frame.designs[equation]
    codings = design.codings[[each.label for each in design.terms].index(term.label)]
    values = [frame.variables[label] for label in term.variables]
    if len(values) == 1 and isinstance(values[0], Categories) and term.special is None:
        assert codings[0] is not None
        present = np.flatnonzero(np.isin(values[0].levels, levels_in(fits, term.label)))
        rows = list(_against_reference(term.label, values[0], present, codings[0], estimated))
        return rows, np.array(
            [r.weights for r in rows if r.weights is not None and not r.reference]
        )
    cells: list[tuple[Levels, Members]]
    if term.special in ("tt", "ridge"):
        names = fit.design.names[term.columns]
        whole = len(names) == 1
        cells = [((None if whole else name.removeprefix(term.label),), ()) for name in names]
    else:
        nodes = [frame.schema.specification.variables[label] for label in term.variables]
        cells = list(_cells(nodes, values, codings))
    rows = [
        TermRow(levels, axis if known else None, members)
        for (levels, members), axis, known in zip(cells, axes, estimated, strict=True)
    ]
    return [row for row in rows if any(row.counted(each).any() for each in fits)], axes[estimated]


def _against_reference(
    label: str, factor: Categories, present: Ints, coding: Floats, estimated: Bools
) -> Iterator[TermRow]:
    """Set each level that occurs against the reference, however the factor is coded."""
    reference = next((k for k in present if not coding[:, k].any()), present[0])
    # Columns that are aliased only because a level is empty take nothing from these comparisons.
    complete = estimated.sum() >= len(present) - 1
    for k in present:
        weights = coding[:, k] - coding[:, reference]
        known = complete or not weights[~estimated].any()
        level = factor.levels[k]
        yield TermRow(
            (level,), weights * estimated if known else None, ((label, level),), k == reference
        )


def _cells(
    nodes: list[Node], values: list[Value], codings: tuple[Floats | None, ...]
) -> Iterator[tuple[Levels, Members]]:
    """Yield the levels and the members of each column. The first variable varies fastest."""
    parts = [list(_columns(*each)) for each in zip(nodes, values, codings, strict=True)]
    for cell in product(*parts[::-1]):
        levels, members = zip(*cell[::-1], strict=True)
        yield levels, sum(members, ())


def _columns(
    node: Node, value: Value, coding: Floats | None
) -> Iterator[tuple[str | None, Members]]:
    if not isinstance(value, Categories) or coding is None:
        suffixes = value.suffixes if isinstance(value, Basis) else [""]
        yield from ((name or None, ()) for name in suffixes)
    elif np.isin(coding, (0, 1)).all() and (coding.sum(axis=1) == 1).all():
        levels = [value.levels[k] for k in coding.argmax(axis=1)]
        yield from ((level, ((node.label, level),)) for level in levels)
    else:
        yield from ((name, ()) for name in value.contrast.columns(value.levels)[1])
