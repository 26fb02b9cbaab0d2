"""What `env` may supply to a formula. It can be all of `globals()`, most of which is no use."""

import re
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

from survkit.errors import SurvkitError, listing, suggest
from survkit.formula.columns import as_column, read_column, type_name
from survkit.formula.functions import FUNCTIONS
from survkit.formula.syntax import Node
from survkit.formula.table import Table
from survkit.formula.values import Basis, Categories, Dates, Numbers, Value

# Under this key a fit's `env` records what references such as `df$age` stood for.
BINDINGS = "bound references"
_LIBRARIES = frozenset(
    [
        "builtins",
        "math",
        "statistics",
        "numpy",
        "scipy",
        "pandas",
        "polars",
        "matplotlib",
        "sklearn",
        "statsmodels",
        "patsy",
        "formulaic",
    ]
)


def checked_env(env: object) -> Mapping[str, Any]:
    if env is not None and not isinstance(env, Mapping):
        raise SurvkitError(f"env must be a dict of names and values, not {type(env).__name__}.")
    return env or {}


def is_variable(item: object) -> bool:
    return not (callable(item) or isinstance(item, ModuleType))


def is_users_function(name: str, env: Mapping[str, Any]) -> bool:
    """Tell whether a call means a function in `env`, and not the formula's own of that name.

    After `from numpy import *`, `var()` in a formula that is given `globals()` must still be R's.
    """
    if not callable(item := env.get(name)):
        return False
    module = getattr(item, "__module__", None) or type(item).__module__
    if "__name__" in env and name in FUNCTIONS and module.partition(".")[0] in _LIBRARIES:
        return False
    return not module.startswith(("survkit.api.", "survkit.frame."))


def as_table(item: Any) -> Table | None:
    """Return a table or a matrix as a `Table`, and None for anything else."""
    if isinstance(item, np.ndarray) and item.ndim == 2:
        columns = np.asarray(item).T if isinstance(item, np.matrix) else item.T
        return Table({str(k): column for k, column in enumerate(columns, start=1)})
    return Table(item) if isinstance(item, Mapping) or hasattr(type(item), "columns") else None


def read_env_value(items: Any, name: str) -> Value:
    if isinstance(items, Numbers | Categories):  # a loaded model's constant
        return items
    what = f"env[{name!r}]"
    if (table := as_table(items)) is None:
        return read_column(as_column(list(items) if isinstance(items, set) else items, what), what)
    columns = []
    for key in table.keys:
        value = read_column(table.column(key), what)
        if isinstance(value, Categories | Dates):
            raise SurvkitError(
                f"{what} is used as a matrix, but its column {key!r} holds {type_name(value)}."
            )
        columns.append(value.values)
    names = () if isinstance(items, np.ndarray) else tuple(table.keys)
    return Basis(np.reshape(columns, (len(columns), len(table))).T, names=names)


def unknown_name(name: str, node: Node, table: Table, env: Mapping[str, Any]) -> SurvkitError:
    """Make the error for a name that is neither a column nor a variable."""
    owner, _, attribute = name.partition(".")
    if name in table.index.names:
        hint = " It is in the index: use data.reset_index()."
    elif any(name in re.split(r"[;\t|]", key) for key in table.keys):
        hint = " Several names are joined in one: read the file again with the right sep=."
    elif attribute and (attribute in table or hasattr(env.get(owner), "columns")):
        hint = f" For a table's column, write {owner}${attribute}."
    else:
        hint = suggest(name, [*table.keys, *(key for key in env if is_variable(env[key]))])
        hint = hint or (f" The columns are {listing(table.keys, 12)}." if table.keys else "")
        hint += (
            " It is not a variable in env either."
            if "__name__" in env
            else " If it is a variable of your own, pass it in env=, or pass env=globals()."
        )
    if table.keys:
        return node.fault(f"There is no column {name!r} in the data.{hint}")
    return node.fault(f"There is no variable {name!r}. If it is a column, pass data=.{hint}")
