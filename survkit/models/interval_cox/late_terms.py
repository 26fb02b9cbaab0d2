"""The two models' likelihoods given survival to entry, in the baseline hazard or odds.

A row sees three totals of the baseline's jumps: up to its entry, from there to the left end of its
interval, and over that interval. Under proportional hazards its log likelihood is concave in them.
"""

from dataclasses import dataclass

import numpy as np

from survkit.arrays import Floats

# An event is certain to the last digit after this much hazard; the cap keeps 0 * inf away.
CERTAIN = 200.0


@dataclass(frozen=True)
class LateTerms:
    """Each row's log likelihood with its derivatives.

    Attributes
    ----------
    loglik : array of float
    shift, bearing : array of float
        The slope in the linear predictor, and the rough size of the information about it.
    slopes : array of float
        The slopes in the three totals, one to a line.
    own, across : array of float
        The information is a sum of squares: of the totals' three running sums with the weights
        `own`, which can be negative, and of the last total with the weight `across`.
    """

    loglik: Floats
    shift: Floats
    bearing: Floats
    slopes: Floats
    own: Floats
    across: Floats

    def information_times(self, change: Floats) -> Floats:
        """Multiply a change in each row's three totals by the row's information."""
        product = (self.own * change.cumsum(axis=0))[::-1].cumsum(axis=0)[::-1]
        product[2] += self.across * change[2]
        return np.asarray(product)


def hazards_terms(totals: Floats, risk: Floats, observed: float) -> LateTerms:
    """Return the terms of proportional hazards, whose information is a square as it stands."""
    before, within = risk * totals[1], np.minimum(risk * totals[2], CERTAIN)
    odds = (within < CERTAIN) / np.expm1(within)
    pull = risk * odds
    return LateTerms(
        loglik=-np.log1p(odds) - before,
        shift=within * odds - before,
        bearing=before + within * odds * abs(within * (1 + odds) - 1),
        slopes=np.array([np.zeros(len(risk)), -risk, pull]),
        own=np.zeros(totals.shape),
        across=pull * (risk + pull),
    )


def odds_terms(totals: Floats, risk: Floats, observed: float) -> LateTerms:
    """Return the terms of proportional odds, with this share of the observed information.

    The rest has the same mean but is never negative: an event of conditional chance p adds 1 - p
    times the squared change in logit p.
    """
    reached = totals.cumsum(axis=0)
    # At entry and at each end: the hazard per unit of the baseline's odds, and the survival.
    rate = 1 / (1 / risk + reached)
    alive = rate / risk
    odds, inverse = 1 / (rate[1] * totals[2]), 1 / totals[2]
    own = rate**2 * [[observed], [-observed], [-observed]]
    own[:2] *= totals[1] > 0  # these would cancel, and take other rows' digits with them
    if observed < 1:
        own[1:] += (1 - observed) * inverse * np.array([rate[1], -inverse / (1 + odds)])
    return LateTerms(
        loglik=-np.log1p(odds) - np.log1p(rate[0] * totals[1]),
        shift=alive[2] - alive[1] * rate[0] * totals[1],
        bearing=(alive * (1 - alive)).sum(axis=0),
        slopes=np.array(
            [rate[0] * rate[1] * totals[1] - rate[2], -rate[1] - rate[2], rate[2] * odds]
        ),
        own=own,
        across=inverse**2,
    )
