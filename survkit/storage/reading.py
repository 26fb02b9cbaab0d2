"""From the text of a file to a model. A new model adds an entry to `_READERS`."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from survkit.arrays import Floats
from survkit.curves.predictor import BaselineModel, Predictor
from survkit.errors import SurvkitError, silenced
from survkit.formula.values import Categories
from survkit.frame import Accepts, Design
from survkit.frame.accepts import RESPONSES, UNTIMED
from survkit.frame.rows import Schema
from survkit.frame.specials import Special
from survkit.models.cox.curves import CoxBaseline
from survkit.models.cox.transforms import TimeTerms
from survkit.models.interval_cox.links import LINKS
from survkit.models.multistate.layout import Layout, lay_out
from survkit.models.parametric.accepted import accepts_of
from survkit.models.parametric.distribution import FamilyModel
from survkit.models.parametric.equations import r_equations, require_terms, stata_equations
from survkit.storage.baselines import read_hazards, read_jumps, read_robust_errors
from survkit.storage.descriptions import read_description, read_response
from survkit.storage.estimates import (
    Relations,
    StoredEstimates,
    read_aliasing,
    read_estimates,
    read_reference,
)
from survkit.storage.families import read_family
from survkit.storage.files import verified
from survkit.storage.models import (
    SavedCox,
    SavedCoxnet,
    SavedFineGray,
    SavedHazards,
    SavedIntervalCox,
    SavedModel,
    SavedParametric,
    SavedPoisson,
    SavedSurvreg,
)
from survkit.storage.records import Damaged, Record, Unsupplied
from survkit.storage.schemas import read_schema
from survkit.storage.time_terms import read_time_terms
from survkit.storage.transition_models import SavedCauses, SavedTransitions, errors_of
from survkit.storage.transitions import read_rules, read_start
from survkit.storage.version_1 import with_gaps

Env = Mapping[str, Any]
_SPECIALS = ("strata", "cluster", "offset")
_PENALISED = (*_SPECIALS, "pspline", "ridge")
_NO_STEPS = np.empty(0)


def read_model(text: bytes, env: Env) -> SavedModel:
    """Return the model in a file. Any fault in its content raises `Damaged`."""
    try:
        file = Record(verified(text))
    except RecursionError:
        raise Damaged("its lists are nested too deeply") from None
    file.text("saved_by")
    try:
        with silenced():
            model = _READERS[file.record("model").choice("kind", _READERS)](file, env)
    except (Damaged, Unsupplied):
        raise
    except SurvkitError as error:
        raise Damaged(f"its formula or family is not valid. {str(error).rstrip('.')}") from None
    if unknown := next(file.unread(), None):
        raise Damaged(f"it has the unknown field {unknown:.80}")
    return replace(model, _text=text)


def _shared(
    file: Record,
    schema: Schema,
    stored: StoredEstimates,
    baseline: BaselineModel | None,
    steps: Floats,
    width: int,
    relations: Relations | None = None,
) -> dict[str, Any]:
    """Return the fields of every model. It has `width` main columns."""
    among_rows, differences = relations or read_aliasing(file, schema, stored.estimate, width)
    predictor = Predictor(
        schema=schema,
        effects=np.nan_to_num(stored.estimate),
        covariance=None,
        baseline=baseline,
        reference=read_reference(file.record("reference"), schema),
        aliasing=among_rows,
    )
    described = read_description(file, steps)
    return {
        "_stored": stored,
        "_described": described,
        "_points": predictor,
        "_relations": differences,
    }


def _schema(file: Record, env: Env, specials: Collection[str | Special], **options: Any) -> Schema:
    response = file.record("response")
    kind = response.text("kind")
    if (kind == "count") != (file.record("model").text("kind") == "Poisson"):
        raise response.fault("kind", "does not suit the kind of model")
    responses = [kind] if kind in UNTIMED else [each for each in RESPONSES if each not in UNTIMED]
    accepts = Accepts("load", responses, tuple(specials), **options)
    schema = read_schema(file.record("formula"), accepts, env)
    # Contrasts take the square of the levels in memory, so count them before they are laid out.
    count, specification = len(file.record("coefficients").texts("names")), schema.specification
    for label in set(specification.term_variables()) - set(specification.with_role("columns")):
        if (
            isinstance(factor := schema.fitted[label], Categories)
            and len(factor.levels) > count + 1
        ):
            raise Damaged(f"{label} has more levels than the model has coefficients")
    return schema


def _has_baseline(model: Record, schema: Schema) -> bool:
    """Tell whether there is one. It needs the labels of any strata."""
    if model.has("baseline") and schema.specification.strata and schema.strata is None:
        raise model.fault("baseline", "has no labels for its strata")
    return model.has("baseline")


def _parametric(file: Record, env: Env) -> SavedModel:
    model = file.record("model")
    family = read_family(model.record("family"), env)
    scales = model.choice("strata_change", ("scale", "every parameter")) == "scale"
    schema = _schema(
        file,
        env,
        _PENALISED if scales else accepts_of(family).specials,
        strata="groups" if scales else "equations",
        positive_times=family.positive,
        signed_times=not family.positive,
    )
    require_terms(schema, family)
    equations = (r_equations if scales else stata_equations)(schema, family)
    if len(equations) != 1 + len(family.ancillary):
        raise model.fault("strata_change", "does not suit the family")
    names = [name for equation in equations for name in equation.names]
    stored, baseline = (
        read_estimates(file.record("coefficients"), names),
        FamilyModel(family, equations),
    )
    return (SavedSurvreg if scales else SavedParametric)(
        **_shared(file, schema, stored, baseline, _NO_STEPS, len(equations[0].names)),
        family=family,
        equations=equations,
        _ratios_vary=model.flag("ratios_vary"),
    )


def _semiparametric(file: Record, env: Env) -> SavedModel:
    model, schema = file.record("model"), _schema(file, env, _SPECIALS, intercept="absorb")
    links = {link.name: link for link in LINKS.values()}
    link, names = links[model.choice("link", links)], schema.designs["main"].names
    stored, baseline, steps = read_estimates(file.record("coefficients"), names), None, _NO_STEPS
    if _has_baseline(model, schema):
        baseline = read_jumps(model.record("baseline"), schema, link)
        steps = np.append(baseline.jumps.left, baseline.jumps.right)
    return SavedIntervalCox(**_shared(file, schema, stored, baseline, steps, len(names)), link=link)


def _poisson(file: Record, env: Env) -> SavedModel:
    schema = _schema(file, env, ("cluster", "offset"))
    names = schema.designs["main"].names
    stored = read_estimates(file.record("coefficients"), names)
    return SavedPoisson(**_shared(file, schema, stored, None, _NO_STEPS, len(names)))


def _cox_formula(
    file: Record, env: Env, wide: bool = False
) -> tuple[Schema, TimeTerms | None, Design]:
    """Return the formula of a partial likelihood, its `tt()` terms, and its columns with those."""
    schema = _schema(file, env, [*_PENALISED, "tt", "frailty"], intercept="absorb", wide=wide)
    terms = read_time_terms(file.record("model"), schema, env)
    return schema, terms, terms.design if terms else schema.designs["main"]


def _steps_of(baseline: CoxBaseline) -> Floats:
    return np.append(baseline.timeline.time, baseline.last_times)


def _hazards(kind: type[SavedHazards], file: Record, env: Env) -> SavedModel:
    model, response = file.record("model"), file.record("response")
    schema, terms, design = _cox_formula(file, env, wide=kind is SavedCoxnet)
    if bool(causes := response.texts("causes")) != (kind is SavedFineGray):
        raise response.fault("causes", "do not suit the kind of model")
    stored, width = read_estimates(file.record("coefficients"), design.names), len(design.names)
    states = {response.choice("modelled_cause", causes): 1} if causes else {"": 0}
    baseline, errors, steps = None, None, _NO_STEPS
    if _has_baseline(model, schema):
        record = model.record("baseline")
        (found,) = read_hazards(record, schema, terms, 1, states, kind is not SavedCoxnet)
        baseline, steps = with_gaps(found, file, schema), _steps_of(found)
        errors = read_robust_errors(record, [found], stored.covariance, np.arange(width))
    shared = _shared(file, schema, stored, baseline, steps, width)
    if kind is SavedCoxnet:
        shared["penalty"] = model.number("penalty", "nonnegative")
    return kind(**shared, _terms_of_time=terms, _robust_errors=errors)


def _layout(file: Record, design: Design, multistate: bool) -> Layout:
    model, response = file.record("model"), read_response(file.record("response"), _NO_STEPS)
    if not response.causes or response.multistate != multistate:
        raise file.fault("response", "does not suit the kind of model")
    rules = read_rules(model.record("by_transition")) if "by_transition" in model else None
    if rules and model.records("time_functions"):
        raise model.fault("by_transition", "does not go with tt()")
    return lay_out(response.moves, design, rules)


def _transitions(kind: type[SavedTransitions], file: Record, env: Env) -> SavedModel:
    model, multistate = file.record("model"), kind is not SavedCauses
    schema, terms, design = _cox_formula(file, env)
    layout, width = _layout(file, design, multistate), len(design.names)
    stored = read_estimates(file.record("coefficients"), layout.design.names)
    count, joint, errors, steps = len(layout.transitions), None, None, _NO_STEPS
    if _has_baseline(model, schema):
        record, columns = model.record("baseline"), None if layout.whole else len(stored.names)
        found = read_hazards(record, schema, terms, count, {"": 0}, True, columns)
        found = [with_gaps(each, file, schema) for each in found]
        joint = read_start(record, found, layout, multistate)
        errors = read_robust_errors(record, found, stored.covariance, layout.positions.ravel())
        steps = np.append(_steps_of(found[0]), joint.start)
    relations = [
        read_aliasing(file, schema, stored.estimate[layout.own([k])], width, k + 1)
        for k in range(count)
    ]
    parts = []
    for k in range(count) if layout.whole else ():
        own, baseline = layout.positions[k], joint.parts[k] if joint else None
        estimates = stored.take(own, design.names)
        shared = _shared(file, schema, estimates, baseline, steps, width, relations[k])
        own_errors = errors_of(errors, layout, k) if errors else None
        parts.append(SavedCox(**shared, _terms_of_time=terms, _robust_errors=own_errors))
    among_rows = [each for rows, _ in relations for each in rows]  # a row must suit them all
    return kind(
        **_shared(file, schema, stored, joint, steps, width, (among_rows, None)),
        _terms_of_time=terms,
        _robust_errors=errors,
        _layout=layout,
        _own_models=tuple(parts),
        _differences=tuple(differences for _, differences in relations),
    )


_READERS: dict[str, Callable[[Record, Env], SavedModel]] = {
    "Cox": partial(_hazards, SavedCox),
    "elastic net Cox": partial(_hazards, SavedCoxnet),
    "cause-specific Cox": partial(_transitions, SavedCauses),
    "multi-state Cox": partial(_transitions, SavedTransitions),
    "Fine-Gray": partial(_hazards, SavedFineGray),
    "interval-censored": _semiparametric,
    "parametric": _parametric,
    "Poisson": _poisson,
}
