"""Turning the failure of a wrongly made call into an error that shows the right call."""

import inspect
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from traceback import walk_tb
from typing import Any

from survkit.api.argument_kinds import CURVES, FIT, Kind, describe, kind_of
from survkit.effects.pooling import Pooled
from survkit.errors import SurvkitError, listing
from survkit.estimation.fit import Fit
from survkit.estimation.model import Model
from survkit.prediction.curve_tables import Curves

_MODEL = '"Surv(time, status) ~ x"'

# The arguments of a typical call, where the names of the required ones would not say enough.
_EXAMPLES = {
    **dict.fromkeys(("coxph", "survreg", "survfit", "survdiff", "pyears"), f"{_MODEL}, data"),
    **dict.fromkeys(
        ("intervalreg", "intervalcox"), "'Surv(left, right, type=\"interval2\") ~ x', data"
    ),
    **dict.fromkeys(("load_dataset", "describe_dataset"), '"lung"'),
    **dict.fromkeys(("tidy", "summary", "plot", "table"), "fit"),
    **dict.fromkeys(("quantile", "first_crossing"), "curves, 0.5"),
    "clogit": '"case ~ x + strata(set)", data',
    "crr": '"Surv(time, factor(outcome)) ~ x", data, cause=1',
    "model_frame": f'{_MODEL}, data, Accepts("myfit")',
    "survsplit": f"{_MODEL}, data, cut=[90, 180]",
    "tmerge": 'data1, data2, id="id", death="event(time, status)"',
    "lifetable": f"{_MODEL}, data, breaks=[0, 90, 180]",
    "survexp": '"~ x", data, RateTable(...), {"age": "age", "year": "year"}, times=[5, 10]',
    "tcount": "tmerge(...)",
    "stata": '"stset time, failure(status)", data',
    "predict": 'fit, newdata, type="survival", times=[180, 365]',
    "residuals": 'fit, "martingale"',
    "pseudo": "curves, times=[180, 365]",
    "rmst": "curves, tau=365",
    "simulate": "fit, newdata, n=1000, seed=1",
    "contrast": 'fit, {"x": 1}, {"x": 0}',
    "save": 'fit, "model.json"',
    "load": '"model.json"',
    "pool": "[fit1, fit2, fit3]",
    "lincom": 'fit, "x1 + x2"',
    "wald_test": 'fit, "x1 = x2"',
    **dict.fromkeys(("register_residual", "register_prediction"), 'CoxFit, "name"'),
    "compare": "fit1, fit2",
    "update": 'fit, ". ~ . + x"',
    "add1": 'fit, "~ . + x", data',
    "step": 'fit, "~ . + x", data',
    "standardize": 'fit, at={"x": [0, 1]}, times=365',
    "bootstrap": "fit, lambda refit: refit.coef, n=1000",
}
_LIBRARIES = {"survkit", "numpy", "pandas", "scipy", "matplotlib", "patsy", "formulaic", "narwhals"}
_LIBRARIES |= {"polars", "pyarrow", *sys.stdlib_module_names}


@dataclass(frozen=True)
class _Argument:
    name: str
    value: Any
    kind: Kind


def explain(
    function: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any], error: Exception
) -> SurvkitError | None:
    """Return a clearer error than `error`, if the arguments' number or kind is what caused it."""
    if isinstance(error, Warning) or _passed_through_users_code(error):
        return None
    name, signature = function.__name__, inspect.signature(function)
    if name == "compare" and isinstance(args[0] if args else options.get("formula"), str):
        return None  # the arguments are those of intervalreg(), which speaks for itself
    try:
        bound, unbound = signature.bind(*args, **options).arguments, None
    except TypeError:
        bound, unbound = _bind_loosely(signature, args, options)
    given = list(_arguments(name, signature, bound))
    wrong = [each for each in given if not each.kind.holds(each.value)]
    if wrong and wrong[0].kind.subject:
        fault = _wrong_kind(name, wrong[0]) + _way_out(name, wrong[0], given)
    elif unbound:
        fault = f"{name}() {unbound}."
    elif not wrong:
        return None
    elif isinstance(error, SurvkitError) and not hasattr(error, "_shows_call"):
        fault = str(error)  # the function's own check knows more
    else:
        fault = _wrong_kind(name, wrong[0])
    clearer = SurvkitError(f"{fault} A typical call is {_example(name, signature, args)}.")
    # If this call was made by another public function, that one will speak for itself.
    vars(clearer)["_shows_call"] = True
    return clearer


def _passed_through_users_code(error: Exception) -> bool:
    for frame, _ in walk_tb(error.__traceback__):
        module = frame.f_globals.get("__name__") or ""
        if module.partition(".")[0] not in _LIBRARIES:
            return True
    return False


