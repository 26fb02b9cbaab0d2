"""The tree of an R expression. A node's label is R's deparsed text, which names design columns."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from survkit.errors import SurvkitError

PLAIN_NAME = re.compile(r"(?:[^\W\d_]|\.(?!\d))[\w.]*")
RESERVED = {"TRUE", "FALSE", "NA", "NaN", "Inf", "NULL", "if", "else", "for", "in", "function"}
UNSPACED = {"/", "^", ":", "%%", "%/%"}


@dataclass(frozen=True)
class Place:
    """A position in the text that the user typed."""

    text: str
    position: int

    def fault(self, message: str) -> SurvkitError:
        """Make an error that shows the text with a caret under this place."""
        start = max(self.position - 60, 0)
        excerpt = re.sub(r"\s", " ", self.text[start : self.position + 40])
        return SurvkitError(f"{message}\n  {excerpt}\n  {' ' * (self.position - start)}^")


@dataclass(frozen=True, eq=False)
class Node:
    place: Place
    # The user's own text, if this node has taken the place of it: `df$age` for the column `age`.
    written: str = field(default="", kw_only=True)

    @property
    def children(self) -> tuple["Node", ...]:
        return ()

    @cached_property
    def label(self) -> str:
        return self.written or self.deparse()

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The variables that the expression reads, in order of first appearance."""
        if (name := column_name(self)) is not None:
            return (name,)
        return tuple(dict.fromkeys(name for child in self.children for name in child.columns))

    @cached_property
    def height(self) -> int:
        return 1 + max((child.height for child in self.children), default=0)

    def walk(self) -> Iterator["Node"]:
        """Yield this node and all those within it."""
        yield self
        for child in self.children:
            yield from child.walk()

    def deparse(self) -> str:
        raise NotImplementedError

    def fault(self, message: str) -> SurvkitError:
        return self.place.fault(message)


@dataclass(frozen=True, eq=False)
class Literal(Node):
    """A number or a reserved word such as TRUE or NULL, in R's own spelling."""

    spelling: str
    number: float | None = None

    def deparse(self) -> str:
        return self.spelling


@dataclass(frozen=True, eq=False)
class String(Node):
    text: str

    def deparse(self) -> str:
        return json.dumps(self.text, ensure_ascii=False)


@dataclass(frozen=True, eq=False)
class Name(Node):
    name: str

    def deparse(self) -> str:
        return quote_name(self.name)


@dataclass(frozen=True, eq=False)
class Unary(Node):
    """A sign or a negation, or parentheses, which R also counts as an operator."""

    operator: str
    operand: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.operand,)

    def deparse(self) -> str:
        return self.operator + self.operand.label + (")" if self.operator == "(" else "")


@dataclass(frozen=True, eq=False)
class Chain(Node):
    """Operators of one precedence, applied left to right. Flat, so a long sum is not deep."""

    first: Node
    links: tuple[tuple[str, Node], ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.first, *(operand for _, operand in self.links))

    def deparse(self) -> str:
        return self.first.label + "".join(
            (operator if operator in UNSPACED else f" {operator} ") + operand.label
            for operator, operand in self.links
        )


@dataclass(frozen=True, eq=False)
class Call(Node):
    function: str
    arguments: tuple[tuple[str | None, Node], ...]
    package: str = ""

    @property
    def children(self) -> tuple[Node, ...]:
        return tuple(argument for _, argument in self.arguments)

    def deparse(self) -> str:
        return f"{self.package}{quote_name(self.function)}({deparse_arguments(self.arguments)})"


@dataclass(frozen=True, eq=False)
class Subscript(Node):
    """`base$name`, `base[[name]]` or `base[rows, columns]`. An index left out has no label."""

    base: Node
    opener: str
    arguments: tuple[tuple[str | None, Node], ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.base, *(argument for _, argument in self.arguments))

    @property
    def indices(self) -> tuple[Node, ...]:
        """The arguments other than `drop`, which changes no value."""
        return tuple(argument for keyword, argument in self.arguments if keyword is None)

    def deparse(self) -> str:
        if self.opener == "$" and isinstance(name := self.indices[0], String):
            return f"{self.base.label}${quote_name(name.text)}"
        closer = "]" * len(self.opener)
        return f"{self.base.label}{self.opener}{deparse_arguments(self.arguments)}{closer}"


def deparse_arguments(arguments: tuple[tuple[str | None, Node], ...]) -> str:
    return ", ".join(
        argument.label if keyword is None else f"{quote_name(keyword)} = {argument.label}"
        for keyword, argument in arguments
    )


def substituted(node: Node, meanings: Mapping[str, Node]) -> Node:
    """Replace the parts whose labels have a meaning. Every label stays as it was."""
    if not meanings:
        return node
    if node.label in meanings:
        return replace(meanings[node.label], place=node.place, written=node.label)
    match node:
        case Unary():
            return replace(node, operand=substituted(node.operand, meanings))
        case Chain():
            links = tuple((mark, substituted(each, meanings)) for mark, each in node.links)
            return replace(node, first=substituted(node.first, meanings), links=links)
        case Call() | Subscript():
            pairs = tuple((key, substituted(each, meanings)) for key, each in node.arguments)
            node = replace(node, arguments=pairs)
            if isinstance(node, Subscript):
                return replace(node, base=substituted(node.base, meanings))
    return node


def quote_name(name: str) -> str:
    """Put backticks round a name that needs them."""
    if PLAIN_NAME.fullmatch(name) and name not in RESERVED:
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def column_name(node: Node) -> str | None:
    """Return the name that `x` or `Q("x")` refers to, and None for any other expression."""
    match node:
        case Name(name=name) | Call(function="Q", arguments=((None, String(text=name)),)):
            return name
    return None
