"""Lay out an equation's columns by R's coding rules, and fill them for any rows."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from survkit.arrays import Floats
from survkit.errors import SurvkitError, listing
from survkit.formula.contrasts import INDICATORS, POLYNOMIAL, Contrast
from survkit.formula.syntax import Call, Node
from survkit.formula.values import Basis, Categories, Positions, Value
from survkit.frame.accepts import Accepts
from survkit.frame.specification import Equation, Specification

MAX_COLUMNS, MAX_WIDE_COLUMNS = 5_000, 100_000
MAX_CELLS = 2_000_000_000
MAX_ORDERED_LEVELS = 50


@dataclass(frozen=True)
class Term:
    """One term of an equation.

    Attributes
    ----------
    label : str
        R's name for it.
    columns : slice
        Its place in the design matrix.
    variables : tuple of str
        The expressions that it multiplies.
    sources : tuple of str
        The columns of the data that it reads.
    special : str or None
        The name of the special that it calls, such as "tt" or "pspline".

    Examples
    --------
    >>> lung = sk.load_dataset("lung")
    >>> frame = sk.model_frame("Surv(time, status) ~ log(age):sex", lung, sk.Accepts("myfit"))
    >>> frame.designs["main"].terms[0].sources
    ('age', 'sex')
    """

    label: str
    columns: slice
    variables: tuple[str, ...]
    sources: tuple[str, ...]
    special: str | None = None


@dataclass(frozen=True)
class Design:
    """The columns of one equation.

    Attributes
    ----------
    names : tuple of str
        R's names for them, with "(Intercept)" first if there is one.
    terms : tuple of Term
        The terms other than the intercept.
    intercept : bool

    Examples
    --------
    >>> lung = sk.load_dataset("lung")
    >>> frame = sk.model_frame("Surv(time, status) ~ factor(sex)", lung, sk.Accepts("myfit"))
    >>> frame.designs["main"].names
    ('(Intercept)', 'factor(sex)2')
    """

    names: tuple[str, ...]
    terms: tuple[Term, ...]
    intercept: bool
    # For each term and each of its variables, the contrast table if it is a factor.
    codings: tuple[tuple[Floats | None, ...], ...] = field(default=(), repr=False, compare=False)


def lay_out(
    equation: Equation,
    specification: Specification,
    fitted: Mapping[str, Value],
    columns: Mapping[str, object],
    accepts: Accepts,
) -> Design:
    """Name and code the columns. `fitted` gives each variable's type and levels."""
    contrasts = choose_contrasts(equation, fitted)
    check_size(equation, contrasts, fitted, MAX_WIDE_COLUMNS if accepts.wide else MAX_COLUMNS)
    strata_are_terms = accepts.strata == "equations"
    names, terms, codings = ["(Intercept)"] * equation.intercept, [], []
    for labels, chosen in zip(equation.terms, contrasts, strict=True):
        nodes = [specification.variables[label] for label in labels]
        tables: list[Floats | None] = []
        products: list[str] = []
        for node, contrast in zip(nodes, chosen, strict=True):
            table, parts = code_variable(node, fitted[node.label], contrast, strata_are_terms)
            special = specification.specials.get(node.label)
            if special and special.column_names and isinstance(node, Call):
                parts = special.column_names(node, len(parts)) or parts
            products = [f"{a}:{b}" for b in parts for a in products] if tables else parts
            tables.append(table)
        sources = dict.fromkeys(name for node in nodes for name in node.columns if name in columns)
        place = slice(len(names), len(names) + len(products))
        name = special.name if special and len(nodes) == 1 else None
        terms.append(Term(":".join(labels), place, labels, tuple(sources), name))
        codings.append(tuple(tables))
        names += products
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise SurvkitError(
            f"Two columns of the design would both be named {listing(repeated)}, since a factor's"
            " name and level spell another's. Rename a variable, or wrap the factor in factor()."
        )
    return Design(tuple(names), tuple(terms), equation.intercept, tuple(codings))


