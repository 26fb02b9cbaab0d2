"""Curves of right-censored rows: Kaplan-Meier's, and for several states Aalen and Johansen's."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from survkit.arrays import Floats
from survkit.curves.bandwidths import first_entries
from survkit.errors import SurvkitError
from survkit.formula.values import Factor
from survkit.frame import ModelFrame
from survkit.frame.causes import require_single_events, state_remarks
from survkit.frame.grouping import groups_of
from survkit.frame.sampling import count_distinct
from survkit.frame.starts import describe_start, start_of, starting_rows
from survkit.frame.subjects import continued_rows
from survkit.frame.unnamed_subjects import CLOCK_RESET, resets_clock
from survkit.nonparametric.aalen_johansen import Start, aalen_johansen
from survkit.nonparametric.product_limit import ObservedCurves, survival_curves
from survkit.nonparametric.row_influence import row_influence
from survkit.prediction.step_tables import StepTables
from survkit.risk_sets.counts import Counts
from survkit.risk_sets.timeline import risk_sets


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class KaplanMeier(StepTables):
    """Curves from right-censored rows, perhaps with delayed entry or competing risks."""

    predicted: ObservedCurves
    groups: Factor

    @property
    def loglik(self) -> float:
        """The log likelihood of the rows, with the curves as their distributions."""
        if self._starting:
            raise SurvkitError("Multi-state curves have no log likelihood here.")
        hazards, counts = self.predicted.hazards, self.counts
        falls = hazards if self.predicted.product_limit else -np.expm1(-hazards)
        events, causes = np.array(list(counts.n_event.values())), slice(len(hazards) > 1, None)
        survivors = special.xlog1py(counts.n_risk - events[0], -falls[0])
        by_slot = special.xlogy(events[causes], falls[causes]).sum(axis=0) + survivors
        return float(counts.sets.strata.sums(by_slot)[counts.codes].sum())

    def _working(self) -> pd.DataFrame | None:
        if self.states:
            return None
        counts, curves = self.counts, self.counts.sets.strata
        n_event = counts.n_event[""]
        increments = (self.predicted.nelson_aalen or self.predicted).hazards[0]
        greenwood = n_event / counts.n_risk / (counts.n_risk - n_event)
        columns = {
            "cond_surv": 1 - n_event / counts.n_risk,
            "hazard": increments,
            "greenwood": greenwood,
            "greenwood_sum": curves.cumsum(greenwood),
            "exp_neg_cumhaz": np.exp(-curves.cumsum(increments)),
        }
        return pd.DataFrame({name: values[counts.steps()[1]] for name, values in columns.items()})

    def _influence(self, kind: str, state: int, times: Floats) -> Iterator[Floats]:
        return row_influence(self.predicted, self.counts, kind, state, times)

    def _sizes(self) -> dict[str, Floats]:
        sets, subjects, count = self.counts.sets, self.frame.sampling.id, len(self.labels)
        curve, own, name = self.groups.codes, self.counts.codes, "n"
        if subjects is not None:
            n = count_distinct(subjects.codes, curve, count)
        else:
            n = np.maximum.reduceat(self.counts.n_risk, sets.strata.first)[own]
            name = "n" if sets.entered is None else "most at risk"
        events = sets.strata.sums(np.array(list(self.counts.n_event.values())))[:, own]
        records = np.bincount(curve)
        sizes = {name: n} if np.array_equal(records, n) else {"records": records, name: n}
        return {key: values + 0 * events for key, values in sizes.items()} | {"events": events}

    def _facts(self) -> dict[str, str]:
        sampling = self.frame.sampling
        if self.states:
            plain = not (sampling.robust and sampling.cluster)
            variance = "infinitesimal jackknife" if plain else sampling.describe_variance()
        elif sampling.robust:
            variance = sampling.describe_variance()
        else:
            variance = "Greenwood" if self.predicted.product_limit else "Aalen"
        return super()._facts() | {"Variance": variance}


def kaplan_meier(
    frame: ModelFrame,
    *,
    conf_type: str,
    conf_int: float,
    stype: int,
    ctype: int,
    start_time: float | None,
    p0: Any = None,
) -> KaplanMeier:
    """Estimate the curves of each group of a frame."""
    several = frame.response.kind == "competing"
    if several and (stype, ctype) != (1, 1):
        raise SurvkitError("stype and ctype do not apply to Aalen-Johansen curves.")
    if several and frame.sampling.id is None:
        if resets_clock(frame):
            raise SurvkitError(f"These rows have no Aalen-Johansen curves: {CLOCK_RESET}.")
        require_single_events(frame)
    start = start_of(frame, start_time)
    frame = _from_time(
        frame, start, "start_time" if start_time is not None else "the first transition"
    )
    response, groups = frame.response, groups_of(frame, with_strata=True)
    codes, labels, starting = groups.codes, groups.levels, ""
    continued = continued_rows(frame, codes) if frame.sampling.id else None
    entries = first_entries(response.entry, codes)
    first_times = (
        np.full(len(labels), start) if entries is None else entries.clip(start_time, np.inf)
    )
    if several:
        begin = Start.of(frame, codes, start, starting_rows(response, codes, start), p0)
        counts = Counts.of(frame, begin.risk_sets(frame, codes), np.arange(len(labels)), continued)
        predicted = aalen_johansen(counts, labels, begin, first_times)
        if predicted.initial is not None:
            starting = describe_start(start, begin.probabilities, response)
    else:
        sets = risk_sets(response.time, response.entry, codes)
        counts = Counts.of(frame, sets, np.arange(len(labels)), continued)
        predicted = survival_curves(counts, labels, start, first_times, stype, ctype)
    title, method = _names(several, stype, ctype)
    return KaplanMeier(
        _frame=frame,
        labels=labels,
        groups=groups,
        predicted=predicted,
        counts=counts,
        title=title,
        method=method,
        remarks=state_remarks(response),
        conf_int=conf_int,
        conf_type=conf_type,
        start=start,
        start_time=start_time,
        _starting=starting,
    )


def _names(several: bool, stype: int, ctype: int) -> tuple[str, str]:
    """Return the estimate's name in a printout, and in a legend."""
    if stype == 2:
        source = "Nelson-Aalen" if ctype == 1 else "Fleming-Harrington"
        return f"Survival as exp(-H), from the {source} cumulative hazard H", "exp(-H)"
    method = "Aalen-Johansen" if several else "Kaplan-Meier"
    return f"{method} estimate", method


def _from_time(frame: ModelFrame, start: float, what: str) -> ModelFrame:
    if frame.response.time.min() >= start:
        return frame
    kept = np.flatnonzero(frame.response.time >= start)
    if not len(kept):
        raise SurvkitError(f"No row is still followed at start_time={start:g}.")
    return frame.keeping(kept, f"ending before {what}")
