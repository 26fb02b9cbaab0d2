"""What a formula's functions may ask of the scope in which they are called."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from survkit.arrays import Bools
from survkit.formula.syntax import Node
from survkit.formula.table import Table
from survkit.formula.values import Numbers, Value

Learned = TypeVar("Learned")


@dataclass
class Memory:
    """All that evaluation took from the fitted data and the caller."""

    learned: dict[str, Any] = field(default_factory=dict)  # by the label of the call
    types: dict[str, Value] = field(default_factory=dict)  # each per-row variable, with no rows
    env: dict[str, Any] = field(default_factory=dict)  # the names in env that were used
    complete: bool = False  # whether it was read from a file, and so must learn nothing more


class Context(ABC):
    """A table, and the memory that makes new data follow the fitted data."""

    table: Table
    memory: Memory
    env: Mapping[str, Any]
    replaying: bool
    # Where arithmetic has made NaN out of numbers, which must not pass for missing data.
    undefined: Bools | bool = False

    @abstractmethod
    def evaluate(self, node: Node) -> Value:
        """Return the value of an expression."""

    @abstractmethod
    def evaluate_without_rows(self, node: Node) -> Value:
        """Return a value that has nothing to do with the table, even if it has as many rows."""

    def learn(self, node: Node, work_out: Callable[[], Learned]) -> Learned:
        if node.label not in self.memory.learned:
            if self.memory.complete:
                raise node.fault(f"The saved model lacks what {node.label} took from the data.")
            self.memory.learned[node.label] = work_out()
        learned: Learned = self.memory.learned[node.label]
        return learned

    def note_undefined(self, result: Numbers, *inputs: Value) -> Numbers:
        if len(result) == len(self.table) and (undefined := result.missing()).any():
            for value in inputs:
                undefined &= ~value.missing()
            self.undefined = self.undefined | undefined
        return result
