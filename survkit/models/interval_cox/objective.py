"""The profile likelihood as an objective for the estimation driver."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from survkit.arrays import Floats
from survkit.errors import SurvkitError
from survkit.estimation.divergence import range_minima, risk_set_ordering
from survkit.estimation.driver import estimate
from survkit.estimation.objective import Objective, Ordering
from survkit.models.interval_cox.profile import Anchor, Profile
from survkit.numerics.newton import PLATEAU, Chart, DampedSteps, Optimum, Point, maximise
from survkit.numerics.whitening import Whitening, orthonormal_basis, wild_values

# A linear predictor at which a censored row's outcome is certain.
_CERTAIN = 100.0
_RUNAWAY = 40.0
# Searches for a rival peak start where the predictors have this spread.
_FAR, _MOST_AXES, _FEW_ROWS = 3.0, 4, 200


@dataclass(frozen=True, eq=False)
class Maximum:
    """What the search found, beyond the coefficients.

    Attributes
    ----------
    rises : ndarray
        The baseline, for rows at their strata's centres.
    axes : ndarray
        Columns that span the changes in the coefficients which the data bound.
    loglik_at_zero : float
    """

    rises: Floats
    axes: Floats
    loglik_at_zero: float


class ProfileObjective(Objective):
    """The profile likelihood in working coefficients. Each baseline starts from the best so far."""

    def __init__(self, profile: Profile, names: tuple[str, ...]) -> None:
        self.names, self.size = names, profile.likelihood.size
        self.original = profile
        self.null, self.whitening = _null_model(profile)
        basis, point = self.whitening.basis, self.null.point
        # Sums of nearly collinear columns would lose the digits that show a level likelihood.
        self.profile = replace(profile, x=np.asfortranarray(profile.x @ basis))
        slopes = point.score @ basis, basis.T @ point.information @ basis
        origin = Point(np.zeros(basis.shape[1]), point.loglik, *slopes)
        self.best = Anchor(origin, self.null.rises, self.null.drift @ basis)

    @property
    def chart(self) -> Chart:  # type: ignore[override]
        return DampedSteps(self.profile.likelihood.weights, self.max_predictor_change, self.size)

    def __call__(self, theta: Floats) -> Point:
        baseline = self.profile.baseline(theta, self.best)
        if baseline is None:
            return Point(theta, -np.inf, 0 * theta, np.eye(len(theta)))
        anchor = self.profile.anchor(theta, baseline)
        if anchor.point.finite and anchor.point.loglik >= self.best.point.loglik:
            self.best = anchor
        return anchor.point

    def maximise(self, start: Point | None, iter_max: int) -> Optimum:
        found = self._climb(start or self.origin(), iter_max)
        if start or not (self.has_rival_peaks and found.converged and iter_max):
            return found
        theta = found.point.theta
        axes = np.eye(len(theta))[:_MOST_AXES]
        for direction in [theta, *axes, *-axes] if theta.any() else []:
            best, far = self.best, _FAR * direction / np.std(self.profile.x @ direction)
            self.best = replace(best, point=replace(best.point, loglik=-np.inf))
            other = self._climb(first, iter_max) if (first := self(far)).finite else found
            if other.point.loglik > found.point.loglik + 1e3 * PLATEAU * self.size:
                found = other
            else:
                self.best = best
        return found

    @property
    def has_rival_peaks(self) -> bool:
        """Under delayed entry, few rows can suit both mild odds ratios and extreme ones."""
        likelihood = self.original.likelihood
        few = len(likelihood.weights) <= _FEW_ROWS
        return few and likelihood.cells.truncated and not likelihood.link.forgets

    def _climb(self, start: Point, iter_max: int) -> Optimum:
        give_up = self._runs_away if self.profile.likelihood.cells.truncated else None
        return maximise(
            self, start, size=self.size, iter_max=iter_max, chart=self.chart, give_up=give_up
        )

    def _runs_away(self, point: Point) -> bool:
        """Tell whether the rows' risks are so far apart that jumps cannot follow them farther."""
        return bool(np.quantile(abs(self.profile.x @ point.theta), 0.75) > _RUNAWAY)

    def origin(self) -> Point:
        return self.best.point

    def max_predictor_change(self, direction: Floats) -> float:
        return float(abs(self.profile.x @ direction).max())

    def past_wild_values(self, optimum: Optimum, iter_max: int) -> Optimum:
        """Fit the limit in which the wild rows that the search drove far have certain outcomes."""
        x, eta = self.original.x, self.profile.x @ optimum.point.theta
        wild = wild_values(x).any(axis=1) & (abs(eta) > 2)
        if not wild.any():
            return optimum
        offset = self.original.offset + wild * np.sign(eta) * _CERTAIN
        pinned = replace(self.original, x=x * ~wild[:, None], offset=offset)
        try:
            limit = ProfileObjective(pinned, self.names)
        except SurvkitError:
            return optimum
        origin, found = limit.best, limit.maximise(None, iter_max)
        theta, basis, tame = found.point.theta, limit.whitening.basis, limit.profile
        if basis.shape[1] < self.whitening.basis.shape[1]:
            return optimum
        # Rows that are certain give the same likelihood when they are moved farther still.
        eta, bounds = x[wild] @ (basis @ theta), _CERTAIN * np.linspace(1.2, 1.5, wild.sum())
        offset = self.original.offset.copy()
        offset[wild] += eta.clip(-bounds, bounds)
        # Under separation, other rows can go farther still. At 0, they cannot hide a wrong sign.
        for point, near in ((found.point, limit.best), (origin.point, origin)):
            true = replace(tame, offset=offset).baseline(point.theta, near)
            if true is None or abs(true.loglik - point.loglik) > PLATEAU * self.size:
                return optimum
        certain = x[wild] * np.sign(eta)[:, None]
        vars(self).update(vars(limit), null=self.null, original=self.original, certain=certain)
        return found

    def ordering(self) -> Ordering | None:
        cells = self.original.likelihood.cells
        # A row has had the event by its last cell, and is known to outlive those before its first.
        start, stop, first = cells.events.start, cells.events.stop, cells.survived.start
        rows = np.arange(len(start))
        if not cells.truncated:
            return risk_set_ordering(self.original.x, rows, stop - 1, first, start - 1)
        if not self.original.likelihood.link.forgets:  # odds can level off with no such order
            return None
        # Under delayed entry the last cell need not have the fewest rivals. The search has put
        # each event where it has.
        jumps = np.full(len(cells.left), np.inf)
        jumps[cells.finite] = self.best.rises
        by_size = np.argsort(-jumps, kind="stable")
        slots = by_size[range_minima(np.argsort(by_size), start, stop - 1, 0)]
        return risk_set_ordering(self.original.x, rows, slots, first, start - 1)


