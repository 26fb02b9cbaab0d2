"""Find a fit's gathered variables again, in new data or for a refit."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from survkit.errors import SurvkitError, listing
from survkit.formula.columns import same_values
from survkit.formula.context import Memory
from survkit.formula.environment import BINDINGS
from survkit.formula.parser import parse
from survkit.formula.syntax import Call, Name, Place
from survkit.formula.table import Table
from survkit.frame.gathering import Binding, bindings_in, split_data
from survkit.frame.references import NO_DATA, Finder, Found


def table_of_new_data(newdata: Any, memory: Memory) -> Table:
    """Return new data with the fit's columns, which may be in a matrix or under another name."""
    if not (bindings := bindings_in(memory.env)):
        return Table(newdata)
    plain, wide = split_data(newdata)
    if wide and not plain:
        every = [found for name, item in wide.items() if (found := Found.of(item, name))]
        plain = pd.DataFrame(index=max(every, key=lambda f: f.indexed).index if every else None)
    table = Table(plain)
    finder = Finder(table, wide)
    for label, binding in bindings.items():
        if label in wide or label in table:
            _unpack(label, binding, finder.find(Name(Place(label, 0), label)), table)
        elif binding.synonyms and not binding.positional and set(binding.names) <= wide.keys():
            _unpack(label, binding, finder.find(parse(label)), table)
        for name, synonym in binding.synonyms.items():
            if name not in table and synonym in table and synonym not in memory.types:
                table.add(name, table.column(synonym))
    return table


def _unpack(label: str, binding: Binding, found: Found | None, table: Table) -> None:
    """Spread a new matrix or response, or a part of one, over the columns of the fitted one."""
    meaning = binding.meaning
    if found is None or found.table is table or isinstance(meaning, Call) != found.wide:
        return
    if found.surv is not None and found.surv._form != binding.form:
        raise SurvkitError(
            f"The new {label} ({found.surv._form}) must have the type and the coding of the"
            f" fitted one ({binding.form or 'no Surv'})."
        )
    pairs = meaning.arguments if isinstance(meaning, Call) else [(found.names[0], meaning)]
    parts = {str(key): node.columns[0] for key, node in pairs if node.columns}
    keys = found.names if found.named and "1" not in parts else tuple(parts)
    if len(found) != len(table) or len(found.names) != len(parts) or set(keys) != set(parts):
        raise SurvkitError(
            f"In the new data, {label} must have a row for each of the {len(table)} rows, and the"
            f" columns that it had in the fit: {listing(parts, 12)}."
        )
    by_label = found.indexed and table.labelled
    rows = table.positions_in(found.index, label) if by_label else slice(None)
    for key, name in zip(keys, found.names, strict=True):
        table.add(parts[key], found.column(name)[rows])


def for_refit(
    fitted: pd.DataFrame,
    supplied: tuple[str, ...],
    kept: Mapping[str, Any],
    data: Any,
    env: Mapping[str, Any],
) -> tuple[Any, dict[str, Any]]:
    """Return the data and `env` with which to fit a formula again.

    Whatever the new `data` and `env` can supply is read from them. The rest of what was
    `supplied` to the fit stays with the `fitted` rows.
    """
    plain, wide = split_data(data)
    table = NO_DATA if data is None else Table(plain)

    def is_stale(binding: Binding) -> bool:
        if data is not None and binding.positional:
            return True
        return any(name in env or name in table or name in wide for name in binding.names) or any(
            name in env for name in own(binding)
        )

    def own(binding: Binding) -> list[str]:
        return [name for name in binding.meaning.columns if name in supplied]

    live = {label: each for label, each in bindings_in(kept).items() if not is_stale(each)}
    bound = {name for each in bindings_in(kept).values() for name in own(each)}
    needed = {name for each in live.values() for name in own(each)}
    needed |= {name for name in supplied if name not in bound and name not in env}
    merged = {**kept, **env, BINDINGS: live}
    if not live:
        del merged[BINDINGS]
    if data is None:
        return fitted.drop(columns=list(supplied)), merged | {name: fitted[name] for name in needed}
    if lacking := [name for name in supplied if name in needed and name not in table]:
        rows = _same_subjects(Table(fitted), table, lacking)
        merged |= {name: fitted[name].iloc[rows] for name in lacking}
    return data, merged


def _same_subjects(fitted: Table, data: Table, lacking: list[str]) -> Any:
    """Return where the data's rows stand among the fitted ones, if that is beyond doubt."""
    same_index = fitted.index.equals(data.index)
    if same_index or (fitted.index.is_unique and data.index.isin(fitted.index).all()):
        rows = slice(None) if same_index else fitted.index.get_indexer(data.index)
        shared = [name for name in fitted.keys if name in data]
        agree = [same_values(fitted.peek(name)[rows], data.peek(name)) for name in shared]
        if (any(agree) or not shared) if same_index else (shared and all(agree)):
            return rows
    raise SurvkitError(
        f"The fit took {listing(lacking)} from env, for its own rows, and these data seem to have"
        " other rows. Pass their values again, in env= or as columns of the data."
    )
