"""What flexsurv, Stata, lifelines and SciPy call the distributions, for messages."""

import re
from collections.abc import Collection

# Names are in lower case, without punctuation and without the endings of lifelines' classes.
_SPELLINGS = {
    "exponential": "exp expon expo e ereg",
    "weibull": "weib wei w weibullmin",
    "gompertz": "gomp gom",
    "lognormal": "lnorm lnormal lognorm logn ln loggaussian",
    "loglogistic": "llogis llogistic loglogis llog logl ll fisk",
    "ggamma": "gengamma gengammaorig generalizedgamma generalisedgamma ggam gg",
    "gamma": "gam",
    "genf": "genforig generalizedf generalisedf",
    "gaussian": "normal norm gauss",
    "logistic": "logis",
    "extreme": "extremevalue gumbel gumbell sev",
    "t": "student studentt studentst",
    "rayleigh": "",
}
_NAMES = {each: name for name, others in _SPELLINGS.items() for each in (name, *others.split())}
_WITH_METRIC = ("exponential", "weibull")

_OTHER_MODELS = {
    "cure mixturecure flexsurvcure strsmix strsnmix": (
        "For a cure model, use intervalreg(formula, data, dist=sk.Cure('weibull'))."
    ),
    "spline splines survspline flexsurvspline roystonparmar rp stpm stpm2 stpm3 crcspline": (
        "For a spline model, use intervalreg(formula, data, dist=sk.RoystonParmar(df=3))."
    ),
    "piecewise piecewiseexponential piecewiseconstant pwexp pexp pwe pch": (
        "For a piecewise constant hazard, use intervalreg(formula, data, dist=sk.Piecewise(cuts))."
    ),
    "cox coxph semiparametric": (
        "For a Cox model, use coxph(formula, data), or intervalcox(formula, data) if the times are"
        " interval-censored."
    ),
}


def advice_on(dist: str, own: Collection[str], fitter: str) -> str | None:
    """Say how to fit what another library calls `dist`, to a caller of the `fitter` of `own`."""
    key = re.sub(r"[\W_]|(regression)?fitter$", "", dist.lower())
    for names, advice in _OTHER_MODELS.items():
        if key in names.split():
            return advice
    stem = re.sub(r"(ph|aft)$", "", key)
    if (name := _NAMES.get(stem)) is None:
        return None
    metric = key.removeprefix(stem) if name in _WITH_METRIC else ""
    if metric == "ph" or (metric and fitter == "intervalreg"):
        return f"Use intervalreg(formula, data, dist={name!r}, metric={metric!r})."
    if name not in own:
        fitter = "intervalreg" if fitter == "survreg" else "survreg"
    return f"Use {fitter}(formula, data, dist={name!r})."
