"""Read R's expression grammar into a tree. Nothing here runs the text."""

import re
from functools import lru_cache
from typing import NamedTuple

from survkit.errors import SurvkitError
from survkit.formula.labels import number_label
from survkit.formula.syntax import Call, Chain, Literal, Name, Node, Place, String, Subscript, Unary

MAX_LENGTH = 1_000_000
MAX_DEPTH = 60

TOKEN = re.compile(
    r"""(?P<space>\s+)
      | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
      | (?P<name>(?:[^\W\d]|\.)[\w.]*)
      | (?P<quoted>`(?:[^`\\]|\\.)+`)
      | (?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
      | (?P<symbol>%in%|%/%|%%|\*\*|::|[<>=!]=|&&|\|\||[-+*/^:~<>=!&|(),$\[\]{}])
      | (?P<stray>.)""",
    re.VERBOSE | re.DOTALL,
)
ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
ESCAPED = {"n": "\n", "t": "\t", "r": "\r"} | {mark: mark for mark in "\\'\"` "}
WORDS = {"TRUE", "FALSE", "NA", "NaN", "Inf", "NULL", "NA_real_", "NA_integer_", "NA_character_"}

COMPARISON, POWER = 5, 11
INFIX = {"~": 1, "|": 2, "&": 3, "+": 6, "-": 6, "*": 7, "/": 7, ":": 9, "^": POWER}
INFIX |= dict.fromkeys(["<", "<=", ">", ">=", "==", "!="], COMPARISON)
INFIX |= dict.fromkeys(["%in%", "%%", "%/%"], 8)
PREFIX = {"~": 1, "!": 4, "+": 10, "-": 10}
CLOSERS = {"(": ")", "{": "}"}

HINTS = dict.fromkeys("\"'`", "This quote is never closed.")
HINTS |= {
    "=": "To compare, write ==.",
    "&&": "Write & instead.",
    "||": "Write | instead.",
    "and": "Write & instead.",
    "or": "Write | instead.",
    "%": "The operators of this kind are %in%, %% and %/%.",
}


class Token(NamedTuple):
    kind: str
    text: str
    place: Place


@lru_cache(maxsize=256)
def parse(text: str) -> Node:
    """Parse one expression or formula."""
    if len(text) > MAX_LENGTH:
        raise SurvkitError(
            f"The formula has {len(text):,} characters, and the limit is {MAX_LENGTH:,}."
            " Write . for all the other columns."
        )
    parser = Parser(text)
    tree = parser.expression(0, depth=0)
    if parser.next.kind != "end":
        raise parser.unexpected("an operator")
    return tree


def unquote(token: Token) -> str:
    """Return the text of a name or a string, without its quotes and escapes."""

    def unescape(match: re.Match[str]) -> str:
        if len(match[1]) > 1:
            return chr(int(match[1][1:], 16))
        if match[1] not in ESCAPED:
            raise token.place.fault(f"Unknown escape {match[0]}. Write \\\\ for a backslash.")
        return ESCAPED[match[1]]

    return token.text if token.kind == "name" else ESCAPE.sub(unescape, token.text[1:-1])


