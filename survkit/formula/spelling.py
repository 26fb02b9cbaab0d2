"""What a piece of text was probably meant to be: a number, a date, a gap or another label."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import partial

# Also as spreadsheets show them: with a bound, a currency, grouped digits or a unit.
QUANTITY = re.compile(
    r"[<>≤≥~]?=?\s*[-+\u2212]?[$€£¥]?\s*[-+\u2212]?[.,]?\d(?:[\d.,]|[\s'\u2019](?=\d{3}))*"
    r"(?:[eE][-+]?\d+)?\s*(\D{0,12})"
)
DATE = re.compile(r"\d{1,4}([-/. ])(\d{1,2}|[^\W\d]{3})\1\d{1,4}([T ]\d.*)?")
# How SAS, Stata, spreadsheets and str() write a missing value. "-" and "none" are often real.
GAPS = frozenset(
    ["", ".", "?", "#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "nan", "NaN", "<NA>"]
)


def folded(labels: Iterable[str]) -> list[str]:
    """Return what is left of each label without its case, its spaces and its Unicode form."""
    lowered = map(str.casefold, map(partial(unicodedata.normalize, "NFKC"), labels))
    return list(map("".join, map(str.split, lowered)))


def is_gap(label: str) -> bool:
    """Tell whether a label is a common stand-in for a missing value."""
    return label.strip() in GAPS


def count_dates(labels: Iterable[str]) -> int:
    """Count the labels that look like dates."""
    return sum(1 for label in labels if DATE.fullmatch(label.strip()))


def count_quantities(labels: Iterable[str]) -> int:
    """Count the numbers that share the commonest unit, or have none. "1 Oslo" is just a name."""
    units = Counter(found[1] for label in labels if (found := QUANTITY.fullmatch(label.strip())))
    return max(units.values(), default=0)
