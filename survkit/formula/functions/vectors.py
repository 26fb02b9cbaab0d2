"""Base R's functions that build vectors and matrices."""

import numpy as np

from survkit.errors import SurvkitError
from survkit.formula.arguments import Arguments, Library
from survkit.formula.columns import type_name
from survkit.formula.operators import MAX_RANGE
from survkit.formula.syntax import column_name
from survkit.formula.values import (
    Basis,
    Categories,
    Dates,
    Logical,
    Numbers,
    Value,
    as_array,
    common_length,
    stretched,
)
from survkit.numerics.whole import all_whole

LIBRARY = Library()
_LONGEST = 100 * MAX_RANGE


def _check_length(arguments: Arguments, length: float) -> int:
    if length > _LONGEST:
        raise arguments.fault(f"the result may have at most {_LONGEST:,} values.")
    return int(length)


@LIBRARY.define("rep", "x times length.out each")
def repeated(arguments: Arguments) -> Value:
    x, _ = arguments.operand("x")
    each = arguments.whole("each", 0, _LONGEST, default=1)
    places = np.arange(_check_length(arguments, len(x) * each)) // max(each, 1)
    if "length.out" in arguments:
        return x.take(np.resize(places, arguments.whole("length.out", 0, _LONGEST * len(places))))
    times = arguments.finite("times") if "times" in arguments else np.ones(1)
    if len(times) not in (1, len(places)) or (times < 0).any() or not all_whole(times):
        raise arguments.fault("times must be one whole number, or one for each value.")
    _check_length(arguments, np.broadcast_to(times, places.shape).sum())
    counts = times.astype(np.intp)
    return x.take(np.tile(places, counts[0]) if len(times) == 1 else places.repeat(counts))


@LIBRARY.define("seq", "from to by length.out")
def sequence(arguments: Arguments) -> Value:
    given = {name: arguments.number(name) for name in ("from", "to", "by") if name in arguments}
    start, end, step = given.get("from", 1), given.get("to", 1), given.get("by")
    if "length.out" in arguments:
        count = arguments.whole("length.out", 0, _LONGEST)
        if len(given) == 3:
            raise arguments.fault("give only three of from, to, by and length.out.")
        if given.keys() == {"from", "to"}:
            return Numbers(np.linspace(start, end, count))
        steps = np.arange(count) * given.get("by", 1.0)
        return Numbers(end - steps[::-1] if "to" in given else start + steps)
    if given.keys() == {"from"}:
        start, end = 1, start
    step = (1 if end >= start else -1) if step is None else step
    if start != end and step * (end - start) <= 0:
        raise arguments.fault(f"steps of {step:g} never lead from {start:g} to {end:g}.")
    # The margin keeps an end that rounding would put just out of reach.
    count = _check_length(arguments, (end - start) / (step or 1) + 1e-10) + 1
    values = start + step * np.arange(count, dtype=float)
    return Numbers(np.clip(values, min(start, end), max(start, end)))


@LIBRARY.define("seq_len", "length.out")
def counting(arguments: Arguments) -> Value:
    return Numbers(np.arange(1.0, arguments.whole("length.out", 0, _LONGEST) + 1))


@LIBRARY.define("seq_along", "x")
def counting_along(arguments: Arguments) -> Value:
    return Numbers(np.arange(1.0, len(arguments.operand("x")[0]) + 1))


@LIBRARY.define("which", "x")
def which(arguments: Arguments) -> Value:
    def work_out() -> Value:
        if not isinstance(condition := arguments.operand("x")[0], Logical):
            raise arguments.fault("the argument must be a condition.")
        return Numbers(np.flatnonzero(condition.values == 1) + 1.0)

    return arguments.learn(work_out)


@LIBRARY.define("as.matrix as.vector", "x")
def unchanged(arguments: Arguments) -> Value:
    value, node = arguments.operand("x")
    if arguments.call.function == "as.vector" and isinstance(value, Basis | Categories):
        raise arguments.fault(f"{node.label} must be one column of numbers.")
    return value


@LIBRARY.define("cbind", "name=...")
def bound_columns(arguments: Arguments) -> Value:
    operands = arguments.operands()
    rows = common_length(arguments.call, *(value for value, _ in operands))
    blocks, names = [], list[str]()
    for (keyword, _), (value, node) in zip(arguments.call.arguments, operands, strict=True):
        if isinstance(value, Categories | Dates):
            raise _not_numbers(arguments, node.label, value)
        blocks.append(as_array(stretched(value, rows)))
        if isinstance(value, Basis):
            names += value.names or [""] * len(value.suffixes)
        else:
            names.append(keyword or ("" if node.written else column_name(node)) or "")
    # R leaves a column that is no bare name unnamed, which can give two coefficients one name.
    if names.count("") > 1 or len(set(names)) < len(names):
        names = [
            name if name and names.count(name) == 1 else f"{name}{k}"
            for k, name in enumerate(names, start=1)
        ]
    return Basis(np.asfortranarray(np.column_stack(blocks)), names=tuple(names))


def _not_numbers(arguments: Arguments, label: str, value: Value) -> SurvkitError:
    return arguments.fault(
        f"{label} holds {type_name(value)}, but the columns of a matrix must be numbers. Give it a"
        " term of its own."
    )
