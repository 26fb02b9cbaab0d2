"""Rao and Scott's correction, which makes a likelihood ratio test follow a robust variance."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from survkit.arrays import Floats
from survkit.errors import warn
from survkit.estimation.fit import Fit
from survkit.inference.chi_square import Test


def needs_correction(fit: Fit) -> bool:
    """Tell whether the rows are dependent, or the user asked for a robust variance."""
    return bool(fit.frame.sampling.dependent or fit.frame.arguments["robust"])


def corrected(test: Test, larger: Fit, hypothesis: Floats, name: str) -> tuple[float, float]:
    """Return a likelihood ratio test's corrected p-value, and its mean design effect."""
    effects = design_effects(larger, hypothesis, test.df) if larger.robust else None
    if effects is None:
        warn(
            f"The likelihood ratio test of {name} cannot be corrected for the robust variance, so"
            " it has no p-value. Use wald_test(), or fit with robust=False if the rows are"
            " independent."
        )
        return np.nan, np.nan
    # Satterthwaite's approximation: a multiple of a chi-square, of equal mean and variance.
    factor = effects @ effects / effects.sum()
    scaled = replace(test, statistic=test.statistic / factor, df=effects.sum() / factor)
    return scaled.p_value, float(effects.mean())


def testable(ratio: Test) -> bool:
    """Penalised fits can differ by a sliver of a df, or lose likelihood to their penalty."""
    return ratio.df >= 0.5 and ratio.statistic > -1e-6


def design_effects(fit: Fit, hypothesis: Floats, df: float) -> Floats | None:
    """Return the ratios of robust to model-based variance along the axes of a hypothesis.

    Under it the likelihood ratio is a sum of chi-squares on 1 df, with these weights. There are
    none if the rows of `hypothesis` do not match the test's `df`, or rest on an infinite estimate.
    """
    if len(hypothesis) != df or not df or np.isnan(fit._covariance.std_errors(hypothesis)).any():
        return None
    model, robust = hypothesis @ fit.covariance_root, hypothesis @ fit.root
    whitened = np.linalg.lstsq(model, robust, rcond=None)[0]
    effects = linalg.svdvals(whitened)[: len(hypothesis)] ** 2 / fit.frame.sampling.scale
    return np.asarray(effects) if effects[-1] > 1e-10 * effects[0] else None


def restrictions(larger: Fit, smaller: Fit) -> Floats:
    """Return combinations of the larger fit's coefficients that the smaller fixes, if known."""
    axes, kept = np.eye(len(larger.names)), larger.estimated
    if set(smaller.names) <= set(larger.names):
        return np.asarray(axes[kept & ~np.isin(larger.names, smaller.names)])
    # Other columns, as when a spline replaces a line.
    ours, theirs = larger.frame.matrix(), smaller.frame.matrix()
    count = ours.shape[1]
    if larger.names[count:] != smaller.names[theirs.shape[1] :]:
        return axes[:0]
    ours = ours[:, kept[:count]]
    if larger.frame.schema.accepts.intercept == "absorb":
        ours, theirs = ours - ours.mean(axis=0), theirs - theirs.mean(axis=0)
    within = np.linalg.lstsq(ours, theirs, rcond=None)[0]
    return np.asarray(linalg.null_space(within.T).T @ axes[:count][kept[:count]])
