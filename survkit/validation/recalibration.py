"""Regressing the outcomes on a model's own predictions."""

from dataclasses import replace

import numpy as np

from survkit.arrays import Floats
from survkit.estimation.fit import Fit
from survkit.estimation.recipe import Recipe
from survkit.formula.values import Numbers
from survkit.frame import ModelFrame
from survkit.models.cox.fitted import CoxFit, PartialLikelihoodFit
from survkit.models.cox.fitting import cox_fields, cox_model
from survkit.models.cox.likelihood import PartialLikelihood
from survkit.models.cox.model import CoxModel
from survkit.models.fine_gray.fitted import FineGrayFit, fit_fine_gray
from survkit.numerics.newton import maximise

_PREDICTOR = "`linear predictor`"
_FEW_STEPS = 5


def hazard_regression(
    frame: ModelFrame, cause: str | None, ties: str = "efron", init: list[float] | None = None
) -> Fit:
    """Fit an unpenalised Cox model, or for a `cause` Fine and Gray's."""

    def cox(frame: ModelFrame, recipe: Recipe) -> Fit:
        return CoxFit(**cox_fields(cox_model(frame, ties), recipe))

    method = cox if cause is None else fit_fine_gray
    fit: Fit = Recipe(method, hazard_regression, {"cause": cause, "init": init}).fit(frame)
    return fit


def calibration_slope(fit: Fit, frame: ModelFrame, predictor: Floats) -> float:
    """Return a linear predictor's coefficient in an unpenalised model like `fit`, on `frame`."""
    if not np.ptp(predictor):
        return np.nan
    at_maximum = type(fit) is CoxFit and fit.iterations and fit.converged and not fit.infinite
    if at_maximum and frame is fit.frame and frame.offset is None:
        return 1.0  # on their own rows, no multiple of those estimates does better
    if isinstance(fit, CoxFit) and (slope := _slope_near_one(fit, frame, predictor)) is not None:
        return slope
    frame = frame.with_variable(_PREDICTOR, Numbers(predictor)).with_terms([(_PREDICTOR,)])
    frame = replace(frame, offset=None)  # it is part of the predictor
    if isinstance(fit, FineGrayFit):
        line = hazard_regression(frame, fit.cause, init=[1.0])
    elif fit._partial:
        ties = fit.model.ties if isinstance(fit, PartialLikelihoodFit) else fit.options.get("ties")
        line = hazard_regression(frame, None, ties or "efron", init=[1.0])
    else:
        line = fit.refit(frame)
    position = line.design.names.index(_PREDICTOR)
    return float(line.estimate[position]) if line.converged and not line._separated else np.nan


def _slope_near_one(fit: CoxFit, frame: ModelFrame, predictor: Floats) -> float | None:
    """Find the usual slope in half the time of a whole fit. Anything doubtful gives None."""
    if fit.model.ties == "exact":
        return None
    columns = np.column_stack([predictor - predictor.mean(), np.ones(frame.n)])
    likelihood = PartialLikelihood(CoxModel(frame, fit.model.ties).events, columns, None)
    start, size = likelihood(np.ones(1)), float(likelihood.events.weighted.sum())
    # A level likelihood, as under separation, would pass for a maximum.
    if not (start.finite and start.information.item() > 0.01 * size):
        return None
    found = maximise(likelihood, start, size=size, iter_max=_FEW_STEPS)
    return float(found.point.theta[0]) if found.converged else None
