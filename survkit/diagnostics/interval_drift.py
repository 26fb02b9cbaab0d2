"""How the coefficients of `intervalcox` drift with time, by efficient scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survkit.arrays import Floats, Ints
from survkit.diagnostics.drift import Drift, require_finite, require_trend
from survkit.formula.functions.rms import curvature_terms
from survkit.models.interval_cox.baseline import Baseline
from survkit.models.interval_cox.expansion import expand
from survkit.models.interval_cox.fitted import IntervalCoxFit
from survkit.models.interval_cox.late import LateLikelihood
from survkit.models.interval_cox.late_terms import LateTerms
from survkit.models.interval_cox.profile import Profile
from survkit.models.interval_cox.uncertainty import subject_sums
from survkit.nonparametric.turnbull.estimate import fit_hazards
from survkit.numerics.whitening import orthonormal_basis

_KNOTS = np.array([0.05, 0.35, 0.65, 0.95])
# Bends are shrunk as if they had this standard deviation, per standard deviation of a covariate.
_BEND = 0.15
_MANY_EXACT = 0.2
_MOST_POINTS = 200


@dataclass(frozen=True, eq=False)
class IntervalDrift(Drift):
    """The likelihood about a fit, whose baseline's jumps each have a time and its transform `g`."""

    fit: IntervalCoxFit
    likelihood: LateLikelihood
    baseline: Baseline[LateTerms]
    design: Floats
    times: Floats
    g: Floats
    sandwich: bool
    scale: float

    @classmethod
    def of(
        cls, fit: IntervalCoxFit, transform: Any, sandwich: bool, scale: float
    ) -> "IntervalDrift":
        """Restate the fit in its jumps, and place each at the middle of its interval."""
        profile = Profile.of(fit.frame, fit.link)
        own, cells = profile.likelihood, profile.likelihood.cells
        # Exact times need the observed information. With coarse ones, it is too noisy to use.
        response, count = fit.response, fit.frame.sampling.count
        exact = count(response.left == response.right) / max(count(response.event), 1)
        observed = min(exact / _MANY_EXACT, 1) ** 0.25
        likelihood, rises = (
            LateLikelihood(cells, own.link, own.weights, observed),
            fit.maximum.rises,
        )
        jumps = rises if cells.truncated else likelihood.rises_of(own.levels(rises))
        baseline = likelihood.at(jumps, profile.x @ fit.effects + profile.offset)
        left = np.maximum(cells.left, fit.baseline.jumps.origin)
        times, g = ((left + cells.right) / 2)[cells.finite], np.zeros(len(jumps))
        require_trend(times[jumps > 0])
        g[jumps > 0] = _transformed(fit, transform, times[jumps > 0])
        require_trend(g[jumps > 0])
        return cls(fit, likelihood, baseline, profile.x, times, g, sandwich, scale)

    def trend(self) -> tuple[Floats, Floats, Floats]:
        """Return the scores for x g(t), their variance, and its size before any adjustment."""
        found = expand(self.likelihood, self.baseline, self.design, self._shapes(self.g[None]))
        count, axes = self.design.shape[1], self.fit.maximum.axes
        root = axes @ orthonormal_basis(axes.T @ found.information[:count, :count] @ axes)[0]
        contrast = np.vstack([-root @ root.T @ found.information[:count, count:], np.eye(count)])
        scores = found.scores @ contrast
        variance = self._variance(scores, contrast.T @ found.information @ contrast)
        own = (self.design.T * self.likelihood.weights * self.baseline.terms.bearing) @ self.design
        return self.likelihood.weights @ scores, variance, own * self.scale

    @cached_property
    def _order(self) -> Ints:
        """The jumps that have mass, in order of time."""
        held = np.flatnonzero(self.baseline.rises > 0)
        return held[np.argsort(self.times[held], kind="stable")]

    @property
    def time(self) -> Floats:
        return self.times[self._order]

    @property
    def x(self) -> Floats:
        return self.g[self._order]

    @property
    def y(self) -> pd.DataFrame:
        basis, steps, _ = self._spline
        values = self.fit.effects + basis @ steps
        table = pd.DataFrame(values, pd.Index(self.time, name="time"), self.fit.coef.index)
        return table.loc[:, self.fit._finite]

    def smooth(self, name: str) -> tuple[Floats, Floats, Floats]:
        (basis, steps, covariance), k = self._spline, self.fit.names.index(name)
        # Of the jumps that share a place, the last has the whole of their cumulative effect.
        shown = len(basis) - 1 - np.unique(self.x[::-1], return_index=True)[1]
        shown = shown[np.unique(np.linspace(0, len(shown) - 1, _MOST_POINTS).astype(int))]
        variance = ((basis[shown] @ covariance[:, k, :, k]) * basis[shown]).sum(axis=1)
        return self.x[shown], self.fit.effects[k] + basis[shown] @ steps[:, k], np.sqrt(variance)

    @cached_property
    def _spline(self) -> tuple[Floats, Floats, Floats]:
        """Take one Newton step towards natural splines in g for all the coefficients.

        Return the basis at each jump, and the steps in its coefficients with their covariance.
        """
        order, x = self._order, self.design
        by_g = order[np.argsort(self.g[order])]
        passed = self._events[by_g].cumsum()
        knots = np.unique(self.g[by_g][np.searchsorted(passed, _KNOTS * passed[-1])])
        bends = [curvature_terms(knots, self.g).T] if len(knots) > 2 else []
        shapes = self._shapes(np.vstack([self.g, *bends]))
        found = expand(self.likelihood, self.baseline, x, shapes)
        axes = np.kron(np.eye(len(shapes)), self.fit.maximum.axes)
        spread = np.atleast_2d(np.cov(x.T, aweights=self.likelihood.weights, ddof=0))
        ridge = np.kron(np.diag(np.arange(len(shapes)) > 1), spread) * self.scale / _BEND**2
        root = axes @ orthonormal_basis(axes.T @ (found.information + ridge) @ axes)[0]
        influence = found.scores @ root @ root.T
        basis = shapes.T[order]
        if not self.fit.link.forgets:  # an odds ratio at t averages those of the jumps until t
            mass = self._pooled_odds[order, None]
            basis = (basis * mass).cumsum(axis=0) / mass.cumsum(axis=0)
        size = len(shapes), x.shape[1]
        steps = (self.likelihood.weights @ influence).reshape(size)
        inverse = root @ root.T
        covariance = self._variance(influence, inverse @ found.information @ inverse)
        covariance += inverse @ ridge @ inverse * self.scale  # allows for the shrinkage
        return basis, steps, covariance.reshape(size * 2)

    @cached_property
    def _events(self) -> Floats:
        """About how many events each jump holds."""
        return self.baseline.rises * self.likelihood.spread(self.baseline.terms.slopes.clip(0))

    @property
    def _pooled_odds(self) -> Floats:
        """The jumps, with each stratum's weighted by its events."""
        runs = self.likelihood.cells.runs
        return self.baseline.rises * runs.sums(self._events)[runs.codes]

    def _shapes(self, functions: Floats) -> Floats:
        """Make functions of time orthonormal over the events, and put a constant first."""
        shares = self._events / self._events.sum()
        centred = functions - (functions @ shares)[:, None]
        basis, _ = orthonormal_basis((centred * shares) @ centred.T)
        return np.vstack([np.ones(len(shares)), basis.T @ centred])

    def _variance(self, by_row: Floats, model_based: Floats) -> Floats:
        """Return the variance of a weighted sum of the rows' efficient scores."""
        sampling, likelihood = self.fit.frame.sampling, self.likelihood
        exact = not (self.fit.censoring["left"] or self.fit.censoring["interval"])
        if exact and likelihood.link.forgets and not self.sandwich:  # as for `coxph`
            return model_based * self.scale
        sums = sampling.unit_sums(by_row) if self.sandwich else subject_sums(sampling, by_row)
        if likelihood.observed == 1:
            return np.asarray(sums.T @ sums)
        # Like residuals, the scores lose a degree of freedom to each jump that is fitted to them.
        cells, count = likelihood.cells, sampling.count()
        fitted = np.count_nonzero((cells.left < cells.right)[cells.finite][self._order])
        return np.asarray(sums.T @ sums * count / max(count - fitted - self.fit.df, 1))


