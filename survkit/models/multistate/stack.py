"""The Cox model of one transition, or of several stacked.

Every such model has all the rows, and those in other states are never at risk. So the models of a
fit share their rows, strata and times.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from survkit.arrays import Bools, Floats, Ints
from survkit.curves.aliasing import Aliasing
from survkit.formula.values import Factor, Positions
from survkit.frame import Design, ModelFrame, Response
from survkit.frame.causes import only_transition
from survkit.frame.sampling import Units
from survkit.models.cox.model import CoxModel
from survkit.models.multistate.layout import Layout


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Stack(ModelFrame):
    """A copy of a frame's rows for each of some transitions, with the columns of coefficients."""

    columns: Floats
    design: Design

    @classmethod
    def of(cls, frame: ModelFrame, columns: Floats, design: Design) -> Self:
        """Give a frame's rows these columns."""
        shared = {each.name: getattr(frame, each.name) for each in fields(ModelFrame)}
        return cls(**shared, columns=columns, design=design)

    @property
    def designs(self) -> Mapping[str, Design]:
        return {"main": self.design}

    def matrix(self, equation: str = "main", positions: Positions | None = None) -> Floats:
        return self.columns[slice(None) if positions is None else positions].copy("F")

    def take(self, positions: Positions) -> Self:
        return replace(super().take(positions), columns=self.columns[positions])


def transition_model(model: CoxModel, transition: int) -> CoxModel:
    """Return the model of one transition, with all of the formula's columns."""
    frame = model.frame
    own = replace(frame, response=only_transition(frame.response, transition))
    return replace(model, frame=own, marked=frame.response.event)


def stacked_model(
    model: CoxModel, layout: Layout, members: Sequence[int], positions: Ints
) -> CoxModel:
    """Return the model of some transitions together, in the coefficients at `positions`."""
    frame, copies = model.frame, len(members)
    if frame.sampling.units is None:  # a row's copies are not independent
        frame = replace(
            frame, sampling=replace(frame.sampling, id=Units(np.arange(frame.n), "row"))
        )
    # A value may be missing in rows that are not at risk.
    matrix, rows = np.nan_to_num(frame.matrix()), np.tile(np.arange(frame.n), copies)
    leaders, baseline = np.unique(layout.baselines[list(members)], return_inverse=True)
    levels, strata = frame.strata.levels if frame.strata else ("",), frame.strata
    taken = frame.take(rows)
    if len(leaders) > 1:
        names = (
            f"{layout.transitions.labels[k]} {each}".strip() for k in leaders for each in levels
        )
        strata = Factor(baseline.repeat(frame.n) * len(levels) + taken.stratum_codes, tuple(names))
        taken = replace(taken, strata=strata, schema=replace(frame.schema, strata=strata.levels))
    design = layout.design
    if len(positions) < len(design.names):
        design = Design(tuple(design.names[k] for k in positions), (), False)
    taken = replace(taken, response=_joined([only_transition(frame.response, k) for k in members]))
    stack = Stack.of(
        taken, np.vstack([layout.columns(matrix, k, positions) for k in members]), design
    )
    return replace(model, frame=stack, marked=frame.response.event[rows])


def relations_in(frame: ModelFrame, transition: int, used: Bools) -> list[Aliasing]:
    """Return the linear relations among the `used` columns, in the rows at risk of a transition."""
    own = only_transition(frame.response, transition)
    rows = frame.take(np.flatnonzero(own.ever_at_risk))
    if used.all():
        return Aliasing.of(rows, "main", [])
    stack = Stack.of(rows, np.where(used, rows.matrix(), 0), rows.designs["main"])
    found = Aliasing.of(stack, "main", [])
    return [replace(each, relations=each.relations * used[:, None]) for each in found]


def _joined(parts: Sequence[Response]) -> Response:
    left, right = (np.concatenate([getattr(x, end) for x in parts]) for end in ("left", "right"))
    if all(each.entry is None for each in parts):
        return replace(parts[0], left=left, right=right)
    entry = np.concatenate([each.entries for each in parts])
    return replace(parts[0], kind="counting", left=left, right=right, entry=entry)