def _bind_loosely(
    signature: inspect.Signature, args: tuple[Any, ...], options: dict[str, Any]
) -> tuple[dict[str, Any], str]:
    """Match what can be matched of arguments that do not fit the signature, and say why not."""
    parameters = signature.parameters.values()
    places = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
    placed = dict(zip(places, args, strict=False))
    bound = {name: value for name, value in options.items() if name in places} | placed
    if twice := [name for name in placed if name in options]:
        return bound, f"was given {twice[0]} twice, by position and by name"
    required = [name for name in places if signature.parameters[name].default is signature.empty]
    if missing := [name for name in required if name not in bound]:
        noun = "argument" if len(missing) == 1 else "arguments"
        return bound, f"needs the {noun} {' and '.join(missing)}"
    if not places:
        return bound, "takes no arguments"
    named = any(each.kind is each.KEYWORD_ONLY for each in parameters)
    return bound, (
        f"was given {len(args)} arguments by position, but takes at most {len(places)}:"
        f" {listing(places, len(places))}{'. Its other options must be named' * named}"
    )


def _arguments(
    name: str, signature: inspect.Signature, bound: dict[str, Any]
) -> Iterator[_Argument]:
    """Yield the arguments that were given and have a known kind, in the signature's order."""
    for parameter in signature.parameters.values():
        value = bound.get(parameter.name, parameter.default)
        if value is parameter.default or not (kind := kind_of(name, parameter)):
            continue
        if parameter.kind is parameter.VAR_POSITIONAL:
            yield from (_Argument("each argument", each, kind) for each in value)
        elif parameter.kind is parameter.VAR_KEYWORD:
            yield from (_Argument(f"{key}=", each, kind) for key, each in value.items())
        else:
            required = parameter.default is parameter.empty
            first = parameter.name == next(iter(signature.parameters))
            label = "the first argument" if first else parameter.name + "=" * (not required)
            yield _Argument(label, value, kind)


def _wrong_kind(name: str, argument: _Argument) -> str:
    words, value = argument.kind.words, describe(argument.value)
    return f"In {name}(), {argument.name} must be {words}, not {value}."


def _way_out(name: str, wrong: _Argument, given: list[_Argument]) -> str:
    """Guess what was meant by the wrong object that a function was asked to work on."""
    value, kind = wrong.value, wrong.kind
    takes_formula = kind.holds("")
    if any(kind.holds(other.value) and not other.kind.holds(other.value) for other in given):
        return " The arguments seem to be in the wrong order."
    if name == "pool":
        return " Fit the model to each imputed data set, and pass those fits in one list."
    if isinstance(value, Pooled):
        return " Pooled fits have summary(), tidy() and contrast(). The single fits are in .fits."
    if kind is CURVES and isinstance(value, Model) and name != "pseudo":
        wanted = "rmst" if name == "rmst" else "quantile"
        return (
            " Get the model's curves first, with curves = survfit(fit, newdata), or use"
            f' predict(fit, newdata, type="{wanted}").'
        )
    if takes_formula:
        refit = isinstance(value, Fit) and name not in ("survdiff", "survsplit", "update")
        return " To fit a model again with changes, use update(fit, ...)." * refit
    if kind is FIT and isinstance(value, list | tuple) and name in ("anova", "compare"):
        return f" Unpack the list: {name}(*fits)."
    if isinstance(value, Curves) and name in ("anova", "compare", "wald_test"):
        return " To test whether curves differ, use survdiff(formula, data)."
    if isinstance(value, Curves) and name in ("confint", "glance", "basehaz"):
        return " The estimates and confidence intervals of curves are in tidy(curves)."
    if kind is CURVES:
        return f" Estimate them first, as in curves = survfit({_formula_of(value)}, data)."
    return f" Fit a model first, as in fit = coxph({_formula_of(value)}, data)."


def _formula_of(value: object) -> str:
    """Quote the formula that a value is or holds, or else a typical one."""
    if isinstance(value, Model | Curves):
        value = value.formula if isinstance(value, Model) else value._formula
    if not isinstance(value, str) or "~" not in value:
        return _MODEL
    return repr(value) if '"' in value else f'"{value}"'


def _example(name: str, signature: inspect.Signature, args: tuple[Any, ...]) -> str:
    """Write a right call, with the user's own formula if the arguments show it."""
    required = [each.name for each in signature.parameters.values() if each.default is each.empty]
    arguments = _EXAMPLES.get(name, ", ".join(each for each in required if each != "more"))
    own = [formula for formula in map(_formula_of, args) if formula != _MODEL]
    return f"{name}({arguments.replace(_MODEL, own[0]) if own else arguments})"
