"""The functions of (x, t) that `tt()` terms stand for, and the checks that they are valid."""

import pickle
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survkit.arrays import Floats, Ints
from survkit.errors import SurvkitError, silenced
from survkit.formula.context import Memory
from survkit.formula.expression import Expression, per_row
from survkit.formula.operators import COMPARISONS
from survkit.formula.scope import Scope
from survkit.formula.syntax import Call, Chain, Node, Unary, column_name
from survkit.formula.table import table_of
from survkit.formula.values import Basis, Categories, as_array
from survkit.frame import ModelFrame
from survkit.frame.design import Term

_PROBE_ROWS = 32
_OF_LABELS = {"as.numeric", "as.integer", "as.character", "as.factor", "factor", "ordered"}
_SUMMARIES = {"min", "max", "mean", "median", "sd", "quantile", "scale", "center"}
_SUMMARIES |= {"range", "var", "IQR"}
_OF_ALL_ROWS = {"rank", "sum", "length", "which", "rep", "seq_along"}
Function = Callable[[Any, Floats], Any]


@dataclass(frozen=True)
class Learned:
    """An expression whose summaries were worked out once, on the fitted rows."""

    tree: Node
    memory: Memory
    names: tuple[str, ...]  # of its columns, if it has several

    @classmethod
    def of(cls, tree: Node, x: Any, t: Floats, env: Mapping[str, Any] | None) -> "Learned":
        """Evaluate it on these rows, and keep what that taught."""
        scope = Scope(table_of({"x": x, "t": t}, pd.RangeIndex(len(t))), env)
        value = per_row(scope, tree)
        return cls(tree, scope.memory, value.suffixes if isinstance(value, Basis) else ())

    def __call__(self, x: Any, t: Floats) -> Any:
        table = table_of({"x": x, "t": t}, pd.RangeIndex(len(t)))
        return as_array(per_row(Scope(table, memory=self.memory), self.tree))


@dataclass(frozen=True)
class Transform:
    """One column of the formula's design, and the function that makes it depend on time."""

    name: str
    function: Function
    source: slice

    def of_rows(self, matrix: Floats, rows: Ints, times: Floats) -> Floats:
        """Return the function's columns, for `rows` of the design broadcast against `times`."""
        # These are new arrays, so a function that writes into its arguments spoils nothing.
        pairs = np.empty((2, *np.broadcast(rows, times).shape))
        pairs[0], pairs[1] = matrix[:, self.source.start].take(rows), times
        return self(*pairs.reshape(2, -1)).reshape(-1, *pairs.shape[1:])

    def column_names(self, width: int) -> list[str]:
        own = self.function.names if isinstance(self.function, Learned) else ()
        return [
            self.name + mark for mark in own or (f"{k + 1}" * (width > 1) for k in range(width))
        ]

    def __call__(self, x: Any, t: Floats) -> Floats:
        with np.errstate(all="ignore"):
            result = np.asarray(self.function(x, t))
        if result.dtype.kind not in "fiub" or result.shape[:1] != t.shape or result.ndim > 2:
            raise SurvkitError(
                f"The function for {self.name} must return numbers, as a vector as long as x or a"
                f" column for each term. For {len(t)} rows it gave {result.dtype} {result.shape}."
            )
        return np.atleast_2d(result.T).astype(float, copy=False)


@dataclass(frozen=True)
class FactorTransform(Transform):
    """A function that sees a factor's `levels`, which `decoder` finds from its contrast columns."""

    levels: Any
    decoder: Floats

    def of_rows(self, matrix: Floats, rows: Ints, times: Floats) -> Floats:
        # Each row has a share of each level: 0 or 1, unless it is an average of rows.
        shares = self.decoder[0] + matrix[:, self.source][rows] @ self.decoder[1:]
        shape = (-1, *[1] * (np.ndim(rows) - np.ndim(times)), *np.shape(times))
        parts = (
            self(self.levels.take(np.full(np.size(times), k)), np.ravel(times)).reshape(shape)
            * shares[..., k]
            for k in range(len(self.levels))
        )
        return np.asarray(sum(parts))


def transforms_of(
    frame: ModelFrame,
    term: Term,
    coding: Floats | None,
    function: Function | Expression,
    env: Mapping[str, Any] | None,
) -> Iterator[tuple[Transform, int]]:
    """Yield the transforms of a `tt()` term, each with the number of columns that it makes."""
    value, times = frame.variables[term.variables[0]], frame.response.time
    is_factor = isinstance(value, Categories) and value.levels != ("FALSE", "TRUE")
    if is_factor and isinstance(function, Expression) and _reads_labels(function.tree):
        assert isinstance(value, Categories)
        assert coding is not None
        levels = _as_stored(frame, term, value)
        learned = _learn(function, term.label, levels.take(value.codes), times, env)
        transform = FactorTransform(term.label, learned, term.columns, levels, decoder_of(coding))
        yield transform, len(transform(levels, np.resize(times, len(levels))))
        return
    matrix = frame.matrix()
    for source in range(term.columns.start, term.columns.stop):
        name, x = frame.designs["main"].names[source], matrix[:, source]
        own = (
            _learn(function, name, x, times, env) if isinstance(function, Expression) else function
        )
        each = Transform(name, own, slice(source, source + 1))
        yield each, _probe(each, x, times)


