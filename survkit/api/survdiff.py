"""`survdiff`: do groups share one survival curve?"""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from survkit.errors import SurvkitError, choose, public
from survkit.formula.values import Factor
from survkit.frame import Accepts, ModelFrame, model_frame
from survkit.frame.causes import ONLY_COMPETING
from survkit.frame.grouping import groups_of
from survkit.nonparametric.gray import gray_test
from survkit.nonparametric.rank_tests import RankTest, rank_scores_of, rank_test

MOST_GROUPS = 1000


_TITLES = {
    "logrank": "Log-rank test",
    "wilcoxon": "Wilcoxon (Gehan-Breslow) test",
    "tarone-ware": "Tarone-Ware test",
    "peto": "Peto-Peto-Prentice test",
}


_ACCEPTS = Accepts(
    "survdiff",
    responses=("right", "counting", "left", "interval", "competing"),
    specials=("strata",),
    hints={"cluster": "The robust score test of coxph() allows for clusters."},
)


@public
def survdiff(
    formula: str,
    data: Any = None,
    rho: float = 0,
    gamma: float = 0,
    test: str = "logrank",
    *,
    cause: Any = None,
    weights: Any = None,
    weight_type: str | None = None,
    subset: Any = None,
    env: Mapping[str, Any] | None = None,
    na_action: str = "na.exclude",
    timefix: bool = True,
) -> RankTest:
    """Test whether groups have the same survival curve, or the same incidence of a cause.

    Parameters
    ----------
    formula : str
        `Surv(...) ~ groups`. With `strata()`, the groups are compared within each stratum.
    data : DataFrame, dict, or polars or Arrow table, optional
    rho, gamma : float, default 0
        Weight each event time by S^rho (1 - S)^gamma, for the pooled curve S just before it.
        `rho` stresses early differences and `gamma` late ones.
    test : {"logrank", "wilcoxon", "tarone-ware", "peto"}, default "logrank"
        The others weight by the number at risk, by its root, and by Peto's survival estimate.
    cause : str or number, optional
        For competing risks, the cause whose cumulative incidence Gray's test compares. `rho` then
        weights by (1 - F)^rho, for the pooled incidence F.
    weights, weight_type, subset, env, na_action
        As in `intervalreg`; the weights must be frequencies.
    timefix : bool, default True
        As in `coxph`.

    Returns
    -------
    RankTest

    Examples
    --------
    >>> test = sk.survdiff("Surv(time, status) ~ x", sk.load_dataset("aml"))
    >>> round(test.statistic, 2), test.df, round(test.p_value, 3)
    (3.4, 1, 0.065)
    """
    title = _title(test, rho, gamma)
    frame = model_frame(
        formula,
        data,
        _ACCEPTS,
        weights=weights,
        weight_type=weight_type,
        subset=subset,
        env=env,
        na_action=na_action,
        timefix=timefix,
    )
    groups = groups_of(frame, with_strata=False)
    _check(frame, groups)
    response = frame.response
    if response.kind == "competing":
        if gamma or test != "logrank":
            raise SurvkitError("Competing risks get Gray's test, which takes only rho as a weight.")
        return gray_test(frame, groups, cause, rho)
    if cause is not None:
        raise SurvkitError(ONLY_COMPETING)
    return rank_test(title, frame, groups, *rank_scores_of(frame, groups, rho, gamma, test))


def _title(test: str, rho: float, gamma: float) -> str:
    choose("test", test, _TITLES)
    if (
        not all(isinstance(power, Real) and np.isfinite(power) for power in (rho, gamma))
        or gamma < 0
    ):
        raise SurvkitError("rho and gamma must be numbers, and gamma must not be negative.")
    if not rho and not gamma:
        return _TITLES[test]
    if test != "logrank":
        raise SurvkitError(
            f"rho and gamma weight the log-rank test; test={test!r} has its own weights."
        )
    return f"Fleming-Harrington test, rho = {rho:g} and gamma = {gamma:g}"


def _check(frame: ModelFrame, groups: Factor) -> None:
    if not 2 <= len(groups.levels) <= MOST_GROUPS:
        raise SurvkitError(
            f"survdiff() compares 2 to {MOST_GROUPS:,} groups, but the formula makes"
            f" {len(groups.levels):,} in the rows used. For a continuous covariate, use coxph()."
        )
    if frame.sampling.kind == "sampling":
        raise SurvkitError(
            "A rank test's weights must be frequencies, in whole numbers. The robust score test"
            " of coxph() allows for sampling weights."
        )
