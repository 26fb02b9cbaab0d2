"""The terms that may enter or leave a formula, and the formula that has other such terms."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from survkit.errors import silenced
from survkit.formula.algebra import Labels, expand
from survkit.formula.parser import parse
from survkit.formula.syntax import Node
from survkit.frame.specification import Specification, update_formula, write_terms


def covariate_terms(specification: Specification) -> list[Labels]:
    """Return the main equation's terms, but for any that only name strata."""
    strata = set(specification.strata)
    return [term for term in specification.equations["main"].terms if not strata.issuperset(term)]


def without(terms: Iterable[Labels], others: Iterable[Labels]) -> list[Labels]:
    """Return the terms that are not among the others, whatever the order of their variables."""
    known = set(map(frozenset, others))
    return [term for term in terms if frozenset(term) not in known]


def droppable(terms: Sequence[Labels]) -> list[Labels]:
    """Return the terms that no interaction contains."""
    return [term for term in terms if not any(set(term) < set(other) for other in terms)]


def addable(terms: Sequence[Labels], upper: Sequence[Labels]) -> list[Labels]:
    """Return the further terms of `upper` whose own margins in it are all among `terms`."""
    absent = without(upper, terms)
    return [term for term in absent if not any(set(other) < set(term) for other in absent)]


def structure_of(specification: Specification) -> list[Labels]:
    """Return the other terms: strata, offsets, clusters, frailties and further equations."""
    return without(expand([parse(specification.written)]).terms, covariate_terms(specification))


def scope_formula(specification: Specification, scope: str) -> str:
    """Spell out the `.` of a scope. It holds only what can interact, so that ".^2" is valid."""
    side = expand([parse(specification.written)])
    strata = [(label,) for label in specification.strata]
    terms = without(side.terms, without(structure_of(specification), strata))
    crossable = replace(specification, written=write_terms(replace(side, terms=tuple(terms))))
    with silenced("In a formula .^"):
        return update_formula(crossable, scope if "~" in scope else f"~ {scope}")


def formula_with(
    specification: Specification,
    terms: Sequence[Labels],
    further: Mapping[str, Node],
    add_intercept: bool = False,
) -> str:
    """Write the formula with these covariate terms, which may use `further` variables.

    Its other terms keep their places, on which the names of interactions with strata depend.
    """
    side, structure = expand([parse(specification.written)]), structure_of(specification)
    gone, queue = without(without(side.terms, structure), terms), iter(terms)
    written = [term if term in structure else next(queue) for term in without(side.terms, gone)]
    written += queue
    # Strata that stood only in an interaction outlive it.
    named = {label for term in written for label in term}
    written += [(label,) for label in specification.strata if label not in named]
    variables = {**further, **side.variables}
    draft = replace(side, terms=tuple(sorted(written, key=len)), variables=variables)
    draft = replace(draft, intercept=side.intercept or add_intercept)
    # Read back, an interaction has its variables in the order in which they now first appear.
    return f"{specification.response.label} ~ {write_terms(expand([parse(write_terms(draft))]))}"
