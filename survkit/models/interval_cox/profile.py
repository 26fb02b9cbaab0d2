"""The profile likelihood of the coefficients: its value, score and curvature at any point."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from survkit.arrays import Floats
from survkit.frame import ModelFrame
from survkit.frame.rows import offset_of
from survkit.models.interval_cox.baseline import TOLERANCE, Baseline, LevelLikelihood, best_baseline
from survkit.models.interval_cox.cells import cells_of
from survkit.models.interval_cox.expansion import expand
from survkit.models.interval_cox.late import LateLikelihood
from survkit.models.interval_cox.links import Link, Terms
from survkit.numerics.groups import group_sums
from survkit.numerics.newton import Point
from survkit.numerics.products import gram
from survkit.numerics.threads import sum_rows
from survkit.numerics.whitening import centring_weights


@dataclass(frozen=True, eq=False)
class Anchor:
    """A point of the profile likelihood, from which the baseline at others can be guessed.

    `drift` is the derivative of the best baseline's rises by each coefficient.
    """

    point: Point
    rises: Floats
    drift: Floats


@dataclass(frozen=True, eq=False)
class Profile:
    """A model's likelihood, with the baseline maximised out.

    Attributes
    ----------
    x, offset : ndarray
        The design and the offset, less their means in the row's stratum.
    centres : ndarray
        Those means: a row for each stratum, with the offset's last.
    """

    likelihood: LevelLikelihood | LateLikelihood
    x: Floats
    offset: Floats
    centres: Floats

    @classmethod
    def of(cls, frame: ModelFrame, link: Link) -> Self:
        """Set up the likelihood of a frame's rows."""
        codes, weights = frame.stratum_codes, frame.weights
        weights = np.ones(frame.n) if weights is None else weights.astype(float)
        columns = np.column_stack([frame.matrix(), np.zeros(frame.n) + offset_of(frame)])
        centres = np.zeros((codes.max() + 1, columns.shape[1]))
        shares = weights * centring_weights(columns[:, :-1])
        for _ in range(2):  # the second pass leaves a constant column no rounding error
            means = group_sums(codes, columns * shares[:, None])
            means /= group_sums(codes, shares)[:, None]
            columns, centres = columns - means[codes], centres + means
        cells = cells_of(frame.response, codes, link.forgets)
        likelihood = (LateLikelihood if cells.truncated else LevelLikelihood)(cells, link, weights)
        return cls(likelihood, np.asfortranarray(columns[:, :-1]), columns[:, -1].copy(), centres)

    def baseline(
        self, beta: Floats, near: Anchor | None, tolerance: float = TOLERANCE
    ) -> Baseline[Any] | None:
        """Return the best baseline at `beta`, or None if it could not be found."""
        likelihood = self.likelihood
        if near is None:
            start = likelihood.first_guess()
        else:
            start = likelihood.next_guess(near.rises, near.drift @ (beta - near.point.theta))
        return best_baseline(likelihood, self.x @ beta + self.offset, start, tolerance)

    def anchor(self, beta: Floats, baseline: Baseline[Any]) -> Anchor:
        """Differentiate the profile likelihood, holding the baseline's support as it is."""
        likelihood = self.likelihood
        if isinstance(likelihood, LateLikelihood):
            found = expand(likelihood, baseline, self.x, np.ones((1, len(baseline.rises))))
            drift, slopes = found.drift, (likelihood.weights @ found.scores, found.information)
        else:
            moves = _level_moves(likelihood, baseline, self.x)
            slopes = _level_slopes(likelihood, baseline.terms, self.x, moves)
            drift = moves - likelihood.cells.runs.previous(moves.T, 0).T
        return Anchor(Point(beta, baseline.loglik, *slopes), baseline.rises, drift)


def _level_slopes(
    likelihood: LevelLikelihood, terms: Terms, x: Floats, moves: Floats
) -> tuple[Floats, Floats]:
    """Return the score and information when the levels make these moves."""
    weights, (lower, upper) = likelihood.weights, likelihood.cells.ends
    padded = np.vstack([moves, np.zeros(x.shape[1])])

    def of_block(rows: slice) -> Floats:
        below, above = padded.take(lower[rows], axis=0), padded.take(upper[rows], axis=0)
        widening, below, above = above - below, below + x[rows], above + x[rows]
        # As a sum of squares this stays accurate where the baseline absorbs nearly all of it.
        parts = (below, terms.at_lower), (above, terms.at_upper), (widening, terms.across)
        information = sum(gram(part, weights[rows] * each[rows]) for part, each in parts)
        slopes = (below, terms.shift), (widening, terms.upper_slope)
        score = sum((weights[rows] * each[rows]).dot(part) for part, each in slopes)
        return np.vstack([score, information])

    sums = sum_rows(of_block, (len(x), 4 * x.shape[1]))
    return sums[0], sums[1:]


def _level_moves(likelihood: LevelLikelihood, baseline: Baseline[Terms], x: Floats) -> Floats:
    """Return the derivative of the best baseline's levels by each coefficient."""
    terms = baseline.terms
    moves = np.zeros((len(baseline.rises), x.shape[1]))
    if not moves.size:
        return moves
    support = likelihood.support(baseline.rises)
    block, solve = np.cumsum(support) - 1, likelihood.curvature(terms, support).solver()
    for j, column in enumerate(x.T):
        cross = likelihood.by_level(terms.at_lower * column, terms.at_upper * column)
        moves[:, j] = -solve(group_sums(block, cross))[block]
    return moves
