"""Carry whole columns from the input to the result without changing their types."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from survkit.arrays import Bools, Ints
from survkit.errors import SurvkitError, listing, name_rows
from survkit.formula.columns import label_of, to_series
from survkit.formula.context import Context
from survkit.formula.expression import per_row
from survkit.formula.syntax import Node, column_name
from survkit.formula.table import Table
from survkit.formula.values import (
    NUMERAL,
    Logical,
    Numbers,
)

Column: TypeAlias = "pd.Series[Any]"


def as_frame(table: Table) -> pd.DataFrame:
    """Return every column, with rows numbered from 0 and no attrs."""
    if table.repeated:
        names = listing([repr(name) for name in sorted(table.repeated)])
        raise SurvkitError(f"The data have several columns named {names}. Rename them.")
    if not isinstance(table.source, pd.DataFrame):
        return pd.DataFrame({name: table.column(name) for name in table.keys})
    frame = table.source.set_axis(list(table.keys), axis=1).reset_index(drop=True)
    frame.attrs = {}
    return frame


def take_rows(frame: pd.DataFrame, rows: Ints) -> pd.DataFrame:
    taken = frame.take(rows)
    taken.index = pd.RangeIndex(len(rows))
    return taken


def raise_for_rows(table: Table, rows: Bools, problem: str, remedy: str) -> None:
    if rows.any():
        raise SurvkitError(f"{problem} in {name_rows(table.index[rows])}. {remedy}")


def check_name(option: str, name: object) -> None:
    if name is not None and not (isinstance(name, str) and name):
        raise SurvkitError(f"{option} must be the name of a column, as text, not {name!r}.")


def evaluated(node: Node, scope: Context) -> Column:
    """Evaluate an expression. A bare column keeps the type that it is stored in."""
    value, name = per_row(scope, node), column_name(node)
    if name is not None and name in scope.table:
        items = scope.table.column(name)
        stored: Column = pd.Series(items, dtype=object if items.dtype == object else None)
        if (
            stored.dtype != object
            or type(value) not in (Numbers, Logical)
            or (isinstance(value, Numbers) and value.exact)
        ):
            return stored
    return to_series(value, node)


def is_categorical(column: Column) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def holds_numbers(column: Column) -> bool:
    """Tell numbers and logicals from labels and dates."""
    return column.dtype.kind in "biuf"


def stored_as(column: Column, label: str) -> Any:
    """Return the value of a column that formulas know by this label, or else the label."""
    values = column.cat.categories if is_categorical(column) else column.dropna().drop_duplicates()
    absent = float(label) if values.dtype.kind in "iuf" and NUMERAL.fullmatch(label) else label
    return next((value for value in values.tolist() if label_of(value) == label), absent)


def pick(column: Column, rows: Ints, default: Any) -> Column:
    """Take rows by position, with `default` at -1. The type widens only if it must."""
    if (rows < 0).any():
        column = with_extra_row(column.reset_index(drop=True), default)
    return column.take(rows).reset_index(drop=True)


def with_extra_row(column: Column, value: Any) -> Column:
    if pd.isna(value):
        nullable = column.astype("boolean") if column.dtype == bool else column
        return nullable.reindex(pd.RangeIndex(len(column) + 1))
    if is_categorical(column) and value not in column.cat.categories:
        column = column.cat.set_categories([value, *column.cat.categories])
    if holds_numbers(column) and not fits(value, column.dtype):
        column = column.astype(float)
    return pd.concat([column, pd.Series([value]).astype(column.dtype)], ignore_index=True)


def fits(number: float, dtype: Any) -> bool:
    if dtype.kind == "b":
        return number in (0, 1)
    if dtype.kind == "f":
        return True
    limits = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
    return float(number).is_integer() and limits.min <= number <= limits.max


def overlay(old: Column, new: Column, rows: Ints) -> Column:
    """Replace `old` by the rows of `new` wherever `rows` is not -1."""
    if is_categorical(old) or is_categorical(new):
        old, new = old.astype("category"), new.astype("category")
        levels = list(dict.fromkeys([*old.cat.categories, *new.cat.categories]))
        old = old.cat.set_categories(levels)
        new = new.astype(old.dtype)
    elif holds_numbers(old) and (old.dtype.kind == "b") != (new.dtype.kind == "b"):
        old, new = (
            c.astype("Int8" if c.hasnans else int) if c.dtype.kind == "b" else c for c in (old, new)
        )
    both = pd.concat([old, new], ignore_index=True)
    return pick(both, np.where(rows < 0, np.arange(len(old)), len(old) + rows), None)


def on_last_piece(column: Column, last: Bools, censored: Any) -> Column:
    """An event happens at the end of its row, so the earlier pieces of a row are censored."""
    return pick(column, np.where(last, np.arange(len(column)), -1), censored)


def with_columns(frame: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    """Replace columns where they stand, and add new ones at the end, all in one step."""
    order = list(dict.fromkeys([*frame.columns, *columns]))
    kept = frame.drop(columns=[name for name in columns if name in frame])
    return pd.concat([kept, pd.DataFrame(columns, index=frame.index)], axis=1)[order]
