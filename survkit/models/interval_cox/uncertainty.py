"""Standard errors from differences of the profile likelihood (Zeng, Mao and Lin, 2016)."""

from dataclasses import dataclass

import numpy as np

from survkit.arrays import Floats
from survkit.errors import SurvkitError
from survkit.frame.sampling import Sampling
from survkit.models.interval_cox.late_terms import LateTerms
from survkit.models.interval_cox.links import Terms
from survkit.models.interval_cox.objective import Maximum
from survkit.models.interval_cox.profile import Profile
from survkit.numerics.groups import group_sums
from survkit.numerics.newton import inverse_root

# A step that moves no row's predictor further than this keeps each difference within about 1%.
_LONGEST_REACH = 0.25
_REMOTE = 20.0
_TOLERANCE = 1e-10


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The profile likelihood's derivatives, in the coordinates of the steps that gave them.

    Attributes
    ----------
    steps : ndarray
        Each column is a change in the coefficients.
    scores : ndarray
        The unweighted change in each row's profile log likelihood over each step.
    outer_root, curvature_root : ndarray
        Roots of the inverses of the scores' outer product, and of the profile's curvature.
    """

    steps: Floats
    scores: Floats
    outer_root: Floats
    curvature_root: Floats

    def row_scores(self) -> Floats:
        """Return the scores by coefficient."""
        scale = np.linalg.norm(self.steps, axis=1)
        scale[scale == 0] = 1
        return np.asarray(self.scores @ np.linalg.pinv(self.steps / scale[:, None]) / scale)

    def influence(self) -> Floats:
        """Return how far a unit of each row's weight moves the coefficients."""
        root = self.curvature_root
        return np.asarray(self.scores @ root @ (self.steps @ root).T)


def differentiate(
    profile: Profile, beta: Floats, maximum: Maximum, sampling: Sampling
) -> Uncertainty:
    """Refit the baseline a step to each side of `beta`.

    The steps are of about one standard error, so of order n^-1/2. Over that distance the support
    moves, and the differences allow for it as derivatives on a fixed support would not.
    """
    likelihood, x = profile.likelihood, profile.x
    fitted = likelihood.at(maximum.rises, x @ beta + profile.offset)
    centre = profile.anchor(beta, fitted)
    axes = np.eye(len(beta))[:, maximum.axes.any(axis=1)]
    axes = maximum.axes if maximum.axes.shape[1] < axes.shape[1] else axes  # some are infinite
    information = axes.T @ centre.point.information @ axes / sampling.scale
    steps = axes @ _symmetric_inverse_root(information)
    steps = _shortened(profile, fitted.terms, beta, steps)
    count = steps.shape[1]
    scores, curvature = np.zeros((len(x), count)), np.zeros((count, count))
    for j, step in enumerate(steps.T):
        ahead, behind = (profile.baseline(beta + s, centre, _TOLERANCE) for s in (step, -step))
        if ahead is None or behind is None:
            raise SurvkitError(
                "The profile likelihood could not be evaluated beside the estimates, so there are"
                " no standard errors. Use likelihood ratio tests, or simplify the model."
            )
        scores[:, j] = (ahead.terms.loglik - behind.terms.loglik) / 2
        # At the best baseline, the profile's slope is the likelihood's own slope in beta.
        fall = likelihood.weights * (behind.terms.shift - ahead.terms.shift)
        curvature[j] = fall @ x @ steps / 2
    outer = (scores.T * likelihood.weights) @ scores
    if likelihood.cells.truncated:
        sums = subject_sums(sampling, scores)
        outer = sums.T @ sums
    return Uncertainty(
        steps, scores, inverse_root(outer), inverse_root((curvature + curvature.T) / 2)
    )


def subject_sums(sampling: Sampling, scores: Floats) -> Floats:
    """Return rows whose cross product is the information, with the weights taken as counts.

    Given an `id`, that is the same however a subject's time is split into rows.
    """
    weights, subjects = sampling.row_weights, sampling.id
    scaled = scores * np.sqrt(weights)[:, None]
    return group_sums(subjects.codes, scaled) if subjects and subjects.constant(weights) else scaled


def _shortened(profile: Profile, terms: Terms | LateTerms, beta: Floats, steps: Floats) -> Floats:
    """Shorten the steps that would move some row too far against the rest of its stratum."""
    likelihood = profile.likelihood
    codes = likelihood.cells.stretches.codes[likelihood.cells.events.start]
    bearing = likelihood.weights * (terms.bearing + 1e-50)
    centres = group_sums(codes, profile.x * bearing[:, None]) / group_sums(codes, bearing)[:, None]
    x = profile.x - centres[codes]
    # A wild row's outcome stays certain, and must not shrink the steps to rounding error.
    allowed = _LONGEST_REACH + 0.1 * np.maximum(abs(x @ beta) - _REMOTE, 0)
    return np.asarray(steps / (abs(x @ steps) / allowed[:, None]).max(axis=0, initial=1))


def _symmetric_inverse_root(information: Floats) -> Floats:
    """Return the root that no change in the columns' order, signs or units alters."""
    scale = np.sqrt(abs(np.diag(information)))
    curvatures, axes = np.linalg.eigh(information / np.outer(scale, scale))
    return np.asarray(
        (axes / np.sqrt(np.maximum(abs(curvatures), 1e-15))) @ axes.T / scale[:, None]
    )
