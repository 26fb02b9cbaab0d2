"""The infinitesimal jackknife of one or several Cox models of the same rows and timeline."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from survkit.arrays import Floats, Ints
from survkit.curves.hazard_errors import HazardErrors
from survkit.curves.jackknife import Jackknife, StepwiseJackknife
from survkit.curves.paths import Derivatives, Paths
from survkit.estimation.fit import Fit
from survkit.frame.sampling import count_distinct
from survkit.inference.covariance import Covariance
from survkit.models.cox.curves import CoxBaseline
from survkit.models.cox.model import CoxModel
from survkit.models.cox.varying import VaryingLikelihood
from survkit.numerics.groups import group_sums
from survkit.risk_sets.influence import Influence
from survkit.risk_sets.timeline import RiskSets


@dataclass(frozen=True, eq=False)
class VaryingJackknife(Jackknife):
    """With `tt()` a row's risk changes at every time, so each product visits all the pairs."""

    likelihoods: Sequence[VaryingLikelihood]
    effects: Sequence[Floats]

    def by_unit(self, by_hazard: Floats) -> Floats:
        by_row = np.zeros((self.sampling.n, len(by_hazard)))
        for k, likelihood in enumerate(self.likelihoods):
            weights = by_hazard[:, k].T
            by_row += self._jumps[k][:, None] * weights[likelihood.events.sets.exit]
            by_row -= likelihood.risk_by_row(self.effects[k], weights * self.variance[k, :, None])
        return self.sampling.unit_sums(by_row)

    def by_slot(self, by_unit: Floats) -> Floats:
        by_row = by_unit[self.sampling.unit_codes] * self.sampling.factors[:, None]
        sums = np.zeros((*self.variance.shape, by_unit.shape[1]))
        for k, likelihood in enumerate(self.likelihoods):
            sets = likelihood.events.sets
            sums[k] = group_sums(sets.exit, self._jumps[k][:, None] * by_row, len(sets))
            sums[k] -= likelihood.risk_by_slot(self.effects[k], by_row) * self.variance[k, :, None]
        return sums.transpose(2, 0, 1)

    @cached_property
    def _jumps(self) -> list[Floats]:
        return [
            each.own_influence(beta)
            for each, beta in zip(self.likelihoods, self.effects, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class WithinUnits(HazardErrors):
    """The jackknife, plus the model-based variance of each baseline that lies `within` one unit.

    No unit's weight moves such a baseline, so the jackknife alone would take it as known.
    """

    jackknife: Jackknife
    within: HazardErrors

    def influence(self, by_beta: Floats, by_hazard: Floats) -> Floats:
        return np.concatenate([each.influence(by_beta, by_hazard) for each in self._parts])

    def covariances(self, by_beta: Floats, by_hazard: Floats) -> tuple[Floats, Floats]:
        between, within = (each.covariances(by_beta, by_hazard) for each in self._parts)
        return between[0] + within[0], between[1] + within[1]

    def of_spans(self, before: Ints, last: Ints, by_beta: Floats) -> Floats:
        return np.asarray(sum(each.of_spans(before, last, by_beta) for each in self._parts))

    def of_paths(self, paths: Paths, derivatives: Derivatives, positions: Ints | None) -> Floats:
        return np.asarray(sum(each.of_paths(paths, derivatives, positions) for each in self._parts))

    def pointwise(self) -> tuple[Floats, Floats]:
        between, within = (each.pointwise() for each in self._parts)
        return between[0] + within[0], between[1] + within[1]

    @property
    def _parts(self) -> tuple[HazardErrors, HazardErrors]:
        return self.jackknife, self.within


def jackknife_of(
    fit: Fit,
    models: Sequence[CoxModel],
    baselines: Sequence[CoxBaseline],
    positions: Ints,
    sets: RiskSets,
) -> tuple[HazardErrors, list[HazardErrors]]:
    """Return a robust fit's jackknife of all its hazards together, and that of each by itself.

    Each hazard has a model, a baseline, and a row of the `positions` of its coefficients. `sets`
    are the risk sets of all the fit's rows, at the baselines' times.
    """
    dfbeta, sampling = fit._unit_scores() @ fit.covariance_root.T, fit.frame.sampling
    effects, varying = fit.effects[positions], bool(models[0].time_terms)
    parts: list[Any] = [
        model.likelihood() if varying else _by_row(model.influence(beta), fit.n)
        for model, beta in zip(models, effects, strict=True)
    ]

    def of(hazards: slice) -> HazardErrors:
        own = positions[hazards].ravel()
        variance = np.array([each.hazard.variance for each in baselines[hazards]])
        shared = fit._covariance.take(own), sets.strata, variance, sampling, dfbeta[:, own]
        if varying:
            return _with_lone_units(
                fit, VaryingJackknife(*shared, parts[hazards], list(effects[hazards]))
            )
        return _with_lone_units(fit, StepwiseJackknife(*shared, sets, parts[hazards]))

    joint = of(slice(None))
    return joint, [of(slice(k, k + 1)) for k in range(len(parts))] if len(parts) > 1 else [joint]


def _by_row(influence: Influence, n: int) -> Influence:
    """Add up the influences of each row's copies, in a model that stacks them."""
    if influence.changes.shape[1] == 2 * n:
        return influence
    changes = influence.changes.reshape(len(influence.basis), 2, -1, n).sum(axis=2)
    return Influence(influence.basis, changes.reshape(-1, 2 * n))


def _with_lone_units(fit: Fit, jackknife: Jackknife) -> HazardErrors:
    """Add the model-based variance of any baseline whose rows all lie in one unit."""
    sampling, codes, strata = fit.frame.sampling, fit.frame.stratum_codes, jackknife.strata
    if sampling.units is None or sampling.replicates_units or len(strata) == 1:
        return jackknife
    alone = count_distinct(sampling.unit_codes, codes, len(strata)) == 1
    if not alone.any():
        return jackknife
    covariance, variance = jackknife.covariance, jackknife.variance
    known = Covariance(*np.empty((2, len(covariance.root), 0)))
    within = HazardErrors(known, strata, variance * sampling.scale * alone[strata.codes])
    return WithinUnits(covariance, strata, variance, jackknife, within)
