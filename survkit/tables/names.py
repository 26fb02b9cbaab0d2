"""The names under which variables and their levels appear in a table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from survkit.errors import SurvkitError, listing, suggest
from survkit.formula.syntax import Call, Node, column_name
from survkit.tables.layout import plain

_DECLARING_A_FACTOR = ("factor", "as.factor", "ordered", "relevel", "droplevels", "C", "catg")


def variable_name(node: Node) -> str:
    """Return a variable's label without `factor()` and its like, or backticks."""
    if isinstance(node, Call) and node.function in _DECLARING_A_FACTOR:
        given = (each for keyword, each in node.arguments if keyword in (None, "x", "object"))
        return variable_name(next(given))
    return node.written or column_name(node) or node.label


@dataclass
class Names:
    """The option `labels`. A key is a variable, or a level written as "sex=1"."""

    labels: Mapping[Any, Any] | None
    asked: dict[str, None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.labels, Mapping | None):
            raise SurvkitError('labels= must be a dict, such as {"rx": "Treatment"}.')

    def of(self, default: str, *keys: str) -> str:
        """Return the user's name for the first of `keys` that has one, or else the default."""
        self.asked |= dict.fromkeys(keys)
        labels = self.labels or {}
        return plain(next((labels[key] for key in keys if key in labels), default))

    def variable(self, name: str, *others: str) -> str:
        """Name a variable, which may also be known by other names."""
        return self.of(name, name, *others)

    def level(self, level: str, *variables: str) -> str:
        """Name a level of a variable."""
        shown = {"FALSE": "No", "TRUE": "Yes"}.get(level, level)
        return self.of(shown, *(f"{name}={level}" for name in variables))

    def check(self, *others: str) -> None:
        """One dict may serve several tables, so only labels of which none applies are an error."""
        self.asked |= dict.fromkeys(others)
        if self.labels and not self.asked.keys() & self.labels.keys():
            first = next(iter(self.labels))
            raise SurvkitError(
                f"labels= names {first!r}, which is not in this result.{suggest(first, self.asked)}"
                f" Its names are {listing(self.asked, 12) or 'none'}."
            )
