"""The probability of each state under a Cox model of every cause."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from survkit.arrays import Floats, Ints
from survkit.curves.bandwidths import Evidence
from survkit.curves.paths import Increments
from survkit.curves.predictor import BaselineModel
from survkit.curves.steps import StepCurves, through_log
from survkit.frame import Rows
from survkit.inference.covariance import Covariance
from survkit.inference.estimates import Estimate
from survkit.models.cox.curves import CoxBaseline, CoxCurves, model_errors
from survkit.numerics.kernels import Kernel


@dataclass(frozen=True, eq=False)
class CauseSpecificBaseline(BaselineModel):
    """Each cause's baseline hazard, on one timeline."""

    parts: Sequence[CoxBaseline]
    states: Mapping[str, int]

    def curves(
        self, rows: Rows, effects: Floats, covariance: Covariance | None, given: Floats | None
    ) -> "CauseSpecificCurves":
        blocks = np.split(np.arange(len(effects)), len(self.parts))
        causes = [
            part.curves(rows, effects[block], covariance and covariance.take(block), None)
            for part, block in zip(self.parts, blocks, strict=True)
        ]
        shared = {each.name: getattr(causes[0], each.name) for each in fields(StepCurves)}
        shared.update(given=given, states=self.states, errors=model_errors(self.parts, covariance))
        return CauseSpecificCurves(**shared, causes=causes)


@dataclass(frozen=True, kw_only=True, eq=False)
class CauseSpecificCurves(StepCurves):
    """Curves from the hazards of the `causes` together."""

    causes: Sequence[CoxCurves]

    def increments(self, rows: Ints, slots: Ints, derivatives: bool) -> Increments:
        parts = [each.increments(rows, slots, derivatives) for each in self.causes]
        hazard, risk, gradient = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("hazard", "risk", "gradient")
        )
        return Increments(slots, hazard.sum(axis=0), hazard, risk, gradient)

    def without_errors(self) -> Self:
        return replace(self, errors=None, causes=[each.without_errors() for each in self.causes])

    def cumhaz(self, times: Floats, state: int = 0) -> Estimate:
        if self.errors and not state:
            return super().cumhaz(times)
        chosen = self.causes[state - 1 : state] if state else self.causes
        parts = [replace(each, rows=self.rows, given=self.given).cumhaz(times) for each in chosen]
        return (
            parts[0] if state else through_log(np.sum([part.value for part in parts], axis=0), None)
        )

    def evidence(self, code: int, state: int) -> Evidence:
        return self.causes[state - 1].evidence(code, 0)

    def smoothed(self, times: Floats, kernel: Kernel, state: int) -> Estimate:
        return replace(self.causes[state - 1], rows=self.rows).smoothed(times, kernel, 0)
