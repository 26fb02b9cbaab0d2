"""Evaluate a single R expression, or an option that may be given as one."""

from collections.abc import Container, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from survkit.errors import SurvkitError
from survkit.formula.columns import read_column
from survkit.formula.context import Context
from survkit.formula.parser import parse
from survkit.formula.scope import Scope
from survkit.formula.syntax import Name, Node, Place, column_name
from survkit.formula.table import Table
from survkit.formula.values import Value, as_array, stretched


class Expression:
    """An R expression, parsed once and evaluated on any data.

    Parameters
    ----------
    text : str

    Attributes
    ----------
    names : tuple of str
        The variables that it reads.

    Examples
    --------
    >>> from survkit.formula.expression import Expression
    >>> Expression("x * (t > 2)").evaluate({"x": [4, 5], "t": [1, 3]})
    array([0., 5.])
    """

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise SurvkitError(f"An expression must be text, not {type(text).__name__}.")
        self.text, self.tree = text, parse(text)
        self.names = self.tree.columns

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    def evaluate(self, data: Any, env: Mapping[str, Any] | None = None) -> NDArray[Any]:
        """Return a value per row: floats for numbers and logicals, and objects for labels."""
        with np.errstate(all="ignore"):
            return as_array(per_row(Scope(Table(data), env), self.tree))


def option_node(text: str, *tables: Container[str]) -> Node:
    """A column's exact name needs no backticks, and any other text is an expression."""
    return Name(Place(text, 0), text) if any(text in table for table in tables) else parse(text)


def stored_column(spec: Any, what: str, scope: Scope) -> Any | None:
    """Return an option's values as they are stored, or None if they must be computed."""
    if not isinstance(spec, Node):
        return scope.table.aligned(spec, what)
    name = column_name(spec)
    return scope.table.column(name) if name is not None and name in scope.table else None


def option_value(spec: Any, what: str, scope: Scope) -> Value:
    """Evaluate an option that is an expression, an array, a Series or a scalar."""
    if not isinstance(spec, Node):
        return read_column(scope.table.aligned(spec, what).copy(), what)
    try:
        return per_row(scope, spec)
    except SurvkitError as error:
        raise SurvkitError(f"In {what}: {error}") from None


def per_row(scope: Context, node: Node) -> Value:
    """Evaluate an expression that must have a value for each row, or one for all."""
    value = scope.evaluate(node)
    if len(value) not in (1, len(scope.table)):
        raise node.fault(f"{node.label} has {len(value)} values, for {len(scope.table)} rows.")
    return stretched(value, len(scope.table))
