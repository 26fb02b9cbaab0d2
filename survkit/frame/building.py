"""Build a model frame from a formula, a table and the options that every fitter shares."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from survkit.errors import SurvkitError, listing, name_rows, public
from survkit.formula.scope import Scope
from survkit.formula.syntax import Call, Node
from survkit.formula.table import Table
from survkit.formula.values import NO_ROWS, Categories, Factor, Logical, Value, as_factor, as_labels
from survkit.frame import data_checks
from survkit.frame.accepts import Accepts
from survkit.frame.frame import ModelFrame
from survkit.frame.options import Options
from survkit.frame.response import Response
from survkit.frame.rows import Schema, total_offset
from survkit.frame.sampling import Units, weight_type_of, with_matched_sets, with_variance
from survkit.frame.selection import Selection
from survkit.frame.specials import argument_value, sole_argument
from survkit.frame.specification import Specification, specify
from survkit.frame.strata import combined_strata


@public
def model_frame(
    formula: str,
    data: Any,
    accepts: Accepts,
    *,
    weights: Any = None,
    weight_type: str | None = None,
    subset: Any = None,
    cluster: Any = None,
    id: Any = None,
    env: Mapping[str, Any] | None = None,
    robust: bool | None = None,
) -> ModelFrame:
    """Evaluate a formula on a table, for a fitter. This is the only place where rows are dropped.

    Parameters
    ----------
    formula : str
        An R formula, such as "Surv(time, status) ~ age + sex".
    data : DataFrame, dict of columns, polars or Arrow table, or ModelFrame
        A ModelFrame, which is how a plug-in fitter is asked to refit, is returned as it is.
    accepts : Accepts
        What the fitter can honour.
    weights, subset, cluster, id : str, array or Series, optional
        A column's name, an R expression, or a value for each row.
    weight_type : {"frequency", "sampling"}, optional
        The kind of the weights. By default it follows from their values.
    env : dict, optional
        Variables and functions for the formula and for those expressions.
    robust : bool, optional
        Whether variances are robust. By default that follows from the weights and clusters.

    Returns
    -------
    ModelFrame

    Examples
    --------
    >>> lung = sk.load_dataset("lung")
    >>> formula = "Surv(time, status) ~ log(age) * factor(sex)"
    >>> frame = sk.model_frame(formula, lung, sk.Accepts("myfit"), subset="age > 50")
    >>> frame.designs["main"].names
    ('(Intercept)', 'log(age)', 'factor(sex)2', 'log(age):factor(sex)2')
    >>> frame.matrix().shape, frame.dropped
    ((202, 4), {'subset': 26})
    """
    if isinstance(data, ModelFrame):
        return data
    table = Table(data, copy=True)
    specification = specify(formula, table.keys, accepts)
    if not len(table):
        raise SurvkitError("The data have no rows.")
    passed = {"weights": weights, "subset": subset, "cluster": cluster, "id": id}
    selection = Selection(Scope(table, env, reserved=accepts.reserved))
    response = selection.response(specification.response, accepts)
    values = read_variables(specification, selection)
    options = Options(passed, specification, selection)
    response = select_rows(selection, options, response, accepts)
    kind = weight_type_of(options.weights, weight_type, robust)
    memory, nodes = selection.scope.memory, specification.variables
    variables = {
        label: as_fitted(selection.of_kept(value), nodes[label], label in specification.strata)
        for label, value in values.items()
    }
    strata = None
    if specification.strata:
        crossed = combined_strata([nodes[label] for label in specification.strata], variables)
        strata = Factor(crossed.codes, crossed.levels)
    schema = learn_schema(specification, accepts, selection.scope, variables, strata)
    data_checks.warn_of_time_as_covariate(specification, response.kind, set(memory.types))
    sampling = options.sampling(kind, shared_groups(specification, variables))
    if response.kind == "binary" and strata and (robust or kind != "none"):
        sampling = replace(sampling, id=Units(strata.codes, "matched sets"))
    sampling = with_variance(sampling, response, robust)
    if strata and accepts.intercept == "absorb" and response.kind != "binary":
        sampling = with_matched_sets(sampling, strata.codes)
    return ModelFrame(
        schema,
        table.columns_read(),
        variables,
        selection.used(),
        total_offset(specification, variables),
        strata,
        response,
        formula=formula,
        sampling=sampling,
        dropped=selection.dropped,
        _gaps=selection.gaps,
        arguments={name: v if v is None else copy.deepcopy(v) for name, v in passed.items()}
        | {"weight_type": weight_type, "env": memory.env or None, "robust": robust},
    )


def read_variables(specification: Specification, selection: Selection) -> dict[str, Value]:
    for node in specification.removed.values():
        selection.variable(node, finite=False)
    values = {}
    for label, node in specification.variables.items():
        special = specification.specials.get(label)
        values[label] = selection.variable(node, special)
        plain = special and special.evaluate is argument_value
        data_checks.check_numbers_as_text(values[label], sole_argument(node) if plain else node)
    return values


def shared_groups(specification: Specification, variables: Mapping[str, Value]) -> Units | None:
    """Return the groups whose dependence the model describes, in the order of their levels."""
    if not (labels := specification.with_role("groups")):
        return None
    node = specification.variables[labels[0]]
    assert isinstance(node, Call)
    if len(labels) > 1:
        raise SurvkitError(
            f"A formula can have only one {specification.specials[labels[0]].name}() term."
        )
    codes = np.unique(as_factor(variables[node.label], node).codes, return_inverse=True)[1]
    return Units(codes, next((n for key, n in node.arguments if key in (None, "x")), node).label)


def select_rows(
    selection: Selection, options: Options, response: Response, accepts: Accepts
) -> Response:
    if options.subset is not None:
        selection.drop("subset", ~options.subset)
    selection.drop("missing values", selection.missing)
    if options.weights is not None:
        if (bad := ((options.weights < 0) | np.isinf(options.weights)) & selection.kept).any():
            raise SurvkitError(
                f"The weights are negative or infinite in {name_rows(selection.index[bad])}."
                " They must be finite and at least 0."
            )
        selection.drop("zero weights", options.weights == 0)
    selection.raise_faults()
    if selection.count:
        response = selection.validate_response(response, accepts)
    if not selection.count:
        reasons = listing([f"{count} for {reason}" for reason, count in selection.dropped.items()])
        gaps = sorted(selection.gaps.items(), key=lambda gap: -gap[1])
        lacking = listing([f"{label} lacks {count}" for label, count in gaps], 3)
        raise SurvkitError(
            f"There are no rows left to fit, after dropping {reasons}."
            + (f" Of the values, {lacking}." if "missing values" in selection.dropped else "")
        )
    if accepts.needs_events and not np.count_nonzero(response.event):
        coding = (
            f", where an event is {response.coding}"
            if response.coding and not response.causes
            else ""
        )
        raise SurvkitError(
            f"There are no events in the {len(response.left)} rows used{coding}."
            " Check the coding of the status, and any subset."
        )
    return response


def as_fitted(value: Value, node: Node, stratifies: bool) -> Value:
    """As in R, a factor keeps its empty levels, while text takes those of the rows used."""
    if isinstance(value, Logical):
        return as_labels(value, node)
    if not isinstance(value, Categories):
        return value
    return value.without_empty_levels() if stratifies else as_factor(value, node)


def learn_schema(
    specification: Specification,
    accepts: Accepts,
    scope: Scope,
    variables: Mapping[str, Value],
    strata: Factor | None,
) -> Schema:
    seen = {}
    for label, value in variables.items():
        if isinstance(value, Categories):
            node = specification.variables[label]
            seen[label] = tuple(value.found())
            if any(isinstance(scope.memory.types.get(name), Categories) for name in node.columns):
                data_checks.check_similar_levels(seen[label], node)
    # New data need no frailty groups, so the schema keeps none of their labels.
    for label in (only_fitted := specification.with_role("groups")):
        seen.pop(label, None)
    fitted = {k: value.take(NO_ROWS) for k, value in variables.items() if k not in only_fitted}
    return Schema(
        specification, accepts, scope.memory, fitted, seen, strata.levels if strata else None
    )
