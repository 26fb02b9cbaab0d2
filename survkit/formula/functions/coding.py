"""C(), which chooses a factor's contrasts, in R's spelling or patsy's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from survkit.errors import listing, suggest
from survkit.formula.arguments import Arguments, Library
from survkit.formula.columns import on_fitted_levels
from survkit.formula.contrasts import POLYNOMIAL, Contrast, CustomContrast
from survkit.formula.functions.factors import find_level, learned_factor
from survkit.formula.syntax import Call, Name, Node, String
from survkit.formula.values import NO_ROWS, Basis, Categories, Value, as_labels, as_numbers

LIBRARY = Library()

# Each spelling's scheme, and the arguments that it takes when it is called.
SCHEMES = {
    "contr.treatment": ("treatment", "n base"),
    "contr.SAS": ("treatment", "n"),
    "contr.sum": ("sum", "n"),
    "contr.helmert": ("helmert", "n"),
    "contr.poly": ("poly", "n"),
    "contr.sdif": ("sdif", "n"),
    "Treatment": ("treatment", "reference"),
    "Sum": ("sum", "omit"),
    "Helmert": ("helmert", ""),
    "Poly": ("poly", ""),
    "Diff": ("sdif", ""),
}


@LIBRARY.define("C", "object contr * base levels")
def with_contrast(arguments: Arguments) -> Value:
    value, node = arguments.operand("object")
    if "levels" in arguments:
        x = as_labels(value, node)
        x = on_fitted_levels(x, arguments.learn(lambda: listed_levels(arguments, x)), node)
    else:
        x = learned_factor(arguments, value, node)
    # Contrasts matter only when the design is laid out, which is done once, for the fit.
    return x if arguments.scope.replaying else replace(x, contrast=read_contrast(arguments, x))


def listed_levels(arguments: Arguments, x: Categories) -> Categories:
    levels = tuple(dict.fromkeys(str(level) for level in arguments.labels("levels")))
    if omitted := [level for level in x.found() if level not in levels]:
        raise arguments.fault(f"the levels leave out {listing(omitted)}.")
    return Categories(NO_ROWS, levels)


def read_contrast(arguments: Arguments, x: Categories) -> Contrast:
    if not x.levels:
        raise arguments.fault("every value is missing.")
    default = "contr.poly" if x.contrast == POLYNOMIAL else "contr.treatment"
    node = arguments.nodes.get("contr", String(arguments.call.place, default))
    if not names_a_scheme(node, arguments.scope.env):
        return custom_contrast(arguments, x.levels)
    match node:
        case Name(name=written) | String(text=written) | Call(function=written):
            spelling = written if written in SCHEMES else f"contr.{written}"
    if spelling not in SCHEMES:
        raise node.fault(
            f"{written} is not one of the contrasts {listing(SCHEMES, len(SCHEMES))}, nor a"
            " matrix in env." + suggest(written, SCHEMES)
        )
    scheme, signature = SCHEMES[spelling]
    call = node if isinstance(node, Call) else Call(node.place, spelling, ())
    inner = Arguments(call, signature, arguments.scope)
    if "n" in inner and inner.number("n") != len(x.levels):
        raise inner.fault(f"n must be the number of levels, {len(x.levels)}.")
    reference = x.levels[-1] if spelling == "contr.SAS" else None
    if "base" in arguments and (spelling != "contr.treatment" or "base" in inner):
        raise arguments.fault("base goes only with contr.treatment, and only once.")
    for holder, name in (
        (arguments, "base"),
        (inner, "base"),
        (inner, "reference"),
        (inner, "omit"),
    ):
        if name in holder:
            reference = find_level(holder, name, x.levels, first=int(name == "base"))
    return Contrast(scheme, reference, numbered=scheme in ("treatment", "sdif") and "n" in inner)


def names_a_scheme(node: Node, env: Mapping[str, Any]) -> bool:
    """Tell a contrast's name, even a misspelt one, from an expression for a matrix."""
    match node:
        case Name(name=name):
            return name not in env or callable(env[name]) or np.isscalar(env[name])
        case Call(function=name):
            resembles = f"contr.{name}" in SCHEMES or bool(suggest(name, SCHEMES))
            return name in SCHEMES or (resembles and name not in env)
    return isinstance(node, String)


def custom_contrast(arguments: Arguments, levels: tuple[str, ...]) -> Contrast:
    node, count = arguments.node("contr"), len(levels)
    if "base" in arguments:
        raise arguments.fault("base goes only with contr.treatment.")
    value = arguments.scope.evaluate_without_rows(node)
    given = value.values if isinstance(value, Basis) else as_numbers(value, node)[:, None]
    width = given.shape[1]
    if len(given) != count or not 0 < width < count:
        raise arguments.fault(
            f"{node.label} is {len(given)} by {width}. It needs a row for each of the {count}"
            f" levels ({listing(levels)}), and from 1 to {count - 1} columns."
        )
    if not np.isfinite(given).all():
        raise arguments.fault(f"{node.label} must not have missing or infinite values.")
    if isinstance(table := arguments.scope.env.get(node.label), pd.DataFrame):
        order = tuple(map(str, table.index))
        if order != levels and set(order) == set(levels):
            raise arguments.fault(f"put the rows in the order of the levels, {listing(levels)}.")
    spanned = np.column_stack([np.ones(count), given])
    if np.linalg.matrix_rank(spanned / np.abs(spanned).max(axis=0).clip(1e-300)) <= width:
        raise arguments.fault(
            f"the contrasts are singular: a column of {node.label} is constant, or a combination of"
            " the others and a constant. Remove that column."
        )
    # As in R, columns orthogonal to those given make up one fewer than the levels.
    matrix = np.hstack([given, np.linalg.qr(spanned, mode="complete")[0][:, width + 1 :]])
    names = value.names if isinstance(value, Basis) else ()
    # R leaves these unnamed beside named columns, which tells them apart only if there is one.
    added = [""] if names and width == count - 2 else map(str, range(len(names) + 1, count))
    return CustomContrast("custom", rows=tuple(map(tuple, matrix.tolist())), names=(*names, *added))
