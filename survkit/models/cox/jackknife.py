"""The infinitesimal jackknife of one or several Cox models of the same rows and timeline."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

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
    fit: Fit, models: Sequence[CoxModel], baselines: Sequence[CoxBaseline]
) -> HazardErrors:
    """Return the jackknife of a robust fit, which has a model and a baseline for each cause."""
    effects, dfbeta = np.split(fit.effects, len(models)), fit._unit_scores() @ fit.covariance_root.T
    variance = np.array([each.hazard.variance for each in baselines])
    shared = fit._covariance, baselines[0].timeline.strata, variance, fit.frame.sampling, dfbeta
    jackknife: Jackknife
    if models[0].time_terms:
        likelihoods = [cast(VaryingLikelihood, model.likelihood()) for model in models]
        jackknife = VaryingJackknife(*shared, likelihoods, effects)
    else:
        influences = [model.influence(beta) for model, beta in zip(models, effects, strict=True)]
        jackknife = StepwiseJackknife(*shared, models[0].events.sets, influences)
    sampling, codes, strata = fit.frame.sampling, fit.frame.stratum_codes, jackknife.strata
    if sampling.units is None or sampling.replicates_units or len(strata) == 1:
        return jackknife
    alone = count_distinct(sampling.unit_codes, codes, len(strata)) == 1
    if not alone.any():
        return jackknife
    known = Covariance(*np.empty((2, len(fit.names), 0)))
    within = HazardErrors(known, strata, variance * sampling.scale * alone[strata.codes])
    return WithinUnits(fit._covariance, strata, variance, jackknife, within)
