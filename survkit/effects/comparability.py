"""Whether fits to imputed data sets are one model, and which coefficients mean the same in all.

A formula learns knots, centres, scales and levels from its data. Where those were imputed, two
coefficients of one name may multiply different columns.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from survkit.arrays import Bools, Floats
from survkit.effects.estimability import parts_of, relations_of, time_terms_of
from survkit.errors import SurvkitError, listing, silenced
from survkit.estimation.fit import Fit
from survkit.formula.scope import Scope
from survkit.formula.table import table_of
from survkit.formula.values import Categories, Factor, Numbers, as_array
from survkit.frame import Design, ModelFrame
from survkit.frame.new_data import as_fitted
from survkit.frame.selection import Selection
from survkit.models.parametric.families import Family
from survkit.models.parametric.fitted import ParametricFit

# How a variable differs between two fits: not at all, by a constant, or in some other way.
Change = Literal["shifted", "recoded"] | None
_SEARCH_OPTIONS = ("init", "iter_max")


def require_one_model(fits: Sequence[Fit]) -> None:
    """Raise an error unless the fits differ only in their data."""
    first = _traits(fits[0])
    for number, fit in enumerate(fits[1:], start=2):
        lead = f"pool() needs the same model of each data set, but fits 1 and {number} differ in"
        for trait, value in _traits(fit).items():
            if value != first.get(trait):
                raise SurvkitError(f"{lead} {trait}: {first.get(trait)} and {value}.")
        if fit.names != fits[0].names:
            lone = sorted(set(fit.names) ^ set(fits[0].names))
            detail = f": only one has {listing(lone)}" if lone else "' order"
            raise SurvkitError(
                f"{lead} their coefficients{detail}. Use one formula, with the same levels of each"
                " factor and fixed breaks in cut()."
            )


def _traits(fit: Fit) -> dict[str, str]:
    written, sampling = fit.frame.schema.specification, fit.frame.sampling
    others = [*written.strata, *written.offsets, *written.with_role("groups")]
    variance = "robust" if fit.robust else "model-based"
    options = {name: value for name, value in fit.options.items() if name not in _SEARCH_OPTIONS}
    return {
        "their kind": f"{fit.title} from {fit.fitter.__name__}()",
        "their response": written.response.label,
        "their causes": listing(fit.frame.response.causes, 50) or "none",
        "their transitions": listing(fit.frame.response.moves.descriptions, 50),
        "their strata, offsets or frailty": " + ".join(sorted(others)) or "none",
        "their weights": sampling.kind,
        "their variance": variance + " with clusters" * bool(sampling.cluster),
        **{f"the option {name}=": _spelled(value) for name, value in options.items()},
    }


def _spelled(option: Any) -> str:
    """Describe an option so that equal ones, though made apart, read the same."""
    if isinstance(option, list | tuple):
        return f"[{', '.join(map(_spelled, option))}]"
    if isinstance(option, Family):
        return f"{type(option).__name__}({_spelled(list(vars(option).values()))})"
    return "a function" if callable(option) else re.sub(r" at 0x\w+", "", repr(option))


def incomparable(fits: Sequence[Fit]) -> tuple[Bools, list[str]]:
    """Mark the coefficients whose meaning differs among the fits, and name the causes."""
    first, marked, causes = fits[0], np.zeros(len(fits[0].names), dtype=bool), list[str]()
    for fit in fits[1:]:
        for cause, positions in (*_of_variables(first, fit), *_of_family(first, fit)):
            marked[positions] = True
            causes.append(cause)
    if (uneven := _unevenly_aliased(fits)).any():
        marked |= uneven
        causes.append("the set of aliased columns")
    return marked, list(dict.fromkeys(causes))


def _of_variables(first: Fit, fit: Fit) -> Iterator[tuple[str, Any]]:
    """Yield each variable that the two fits code differently, with the coefficients affected."""
    over_time = _changes_over_time(first, fit)
    written = fit.frame.schema.specification
    for label in written.offsets if fit.design.intercept else ():
        if _change(first.frame, fit.frame, label):
            yield label, 0
    for label in written.term_variables():
        changes = {_change(first.frame, fit.frame, label), over_time.get(label)} - {None}
        if not changes:
            continue
        design = fit.design
        terms, constant = _affected(design, fit.frame, label, "recoded" in changes)
        for term in terms:
            yield label, fit._term_positions[term]
        if constant and design.intercept:
            yield label, 0
        further = (each for name, each in fit.frame.designs.items() if name != "main")
        if any(label in term.variables for each in further for term in each.terms):
            yield label, slice(fit.main.stop, None)


def _affected(
    design: Design, frame: ModelFrame, label: str, recoded: bool
) -> tuple[list[str], bool]:
    """Return the terms whose meaning moves with a variable, and whether the constant's does.

    Besides its own, they are the terms within those: with `a * scale(x)`, the coefficient of `a` is
    its effect at the mean of x. A shift leaves the variable's own slopes as they were.
    """
    schema, found = frame.schema, []
    holders = [term for term in design.terms if label in term.variables]
    for holder in holders:
        within = schema.sources(each for each in holder.variables if recoded or each != label)
        found += [term.label for term in design.terms if within.issuperset(term.sources)]
    if holders and not (design.intercept or schema.accepts.intercept == "absorb"):
        factors = {name for name, value in schema.fitted.items() if isinstance(value, Factor)}
        found += [term.label for term in design.terms if factors.issuperset(term.variables)]
    return found, bool(holders)


def _change(ours: ModelFrame, theirs: ModelFrame, label: str) -> Change:
    """Evaluate a variable on the other fit's rows, but with what our fit has learned."""
    written, value = ours.schema.specification, theirs.variables[label]
    known = ours.schema.fitted.get(label)
    if known is None or _coding(known) != _coding(value):
        return "recoded"
    names = theirs.schema.sources([label]) & theirs.table.keys.keys()
    columns = {name: theirs.table.column(name)[theirs.used] for name in names}
    scope = Scope(table_of(columns, pd.RangeIndex(theirs.n)), memory=ours.schema.memory)
    selection = Selection(scope, ours.schema.timefix)
    try:
        with silenced():
            node = written.variables[label]
            again = as_fitted(
                ours.schema, selection.evaluate(node, written.specials.get(label)), node
            )
    except SurvkitError:  # such as a value outside our levels or breaks
        return "recoded"
    if isinstance(value, Numbers):
        return _change_in(np.nan_to_num(as_array(again)), np.nan_to_num(value.values))
    return None if np.array_equal(as_array(again), as_array(value)) else "recoded"


