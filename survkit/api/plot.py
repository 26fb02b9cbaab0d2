"""`plot`: choose the drawing that suits a result."""

from collections.abc import Callable, Mapping
from typing import Any

from survkit.api.diagnose import Diagnosis, draw_panel
from survkit.diagnostics.cox_snell import GoodnessOfFit
from survkit.diagnostics.proportionality import ProportionalityTest
from survkit.dispatch import call_with
from survkit.effects.contrasts import Contrast
from survkit.effects.standardisation import Standardized
from survkit.errors import SurvkitError, public
from survkit.estimation.fit import Fit
from survkit.frame import Surv
from survkit.plots import checks, curves, fits, incidence, intervals, standardised
from survkit.plots.contrast import draw_contrast
from survkit.prediction.curve_tables import Curves


@public
def plot(
    x: Any,
    kind: str | None = None,
    against: Any = None,
    data: Any = None,
    ax: Any = None,
    *,
    term: Any = None,
    at: Mapping[str, Any] | None = None,
    newdata: Any = None,
    observed: bool | None = None,
    cause: Any = None,
    conf: bool | None = None,
    level: float | None = None,
    marks: bool | None = None,
    at_risk: Any = None,
    collapse: Any = None,
    label: str | None = None,
    title: str | None = None,
) -> Any:
    """Draw curves, a fit or a check with matplotlib, leaving its global style alone.

    Parameters
    ----------
    x : Curves, Fit, Surv, list of fits, or the result of `cox_zph`, `gof` or `diagnose`
    kind : str, optional
        For curves: "survival" (the default), "failure", "cumhaz", "hazard", or the straight-line
        checks "cloglog", "logodds" and "probit". For a fit: "forest" (the default), any of those,
        a type of residual, "form", "terms" or "gof". For both: "intervals".
    against : str, array or Series, optional
        The horizontal variable of a residual or term plot.
    data : DataFrame, optional
        The fitted rows, for variables that are not in the model.
    ax : matplotlib Axes, optional
        Where to draw. Curves are added to what is already there.
    term : str or list of str, optional
        The terms or coefficients to draw.
    at, newdata, observed : optional
        Whose curves a fit draws, as in `survfit`, and whether to add those of the data alone.
    cause : str or list of str, optional
        The causes whose cumulative incidence is drawn.
    conf, level, marks, at_risk : optional
        Confidence bands and their level, censoring marks, and the risk table or its times.
    collapse : optional
        Add up influence residuals within these groups, as in `residuals`.
    label, title : str, optional
        A curve's name in the legend; the title of a Cox-Snell plot.

    Returns
    -------
    Axes, or an array of them for several panels

    Examples
    --------
    >>> ax = sk.plot(sk.survfit("Surv(time, status) ~ sex", sk.load_dataset("lung")))
    >>> ax.get_ylabel()
    'Survival probability'
    """
    options = {"kind": kind, "against": against, "data": data, "ax": ax, "term": term, "at": at}
    options |= {"newdata": newdata, "observed": observed, "cause": cause, "conf": conf}
    options |= {"level": level, "marks": marks, "at_risk": at_risk, "collapse": collapse}
    if isinstance(x, ProportionalityTest) and term is None:  # it has one kind of plot, of a term
        options |= {"kind": None, "term": kind}
    return call_with(_drawing_for(x), "This plot", x, **options, label=label, title=title)


def _drawing_for(x: object) -> Callable[..., Any]:
    match x:
        case Fit():
            return fits.draw_fit
        case Curves():
            return incidence.draw_states if x.states else curves.draw_curves
        case Surv():
            return intervals.draw_surv
        case GoodnessOfFit():
            return checks.draw_gof
        case ProportionalityTest():
            return checks.draw_drift
        case Diagnosis():
            return draw_panel
        case Contrast():
            return draw_contrast
        case Standardized():
            return standardised.draw_standardized
        case list() | tuple() | dict():
            return checks.draw_side_by_side
    raise SurvkitError(f"plot() does not apply to a {type(x).__name__}.")
