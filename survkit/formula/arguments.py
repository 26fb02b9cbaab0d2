"""Match a call's arguments as R does, and evaluate each only when its function asks for it."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

import numpy as np

from survkit.arrays import Floats
from survkit.errors import SurvkitError, listing, suggest
from survkit.formula.context import Context, Learned
from survkit.formula.syntax import Call, Node
from survkit.formula.values import Categories, Value, as_array, as_labels, as_numbers


@lru_cache(maxsize=256)
def match_arguments(call: Call, signature: str) -> tuple[Mapping[str, Node], Sequence[Node]]:
    """Match by name, by a name's unique start, then by position.

    In `signature`, what follows `*` must be named, and `...` collects further arguments.
    "name=..." collects them all, whether they are named or not.
    """
    if signature == "name=...":
        return {}, call.children
    words = signature.split()
    parameters = [word for word in words if word not in ("*", "...")]
    leading = words[: min([words.index(w) for w in ("*", "...") if w in words] + [len(words)])]
    matched: dict[str, Node] = {}
    unnamed = [node for keyword, node in call.arguments if keyword is None]
    for keyword, node in call.arguments:
        if keyword is None:
            continue
        starts = [name for name in parameters if keyword and name.startswith(keyword)]
        if keyword not in parameters and len(starts) != 1:
            raise node.fault(
                f"{call.function}() has no argument {keyword!r}.{suggest(keyword, parameters)}"
                f" It takes {listing(parameters, 10) or 'no named arguments'}."
            )
        name = keyword if keyword in parameters else starts[0]
        if name in matched:
            raise node.fault(f"{call.function}() was given {name} twice.")
        matched[name] = node
    vacant = [name for name in leading if name not in matched]
    if len(unnamed) > len(vacant) and "..." not in words:
        raise unnamed[len(vacant)].fault(
            f"{call.function}() has too many unnamed arguments. It takes {listing(parameters, 10)}."
        )
    return matched | dict(zip(vacant, unnamed, strict=False)), unnamed[len(vacant) :]


class Arguments:
    """What a function sees of its call."""

    def __init__(self, call: Call, signature: str, scope: Context) -> None:
        self.call, self.scope = call, scope
        self.nodes, self.rest = match_arguments(call, signature)

    def __contains__(self, name: str) -> bool:
        return name in self.nodes and self.nodes[name].label not in ("NULL", "None")

    def fault(self, message: str) -> SurvkitError:
        return self.call.fault(f"In {self.call.label}, {message}")

    def learn(self, work_out: Callable[[], Learned]) -> Learned:
        """Work something out from the fitted data, and give the same answer for new data."""
        return self.scope.learn(self.call, work_out)

    def node(self, name: str) -> Node:
        if name not in self.nodes:
            raise self.fault(f"the argument {name} is missing.")
        return self.nodes[name]

    def operand(self, name: str) -> tuple[Value, Node]:
        node = self.node(name)
        return self.scope.evaluate(node), node

    def operands(self) -> list[tuple[Value, Node]]:
        """Evaluate the arguments that `...` collected."""
        if not self.rest:
            raise self.fault("an argument is needed.")
        return [(self.scope.evaluate(node), node) for node in self.rest]

    def numbers(self, name: str) -> Floats:
        return as_numbers(*self.operand(name))

    def finite(self, name: str) -> Floats:
        numbers = self.numbers(name)
        if not np.isfinite(numbers).all():
            raise self.fault(f"{name} must not be missing or infinite.")
        return numbers

    def labels(self, name: str) -> list[str | None]:
        return list(as_array(as_labels(*self.operand(name))))

    def number(self, name: str) -> float:
        numbers = self.finite(name)
        if len(numbers) != 1:
            raise self.fault(f"{name} must be a single number.")
        return float(numbers[0])

    def whole(self, name: str, least: int, most: int, default: int | None = None) -> int:
        if name not in self and default is not None:
            return default
        number = self.number(name)
        if not (least <= number <= most and number.is_integer()):
            raise self.fault(f"{name} must be a whole number from {least} to {most}.")
        return int(number)

    def flag(self, name: str, default: bool = False) -> bool:
        if name not in self:
            return default
        numbers = self.numbers(name)
        if len(numbers) != 1 or numbers[0] not in (0, 1):
            raise self.fault(f"{name} must be TRUE or FALSE.")
        return bool(numbers[0])

    def text(self, name: str, default: str) -> str:
        if name not in self:
            return default
        value, _ = self.operand(name)
        if not isinstance(value, Categories) or len(value) != 1 or value.missing().any():
            raise self.fault(f"{name} must be one piece of text, in quotes.")
        return value.levels[int(value.codes[0])]


Implementation = Callable[[Arguments], Value]


class Library(dict[str, tuple[str, Implementation]]):
    """The functions that a formula may call, each with its signature."""

    def define(self, names: str, signature: str) -> Callable[[Implementation], Implementation]:
        def register(implementation: Implementation) -> Implementation:
            self.update(dict.fromkeys(names.split(), (signature, implementation)))
            return implementation

        return register
