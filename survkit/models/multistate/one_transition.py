"""One transition's linear predictor, where transitions have different or common terms."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from survkit.arrays import Ints
from survkit.curves.predictor import Predictor
from survkit.estimation.model import Model
from survkit.frame import Design, ModelFrame, Response
from survkit.models.cox.fitted import centre_of_offset
from survkit.output.report import Report


class OneTransition(Model):
    """A view of the `whole` model in the formula's columns, with no curves.

    `own` has the position of each column's coefficient, or -1 where that is fixed at 0.
    """

    def __init__(self, whole: Model, own: Ints) -> None:
        self.whole, self.names, used = whole, whole.design.names, own >= 0
        covariance = whole._covariance.take(own)
        self.estimate = np.where(used, whole.estimate[own], 0)
        self.covariance_root = covariance.root * used[:, None]
        self._infinite_directions = covariance.infinite * used[:, None]
        self.infinite = tuple(np.array(self.names)[self._infinite_directions.any(axis=1)])

    @property
    def design(self) -> Design:
        return self.whole.design

    @property
    def frame(self) -> ModelFrame:
        return self.whole.frame

    @property
    def robust(self) -> bool:
        return self.whole.robust

    @property
    def ratio_name(self) -> str:
        return "exp(coef)"

    def summary(self, level: float = 0.95, brief: bool = False) -> Report:
        return self.whole.summary(level, brief)

    @cached_property
    def _point_predictor(self) -> Predictor:
        return replace(self.whole._point_predictor, effects=self.effects, baseline=None)

    @property
    def _response(self) -> Response:
        return self.whole._response

    @property
    def _variance_name(self) -> str:
        return self.whole._variance_name

    def _fit_warnings(self) -> list[str]:
        return self.whole._fit_warnings()

    def _centre_of_offset(self, reference: str) -> float:
        return centre_of_offset(self.whole, reference)
