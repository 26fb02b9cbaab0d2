"""The reverse Kaplan-Meier estimate: the distribution of follow-up, had nobody had the event."""

from dataclasses import replace

import numpy as np
import pandas as pd

from survkit.arrays import Bools, Floats
from survkit.errors import SurvkitError, name_rows
from survkit.frame import ModelFrame
from survkit.frame.grouping import groups_of
from survkit.frame.sampling import with_variance
from survkit.prediction.curve_tables import Curves


def reversed_frame(frame: ModelFrame) -> ModelFrame:
    """Make each subject's censoring the event, and an event of any cause a censoring."""
    response = frame.response
    if response.kind in ("left", "interval"):
        raise SurvkitError(
            "reverse=True needs right-censored data: with left or interval censoring, a row does"
            " not say when its follow-up ended. Use the time of the last visit, as in"
            " Surv(last_visit, event)."
        )
    censored = ~response.event & _last_rows(frame)
    swapped = replace(
        response,
        kind="right" if response.entry is None else "counting",
        right=np.where(censored, response.time, np.inf),
        cause=None,
        causes=(),
        transitions=None,
        current=None,
        coding=f"censorings, in place of {response.coding}"
        if response.coding and not response.causes
        else "censorings",
    )
    # Competing or repeated events made the variance robust, and these are gone.
    sampling = replace(frame.sampling, robust=False, dependent=False)
    sampling = with_variance(sampling, swapped, frame.arguments["robust"])
    return replace(frame, response=swapped, sampling=sampling)


def marked_as_reverse(curves: Curves) -> Curves:
    """Give the curves of a reversed frame their name and their explanation."""
    remarks = [
        "Censorings count as events and events as censorings, so the median is the median"
        " follow-up."
    ]
    if curves.frame.response.entry is not None and curves.frame.id is None:
        remarks.append("With no id=, each row is taken to be a different subject.")
    name = "Reverse Kaplan-Meier"
    plain = curves.method == "Kaplan-Meier"
    return replace(
        curves,
        reverse=True,
        title=f"{name} estimate" + ("" if plain else f". {curves.title}"),
        method=name if plain else f"Reverse {curves.method}",
        remarks=(*curves.remarks, *remarks),
    )


def _last_rows(frame: ModelFrame) -> Bools:
    """Mark the rows that end a subject's follow-up."""
    time, entry, subjects = frame.response.time, frame.response.entry, frame.id
    if entry is None:
        return np.ones(frame.n, dtype=bool)
    if subjects is None:
        _require_separate_subjects(frame, entry)
        return np.ones(frame.n, dtype=bool)
    order = np.lexsort((time, subjects))
    this, following = order[:-1], order[1:]
    overlap = (subjects[this] == subjects[following]) & (entry[following] < time[this])
    # A subject who is in several groups at once, as with two eyes, has a follow-up in each.
    parallel = np.isin(subjects, subjects[this[overlap]])
    tracks = groups_of(frame, with_strata=True).codes * parallel
    return np.asarray(time == pd.Series(time).groupby([subjects, tracks]).transform("max"))


def _require_separate_subjects(frame: ModelFrame, entry: Floats) -> None:
    """Raise an error if a row starts just when a censored one, of the same cluster, stops."""
    response = frame.response
    clusters = np.zeros(frame.n) if frame.cluster is None else frame.cluster
    starts, stops = (
        pd.MultiIndex.from_arrays([clusters, times]) for times in (entry, response.time)
    )
    if (continued := stops.isin(starts) & ~response.event).any():
        raise SurvkitError(
            "reverse=True must tell a censoring from a row that goes on in another, and other rows"
            f" start at the end of {name_rows(frame.index[frame.used[continued]])}. Pass id=, which"
            " names each row's subject; if every row is a different subject, use id=data.index."
        )