class Parser:
    """Precedence climbing over a stack of tokens."""

    def __init__(self, text: str) -> None:
        self.tokens = [
            Token(
                str(found.lastgroup),
                "^" if found[0] == "**" else found[0],
                Place(text, found.start()),
            )
            for found in TOKEN.finditer(text)
            if found.lastgroup != "space"
        ]
        self.tokens.append(Token("end", "", Place(text, len(text))))
        self.tokens.reverse()

    @property
    def next(self) -> Token:
        return self.tokens[-1]

    def accept(self, symbol: str) -> bool:
        found = self.next.text == symbol
        if found:
            self.tokens.pop()
        return found

    def unexpected(self, wanted: str) -> SurvkitError:
        kind, text, place = self.next
        found = "the end of the text" if kind == "end" else repr(text)
        hint = HINTS.get(text, "A name with spaces goes in `backticks`." if kind == "name" else "")
        return place.fault(f"Expected {wanted} but found {found}. {hint}".rstrip())

    def check_depth(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self.next.place.fault(
                f"The expression is nested more than {MAX_DEPTH} deep. Compute it as a column."
            )

    def expression(self, floor: int, depth: int) -> Node:
        """Read operands joined by operators that bind tighter than `floor`."""
        depth += 1
        self.check_depth(depth)
        node = self.operand(depth)
        while self.next.text in ("$", "["):
            node = self.subscript(node, depth)
            self.check_depth(node.height)
        while (level := INFIX.get(self.next.text, 0)) > floor:
            place, links = self.next.place, list[tuple[str, Node]]()
            while INFIX.get(self.next.text) == level:
                if links and level == COMPARISON:
                    raise self.next.place.fault("Comparisons do not chain. Write a < x & x < b.")
                operator = self.tokens.pop().text
                # Powers alone group from the right: 2^3^2 is 2^9.
                links.append((operator, self.expression(level - (level == POWER), depth)))
            node = Chain(place, node, tuple(links))
            self.check_depth(node.height)
        return node

    def operand(self, depth: int) -> Node:
        kind, text, place = token = self.next
        if kind in ("end", "stray") or (kind == "symbol" and text not in (*PREFIX, *CLOSERS, "[")):
            raise self.unexpected("a name, a number or '('")
        self.tokens.pop()
        if kind == "number":
            number = float(text.removesuffix("L"))
            is_integer = text.endswith("L") and number.is_integer()
            return Literal(place, f"{number:.0f}" if is_integer else number_label(number), number)
        if kind == "string":
            return String(place, unquote(token))
        if text in PREFIX:
            return Unary(place, text, self.expression(PREFIX[text], depth))
        if text in CLOSERS:
            inner = self.expression(0, depth)
            if not self.accept(CLOSERS[text]):
                raise self.unexpected(repr(CLOSERS[text]))
            # Braces hold arithmetic, so {a + b} is one variable and not two terms.
            return Unary(place, "(", inner) if text == "(" else Call(place, "I", ((None, inner),))
        if text == "[":  # patsy's way to write c()
            return Call(place, "c", self.arguments("]", depth))
        return Literal(place, text) if text in WORDS else self.name_or_call(token, depth)

    def name_or_call(self, token: Token, depth: int) -> Node:
        name, package = unquote(token), ""
        if self.accept("::"):
            if self.next.kind != "name":
                raise self.unexpected("a function's name")
            # R's fitters drop their own prefix from the names of terms, and keep any other.
            package = "" if name == "survival" else f"{token.text}::"
            name = self.tokens.pop().text
        if self.accept("("):
            return Call(token.place, name, self.arguments(")", depth), package)
        return Name(token.place, name)

    def subscript(self, base: Node, depth: int) -> Node:
        if self.accept("$"):
            if self.next.kind not in ("name", "quoted", "string"):
                raise self.unexpected("a column's name")
            name = String(self.next.place, unquote(self.tokens.pop()))
            return Subscript(base.place, base, "$", ((None, name),))
        self.tokens.pop()
        opener = "[[" if self.accept("[") else "["
        arguments = self.arguments("]", depth, gaps=opener == "[")
        if opener == "[[" and not self.accept("]"):
            raise self.unexpected("']'")
        node = Subscript(base.place, base, opener, arguments)
        if not node.indices or any(key not in (None, "drop") for key, _ in arguments):
            raise node.fault(f"{node.label} needs positions or a condition. To compare, write ==.")
        return node

    def arguments(
        self, closer: str, depth: int, gaps: bool = False
    ) -> tuple[tuple[str | None, Node], ...]:
        arguments: list[tuple[str | None, Node]] = []
        while not self.accept(closer):
            if arguments and not self.accept(","):
                raise self.unexpected(f"',' or '{closer}'")
            keyword = None
            if gaps and self.next.text in (",", closer):
                arguments.append((None, Literal(self.next.place, "")))
                continue
            if self.next.kind in ("name", "quoted", "string") and self.tokens[-2].text == "=":
                keyword = unquote(self.tokens.pop())
                self.tokens.pop()
            arguments.append((keyword, self.expression(0, depth)))
        return tuple(arguments)