def _coding(value: Any) -> Any:
    return (value.levels, value.contrast) if isinstance(value, Categories) else None


def _change_in(one: Floats, other: Floats) -> Change:
    # Single precision is the least in which a column may have been stored.
    gap, tolerance = one - other, 1e-7 * abs(other).max(axis=0)
    if (abs(gap) <= tolerance).all():
        return None
    return "shifted" if (np.ptp(gap, axis=0) <= tolerance).all() else "recoded"


def _changes_over_time(first: Fit, fit: Fit) -> dict[str, Change]:
    """Compare the columns that two fits' `tt()` functions make of the same rows."""
    ours, theirs = time_terms_of(first), time_terms_of(fit)
    if not (ours and theirs):
        return {}
    matrix, rows, times = fit.frame.matrix(), np.arange(fit.n), fit.response.time
    with silenced():
        # What all the rows share at a time goes into the baseline.
        one, other = (
            each.at(matrix, rows, times) - each.at(matrix, 0 * rows, times)
            for each in (ours, theirs)
        )
    terms = (term for term in fit.design.terms if term.special == "tt")
    return {t.label: _change_in(one[:, t.columns], other[:, t.columns]) for t in terms}


def _of_family(first: Fit, fit: Fit) -> Iterable[tuple[str, Any]]:
    """A family's knots follow the event times, which may have been imputed too."""
    if not (isinstance(first, ParametricFit) and isinstance(fit, ParametricFit)):
        return []
    if np.array_equal(first.family.kinks, fit.family.kinks):
        return []
    marked = np.ones(len(fit.names), dtype=bool)
    if fit.design.intercept and not fit.varying_shape:
        marked[1 : fit.main.stop] = False
    return [("the baseline spline", marked)]


def _unevenly_aliased(fits: Sequence[Fit]) -> Bools:
    """Mark the columns that only some fits dropped, and those that took over their effects."""
    estimated = np.array([fit.estimated for fit in fits])
    marked = np.asarray(estimated.any(axis=0) & ~estimated.all(axis=0))
    main = fits[0].main
    marked[main.stop :] = marked[main.stop :].any()
    for fit in [fit for fit in fits if (marked & ~fit.estimated)[main].any()]:
        involved = [relations_of(part).involved_in() for part in parts_of(fit)]
        marked[main] |= np.concatenate(involved)
    return marked
