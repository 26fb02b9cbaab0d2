"""The rows of an elastic net as plain arrays, which are cheap to split and to send to a worker."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from survkit.arrays import Bools, Floats, Ints
from survkit.frame import ModelFrame, Response
from survkit.frame.rows import offset_of
from survkit.models.cox.events import Events
from survkit.models.cox.likelihood import PartialLikelihood
from survkit.numerics.groups import column_means, group_sums
from survkit.risk_sets.timeline import rank, risk_sets

# A spread under this share of a column's size is rounding error.
_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class Sample:
    """A design with its response. Sampling weights are scaled to a mean of 1."""

    x: Floats
    names: tuple[str, ...]
    response: Response
    strata: Ints
    weights: Floats | None
    offset: Floats
    efron: bool

    @classmethod
    def of(cls, frame: ModelFrame, ties: str) -> Self:
        """Take the fitted rows."""
        weights = None if frame.weights is None else frame.weights / frame.sampling.scale
        design = frame.matrix(), frame.designs["main"].names
        offset = np.zeros(frame.n) + offset_of(frame)
        return cls(*design, frame.response, frame.stratum_codes, weights, offset, ties == "efron")

    def take(self, rows: Ints) -> Self:
        """Keep these rows."""
        return replace(
            self,
            x=self.x.T.take(rows, axis=1).T,
            response=self.response.take(rows),
            strata=rank(self.strata[rows])[1],
            weights=None if self.weights is None else self.weights[rows],
            offset=self.offset[rows],
        )

    @property
    def size(self) -> float:
        """The sum of the weights."""
        return float(len(self.x) if self.weights is None else self.weights.sum())

    @cached_property
    def events(self) -> Events:
        """The risk sets at the event times."""
        every = risk_sets(self.response.time, self.response.entry, self.strata)
        return Events.among(every, self.response.event, self.weights, self.efron)

    def centred(self, values: Floats) -> Floats:
        """Take each stratum's mean from a vector or from columns. No likelihood is changed."""
        if not self.strata.any():
            return np.asarray(values - values.mean(axis=0))
        means = (group_sums(self.strata, values).T / np.bincount(self.strata)).T
        return np.asarray(values - means[self.strata])

    def standardised(self) -> tuple[Floats, Floats, Bools]:
        """Return the columns at a weighted variance of 1, their scales, and which of them vary.

        A column that is constant within every stratum becomes 0.
        """
        z = self.x - (means := column_means(self.x, self.weights))
        scale = np.sqrt(column_means(np.square(z), self.weights))
        z = self.centred(z)
        varies = np.maximum(z.max(axis=0), -z.min(axis=0)) > _ROUNDING * (abs(means) + scale)
        scale[~varies] = 1
        z *= varies / scale
        return z, scale, varies

    def likelihood(self, offset: Floats, columns: Floats | None = None) -> PartialLikelihood:
        """Return the partial likelihood of some columns, or of an offset alone."""
        with_ones = np.ones((len(offset), 1 if columns is None else columns.shape[1] + 1))
        if columns is not None:
            with_ones[:, :-1] = columns
        return PartialLikelihood(self.events, with_ones, offset)

    def logliks(self, path: Floats) -> Floats:
        """Return the log partial likelihood at each row of coefficients."""
        used, bare, found = path.any(axis=0), self.likelihood(self.offset), []
        x = self.x if used.all() else self.x[:, used]
        for block in np.array_split(path[:, used], len(path) // 32 + 1):
            for eta in block @ x.T:
                eta = self.centred(eta + self.offset)
                found.append(replace(bare, offset=eta).state(np.empty(0)).loglik)
        return np.array(found)
