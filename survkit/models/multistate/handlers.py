"""The residuals and predictions that a model of every transition adds."""

import numpy as np

from survkit.arrays import Floats
from survkit.models.cox.prediction_handlers import expected
from survkit.models.cox.residual_handlers import martingale
from survkit.models.multistate.fitted import CauseSpecificFit, MultiStateFit
from survkit.prediction.registry import register_prediction, register_residual

register_prediction(CauseSpecificFit, "expected", response=True, options=["cause", "extend"])(
    expected
)


@register_residual(MultiStateFit, "martingale", columns="transitions")
def martingale_by_transition(fit: MultiStateFit) -> Floats:
    """Observed less expected events of each transition; 0 where the row is not at risk of it."""
    return np.concatenate([martingale(part) for part in fit.parts]).reshape(-1, fit.n).T
