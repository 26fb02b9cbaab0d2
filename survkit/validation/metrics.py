"""Measures of predicted risks against censored outcomes, on plain arrays.

Each comes with its influence: the derivative of the estimate by each row's weight, through the
censoring curve too. `Sampling.unit_sums` turns that into a standard error.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from survkit.arrays import Bools, Floats
from survkit.risk_sets.timeline import RiskSets, rank


class Measured(NamedTuple):
    """An estimate, and its derivative by each row's weight."""

    estimate: float
    influence: Floats


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What had become of some rows by a `time`, with inverse probability of censoring weights.

    The censoring curve G is Kaplan-Meier's, with events leaving before the censorings that they
    tie with.

    Attributes
    ----------
    sets : RiskSets
        Of the rows' times, with no strata and no delayed entry.
    event, wanted : array of bool
        Whether each row ends in an event of any cause, and in one of the cause that is predicted.
    weights : array of float
        A row of weight 0 is left out.
    """

    sets: RiskSets
    event: Bools
    wanted: Bools
    weights: Floats
    time: float

    def among(self, rows: Bools) -> "Outcomes":
        """Keep some rows, which then have a censoring curve of their own."""
        return replace(self, weights=self.weights * rows)

    @cached_property
    def ended(self) -> Bools:
        """Whether each row's follow-up had ended."""
        return np.asarray(self.sets.time[self.sets.exit] <= self.time)

    @cached_property
    def case(self) -> Bools:
        """Whether each row is known to have had the predicted event."""
        return self.wanted & self.ended

    @property
    def observed(self) -> bool:
        """Whether the curve of the rows is known as far as `time`."""
        last = self.sets.exit[self.weights > 0].max()
        censored_last = (self.sets.exit == last) & ~self.event & (self.weights > 0)
        return bool(self.sets.time[last] >= self.time or not censored_last.any())

    @cached_property
    def ipcw(self) -> Floats:
        """1/G(T-) for an event by `time`, 1/G(time) for a row followed beyond it, or else 0."""
        before = np.append(1.0, np.cumprod(1 - self._hazard))
        return _ratio(self.event | ~self.ended, before[self.sets.exit])

    def total(self, values: Floats) -> Measured:
        """Return the sum that the rows' `values` would have had with no censoring."""
        sets, own = self.sets, self.ipcw * values
        # A censored row hands its share on to those that outlast it.
        later = _ratio(self._outlasting(self.weights * own), self._remaining)
        lost = (self.ended & ~self.event) * later[sets.exit]
        running = np.append(0.0, np.cumsum(later * self._hazard))
        return Measured(float(self.weights @ own), own + lost - running[sets.exit + ~self.event])

    def mean(self, values: Floats) -> Measured:
        """Return the mean that the rows' `values` would have had with no censoring."""
        total, size = self.total(values), self.weights.sum()
        mean = total.estimate / size
        return Measured(mean, (total.influence - mean) * (self.weights > 0) / size)

    def average(self, values: Floats) -> float:
        """Return the estimate of `mean` alone, which costs far less than its influence."""
        return float(self.weights @ (self.ipcw * values) / self.weights.sum())

    def ratio(self, above: Floats, below: Floats) -> Measured:
        """Return the ratio of two means."""
        if not (divisor := self.average(below)):
            return Measured(np.nan, np.zeros(len(below)))
        ratio = self.average(above) / divisor
        return Measured(ratio, self.mean(above - ratio * below).influence / divisor)

    @cached_property
    def _remaining(self) -> Floats:
        return self._outlasting(self.weights)

    @cached_property
    def _hazard(self) -> Floats:
        """The hazard of censoring in each slot, which is 0 after `time`."""
        censored = self.sets.at_exit(self.weights * (self.ended & ~self.event))
        return _ratio(censored, censored + self._remaining)

    def _outlasting(self, values: Floats) -> Floats:
        return np.append(self.sets.at_risk(values)[1:], 0.0)


def _ratio(above: Floats | Bools, below: Floats) -> Floats:
    return np.asarray(np.divide(above, below, out=np.zeros(len(below)), where=below > 0))


