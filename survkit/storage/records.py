"""The fields of a saved model: how numbers are written, and how every field is checked."""

from collections.abc import Collection, Iterator
from typing import Any, Literal

import numpy as np

from survkit.arrays import Floats
from survkit.errors import SurvkitError, listing

Json = dict[str, Any]
Range = Literal["finite", "nonnegative", "positive", "ordered", "any"]

_WORDS = {"Infinity": np.inf, "-Infinity": -np.inf, None: np.nan}
_RANGES: dict[Range, tuple[str, Any]] = {
    "finite": ("finite", np.isfinite),
    "nonnegative": ("finite and at least 0", lambda x: np.isfinite(x) & (x >= 0)),
    "positive": ("finite and above 0", lambda x: np.isfinite(x) & (x > 0)),
    "ordered": ("known", lambda x: ~np.isnan(x)),
    "any": ("", lambda x: np.True_),
}


class Damaged(SurvkitError):
    """What is wrong with a file's content, as the end of a sentence."""


class Unsupplied(SurvkitError):
    """A sound file that needs something of the user's own, or other versions of libraries."""


def cannot_save(reason: str) -> SurvkitError:
    """Return the error for a fit that the format cannot hold, or must not."""
    return SurvkitError(f"This model cannot be saved, because {reason}")


def written(numbers: Any) -> Any:
    """Return a number or an array as JSON, which has no word of its own for NaN or infinity."""
    values = np.asarray(numbers, dtype=float)
    if np.isfinite(values).all():
        return values.tolist()
    cells = values.astype(object)
    cells[values == np.inf], cells[values == -np.inf] = "Infinity", "-Infinity"
    cells[np.isnan(values)] = None
    return cells.tolist()


class Record:
    """A JSON object from a file that is not trusted. All its numbers are floats."""

    def __init__(self, content: Any, place: str = "") -> None:
        if not isinstance(content, dict):
            raise Damaged(f"{place} must be an object")
        self._content, self._place = content, place
        self._unread, self._parts = set(content), dict[str, list[Record]]()

    def __contains__(self, key: str) -> bool:
        return key in self._content

    def fault(self, key: str, problem: str) -> Damaged:
        """Return the error for a field."""
        return Damaged(f"{self._name(key)} {problem}")

    def has(self, key: str) -> bool:
        """Tell whether a field that may be null is not."""
        return self.raw(key) is not None

    def raw(self, key: str) -> Any:
        """Return a field unchecked."""
        if key not in self._content:
            raise self.fault(key, "is missing")
        self._unread.discard(key)
        return self._content[key]

    def flag(self, key: str) -> bool:
        return bool(self._typed(key, bool, "true or false"))

    def text(self, key: str) -> str:
        return str(self._typed(key, str, "text"))

    def optional_text(self, key: str) -> str | None:
        return self.text(key) if self.has(key) else None

    def choice(self, key: str, choices: Collection[str]) -> str:
        if (value := self.text(key)) not in choices:
            raise self.fault(key, f"is {value!r:.40}, and not one of {listing(choices, 20)}")
        return value

    def texts(self, key: str, count: int | None = None, distinct: bool = True) -> tuple[str, ...]:
        items = self._typed(key, list, "a list of text")
        if not all(isinstance(each, str) for each in items):
            raise self.fault(key, "must be a list of text")
        if count not in (None, len(items)):
            raise self.fault(key, f"must have {count} entries")
        if distinct and len(set(items)) < len(items):
            raise self.fault(key, "repeats an entry")
        return tuple(items)

    def number(self, key: str, allowed: Range = "finite") -> float:
        return float(self.numbers(key, allowed=allowed))

    def whole(self, key: str, least: int, most: int) -> int:
        if (value := self.number(key)) % 1 or not least <= value <= most:
            raise self.fault(key, f"must be a whole number from {least} to {most}")
        return int(value)

    def numbers(self, key: str, *shape: int | None, allowed: Range = "finite") -> Floats:
        """Read nested lists of this shape, in which None stands for any length."""
        cells, lengths = [self.raw(key)], []
        for wanted in shape:
            found = {len(each) if isinstance(each, list) else -1 for each in cells}
            length = min(found, default=wanted or 0)
            if len(found) > 1 or length < 0 or wanted not in (None, length):
                sizes = " by ".join("n" if each is None else str(each) for each in shape)
                raise self.fault(key, f"must be a list of {sizes} numbers")
            cells = [cell for each in cells for cell in each]
            lengths.append(length)
        if not set(map(type, cells)) <= {float}:
            if not all(isinstance(c, float) or c in (None, "Infinity", "-Infinity") for c in cells):
                raise self.fault(key, "must hold numbers")
            cells = [_WORDS.get(cell, cell) for cell in cells]
        values, (words, holds) = np.array(cells, dtype=float).reshape(lengths), _RANGES[allowed]
        if not holds(values).all():
            raise self.fault(key, f"must be {words}")
        return values

    def ascending(self, key: str, allowed: Range = "finite", ties: bool = False) -> Floats:
        values = self.numbers(key, None, allowed=allowed)
        if not (values[1:] >= values[:-1] if ties else values[1:] > values[:-1]).all():
            raise self.fault(key, "must be in ascending order")
        return values

    def record(self, key: str) -> "Record":
        if key not in self._parts:
            self._parts[key] = [Record(self.raw(key), self._name(key))]
        return self._parts[key][0]

    def records(self, key: str, count: int | None = None) -> list["Record"]:
        items = self._typed(key, list, "a list")
        if count not in (None, len(items)):
            raise self.fault(key, f"must have {count} entries")
        if key not in self._parts:
            name = self._name(key)
            self._parts[key] = [Record(each, f"{name}[{k}]") for k, each in enumerate(items)]
        return self._parts[key]

    def named(self, key: str, by: str = "name") -> dict[str, "Record"]:
        """Read a list of objects that each have a name of their own."""
        found = {each.text(by): each for each in self.records(key)}
        if len(found) < len(self.records(key)):
            raise self.fault(key, "repeats an entry")
        return found

    def unread(self) -> Iterator[str]:
        """Yield the fields that nobody asked for. To ignore one could change a prediction."""
        yield from map(self._name, sorted(self._unread))
        for parts in self._parts.values():
            for part in parts:
                yield from part.unread()

    def _name(self, key: str) -> str:
        return f"{self._place}.{key}".lstrip(".")

    def _typed(self, key: str, kind: type, words: str) -> Any:
        if not isinstance(value := self.raw(key), kind):
            raise self.fault(key, f"must be {words}")
        return value
