"""From the text of a file to a model. A new model adds an entry to `_READERS`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from survkit.arrays import Floats
from survkit.curves.predictor import BaselineModel, Predictor
from survkit.errors import SurvkitError, silenced
from survkit.formula.values import Categories
from survkit.frame import Accepts
from survkit.frame.accepts import RESPONSES, UNTIMED
from survkit.frame.rows import Schema
from survkit.frame.specials import Special
from survkit.frame.transitions import Transitions
from survkit.inference.covariance import Covariance
from survkit.models.cox.curves import CoxBaseline
from survkit.models.interval_cox.links import LINKS
from survkit.models.multistate.curves import TransitionBaselines
from survkit.models.multistate.layout import lay_out
from survkit.models.parametric.accepted import accepts_of
from survkit.models.parametric.distribution import FamilyModel
from survkit.models.parametric.equations import r_equations, require_terms, stata_equations
from survkit.storage.baselines import read_hazards, read_jumps, read_robust_errors
from survkit.storage.descriptions import read_description
from survkit.storage.estimates import (
    StoredEstimates,
    read_aliasing,
    read_estimates,
    read_reference,
)
from survkit.storage.families import read_family
from survkit.storage.files import verified
from survkit.storage.models import (
    SavedCauses,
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
    cause: int = 1,
) -> dict[str, Any]:
    """Return the fields of every model. It has `width` main columns for this `cause`."""
    aliased = [each for each in file.records("aliasing") if each.number("cause") == cause]
    among_rows, differences = read_aliasing(aliased[0], schema, width) if aliased else ([], None)
    if np.isnan(stored.estimate).any() != bool(aliased):
        raise file.fault("aliasing", "does not match the estimates that are null")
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


def _hazards(kind: type[SavedHazards], file: Record, env: Env) -> SavedModel:
    model, response = file.record("model"), file.record("response")
    specials = [*_PENALISED, "tt", "frailty"]
    schema = _schema(file, env, specials, intercept="absorb", wide=kind is SavedCoxnet)
    terms, causes = read_time_terms(model, schema, env), response.texts("causes")
    if bool(causes) == (kind in (SavedCox, SavedCoxnet)):
        raise response.fault("causes", "do not suit the kind of model")
    columns = (terms.design if terms else schema.designs["main"]).names
    suffixes = [f"_{cause}" for cause in causes] if kind is SavedCauses else [""]
    names = [column + suffix for suffix in suffixes for column in columns]
    stored = read_estimates(file.record("coefficients"), names)
    states = {response.choice("modelled_cause", causes): 1} if kind is SavedFineGray else {"": 0}
    baselines: Sequence[CoxBaseline | None] = [None] * len(suffixes)
    errors, steps = None, _NO_STEPS
    if _has_baseline(model, schema):
        found = read_hazards(
            model.record("baseline"), schema, terms, len(suffixes), states, kind is not SavedCoxnet
        )
        baselines = found = [with_gaps(each, file, schema) for each in found]
        covariance = Covariance(stored.root, stored.directions)
        errors = read_robust_errors(model.record("baseline"), found, covariance)
        steps = np.append(found[0].timeline.time, found[0].last_times)
    if kind is not SavedCauses:
        shared = _shared(file, schema, stored, baselines[0], steps, len(columns))
        if kind is SavedCoxnet:
            shared["penalty"] = model.number("penalty", "nonnegative")
        return kind(**shared, _terms_of_time=terms, _robust_errors=errors)
    parts = []
    for k, baseline in enumerate(baselines):
        own = slice(k * len(columns), (k + 1) * len(columns))
        shared = _shared(
            file, schema, stored.take(own, columns), baseline, steps, len(columns), k + 1
        )
        parts.append(
            SavedCox(
                **shared, _terms_of_time=terms, _robust_errors=errors and errors.of_cause(k, own)
            )
        )
    design = terms.design if terms else schema.designs["main"]
    layout, joint = lay_out(Transitions.among_causes(causes), design, None), None
    if baselines[0]:
        initial = np.eye(len(causes) + 1)[:, [0] * len(found[0].last_times)]
        joint = TransitionBaselines(found, layout, found[0].first_time, initial)
    # A row must be estimable for every cause.
    aliasing = [each for part in parts for each in part._points.aliasing]
    predictor = replace(
        parts[0]._points, effects=np.nan_to_num(stored.estimate), baseline=joint, aliasing=aliasing
    )
    return SavedCauses(
        _layout=layout,
        _stored=stored,
        _described=parts[0]._described,
        _points=predictor,
        _terms_of_time=terms,
        _robust_errors=errors,
        _by_cause=tuple(parts),
    )


_READERS: dict[str, Callable[[Record, Env], SavedModel]] = {
    "Cox": partial(_hazards, SavedCox),
    "elastic net Cox": partial(_hazards, SavedCoxnet),
    "cause-specific Cox": partial(_hazards, SavedCauses),
    "Fine-Gray": partial(_hazards, SavedFineGray),
    "interval-censored": _semiparametric,
    "parametric": _parametric,
    "Poisson": _poisson,
}
