"""The functions of a Cox model's `tt()` terms."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from survkit.formula.parser import parse
from survkit.formula.values import Categories
from survkit.frame.design import MAX_COLUMNS, Term
from survkit.frame.rows import Schema
from survkit.models.cox.time_functions import FactorTransform, Learned, Transform, decoder_of
from survkit.models.cox.transforms import TimeTerms, with_transforms
from survkit.storage.expressions import read_expressions, supplied_functions, write_expressions
from survkit.storage.records import Json, Record


def write_time_terms(terms: TimeTerms | None, env: dict[str, Any]) -> list[Json]:
    """Describe each function, and add those that are the user's own to `env`."""
    entries: list[Json] = []
    for each, width in zip(terms.transforms, terms.widths, strict=True) if terms else ():
        entry: Json = {"of": each.name, "of_levels": isinstance(each, FactorTransform)}
        if isinstance(function := each.function, Learned):
            entry["expression"] = function.tree.place.text
            entry["suffixes"] = list(function.names)
            entry |= write_expressions([function.tree], function.memory)
            env |= {name: function.memory.env[name] for name in entry["functions"]}
        else:
            name = getattr(function, "__name__", "")
            name = (
                name if name.isidentifier() and env.get(name, function) is function else each.name
            )
            entry |= {"expression": None, "function": name, "width": width}
            env[name] = function
        entries.append(entry)
    return entries


def read_time_terms(record: Record, schema: Schema, env: Mapping[str, Any]) -> TimeTerms | None:
    design, entries = schema.designs["main"], record.named("time_functions", "of")
    made: dict[str, list[tuple[Transform, int]]] = {}
    for term, codings in zip(design.terms, design.codings, strict=True):
        if term.special != "tt":
            continue
        if term.label in entries and entries[term.label].flag("of_levels"):
            made[term.label] = [_of_levels(entries[term.label], term, codings[0], schema, env)]
            continue
        for source in range(term.columns.start, term.columns.stop):
            name = design.names[source]
            if name not in entries or entries[name].flag("of_levels"):
                raise record.fault("time_functions", f"lacks {name}")
            function, width = _read_function(entries[name], env)
            transform = Transform(name, function, slice(source, source + 1))
            made.setdefault(term.label, []).append((transform, width))
    if sum(width for each in made.values() for _, width in each) > MAX_COLUMNS:
        raise record.fault("time_functions", f"make more than {MAX_COLUMNS:,} columns")
    return with_transforms(design, made) if made else None


def _read_function(record: Record, env: Mapping[str, Any]) -> tuple[Any, int]:
    if not record.has("expression"):
        name = record.text("function")
        return supplied_functions([name], env)[name], record.whole("width", 1, MAX_COLUMNS)
    tree, suffixes = parse(record.text("expression")), record.texts("suffixes", distinct=False)
    return Learned(tree, read_expressions(record, [tree], env), suffixes), max(len(suffixes), 1)


def _of_levels(
    record: Record, term: Term, coding: Any, schema: Schema, env: Mapping[str, Any]
) -> tuple[Transform, int]:
    function, width = _read_function(record, env)
    factor = schema.fitted[term.variables[0]]
    if not (isinstance(factor, Categories) and isinstance(function, Learned)):
        raise record.fault("of_levels", "needs a factor and an expression")
    seen_as = function.memory.types.get("x")
    levels: Any = np.array(factor.levels, dtype=object)
    if not (isinstance(seen_as, Categories) and seen_as.text):
        levels = pd.Categorical(factor.levels, factor.levels, factor.ordered)
    return FactorTransform(term.label, function, term.columns, levels, decoder_of(coding)), width
