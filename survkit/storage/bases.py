"""A few values of each spline or polynomial basis, by which `load` knows it again.

Knots do not fix a basis: its signs and rotation come from NumPy, SciPy and formulaic. If another
version of those chose differently, the same coefficients would give other predictions.
"""

from dataclasses import replace

import numpy as np

from survkit.arrays import Floats
from survkit.errors import silenced
from survkit.formula.context import Memory
from survkit.formula.scope import Scope
from survkit.formula.syntax import Call, Name
from survkit.formula.table import Table
from survkit.formula.values import Numbers, as_array
from survkit.storage.records import Json, Record, Unsupplied, written

_STAND_IN = "<check>"


def write_check(call: Call, memory: Memory, transform: Json) -> Json:
    """Evaluate a basis within and beyond its range, at points that are no row's."""
    knots = transform.get("knots") or [
        transform["centre"] + side * transform["scale"] for side in (-1, 1)
    ]
    between = np.convolve(knots, [0.4, 0.6], "valid")
    margin = (knots[-1] - knots[0]) / 9
    at = np.array([knots[0] - margin, *between, knots[-1] + margin])
    return {"check_at": written(at), "check_columns": written(_columns(call, memory, at))}


def verify(record: Record, call: Call, memory: Memory) -> None:
    """Raise an error unless the basis is the one that the coefficients belong to."""
    at = record.numbers("check_at", None)
    found = _columns(call, memory, at)
    expected = record.numbers("check_columns", *found.shape, allowed="any")
    tolerance = 1e-6 * abs(np.nan_to_num(expected)).max(axis=0, initial=0) + 1e-9
    if not np.isclose(found, expected, 0, tolerance, equal_nan=True).all():
        raise Unsupplied(
            f"{call.label} gives other columns here than where the model was saved, so its"
            " predictions would be wrong. Upgrade survkit, or use the versions of NumPy, SciPy and"
            " formulaic with which it was saved."
        )


def _columns(call: Call, memory: Memory, at: Floats) -> Floats:
    keys = [key for key, _ in call.arguments]
    arguments, place = list(call.arguments), keys.index("x" if "x" in keys else None)
    arguments[place] = keys[place], Name(call.place, _STAND_IN)
    probe = replace(call, arguments=tuple(arguments), written=call.label)
    memory = replace(memory, types={_STAND_IN: Numbers(np.empty(0))})
    with silenced():
        return np.asarray(as_array(Scope(Table({_STAND_IN: at}), memory=memory).evaluate(probe)))
