"""Multi-state estimates straight from their definitions, one time and one matrix at a time.

They accept complex numbers, so a tiny imaginary step gives their derivatives to full precision.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import expm

import survkit as sk

STATES = ["well", "ill", "dead"]
PAIRS = [(1, 0), (0, 1), (1, 1), (0, 2), (1, 2)]
SURV, WHO = "Surv(start, stop, event)", {"id": "id", "istate": "state"}
TIMES, TAU = [2, 5, 9], 8.5


def slopes(function, at, directions):
    return np.array([function(at + 1e-30j * step).imag * 1e30 for step in directions])


def jackknife(function, weights, units, frequencies=False):
    """Return a function of the rows' weights, above its standard errors."""
    weights = np.asarray(weights, dtype=float)
    members = np.equal.outer(np.unique(units), np.asarray(units))
    sizes = (members * weights).max(axis=1, keepdims=True) if frequencies else 1
    influence = slopes(function, weights, members * weights)
    return np.array([function(weights).real, np.sqrt((influence**2 / sizes).sum(axis=0))])


def summaries(p0, times, matrices, start):
    """Return each state's probabilities at TIMES, then each state's time up to TAU."""
    path = [np.asarray(p0)]
    for matrix in matrices:
        path.append(path[-1] @ matrix)
    widths = np.diff(np.minimum([start, *times, TAU], TAU))
    path = np.array(path)
    return np.append(path[np.searchsorted(times, TIMES, "right")].T, widths @ path)


def reported(curves, label=None):
    """Return survkit's `summaries` of one curve, above their standard errors."""
    table = pd.concat(
        [sk.tidy(curves, times=TIMES).rename(columns={"pstate": "estimate"}), sk.rmst(curves, TAU)]
    )
    table = table if label is None else table[table.strata == label]
    return table[["estimate", "std_error"]].to_numpy().T


def assert_close(found, expected, rtol=1e-6):
    np.testing.assert_allclose(np.asarray(found, dtype=float), expected, rtol, atol=1e-9)


class Rows:
    """The columns of some histories, as arrays."""

    def __init__(self, data):
        self.start, self.stop = data.start.to_numpy(), data.stop.to_numpy()
        self.state, self.to = data.state.cat.codes.to_numpy(), data.event.cat.codes.to_numpy() - 1

    def at_risk(self, time):
        return (self.start < time) & (time <= self.stop)

    def mix(self, weights, time):
        inside = weights * self.at_risk(time)
        return np.array([inside[self.state == k].sum() for k in range(3)]) / inside.sum()


def aalen_johansen(rows, weights, start, p0=None):
    """The start is just before any transitions at that time."""
    times, matrices = np.unique(rows.stop[rows.stop >= start]), []
    for time in times:
        matrix = np.eye(3, dtype=complex)
        for i in np.flatnonzero((rows.stop == time) & (rows.to >= 0)):
            share = weights[i] / weights[rows.at_risk(time) & (rows.state == rows.state[i])].sum()
            matrix[rows.state[i], rows.to[i]] += share
            matrix[rows.state[i], rows.state[i]] -= share
        matrices.append(matrix)
    return summaries(rows.mix(weights, start) if p0 is None else p0, times, matrices, start)


