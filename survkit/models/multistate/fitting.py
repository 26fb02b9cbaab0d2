"""Fitting the Cox models of every transition."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from survkit.errors import SurvkitError
from survkit.estimation.driver import starting_values
from survkit.estimation.recipe import Recipe
from survkit.frame import ModelFrame
from survkit.frame.causes import only_transition
from survkit.models.cox.fitted import CoxFit
from survkit.models.cox.fitting import cox_fields, cox_model
from survkit.models.cox.model import CoxModel
from survkit.models.multistate import fitted
from survkit.models.multistate.layout import Layout, lay_out
from survkit.models.multistate.one_cause import FirthOneCauseFit, OneCauseFit
from survkit.models.multistate.rules import Rules
from survkit.models.multistate.stack import stacked_model, transition_model

# By whether there are only competing risks, and Firth's penalty.
_KINDS = {
    (False, False): fitted.MultiStateFit,
    (False, True): fitted.FirthMultiStateFit,
    (True, False): fitted.CauseSpecificFit,
    (True, True): fitted.FirthCauseSpecificFit,
}


def with_exclusions(frame: ModelFrame, rules: Rules) -> ModelFrame:
    """Leave a row that lacks a variable out of just the transitions that use it, as R does.

    This is decided once, so that refits with fewer terms have the same rows.
    """
    response, design = frame.response, frame.designs["main"]
    if not response.causes:
        raise SurvkitError(
            "A list of formulas shares terms out among transitions, so the event must be a factor"
            " whose first level is censoring. With one kind of event, give one formula."
        )
    layout = lay_out(response.moves, design, rules)
    excluded = np.zeros((frame.n, len(response.moves)), dtype=bool)
    for term in design.terms:
        for label in rules.optional.intersection(term.variables):
            excluded |= frame.variables[label].missing()[:, None] & layout.needs(term)
    optional = rules.optional.intersection(frame.variables)  # update() may have dropped some
    if not any(frame.variables[label].missing().any() for label in optional):
        return frame
    at_risk = response.states_now[:, None] == response.moves.origins
    frame = replace(frame, response=replace(response, excluded=excluded & at_risk))
    useless = at_risk.any(axis=1) & (excluded | ~at_risk).all(axis=1)
    return frame.keeping(np.flatnonzero(~useless), "missing values").with_own_strata()


def fit_transitions(
    model: CoxModel, recipe: Recipe, of_cause: Callable[..., CoxFit]
) -> fitted.MultiStateFit:
    """Fit every transition. Unless they are linked, the likelihood has a factor for each.

    `of_cause` is the fitter with which `update` repeats one transition's fit.
    """
    frame, response, rules = model.frame, model.frame.response, recipe.options.get("rules")
    if rules and model.time_terms:
        raise SurvkitError("tt() does not go with a list of formulas. Use survsplit().")
    _require_events(frame)
    layout = lay_out(response.moves, model.design, rules)
    names, start = layout.design.names, recipe.options.get("init")
    if start is not None:
        zeros = np.zeros(len(names))
        start = starting_values(start, names, zeros, len(names), zeros == 0)
    every, parts = list(range(len(response.moves))), []
    for members in [every] if layout.linked else [[k] for k in every]:
        own = layout.own(members)
        part = transition_model(model, members[0])
        options = {**recipe.options, "cause": part.frame.response.coding}
        part = part if layout.whole else stacked_model(model, layout, members, own)
        options["init"] = None if start is None else start[own]
        found = cox_fields(part, Recipe(_fit_one_cause, of_cause, options))
        found["options"]["init"] = None  # it belongs to the whole fit
        parts.append(_one_cause(found))
    kind = _KINDS[not response.multistate, recipe.options["firth"]]
    return kind(**recipe.fields(frame), **_product(parts, layout), _model=model, _layout=layout)


def _require_events(frame: ModelFrame) -> None:
    response, moves = frame.response, frame.response.moves
    for k in range(len(moves)):
        if only_transition(response, k).event.any():
            continue
        if response.multistate:
            raise SurvkitError(f"No row in use makes the transition from {moves.descriptions[k]}.")
        raise SurvkitError(
            f"No row in use ends in the cause {response.causes[k]!r}. Leave it out of the levels"
            " of the status."
        )


def _product(parts: list[OneCauseFit], layout: Layout) -> dict[str, Any]:
    """Return the fields of the fit whose likelihood has these factors."""
    estimate = np.concatenate([part.estimate for part in parts])
    root, kept = block_diag(*(part.covariance_root for part in parts)), ~np.isnan(estimate)
    infinite = np.concatenate([np.isin(part.names, part.infinite) for part in parts])
    return {
        "names": layout.design.names,
        "estimate": estimate,
        "covariance": np.where(np.outer(kept, kept), root @ root.T, np.nan),
        "covariance_root": root,
        "loglik": sum(part.loglik for part in parts),
        "converged": all(part.converged for part in parts),
        "iterations": max(part.iterations for part in parts),
        "infinite": tuple(layout.design.names[k] for k in np.flatnonzero(infinite)),
        "_infinite_directions": block_diag(*(part._infinite_directions for part in parts)),
        "parts": tuple(parts),
    }


def _fit_one_cause(frame: ModelFrame, recipe: Recipe) -> OneCauseFit:
    model = cox_model(frame, recipe.options["ties"], recipe.options["tt"])
    return _one_cause(cox_fields(model, recipe))


def _one_cause(fields: dict[str, Any]) -> OneCauseFit:
    return (FirthOneCauseFit if fields["options"]["firth"] else OneCauseFit)(**fields)
