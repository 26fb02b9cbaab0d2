"""What rows with delayed entry leave unknown about a baseline."""

import numpy as np

from survkit.arrays import Floats
from survkit.errors import listing
from survkit.frame import ModelFrame
from survkit.models.interval_cox.curves import IntervalBaseline, Stretches
from survkit.models.interval_cox.profile import Profile

# A risk set is thin if it has fewer rows than this, and than this share of its later peak.
_THIN, _THIN_SHARE = 10, 0.25
# A fall in survival, or a share of the time axis, that is too large to pass over.
_NOTABLE = 0.1
_SMOOTH_ODDS = " For odds that count from time 0, use intervalreg(dist='loglogistic')."


def entry_warnings(
    frame: ModelFrame, profile: Profile, rises: Floats, baseline: IntervalBaseline
) -> tuple[str, ...]:
    """Say where the baseline is unknown, or rests on very few rows."""
    if not (stretches := baseline.stretches):
        return ()
    cells, odds = profile.likelihood.cells, not baseline.link.forgets and profile.x.size > 0
    strata = [""] if frame.strata is None else [f" in {each}" for each in frame.strata.levels]
    where, found = np.array(strata)[cells.owners[cells.stretches.codes]], []
    if len(breaks := np.delete(cells.stretches.last, stretches.starts.strata.last)):
        places = listing([f"time {cells.right[k]:g}{where[k]}" for k in breaks], 4)
        found.append(
            f"everyone at risk may have had the event by {places}, before later rows enter. The"
            " baseline then starts afresh. Curves follow the stretch of time with the most events,"
            f" given no event by {baseline.condition(np.arange(len(strata)))}; start_time= or"
            " given= chooses another."
            + f" The odds count from the start of each stretch.{_SMOOTH_ODDS}"
            * odds
        )
    elif odds and _starts_late(stretches):
        found.append(
            f"nobody is observed before {baseline.condition(np.arange(len(strata)))}. The odds"
            f" ratios are therefore those among subjects with no event by then.{_SMOOTH_ODDS}"
        )
    if len(gaps := np.flatnonzero(cells.finite)[cells.gaps]):
        places = listing([f"{cells.left[k]:g} to {cells.right[k]:g}{where[k]}" for k in gaps], 4)
        found.append(
            f"nobody is observed from {places}. The curves' fall over such a gap is"
            f" {'inferred from the model alone' if odds else 'taken to be 0'}. For curves that do"
            " not depend on it, give a later start_time."
        )
    if falls := _thin_falls(frame, profile, rises, stretches):
        places = listing([f"{p:.0%} by time {cells.right[k]:g}{where[k]}" for k, p in falls], 4)
        found.append(
            f"the average subject's curve falls by {places}, while fewer than {_THIN} rows are at"
            " risk. All its later values share that uncertain fall, so give a later start_time."
            + " It can also inflate the odds ratios; model='ph' does not have this weakness."
            * odds
        )
    return tuple(f"Under delayed entry, {text}" for text in found)


def _starts_late(stretches: Stretches) -> bool:
    return bool((stretches.starts.time > _NOTABLE * abs(stretches.jumps.last_times)).any())


def _thin_falls(
    frame: ModelFrame, profile: Profile, rises: Floats, stretches: Stretches
) -> list[tuple[int, float]]:
    """Return the last jump before each main stretch's risk set fills, and any notable fall."""
    likelihood, cells = profile.likelihood, profile.likelihood.cells
    at_risk, runs = cells.survived.spread(frame.sampling.frequencies), cells.stretches
    enough = np.minimum(_THIN, _THIN_SHARE * np.maximum.reduceat(at_risk, runs.first))
    thin = runs.accumulate(np.maximum, at_risk) < enough[runs.codes]
    fall = np.zeros(len(thin))
    fall[cells.finite] = -np.expm1(-likelihood.link.cumhaz(likelihood.levels(rises)))
    fall *= thin
    last = runs.first_where(fall == np.maximum.reduceat(fall, runs.first)[runs.codes])
    return [(k, fall[k]) for k in last[stretches.main] if fall[k] > _NOTABLE]
