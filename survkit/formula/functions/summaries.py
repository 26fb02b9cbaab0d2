"""Functions of a whole column. Each is worked out once, on the fitted data."""

from collections.abc import Callable
from typing import Any

import numpy as np

from survkit.arrays import Floats
from survkit.formula.arguments import Arguments, Library
from survkit.formula.functions.elementwise import on_one_scale
from survkit.formula.syntax import Node
from survkit.formula.values import Logical, Numbers, Value

LIBRARY = Library()

STATISTICS: dict[str, Callable[[Floats], Any]] = {
    "min": np.min,
    "max": np.max,
    "mean": np.mean,
    "median": np.median,
    "sum": np.sum,
    "range": lambda x: [x.min(), x.max()],
    "var": lambda x: np.sum((x - x.mean()) ** 2) / (len(x) - 1),
    "sd": lambda x: np.sqrt(STATISTICS["var"](x)),
    "IQR": lambda x: np.diff(np.quantile(x, [0.25, 0.75])),
}


def summarise(
    arguments: Arguments, operands: list[tuple[Value, Node]], statistic: Callable[[Floats], Any]
) -> Value:
    kind, vectors = on_one_scale(operands)
    x = np.concatenate(vectors)
    missing = np.isnan(x)
    if not arguments.flag("na.rm") and missing.any():
        raise arguments.fault("some values are missing, so the result is too. Add na.rm = TRUE.")
    if missing.all():
        raise arguments.fault("there are no values to summarise.")
    result = np.atleast_1d(statistic(x[~missing]))
    if np.isnan(result).any():
        raise arguments.fault("the result is undefined: there are too few or infinite values.")
    plain = kind is Logical or arguments.call.function in ("sum", "var", "sd", "IQR")
    return Numbers(result) if plain else kind(result)


@LIBRARY.define("min max sum range", "... na.rm")
def of_several(arguments: Arguments) -> Value:
    statistic = STATISTICS[arguments.call.function]
    return arguments.learn(lambda: summarise(arguments, arguments.operands(), statistic))


@LIBRARY.define("mean var np.mean np.median", "x * na.rm")
@LIBRARY.define("median sd IQR", "x na.rm")
def location_or_spread(arguments: Arguments) -> Value:
    statistic = STATISTICS[arguments.call.function.removeprefix("np.")]
    return arguments.learn(lambda: summarise(arguments, [arguments.operand("x")], statistic))


@LIBRARY.define("quantile", "x probs na.rm")
def quantile(arguments: Arguments) -> Value:
    def work_out() -> Value:
        probs = arguments.finite("probs") if "probs" in arguments else np.linspace(0, 1, 5)
        if ((probs < 0) | (probs > 1)).any():
            raise arguments.fault("probs must lie between 0 and 1.")
        return summarise(arguments, [arguments.operand("x")], lambda x: np.quantile(x, probs))

    return arguments.learn(work_out)


@LIBRARY.define("length", "x")
def length(arguments: Arguments) -> Value:
    return arguments.learn(lambda: Numbers(np.array([len(arguments.operand("x")[0])], dtype=float)))


@LIBRARY.define("rank", "x na.last ties.method")
def rank(arguments: Arguments) -> Value:
    """A new value takes its place among the fitted ones, and a missing value has no rank."""
    x = arguments.numbers("x")
    if "na.last" in arguments and arguments.text("na.last", "") != "keep":
        raise arguments.fault('a missing value always stays missing, as with na.last = "keep".')
    method = arguments.text("ties.method", "average")
    if method not in ("average", "min", "max"):
        raise arguments.fault('ties.method must be "average", "min" or "max".')
    fitted = arguments.learn(lambda: np.sort(x[~np.isnan(x)]))
    least, most = np.searchsorted(fitted, x) + 1, np.searchsorted(fitted, x, side="right")
    ranks = {"min": least, "max": most}.get(method, (least + most) / 2)
    return Numbers(np.where(np.isnan(x), np.nan, ranks))


@LIBRARY.define("center", "x")
@LIBRARY.define("scale", "x center scale")
def standardised(arguments: Arguments) -> Value:
    x = arguments.numbers("x")

    def setting(name: str, default: bool, off: float, estimate: Callable[[], float]) -> float:
        if name in arguments and not isinstance(arguments.operand(name)[0], Logical):
            return arguments.number(name)
        return estimate() if arguments.flag(name, default) else off

    def work_out() -> tuple[float, float]:
        known = x[np.isfinite(x)]
        centre = setting("center", True, 0, lambda: known.sum() / len(known))
        squares = np.sum((known - centre) ** 2)
        scaling = arguments.call.function == "scale"
        spread = setting("scale", scaling, 1, lambda: np.sqrt(squares / max(len(known) - 1, 1)))
        if spread == 0:
            raise arguments.fault("the scale is 0, since the values do not vary.")
        return centre, spread

    centre, spread = arguments.learn(work_out)
    return Numbers((x - centre) / spread)
