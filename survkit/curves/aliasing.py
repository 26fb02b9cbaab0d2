"""New rows whose prediction would depend on a coefficient that could not be estimated."""

from dataclasses import dataclass

import numpy as np

from survkit.arrays import Bools, Floats
from survkit.errors import SurvkitError, listing, name_rows
from survkit.frame import ModelFrame, Rows


@dataclass(frozen=True, eq=False)
class Aliasing:
    """The linear relations that held among an equation's columns in the fitted rows."""

    equation: str
    centre: Floats
    scale: Floats
    relations: Floats

    @classmethod
    def of(cls, frame: ModelFrame, equation: str) -> "Aliasing":
        """Find the relations."""
        constant = frame.designs[equation].intercept or frame.schema.accepts.intercept == "absorb"
        return cls.among(frame.matrix(equation), equation, constant)

    @classmethod
    def among(cls, fitted: Floats, equation: str, constant: bool) -> "Aliasing":
        """Find them in a matrix, which is overwritten. They may involve a `constant`."""
        rounding, centre = 1e-13 * abs(fitted).max(axis=0), fitted.mean(axis=0) * constant
        fitted -= centre
        scale = np.sqrt(np.square(fitted).mean(axis=0))
        fitted[:, scale <= rounding] = 0
        scale[scale <= rounding] = np.maximum(1e6 * rounding, 1e-3)[scale <= rounding]
        spread, axes = np.linalg.eigh((fitted / scale).T @ (fitted / scale) / len(fitted))
        return cls(equation, centre, scale, axes[:, spread < 1e-13])

    def broken_by(self, matrix: Floats) -> Bools:
        """Tell which relations each row breaks."""
        return np.asarray(abs((matrix - self.centre) / self.scale @ self.relations) > 1e-4)

    def involved_in(self, broken: Bools | None = None) -> Bools:
        """Tell which columns take part in a relation, or in one that some row has `broken`."""
        chosen = self.relations if broken is None else self.relations[:, broken.any(axis=0)]
        return np.asarray((abs(chosen) > 1e-4).any(axis=1))

    def require_estimable(self, rows: Rows) -> None:
        """Raise an error for rows that break a relation.

        An empty cell of an interaction is the usual case. Counting its coefficient as 0, as R
        does, would give a prediction that depends on the order of the terms.
        """
        broken = self.broken_by(rows.matrix(self.equation))
        if broken.any():
            involved = self.involved_in(broken)
            names = np.array(rows.designs[self.equation].names)[involved]
            raise SurvkitError(
                f"The fit says nothing about {name_rows(rows.index[rows.used[broken.any(axis=1)]])}"
                f" of the new data: no fitted row had such values of {listing(names)}, which is why"
                " a coefficient is NaN."
            )