def _transformed(
    fit: IntervalCoxFit, transform: str | Callable[[Floats], Any], times: Floats
) -> Floats:
    """Return g at the jumps' times. As for `coxph`, "km" and "rank" pool the strata."""
    response, counts = fit.response, fit.frame.sampling.frequencies
    if callable(transform):
        distinct, place = np.unique(times, return_inverse=True)
        return np.asarray(require_finite(transform(distinct.copy()), distinct)[place])
    if transform == "km":
        _, right, hazard = fit_hazards(
            response.left, response.right, response.entry, counts
        ).steps()
        # The jumps that nobody survives would leave the rest of the scale flat.
        spent = np.append(0, np.where(hazard < np.inf, hazard, 0).cumsum())
        return np.asarray(-np.expm1(-spent[np.searchsorted(right, times)]))
    if transform == "rank":
        start = fit.baseline.jumps.origin if response.entry is None else response.entry
        left = np.maximum(response.left, start)
        own = np.where(response.event, (left + response.right) / 2, left)
        distinct, place = np.unique(own, return_inverse=True)
        sizes = np.bincount(place, counts)
        return np.asarray(np.interp(times, distinct, sizes.cumsum() - (sizes - 1) / 2))
    return require_finite(np.log(times) if transform == "log" else times, times)
