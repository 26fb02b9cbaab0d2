"""`coxph` on competing risks: a Cox model for the hazard of each cause."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, cast

import numpy as np
from scipy.linalg import block_diag

from survkit.arrays import Floats, Ints
from survkit.curves.base import PredictedCurves
from survkit.curves.hazard_errors import HazardErrors
from survkit.estimation.driver import starting_values
from survkit.estimation.firth_fit import Firth
from survkit.estimation.fit import Fit
from survkit.estimation.model import Model
from survkit.estimation.recipe import Recipe
from survkit.frame import Design, ModelFrame, Rows
from survkit.frame.causes import (
    cause_code,
    only_cause,
    require_events,
    require_single_events,
    states_of,
)
from survkit.inference.chi_square import Test
from survkit.models.cox.curves import CoxBaseline
from survkit.models.cox.firth.fitted import FirthFit
from survkit.models.cox.fitted import TIE_NAMES, CoxFit, score_tests
from survkit.models.cox.fitting import cox_fields, cox_model
from survkit.models.cox.jackknife import jackknife_of
from survkit.models.cox.model import CoxModel
from survkit.models.cox.prediction_handlers import expected
from survkit.models.cox.transforms import with_functions_for
from survkit.models.multistate.curves import CauseSpecificBaseline, CauseSpecificCurves
from survkit.nonparametric.concordance import harrell
from survkit.prediction.registry import register_prediction

_OF_ONE_CAUSE = (
    "gof",
    "concordance",
    "cox_zph",
    "martingale",
    "coxsnell",
    "deviance",
    "partial",
    "schoenfeld",
    "scaledsch",
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class OneCauseFit(CoxFit):
    """The Cox model of one cause, for which the other causes are censorings."""

    _chosen_jointly: bool = False

    @property
    def title(self) -> str:
        return f"{super().title}, for cause {self.response.coding}"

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
            " cause's risk. For that, use type='cif' with the fit of every cause.",
        ]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CauseSpecificFit(Fit):
    """The result of `coxph` on competing risks. See `Fit` for what every fit has.

    Coefficients are named `term_cause`, in order of cause and then of term.

    Attributes
    ----------
    parts : tuple of CoxFit
        The model of each cause; see `for_cause`.

    Examples
    --------
    >>> fit = sk.coxph("Surv(time, status, censored=0) ~ age", sk.load_dataset("pbc"))
    >>> fit.causes, list(fit.coef.index)
    (('1', '2'), ['age_1', 'age_2'])
    """

    parts: tuple[CoxFit, ...]

    _partial: ClassVar[bool] = True
    _default_reference: ClassVar[str] = "strata"
    _counts_from_entry: ClassVar[bool] = True

    @property
    def causes(self) -> tuple[str, ...]:
        """The causes' labels."""
        return self.response.causes

    def for_cause(self, cause: Any) -> CoxFit:
        """Return one cause's model as a Cox fit with the same kind of variance, for its checks."""
        part = cast(OneCauseFit, self._of_cause(cause))
        return replace(part, _chosen_jointly=True) if self._procedure else part

    @property
    def _term_positions(self) -> dict[str, Ints]:
        """Where each term's coefficients stand, in all the causes."""
        return positions_by_cause(self)

    def coefficients_of(self, term: Any = None) -> list[str]:
        """Return the estimated coefficients of some terms in every cause; other names pass."""
        names, kept = np.array(self.names, dtype=object), self.estimated
        if term is None:
            return list(names[kept])
        of_term = {label: names[at[kept[at]]] for label, at in self._term_positions.items()}
        wanted = [term] if isinstance(term, str) else term
        return [name for each in wanted for name in of_term.get(each, [each])]

    @property
    def pointer(self) -> str:
        """Where to find what only one cause's model has."""
        return f"each cause has its own, from a fit such as fit.for_cause({self.causes[0]!r})"

    @property
    def title(self) -> str:
        return f"Cause-specific Cox regression, {TIE_NAMES[self.parts[0].model.ties]}"

    @property
    def design(self) -> Design:
        return self.parts[0].design

    @property
    def main(self) -> slice:
        return slice(0, len(self.names))

    @property
    def ratio_name(self) -> str:
        return "exp(coef)"

    @property
    def _likelihood(self) -> str:
        return "cause-specific " + "; ".join(sorted({part._likelihood for part in self.parts}))

    def curves(
        self, rows: Rows, given: Floats | None = None, se: bool = False, robust: bool | None = None
    ) -> PredictedCurves:
        curves = cast(CauseSpecificCurves, super().curves(rows, given, se))
        if not (se and self.robust) or robust is False:
            return curves
        causes = [part.curves(rows, se=True) for part in self.parts]
        return replace(curves, errors=self._jackknife, causes=causes)

    def _baseline_model(self) -> CauseSpecificBaseline:
        parts = [cast(CoxBaseline, part._predictor(se=False).baseline) for part in self.parts]
        return CauseSpecificBaseline(parts, states_of(self.causes))

    @cached_property
    def _jackknife(self) -> HazardErrors:
        return jackknife_of(self, [part.model for part in self.parts], self._baseline_model().parts)

    @property
    def _parts(self) -> tuple[CoxFit, ...]:
        return self.parts

    def _of_cause(self, cause: Any) -> CoxFit:
        return self.parts[cause_code(self.response, cause) - 1]

    def _why_not(self, what: str) -> str | None:
        return self.pointer if what in _OF_ONE_CAUSE else self.parts[0]._why_not(what)

    def _options_for(self, frame: ModelFrame) -> dict[str, Any]:
        return with_functions_for(super()._options_for(frame), self.frame, frame)

    @property
    def _null_model(self) -> tuple[float, float]:
        return sum(part._loglik_at_zero for part in self.parts), 0

    def _outcomes(self) -> list[Floats]:
        return [column for part in self.parts for column in part._outcomes()]

    def _contains(self, other: Fit) -> bool:
        if not isinstance(other, CauseSpecificFit) or other.causes != self.causes:
            return False
        return all(a._contains(b) for a, b in zip(self.parts, other.parts, strict=True))

    @property
    def _factors(self) -> tuple[CoxFit, ...]:
        return self.parts

    @property
    def _plain_loglik(self) -> float:
        return sum(part._plain_loglik for part in self.parts)

    @property
    def _remedy_for_separation(self) -> str:
        return self.parts[0]._remedy_for_separation

    def row_scores(self) -> Floats:
        return np.hstack([part.row_scores() for part in self.parts])

    def _overall_tests(self) -> dict[str, Test]:
        return super()._overall_tests() | self._score_tests

    @cached_property
    def _score_tests(self) -> dict[str, Test]:
        return score_tests(self, self.parts)

    def _facts(self) -> dict[str, str]:
        return self.parts[0]._facts()

    def _findings(self, brief: bool, tested: bool, given: str = "") -> dict[str, str]:
        return super()._findings(brief, tested) | {
            f"Concordance, {cause}": harrell(part).finding
            for cause, part in zip(self.causes, self.parts, strict=True)
            if part.df and not (brief or part.model.time_terms)
        }


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FirthOneCauseFit(OneCauseFit, FirthFit):
    """The model of one cause, with Firth's penalty."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FirthCauseSpecificFit(Firth, CauseSpecificFit):
    """The model of every cause, each with its own penalty of Firth's."""


