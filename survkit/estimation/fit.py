"""The base of every fitted model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from survkit.arrays import Floats
from survkit.curves.aliasing import Aliasing
from survkit.curves.base import PredictedCurves
from survkit.curves.predictor import (
    BaselineModel,
    LogSurvival,
    Predictor,
    Reference,
    linear_predictor,
)
from survkit.errors import SurvkitError
from survkit.estimation.description import coefficient_table, search_warnings
from survkit.estimation.estimates import Estimates
from survkit.frame import Rows
from survkit.frame.causes import ONLY_COMPETING
from survkit.frame.description import frame_facts
from survkit.frame.rows import offset_of, on_input_rows
from survkit.inference.estimates import Estimate
from survkit.numerics.whitening import spans
from survkit.output.report import Displayed, Plotted, Report, Table


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit(Estimates, Displayed, Plotted):
    """A fitted regression model. Fitters return subclasses of it.

    A subclass that defines `row_scores` gets score, dfbeta and dfbetas residuals and the robust
    variance. One that defines `log_survival` gets survival, cumulative hazard, quantile, mean and
    restricted mean predictions, and Cox-Snell and martingale residuals.

    Parameters
    ----------
    frame : ModelFrame
        The rows that were fitted.
    fitter : callable
        The function that made the fit, and `options`, its arguments other than the formula, the
        data and those of `model_frame`. With these the fit can be repeated.
    names : tuple of str
        Every parameter: the main design's columns, then any others.
    estimate, covariance : ndarray
        The estimates and their model-based covariance, NaN where a column is aliased.
    covariance_root : ndarray, optional
        A matrix R with R R' that covariance and zero rows for aliased columns, if the fitter has
        one. Variances are then sums of squares, which stay accurate under near collinearity.
    loglik : float
    converged : bool
    iterations : int
    infinite : tuple of str
        The names of the coefficients that diverge.

    Examples
    --------
    >>> fit = sk.survreg("Surv(time, status) ~ sex", sk.load_dataset("lung"))
    >>> fit.coef.round(3).to_dict()
    {'(Intercept)': 5.489, 'sex': 0.396, 'Log(scale)': -0.281}
    >>> fit.n, fit.n_events, round(fit.aic, 1)
    (228, 165, 2303.3)
    """

    # The methods `sk.predict` and `sk.residuals`, which `survkit.api.methods` binds.
    predict: ClassVar[Callable[..., Any]]
    residuals: ClassVar[Callable[..., Any]]

    _default_residual: ClassVar[str] = "martingale"
    _default_prediction: ClassVar[str] = "lp"
    _default_reference: ClassVar[str] = "zero"
    # Whether a (start, stop] row's curve, at its own time, counts from its start.
    _counts_from_entry: ClassVar[bool] = False

    @property
    def ratio_name(self) -> str | None:
        """What exp(coef) is called, or None if it means nothing."""
        return None

    @property
    def means(self) -> Floats:
        """The reference row: the main design's means, but 0 for a Cox model's indicators."""
        return self._reference.means

    @cached_property
    def predictor(self) -> Predictor:
        """All that predictions need, without the fitted rows."""
        return replace(self._point_predictor, covariance=self._covariance)

    def curves(
        self, rows: Rows, given: Floats | None = None, se: bool = False, robust: bool | None = None
    ) -> PredictedCurves:
        """Return the curves of evaluated rows, with standard errors if `se` and the model has them.

        Those follow the fit's variance, unless `robust=False` asks for R's.
        """
        return self._predictor(se and not self._why_not("se_fit")).curves(rows, given)

    def log_survival(self, rows: Rows, times: Floats) -> Floats:
        """Return log S. The last axis of `times` runs over `rows`."""
        times = np.broadcast_to(times, np.broadcast_shapes(np.shape(times), (rows.n,)))
        with np.errstate(all="ignore"):
            return -self.curves(rows).cumhaz(times.reshape(-1, rows.n)).value.reshape(times.shape)

    def model_matrix(self, newdata: Any = None) -> pd.DataFrame:
        """Return the main equation's design matrix, as R's `model.matrix` does.

        Parameters
        ----------
        newdata : DataFrame or dict, optional
            By default, the fitted data. New rows are coded with the fit's levels and knots.

        Returns
        -------
        DataFrame
            With the data's index, and NaN in the rows that have missing values or were not used.

        Examples
        --------
        >>> fit = sk.survreg("Surv(time, status) ~ factor(sex)", sk.load_dataset("lung"))
        >>> fit.model_matrix({"sex": [1, 2]})
           (Intercept)  factor(sex)2
        0          1.0           0.0
        1          1.0           1.0
        """
        rows = self.frame if newdata is None else self.frame.new_rows(newdata, strata=False)
        names = pd.Index(rows.designs["main"].names)
        return pd.DataFrame(on_input_rows(rows, rows.matrix(), "", names))

    def summary(self, level: float = 0.95, brief: bool = False) -> Report:
        """Return the printout; `brief` omits the confidence intervals and all tests but one."""
        facts = frame_facts(self.frame) | self._facts()
        if self.robust:
            facts["Variance"] = self.frame.sampling.describe_variance()
        with np.errstate(all="ignore"):
            tables = [table for table in self._tables(level, brief) if table.labels]
            tests = {name: test for name, test in self._overall_tests().items() if test.df > 0}
            if brief:
                tests = {name: test for name, test in tests.items() if name == self._leading_test}
            findings = self._findings(brief, bool(tests))
        findings |= {test.title: test.finding for test in tests.values()}
        notes = [f"Warning: {text}" for text in self._fit_warnings()]
        notes += [f"Note: {text}" for text in self._notes()]
        if self.frame.sampling_weights and not (self.robust or self._why_not("std_errors")):
            notes.append(
                "Note: With robust=False the standard errors take the sampling weights for counts,"
                " so they depend on the unit of the weights."
            )
        if self.robust and "lr" in tests:
            naive = " and score tests assume" if "score" in tests else " test assumes"
            notes.append(f"Note: The likelihood ratio{naive} that the rows are independent.")
        return Report(self.title, self.formula, facts, tables, findings, notes)

    # What a model says about its predictions.

    def _baseline_model(self) -> BaselineModel | None:
        """Return what turns linear predictors into curves. A plug-in defines `log_survival`."""
        return LogSurvival(self.log_survival) if self._has_curves else None

    @property
    def _has_curves(self) -> bool:
        kind = type(self)
        return (
            kind._baseline_model is not Fit._baseline_model
            or kind.log_survival is not Fit.log_survival
        )

    @cached_property
    def _reference(self) -> Reference:
        return Reference.of(self.frame)

    @cached_property
    def _point_predictor(self) -> Predictor:
        frame = self.frame
        aliased = [self.names[k] for k in np.flatnonzero(~self.estimated)]
        return Predictor(
            schema=frame.schema,
            effects=self.effects,
            covariance=None,
            baseline=self._baseline_model(),
            reference=self._reference,
            aliasing=[a for e in frame.designs if aliased for a in Aliasing.of(frame, e, aliased)],
        )

    def _predictor(self, se: bool) -> Predictor:
        """Return the predictor, without waiting for a covariance that is not needed."""
        return self.predictor if se else self._point_predictor

    def _linear(self, matrix: Floats) -> Estimate:
        """Return `matrix` times the main coefficients, with standard errors that may be NaN."""
        return replace(self._point_predictor, covariance=self._covariance).linear(matrix, self.main)

    def _rows(self, newdata: Any, response: bool = False, strata: bool = True) -> Rows:
        """Return the rows to predict: new data, or else those of the fit."""
        if newdata is None:
            return self.frame
        return self._point_predictor.rows(newdata, response=response, strata=strata)

    def _centre_of_offset(self, reference: str) -> float:
        """Return what a linear predictor takes from the offset."""
        return 0.0 if reference == "zero" else self._reference.offset

    def _of_cause(self, cause: Any) -> "Fit":
        """Return the model of one cause's hazard."""
        if cause is not None:
            raise SurvkitError(ONLY_COMPETING)
        return self

    def _why_not(self, what: str) -> str | None:
        """Return the reason that a function, option or type does not apply, if there is one."""
        return None

    @property
    def _direction(self) -> int:
        """1 if the linear predictor rises with risk, -1 if it falls, and 0 if it orders no rows."""
        return 1

    def _risk_scores(self) -> Floats:
        """Return each fitted row's linear predictor, with any frailty."""
        return linear_predictor(self._rows(None), self.effects)

    # What it says about comparisons and tests.

    @property
    def _likelihood(self) -> str:
        """The kind of likelihood; only those of one kind can be compared."""
        return "full"

    def _outcomes(self) -> list[Floats]:
        """Return what must agree, row by row, for two likelihoods to be comparable."""
        response = self.response
        origin = 0.0 if self.frame.schema.accepts.positive_times else -np.inf
        entry = np.full(self.n, -np.inf) if response.entry is None else response.entry
        entry = np.where(entry == origin, -np.inf, entry)
        sampling = self.frame.sampling
        # Sampling weights are scaled, which frequencies of the same values are not.
        scaled = np.full(self.n, not np.isclose(sampling.scale, 1), dtype=float)
        return [response.left, response.right, entry, sampling.row_weights, scaled]

    def _contains(self, other: "Fit") -> bool:
        """Tell whether `other`, a fit of the same rows, is a special case of this model."""
        ours, theirs = self.frame, other.frame
        gap = np.zeros(ours.n) + offset_of(theirs) - offset_of(ours)
        return spans(ours.matrix(), np.column_stack([theirs.matrix(), gap]))

    @property
    def _term_positions(self) -> Mapping[str, Any]:
        """Where each term's coefficients stand."""
        return {term.label: term.columns for term in self.design.terms}

    def _wald_df(self, equations: Floats) -> float:
        """Return the degrees of freedom of a Wald test of these independent rows of weights."""
        return len(equations)

    @property
    def _leading_test(self) -> str:
        return "wald" if self.robust else "lr"

    # What it says in its printout.

    @property
    def _effect_name(self) -> str:
        """What a paper calls exp(coef), or else the coefficient itself."""
        if self.ratio_name != "exp(coef)":
            return self.ratio_name or "coefficient"
        return "odds ratio" if self.response.kind == "binary" else "hazard ratio"

    @property
    def _short_title(self) -> str:
        """The model's name in a legend."""
        return self.title.partition(" regression")[0]

    def _report(self) -> Report:
        return self.summary(brief=True)

    def _facts(self) -> dict[str, str]:
        """Return further lines for the head of the printout."""
        return {}

    def _tables(self, level: float, brief: bool) -> list[Table]:
        return [coefficient_table(self, self.main, level, brief, self.ratio_name)]

    def _findings(self, brief: bool, tested: bool, given: str = "") -> dict[str, str]:
        """Return the lines between the tables and the tests; `given` qualifies the likelihood."""
        null = f" (null model {self.loglik_null:.6f})" if tested and not brief else ""
        findings = {f"Log likelihood{given}": f"{self.loglik:.6f}{null}"}
        if not brief:
            scaled = "; weights scaled to a mean of 1" * self.frame.sampling_weights
            findings["AIC, BIC"] = f"{self.aic:.2f}, {self.bic:.2f} ({self.df:.4g} df{scaled})"
        return findings

    def _notes(self) -> list[str]:
        """Return remarks that are particular to this model."""
        return []

    def _fit_warnings(self, asked_to_converge: bool = True) -> list[str]:
        """Return what is amiss, for the warnings of a new fit and for every printout."""
        return search_warnings(self, asked_to_converge)


def require_fit(verb: str, fit: object) -> None:
    """Raise an error for anything but a fitted model."""
    if not isinstance(fit, Fit):
        raise SurvkitError(f"{verb}() takes a fitted regression model, not {type(fit).__name__}.")


def require_applicable(verb: str, fit: Fit) -> None:
    """Raise an error unless this is a fitted model to which the function applies."""
    require_fit(verb, fit)
    if reason := fit._why_not(verb):
        raise SurvkitError(f"{verb}() does not apply to this fit: {reason}.")
