"""R's square brackets: positions count from 1, a negative one excludes, and a condition selects."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from survkit.arrays import Ints
from survkit.errors import listing, suggest
from survkit.formula.context import Context
from survkit.formula.syntax import Node, Subscript
from survkit.formula.values import Basis, Categories, Logical, Numbers, Value, as_array, as_numbers
from survkit.numerics.whole import all_whole


def positions(index: Value, node: Node, count: int, names: Sequence[str] = ()) -> Ints:
    """Return where an index points among `count` things, from 0, with -1 for a missing value."""
    if isinstance(index, Categories) and index.text:
        known = dict(zip(names, range(count), strict=False))
        for name in index.found():
            if name not in known:
                others = f" The names are {listing(names, 12)}." if names else " Give positions."
                raise node.fault(f"Nothing is named {name!r} here.{suggest(name, names) or others}")
        return index.spread((known.get(name, -1) for name in index.levels), -1)
    if isinstance(index, Logical):
        if len(index) != count:
            raise node.fault(f"The condition {node.label} has {len(index)} values, not {count}.")
        return np.flatnonzero(index.values == 1)
    if isinstance(index, Categories):
        raise node.fault(
            f"{node.label} is a factor, whose codes R would take for positions. Write"
            f" as.numeric({node.label}) for those, or as.character({node.label}) for its labels."
        )
    numbers, missing = as_numbers(index, node), index.missing()
    given = numbers[~missing]
    if (given == 0).any():
        raise node.fault(
            "Positions in a formula count from 1, as in R, so there is no position 0. To select by"
            " a 0/1 variable, compare it with 1."
        )
    if not all_whole(given) or (abs(given) > count).any():
        raise node.fault(f"{node.label} must hold whole numbers from 1 to {count}.")
    if not (given < 0).any():
        return np.where(missing, 0, numbers).astype(np.intp) - 1
    if not (numbers < 0).all():
        raise node.fault(f"{node.label} mixes negative positions, which exclude, with others.")
    return np.delete(np.arange(count), -given.astype(np.intp) - 1)


def subscript(node: Subscript, scope: Context) -> Value:
    """Evaluate `x[i]` or `x[i, j]`. What it picks out of the rows is fixed by the fit."""
    if node.opener == "$" or len(node.indices) > 2:
        raise node.fault(
            f"{node.label} cannot be read here. Name the column alone, or compute it beforehand."
        )
    frozen = scope.memory.learned.get(node.label)
    if isinstance(frozen, Numbers | Categories):
        return frozen
    base, (rows, *columns) = scope.evaluate(node.base), node.indices
    if isinstance(base, Basis) != bool(columns) and len(base) > 1:
        example = "[, 1]" if isinstance(base, Basis) else "[1]"
        raise node.fault(f"{node.label} has the wrong number of indices. Write it like {example}.")
    if isinstance(base, Basis) and columns and columns[0].label:
        base = _columns_of(base, scope.evaluate(columns[0]), columns[0])
    if not rows.label:
        return base
    picked = _taken(base, positions(scope.evaluate(rows), rows, len(base)))
    by_row = any(name in scope.memory.types for name in node.base.columns)
    if scope.replaying or not by_row or len(base) != len(scope.table):
        return picked
    if len(picked) == len(base) > 1:
        raise node.fault(f"{node.label} rearranges the rows. Compute it as a column.")
    return scope.learn(node, lambda: picked)


def _columns_of(matrix: Basis, index: Value, node: Node) -> Value:
    chosen = positions(index, node, matrix.values.shape[1], matrix.suffixes)
    if not len(chosen) or (chosen < 0).any():
        raise node.fault(f"{node.label} must name at least one column, and none that is missing.")
    if len(chosen) == 1:
        return Numbers(matrix.values[:, chosen[0]])
    return Basis(matrix.values[:, chosen], names=tuple(matrix.suffixes[k] for k in chosen))


def _taken(value: Value, chosen: Ints) -> Value:
    picked = value.take(chosen)
    if isinstance(picked, Categories):
        return replace(picked, codes=np.where(chosen < 0, -1, picked.codes))
    as_array(picked)[chosen < 0] = np.nan
    return picked
