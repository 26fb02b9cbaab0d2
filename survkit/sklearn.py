"""survkit's models as a scikit-learn estimator. `import survkit` does not load this module."""

from collections.abc import Callable, Mapping
from typing import Any, Self, cast

import numpy as np

from survkit.api.argument_kinds import is_table
from survkit.api.coxnet import coxnet
from survkit.api.coxph import clogit, coxph
from survkit.api.crr import crr
from survkit.api.intervalcox import intervalcox
from survkit.api.parametric import intervalreg, survreg
from survkit.arrays import Floats
from survkit.curves.predictor import linear_predictor
from survkit.errors import SurvkitError, choose
from survkit.estimation.fit import Fit
from survkit.frame import Response
from survkit.frame.arguments import as_times
from survkit.frame.rows import response_of
from survkit.models.fine_gray.fitted import FineGrayFit
from survkit.models.multistate.cause_specific import CauseSpecificFit
from survkit.models.parametric.fitted import ParametricFit
from survkit.nonparametric.concordance import count_pairs
from survkit.prediction.prediction_verb import predict
from survkit.validation.concordance import concordance

try:
    from sklearn.base import BaseEstimator
    from sklearn.utils.validation import check_is_fitted
except ImportError as error:
    raise ImportError(
        "survkit.sklearn needs scikit-learn. Install it with: pip install scikit-learn"
    ) from error

__all__ = ["SurvivalEstimator"]

_FITTERS: dict[str, Callable[..., Fit]] = {
    each.__name__: each for each in (coxph, coxnet, survreg, intervalreg, intervalcox, crr, clogit)
}


class SurvivalEstimator(BaseEstimator):  # type: ignore[misc]
    """A survkit model for `Pipeline`, `cross_val_score` and `GridSearchCV`.

    `X` is a DataFrame that includes the response columns, and there is no `y`.

    Parameters
    ----------
    formula : str
    fitter : str or callable, default "coxph"
        "coxph", "coxnet", "survreg", "intervalreg", "intervalcox", "crr" or "clogit", or a function
        that takes a formula and data.
    options : dict, optional
        The fitter's other arguments. Name a column for those with a value for each row, such as
        `weights`. With `coxph` on competing risks, `cause` is the one to predict and score.

    Attributes
    ----------
    fit_ : Fit
        The fitted model, which every survkit function takes.

    Examples
    --------
    >>> from survkit.sklearn import SurvivalEstimator
    >>> lung = sk.load_dataset("lung")
    >>> model = SurvivalEstimator("Surv(time, status) ~ age + sex").fit(lung)
    >>> model.predict_survival_function(lung[:3], times=[180, 365]).shape
    (3, 2)
    """

    def __init__(
        self,
        formula: str,
        fitter: str | Callable[..., Fit] = "coxph",
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.formula, self.fitter, self.options = formula, fitter, options

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the model. The response comes from `X`; a `y` can only serve to stratify folds."""
        fitter = self.fitter
        if not callable(fitter):
            fitter = _FITTERS[choose("fitter", fitter, _FITTERS)]
        if not isinstance(self.options, Mapping | None):
            raise SurvkitError('options= must be a dict, such as {"ties": "breslow"}.')
        options = dict(self.options or {})
        cause = options.pop("cause", None) if fitter is coxph else None
        fit = fitter(self.formula, _table(X), **options)
        if isinstance(fit, CauseSpecificFit) and cause is None:
            raise SurvkitError('Each cause has its own risks. Choose one: options={"cause": ...}.')
        self.fit_, self._ranking = fit, cast(Fit, fit._of_cause(cause))
        self._sign = _sign_of_risk(self._ranking)
        return self

    def predict(self, X: Any) -> Floats:
        """Return the linear predictor, signed to rise with risk; NaN for incomplete rows."""
        check_is_fitted(self)
        return np.array(self._sign * predict(self._ranking, _table(X), "lp"), dtype=float)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the concordance on these rows; for `crr`, that of Wolbers et al. (2009)."""
        check_is_fitted(self)
        if isinstance(self.fit_, FineGrayFit):
            return _subdistribution_concordance(self.fit_, _table(X))
        return float(concordance(self._ranking, _table(X)).estimate)

    def predict_survival_function(self, X: Any, times: Any) -> Floats:
        """Return survival probabilities, with a row for each row and a column for each time.

        Under competing risks these are of being free of every event, or for `crr` of its cause.
        """
        check_is_fitted(self)
        kind = "cif" if isinstance(self.fit_, FineGrayFit) else "survival"
        found = np.array(predict(self.fit_, _table(X), kind, times=as_times(times)), dtype=float)
        return 1 - found if kind == "cif" else found


def _table(X: Any) -> Any:
    if not is_table(X):
        raise SurvkitError(
            f"X must be a DataFrame with the formula's columns, not {type(X).__name__}. In a"
            ' Pipeline, call set_output(transform="pandas").'
        )
    return X


def _subdistribution_concordance(fit: FineGrayFit, X: Any) -> float:
    """Count the pairs as if a row with a competing event outlasted all the others."""
    rows = fit._rows(X, response=True)
    response, weights = response_of(rows), fit.frame.arguments["weights"]
    event = np.asarray(response.cause == response.causes.index(fit.cause) + 1)
    time = np.where(response.event & ~event, response.time.max() + 1, response.time)
    outcome = Response("right", time, np.where(event, time, np.inf), response.entry)
    weights = rows.values(weights, "weights", X) if isinstance(weights, str) else None
    scores = linear_predictor(rows, fit.effects)
    return float(count_pairs(outcome, weights, scores, rows.stratum_codes).estimate)


def _sign_of_risk(fit: Fit) -> int:
    """Return -1 if a higher linear predictor means a later event, and otherwise 1."""
    if not isinstance(fit, ParametricFit):
        return 1
    if fit.family.metric is not None:
        return -1 if fit.family.metric == "aft" else 1
    # A family that names no metric shows its direction in the fitted rows.
    response = fit.response
    ends = np.concatenate([response.left, response.right])
    risks = predict(fit, type="failure", times=np.median(ends[np.isfinite(ends)]))
    lp = predict(fit, type="lp")
    return -1 if np.nansum((lp - lp.mean()) * risks) < 0 else 1
