"""The groups within which residuals are added up, and the labels of the result."""

from typing import Any

import numpy as np
import pandas as pd

from survkit.arrays import Floats, Ints
from survkit.errors import SurvkitError, name_rows
from survkit.frame import ModelFrame
from survkit.frame.arguments import option_values
from survkit.frame.rows import on_input_rows


def collapsed_groups(frame: ModelFrame, collapse: Any) -> "tuple[Ints, pd.Index[Any]]":
    """Return the group of each used row, and the groups' labels in sorted order."""
    if collapse is True:
        sampling = frame.sampling
        if sampling.units is None:
            raise SurvkitError(
                "collapse=True needs a fit with a cluster or an id. Name the groups."
            )
        if (
            (sampling.sets or frame.response.kind == "binary")
            and frame.strata
            and not sampling.cluster
        ):
            return frame.strata.codes, pd.Index(frame.strata.levels, name="set")
        passed = frame.arguments["cluster" if sampling.cluster or sampling.groups else "id"]
        collapse = sampling.units.label if passed is None else passed
    values = option_values(frame, collapse, "collapse")
    label = collapse if isinstance(collapse, str) else getattr(collapse, "name", None)
    codes, groups = pd.factorize(values, sort=True)
    if (codes < 0).any():
        missing = frame.index[frame.used[codes < 0]]
        raise SurvkitError(f"collapse is missing in {name_rows(missing)}, which the fit used.")
    if groups.dtype.kind == "f" and (abs(groups) < 2**53).all() and (groups % 1 == 0).all():
        groups = groups.astype(np.int64)
    return codes, pd.Index(groups, name=label)


def subjects_of(frame: ModelFrame) -> "tuple[Ints, pd.Index[Any] | None]":
    """Return each used row's subject, and with an `id` their labels in order of appearance."""
    if frame.sampling.id is None:
        return np.arange(frame.n), None
    passed = frame.arguments["id"]
    codes, labels = collapsed_groups(frame, frame.sampling.id.label if passed is None else passed)
    codes, order = pd.factorize(codes)
    return codes, labels[order].rename(labels.name or "id")


def labelled_rows(
    frame: ModelFrame,
    values: Floats,
    index: "pd.Index[Any] | None",
    name: str,
    columns: "pd.Index[Any] | None",
) -> Any:
    """Label values with an index, or if there is none, as the data's rows."""
    if index is None:
        return on_input_rows(frame, values, name, columns)
    if columns is None:
        return pd.Series(values, index=index, name=name)
    return pd.DataFrame(values, index=index, columns=columns)
