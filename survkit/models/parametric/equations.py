"""One design matrix for each parameter of a family."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from survkit.arrays import Floats, Ints
from survkit.frame import Rows
from survkit.frame.rows import Schema
from survkit.models.parametric.families import Family
from survkit.numerics.sizes import MOST_SCALES, require_size
from survkit.numerics.whitening import consecutive


@dataclass(frozen=True)
class Equation:
    """The linear predictor of one parameter.

    Attributes
    ----------
    names : tuple of str
        Its coefficients' names.
    source : str
        The design that it reads from the rows; or "strata" for one coefficient in each stratum,
        or "constant".
    intercept : bool
        Whether its first column is all ones.
    """

    names: tuple[str, ...]
    source: str
    intercept: bool = True

    @property
    def constant(self) -> bool:
        """Whether it is the same for every row."""
        return self.intercept and len(self.names) == 1

    def matrix(self, rows: Rows, positions: Ints | None = None) -> Floats:
        """Return its design matrix for all or some of the rows."""
        if self.constant:
            return np.ones((rows.n if positions is None else len(positions), 1))
        if self.source != "strata":
            return rows.matrix(self.source, positions)
        assert rows.strata is not None
        codes = rows.strata.codes if positions is None else rows.strata.codes[positions]
        return np.eye(len(self.names)).take(codes, axis=1).T


def stata_equations(schema: Schema, family: Family) -> tuple[Equation, ...]:
    """Return the main equation, and those of `ancillary()` and `ancillary2()`."""
    equations = [_from_design(schema, "main", "")]
    for parameter, design in zip(family.ancillary, family.designs, strict=True):
        if design:
            equations.append(_from_design(schema, design, f"{parameter}:"))
        else:
            equations.append(Equation((f"{parameter}:(Intercept)",), "constant"))
    return tuple(equations)


def r_equations(schema: Schema, family: Family) -> tuple[Equation, ...]:
    """Return the main equation, and the log scale: one for all rows or one for each stratum."""
    main = _from_design(schema, "main", "")
    if not family.ancillary:
        return (main,)
    if schema.strata is None or len(schema.strata) == 1:
        return main, Equation(family.ancillary, "constant")
    remedy = (
        "survreg() gives each stratum its own scale. Merge strata, or use cluster() or coxph()."
    )
    require_size(len(schema.strata), MOST_SCALES, "strata()", "scales", remedy)
    names = tuple(f"Log(scale[{level}])" for level in schema.strata)
    return main, Equation(names, "strata", intercept=False)


def _from_design(schema: Schema, source: str, prefix: str) -> Equation:
    design = schema.designs[source]
    return Equation(tuple(prefix + name for name in design.names), source, design.intercept)


def positions_of(equations: Sequence[Equation]) -> list[slice]:
    """Return where each equation's coefficients stand among all of them."""
    return consecutive([len(equation.names) for equation in equations])


def predictors(equations: Sequence[Equation], coefficients: Floats, rows: Rows) -> list[Any]:
    """Return each parameter's value in each row; a scalar where it is constant."""
    values: list[Any] = [
        coefficients[part][0] if equation.constant else equation.matrix(rows) @ coefficients[part]
        for equation, part in zip(equations, positions_of(equations), strict=True)
    ]
    values[0] = values[0] + (np.zeros(rows.n) if rows.offset is None else rows.offset)
    return values
