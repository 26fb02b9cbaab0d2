"""Orthonormal polynomials, for poly() and for polynomial contrasts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from survkit.arrays import Floats
from survkit.errors import SurvkitError

_LARGEST_REPAIR = 1e7  # a larger one would leave fewer than eight correct digits


@dataclass(frozen=True)
class Polynomials:
    """formulaic's polynomials, with two repairs that keep them accurate.

    Its recurrence loses digits far from zero and overflows on large values, so x is standardised.
    It also drifts from orthogonality as the degree rises, by 0.05 at degree 15 on skewed values
    and by 0.0002 for 50 levels of a factor. `repair` is the triangular matrix that undoes this.
    """

    centre: float
    spread: float
    state: dict[str, Any]
    repair: Floats

    @classmethod
    def orthogonal_on(cls, x: Floats, degree: int) -> "Polynomials":
        centre, spread, state = float(x.mean()), float(x.std()), dict[str, Any]()
        triangle = np.linalg.qr(_with_constant((x - centre) / spread, degree, state), mode="r")
        if not np.linalg.svd(np.nan_to_num(triangle), compute_uv=False)[-1] * _LARGEST_REPAIR > 1:
            raise SurvkitError(
                f"A polynomial of degree {degree} cannot be computed accurately on values so"
                " unevenly spread. Lower the degree, transform the values, or use ns()."
            )
        return cls(
            centre, spread, state, (np.linalg.inv(triangle) * np.sign(np.diag(triangle)))[:, 1:]
        )

    def at(self, x: Floats) -> Floats:
        standardised = (x - self.centre) / self.spread
        return _with_constant(standardised, self.repair.shape[1], self.state) @ self.repair


def _with_constant(x: Floats, degree: int, state: dict[str, Any]) -> Floats:
    from formulaic.transforms import poly  # slow to import

    return np.vstack([np.ones(len(x)), np.asarray(poly(x, degree, _state=state)).T]).T
