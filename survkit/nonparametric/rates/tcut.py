"""R's `tcut(x, breaks)`: a term whose level changes as follow-up goes on."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from survkit.arrays import Floats
from survkit.formula.arguments import Arguments
from survkit.formula.expression import per_row
from survkit.formula.functions.factors import interval_labels
from survkit.formula.operators import as_days
from survkit.formula.scope import Scope
from survkit.formula.syntax import Call
from survkit.formula.values import Dates, Numbers, Positions, Value, as_array, as_labels, as_numbers
from survkit.frame.specials import Special


@dataclass(frozen=True, eq=False, kw_only=True)
class Banded(Numbers):
    """Each row's value at time 0, and the breaks, in the units of follow-up."""

    breaks: Floats
    labels: tuple[str, ...]
    name: str  # of what grows as time passes
    in_days: bool  # whether that is known, since the values were dates

    def take(self, positions: Positions) -> Self:
        return replace(self, values=self.values[positions])

    def looks_like_years(self) -> bool:
        """Tell whether the values and the breaks could all be ages in years, or calendar years."""
        least, most = self.values.min(), self.values.max()
        breaks = self.breaks[np.isfinite(self.breaks)]
        low, high = breaks.min(initial=least), breaks.max(initial=most)
        return bool(most > 0 and ((low >= 0 and high <= 200) or (low >= 1800 and high <= 2200)))


def _tcut(call: Call, scope: Scope) -> Banded:
    arguments = Arguments(call, "x breaks labels scale", scope)
    x = per_row(scope, node := arguments.node("x"))
    origin = x.values if isinstance(x, Dates) else as_numbers(x, node)
    breaks, labels = _bands(arguments, x)
    if "labels" in arguments:
        labels = list(filter(None, arguments.labels("labels")))
    if not len(labels) == len(set(labels)) == len(breaks) - 1:
        raise arguments.fault(f"labels must give each of the {len(breaks) - 1} bands its own name.")
    scale = arguments.number("scale") if "scale" in arguments else 1.0
    if scale <= 0:
        raise arguments.fault("scale must be positive, such as 365.25 for years against days.")
    name = node.columns[0] if len(node.columns) == 1 else node.label
    return Banded(
        origin * scale,
        breaks=breaks * scale,
        labels=tuple(labels),
        name=name if (abs(origin) > 0).any() else "time",
        in_days=isinstance(x, Dates) and scale == 1,
    )


def _bands(arguments: Arguments, x: Value) -> tuple[Floats, list[str]]:
    """Return the breaks, and the usual names of their bands."""
    value, node = arguments.operand("breaks")
    if isinstance(x, Dates) and type(value) is Numbers:
        raise arguments.fault('the breaks must be dates too, as in c("1990-01-01", "2000-01-01").')
    breaks = as_days(value, node, x.zone) if isinstance(x, Dates) else as_numbers(value, node)
    if len(breaks) < 2 or not (breaks[1:] > breaks[:-1]).all():
        raise arguments.fault(
            "the breaks must be two or more values in increasing order, such as c(0, 50, 70, Inf)."
        )
    if isinstance(x, Dates):
        days = as_array(as_labels(Dates(breaks, zone=x.zone), node))
        return breaks, [f"({a},{b}]" for a, b in pairwise(days)]
    return breaks, [each.replace(" ", "") for each in interval_labels(breaks, 8, True, False)]


TCUT = Special("tcut", "variable", _tcut)