def observed_risk(outcomes: Outcomes) -> Measured:
    """Return the Kaplan-Meier or Aalen-Johansen risk, which equals the weighted share of cases."""
    return outcomes.mean(1.0 * outcomes.case)


def time_dependent_auc(risk: Floats, outcomes: Outcomes) -> Measured:
    """Return the chance that a case has a higher risk than a control, with ties counting a half.

    The cases are cumulative and the controls dynamic. Rows with a competing event are controls.

    References
    ----------
    Uno, Cai, Tian and Wei (2007). Evaluating prediction rules for t-year survivors with censored
    regression models. Journal of the American Statistical Association 102, 527-537.

    Blanche, Dartigues and Jacqmin-Gadda (2013). Estimating and comparing time-dependent areas under
    receiver operating characteristic curves for censored event times with competing risks.
    Statistics in Medicine 32, 5381-5397.
    """
    ranks, case, weights = rank(risk)[1], outcomes.case, outcomes.weights * outcomes.ipcw
    cases, controls = (np.bincount(ranks, weights * each) for each in (case, ~case))

    def share_below(by_rank: Floats) -> Floats:
        return np.asarray((np.cumsum(by_rank) - by_rank / 2) / by_rank.sum())

    beaten, beating = share_below(controls), 1 - share_below(cases)
    auc = float(cases @ beaten / cases.sum())
    pull = np.where(
        case, (beaten[ranks] - auc) / cases.sum(), (beating[ranks] - auc) / controls.sum()
    )
    return Measured(auc, outcomes.total(pull).influence)


def brier_score(risk: Floats | float, outcomes: Outcomes) -> Measured:
    """Return the mean squared difference between the risk and the outcome.

    References
    ----------
    Graf, Schmoor, Sauerbrei and Schumacher (1999). Assessment and comparison of prognostic
    classification schemes for survival data. Statistics in Medicine 18, 2529-2545.
    """
    return outcomes.mean(np.square(1.0 * outcomes.case - risk))


def index_of_prediction_accuracy(risk: Floats, outcomes: Outcomes) -> Measured:
    """Return 1 less the Brier score over that of giving every row the overall observed risk.

    References
    ----------
    Kattan and Gerds (2018). The index of prediction accuracy: an intuitive measure useful for
    evaluating risk prediction models. Diagnostic and Prognostic Research 2, 7.
    """
    # The observed risk minimises the null score, so its own error adds nothing to the influence.
    case = 1.0 * outcomes.case
    share = outcomes.ratio(np.square(case - risk), np.square(case - outcomes.average(case)))
    return Measured(1 - share.estimate, -share.influence)


def observed_over_expected(risk: Floats, outcomes: Outcomes) -> Measured:
    """Return the observed risk over the mean predicted risk."""
    return _quotient(observed_risk(outcomes), weighted_mean(risk, outcomes.weights))


def net_benefit_at(threshold: float, risk: Floats, outcomes: Outcomes) -> float:
    """Return the true positives less the false ones times the threshold's odds, for each row.

    References
    ----------
    Vickers, Cronin, Elkin and Gonen (2008). Extensions to decision curve analysis, a novel method
    for evaluating diagnostic tests, prediction models and molecular markers. BMC Medical
    Informatics and Decision Making 8, 53.
    """
    treated = outcomes.among(risk > threshold)
    if not (size := treated.weights.sum()):
        return 0.0
    true = treated.weights @ (treated.ipcw * outcomes.case)
    return float((true - (size - true) * threshold / (1 - threshold)) / outcomes.weights.sum())


def weighted_mean(values: Floats, weights: Floats) -> Measured:
    """Return the mean of values that no censoring hides."""
    mean = float(np.average(values, weights=weights))
    return Measured(mean, (values - mean) / weights.sum())


def _quotient(above: Measured, below: Measured) -> Measured:
    ratio = above.estimate / below.estimate if below.estimate else np.nan
    return Measured(ratio, (above.influence - ratio * below.influence) / below.estimate)
