"""A Cox model of every transition, whether fitted or loaded."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, cast

import numpy as np

from survkit.arrays import Floats, Ints
from survkit.curves.base import PredictedCurves
from survkit.curves.hazard_errors import HazardErrors
from survkit.errors import SurvkitError
from survkit.estimation.model import Model
from survkit.frame import Rows
from survkit.frame.causes import NOT_MULTISTATE, transition_code
from survkit.frame.starts import read_p0
from survkit.models.multistate.curves import StateCurves
from survkit.models.multistate.layout import Layout
from survkit.models.multistate.one_transition import OneTransition


class TransitionModel(Model):
    """The part of a multi-state or cause-specific model that needs no rows."""

    _layout: Layout

    _default_reference: ClassVar[str] = "strata"
    _counts_from_entry: ClassVar[bool] = True

    @property
    def states(self) -> tuple[str, ...]:
        """The states, which are numbered from 1 in this order."""
        return self._layout.transitions.states

    @property
    def transitions(self) -> tuple[str, ...]:
        """The transitions that occur in the data, such as "1:2"."""
        return self._layout.transitions.labels

    @property
    def main(self) -> slice:
        return slice(0, len(self.names))

    @property
    def ratio_name(self) -> str:
        return "exp(coef)"

    def curves(
        self, rows: Rows, given: Floats | None = None, se: bool = False, robust: bool | None = None
    ) -> PredictedCurves:
        curves = cast(StateCurves, Model.curves(self, rows, given, se))
        if not (curves.errors and self.robust) or robust is False:
            return curves
        joint, each = self._jackknives
        pairs = zip(curves.hazards, each, strict=True)
        return replace(curves, errors=joint, hazards=[replace(h, errors=e) for h, e in pairs])

    def _curves_from(
        self, rows: Rows, start_time: float | None, p0: Any, se: bool, robust: bool | None
    ) -> PredictedCurves:
        curves = cast(StateCurves, super()._curves_from(rows, start_time, None, se, robust))
        start = curves.origin if start_time is None else min(start_time, curves.origin)
        if p0 is not None:
            initial = np.tile(read_p0(p0, self.states)[:, None], len(curves.last_times))
            return curves.starting(start, initial)
        if not self._response.multistate:
            return curves
        self._require_markov()
        if start_time is None:
            return curves
        return curves.starting(start, self._mix_at(start_time))

    def _require_markov(self) -> None:
        """Raise an error if a covariate is the time at which a row starts, which is not fixed."""
        written = self._schema.specification
        start = next(iter(written.response.children), written.response).label
        if start in self._schema.sources(written.term_variables()):
            raise SurvkitError(
                f"The covariate {start} is the start of each row, so it changes along a history"
                " and the model is not Markov. Its state probabilities hold only from a state that"
                " has just been entered, if no later hazard depends on it. Give that state and"
                " time with p0= and start_time=."
            )

    @abstractmethod
    def _mix_at(self, time: float) -> Floats:
        """Return the mix of states among those at risk at a time, as states by strata."""

    @property
    @abstractmethod
    def _jackknives(self) -> tuple[HazardErrors, Sequence[HazardErrors]]:
        """The robust errors of all the transitions together, and of each by itself."""

    @property
    def _term_positions(self) -> dict[str, Ints]:
        return self._layout.term_positions(self.design)

    def _why_not(self, what: str) -> str | None:
        if what == "expected" and not self._layout.whole:
            return "with a list of formulas, use the martingale residuals or type='cumhaz'"
        if self._response.multistate and (reason := NOT_MULTISTATE.get(what)):
            return reason
        return super()._why_not(what)

    def _of_cause(self, cause: Any) -> Model:
        k, layout = transition_code(self._response, cause) - 1, self._layout
        return self._parts[k] if layout.whole else OneTransition(self, layout.coefficients[k, :-1])
