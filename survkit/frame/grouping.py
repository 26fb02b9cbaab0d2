"""The groups that the right side of a formula defines."""

import numpy as np
import pandas as pd

from survkit.arrays import Ints
from survkit.errors import SurvkitError, listing, name_rows
from survkit.formula.syntax import column_name
from survkit.formula.values import Categories, Factor, as_factor
from survkit.frame.frame import ModelFrame
from survkit.frame.rows import Rows
from survkit.frame.strata import cross, named, widths_of


def groups_of(frame: ModelFrame, with_strata: bool) -> Factor:
    """Cross the variables, and perhaps the strata; with none, all rows are one group."""
    if any(len(term) > 1 for term in frame.schema.specification.equations["main"].terms):
        raise SurvkitError(
            f"{frame.schema.accepts.fitter}() takes no interaction: `a + b` already gives a group"
            " for each combination."
        )
    factors = _factors(frame)
    parts = list(map(named, factors.values(), factors, widths_of(list(factors.values()))))
    if with_strata and frame.strata is not None:
        parts.append(Categories(frame.strata.codes, frame.strata.levels))
    if not parts:
        return Factor(np.zeros(frame.n, dtype=np.intp), ("all",))
    crossed = cross(parts)
    return Factor(crossed.codes, crossed.levels)


def rows_of_groups(frame: ModelFrame, groups: Factor, chosen: Ints) -> tuple[ModelFrame, Factor]:
    """Keep the rows of some groups, and number those groups in the order given."""
    places = np.full(len(groups.levels), -1)
    places[chosen] = np.arange(len(chosen))
    kept = np.flatnonzero(places[groups.codes] >= 0)
    renumbered = Factor(places[groups.codes[kept]], tuple(groups.levels[k] for k in chosen))
    return frame.keeping(kept, "other groups"), renumbered


def group_of_rows(frame: ModelFrame, groups: Factor, rows: Rows) -> Ints:
    """Return the code of each of any rows, among `groups` that cross the variables and strata."""
    members = frame.take(np.unique(groups.codes, return_index=True)[1])
    known, wanted = _keys(members), _keys(rows)
    codes = known.get_indexer(wanted)
    if (codes < 0).any():
        raise SurvkitError(
            f"There is no curve for the group of {name_rows(rows.index[rows.used[codes < 0]])}."
            f" The curves are those of {listing(groups.levels)}."
        )
    return np.asarray(codes)


def _factors(rows: Rows) -> dict[str, Categories]:
    """Return the right side's variables, other than specials, by the name in their labels."""
    specification = rows.schema.specification
    in_main = {label for term in specification.equations["main"].terms for label in term}
    return {
        node.written or column_name(node) or label: as_factor(rows.variables[label], node)
        for label, node in specification.variables.items()
        if label in in_main and label not in specification.specials
    }


def _keys(rows: Rows) -> pd.MultiIndex:
    labels = [np.array(each.levels, dtype=object)[each.codes] for each in _factors(rows).values()]
    return pd.MultiIndex.from_arrays([rows.stratum_codes, *labels])
