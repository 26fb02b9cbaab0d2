"""New rows whose prediction would depend on a coefficient that could not be estimated."""

from dataclasses import dataclass

import numpy as np

from survkit.arrays import Floats
from survkit.errors import SurvkitError, listing, name_rows
from survkit.frame import ModelFrame, Rows
from survkit.frame.penalties import PSPLINE, RIDGE


@dataclass(frozen=True, eq=False)
class Aliasing:
    """The linear relations that held among an equation's columns in the fitted rows."""

    equation: str
    centre: Floats
    scale: Floats
    relations: Floats

    @classmethod
    def of(cls, frame: ModelFrame, equation: str, aliased: list[str]) -> "Aliasing":
        """Find the relations, given the names of the coefficients that are NaN."""
        fitted = frame.matrix(equation)
        rounding, centre = 1e-13 * abs(fitted).max(axis=0), fitted.mean(axis=0)
        centre *= frame.designs[equation].intercept or frame.schema.accepts.intercept == "absorb"
        fitted -= centre
        scale = np.sqrt(np.square(fitted).mean(axis=0))
        fitted[:, scale <= rounding] = 0
        scale[scale <= rounding] = np.maximum(1e6 * rounding, 1e-3)[scale <= rounding]
        spread, axes = np.linalg.eigh((fitted / scale).T @ (fitted / scale) / frame.n)
        relations, design = axes[:, spread < 1e-13], frame.designs[equation]
        if equation == "main" and _is_penalised(frame):
            # The penalty settles the other relations, such as a spline's in a gap of the data.
            relations = relations @ np.linalg.qr(relations[np.isin(design.names, aliased)].T)[0]
        return cls(equation, centre, scale, relations)

    def require_estimable(self, rows: Rows) -> None:
        """Raise an error for rows that break a relation.

        An empty cell of an interaction is the usual case. Counting its coefficient as 0, as R
        does, would give a prediction that depends on the order of the terms.
        """
        broken = (
            abs((rows.matrix(self.equation) - self.centre) / self.scale @ self.relations) > 1e-4
        )
        if broken.any():
            involved = abs(self.relations[:, broken.any(axis=0)]).max(axis=1) > 1e-4
            names = np.array(rows.designs[self.equation].names)[involved]
            raise SurvkitError(
                f"The fit says nothing about {name_rows(rows.index[rows.used[broken.any(axis=1)]])}"
                f" of the new data: no fitted row had such values of {listing(names)}, which is why"
                " a coefficient is NaN."
            )


def _is_penalised(frame: ModelFrame) -> bool:
    return any(each in (PSPLINE, RIDGE) for each in frame.schema.specification.specials.values())
