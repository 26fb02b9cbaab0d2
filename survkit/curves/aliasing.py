"""New rows whose prediction would depend on a coefficient that could not be estimated."""

from dataclasses import dataclass, replace

import numpy as np

from survkit.arrays import Bools, Floats
from survkit.errors import SurvkitError, listing, name_rows
from survkit.frame import ModelFrame, Rows
from survkit.frame.penalties import PSPLINE, RIDGE
from survkit.numerics.groups import group_sums


@dataclass(frozen=True, eq=False)
class Aliasing:
    """The linear relations that held among an equation's columns in the fitted rows."""

    equation: str
    centre: Floats
    scale: Floats
    relations: Floats
    origins: Floats | None = None  # each stratum's means, if they hold within strata

    @classmethod
    def of(cls, frame: ModelFrame, equation: str, aliased: list[str]) -> list["Aliasing"]:
        """Find the relations, given the names of the coefficients that are NaN.

        If each stratum has its own baseline, more of them may hold within the strata.
        """
        design, absorbed = frame.designs[equation], frame.schema.accepts.intercept == "absorb"
        found = [cls.among(frame.matrix(equation), equation, design.intercept or absorbed)]
        if absorbed and frame.strata is not None:
            matrix, codes = frame.matrix(equation), frame.strata.codes
            origins = np.zeros((len(frame.strata.levels), matrix.shape[1]))
            origins[codes] = matrix
            # Measured from one of its rows, a column that is constant in a stratum is exactly 0.
            matrix -= origins[codes]
            origins[: codes.max() + 1] += (
                group_sums(codes, matrix) / np.bincount(codes).clip(1)[:, None]
            )
            within = cls.among(matrix, equation, constant=False)
            found.append(replace(within, origins=origins))
        if equation != "main" or not _is_penalised(frame):
            return found
        # The penalty settles the other relations, such as a spline's in a gap of the data.
        kept = [np.linalg.qr(each.relations[np.isin(design.names, aliased)].T)[0] for each in found]
        return [
            replace(each, relations=each.relations @ q) for each, q in zip(found, kept, strict=True)
        ]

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
        matrix = rows.matrix(self.equation)
        if self.origins is not None:
            matrix = matrix[:0] if rows.strata is None else matrix - self.origins[rows.strata.codes]
        broken = self.broken_by(matrix)
        if broken.any():
            involved = self.involved_in(broken)
            names = np.array(rows.designs[self.equation].names)[involved]
            raise SurvkitError(
                f"The fit says nothing about {name_rows(rows.index[rows.used[broken.any(axis=1)]])}"
                f" of the new data: no fitted row had such values of {listing(names)}, which is why"
                " a coefficient is NaN."
            )


def _is_penalised(frame: ModelFrame) -> bool:
    return any(each in (PSPLINE, RIDGE) for each in frame.schema.specification.specials.values())
