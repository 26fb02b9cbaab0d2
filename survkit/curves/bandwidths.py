"""What the events behind a curve say about how to smooth its hazard."""

from dataclasses import dataclass

import numpy as np

from survkit.arrays import Floats, Ints

_GAPS = 2.5  # to a bandwidth; with fewer, the smooth ripples between evenly spaced times
_HEAP_EVENTS, _HEAP_RATIO, _HEAP_SHARE = 10, 3, 0.1
_FEW_AT_RISK = 10


@dataclass(frozen=True, eq=False)
class Evidence:
    """One stratum's follow-up from `first` to `last`, and its events at ascending `times`.

    Attributes
    ----------
    events, at_risk : ndarray
        At each time. Sampling weights are scaled to a mean of 1.
    widths : ndarray or None
        Those of the intervals around the times, if the events are spread over intervals.
    """

    first: float
    last: float
    times: Floats
    events: Floats
    at_risk: Floats
    widths: Floats | None = None

    def bandwidth(self) -> float:
        """Return Silverman's rule of thumb, widened to bridge the gaps between the events.

        Cross-validation is erratic with few events, and shrinks to nothing with heaped times.
        """
        times, events, most = self.times, self.events, (self.last - self.first) / 2
        chosen = most
        if len(times) > 1:
            shares = events / events.sum()
            deviation = np.sqrt(shares @ (times - shares @ times) ** 2)
            quartiles = np.interp([0.25, 0.75], shares.cumsum() - shares / 2, times)
            rule = 2.34 * min(deviation, np.ptp(quartiles) / 1.349) * events.sum() ** -0.2
            chosen = min(max(rule, _GAPS * self._gap()), most)
        return float(f"{chosen:.3g}")  # so that it can be quoted, and given again

    def well_observed(self, bandwidth: float) -> tuple[float, float]:
        """Return the follow-up without ends that rest on very few at risk, or on no event."""
        if not len(self.times):
            return self.first, self.last
        enough = np.flatnonzero(self.at_risk >= min(_FEW_AT_RISK, self.at_risk.max() / 4))
        early, late, reach = self.times[: enough[0]], self.times[enough[-1] + 1 :], bandwidth / 2
        start = max(early[-1] + reach, self.times[enough[0]]) if len(early) else self.first
        stop = late[0] - reach if len(late) else min(self.times[-1] + reach, self.last)
        return (start, stop) if stop - start > reach else (self.first, self.last)

    def _gap(self) -> float:
        """Return the typical distance between event times, or between the heaps among them."""
        events, gaps = self.events, np.diff(self.times)
        if self.widths is not None:
            return float(np.quantile(gaps - (self.widths[1:] + self.widths[:-1]) / 2, 0.75))
        gap = np.quantile(gaps, 0.75)
        heaps = events >= max(_HEAP_EVENTS, _HEAP_RATIO * events.mean())
        if heaps.sum() > 2 and events @ heaps >= _HEAP_SHARE * events.sum():
            gap = max(gap, np.median(np.diff(self.times[heaps])))
        return float(gap)


def first_entries(entry: Floats | None, codes: Ints) -> Floats | None:
    """Return when each stratum's follow-up starts, if its rows have entry times."""
    if entry is None:
        return None
    first = np.full(codes.max() + 1, np.inf)
    np.minimum.at(first, codes, entry)
    return first


def span_at_risk(entry: Floats, time: Floats, codes: Ints, origin: float) -> Floats:
    """Return each stratum's first entry and last exit, among rows that are ever at risk.

    In a multi-state model, the rows that are in other states end as they start.
    """
    span, at_risk = np.full((2, codes.max() + 1), [[np.inf], [origin]]), entry < time
    np.minimum.at(span[0], codes[at_risk], entry[at_risk])
    np.maximum.at(span[1], codes[at_risk], time[at_risk])
    span[0] = span[0].clip(origin, span[1])
    return span
