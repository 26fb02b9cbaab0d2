"""R's arithmetic, comparisons and three-valued logic."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from survkit.arrays import Floats
from survkit.errors import listing, warn
from survkit.formula.labels import collation_key
from survkit.formula.spelling import ISO_DATE, count_dates, folded, is_gap, may_be_codes
from survkit.formula.syntax import Node, column_name
from survkit.formula.values import (
    Basis,
    Categories,
    Dates,
    Logical,
    Numbers,
    Value,
    as_labels,
    as_numbers,
    in_common_zone,
    on_shared_levels,
    truth,
)
from survkit.numerics.precision import as_if_single

MAX_RANGE = 1_000_000
UTC_OFFSET = re.compile(r"[T ].*(Z|[+-]\d\d(:?\d\d)?)$")

ARITHMETIC: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
COMPARISONS: dict[str, np.ufunc] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}

# An operand is a value with the expression that it came from, for messages.
Operand = tuple[Value, Node]


def arithmetic(operator: str, left: Operand, right: Operand) -> Numbers:
    a, b = left[0], right[0]
    if isinstance(a, Dates) and isinstance(b, Dates) and operator == "-":
        a, b = in_common_zone(a, b)
        return Numbers(a.values - b.values)
    if isinstance(a, Dates) and operator in "+-":
        return replace(a, values=ARITHMETIC[operator](a.values, as_numbers(*right)))
    if isinstance(b, Dates) and operator == "+":
        return replace(b, values=as_numbers(*left) + b.values)
    if isinstance(a, Basis) or isinstance(b, Basis):
        return column_arithmetic(operator, left, right)
    return Numbers(ARITHMETIC[operator](as_numbers(*left), as_numbers(*right)))


def column_arithmetic(operator: str, left: Operand, right: Operand) -> Basis:
    """Combine a vector with each of several columns, or two sets of columns in pairs."""
    bases = [value for value, _ in (left, right) if isinstance(value, Basis)]
    if len({each.values.shape[1] for each in bases}) > 1:
        raise right[1].fault(
            f"{left[1].label} and {right[1].label} have different numbers of columns. For all their"
            " products, write an interaction with : outside any call."
        )
    a, b = (
        value.values if isinstance(value, Basis) else as_numbers(value, node)[:, None]
        for value, node in (left, right)
    )
    return Basis(ARITHMETIC[operator](a, b), names=bases[0].names or bases[-1].names)


def logic(operator: str, left: Operand, right: Operand) -> Logical:
    """One TRUE decides `|` and one FALSE decides `&`, even if the other side is NA."""
    a, b = as_numbers(*left), as_numbers(*right)
    unknown = np.isnan(a) | np.isnan(b)
    if operator == "|":
        true = (np.abs(a) > 0) | (np.abs(b) > 0)
        return truth(true, unknown & ~true)
    false = (a == 0) | (b == 0)
    return truth(~false, unknown & ~false)


def compare(operator: str, left: Operand, right: Operand) -> Logical:
    if isinstance(left[0], Dates) or isinstance(right[0], Dates):
        a, b = comparable_days(left, right)
    elif numbers := comparable_numbers(left, right, equality=operator in ("==", "!=")):
        a, b = numbers
    else:
        sides = [as_labels(*left), as_labels(*right)]
        if operator in ("==", "!="):
            for k, (_, node) in enumerate((left, right)):
                if len(sides[1 - k]) == 1 and len(sides[k]) > 1:
                    check_near_misses(sides[k], set(sides[1 - k].found()), node)
            sides = on_shared_levels(*sides)
        else:
            order = ranking(left, right)
            sides = [side.with_levels(order) for side in sides]
        a, b = (np.where(side.missing(), np.nan, side.codes) for side in sides)
    return truth(COMPARISONS[operator](a, b), np.isnan(a) | np.isnan(b))


def check_near_misses(labels: Categories, wanted: set[str], node: Node) -> None:
    """In `status == "dead"`, a stray "Dead" or "." would silently count as censored."""
    alike, others = set(folded(wanted)), [x for x in labels.found() if x not in wanted]
    near = [x for x, plain in zip(others, folded(others), strict=True) if plain in alike]
    target = listing(sorted(map(repr, wanted)))
    bare = column_name(node) is not None
    if near and bare and not may_be_codes([*near, *wanted]):
        raise node.fault(
            f"{node.label} has the value {listing([repr(x) for x in near])}, which is spelled"
            f" almost like {target}. If it means the same, clean the column. If it does not, write"
            f" factor({node.label})."
        )
    if doubtful := [repr(x) for x in others if is_gap(x) or (bare and x in near)]:
        warn(
            f"{node.label} has the value {listing(doubtful)}, which counts as different from"
            f" {target}. If it means the same, or means missing, clean the column."
        )


def ranking(left: Operand, right: Operand) -> tuple[str, ...]:
    """Find the order in which labels compare: an ordered factor's, or the alphabet's."""
    found = {*as_labels(*left).found(), *as_labels(*right).found()}
    sides = [value for value, _ in (left, right) if isinstance(value, Categories)]
    for side in sides:
        if side.ordered:
            if strangers := found - set(side.levels):
                raise right[1].fault(f"{min(strangers)!r} is not a level of the ordered factor.")
            return side.levels
    # Only ISO dates are in alphabetical order.
    if count_dates(found):
        for value, node in (left, right):
            labels = as_labels(value, node)
            if not all(map(ISO_DATE.fullmatch, labels.found())):
                raise node.fault(
                    f"{node.label} is compared with dates, but is not stored as dates. Convert a"
                    ' column with pd.to_datetime(), and write a single date as "2001-02-03".'
                )
    if len(sides) < 2 or not all(side.text for side in sides):
        # R would compare numbers with text alphabetically, so that "9" > 10.
        as_numbers(*left), as_numbers(*right)
    return tuple(sorted(found, key=collation_key))


def comparable_numbers(
    left: Operand, right: Operand, equality: bool
) -> tuple[Floats, Floats] | None:
    """Return both sides at the lesser of their precisions, or None if they compare as labels."""
    a, b = left[0], right[0]
    if not (isinstance(a, Numbers) and isinstance(b, Numbers)):
        return None
    if equality and (a.exact is not None or b.exact is not None):
        return None
    x, y = as_numbers(*left), as_numbers(*right)
    if a.single == b.single:
        return x, y
    return (x, as_if_single(y)) if a.single else (as_if_single(x), y)


def comparable_days(left: Operand, right: Operand) -> tuple[Floats, Floats]:
    """Read a comparison with dates. A side with no time zone takes that of the other."""
    zone = next((v.zone for v, _ in (left, right) if isinstance(v, Dates) and v.zone), None)
    return as_days(*left, zone), as_days(*right, zone)


def as_days(value: Value, node: Node, zone: object) -> Floats:
    """Read one side of a comparison with dates, which may be text such as "2001-02-03"."""
    if isinstance(value, Dates):
        return value.in_zone(zone).values
    if isinstance(value, Numbers):
        return as_numbers(value, node)
    value = value.without_empty_levels()
    moments = pd.to_datetime(list(value.levels), format="ISO8601", errors="coerce", utc=True)
    if moments.isna().any():
        raise node.fault(f'{node.label} is compared with dates, so write it as "2001-02-03".')
    clock = Dates.of(moments.tz_convert(None))
    placed = [bool(UTC_OFFSET.search(level)) for level in value.levels]
    return value.spread(np.where(placed, clock.values, clock.in_zone(zone).values), np.nan)


def member(left: Operand, right: Operand) -> Logical:
    """As in R, `%in%` is never NA: a missing value is in the set only if NA is."""
    a, b = left[0], right[0]
    if isinstance(a, Dates) or isinstance(b, Dates):
        found = np.isin(*comparable_days(left, right))
    elif numbers := comparable_numbers(left, right, equality=True):
        found = np.isin(*numbers)
    else:
        labels, wanted = as_labels(*left), set(as_labels(*right).found())
        check_near_misses(labels, wanted, left[1])
        found = labels.spread((level in wanted for level in labels.levels), False)
    return Logical(np.where(a.missing(), b.missing().any(), found).astype(float))


def sequence(left: Operand, right: Operand, allowance: int) -> Numbers:
    ends = np.concatenate([as_numbers(*left), as_numbers(*right)])
    if len(left[0]) != 1 or len(right[0]) != 1 or not np.isfinite(ends).all():
        raise right[1].fault(
            "Inside a call, a:b is the range between two numbers. For a product write a * b."
        )
    if abs(span := ends[1] - ends[0]) >= allowance:
        raise right[1].fault(f"A formula's ranges a:b may hold at most {MAX_RANGE:,} numbers.")
    return Numbers(ends[0] + np.sign(span) * np.arange(int(abs(span) + 1e-10) + 1))
