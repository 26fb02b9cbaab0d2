"""The two models, as functions of a level: the log cumulative hazard, or the log odds.

A row's event lies between the levels a < b, each the baseline's level plus the linear predictor.
Both models make its log probability concave in (a, b), so a local maximum is the global one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from survkit.arrays import Floats
from survkit.curves.intervals import Scale
from survkit.models.interval_cox.late_terms import CERTAIN, LateTerms, hazards_terms, odds_terms


@dataclass(frozen=True)
class Terms:
    """Each row's log likelihood with its derivatives.

    Attributes
    ----------
    loglik : array of float
    shift, upper_slope : array of float
        The slopes as both levels rise together, and as b rises alone.
    at_lower, at_upper, across : array of float
        The information is at_lower da^2 + at_upper db^2 + across (db - da)^2. None is negative.
    """

    loglik: Floats
    shift: Floats
    upper_slope: Floats
    at_lower: Floats
    at_upper: Floats
    across: Floats

    @property
    def bearing(self) -> Floats:
        """The information about the linear predictor."""
        return self.at_lower + self.at_upper


class Link(Scale, ABC):
    """A model's scale, and its likelihood on that scale.

    It `forgets` if a row's likelihood does not depend on the baseline before its entry.
    """

    name: str
    ratio_name: str
    forgets: bool
    late_terms: Callable[[Floats, Floats, float], LateTerms]

    @abstractmethod
    def terms(self, a: Floats, b: Floats, width: Floats) -> Terms:
        """Return the rows' terms. `width` is b - a, taken before the predictor could round it."""


class ProportionalHazards(Link):
    name, ratio_name = "proportional hazards", "hazard ratio"
    forgets, late_terms = True, staticmethod(hazards_terms)

    def terms(self, a: Floats, b: Floats, width: Floats) -> Terms:
        share, before = -np.expm1(-width), np.exp(a)
        within = np.minimum(np.exp(b) * share, CERTAIN)
        chance = -np.expm1(-within)
        pull = within * np.exp(-within) / chance
        shortfall = np.where(within < 1e-4, within * (0.5 - within / 12), 1 - pull)
        upper_slope = pull / share
        push = before + (upper_slope - pull)
        return Terms(
            loglik=np.log(chance) - before,
            shift=pull - before,
            upper_slope=upper_slope,
            at_lower=push * shortfall,
            at_upper=upper_slope * (within - shortfall),
            across=upper_slope * push,
        )


class ProportionalOdds(Link):
    name, ratio_name = "proportional odds", "odds ratio"
    forgets, late_terms = False, staticmethod(odds_terms)

    def cumhaz(self, level: Floats) -> Floats:
        return np.logaddexp(0, level)

    def level(self, cumhaz: Floats) -> Floats:
        return np.asarray(cumhaz + np.log(-np.expm1(-cumhaz)))

    def terms(self, a: Floats, b: Floats, width: Floats) -> Terms:
        log_alive_at_a, log_failed_at_b = special.log_expit(-a), special.log_expit(b)
        failed_at_a, alive_at_b = -np.expm1(log_alive_at_a), -np.expm1(log_failed_at_b)
        barrier = 1 / np.expm1(width)
        return Terms(
            loglik=log_alive_at_a + log_failed_at_b - np.log1p(barrier),
            shift=alive_at_b - failed_at_a,
            upper_slope=alive_at_b + barrier,
            at_lower=failed_at_a * np.exp(log_alive_at_a),
            at_upper=alive_at_b * np.exp(log_failed_at_b),
            across=barrier * (1 + barrier),
        )


LINKS: dict[str, Link] = {"ph": ProportionalHazards(), "po": ProportionalOdds()}
