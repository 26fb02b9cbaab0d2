"""The counts in a risk table, at whatever times its ticks come to have."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from survkit.arrays import Floats
from survkit.errors import SurvkitError, choose
from survkit.frame.causes import only_transition
from survkit.nonparametric.curves import regrouped_estimate
from survkit.nonparametric.turnbull.counts import expected_counts
from survkit.nonparametric.turnbull.curves import TurnbullCurves
from survkit.prediction.curve_tables import Curves
from survkit.prediction.step_tables import StepTables

_COLUMNS = {"at_risk": "n_risk", "events": "n_event", "censored": "n_censor"}
_ROUNDING = 1e-9


def chosen_statistics(risk_stats: Any) -> list[str]:
    """Read `risk_stats=`."""
    if risk_stats is None:
        return ["at_risk"]
    names = list(risk_stats) if isinstance(risk_stats, list | tuple) else [risk_stats]
    if not names:
        raise SurvkitError("risk_stats= is empty. For no risk table, pass at_risk=False.")
    return list(dict.fromkeys(choose("risk_stats", name, _COLUMNS) for name in names))


def counted_curves(curves: Curves) -> Curves:
    """Return curves from data as they are, and for a model's those of the fitted rows.

    No one in the data need have the covariates of a model's curve, so it has no rows of its own.
    """
    if curves.groups is not None:
        return curves
    frame = curves.frame
    if not isinstance(curves, StepTables) or frame.strata is None:
        return regrouped_estimate(frame, None, curves.start_time)
    frame = frame.take(np.flatnonzero(np.isin(frame.strata.codes, curves.counts.codes)))
    return regrouped_estimate(frame, frame.strata, curves.start_time)


@dataclass(eq=False)
class RiskCounts:
    """Some statistics of curves from data, for an Axes whose times are divided by `unit`.

    Attributes
    ----------
    states : mapping
        The label of each state that is drawn, by its name. Events are counted for these.
    """

    curves: Curves
    statistics: Sequence[str]
    states: dict[str, str]
    unit: float
    _latest: tuple[list[float], dict[str, Floats]] | None = field(default=None, init=False)

    @property
    def sections(self) -> int:
        """The number of headings."""
        return len(self.statistics) + (len(self.states) - 1) * ("events" in self.statistics)

    def at(self, ticks: Floats) -> dict[str, Floats]:
        """Return each heading's counts, with a row for each curve and NaN before they start."""
        if self._latest is None or self._latest[0] != ticks.tolist():
            self._latest = ticks.tolist(), self._by_heading(self._times(ticks))
        return self._latest[1]

    def _by_heading(self, times: Floats) -> dict[str, Floats]:
        by_state, blocks = self._between(times), {}
        for statistic in self.statistics:
            for state in self.states if statistic == "events" else list(self.states)[:1]:
                counts = by_state[state][_COLUMNS[statistic]]
                counts = counts if statistic == "at_risk" else counts.cumsum(axis=0)
                blocks[self._heading(statistic, state)] = np.where(
                    times < self.curves.start, np.nan, counts.T
                )
        return blocks

    def _between(self, times: Floats) -> dict[str, dict[str, Floats]]:
        """Return, by state, the number at risk at each time and the exits since the one before."""
        curves = self.curves
        if isinstance(curves, TurnbullCurves):
            since = -np.inf if curves.start_time is None else curves.start_time
            each = [expected_counts(profile.hazards, times, since) for profile in curves.profiles]
            return {"": {name: np.transpose([one[name] for one in each]) for name in each[0]}}
        assert isinstance(curves, StepTables)
        at_risk = {"n_risk": self._at_risk(times)}
        return {state: columns | at_risk for state, columns in curves._counts_at(times).items()}

    def _at_risk(self, times: Floats, state: str | None = None) -> Floats:
        """No one is at risk at the first entry itself, so show those who enter then."""
        assert isinstance(self.curves, StepTables)
        first = times == self.curves.frame.response.entries.min()
        return self.curves.at_risk(np.where(first, np.nextafter(times, np.inf), times), state)

    def _heading(self, statistic: str, state: str) -> str:
        heading = {"at_risk": "Number at risk", "events": "Events", "censored": "Censored"}[
            statistic
        ]
        if statistic == "events" and state:
            heading += ": " + (
                self.states[state] if self.curves._response.states[state] else "any cause"
            )
        return self._qualified(
            heading, isinstance(self.curves, TurnbullCurves) and statistic != "censored"
        )

    def _qualified(self, heading: str, expected: bool = False) -> str:
        remarks = ["expected"] * expected + ["weighted"] * self.curves.frame.sampling_weights
        return heading + f" ({', '.join(remarks)})" * bool(remarks)

    def _times(self, ticks: Floats) -> Floats:
        """Turn ticks into the data's times, onto which those that differ by rounding are moved."""
        times, own = self.curves.frame.response.matched(ticks * self.unit), self._own_times
        after = np.searchsorted(own, times).clip(1, len(own) - 1)
        nearest = own[after - (times - own[after - 1] < own[after] - times)]
        tolerance = _ROUNDING * np.maximum(abs(times), 1e-6 * (own[-1] - own[0]))
        return np.where(abs(nearest - times) <= tolerance, nearest, times)

    @cached_property
    def _own_times(self) -> Floats:
        response, start = self.curves.frame.response, self.curves.start
        ends = [response.left, response.right, response.entry, [start, start]]
        times = np.concatenate([each for each in ends if each is not None])
        return np.sort(times[np.isfinite(times)])


