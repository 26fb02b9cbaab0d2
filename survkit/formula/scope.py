"""Evaluate expressions on a table, learning from the fitted data and replaying on new data."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from survkit.errors import suggest
from survkit.formula import operators
from survkit.formula.arguments import Arguments
from survkit.formula.columns import conform, read_column
from survkit.formula.context import Context, Memory
from survkit.formula.environment import (
    BINDINGS,
    checked_env,
    is_users_function,
    is_variable,
    read_env_value,
    unknown_name,
)
from survkit.formula.functions import FUNCTIONS
from survkit.formula.functions.stateful import picklable
from survkit.formula.functions.user_functions import call_user_function
from survkit.formula.subscripts import subscript
from survkit.formula.syntax import Call, Chain, Literal, Node, String, Subscript, Unary, column_name
from survkit.formula.table import Table
from survkit.formula.values import (
    NO_ROWS,
    Categories,
    Logical,
    Numbers,
    Value,
    as_numbers,
    common_length,
    truth,
)

# A column or a value in env of the same name comes first, except for R's reserved words.
CONSTANTS: dict[str, Value] = {
    **dict.fromkeys(["TRUE", "T", "True"], Logical(np.ones(1))),
    **dict.fromkeys(["FALSE", "F", "False"], Logical(np.zeros(1))),
    **dict.fromkeys(["NA", "NA_character_"], Logical(np.full(1, np.nan))),
    **dict.fromkeys(["NaN", "NA_real_", "NA_integer_", "np.nan"], Numbers(np.full(1, np.nan))),
    **dict.fromkeys(["NULL", "None"], Logical(np.empty(0))),
    **dict.fromkeys(["Inf", "np.inf"], Numbers(np.full(1, np.inf))),
    **dict.fromkeys(["pi", "np.pi"], Numbers(np.full(1, np.pi))),
}


class Scope(Context):
    """Where names are looked up. Given a fit's `memory`, it treats the table as new data."""

    def __init__(
        self,
        table: Table,
        env: Mapping[str, Any] | None = None,
        memory: Memory | None = None,
        reserved: Mapping[str, str] | None = None,
    ) -> None:
        self.table = table
        self.reserved = reserved or {}  # the error for each function that cannot be called here
        self.replaying = memory is not None
        self.memory = memory or Memory()
        self.env = memory.env if memory else checked_env(env)
        self.columns: dict[str, Value] = {}
        self.range_allowance = operators.MAX_RANGE

    def evaluate(self, node: Node) -> Value:
        if (name := column_name(node)) is not None:
            return self.look_up(name, node)
        match node:
            case Literal(spelling=spelling, number=number):
                return CONSTANTS[spelling] if number is None else Numbers(np.array([number]))
            case String(text=text):
                return Categories(np.zeros(1, dtype=np.intp), (text,), text=True)
            case Unary():
                return self.unary(node)
            case Chain():
                return self.chain(node)
            case Subscript():
                return subscript(node, self)
        assert isinstance(node, Call)
        return self.call(node)

    def evaluate_without_rows(self, node: Node) -> Value:
        apart = Scope(Table({}), self.env)
        value = apart.evaluate(node)
        self.memory.env |= apart.memory.env
        return value

    def term(self, node: Node) -> Value:
        """Evaluate a whole term. A float32 column that stands alone needs no costly decimals."""
        name = column_name(node)
        if self.replaying or name is None or name not in self.table:
            return self.evaluate(node)
        if (column := self.table.column(name)).dtype != np.float32:
            return self.evaluate(node)
        self.memory.types[name] = type_of(value := Numbers(column.astype(float), single=True))
        return value

    def look_up(self, name: str, node: Node) -> Value:
        if name not in self.columns:
            self.columns[name] = (
                self.recall(name, node) if self.replaying else self.find(name, node)
            )
        return self.columns[name]

    def find(self, name: str, node: Node) -> Value:
        if name in self.table:
            value = read_column(self.table.column(name), f"Column {name!r}")
        elif name in self.env and is_variable(self.env[name]):
            items = self.memory.env[name] = copy.deepcopy(self.env[name])
            if isinstance(items, pd.Series) and len(items) == len(self.table):
                items = self.table.aligned(items, f"env[{name!r}]")
            value = read_env_value(items, name)
            if len(value) != len(self.table) or len(value) == 1:
                return value
        elif name in CONSTANTS:
            return CONSTANTS[name]
        else:
            raise unknown_name(name, node, self.table, self.env)
        self.memory.types[name] = type_of(value)
        return value

    def recall(self, name: str, node: Node) -> Value:
        """Give a name the meaning that it had in the fit, whatever else the new data hold."""
        if name not in self.memory.types:
            if name not in self.env and name not in CONSTANTS:
                raise node.fault(f"The model does not know what {name} is.")
            return read_env_value(self.env[name], name) if name in self.env else CONSTANTS[name]
        if name not in self.table and (whole := name.rpartition("$")[0]) in self.env.get(
            BINDINGS, ()
        ):
            raise node.fault(
                f"The new data have no {whole}, which the model needs. Pass a dict that holds it,"
                f" such as {{{whole!r}: ...}}."
            )
        if name not in self.table:
            raise node.fault(
                f"The new data have no column {name!r}, which the model needs."
                + suggest(name, self.table.keys.keys() - self.memory.types.keys())
            )
        value = read_column(self.table.column(name), f"Column {name!r}")
        return conform(value, self.memory.types[name], node)

    def unary(self, node: Unary) -> Value:
        if node.operator == "~":
            raise node.fault("A formula has one ~, between its two sides. For 'not', write !.")
        value = self.evaluate(node.operand)
        if node.operator == "(":
            return value
        numbers = as_numbers(value, node.operand)
        if node.operator == "!":
            return truth(numbers == 0, np.isnan(numbers))
        return Numbers(-numbers if node.operator == "-" else numbers)

    def chain(self, node: Chain) -> Value:
        value = self.evaluate(node.first)
        for operator, operand in node.links:
            value = self.binary(node, operator, (value, node.first), operand)
        return value

    def binary(self, node: Chain, operator: str, left: operators.Operand, operand: Node) -> Value:
        if operator == "~":
            raise node.fault("A formula has one ~, between its two sides.")
        if operator == "%in%":
            # The set is fixed by the fit, even if it comes from a column.
            members = self.learn(Unary(node.place, "%in%", operand), lambda: self.evaluate(operand))
            return operators.member(left, (members, operand))
        right = self.evaluate(operand), operand
        if operator == ":":
            numbers = operators.sequence(left, right, self.range_allowance)
            self.range_allowance -= len(numbers)
            return numbers
        common_length(node, left[0], right[0])
        if operator in operators.ARITHMETIC:
            result = operators.arithmetic(operator, left, right)
            return self.note_undefined(result, left[0], right[0])
        if operator in operators.COMPARISONS:
            return operators.compare(operator, left, right)
        return operators.logic(operator, left, right)

    def call(self, node: Call) -> Value:
        name = node.function
        if is_users_function(name, self.env):
            function = self.memory.env[name] = picklable(self.env[name])
            return call_user_function(function, node, self)
        if name in FUNCTIONS:
            signature, implementation = FUNCTIONS[name]
            return implementation(Arguments(node, signature, self))
        if name in self.reserved:
            raise node.fault(self.reserved[name])
        if name == "Q":
            raise node.fault('Q() takes the name of a column, in quotes: Q("a b").')
        known = [*FUNCTIONS, *self.reserved, *(k for k, v in self.env.items() if callable(v))]
        raise node.fault(
            f"There is no function {name!r} in formulas.{suggest(name, known)}"
            f" To use your own, pass env={{{name!r}: function}}."
        )


def type_of(value: Value) -> Value:
    """Keep a column's type and a factor's levels, and none of its rows."""
    if isinstance(value, Categories) and value.text:
        return Categories(NO_ROWS, (), text=True)
    return value.take(NO_ROWS)
