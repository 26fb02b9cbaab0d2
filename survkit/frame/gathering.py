"""Gather a formula's variables into one table, wherever they come from.

Whatever has a value for each row becomes a column, and the formula is made to read that column.
So new data, resampling and `at=` need know nothing of `env`, subscripts or `Surv` objects.
"""

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from survkit.formula.columns import same_values
from survkit.formula.environment import BINDINGS, unknown_name
from survkit.formula.syntax import Call, Name, Node, Subscript, column_name
from survkit.formula.table import Table, table_of
from survkit.frame.pairing import Pairing
from survkit.frame.references import NO_DATA, Finder, Found, has_columns, references, root_of
from survkit.frame.surv import Surv

_GENERATORS = ("rep", "seq", "seq_len", "seq_along")


@dataclass(frozen=True)
class Binding:
    """What a reference means in terms of the model's columns. A fit keeps it in its `env`.

    Attributes
    ----------
    names : tuple of str
        The variables that the reference reads, as it was written.
    positional : bool
        Whether its values go by position, and so hold for the fitted table alone.
    synonyms : mapping
        For some of the columns, another name under which new data may have it.
    form : str
        For a response, its type and coding.
    """

    meaning: Node
    names: tuple[str, ...]
    positional: bool
    synonyms: Mapping[str, str]
    form: str = ""


def bindings_in(env: Mapping[str, Any]) -> dict[str, Binding]:
    return dict(env.get(BINDINGS, {}))


def meanings_in(env: Mapping[str, Any]) -> dict[str, Node]:
    return {label: each.meaning for label, each in bindings_in(env).items()}


def split_data(data: Any) -> tuple[Any, dict[str, Any]]:
    """Take the matrices, tables and responses out of a dict of columns."""
    if not isinstance(data, Mapping):
        return data, {}
    wide = {str(name): item for name, item in data.items() if has_columns(item)}
    return {name: item for name, item in data.items() if str(name) not in wide}, wide


@dataclass
class Gathering:
    """The model's table, with the `bindings` and `constants` that its formula needs."""

    finder: Finder
    table: Table
    pairing: Pairing
    reserved: set[str]  # the bare names in the formula, which no new column may hide
    selectors: set[str]  # the subscripts that choose the response's rows
    bindings: dict[str, Binding] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)
    supplied: list[str] = field(default_factory=list)  # the columns that the data did not have

    @property
    def env(self) -> Mapping[str, Any]:
        return ChainMap(self.constants, self.finder.env)  # type: ignore[arg-type]

    def bind(self, node: Node) -> None:
        """Bind every reference within an expression."""
        name, label = column_name(node), node.label
        if label in self.bindings or name in self.table:
            return
        if kept := self.finder.env.get(BINDINGS, {}).get(label):
            self.bindings[label] = kept
            self.bind(replace(kept.meaning, written=""))
        elif not (self.is_candidate(node) and self.bind_found(node)):
            # A contrast matrix has a row for each level, even if there are as many rows of data.
            contrasted = isinstance(node, Call) and node.function == "C"
            for child in node.children[: 1 if contrasted else None]:
                self.bind(child)

    def is_candidate(self, node: Node) -> bool:
        return root_of(node) is not None or _is_generated(node, self.table is self.finder.data)

    def bind_found(self, node: Node) -> bool:
        """Bind a reference as a whole, unless it is better left to the evaluator."""
        if self.is_look_up(node) or (found := self.finder.find(node)) is None:
            return False
        if found.surv is not None:
            self.bind_response(node, found, found.surv)
        elif len(found) == len(self.table) > 1 and found.names:
            self.bind_columns(node, found)
        elif root_of(node) is None or self.picks_from_a_column(node):
            return False
        elif (name := column_name(node)) is None or name in self.finder.data:
            self.constants[key := f"the value of {node.label}"] = found.as_constant()
            self.bindings[node.label] = Binding(Name(node.place, key), node.columns, False, {})
        return True

    def has_every_row(self, node: Node) -> bool:
        found = self.finder.find(node)
        return found is not None and len(found) == len(self.table)

    def picks_from_a_column(self, node: Node) -> bool:
        """Tell `age[sex == 1]`, as in a mean, which a refit on other data must pick afresh."""
        if not (isinstance(node, Subscript) and node.opener == "[" and len(node.indices) == 1):
            return False
        base = self.finder.find(node.base)
        return base is not None and not base.several and self.has_every_row(node.base)

    def is_look_up(self, node: Node) -> bool:
        """Tell `score[stage]`, in which each row has its own position, from `age[chosen]`."""
        if not (isinstance(node, Subscript) and node.opener == "[" and len(node.indices) == 1):
            return False
        index = node.indices[0]
        return (
            index.label not in self.selectors
            and any(map(self.has_every_row, references(index)))
            and (base := self.finder.find(node.base)) is not None
            and len(base) != len(self.table)
        )

    def place(self, column: Any, name: str | None, qualified: str) -> str:
        """Add a column under its own name if that is free, and return the name that it has."""
        if name and name in self.table and same_values(self.table.peek(name), column):
            return name
        if name is None or name in self.table or name in self.reserved:
            name = qualified
        self.table.add(name, column)
        self.supplied.append(name)
        return name

    def bind_columns(self, node: Node, found: Found) -> None:
        columns = self.pairing.columns(found, node)
        named = found.named and found.by in ("", *self.selectors)
        if (name := column_name(node)) is not None and not found.several:
            self.place(columns[name], None, name)
            return
        parts, synonyms = {}, {}
        for own, column in columns.items():
            qualified = f"{node.label}${own}" if found.several else node.label
            placed = self.place(column, own if named else None, qualified)
            parts[own] = Name(node.place, placed)
            synonyms[placed] = own if named and placed == qualified else qualified
        meaning = Call(node.place, "cbind", tuple(parts.items())) if found.several else parts[own]
        self.bindings[node.label] = Binding(meaning, node.columns, bool(found.by), synonyms)

    def bind_response(self, node: Node, found: Found, surv: Surv) -> None:
        parts = {}
        for role, column in self.pairing.columns(found, node).items():
            # A Series keeps its name through arithmetic, so only equal values show what it is.
            own = surv._names[role]
            same = own in self.table and same_values(self.table.peek(own), column)
            placed = own if same else self.place(column, None, f"{node.label}${role}")
            parts[role] = Name(node.place, placed, written=Name(node.place, own or role).label)
        meaning = surv._as_call(parts, node.place)
        self.bindings[node.label] = Binding(meaning, node.columns, bool(found.by), {}, surv._form)


