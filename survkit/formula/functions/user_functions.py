"""Call a Python function that `env` supplies to the formula."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from survkit.arrays import Bools
from survkit.formula.columns import as_column, read_column
from survkit.formula.context import Context
from survkit.formula.functions.stateful import State, Transform
from survkit.formula.syntax import Call, Node
from survkit.formula.values import (
    NO_ROWS,
    Basis,
    Categories,
    Logical,
    Numbers,
    Positions,
    Value,
    as_array,
)


@dataclass(frozen=True)
class Frozen:
    """What the fitted data taught a stateful transform."""

    state: State
    per_row: list[bool]  # for each argument
    shape: Value  # the result, with no rows


def call_user_function(function: Callable[..., Any], call: Call, scope: Context) -> Value:
    """Call it on arrays. A summary is frozen, and anything else must work row by row."""
    learned = scope.memory.learned.get(call.label)
    if isinstance(learned, Numbers | Categories):
        return learned
    if learned is False and scope.replaying:
        raise call.fault(
            f"{call.label} depends on other rows, so it would mean something else in new data."
            " Compute it as a column, or use scale(), mean() or quantile(), which are remembered."
        )
    values = [scope.evaluate(node) for node in call.children]
    per_row = [any(name in scope.memory.types for name in node.columns) for node in call.children]
    if isinstance(function, Transform):
        return call_transform(function, call, scope, values, per_row)
    count = len(scope.table)

    def on_rows(rows: Positions) -> Value:
        given = [
            to_python(value.take(rows), False)
            if varies and len(value) == count
            else to_python(value, len(value) == 1)
            for value, varies in zip(values, per_row, strict=True)
        ]
        return apply(function, call, given)

    result = on_rows(slice(None))
    if not scope.replaying:
        is_summary = len(result) != count or not any(per_row)
        scope.memory.learned[call.label] = result if is_summary else is_row_wise(on_rows, result)
    if isinstance(result, Numbers):
        scope.note_undefined(result, *(value for value in values if len(value) in (1, count)))
    return result


def call_transform(
    transform: Transform, call: Call, scope: Context, values: list[Value], reads_data: list[bool]
) -> Value:
    """Learn the state from the complete rows, and use it on the complete rows of any data."""
    count, frozen = len(scope.table), scope.memory.learned.get(call.label)
    per_row = [reads and len(each) == count for each, reads in zip(values, reads_data, strict=True)]
    per_row = frozen.per_row if frozen else per_row
    if not any(per_row):
        raise call.fault(f"{call.label} must be given a variable with a value for each row.")
    complete = ~np.any([each.missing() for each in compress(values, per_row)], axis=0)
    kept = np.flatnonzero(complete)
    if not len(kept):
        if not frozen:
            raise call.fault(f"In {call.label}, every value is missing.")
        return with_gaps(frozen.shape, complete)

    def given(rows: Positions) -> list[Any]:
        return [
            to_python(value.take(kept[rows]), False) if varies else to_option(value, node)
            for value, node, varies in zip(values, call.children, per_row, strict=True)
        ]

    with failure_explained(call):
        state = frozen.state if frozen else invoke(transform.learn, call, given(slice(None)))

    def on_rows(rows: Positions) -> Value:
        return apply(partial(transform, state), call, given(rows))

    result = on_rows(slice(None))
    if len(result) != len(kept):
        raise call.fault(f"{call.label} gave {len(result)} values, for {len(kept)} rows.")
    if not scope.replaying:
        frozen = Frozen(state, per_row, result.take(NO_ROWS))
        scope.memory.learned[call.label] = is_row_wise(on_rows, result) and frozen
    result = with_gaps(result, complete)
    if isinstance(result, Numbers):
        scope.note_undefined(result, *compress(values, per_row))
    return result


def with_gaps(value: Value, complete: Bools) -> Value:
    """Spread a value over the complete rows, and make the others missing."""
    if isinstance(value, Categories):
        codes = np.full(len(complete), -1)
        codes[complete] = value.codes
        return replace(value, codes=codes)
    numbers = np.full((len(complete), *value.values.shape[1:]), np.nan, order="F")
    numbers[complete] = value.values
    return replace(value, values=numbers, exact=None)


def to_option(value: Value, node: Node) -> Any:
    """Keep `knots = c(50)` a sequence, which is what transforms expect."""
    listed = isinstance(node, Call) and node.function == "c"
    return to_python(value, len(value) == 1 and not listed) if len(value) or listed else None


def to_python(value: Value, scalar: bool) -> Any:
    array = as_array(value).copy()  # the function may write to its argument
    if isinstance(value, Logical) and not value.missing().any():
        array = array.astype(bool)
    if not scalar or array.ndim > 1:
        return array
    item = array.item()
    return int(item) if isinstance(item, float) and item.is_integer() else item


@contextmanager
def failure_explained(call: Call) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise call.fault(f"{call.label} failed with {error!r}.") from error


def invoke(function: Callable[..., Any], call: Call, given: list[Any]) -> Any:
    pairs = list(zip((keyword for keyword, _ in call.arguments), given, strict=True))
    return function(
        *(item for keyword, item in pairs if keyword is None),
        **{keyword: item for keyword, item in pairs if keyword is not None},
    )


def apply(function: Callable[..., Any], call: Call, given: list[Any]) -> Value:
    with failure_explained(call):
        result = invoke(function, call, given)
        if isinstance(result, Mapping | pd.DataFrame):
            return named_columns(result)
        if np.ndim(result) == 2:
            return Basis(np.array(result, dtype=float, order="F"))
    if (metadata := getattr(result, "__formulaic_metadata__", None)) is not None:
        if metadata.encoder is not None:
            raise call.fault(
                f"{call.label} leaves its coding to formulaic's own model matrices. Take it out of"
                " env, and use the C() or factor() that formulas have."
            )
        result = result.__wrapped__
    return read_column(as_column(result, call.label).copy(), call.label)


def named_columns(columns: Mapping[Any, Any] | pd.DataFrame) -> Basis:
    """Keys name the columns, unless they only count them, which R does from 1."""
    keys, arrays = zip(*columns.items(), strict=True)
    names = tuple(keys) if all(isinstance(key, str) for key in keys) else ()
    return Basis(np.array([np.asarray(each, dtype=float) for each in arrays]).T, names=names)


def is_row_wise(on_rows: Callable[[Positions], Value], whole: Value) -> bool:
    """Probe with each half of the rows and with one alone, which must give the same values."""
    middle = len(whole) // 2
    for rows in (slice(middle), slice(middle, None), slice(middle, middle + 1)) if middle else ():
        try:
            part, expected = as_array(on_rows(rows)), as_array(whole.take(rows))
        except ValueError:
            return False
        if part.shape != expected.shape or part.dtype != expected.dtype:
            return bool(part.shape == expected.shape and pd.isna(part).all())
        if part.dtype == object:
            same = bool((part == expected).all())
        else:
            same = np.allclose(part, expected, rtol=1e-10, atol=0, equal_nan=True)
        if not same:
            return False
    return True
