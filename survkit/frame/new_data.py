"""Evaluate new data as the fitted data were."""

from collections.abc import Set
from dataclasses import replace
from typing import Any, cast

import numpy as np

from survkit.arrays import Ints
from survkit.errors import SurvkitError
from survkit.formula.columns import on_fitted_levels, unseen_level
from survkit.formula.scope import Scope
from survkit.formula.syntax import Call, Node
from survkit.formula.values import NO_ROWS, Categories, Factor, Value, as_labels
from survkit.frame.rebinding import table_of_new_data
from survkit.frame.rows import Rows, Schema, total_offset
from survkit.frame.selection import Selection
from survkit.frame.strata import combined_strata, evaluate_strata


def new_rows(
    schema: Schema,
    newdata: Any,
    *,
    response: bool = False,
    strata: bool = True,
    offset: bool = True,
    unknown: Set[str] = frozenset(),
) -> Rows:
    """Return the usable rows, with their response, strata and offset only if those are asked for.

    A variable that reads one of the `unknown` columns gets one arbitrary value in every row.
    """
    specification = schema.specification
    if strata and specification.strata and schema.strata is None:
        raise SurvkitError(
            f"This needs the fitted {' + '.join(specification.strata)}, which the saved model"
            " leaves out because they identify subjects or matched sets. For a linear predictor or"
            " a risk, pass reference='sample' or reference='zero'."
        )
    labels = [*specification.term_variables(), *(specification.offsets if offset else ())]
    labels += specification.strata if strata else ()
    nodes = {label: specification.variables[label] for label in labels}
    arbitrary = [label for label, node in nodes.items() if not unknown.isdisjoint(node.columns)]
    nodes = {label: node for label, node in nodes.items() if label not in arbitrary}
    table = table_of_new_data(newdata, schema.memory)
    scope = Scope(table, memory=schema.memory)
    selection = Selection(scope, schema.timefix, schema.accepts.has_exposure)
    with np.errstate(all="ignore"):
        values = [selection.variable(n, specification.specials.get(k)) for k, n in nodes.items()]
        outcome = selection.response(specification.response, schema.accepts) if response else None
        selection.drop("missing values", selection.missing)
        selection.raise_faults()
        outcome = outcome and selection.validate_response(outcome, schema.accepts)
    variables = {
        node.label: as_fitted(schema, selection.of_kept(value), node)
        for node, value in zip(nodes.values(), values, strict=True)
    }
    variables |= {label: _any_value(schema.fitted[label], selection.count) for label in arbitrary}
    groups = None
    if strata and (known := schema.strata) is not None:
        found = combined_strata(
            map(specification.variables.__getitem__, specification.strata), variables
        )
        if unseen := sorted(set(found.levels) - set(known)):
            raise unseen_level(" + ".join(specification.strata), unseen, known)
        groups = Factor(found.with_levels(known).codes, known)
    total = total_offset(specification, variables) if offset else None
    return Rows(schema, scope.table, variables, selection.used(), total, groups, outcome)


def _any_value(fitted: Value, count: int) -> Value:
    if isinstance(fitted, Categories):
        return replace(fitted, codes=np.zeros(count, dtype=np.intp))
    return replace(fitted, values=np.ones((count, *fitted.values.shape[1:])), exact=None)


def as_fitted(schema: Schema, value: Value, node: Node) -> Value:
    """Give a new value the fitted variable's type and levels."""
    fitted = schema.fitted[node.label]
    if not isinstance(fitted, Categories):
        if isinstance(value, Categories) or value.values.shape[1:] != fitted.values.shape[1:]:
            raise node.fault(f"{node.label} has a different type in the new data.")
        return value
    # A declared level with no fitted rows has no estimate, so it counts as unseen.
    seen = Categories(NO_ROWS, schema.seen[node.label])
    return on_fitted_levels(as_labels(value, node), seen, node).with_levels(fitted.levels)


def new_sets(rows: Rows) -> Ints:
    """Number the strata of new rows among themselves, with -1 for a missing one."""
    specification, scope = rows.schema.specification, Scope(rows.table, rows.schema.memory.env)
    nodes = [specification.variables[label] for label in specification.strata]
    if not nodes:
        return np.zeros(rows.n, dtype=np.intp)
    values = {node.label: evaluate_strata(cast(Call, node), scope) for node in nodes}
    return combined_strata(nodes, values).codes[rows.used]
