"""The table of one or more regression models."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survkit.arrays import Bools, Floats
from survkit.effects.pooling import Pooled, pool
from survkit.errors import SurvkitError, silenced
from survkit.estimation.fit import Fit
from survkit.formula.syntax import Call
from survkit.frame import Term
from survkit.frame.terms import covariate_terms
from survkit.inference.wald import wald_table
from survkit.models.multistate.cause_specific import CauseSpecificFit
from survkit.numerics.progress import progress
from survkit.numerics.sizes import MOST_TABULATED, require_size
from survkit.tables.names import Names, variable_name
from survkit.tables.term_rows import TermRow, is_curve, rows_of, tabulated_terms

Model = Fit | Pooled
COLUMNS = ["model", "variable", "level", "reference", "n", "events"]
ESTIMATES = ["estimate", "conf_low", "conf_high", "p_value"]
COLUMNS += [*ESTIMATES, "p_term"]


def fits_of(model: Model) -> Sequence[Fit]:
    """Return the fits to each imputed data set, or the one fit."""
    return model.fits if isinstance(model, Pooled) else [model]


def has_errors(model: Model) -> bool:
    """Tell whether the coefficients have standard errors, and so intervals and p-values."""
    return not fits_of(model)[0]._why_not("std_errors")


@dataclass(frozen=True)
class Tabulated:
    """The rows of one model, or of one cause in it.

    `records` has the columns of `Table.data`. It also has each row's `term`, the `coefficients`
    that it involves, whether any is `selected` by being other than 0, and its `heading` and `label`
    as they are shown.
    """

    name: str
    model: Model
    records: pd.DataFrame


def tabulate(
    models: Mapping[str, Model], names: Names, level: float, univariable: bool
) -> list[Tabulated]:
    """Tabulate each model, with a part for each cause of a cause-specific one."""
    for model in models.values():
        _check_model(fits_of(model)[0], univariable)
    if not univariable:
        sources = {name: (model, _each_term(model)) for name, model in models.items()}
    elif len(models) == 1:
        (model,) = models.values()
        sources = {
            "Univariable": (model, _alone(model)),
            "Multivariable": (model, _each_term(model)),
        }
    else:
        raise SurvkitError("univariable=True takes one fit, whose terms are each refitted alone.")
    parts = []
    for name, (model, by_term) in sources.items():
        fit = fits_of(model)[0]
        if not by_term:
            raise SurvkitError(f"The model {fit.formula} has no covariates to put in a table.")
        for cause, title in _causes(fit, name, names):
            records = [
                {"model": title} | record
                for source, term in by_term
                for record in _records(source, term, cause, names, level)
            ]
            parts.append(Tabulated(title, model, pd.DataFrame(records)))
    return parts


def _check_model(fit: Fit, univariable: bool) -> None:
    if univariable and not has_errors(fit):
        raise SurvkitError("univariable=True does not apply to coxnet(). Use it with coxph().")
    count, remedy = len(fit.design.names), "Use tidy(), and keep the rows that you need."
    require_size(count, MOST_TABULATED, "This model's table", "rows", remedy)


def _each_term(model: Model) -> list[tuple[Model, Term]]:
    return [(model, term) for term in tabulated_terms(fits_of(model)[0])]


def _alone(model: Model) -> list[tuple[Model, Term]]:
    """Refit each term alone. An interaction keeps its margins, and `tt(x)` keeps `x`."""
    fits = fits_of(model)
    terms, found = tabulated_terms(fits[0]), list[tuple[Model, Term]]()
    order = covariate_terms(fits[0].frame.schema.specification)
    with progress("table", "fits", len(terms)) as advance:
        for term in terms:
            kept = {each.variables for each in terms if _is_needed_by(term, each)}
            with silenced("The coefficient of"):
                refits = [
                    f.refit(f.frame.with_terms([t for t in order if t in kept])) for f in fits
                ]
            own = next(t for t in refits[0].design.terms if {*t.variables} == {*term.variables})
            found.append((pool(refits) if isinstance(model, Pooled) else refits[0], own))
            advance(1)
    return found


def _is_needed_by(term: Term, other: Term) -> bool:
    if term.special == "tt" and other.special is None and len(other.variables) == 1:
        return set(other.sources) == set(term.sources)
    return set(other.variables) <= set(term.variables)


def _causes(fit: Fit, name: str, names: Names) -> Iterator[tuple[int | None, str]]:
    if not isinstance(fit, CauseSpecificFit):
        yield None, name
        return
    for position, cause in enumerate(fit.causes):
        shown = names.of(f"Cause {cause}" if cause[:1].isdigit() else cause, cause)
        yield position, ", ".join(filter(None, [name, shown]))


def _records(
    model: Model, term: Term, cause: int | None, names: Names, level: float
) -> Iterator[dict[str, Any]]:
    fit = fits_of(model)[0]
    places = np.arange(term.columns.start, term.columns.stop) + (cause or 0) * len(fit.design.names)
    axes = np.zeros((len(places), len(fit.names)))
    axes[np.arange(len(places)), places] = 1
    rows, hypothesis = rows_of(fit, term, fit.estimated[places])
    weights = np.array([0 * axes[0] if row.weights is None else row.weights @ axes for row in rows])
    estimates = _estimates(model, weights, level)
    tested = len(hypothesis) and has_errors(model)
    p_term = _p_of_term(model, hypothesis @ axes) if tested else np.nan
    variable, heading, aliases = _naming(fit, term, names)
    for row, used, values in zip(rows, weights, estimates, strict=True):
        if row.reference:
            values = [float(fit.ratio_name is not None), np.nan, np.nan, np.nan]
        shown = [
            names.level(each, *own) for each, own in zip(row.levels, aliases, strict=True) if each
        ]
        yield {
            "variable": variable,
            "level": ":".join(filter(None, row.levels)),
            "reference": row.reference,
            **_counts(model, row, cause),
            **dict(zip(ESTIMATES, values, strict=True)),
            "p_term": p_term,
            "term": term.label,
            "coefficients": {fit.names[k] for k in np.flatnonzero(used)},
            "selected": fit.effects[places if row.weights is None else used != 0].any(),
            "heading": heading,
            "label": " \u00d7 ".join(shown),
            "curve": any(is_curve(fit, label) for label in term.variables),
        }


def _estimates(model: Model, weights: Floats, level: float) -> Floats:
    """Return the `ESTIMATES` of each combination: NaN if it is empty or infinite."""
    used = weights.any(axis=1)
    values = np.full((len(weights), len(ESTIMATES)), np.nan)
    if not used.any():
        return values
    if isinstance(model, Pooled):
        table = model._combinations(weights[used], level)
    else:
        errors = model._covariance.std_errors(weights[used])
        table = wald_table([""] * len(errors), weights[used] @ model.effects, errors, level)
    known = table["std_error"].notna() | (not has_errors(model))
    values[used] = table[ESTIMATES].where(known, axis=0)
    if fits_of(model)[0].ratio_name is not None:
        values[:, :3] = np.exp(values[:, :3])
    return values


def _p_of_term(model: Model, hypothesis: Floats) -> float:
    if isinstance(model, Pooled):
        return model._joint_test(hypothesis).p_value
    estimate = hypothesis @ model.effects
    return model._covariance.wald_test(hypothesis, estimate, model._wald_df(hypothesis)).p_value


def _counts(model: Model, row: TermRow, cause: int | None) -> dict[str, float]:
    """Count a row's subjects and events; over imputed data sets, take the mean."""

    def events(fit: Fit) -> Bools:
        return fit.response.event if cause is None else np.asarray(fit.response.cause == cause + 1)

    counts = [
        [fit.frame.sampling.count(members & which) for which in (True, events(fit))]
        for fit in fits_of(model)
        for members in [row.counted(fit)]
    ]
    n, n_events = np.mean(counts, axis=0) if len(counts) > 1 else counts[0]
    return {"n": n, "events": n_events}


def _naming(fit: Fit, term: Term, names: Names) -> tuple[str, str, list[tuple[str, ...]]]:
    """Return a term's name in the data and as it is shown, and each variable's possible names."""
    nodes = [fit.frame.schema.specification.variables[label] for label in term.variables]
    own, shown, aliases = [variable_name(node) for node in nodes], [], list[tuple[str, ...]]()
    for node, name in zip(nodes, own, strict=True):
        columns = sorted(fit.frame.schema.sources([node.label]))
        aliases.append((name, node.label))
        if is_curve(fit, node.label) and len(columns) == 1:
            kind = "polynomial" if node.label.startswith("pol") else "spline"
            name = f"{names.variable(columns[0])} ({kind})"
        elif node.label in fit.frame.schema.seen and len(columns) == 1 and name.startswith("cut("):
            name = names.variable(columns[0])
        elif isinstance(node, Call) and node.function == "I" and not node.written:
            aliases[-1] += (name := node.children[0].label,)
        shown.append(names.of(name, *aliases[-1]))
    variable = ":".join(own)
    return variable, names.of(" \u00d7 ".join(shown), variable, term.label), aliases
