"""Signs that rows with no `id` are in fact the successive stays of the same subjects."""

import numpy as np

from survkit.arrays import Bools
from survkit.errors import SurvkitError, name_rows
from survkit.frame.frame import ModelFrame
from survkit.frame.response import Response

CLOCK_RESET = (
    "each cluster's rows look like one subject's stays, with time counted afresh in each state"
    " (clock reset). State probabilities need one clock: use Surv(start, stop, event) with id="
)
# A pattern must hold so often, in so many cases, before chance is ruled out.
_MOSTLY, _FEWEST = 0.9, 10


def require_separate_rows(frame: ModelFrame) -> None:
    """Raise an error if (start, stop] rows go on where others end in an event."""
    if frame.response.entry is None:
        return
    for goes_on in (_after_the_row_above, _after_every_event):
        if (rows := goes_on(frame.response)).any():
            raise SurvkitError(
                "These rows look like multi-state histories: each of"
                f" {name_rows(frame.index[frame.used[rows]])} starts just as another ends in an"
                " event. Name each row's subject with id=, which survfit() and coxph() need in"
                " order to follow them. If every row is a different subject, use id=data.index."
            )


def _after_the_row_above(response: Response) -> Bools:
    entry = response.entries
    after_event = np.append(False, response.event[:-1]) & (entry > entry.min())
    goes_on = after_event & (entry == np.roll(response.time, 1))
    return np.asarray(goes_on & (goes_on.sum() >= max(_FEWEST, after_event.sum()) / 2))


def _after_every_event(response: Response) -> Bools:
    """In any order of the rows, as many start at each time as end then in certain causes."""
    assert response.cause is not None
    late, event = response.entries > response.entries.min(), response.event
    if not late.any() or not np.isin(response.entries[late][:100], response.time[event]).any():
        return np.zeros(len(late), dtype=bool)
    times, place = np.unique(
        np.append(response.entries[late], response.time[event]), return_inverse=True
    )
    starts, place = np.bincount(place[: late.sum()], minlength=len(times)), place[late.sum() :]
    ends = np.zeros_like(starts)
    for code in np.unique(response.cause[event]):
        own = np.bincount(place[response.cause[event] == code], minlength=len(times))
        ends += own * ((own <= starts)[own > 0].mean() >= _MOSTLY)
    equal = (starts == ends)[(starts > 0) | (ends > 0)]
    return np.asarray(late & (equal.sum() >= max(_FEWEST, _MOSTLY * len(equal))))


def resets_clock(frame: ModelFrame) -> bool:
    """Tell whether clusters are subjects whose stays all count from 0.

    All but one of such a cluster's rows are then in a state that another of them enters.
    """
    response, clusters = frame.response, frame.cluster
    if not response.multistate or response.entry is not None or clusters is None:
        return False
    surplus = np.zeros((clusters.max() + 1, len(response.states)))
    np.add.at(surplus, (clusters, response.states_now), 1)
    np.add.at(surplus, (clusters[response.event], response.destinations[response.event]), -1)
    chained = (surplus.clip(0).sum(axis=1) <= 1)[np.bincount(clusters) > 1]
    return bool(len(chained) and chained.mean() >= _MOSTLY)