@dataclass(eq=False)
class StateCounts(RiskCounts):
    """The same for multi-state curves, where each state has its own number at risk.

    Attributes
    ----------
    labels : mapping
        Those of all the states, and of any transitions that are drawn.
    of_transitions : bool
        Whether `states` are transitions.
    """

    labels: dict[str, str]
    of_transitions: bool

    @property
    def sections(self) -> int:
        return len(self._by_heading(np.array([self.curves.start])))

    def _by_heading(self, times: Floats) -> dict[str, Floats]:
        assert isinstance(self.curves, StepTables)
        counts, labels = self.curves.counts, self.labels

        def so_far(by_slot: Floats) -> Floats:
            return counts.since_last(by_slot, times).cumsum(axis=0)

        blocks: dict[str, Floats] = {}
        for statistic in self.statistics:
            if statistic == "at_risk":
                blocks |= {
                    f"Number at risk: {labels[s]}": self._at_risk(times, s) for s in self._left
                }
            elif statistic == "events":
                blocks |= {f"Events: {labels[s]}": so_far(n) for s, n in self._events.items()}
            else:
                blocks["Censored"] = so_far(counts.n_censor)
        early = times < self.curves.start
        return {self._qualified(k): np.where(early, np.nan, each.T) for k, each in blocks.items()}

    @cached_property
    def _left(self) -> list[str]:
        """The states that the drawn transitions leave, or else all in which anyone is followed."""
        response = self.curves.frame.response
        moves, codes = response.moves, response.states_now
        if self.of_transitions:
            codes = moves.origins[[moves.find(label) for label in self.states]]
        return [moves.states[k] for k in np.unique(codes)]

    @cached_property
    def _events(self) -> dict[str, Floats]:
        """In each slot, the transitions that are drawn, or the entries into the states that are."""
        assert isinstance(self.curves, StepTables)
        counts = self.curves.counts
        if not self.of_transitions:
            return {state: counts.n_event[state] for state in self.states}
        response, weights = counts.frame.response, counts.frame.sampling.row_weights
        made = {k: only_transition(response, response.moves.find(k)).event for k in self.states}
        return {label: counts.sets.at_exit(each * weights) for label, each in made.items()}