def decoder_of(coding: Floats) -> Floats:
    """Return the matrix that turns a constant and a factor's contrasts into its indicators."""
    return np.linalg.pinv(np.vstack([np.ones(coding.shape[1]), coding])).T


def _as_stored(frame: ModelFrame, term: Term, value: Categories) -> Any:
    """Return a factor's levels as a column. As in R, text stays text."""
    name = column_name(frame.schema.specification.variables[term.variables[0]].children[0])
    stored = frame.schema.memory.types.get(name or "")
    if isinstance(stored, Categories) and stored.text:
        return np.array(value.levels, dtype=object)
    return pd.Categorical(value.levels, value.levels, value.ordered)


def _reads_labels(tree: Node) -> bool:
    """Tell whether an expression compares x itself, or converts it."""

    def is_x(node: Node) -> bool:
        bracketed = isinstance(node, Unary) and node.operator == "("
        return is_x(node.children[0]) if bracketed else column_name(node) == "x"

    return any(
        any(map(is_x, node.children))
        for node in tree.walk()
        if (isinstance(node, Call) and node.function in _OF_LABELS)
        or (isinstance(node, Chain) and node.links[0][0] in (*COMPARISONS, "%in%"))
    )


def _learn(
    expression: Expression, name: str, x: Any, t: Floats, env: Mapping[str, Any] | None
) -> Learned:
    """Fix an expression's summaries of x. One of t would depend on who is at risk."""
    for node in expression.tree.walk():
        if (
            isinstance(node, Call)
            and node.function in _OF_ALL_ROWS
            and {"x", "t"} & {*node.columns}
        ):
            raise SurvkitError(
                f"The function for {name} must work element by element, but {node.label} depends on"
                " who else is at risk. Compute it in the formula, as in tt(rank(x))."
            )
    with np.errstate(all="ignore"):
        learned = Learned.of(expression.tree, x, t, env)
        known = learned.memory.learned
        for node in expression.tree.walk():
            if not (isinstance(node, Call) and "t" in node.columns and node.label in known):
                continue
            # cut() and ns() learn from t only if their breaks or knots are left open. The times
            # are drawn together, so that they stay within any boundary knots.
            moved = t + (t.min() + np.ptp(t) / np.e - t) / 100
            with silenced():
                other = Learned.of(expression.tree, x, moved, env).memory.learned[node.label]
            summary = node.function.removeprefix("np.") in _SUMMARIES
            if summary or pickle.dumps(other) != pickle.dumps(known[node.label]):
                raise SurvkitError(
                    f"The function for {name} must work element by element in t, but {node.label}"
                    " summarises the times, or takes knots from them. Put fixed numbers in its"
                    " place, or give a spline all its knots, the boundary knots included."
                )
    return learned


def _probe(transform: Transform, x: Floats, t: Floats) -> int:
    """Return the number of columns, once sure that each value depends on its own x and t alone."""
    # Real pairs from across the range of both, so that a nearly constant column varies here too.
    places = np.linspace(0, len(x) - 1, min(len(x), _PROBE_ROWS)).astype(np.intp)
    extremes = [x.argmin(), x.argmax(), t.argmin(), t.argmax()]
    rows = np.concatenate([extremes, places])
    try:
        whole = transform(x[rows], t[rows])
    except SurvkitError:
        raise
    except (TypeError, ValueError) as error:
        raise SurvkitError(
            f"The function for {transform.name} failed: {error}. It is called as f(x, t) on two"
            " arrays, so write np.where(t > 3, x, 0) for a choice."
        ) from error
    if isinstance(transform.function, Learned):  # `_learn` has fixed or rejected its summaries
        return len(whole)
    every = np.arange(len(rows))
    # Alone, a row is its own median and extreme. Copies of an extreme move those as far as they go.
    parts = [every[::-1], every[::2], *every[:, None]]
    parts += [np.append(every, np.full(9 * len(rows), k)) for k in range(len(extremes))]
    for part in parts:
        values = transform(x[rows[part]], t[rows[part]])
        if len(values) != len(whole) or not np.allclose(values, whole[:, part], 1e-10, 0, True):
            raise SurvkitError(
                f"The function for {transform.name} must work element by element, but its value for"
                " one row depends on the others, as with a rank, a mean, or knots taken from t."
                ' Put fixed numbers in their place, or write text such as tt="(x > median(x)) * t",'
                " whose summaries of x are computed once."
            )
    return len(whole)
