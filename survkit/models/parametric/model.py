"""A parametric model, whether fitted or loaded."""

from typing import ClassVar

from survkit.estimation.model import Model
from survkit.frame import Rows
from survkit.models.parametric.distribution import FamilyDistribution, FamilyModel
from survkit.models.parametric.equations import Equation
from survkit.models.parametric.families import Family, LocationScale


class ParametricModel(Model):
    """A family, with an equation for each of its parameters."""

    family: Family
    equations: tuple[Equation, ...]

    _default_prediction: ClassVar[str] = "median"

    @property
    def ratios_vary(self) -> bool:
        """Whether a change in a main covariate may also change an ancillary parameter."""
        return self.varying_shape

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
            return -isinstance(self.family, LocationScale)
        return 1 if self.family.metric == "ph" else -1

    @property
    def _risk_direction(self) -> int:
        return 0 if self.ratios_vary else self._predictor_sign

    def _why_not(self, what: str) -> str | None:
        if what != "exponentiate":
            return None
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
