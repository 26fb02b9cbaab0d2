"""Reading a response that has several causes or states."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from survkit.errors import SurvkitError, listing, name_rows, suggest
from survkit.formula.labels import level_label
from survkit.frame.frame import ModelFrame
from survkit.frame.response import Response
from survkit.frame.transitions import EVENT_FREE
from survkit.frame.unnamed_subjects import require_separate_rows

ONLY_COMPETING = "cause= goes with competing risks: Surv(time, cause, censored=...)."
ONLY_STATES = (
    "state=, transition= and p0= go with competing risks or a multi-state model, where the event is"
    " a factor whose first level is censoring."
)
_BY_STATE = "a multi-state model has no one event. Use type='pstate' or 'rmst', with state="
_ONE_OUTCOME = "a multi-state history has no one time of an event to set against a prediction"
NOT_MULTISTATE = {
    **dict.fromkeys(("survival", "failure", "cif", "quantile", "median", "mean"), _BY_STATE),
    **dict.fromkeys(("validate", "evaluate", "calibration", "net_benefit"), _ONE_OUTCOME),
    "simulate": "a multi-state history is more than one time of an event",
}


def require_one_start(response: Response) -> None:
    """Raise an error for a multi-state history, where causes have no meaning."""
    if response.multistate:
        raise SurvkitError(
            "This goes with competing risks, but these rows are multi-state histories, with the"
            f" transitions {listing(response.moves.descriptions, 6)}. Use state= or transition="
            " where there is such an option, or keep each subject's rows up to the first event."
        )


def transition_code(response: Response, name: Any) -> int:
    """Return the code, from 1, of a transition such as "1:2", or of a cause."""
    labelled = (
        isinstance(name, str) and name in response.moves.labels and name not in response.causes
    )
    if response.multistate or labelled or isinstance(name, tuple):
        return response.moves.find(name) + 1
    return cause_code(response, name)


def cause_or_transition(response: Response, cause: Any, transition: Any) -> Any:
    """Return whichever of the two options is given. Both name a hazard."""
    if transition is None:
        return cause
    if cause is not None:
        raise SurvkitError("Give either cause= or transition=.")
    if not response.causes:
        raise SurvkitError(ONLY_STATES)
    k = response.moves.find(transition)
    return response.moves.labels[k] if response.multistate else response.causes[k]


def cause_code(response: Response, cause: Any) -> int:
    """Return the code, from 1, of the cause with this label."""
    require_one_start(response)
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
    require_one_start(response)
    return only_transition(response, code - 1)


def only_transition(response: Response, transition: int) -> Response:
    """Return the response of one transition. A row that is not at risk of it ends as it starts."""
    moves, entry = response.moves, response.entry
    origin, destination = moves.pairs[transition]
    made = response.destinations == destination
    if response.multistate or response.excluded is not None:
        at_risk = response.states_now == origin
        at_risk &= True if response.excluded is None else ~response.excluded[:, transition]
        made, entry = made & at_risk, np.where(at_risk, response.entries, response.time)
    return Response(
        "right" if entry is None else "counting",
        response.left,
        np.where(made, response.right, np.inf),
        entry,
        coding=moves.labels[transition] if response.multistate else moves.states[destination],
        time_label=response.time_label,
        single=response.single,
    )


def subdistribution(response: Response, code: int) -> Response:
    """Return the response in which a row with another cause outlasts every event of this one."""
    competing, beyond = response.event & (response.cause != code), 2 * abs(response.time).max() + 1
    return replace(only_cause(response, code), left=np.where(competing, beyond, response.left))


def any_cause(response: Response) -> Response:
    """Return the response in which an event of any cause is the event."""
    require_one_start(response)
    kind = "right" if response.entry is None else "counting"
    return replace(response, kind=kind, cause=None, causes=(), transitions=None, excluded=None)


def require_events(response: Response, code: int, remedy: str = "") -> None:
    """Raise an error for a cause that no row has."""
    if not np.any(response.cause == code):
        name = response.causes[code - 1]
        raise SurvkitError(f"No row in use ends in the cause {name!r}. {remedy}".rstrip())


def require_single_events(frame: ModelFrame) -> None:
    """Raise an error for a subject who goes on after an event."""
    sampling, response = frame.sampling, frame.response
    if (subjects := sampling.id or sampling.cluster) is None:
        require_separate_rows(frame)
        return
    order = np.lexsort((response.event, response.time, subjects.codes))
    this, following = order[:-1], order[1:]
    same = subjects.codes[this] == subjects.codes[following]
    goes_on = same & response.event[this]
    if sampling.id is None:
        # Clusters are taken for subjects if nearly all of their rows follow one another in time.
        in_turn = response.entries[following] >= response.time[this]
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
            " multi-state history, which survfit() and coxph() take if id= names the subjects."
            f" Otherwise keep each subject's rows up to the first event, or {remedy}"
        )


def state_remarks(response: Response) -> tuple[str, ...]:
    """Explain the name of the first state, if the data gave it none."""
    meaning = "the state before any transition" if response.multistate else "free of every event"
    return (f"{EVENT_FREE} is {meaning}.",) * (EVENT_FREE in response.states)
