"""Profile scores and information for effects that may change with time.

A direction multiplies each row's jumps in the baseline hazard, or odds, by exp(theta x g), where x
is a column of the design and g has a value for each jump. A constant g gives x's own coefficient.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from survkit.arrays import Floats
from survkit.models.interval_cox.baseline import Baseline
from survkit.models.interval_cox.late import LateLikelihood
from survkit.models.interval_cox.late_terms import LateTerms


@dataclass(frozen=True, eq=False)
class Expansion:
    """The profile likelihood's derivatives: for each g in turn, by each column.

    Attributes
    ----------
    scores : ndarray
        Each row's unweighted efficient score, which allows for the move in the baseline.
    information : ndarray
    drift : ndarray
        The derivatives of the best baseline's jumps.
    """

    scores: Floats
    information: Floats
    drift: Floats


def expand(
    likelihood: LateLikelihood, baseline: Baseline[LateTerms], x: Floats, shapes: Floats
) -> Expansion:
    """Differentiate at the best baseline, holding its support. Each line of `shapes` is a g."""
    terms, jumps, count = baseline.terms, baseline.rises, len(shapes) * x.shape[1]
    changes = [likelihood.totals(g * jumps) for g in shapes]
    forces = [terms.information_times(change) for change in changes]
    bending = likelihood.observed * terms.slopes
    direct = np.empty((len(shapes), x.shape[1]) * 2)
    for a, b in combinations_with_replacement(range(len(shapes)), 2):
        bend = bending * likelihood.totals(shapes[a] * shapes[b] * jumps)
        by_row = likelihood.weights * (forces[a] * changes[b] - bend).sum(axis=0)
        direct[a, :, b] = direct[b, :, a] = (x.T * by_row) @ x
    cross = np.empty((len(shapes), x.shape[1], len(jumps)))
    for j, column in enumerate(x.T):
        cross[:, j] = [likelihood.spread(force * column) for force in forces]
        cross[:, j] -= shapes * likelihood.spread(bending * column)
    drift, absorbed = np.zeros((count, len(jumps))), np.zeros((count, count))
    if (support := likelihood.support(jumps)).any() and count:
        curvature = likelihood.curvature(terms, support)
        drift[:, support], absorbed = curvature.absorb(cross.reshape(count, -1)[:, support])
    scores = np.vstack([x.T * (terms.slopes * change).sum(axis=0) for change in changes])
    for score, moves in zip(scores, drift, strict=True):
        score += (terms.slopes * likelihood.totals(moves)).sum(axis=0)
    return Expansion(scores.T, direct.reshape(count, count) - absorbed, drift.T)
