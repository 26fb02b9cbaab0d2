"""From a fit to the content of its file. A new model adds an entry to `_WRITERS`."""

from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, version
from typing import Any, cast

from survkit.estimation.fit import Fit
from survkit.frame.accepts import STANDARD_SPECIALS
from survkit.models.cox.curves import CoxBaseline
from survkit.models.cox.firth.fitted import FirthFit
from survkit.models.cox.fitted import CoxFit, PartialLikelihoodFit
from survkit.models.cox.net.fitted import CoxnetFit
from survkit.models.cox.penalised.fitted import PenalisedFit
from survkit.models.cox.penalised.frailty import FrailtyFit
from survkit.models.fine_gray.fitted import FineGrayFit
from survkit.models.interval_cox.fitted import IntervalCoxFit
from survkit.models.multistate.fitted import CauseSpecificFit, FirthCauseSpecificFit
from survkit.models.multistate.one_cause import FirthOneCauseFit, OneCauseFit
from survkit.models.parametric.accepted import accepts_of
from survkit.models.parametric.fitted import ParametricFit, SurvregFit
from survkit.models.parametric.frailty_fit import ParametricFrailtyFit, SharedFrailtyFit
from survkit.models.parametric.penalised import PenalisedParametricFit, PenalisedSurvregFit
from survkit.models.poisson import PoissonFit
from survkit.storage.baselines import write_hazards, write_jumps
from survkit.storage.descriptions import write_printout, write_response, write_sampling
from survkit.storage.estimates import write_aliasing, write_estimates, write_reference
from survkit.storage.families import write_family
from survkit.storage.privacy import check_labels, strata_identify
from survkit.storage.records import Json, cannot_save
from survkit.storage.schemas import write_schema
from survkit.storage.scoring import for_scoring
from survkit.storage.time_terms import write_time_terms

Env = dict[str, Any]


def write_fit(fit: Fit) -> tuple[Json, Env]:
    """Return the content of a fit's file, and the user's functions that it names."""
    frame, specification = fit.frame, fit._schema.specification
    _require_own_model(fit)
    strata = not strata_identify(frame)
    if not strata and set(specification.strata) & set(specification.term_variables()):
        raise cannot_save("its coefficients are named after matched sets or subjects.")
    formula = write_schema(fit.formula, frame.schema, strata, for_scoring(frame, strata))
    check_labels(frame, strata)
    env = {name: frame.schema.memory.env[name] for name in formula["functions"]}
    one_cause = isinstance(fit, FineGrayFit | OneCauseFit)
    return {
        "saved_by": _release(),
        "formula": formula,
        "response": write_response(fit, fit.response.coding if one_cause else None),
        "sampling": write_sampling(fit),
        "coefficients": write_estimates(fit),
        "reference": write_reference(fit._reference, strata),
        "aliasing": [
            {"cause": k, **relations}
            for k, part in enumerate(fit._parts, start=1)
            if (relations := write_aliasing(cast(Fit, part), strata))
        ],
        "model": _WRITERS[type(fit)](fit, strata, env),
        "fit": write_printout(fit),
    }, env


def _require_own_model(fit: Fit) -> None:
    own = [*STANDARD_SPECIALS.values()]
    if isinstance(fit, ParametricFit):
        own += accepts_of(fit.family).declared.values()
    standard = all(each in own for each in fit._schema.specification.specials.values())
    if not (standard and getattr(fit.fitter, "__module__", "").startswith("survkit.")):
        raise cannot_save(
            "it comes from a plug-in fitter, whose predictions are Python code. Only survkit's own"
            " models have a file format; for others, use pickle."
        )
    if not all(type(each) in _WRITERS for each in (fit, *fit._parts)):
        raise cannot_save(f"the file format has no place for this kind of fit ({fit.title}).")


def _hazards(kind: str) -> Callable[[Any, bool, Env], Json]:
    def write(fit: PartialLikelihoodFit | CauseSpecificFit, strata: bool, env: Env) -> Json:
        terms, baseline = fit._parts[0]._time_terms, None
        if strata and fit.frame.response.kind != "binary":
            causes = [cast(CoxBaseline, part._predictor(se=False).baseline) for part in fit._parts]
            pointwise = fit.robust and not terms and not fit._why_not("se_fit")
            baseline = write_hazards(causes, fit._jackknife if pointwise else None)
        return {"kind": kind, "time_functions": write_time_terms(terms, env), "baseline": baseline}

    return write


def _elastic_net(fit: CoxnetFit, strata: bool, env: Env) -> Json:
    return {"penalty": fit.penalty, **_hazards("elastic net Cox")(fit, strata, env)}


def _semiparametric(fit: IntervalCoxFit, strata: bool, env: Env) -> Json:
    baseline = write_jumps(fit.baseline) if strata else None
    return {"kind": "interval-censored", "link": fit.link.name, "baseline": baseline}


def _parametric(fit: ParametricFit, strata: bool, env: Env) -> Json:
    return {
        "kind": "parametric",
        "strata_change": "scale" if isinstance(fit, SurvregFit) else "every parameter",
        "family": write_family(fit, fit.family, env),
        "ratios_vary": fit.ratios_vary,
    }


# By exact class: a subclass may mean something else by its estimates, intervals or tests.
_WRITERS: dict[type, Callable[[Any, bool, Env], Json]] = {
    **dict.fromkeys([CoxFit, OneCauseFit, PenalisedFit, FrailtyFit], _hazards("Cox")),
    **dict.fromkeys([FirthFit, FirthOneCauseFit], _hazards("Cox")),
    **dict.fromkeys([CauseSpecificFit, FirthCauseSpecificFit], _hazards("cause-specific Cox")),
    CoxnetFit: _elastic_net,
    FineGrayFit: _hazards("Fine-Gray"),
    IntervalCoxFit: _semiparametric,
    PoissonFit: lambda fit, strata, env: {"kind": "Poisson"},
    **dict.fromkeys([ParametricFit, PenalisedParametricFit], _parametric),
    **dict.fromkeys([ParametricFrailtyFit, SharedFrailtyFit], _parametric),
    **dict.fromkeys([SurvregFit, PenalisedSurvregFit], _parametric),
}


def _release() -> str:
    try:
        return f"survkit {version('survkit')}"
    except PackageNotFoundError:  # it is run from its source folder
        return "survkit"
