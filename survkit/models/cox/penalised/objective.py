"""The objective whose search also tunes the penalties' strengths and the frailty's variance."""

from dataclasses import replace

import numpy as np

from survkit.arrays import Floats, Ints
from survkit.errors import SurvkitError
from survkit.estimation.objective import Ordering
from survkit.estimation.penalties import Penalties, penalised_terms, require_own_lines
from survkit.estimation.smoothing import Tuning, require_iterations
from survkit.frame.penalties import Frailty
from survkit.models.cox.likelihood import PartialLikelihood
from survkit.models.cox.model import CoxModel, Likelihood
from survkit.models.cox.objective import CoxObjective
from survkit.models.cox.penalised.likelihood import PenalisedLikelihood, point_of
from survkit.models.cox.penalised.variance import tune_with_frailty
from survkit.numerics.newton import Optimum, Point


class PenalisedObjective(CoxObjective):
    """A partial likelihood less its penalties, with any frailties profiled out."""

    likelihood: PartialLikelihood
    tuning: Tuning

    def __init__(self, model: CoxModel, frailty: Frailty | None, groups: Ints | None) -> None:
        self.frame, self.frailty, self.groups = model.frame, frailty, groups
        super().__init__(model.likelihood(), model.frame.designs["main"].names)

    def maximise(self, start: Point | None, iter_max: int) -> Optimum:
        if self.frailty and not iter_max:
            raise SurvkitError("iter_max=0 does not go with frailty(), which needs a search.")
        require_iterations(self.terms, iter_max)
        penalties = Penalties(self.terms, self.whitening.basis)
        self.penalised = PenalisedLikelihood(self.likelihood, penalties, self.groups, iter_max)
        theta = np.zeros(penalties.basis.shape[1]) if start is None else start.theta
        events = self.frame.sampling.count(self.frame.response.event)
        self.tuning = tune_with_frailty(self.penalised, self.frailty, theta, events)
        point = point_of(self.tuning.optimum)
        profile = Point(point.beta, point.unpenalised, point.score[: len(theta)], point.profiled)
        return replace(self.tuning.optimum, point=profile)

    def ordering(self) -> Ordering:
        identity = np.eye(len(self.names))
        rows = [t.penalty.root @ identity[t.term.columns] for t in self.terms if t.nominal]
        return replace(super().ordering(), penalised=np.vstack([identity[:0], *rows]))

    def _whiten(self, likelihood: Likelihood) -> tuple[Likelihood, Floats]:
        """A column is aliased only if the penalties do not pin it down either."""
        # A column that varies within no risk set holds only rounding error.
        varies = self.null.information.diagonal() > 1e-12 * self.null.raw_moments
        information = self.null.information * np.outer(varies, varies)
        self.terms = penalised_terms(self.frame, information.diagonal())
        penalties = Penalties(self.terms, np.eye(len(self.names)))
        root = penalties.root(penalties.nominal)
        self.whitening = self._whitening_of((information + root.T @ root) / self.size)
        require_own_lines(self.terms, self.whitening)
        return likelihood.decorrelated(self.whitening.basis * varies[:, None])
