"""Reading a competing-risks frame: its causes and its histories."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from survkit.errors import SurvkitError, listing, name_rows, suggest
from survkit.formula.labels import level_label
from survkit.frame.frame import ModelFrame
from survkit.frame.response import Response

EVENT_FREE = "(s0)"
EVENT_FREE_NOTE = f"{EVENT_FREE} is free of every event."
ONLY_COMPETING = "cause= goes with competing risks: Surv(time, cause, censored=...)."


def cause_code(response: Response, cause: Any) -> int:
    """Return the code, from 1, of the cause with this label."""
    causes = response.causes
    if cause is None and len(causes) == 1:
        return 1
    choices = listing([repr(each) for each in causes], 12)
    if cause is None:
        raise SurvkitError(f"Say which cause is meant, with cause=. The causes are {choices}.")
    label = level_label(float(cause)) if isinstance(cause, Real) else cause
    if not isinstance(label, str) or label not in causes:
        raise SurvkitError(
            f"cause={cause!r} is not one of the causes, {choices}.{suggest(str(label), causes)}"
        )
    return causes.index(label) + 1


def only_cause(response: Response, code: int) -> Response:
    """Return the response in which every other cause is a censoring."""
    return replace(
        response,
        kind="right" if response.entry is None else "counting",
        right=np.where(response.cause == code, response.right, np.inf),
        cause=None,
        causes=(),
        coding=response.causes[code - 1],
    )


def subdistribution(response: Response, code: int) -> Response:
    """Return the response in which a row with another cause outlasts every event of this one."""
    competing, beyond = response.event & (response.cause != code), 2 * abs(response.time).max() + 1
    return replace(only_cause(response, code), left=np.where(competing, beyond, response.left))


def any_cause(response: Response) -> Response:
    """Return the response in which an event of any cause is the event."""
    kind = "right" if response.entry is None else "counting"
    return replace(response, kind=kind, cause=None, causes=())


def require_events(response: Response, code: int, remedy: str = "") -> None:
    """Raise an error for a cause that no row has."""
    if not np.any(response.cause == code):
        name = response.causes[code - 1]
        raise SurvkitError(f"No row in use ends in the cause {name!r}. {remedy}".rstrip())


def require_single_events(frame: ModelFrame) -> None:
    """Raise an error for a subject who goes on after an event."""
    sampling, response = frame.sampling, frame.response
    if (subjects := sampling.id or sampling.cluster) is None:
        return
    order = np.lexsort((response.event, response.time, subjects.codes))
    this, following = order[:-1], order[1:]
    same = subjects.codes[this] == subjects.codes[following]
    goes_on = same & response.event[this]
    if sampling.id is None:
        # Clusters are taken for subjects if nearly all of their rows follow one another in time.
        entry = np.full(frame.n, -np.inf) if response.entry is None else response.entry
        in_turn = entry[following] >= response.time[this]
        goes_on &= in_turn & (np.count_nonzero(same & in_turn) >= 0.9 * np.count_nonzero(same))
    if goes_on.any():
        remedy = (
            "use cluster= for rows that are separate but related."
            if sampling.id
            else "pass id=data.index if every row is a different subject."
        )
        raise SurvkitError(
            f"A subject of {subjects.label} has an event and then further rows, at"
            f" {name_rows(frame.index[frame.used[np.sort(this[goes_on])]])}. That is a"
            " multi-state history, which survkit does not fit. Keep each subject's rows up to the"
            f" first event and name the subjects with id=, or {remedy}"
        )


def states_of(causes: tuple[str, ...]) -> dict[str, int]:
    """Number the event-free state and then the causes. With no causes, that state has no name."""
    if EVENT_FREE in causes:
        raise SurvkitError(f"{EVENT_FREE!r} names the event-free state, so rename that cause.")
    return {name: k for k, name in enumerate((EVENT_FREE, *causes))} if causes else {"": 0}
