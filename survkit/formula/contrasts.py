"""How a factor's levels become columns."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from survkit.arrays import Floats
from survkit.errors import SurvkitError
from survkit.formula.polynomials import Polynomials


@dataclass(frozen=True)
class Contrast:
    """A coding scheme: treatment, sum, helmert, poly, sdif, or indicator for a column per level."""

    scheme: str = "treatment"
    reference: str | None = None
    numbered: bool = False  # R's contr.treatment(n) knows no levels, so it names by position

    def columns(self, levels: tuple[str, ...]) -> tuple[Floats, list[str]]:
        """Return the coding, a row per column and an entry per level, and the columns' suffixes."""
        return np.ascontiguousarray(self._matrix(levels).T), self._suffixes(levels)

    def _omitted(self, levels: tuple[str, ...]) -> int:
        default = len(levels) - 1 if self.scheme == "sum" else 0
        return levels.index(self.reference) if self.reference in levels else default

    def _matrix(self, levels: tuple[str, ...]) -> Floats:
        from formulaic.transforms import contrasts  # slow to import

        positions, omitted = range(len(levels)), self._omitted(levels)
        if self.scheme == "poly":  # formulaic's own needs the repair that these polynomials have
            scores = np.array(positions, dtype=float)
            return Polynomials.orthogonal_on(scores, len(levels) - 1).at(scores)
        coding = {
            "sum": contrasts.SumContrasts(),
            "helmert": contrasts.HelmertContrasts(),
            "sdif": contrasts.DiffContrasts(),
        }.get(self.scheme, contrasts.TreatmentContrasts(omitted))
        matrix: Floats = coding.get_coding_matrix(positions, self != INDICATORS).to_numpy(float)
        if self.scheme == "sum":  # formulaic always omits the last level
            return np.insert(matrix[:-1], omitted, matrix[-1], axis=0)
        return matrix

    def _suffixes(self, levels: tuple[str, ...]) -> list[str]:
        """Name the columns as R does."""
        numbers = [str(position + 1) for position in range(len(levels))]
        names = numbers if self.numbered else list(levels)
        match self.scheme:
            case "treatment":
                del names[self._omitted(levels)]
                return names
            case "poly":
                return [".L", ".Q", ".C", *(f"^{n}" for n in numbers[3:])][: len(levels) - 1]
            case "sdif":
                return [f"{later}-{earlier}" for earlier, later in pairwise(names)]
            case "sum" | "helmert":
                return numbers[:-1]
        return names


@dataclass(frozen=True)
class CustomContrast(Contrast):
    """The user's own matrix, held as tuples so that contrasts can be compared."""

    rows: tuple[tuple[float, ...], ...] = ()
    names: tuple[str, ...] = ()

    def _matrix(self, levels: tuple[str, ...]) -> Floats:
        if len(levels) != len(self.rows):
            raise SurvkitError(
                f"A contrast matrix of {len(self.rows)} rows was set on a factor that then came to"
                f" have {len(levels)} levels. Make C() the outermost call."
            )
        return np.array(self.rows)

    def _suffixes(self, levels: tuple[str, ...]) -> list[str]:
        return list(self.names)


TREATMENT, POLYNOMIAL, INDICATORS = Contrast(), Contrast("poly"), Contrast("indicator")
