"""Further starts for the location-scale likelihoods that can have several peaks."""

import numpy as np

from survkit.arrays import Floats
from survkit.models.parametric.contributions import Wait
from survkit.models.parametric.families import Family, LocationScale
from survkit.models.parametric.families.laws import Logistic, StudentT
from survkit.models.parametric.likelihood import Likelihood
from survkit.numerics.newton import Point

# On its way to infinity a shape such as kappa takes hundreds of steps. Searches pause at the first
# of these sizes, and one goes on to the second, where the law is all but at its limit.
SHAPE_PAUSE, SHAPE_LIMIT = 6.0, 30.0
# Rival peaks are a trouble of small samples, which is also where restarts are cheap.
RESTART_CELLS, SHAPE_RESTART_ROWS = 2000, 100
# For the t family: the most subsets that are tried, the rows that judge them, the arithmetic
# allowed for one reweighting of them all, and how many of the best are climbed.
SUBSETS, SUBSET_ROWS, SUBSET_WORK, SUBSET_STARTS = 200, 400, 2e7, 5


def shape_of(likelihood: Likelihood, point: Point) -> float:
    """Return the shape that follows the scale, if there is one that all rows share, or else 0."""
    family = likelihood.family.core
    shaped = isinstance(family, LocationScale) and family.scale_sign and family.law.shapes
    return float(point.theta[likelihood.parts[2]][0]) if shaped and likelihood.constant[2] else 0.0


def late_entry_starts(likelihood: Likelihood, peak: Point) -> list[Floats]:
    """Return starts at which some rows enter far out in a logistic tail.

    The hazard there no longer depends on the location, so a small group that entered late can do
    better at minus infinity than at the nearest peak.
    """
    family, main, block = likelihood.family, likelihood.parts[0], likelihood.blocks[0]
    logistic = isinstance(family, LocationScale) and isinstance(family.law, Logistic)
    late = any(b.spells.wait in (Wait.NONE_AT_ENTRY, Wait.FROM_ENTRY) for b in likelihood.blocks)
    if not (logistic and late and likelihood.n * main.stop <= RESTART_CELLS):
        return []
    typical = [float(np.median(values)) for values in likelihood.predictors(block, peak.theta)]
    stride = 3 * family.units(block.spells.left, typical)[0]
    # The first working column is the intercept, so each start lowers about half of the rows.
    axes = stride * np.eye(len(peak.theta))[main]
    return [peak.theta - axes[0] + sign * axis for axis in axes[1:] for sign in (1, -1)]


def shape_starts(likelihood: Likelihood, peak: Point) -> list[Floats]:
    """Return starts beyond the valleys that can part a small sample's peak from higher limits."""
    small = likelihood.n <= SHAPE_RESTART_ROWS and len(likelihood.parts) == 3
    if not (small and 0 < abs(shape_of(likelihood, peak)) < SHAPE_PAUSE):
        return []
    # Far out the law is one-sided, with a spread of sigma |kappa|: narrow it, and move its edge.
    typical = likelihood.predictors(likelihood.blocks[0], peak.theta)
    sigma = float(np.exp(np.median(typical[1])))
    origin, starts = likelihood.nearest([0.0, 0.0, 0.0]), []
    for sign in (1, -1):
        theta = peak.theta + likelihood.nearest([2 * sign * sigma, -1.0, 0.0]) - origin
        theta[-1] = sign * SHAPE_PAUSE
        starts.append(theta)
    return starts


def heavy_tailed(family: Family) -> bool:
    """Tell whether each choice of rows to treat as outliers can give a peak of its own."""
    return isinstance(family, LocationScale) and isinstance(family.law, StudentT)


def subset_starts(likelihood: Likelihood, theta: Floats) -> list[Floats]:
    """Return the best distinct fits that begin from exact fits to a few random rows.

    Some subsets hold no outlier. The seed is fixed, so that a fit can be repeated.
    """
    family, main, generator = likelihood.family, likelihood.parts[0], np.random.default_rng(0)
    assert isinstance(family, LocationScale) and isinstance(family.law, StudentT)
    by_block = []
    for block in likelihood.blocks:
        ends = family.transform(np.array([block.spells.left, block.spells.right]))
        ends = ends - likelihood.predictors(block, theta)[0]
        by_block.append(np.vstack([ends, block.weighted(1.0), block.columns[0]]))
    rows = generator.permutation(np.hstack(by_block).T)[: max(SUBSET_ROWS, 4 * main.stop)]
    (low, high, weights), x = rows.T[:3], rows[:, 3:]
    y = np.where(np.isfinite(high), np.where(np.isfinite(low), (low + high) / 2, high), low)
    seen = np.flatnonzero(np.isfinite(high - low))
    seen = seen if len(seen) > main.stop else np.flatnonzero(np.isfinite(y))
    count = int(np.clip(SUBSET_WORK / (x.size * main.stop + 1), SUBSET_STARTS, SUBSETS))
    subsets = seen[generator.random((count, len(seen))).argsort()[:, : main.stop]]
    # A coefficient that a subset says nothing of stays as it is.
    changes = (np.linalg.pinv(x[subsets], 1e-10) @ y[subsets, None])[..., 0]
    fixed = None if isinstance(family.scale, str) else family.scale
    changes, sigmas, merits = _reweighted(x, low, high, y, weights, changes, family.law.df, fixed)
    starts, origin = list[Floats](), likelihood.nearest([0.0, 0.0])
    while len(starts) < SUBSET_STARTS and merits.max() > -np.inf:
        k = merits.argmax()
        start = likelihood.nearest([0.0, family.scale_sign * np.log(sigmas[k])]) - origin
        start[main] = theta[main] + changes[k]
        starts.append(start)
        merits[np.linalg.norm(changes - changes[k], axis=1) <= sigmas[k] / 2] = -np.inf
    return starts


def _reweighted(
    x: Floats,
    low: Floats,
    high: Floats,
    y: Floats,
    weights: Floats,
    betas: Floats,
    df: float,
    fixed: float | None,
) -> tuple[Floats, Floats, Floats]:
    """Improve each row of `betas` by EM steps. Return them, their scales and rough log likelihoods.

    An interval counts as its midpoint `y`, and a one-sided row only where it contradicts the fit.
    """
    bounded, weights = np.isfinite(high - low), weights / weights.mean()
    sigmas = np.median(abs(y - betas @ x.T), axis=1, keepdims=True) if fixed is None else fixed
    for _ in range(8):
        fitted = betas @ x.T
        counts = weights * (bounded | (fitted < low) | (fitted > high))
        errors = np.where(counts > 0, y - fitted, 0)
        pulls = counts * (df + 1) / (df + np.nan_to_num(errors / sigmas) ** 2)
        if fixed is None:
            sigmas = np.sqrt((pulls * errors**2).sum(axis=1) / pulls.sum(axis=1))[:, None]
        gram = (pulls[:, None] * x.T) @ x + 1e-8 * np.eye(x.shape[1])
        betas = betas + np.linalg.solve(gram, ((pulls * errors) @ x)[..., None])[..., 0]
    losses = counts * (np.log(sigmas) + (df + 1) / 2 * np.log1p((errors / sigmas) ** 2 / df))
    merits = -losses.sum(axis=1)
    return (
        betas,
        np.ravel(sigmas) + np.zeros(len(betas)),
        np.where(merits < np.inf, merits, -np.inf),
    )
