"""Linear recurrences through a long sequence of small matrices, with no loop over the sequence.

Neighbouring matrices are multiplied in pairs, and those products in pairs again. A recurrence
through the pairs is half as long, so it takes work in proportion to its length. Nothing is ever
inverted, which keeps this accurate for singular matrices and for products that decay.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from survkit.arrays import Floats, Ints
from survkit.numerics.segments import Segments

Action = Callable[[Floats, Floats], Floats]


def times(vectors: Floats, matrices: Floats) -> Floats:
    """Multiply row vectors by matrices, position by position along the last axis."""
    return np.asarray(np.einsum("...il,ijl->...jl", vectors, matrices))


def _on_both_sides(squares: Floats, matrices: Floats) -> Floats:
    return np.asarray(np.einsum("ijl,ikl->jkl", matrices, times(squares, matrices)))


@dataclass(frozen=True, eq=False)
class Chain:
    """Square `matrices` M[t] along the last axis. The first of each run is 0, which cuts it off."""

    matrices: Floats

    @classmethod
    def of_runs(cls, matrices: Floats, runs: Segments) -> "Chain":
        """Start again in each run. This overwrites the first matrix of each."""
        matrices[..., runs.first] = 0
        return cls(matrices)

    def carry(self, inflows: Floats) -> Floats:
        """Return the row vectors x[t] = x[t - 1] M[t] + inflows[t]. Leading axes are kept."""
        return self._solve(inflows, times)

    def carry_squares(self, inflows: Floats) -> Floats:
        """Return the matrices V[t] = M[t]' V[t - 1] M[t] + inflows[t]."""
        return self._solve(inflows, _on_both_sides)

    def carry_back(self, inflows: Floats) -> Floats:
        """Return the column vectors y[t] = M[t + 1] y[t + 1] + inflows[t]."""
        backwards = np.roll(self.matrices, -1, axis=-1).swapaxes(0, 1)[..., ::-1]
        return Chain(backwards).carry(inflows[..., ::-1])[..., ::-1]

    def between(self, start: Ints, stop: Ints) -> Floats:
        """Return the product of the matrices after each `start`, up to its `stop`."""
        low, high = start + 1, stop + 1
        left, right = np.tile(np.eye(len(self.matrices))[..., None], (2, 1, 1, len(start)))
        chain: Chain = self
        while (open_ := low < high).any():
            odd = np.flatnonzero(open_ & (low & 1 == 1))
            left[..., odd] = times(left.take(odd, axis=-1), chain.matrices.take(low[odd], axis=-1))
            low[odd] += 1
            odd = np.flatnonzero((low < high) & (high & 1 == 1))
            high[odd] -= 1
            right[..., odd] = times(chain.matrices.take(high[odd], -1), right.take(odd, axis=-1))
            low, high, chain = low >> 1, high >> 1, chain._pairs
        return times(left, right)

    @cached_property
    def _pairs(self) -> "Chain":
        return Chain(times(self._even[..., : self._odd.shape[-1]], self._odd))

    @cached_property
    def _even(self) -> Floats:
        return np.ascontiguousarray(self.matrices[..., ::2])

    @cached_property
    def _odd(self) -> Floats:
        return np.ascontiguousarray(self.matrices[..., 1::2])

    def _solve(self, inflows: Floats, act: Action) -> Floats:
        values, count = np.array(inflows, dtype=float), inflows.shape[-1]
        if count > 1:
            of_pairs = act(inflows[..., : count - 1 : 2], self._odd) + inflows[..., 1::2]
            values[..., 1::2] = odd = self._pairs._solve(of_pairs, act)
            values[..., 2::2] += act(odd[..., : (count - 1) // 2], self._even[..., 1:])
        return values
