"""The groups that share a frailty, as a fit shows them."""

from typing import Any, cast

import numpy as np
import pandas as pd

from survkit.formula.values import Factor
from survkit.frame.frame import ModelFrame
from survkit.frame.sampling import Units


def group_labels(frame: ModelFrame) -> "pd.Index[Any]":
    """Label each group with the data's own value, so that results can be mapped back on to them."""
    groups = cast(Units, frame.sampling.groups)
    first = np.unique(groups.codes, return_index=True)[1]
    if groups.label in frame.table:
        values: Any = frame.table.column(groups.label)[frame.used[first]]
        return cast("pd.Index[Any]", pd.Index(values, name=groups.label))
    factor = cast(Factor, frame.variables[frame.schema.specification.with_role("groups")[0]])
    return pd.Index(factor.levels, name=groups.label)[factor.codes[first]]


def group_facts(frame: ModelFrame) -> dict[str, str]:
    """Return the line of a printout that counts the groups."""
    groups = cast(Units, frame.sampling.groups)
    sizes = np.bincount(groups.codes)
    span = f"{sizes.min():,}" + (f" to {sizes.max():,}" if np.ptp(sizes) else "")
    rows = f"{span} row{'s' * int(sizes.max() > 1)}"
    return {"Groups": f"{len(sizes):,} of {groups.label}, with {rows}"}