@dataclass
class Cox:
    """A Cox model of PAIRS.

    `design(data, time)` is by transition, row and coefficient, and NaN leaves a row out of a
    transition. `baselines` number the transitions' baseline hazards.
    """

    data: pd.DataFrame
    design: object
    baselines: tuple = (0, 1, 2, 3, 4)
    strata: str | None = None
    offset: str | None = None
    efron: bool = True

    def __post_init__(self):
        rows, self.sets = Rows(self.data), {}
        strata, offset = self._column(self.data, self.strata), self._column(self.data, self.offset)
        origins, ends = np.array(PAIRS).T[..., None]
        for time in np.unique(rows.stop):
            x = self.design(self.data, time)
            at_risk = rows.at_risk(time) & (rows.state == origins) & ~np.isnan(x).any(axis=2)
            moves = (rows.stop == time) & (rows.to == ends)
            for baseline in set(self.baselines):
                members = at_risk & np.equal(self.baselines, baseline)[:, None]
                for stratum in set(strata):
                    k, i = np.nonzero(members & (strata == stratum))
                    if moves[k, i].any():
                        self.sets[time, baseline, stratum] = i, x[k, i], offset[i], moves[k, i]
        self.size = x.shape[2]

    @staticmethod
    def _column(data, name):
        return data[name].to_numpy() if name else np.zeros(len(data))

    def at(self, beta, weights):
        """Return the score, the information, and the baselines' increments and their variances."""
        score, information, increments = 0, 0, []
        for i, x, offset, moves in self.sets.values():
            w, count = weights[i], moves.sum()
            gone = np.arange(count)[:, None] / count * moves * self.efron
            risk, each = w * np.exp(x @ beta + offset) * (1 - gone), w[moves].mean()
            total = risk.sum(axis=1)
            shares = risk / total[:, None]
            means = shares @ x
            score += (w * moves) @ x - each * means.sum(axis=0)
            information += each * (x.T * shares.sum(axis=0) @ x - means.T @ means)
            increments.append([(each / total).sum(), (each / total**2).sum()])
        return score, information, *np.array(increments).T

    def solve(self, weights, beta=None, steps=8):
        beta = np.zeros(self.size) if beta is None else beta
        for _ in range(steps):
            score, information, *_ = self.at(beta, weights)
            beta = beta + np.linalg.solve(information, score)
        return beta

    def predictions(self, beta, increments, new, p0, start):
        """Return the coefficients, the `summaries`, and the cumulative hazards at TAU."""
        stratum, offset = self._column(new, self.strata)[0], self._column(new, self.offset)[0]
        jumps = dict(zip(self.sets, increments, strict=True))
        times = sorted({time for time, *_ in self.sets if time >= start})
        generators, cumhaz = np.zeros((len(times), 3, 3), complex), 0
        for generator, time in zip(generators, times, strict=True):
            baseline = np.array([jumps.get((time, k, stratum), 0) for k in self.baselines])
            hazards = baseline * np.exp(self.design(new, time)[:, 0] @ beta + offset)
            cumhaz += hazards * (time <= TAU)
            for (origin, end), hazard in zip(PAIRS, hazards, strict=True):
                generator[origin, end] += hazard
                generator[origin, origin] -= hazard
        return np.concatenate([beta, summaries(p0, times, expm(generators), start), cumhaz])

    def robust(self, weights, units, *curve):
        """Return the `predictions`, above their jackknife standard errors."""
        best = self.solve(weights)

        def estimate(w):
            beta = self.solve(w, best, 1)
            return self.predictions(beta, self.at(beta, w)[2], *curve)

        return jackknife(estimate, weights, units)

    def delta(self, weights, *curve, covariance=None):
        """Return the `predictions`, above the errors of independent coefficients and increments."""
        beta = self.solve(weights)
        _, information, increments, variances = self.at(beta, weights)
        by_beta = slopes(
            lambda b: self.predictions(b, self.at(b, weights)[2], *curve),
            beta,
            np.linalg.cholesky(np.linalg.inv(information) if covariance is None else covariance).T,
        )
        by_hazard = slopes(
            lambda h: self.predictions(beta, h, *curve), increments, np.diag(np.sqrt(variances))
        )
        errors = np.linalg.norm(np.vstack([by_beta, by_hazard]), axis=0)
        return np.array([self.predictions(beta, increments, *curve).real, errors])


def design(columns, *coefficients):
    """Return a design from `columns(data, time)`, a dict of arrays.

    Each coefficient is a column's name and the positions among PAIRS of its transitions.
    """

    def build(data, time):
        found, x = columns(data, time), np.zeros((len(PAIRS), len(data), len(coefficients)))
        for j, (name, *members) in enumerate(coefficients):
            x[members, :, j] = found[name]
        return x

    return build


def in_each(*names):
    return [(name, k) for k in range(len(PAIRS)) for name in names]
