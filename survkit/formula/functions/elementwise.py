"""Functions whose result in a row depends on that row alone."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from survkit.arrays import Floats
from survkit.errors import listing, warn
from survkit.formula.arguments import Arguments, Library
from survkit.formula.operators import MAX_RANGE
from survkit.formula.syntax import Node
from survkit.formula.values import (
    NUMERAL,
    Basis,
    Categories,
    Dates,
    Logical,
    Numbers,
    Value,
    as_labels,
    as_numbers,
    common_length,
    in_common_zone,
    on_shared_levels,
    truth,
)

LIBRARY = Library()

MATHEMATICS: dict[str, np.ufunc] = {
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "floor": np.floor,
    "ceiling": np.ceil,
    "trunc": np.trunc,
    "sign": np.sign,
    "expm1": np.expm1,
    "sin": np.sin,
    "cos": np.cos,
}
MATHEMATICS |= {f"np.{function.__name__}": function for function in MATHEMATICS.values()}
MATHEMATICS |= {"np.abs": np.abs, "np.log": np.log}


@LIBRARY.define("I", "x")
def as_is(arguments: Arguments) -> Value:
    return arguments.operand("x")[0]


@LIBRARY.define(" ".join(MATHEMATICS), "x")
def mathematics(arguments: Arguments) -> Value:
    x = arguments.numbers("x")
    result = Numbers(MATHEMATICS[arguments.call.function](x))
    return arguments.scope.note_undefined(result, Numbers(x))


@LIBRARY.define("log", "x base")
def logarithm(arguments: Arguments) -> Value:
    x = arguments.numbers("x")
    base = arguments.number("base") if "base" in arguments else np.e
    # These three are exact at whole powers, which matters to floor(log(x, 10)).
    exact = {np.e: np.log, 2: np.log2, 10: np.log10}.get(base)
    result = exact(x) if exact else np.log(x) / np.log(base)
    return arguments.scope.note_undefined(Numbers(result), Numbers(x))


@LIBRARY.define("round", "x digits")
def rounded(arguments: Arguments) -> Value:
    """Take the nearer of the two candidates, or the even one. So 0.15 goes to 0.1, as in R."""
    x, scale = arguments.numbers("x"), 10.0 ** arguments.whole("digits", -15, 15, default=0)
    below = np.floor(x * scale)
    down, up = below / scale, np.ceil(x * scale) / scale
    return Numbers(
        np.where(np.where(x - down == up - x, below % 2 == 0, x - down < up - x), down, up)
    )


@LIBRARY.define("pmin pmax np.minimum np.maximum", "... na.rm")
def parallel_extreme(arguments: Arguments) -> Value:
    operands = arguments.operands()
    common_length(arguments.call, *(value for value, _ in operands))
    keeping, skipping = (
        (np.minimum, np.fmin) if "min" in arguments.call.function else (np.maximum, np.fmax)
    )
    kind, vectors = on_one_scale(operands)
    result = reduce(skipping if arguments.flag("na.rm") else keeping, vectors)
    return Numbers(result) if kind is Logical else kind(result)


def on_one_scale(
    operands: list[tuple[Value, Node]],
) -> tuple[Callable[[Floats], Numbers], list[Floats]]:
    """Return numbers that are to be mixed, with what makes the mixture. A bare NA has none."""
    typed = [value for value, node in operands if node.label != "NA"]
    dated = [value for value in typed if isinstance(value, Dates)]
    if dated and len(dated) == len(typed):
        dates = in_common_zone(
            *(Dates(v.values, zone=v.zone) for v, _ in operands if isinstance(v, Numbers))
        )
        return partial(Dates, zone=dates[0].zone), [each.values for each in dates]
    logical = all(isinstance(value, Logical) for value in typed)
    return Logical if logical else Numbers, [as_numbers(*operand) for operand in operands]


@LIBRARY.define("c", "...")
def combine(arguments: Arguments) -> Value:
    operands = arguments.operands()
    if sum(len(value) for value, _ in operands) > MAX_RANGE + 10 * len(arguments.scope.table):
        raise arguments.fault("there are too many values to combine.")
    if any(isinstance(value, Categories) for value, _ in operands):
        parts = on_shared_levels(*(as_labels(*operand) for operand in operands))
        return Categories(np.concatenate([part.codes for part in parts]), parts[0].levels, True)
    kind, vectors = on_one_scale(operands)
    return kind(np.concatenate(vectors))


@LIBRARY.define("ifelse np.where", "test yes no")
def if_else(arguments: Arguments) -> Value:
    scope, test = arguments.scope, arguments.numbers("test")
    undefined, branches = scope.undefined, []
    for name, taken in (("yes", np.abs(test) > 0), ("no", test == 0)):
        # log(x) may be undefined in rows where the other branch is taken.
        scope.undefined = False
        branches.append(arguments.operand(name))
        if len(test) in (1, len(scope.table)):
            undefined = undefined | (scope.undefined & taken)
    scope.undefined = undefined
    common_length(arguments.call, Numbers(test), *(value for value, _ in branches))
    if any(isinstance(value, Categories) for value, _ in branches):
        yes, no = on_shared_levels(*(as_labels(*branch) for branch in branches))
        codes = np.where(np.isnan(test), -1, np.where(test != 0, yes.codes, no.codes))
        return Categories(codes, yes.levels, text=True)
    kind, (if_true, if_false) = on_one_scale(branches)
    return kind(np.where(np.isnan(test), np.nan, np.where(test != 0, if_true, if_false)))


@LIBRARY.define("is.na np.isnan", "x")
def is_missing(arguments: Arguments) -> Value:
    return Logical(arguments.operand("x")[0].missing().astype(float))


@LIBRARY.define("as.numeric as.double as.integer", "x")
def to_number(arguments: Arguments) -> Value:
    value, node = arguments.operand("x")
    if isinstance(value, Numbers):
        numbers = as_numbers(value, node) if isinstance(value, Basis) else value.values
    elif value.text:
        if unreadable := [repr(text) for text in value.found() if not NUMERAL.fullmatch(text)]:
            if len(unreadable) == len(value.found()) and not arguments.scope.replaying:
                raise arguments.fault(
                    f"{node.label} is text with no numbers in it. For the codes of its levels,"
                    f" write {arguments.call.function}(factor({node.label}, levels))."
                )
            warn(f"{arguments.call.label} reads {listing(unreadable)} as missing.")
        parsed = (
            float(text.strip()) if NUMERAL.fullmatch(text) else np.nan for text in value.levels
        )
        numbers = value.spread(parsed, np.nan)
    else:
        numbers = value.spread(range(1, len(value.levels) + 1), np.nan)
    return Numbers(np.trunc(numbers) if arguments.call.function == "as.integer" else numbers)


@LIBRARY.define("as.logical", "x")
def to_logical(arguments: Arguments) -> Value:
    x = arguments.numbers("x")
    return truth(x != 0, np.isnan(x))


@LIBRARY.define("as.character", "x")
def to_text(arguments: Arguments) -> Value:
    labels = as_labels(*arguments.operand("x"))
    return Categories(labels.codes, labels.levels, text=True)
