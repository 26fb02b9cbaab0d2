"""The built-in families, by the names that Stata and R give them."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real

from survkit.errors import SurvkitError, choose
from survkit.models.parametric.families.base import Family
from survkit.models.parametric.families.laws import ExtremeValue, Logistic, Normal, StudentT
from survkit.models.parametric.families.location_scale import LocationScale
from survkit.models.parametric.families.log_gamma import LogGamma
from survkit.models.parametric.families.other_names import advice_on

_EXPONENTIAL = LocationScale(ExtremeValue(), 1.0, "Exponential")
_WEIBULL = LocationScale(ExtremeValue(), "ln_p", "Weibull")
_LOGNORMAL = LocationScale(Normal(), "lnsigma", "Lognormal")
_LOGLOGISTIC = LocationScale(Logistic(), "lngamma", "Loglogistic")

# Each distribution's families, the default metric first.
STATA_FAMILIES: dict[str, list[Family]] = {
    "exponential": [replace(_EXPONENTIAL, metric="ph"), _EXPONENTIAL],
    "weibull": [replace(_WEIBULL, metric="ph"), _WEIBULL],
    "lognormal": [_LOGNORMAL],
    "loglogistic": [_LOGLOGISTIC],
    "ggamma": [LocationScale(LogGamma(), "lnsigma", "Generalized gamma")],
}


def register(dist: str, *forms: Family) -> None:
    """Give a family a name, by which `intervalreg`, saved files and the contract tests find it."""
    STATA_FAMILIES[dist] = list(forms)


_R_SCALE = "Log(scale)"
R_FAMILIES: dict[str, LocationScale] = {
    "weibull": replace(_WEIBULL, scale=_R_SCALE),
    "exponential": _EXPONENTIAL,
    "rayleigh": LocationScale(ExtremeValue(), 0.5, "Rayleigh"),
    "lognormal": replace(_LOGNORMAL, scale=_R_SCALE),
    "loggaussian": replace(_LOGNORMAL, scale=_R_SCALE),
    "loglogistic": replace(_LOGLOGISTIC, scale=_R_SCALE),
    "gaussian": LocationScale(Normal(), _R_SCALE, "Gaussian", None, positive=False),
    "logistic": LocationScale(Logistic(), _R_SCALE, "Logistic", None, positive=False),
    "extreme": LocationScale(ExtremeValue(), _R_SCALE, "Extreme-value", None, positive=False),
    "t": LocationScale(StudentT(4.0), _R_SCALE, "Student t (4 df)", None, positive=False),
}


def forms_of(dist: str | Family) -> Sequence[Family]:
    """Return a distribution in each of its metrics, the default first."""
    if isinstance(dist, type):
        raise SurvkitError(f"dist= takes a family object, not a class: write {dist.__name__}().")
    if isinstance(dist, Family):
        return dist.forms
    _point_to_known_name(dist, "intervalreg")
    return STATA_FAMILIES[choose("dist", dist, STATA_FAMILIES)]


def stata_family(dist: str | Family, metric: str | None) -> Family:
    """Return the family that `intervalreg` means by these options."""
    forms = forms_of(dist)
    if metric is None:
        return forms[0]
    choose("metric", metric, ("ph", "aft"))
    for family in forms:
        if family.metric == metric:
            return family
    raise SurvkitError(f"The {forms[0].name} family has no {metric!r} form. Use metric=None.")


def r_family(dist: str, scale: float | None, parms: float | None) -> LocationScale:
    """Return the family that `survreg` means by these options."""
    _point_to_known_name(dist, "survreg")
    if isinstance(dist, Family):
        raise SurvkitError(
            f"dist={dist!r} belongs to intervalreg(), which takes the same responses."
        )
    family = R_FAMILIES[choose("dist", dist, R_FAMILIES)]
    if parms is not None:
        if dist != "t" or not _above(parms, 2):
            raise SurvkitError(
                "parms= is the degrees of freedom of dist='t', a number above 2; else None."
            )
        family = replace(family, law=StudentT(float(parms)), name=f"Student t ({parms:g} df)")
    if scale is None or scale == 0:  # 0 is how R asks for an estimate
        return family
    if not _above(scale, 0):
        raise SurvkitError(f"scale={scale!r} must be a positive number, or None to estimate it.")
    if not isinstance(family.scale, str) and scale != family.scale:
        raise SurvkitError(
            f"dist={dist!r} fixes the scale at {family.scale:g}."
            f" For scale={scale!r}, use dist='weibull'."
        )
    return replace(family, scale=float(scale))


def _point_to_known_name(dist: object, fitter: str) -> None:
    """Raise an error for a distribution that has another name here, or another fitter."""
    own = R_FAMILIES if fitter == "survreg" else STATA_FAMILIES
    if not isinstance(dist, str) or dist in own:
        return
    other = "intervalreg" if fitter == "survreg" else "survreg"
    if dist in R_FAMILIES or dist in STATA_FAMILIES:
        raise SurvkitError(f"dist={dist!r} belongs to {other}(), which takes the same responses.")
    if advice := advice_on(dist, own, fitter):
        raise SurvkitError(f"{fitter}() has no dist={dist!r}. {advice}")


def _above(value: float, bound: float) -> bool:
    return isinstance(value, Real) and bound < float(value) < float("inf")
