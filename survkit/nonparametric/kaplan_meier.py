"""Curves of right-censored rows: Kaplan-Meier's, and for competing risks Aalen and Johansen's."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from survkit.arrays import Floats
from survkit.curves.bandwidths import first_entries
from survkit.errors import SurvkitError
from survkit.formula.values import Factor
from survkit.frame import ModelFrame
from survkit.frame.causes import EVENT_FREE_NOTE, require_single_events
from survkit.frame.grouping import groups_of
from survkit.frame.sampling import count_distinct
from survkit.frame.subjects import continued_rows
from survkit.nonparametric.product_limit import ObservedCurves, observed_curves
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
) -> KaplanMeier:
    """Estimate the curves of each group of a frame."""
    title, method, remarks = "Kaplan-Meier estimate", "Kaplan-Meier", tuple[str, ...]()
    if frame.response.kind == "competing":
        require_single_events(frame)
        if (stype, ctype) != (1, 1):
            raise SurvkitError(
                "stype and ctype do not apply to the Aalen-Johansen curves of competing risks."
            )
        title, method, remarks = "Aalen-Johansen estimate", "Aalen-Johansen", (EVENT_FREE_NOTE,)
    elif stype == 2:
        source = "Nelson-Aalen" if ctype == 1 else "Fleming-Harrington"
        title, method = f"Survival as exp(-H), from the {source} cumulative hazard H", "exp(-H)"
    frame = frame if start_time is None else _from_time(frame, start_time)
    response, groups = frame.response, groups_of(frame, with_strata=True)
    sets = risk_sets(response.time, response.entry, groups.codes)
    counts = Counts.of(frame, sets, np.arange(len(groups.levels)))
    if frame.sampling.id and (continued := continued_rows(frame, groups.codes)).any():
        censored = ~response.event & ~continued
        counts = replace(counts, n_censor=sets.at_exit(censored * frame.sampling.row_weights))
    start = min(0.0, float(sets.time.min())) if start_time is None else start_time
    entries = first_entries(response.entry, groups.codes)
    first_times = (
        np.full(len(groups.levels), start) if entries is None else entries.clip(start_time, np.inf)
    )
    return KaplanMeier(
        _frame=frame,
        labels=groups.levels,
        groups=groups,
        predicted=observed_curves(counts, groups.levels, start, first_times, stype, ctype),
        counts=counts,
        title=title,
        method=method,
        remarks=remarks,
        conf_int=conf_int,
        conf_type=conf_type,
        start=start,
        start_time=start_time,
    )


def _from_time(frame: ModelFrame, start: float) -> ModelFrame:
    kept = np.flatnonzero(frame.response.time >= start)
    if not len(kept):
        raise SurvkitError(f"No row is still followed at start_time={start:g}.")
    return frame.keeping(kept, "ending before start_time")