def solve(
    profile: Profile, names: tuple[str, ...], init: Any, iter_max: int | None
) -> tuple[dict[str, Any], Maximum]:
    """Maximise the likelihood. The fit's fields come without the covariance, which is costly."""
    objective = ProfileObjective(profile, names)
    solution = estimate(objective, init, iter_max)
    final = objective.profile.baseline(solution.optimum.point.theta, objective.best)
    if final is None:
        raise _no_baseline()
    axes, flat = objective.whitening.basis, solution.flat
    if solution.infinite.any() and flat.size:
        axes = axes @ np.linalg.svd(flat)[0][:, flat.shape[1] :]
    found = {k: v for k, v in solution.fields().items() if not k.startswith("covariance")}
    return found | {"loglik": final.loglik}, Maximum(final.rises, axes, objective.null.point.loglik)


def _null_model(profile: Profile) -> tuple[Anchor, Whitening]:
    """Fit the baseline alone. A column is aliased if earlier ones and the baseline absorb it."""
    zero, likelihood = np.zeros(profile.x.shape[1]), profile.likelihood
    baseline = profile.baseline(zero, None)
    if baseline is None:
        raise _no_baseline()
    null, terms = profile.anchor(zero, baseline), baseline.terms
    information = null.point.information / likelihood.size
    if likelihood.cells.truncated:
        information = _absolute(information)
    raw = (likelihood.weights * terms.bearing) @ profile.x**2 / likelihood.size
    rounding = 1e-13 * abs(profile.centres[:, :-1]).max(axis=0)
    # Rows that say nothing still have a curvature of about 1e-80.
    nothing = 1e-20 * abs(profile.x).max(axis=0)
    basis, kept = orthonormal_basis(information, np.sqrt(1e-12 * raw) + rounding + nothing)
    return null, Whitening(basis, kept, np.sqrt(np.diag(information)))


def _absolute(information: Floats) -> Floats:
    """Turn over any direction in which the likelihood is convex, so that it is not aliased."""
    scale = np.sqrt(abs(np.diag(information)))
    scale = np.outer(*[np.where(scale > 0, scale, 1)] * 2)
    curvatures, axes = np.linalg.eigh(information / scale)
    return np.asarray((axes * abs(curvatures)) @ axes.T * scale)


def _no_baseline() -> SurvkitError:
    return SurvkitError(
        "No baseline could be shown to maximise the likelihood. Check any offset and weights for"
        " extreme values."
    )
