"""The options of R's functions that survkit's own signatures lack, by function.

Each is another name for one of ours, or changes no number, or gets an error with the way to do it.
"""

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple


class Harmless(NamedTuple):
    """The values with which an option changes no number, and what to say of any other."""

    holds: Callable[[Any], bool]
    otherwise: str


def _one_of(*values: object, otherwise: str) -> Harmless:
    return Harmless(lambda value: not hasattr(value, "shape") and value in values, otherwise)


_FLAG = _one_of(True, False, otherwise="It must be True or False.")
_TOLERANCE = Harmless(
    lambda value: isinstance(value, Real) and float(value) >= 1e-14,
    "It must be a number from 1e-14 up; every fit converges at least that tightly.",
)
_LIKELIHOOD_RATIO = ("Chisq", "chisq", "Chi", "chi", "LRT", "lr", "none")
_GLOBAL = _one_of(True, otherwise='The global test is always the last row, "GLOBAL".')
_NO_CORRELATION = _one_of(False, otherwise="The covariance matrix is fit.vcov.")
_KEEPING = dict.fromkeys(("x", "y", "model"), _FLAG)
# What cph() and psm() store for the later functions of rms.
_RMS = {
    "surv": _one_of(True, False, "summary", otherwise="For the curves, use survfit(fit)."),
    "time_inc": Harmless(lambda value: isinstance(value, Real), "It must be a number."),
}
_COX = _KEEPING | {
    "eps": _TOLERANCE,
    "singular_ok": _one_of(True, otherwise="Aliased columns always get NaN, with a warning."),
}

SYNONYMS = {
    "concordance": {"data": "newdata", "object": "fit"},
    "coxph": {"method": "ties"},
    "survreg": {"maxiter": "iter_max"},
    "poisson": {"maxit": "iter_max", "start": "init"},
    "tidy": {"conf_level": "level"},
    "summary": {"conf_int": "level", "time": "times"},
    "predict": {"se": "se_fit"},
    "pseudo": {"fit": "curves"},
    "quantile": {"probs": "p"},
}

# R's other names for types of prediction, and of the residuals of curves.
PREDICTION_SYNONYMS = {"linear": "lp", "link": "lp"}
INFLUENCE_SYNONYMS = {"chaz": "cumhaz", "sojourn": "rmst", "rmts": "rmst", "auc": "rmst"}

NO_EFFECT = {
    "coxph": _COX | _RMS,
    "clogit": _COX,
    "poisson": _KEEPING
    | {
        "epsilon": _TOLERANCE,
        "family": _one_of("poisson", otherwise="For overdispersion, use robust=True."),
    },
    "survreg": _KEEPING
    | {"score": _FLAG, "rel_tolerance": _TOLERANCE, "time_inc": _RMS["time_inc"]},
    "survfit": {
        "se_fit": _FLAG,
        "model": _FLAG,
        "error": _one_of(
            "greenwood", "g", otherwise="For Tsiatis's, use type='fleming-harrington'."
        ),
        "conf_lower": _one_of("usual", otherwise="Choose the interval's scale with conf_type=."),
    },
    "anova": {
        "test": _one_of(*_LIKELIHOOD_RATIO, otherwise="For Wald tests, use drop1() or wald_test().")
    },
    "summary": dict.fromkeys(("correlation", "corr", "cor"), _NO_CORRELATION),
    "cox_zph": {"global": _GLOBAL, "global_": _GLOBAL},  # Python reserves the bare word
    "tidy": {"conf_int": _one_of(True, False, otherwise="For the confidence level, use level=.")},
    "quantile": {"conf_int": _one_of(True, False, otherwise="Give survfit() the level.")},
}

_CONTROL = {"control": "Give its settings directly, as in iter_max=50."}
_FITTING = _CONTROL | {
    "outer_max": "The search for a penalty or a frailty variance always runs until it converges.",
    "toler_chol": "Aliased columns are found before the fit, on standardised columns.",
    "nocenter": "Choose the reference row in predict(), with reference=.",
}

ELSEWHERE = {
    "coxph": _FITTING,
    "clogit": _FITTING,
    "survreg": _FITTING,
    "poisson": _CONTROL | {"offset": "Put offset(log(exposure)) in the formula."},
    "intervalreg": _CONTROL
    | {
        "anc": "Put ancillary(terms) in the formula.",
        "inits": "Use init=.",
        "k": "For a spline model, use dist=sk.RoystonParmar(df=k + 1).",
    },
    "crr": {
        "failcode": "Use cause=.",
        "cencode": "Write the response as Surv(time, status, censored=0).",
        "cov1": "Put the covariates in the formula.",
        "cov2": 'Put tt(x) in the formula, with tt="x * log(t)" or the like.',
        "tf": 'Put tt(x) in the formula, with tt="x * log(t)" or the like.',
        "cengroup": "strata(g) gives each group its own censoring curve, and its own baseline too.",
    },
    "survfit": {
        "individual": "Name the column that joins the rows of newdata into a path, with id=.",
        "censor": 'Keep the rows of tidy(curves) with "n_event > 0".',
        "etype": "Write the response as Surv(time, cause, censored=...).",
        "influence": "Standard errors by the infinitesimal jackknife come with robust=True.",
    },
    "summary": {
        "rmean": "Use rmst(curves, tau).",
        "scale": "Divide the time in the formula, as in Surv(time / 365.25, status).",
        "data_frame": "Use tidy(curves).",
        **dict.fromkeys(
            ("newdata", "type", "t", "fn"),
            'For a model\'s predictions, use predict(fit, newdata, type="survival", times=t).',
        ),
    },
    "cox_zph": {"singledf": "Use terms=False for a test of each coefficient."},
    "basehaz": {"newdata": 'Use the column "cumhaz" of tidy(survfit(fit, newdata)).'},
}
