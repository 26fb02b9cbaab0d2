"""A fitted Cox model with penalised terms."""

from dataclasses import dataclass

from survkit.estimation.penalised_fit import Penalised
from survkit.models.cox.fitted import CoxFit


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PenalisedFit(Penalised, CoxFit):
    """The result of `coxph` with `pspline()` or `ridge()` terms.

    `loglik` leaves out the penalty, `df` is the effective number of parameters, and `vcov_model`
    is the inverse of the penalised information.

    Attributes
    ----------
    term_df : Series
        Each term's effective degrees of freedom.
    term_theta : Series
        The `theta` of each penalised term, as given or as found.
    spline_tests : DataFrame
        For each spline, the tests of its `linear` and `nonlinear` parts, with the former's slope.

    Examples
    --------
    >>> fit = sk.coxph("Surv(time, status) ~ sex + pspline(age, df=4)", sk.load_dataset("lung"))
    >>> fit.term_df.round(2).tolist()
    [1.0, 4.0]
    """
