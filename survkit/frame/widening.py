"""Further terms for a model frame, evaluated on the rows that it already has."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from survkit.errors import SurvkitError, listing, name_rows, silenced
from survkit.formula.syntax import String, column_name
from survkit.formula.table import Table
from survkit.frame.building import model_frame
from survkit.frame.frame import ModelFrame
from survkit.frame.specification import Specification
from survkit.frame.terms import covariate_terms, formula_with, without


def widened(
    frame: ModelFrame, upper: Specification, data: Any, env: Mapping[str, Any] | None
) -> ModelFrame:
    """Add the terms of `upper`, with variables from the frame's own data, `data` or `env`."""
    schema, own = frame.schema, covariate_terms(frame.schema.specification)
    further = without(covariate_terms(upper), own)
    if not further:
        return frame
    formula = formula_with(schema.specification, own + further, upper.variables)
    parts = [part for node in upper.variables.values() for part in node.walk()]
    # A string may name a column, as in df$age.
    names = dict.fromkeys(p.text if isinstance(p, String) else column_name(p) or "" for p in parts)
    names.pop("", None)
    table = frame.data if data is None else _joined(frame, Table(data), list(names))
    kept = frame.with_terms(own).arguments
    arguments: dict[str, Any] = kept | {"env": {**(env or {}), **(kept["env"] or {})}}
    try:
        with silenced("Left out"):
            wide = model_frame(formula, table, schema.accepts, **arguments)
    except SurvkitError as error:
        if data is None:
            error.add_note("A fit keeps only the variables that it used. For others, pass data=.")
        raise
    _require_same_rows(frame, wide)
    # What the frame has learned stands, even if it is a resample of the rows it learned it from.
    memory = replace(wide.schema.memory, learned=wide.schema.memory.learned | schema.memory.learned)
    return replace(
        frame,
        formula=formula,
        table=wide.table,
        supplied=frame.supplied + wide.supplied,
        schema=replace(
            schema,
            specification=wide.schema.specification,
            memory=memory,
            fitted={**wide.schema.fitted, **schema.fitted},
            seen={**wide.schema.seen, **schema.seen},
        ),
        variables={**wide.variables, **frame.variables},
        arguments=kept | {"env": (kept["env"] or {}) | (wide.arguments["env"] or {}) or None},
    )


def same_rows_in(frame: ModelFrame, other: Table) -> Any:
    """Return where a table has the frame's input rows. The columns that they share must agree."""
    rows = frame.table.positions_in(other.index, "data")
    for name in (name for name in frame.table.keys if name in other):
        ours, theirs = (
            np.asarray(column, dtype=object)[frame.used]
            for column in (frame.table.column(name), other.column(name)[rows])
        )
        known = ~(pd.isna(ours) | pd.isna(theirs))
        if (ours[known] != theirs[known]).any():
            raise SurvkitError(
                f"The column {name!r} of data differs from the one that was fitted. Pass the data"
                " of the fit, with the same index, or fit the model to these data first."
            )
    return rows


def _joined(frame: ModelFrame, other: Table, names: list[str]) -> pd.DataFrame:
    """Return the frame's data with more columns, from a table that must hold the same rows."""
    rows, data = same_rows_in(frame, other), frame.data
    for name in names:
        if name in other and name not in data:
            column = other.column(name)[rows]
            data[name] = pd.Series(column, data.index, column.dtype)
    if all(name in data for name in names):
        return data
    # A name may be misspelt. Its error should offer the other columns, which are never read.
    return data.reindex(columns=list(dict.fromkeys([*data, *other.keys])))


def _require_same_rows(frame: ModelFrame, wide: ModelFrame) -> None:
    lost = np.setdiff1d(frame.used, wide.used)
    if len(lost):
        lacking = [label for label in wide._gaps if label not in frame._gaps]
        raise SurvkitError(
            f"The scope has missing values in the fitted {name_rows(frame.index[lost])}, and models"
            f" of different rows cannot be compared. Values are missing in {listing(lacking)}."
            " Leave these out of the scope, impute them, or first fit the model to the complete"
            " rows, as with data.dropna(subset=[...])."
        )
