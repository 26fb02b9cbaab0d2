"""A fitted Cox model with Firth's penalty."""

from dataclasses import dataclass

from survkit.estimation.firth_fit import Firth
from survkit.models.cox.firth.objective import FirthObjective
from survkit.models.cox.fitted import CoxFit


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FirthFit(Firth, CoxFit):
    """The result of `coxph` and `clogit` with `firth=True`."""

    _penalty: float

    @property
    def _plain_loglik(self) -> float:
        return self.loglik - self._penalty

    def _objective(self) -> FirthObjective:
        return FirthObjective(self.model.likelihood(), self.names)
