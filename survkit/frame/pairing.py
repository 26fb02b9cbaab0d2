"""Pair the rows of something from `env` with the model's rows, and notice when that goes wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survkit.arrays import Floats
from survkit.formula.syntax import Node
from survkit.formula.table import Table
from survkit.frame.references import Found

_MOST_COMPARED = 5  # columns that two tables share


@dataclass(frozen=True)
class Source:
    """A table or a response, with the `rows` of it that stand for the model's rows."""

    label: str
    found: Found
    rows: Any

    @property
    def names(self) -> dict[str, str]:
        """The key of each column, by the name that another table would have for it."""
        if self.found.surv is not None:
            names = self.found.surv._names
            return {names[role]: role for role in ("time", "time2") if names.get(role)}
        table = self.found.table
        return {name: name for name in table.keys if name not in table.repeated}

    def is_same(self, other: "Source") -> bool:
        return (
            self.found.table.source is other.found.table.source and self.found.by == other.found.by
        )

    def numbers(self, key: str) -> Floats:
        """Return a column as floats, or no values if it does not hold quantities."""
        try:
            column = pd.Series(self.found.column(key)[self.rows], copy=False)
        except ValueError:
            return np.empty(0)
        if column.dtype.kind == "m":
            column = column.dt.total_seconds()
        return (
            column.to_numpy(float, na_value=np.nan) if column.dtype.kind in "iuf" else np.empty(0)
        )


@dataclass
class Pairing:
    """Lines things up with the model's `table`, and checks each against the earlier `sources`.

    An index that was reset still lines up with the old one, but labels other subjects. Columns of
    the same name give that away.
    """

    table: Table
    sources: list[Source]

    @classmethod
    def of(cls, table: Table) -> "Pairing":
        return cls(table, [Source("the data", Found(table, ()), slice(None))])

    def columns(self, found: Found, node: Node) -> dict[str, Any]:
        rows = self.rows(found, node)
        if found.origin and found.named and found.in_order:
            self.check(Source(found.origin, found, rows), node)
        return {name: found.column(name)[rows] for name in found.names}

    def rows(self, found: Found, node: Node) -> Any:
        table, index = self.table, found.index
        by_label = found.indexed and (not found.by or (found.in_order and self.has_labels(index)))
        if len(found) < len(table) or (len(found) > len(table) and not by_label):
            raise node.fault(
                f"{node.label} has {len(found)} rows, but the data have {len(table)}. Select the"
                " same rows of both, or use subset=."
            )
        if not by_label or index.equals(table.index):
            return slice(None)
        if found.origin and not table.labelled:
            raise node.fault(
                f"{found.origin} has an index, but the data have none to match it with. If the rows"
                f" of both are in the same order, build {found.origin} from plain arrays."
            )
        return table.positions_in(index, node.label)

    def has_labels(self, index: "pd.Index[Any]") -> bool:
        """Tell whether an index labels just the model's rows, in whatever order."""
        ours = self.table.index
        if not self.table.labelled or index.nlevels != ours.nlevels or len(index) != len(ours):
            return False
        return bool(index.equals(ours) or (index.isin(ours).all() and ours.isin(index).all()))

    def check(self, new: Source, node: Node) -> None:
        if any(new.is_same(old) for old in self.sources):
            return
        longer = len(new.found) > len(self.table)
        if longer and _is_renumbered(self.table.index) and not _shared(new, self.sources[0]):
            raise _mismatch(node, _lengths(new, self.table))
        for old in self.sources:
            shared = _shared(new, old)
            wrong = [
                name
                for name, (ours, theirs) in shared.items()
                if not _in_step(ours, theirs) and (longer or _same_when_sorted(ours, theirs))
            ]
            # One column of many may have been shuffled on purpose.
            if 2 * len(wrong) > len(shared):
                order = f"{wrong[0]} is in another order in {new.label} than in {old.label}."
                raise _mismatch(node, _lengths(new, self.table) if longer else f"The {order}")
        self.sources.append(new)


def _is_renumbered(index: "pd.Index[Any]") -> bool:
    return index.dtype.kind == "i" and index.min() == 0 and index.max() == len(index) - 1


def _shared(one: Source, other: Source) -> dict[str, tuple[Floats, Floats]]:
    """Return some of the numeric columns that both have. A constant one tells nothing."""
    pairs, theirs = dict[str, tuple[Floats, Floats]](), other.names
    for name, key in one.names.items():
        if name in theirs and len(pairs) < _MOST_COMPARED:
            x, y = one.numbers(key), other.numbers(theirs[name])
            if len(x) and len(y) and not (y == y[0]).all():
                pairs[name] = x, y
    return pairs


def _in_step(x: Floats, y: Floats) -> bool:
    """Tell whether one rises with the other, as times do after a change of unit or a cap."""
    if np.array_equal(x, y, equal_nan=True):
        return True
    known = np.isfinite(x) & np.isfinite(y)
    x, y = x[known], y[known]
    ordered = y[np.lexsort((y, x))]
    return bool((ordered[1:] >= ordered[:-1]).all())


def _same_when_sorted(x: Floats, y: Floats) -> bool:
    """Allow for a change of unit. Columns of only two values may well agree by chance."""
    x, y = np.sort(x[np.isfinite(x)]), np.sort(y[np.isfinite(y)])
    if len(x) != len(y) or len(np.unique(x)) < 3 or y[0] == y[-1]:
        return False
    return np.allclose((x - x[0]) / np.ptp(x), (y - y[0]) / np.ptp(y), rtol=0, atol=1e-6)


def _lengths(source: Source, table: Table) -> str:
    return f"{source.label} has {len(source.found)} rows, but the data have {len(table)}."


def _mismatch(node: Node, cause: str) -> Exception:
    return node.fault(
        f"{cause} An index may have been reset, so it cannot match them up. Take the response and"
        " the covariates from one table."
    )
