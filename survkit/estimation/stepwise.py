"""The search of `step`, and a record of it with which it can be repeated on other rows."""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survkit.estimation.fit import Fit
from survkit.estimation.term_tests import Neighbours
from survkit.formula.algebra import Labels
from survkit.frame import ModelFrame
from survkit.frame.terms import addable, covariate_terms, droppable, without

_LEAST_GAIN = 1e-7  # a smaller fall in the AIC may be rounding error


@dataclass(frozen=True, eq=False)
class Stepwise:
    """How `step` chose a fit.

    Attributes
    ----------
    origin : Fit
        Where the search began. It may itself have been chosen.
    frame : ModelFrame
        Has every term that this search, or an earlier one, may use.
    """

    origin: Fit
    frame: ModelFrame
    lower: list[Labels] | None
    upper: list[Labels]
    k: float
    steps: int

    def repeat(self, frame: ModelFrame) -> Fit:
        """Search again, on other rows of `self.frame`."""
        origin, upper = self.origin, self.upper
        if earlier := origin._procedure:
            start: Fit = earlier.repeat(frame)
            if not without(terms_of(origin), upper):  # the scope held whatever had been chosen
                upper = terms_of(start) + without(upper, terms_of(start) + terms_of(origin))
        else:
            start = origin.refit(frame.with_terms(terms_of(origin)))
        models = Neighbours(start, frame, "none", self.k, lambda _: None)
        return search(models, self.lower, upper, self.steps, trace=0)[0]


def terms_of(fit: Fit) -> list[Labels]:
    """Return the terms of a fit that can be dropped."""
    return covariate_terms(fit.frame.schema.specification)


def search(
    models: Neighbours, lower: list[Labels] | None, upper: list[Labels], steps: int, trace: int
) -> tuple[Fit, list[tuple[str, float]]]:
    """Take the best step while it lowers the AIC. With no `lower`, nothing is dropped."""
    fit = models.origin
    path = [("", models.aic(fit))]
    for _ in range(steps):
        drop = [] if lower is None else without(droppable(terms_of(fit)), lower)
        add = addable(terms_of(fit), upper)
        table = models.table(fit, drop, add)
        signs = ["", *["- "] * len(drop), *["+ "] * len(add)]
        table.index = pd.Index([a + b for a, b in zip(signs, table.index, strict=True)])
        if trace:
            ranked = table.sort_values("aic", kind="stable").to_string(na_rep="")
            sys.stdout.write(f"{fit.formula}\n{ranked}\n\n")
        if (best := _best_change(table.iloc[1:], len(drop), path[-1][1])) is None:
            break
        fit = models.changed(fit, [*drop, *add][best])
        path.append((table.index[1 + best], models.aic(fit)))
    return fit, path


def _best_change(changes: pd.DataFrame, drops: int, aic: float) -> int | None:
    """Return the row of the next step, if any. As in R, terms that are wholly aliased go first."""
    aliased = changes["df"].to_numpy() == 0
    if aliased[:drops].any():
        return int(np.flatnonzero(aliased[:drops])[-1])
    gains = np.where(aliased, 0, aic - changes["aic"].to_numpy())
    return int(np.nanargmax(gains)) if (gains > _LEAST_GAIN).any() else None