def choose_contrasts(
    equation: Equation, fitted: Mapping[str, Value]
) -> list[list[Contrast | None]]:
    """A factor gets contrasts if the rest of its term is covered already, and else indicators."""
    covered = [set(term) for term in equation.implied]
    needs_constant = not (equation.intercept or equation.absorbed)
    contrasts = []
    for term in equation.terms:
        chosen: list[Contrast | None] = []
        for label in term:
            value, rest = fitted[label], set(term) - {label}
            if not isinstance(value, Categories):
                chosen.append(None)
                continue
            reduced = not needs_constant and (not rest or any(rest <= each for each in covered))
            chosen.append(value.contrast if reduced else INDICATORS)
            needs_constant = False  # without an intercept, the first factor stands in for it
        contrasts.append(chosen)
        covered.append(set(term))
    return contrasts


def check_size(
    equation: Equation,
    contrasts: list[list[Contrast | None]],
    fitted: Mapping[str, Value],
    limit: int,
) -> None:
    def width(label: str, contrast: Contrast | None) -> int:
        value = fitted[label]
        if not isinstance(value, Categories):
            return value.values.shape[1] if isinstance(value, Basis) else 1
        if len(value.levels) < 2:
            raise SurvkitError(
                f"{label} has only the level {listing(value.levels)} in the rows used, so it has"
                " no effect to estimate. Remove it from the formula."
            )
        if contrast == POLYNOMIAL and len(value.levels) > MAX_ORDERED_LEVELS:
            raise SurvkitError(
                f"{label} has too many levels for polynomial contrasts, which allow"
                f" {MAX_ORDERED_LEVELS}. Use poly() or ns() on the numbers."
            )
        return len(value.levels) - (contrast != INDICATORS)

    widths = {
        ":".join(term): math.prod(map(width, term, chosen))
        for term, chosen in zip(equation.terms, contrasts, strict=True)
    }
    if sum(widths.values()) > limit:
        widest = max(widths, key=widths.__getitem__)
        raise SurvkitError(
            f"The design would have more than the limit of {limit:,} columns. The widest term"
            f" is {widest}: if it identifies subjects or centres, use strata() or cluster()."
        )


def code_variable(
    node: Node, value: Value, contrast: Contrast | None, strata_are_terms: bool
) -> tuple[Floats | None, list[str]]:
    """Return a variable's contrast table, if it has one, and the names of its columns."""
    if contrast is None or not isinstance(value, Categories):
        columns = value.suffixes if isinstance(value, Basis) else ("",)
        return None, [node.label + suffix for suffix in columns]
    table, suffixes = contrast.columns(value.levels)
    match node:
        case Call(function="strata" | "strat", arguments=((None, inner),)) if strata_are_terms:
            return table, [inner.label + s.removeprefix(f"{inner.label}=") for s in suffixes]
    return table, [node.label + suffix for suffix in suffixes]


def fill(design: Design, variables: Mapping[str, Value], rows: Positions, count: int) -> Floats:
    """Build the matrix for `count` rows. It is filled transposed, a contiguous column at a time."""
    if count * len(design.names) > MAX_CELLS:
        raise SurvkitError(
            f"A design of {count:,} rows and {len(design.names):,} columns is over the limit of"
            f" {MAX_CELLS:,} cells. Use fewer terms, or strata() for a factor with many levels."
        )
    columns = np.empty((len(design.names), count))
    columns[: design.intercept] = 1
    for term, tables in zip(design.terms, design.codings, strict=True):
        block = coded(variables[term.variables[0]], tables[0], rows)
        for label, table in zip(term.variables[1:], tables[1:], strict=True):
            slower = coded(variables[label], table, rows)
            block = (slower[:, None] * block).reshape(len(slower) * len(block), count)
        columns[term.columns] = block
    return columns.T


def coded(value: Value, table: Floats | None, rows: Positions) -> Floats:
    if isinstance(value, Categories):
        assert table is not None
        return table.take(value.codes[rows], axis=1)
    return value.values[rows].T if isinstance(value, Basis) else value.values[None, rows]