def gather(
    response: Node, others: Sequence[Any], data: Table | None, env: Mapping[str, Any]
) -> Gathering:
    """Bind the references in a response, and in `others`: expressions, or options' own values."""
    finder = Finder(NO_DATA if data is None else data, env)
    nodes = [response, *(each for each in others if isinstance(each, Node))]
    names = {name for node in nodes for name in map(column_name, references(node)) if name}
    table, selectors = _rows_of(response, nodes, others, finder)
    gathering = Gathering(finder, table, Pairing.of(table), names, selectors)
    if column_name(response) in table:  # it may be a column that holds a Surv
        found = finder.find(response)
        if found is not None and found.surv is not None:
            gathering.bind_response(response, found, found.surv)
    for node in nodes:
        gathering.bind(node)
    return gathering


def _is_generated(node: Node, has_data: bool) -> bool:
    """Tell a call that may spell a whole variable out, such as `rep(0:1, c(10, 12))`."""
    if not isinstance(node, Call):
        return False
    if node.function == "c":
        return not has_data or any(root_of(x) or _is_generated(x, has_data) for x in node.children)
    return node.function in _GENERATORS


def _variables(node: Node, finder: Finder) -> Iterable[Found]:
    """Yield what the outermost references and generated vectors of an expression point to."""
    if kept := finder.env.get(BINDINGS, {}).get(node.label):
        yield from _variables(replace(kept.meaning, written=""), finder)
    elif root_of(node) is None and not _is_generated(node, finder.data is not NO_DATA):
        for child in node.children:
            yield from _variables(child, finder)
    elif (found := finder.find(node)) is not None:
        yield found


def _rows_of(
    response: Node, nodes: Sequence[Node], others: Sequence[Any], finder: Finder
) -> tuple[Table, set[str]]:
    """Return the data, unless the response has other rows, and the subscripts that chose those."""
    data = finder.data
    found = list(_variables(response, finder))
    count = max(map(len, found), default=0)
    selectors = {each.by for each in found if len(each) == count}
    if data is not NO_DATA and ("" in selectors or count in (0, len(data))):
        return data, selectors
    if not found:
        for node in references(response):
            if (name := column_name(node)) is not None and name not in finder.env:
                raise unknown_name(name, node, data, finder.env)
        raise response.fault("The response has no rows. Pass the data, or its variables in env=.")
    every = [each for node in nodes for each in _variables(node, finder)]
    indexes = [each.index for each in sorted(every, key=lambda f: bool(f.by)) if each.indexed]
    indexes += [each.index for each in others if isinstance(each, pd.Series)]
    index = next((each for each in indexes if len(each) == count), pd.RangeIndex(count))
    table = table_of({}, index)
    table.copy = True
    return table, selectors
