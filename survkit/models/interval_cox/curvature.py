"""The information about a baseline's levels: a diagonal, plus a link for each bounded interval."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, cg

from survkit.arrays import Bools, Floats, Ints
from survkit.nonparametric.turnbull.quadratic import Curvature
from survkit.nonparametric.turnbull.spans import Spans
from survkit.numerics.segments import Segments
from survkit.numerics.whitening import orthonormal_basis

# A band is factorised whole if its size times its width squared is below this.
MOST_BAND_WORK = 1e8
_PRECONDITIONER_WIDTH = 8
_MOST_DENSE = 200


class LevelCurvature(Curvature):
    """The quadratic form sum(own u^2) + sum(weights (u[stop] - u[start])^2) in the levels u.

    `times` and `solve` act on rises, the differences of the levels within a run, as Turnbull's
    search expects. They work through the levels, in which the matrix is a band.
    """

    def __init__(self, own: Floats, links: Spans, weights: Floats, starts: Bools) -> None:
        self.own, self.starts = own, starts
        self.spans, self.weights = links.merged(weights)
        self.runs = Segments(np.append(np.flatnonzero(starts), len(starts)))
        self.diagonal = np.ones(len(own))  # the search uses it only to scale a floor, here 0

    def times(self, vector: Floats) -> Floats:
        return self.runs.cumsum(self._times_levels(self.runs.cumsum(vector)), reverse=True)

    def solve(self, free: Bools, target: Floats) -> Floats:
        face, by_rise = self._joined(free), target[free]
        later = np.append(np.where(face.starts, 0, by_rise)[1:], 0)
        levels = face.solver()(by_rise - later)
        return levels - face.runs.previous(levels, 0)

    def solver(self) -> Callable[[Floats], Floats]:
        """Return a function that solves the equations in the levels."""
        size, length = len(self.own), self.spans.stop - self.spans.start
        width = int(length.max(initial=0))
        whole = size * width**2 <= MOST_BAND_WORK or width <= _PRECONDITIONER_WIDTH
        factor, failed = lapack.dpbtrf(
            self._band(length, width if whole else _PRECONDITIONER_WIDTH), lower=1, overwrite_ab=1
        )

        def by_band(target: Floats) -> Floats:
            solution: Floats = lapack.dpbtrs(factor, target, lower=1)[0]
            return solution * np.nan if failed else solution

        if whole or failed:
            return by_band
        matrix, inverse = (
            LinearOperator((size, size), f, dtype=float) for f in (self._times_levels, by_band)
        )
        # A rough solution still points uphill, and the caller checks the final answer.
        return lambda target: cg(matrix, target, rtol=1e-8, maxiter=1000, M=inverse)[0]

    def _band(self, length: Ints, width: int) -> Floats:
        """Return the lower band. Links that are longer than it count on the diagonal alone."""
        size, links, inside = len(self.own), self.spans, length <= width
        places = links.start[inside] * (width + 1) + length[inside]
        band = np.bincount(places, -self.weights[inside], size * (width + 1)).astype(float)
        band = band.reshape(size, width + 1)
        touching = sum(np.bincount(end, self.weights, size) for end in (links.start, links.stop))
        band[:, 0] = (self.own + touching) * (1 + 1e-15)
        return band.T

    def stiffened(self, share: float, ridge: Floats) -> "LevelCurvature":
        """Take away a share of any negative `own`, and add a ridge to each rise."""
        own = self.own + share * np.maximum(-self.own, 0) + ridge * self.starts
        later, spans = np.flatnonzero(~self.starts), self.spans
        links = Spans(np.append(spans.start, later - 1), np.append(spans.stop, later), spans.size)
        return LevelCurvature(own, links, np.append(self.weights, ridge[later]), self.starts)

    def definite(self) -> Curvature | None:
        """Return the form in which to solve, or None if it is seen not to be positive definite."""
        dense = self._in_rises()
        return self if dense is None else None if lapack.dpotrf(dense.matrix)[1] else dense

    def absorb(self, cross: Floats) -> tuple[Floats, Floats]:
        """Return the rises' best answer to each line of `cross`, and the information it absorbs.

        Under delayed entry some moves can cost nothing. Those are not made.
        """
        if (dense := self._in_rises()) and dense.matrix is not None:
            root = orthonormal_basis(dense.matrix, 1e-6 * np.sqrt(abs(dense.diagonal)))[0]
            half = cross @ root
            return -half @ root.T, half @ half.T
        # A set of levels that no link ties to the others shifts freely, unless `own` holds it.
        sets, free = self.spans.linked_sets()[:-1], np.ones(len(self.own), dtype=bool)
        free[np.unique(sets, return_index=True)[1][np.bincount(sets, self.own > 0) == 0]] = False
        moves = np.zeros(cross.shape)
        moves[:, free] = [-self.solve(free, each) for each in cross]
        # In this form, an error in the moves has only a second-order effect.
        mixed, spent = cross @ moves.T, moves @ np.array([self.times(each) for each in moves]).T
        return moves, -(mixed + mixed.T + spent)

    def _in_rises(self) -> Curvature | None:
        """Return a small matrix whole, which stays accurate when rises differ vastly in size."""
        if not 0 < (size := len(self.own)) <= _MOST_DENSE:
            return None
        start = np.append(self.runs.first[self.runs.codes], self.spans.start + 1)
        stop = np.append(np.arange(size), self.spans.stop) + 1
        return Curvature(Spans(start, stop, size), np.append(self.own, self.weights))

    def _times_levels(self, levels: Floats) -> Floats:
        size, links = len(self.own), self.spans
        tension = self.weights * (levels[links.stop] - levels[links.start])
        pulled = np.bincount(links.stop, tension, size) - np.bincount(links.start, tension, size)
        return np.asarray(self.own * levels + pulled)

    def _joined(self, free: Bools) -> "LevelCurvature":
        """Tie each level that is not free to the one before it."""
        if free.all():
            return self
        return on_face(self.own, self.spans, self.weights, self.starts, free)


def _blocks(starts: Bools, rising: Bools) -> Ints:
    """Number the levels that differ. Those before a run's first rise get one past the last."""
    count = np.cumsum(rising)
    if rising[starts].all():
        return count - 1
    in_earlier_runs = np.maximum.accumulate((count - rising) * starts)
    return np.where(count > in_earlier_runs, count - 1, count[-1:])


def on_face(
    own: Floats, links: Spans, weights: Floats, starts: Bools, rising: Bools
) -> LevelCurvature:
    """Return the curvature when only the `rising` levels differ from those before them."""
    block, size = _blocks(starts, rising), int(rising.sum())
    joined = Spans(block[links.start], block[links.stop], size)
    own, apart = np.bincount(block, own, size + 1).astype(float), joined.start < joined.stop
    if not rising[starts].all():  # a link from a level that is held at 0 has one end that moves
        own += np.bincount(joined.stop, weights * (joined.start == size), size + 1)
        starts = starts | (np.roll(block, 1) == size)
    return LevelCurvature(own[:-1], joined.take(apart), weights[apart], starts[rising])