def positions_by_cause(model: Model) -> dict[str, Ints]:
    """Return where each term's coefficients stand, in all the causes."""
    positions = np.arange(len(model.names)).reshape(len(model._parts), -1)
    return {term.label: positions[:, term.columns].ravel() for term in model.design.terms}


def fit_causes(
    model: CoxModel, recipe: Recipe, of_cause: Callable[..., CoxFit]
) -> CauseSpecificFit:
    """Fit every cause. The likelihood is a product with no coefficient in two factors.

    `of_cause` is the fitter with which `update` repeats one cause's fit.
    """
    frame, response = model.frame, model.frame.response
    require_single_events(frame)
    names = tuple(f"{column}_{cause}" for cause in response.causes for column in model.design.names)
    starts: list[Any] = [None] * len(response.causes)
    if (init := recipe.options.get("init")) is not None:
        zeros = np.zeros(len(names))
        starts = np.split(starting_values(init, names, zeros, len(names), zeros == 0), len(starts))
    parts = []
    for code, (cause, start) in enumerate(zip(response.causes, starts, strict=True), start=1):
        require_events(response, code, "Leave it out of the levels of the status.")
        own = replace(
            model, frame=replace(frame, response=only_cause(response, code)), marked=response.event
        )
        options = {**recipe.options, "cause": cause}
        found = cox_fields(own, Recipe(_fit_one_cause, of_cause, options | {"init": start}))
        found["options"]["init"] = None  # it belongs to the whole fit
        parts.append(_one_cause(found))
    estimate = np.concatenate([part.estimate for part in parts])
    root, kept = block_diag(*(part.covariance_root for part in parts)), ~np.isnan(estimate)
    return (FirthCauseSpecificFit if recipe.options["firth"] else CauseSpecificFit)(
        **recipe.fields(frame),
        names=names,
        estimate=estimate,
        covariance=np.where(np.outer(kept, kept), root @ root.T, np.nan),
        covariance_root=root,
        loglik=sum(part.loglik for part in parts),
        converged=all(part.converged for part in parts),
        iterations=max(part.iterations for part in parts),
        infinite=tuple(f"{name}_{p.response.coding}" for p in parts for name in p.infinite),
        _infinite_directions=block_diag(*(part._infinite_directions for part in parts)),
        parts=tuple(parts),
    )


def _fit_one_cause(frame: ModelFrame, recipe: Recipe) -> OneCauseFit:
    model = cox_model(frame, recipe.options["ties"], recipe.options["tt"])
    return _one_cause(cox_fields(model, recipe))


def _one_cause(fields: dict[str, Any]) -> OneCauseFit:
    return (FirthOneCauseFit if fields["options"]["firth"] else OneCauseFit)(**fields)


register_prediction(CauseSpecificFit, "expected", response=True, options=["cause", "extend"])(
    expected
)
