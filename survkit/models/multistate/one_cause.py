"""The Cox model of one cause or transition, which is a part of the model of all."""

import re
from dataclasses import dataclass

from survkit.models.cox.firth.fitted import FirthFit
from survkit.models.cox.fitted import CoxFit

_LABEL = re.compile(r"\d+:\d+")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class OneCauseFit(CoxFit):
    """The Cox model of one cause, for which the other causes are censorings."""

    _chosen_jointly: bool = False

    @property
    def title(self) -> str:
        name = self.response.coding
        return f"{super().title}, for {'transition' if _LABEL.fullmatch(name) else 'cause'} {name}"

    @property
    def _sole_cause(self) -> str:
        return self.response.coding

    def _why_not(self, what: str) -> str | None:
        if what == "validate" and self._chosen_jointly:
            return (
                "step() chose its terms for all the causes together, and that search must be"
                " repeated. Validate the fit of every cause, with cause="
            )
        return super()._why_not(what)

    def _notes(self) -> list[str]:
        return [
            *super()._notes(),
            "The other causes count as censored, so one less this model's survival overstates the"
            " cause's risk. For that, use type='cif' or 'pstate' with the fit of them all.",
        ]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FirthOneCauseFit(OneCauseFit, FirthFit):
    """The model of one cause, with Firth's penalty."""
