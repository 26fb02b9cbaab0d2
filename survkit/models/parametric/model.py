"""A parametric model, whether fitted or loaded."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from survkit.estimation.model import Model
from survkit.frame import Rows
from survkit.models.parametric.distribution import FamilyDistribution, FamilyModel
from survkit.models.parametric.equations import Equation, positions_of
from survkit.models.parametric.families import Family, LocationScale
from survkit.models.parametric.relative import NOT_WITH_BHAZARD, bhazard_terms


class ParametricModel(Model):
    """A family, with an equation for each of its parameters."""

    family: Family
    equations: tuple[Equation, ...]

    _default_prediction: ClassVar[str] = "median"

    @property
    def ratios_vary(self) -> bool:
        """Whether a change in a main covariate may also change an ancillary parameter."""
        own = self.equations[1 : 1 + len(self.family.core.ancillary)]
        return not all(equation.constant for equation in own)

    @property
    def varying_shape(self) -> bool:
        """Whether any ancillary parameter differs between rows."""
        return not all(equation.constant for equation in self.equations[1:])

    @property
    def ratio_name(self) -> str | None:
        return None if self._why_not("exponentiate") else self.family.ratio_name

    @property
    def _predictor_sign(self) -> int:
        if self.family.metric is None:
            return -isinstance(self.family.core, LocationScale)
        return 1 if self.family.metric == "ph" else -1

    @property
    def _risk_direction(self) -> int:
        further = self.equations[1 + len(self.family.core.ancillary) :]
        ordered = not self.ratios_vary and all(equation.constant for equation in further)
        return self._predictor_sign * ordered

    @property
    def _has_frailty(self) -> bool:
        return False  # any frailty is integrated out of the curves

    @property
    def _relative(self) -> bool:
        return bool(bhazard_terms(self._schema))

    @property
    def _term_positions(self) -> Mapping[str, Any]:
        """A term's coefficients include those of its time-varying effect."""
        found, every = dict(super()._term_positions), np.arange(len(self.names))
        for equation, part in zip(self.equations, positions_of(self.equations), strict=True):
            if equation.term:
                found[equation.term] = np.append(every[found[equation.term]], every[part])
        return found

    def _why_not(self, what: str) -> str | None:
        if what != "exponentiate":
            return NOT_WITH_BHAZARD.get(what) if self._relative else None
        if not self.family.positive:
            return f"the {self.family.name} model's coefficients are differences, not log ratios."
        if self.ratios_vary:
            return (
                "the ancillary parameters depend on covariates, so exp(coef) is not one ratio for"
                " all times. Use predict(fit, type='hr', times=...) or predicted quantiles."
            )
        return None

    def distribution(self, rows: Rows, se: bool = False) -> FamilyDistribution:
        """Return the distribution of each row's event time, with derivatives if `se`."""
        return FamilyModel(self.family, self.equations).distribution(
            rows, self.effects, self._covariance if se else None
        )
