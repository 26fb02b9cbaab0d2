"""Which cause, transition or state a contrast or an average is of, and how its curves start."""

from dataclasses import dataclass
from typing import Any

from survkit.curves.base import PredictedCurves
from survkit.errors import SurvkitError
from survkit.estimation.model import Model
from survkit.frame import Rows
from survkit.frame.starts import describe_mix, read_p0, start_at


@dataclass(frozen=True)
class Target:
    """The options of a `kind` of prediction that apply where there are several states."""

    kind: str
    cause: Any
    state: Any
    p0: Any
    start_time: float | None

    def __post_init__(self) -> None:
        of_states = (self.state, self.p0, self.start_time)
        if self.kind not in ("pstate", "rmst") and any(each is not None for each in of_states):
            raise SurvkitError("state=, p0= and start_time= go with type='pstate' or 'rmst'.")

    def curves(self, fit: Model, rows: Rows) -> PredictedCurves:
        """Return the rows' curves, with their standard errors."""
        start = None if self.start_time is None else start_at(fit._response, self.start_time)
        return fit._curves_from(rows, start, self.p0, se=True, robust=None)

    def code(self, fit: Model, curves: PredictedCurves) -> int:
        """Return the state among those of the curves."""
        if self.kind == "pstate":
            return curves.state_named(fit._response, self.state)
        if self.kind == "cif":
            return curves.state_of(fit._response, self.cause)
        return curves.state_of_mean(fit._response, self.cause, self.state)

    def quantity(self, usual: str) -> str:
        """Name what is estimated, which for a restricted mean depends on the options."""
        if self.kind == "rmst" and self.state is not None:
            return "mean time in the state"
        return "mean time lost" if self.kind == "rmst" and self.cause is not None else usual

    def facts(self, fit: Model) -> dict[str, str]:
        """Return the lines of a printout that give the state and the start."""
        facts = {} if self.state is None else {"State": str(self.state)}
        start = [] if self.start_time is None else [f"time {self.start_time:g}"]
        if self.p0 is not None:
            start.append(describe_mix(read_p0(self.p0, list(fit._response.states)), fit._response))
        elif fit._response.multistate and self.kind in ("pstate", "rmst"):
            start.append("in the mix of states of those at risk, whatever the covariates")
        return facts | ({"Start": ", ".join(start)} if start else {})
