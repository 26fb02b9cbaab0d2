"""Settings at which to read a model: chosen covariate values, the rest as fitted or at means."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd

from survkit.arrays import Floats, Ints
from survkit.errors import SurvkitError, listing, name_rows, suggest
from survkit.estimation.fit import Fit
from survkit.estimation.model import Model
from survkit.formula.table import table_of
from survkit.formula.values import Factor, Positions
from survkit.frame import Rows
from survkit.frame.rebinding import table_of_new_data
from survkit.numerics.groups import column_means
from survkit.numerics.sizes import MOST_CURVES, MOST_SETTINGS, require_size


@dataclass(frozen=True, eq=False, repr=False)
class AverageRows(Rows):
    """Rows that exist only as design matrices, such as the mean of a factor's indicators."""

    matrices: Mapping[str, Floats]

    @classmethod
    def of(cls, fit: Model, matrices: Mapping[str, Floats], offset: Any, codes: Ints) -> Self:
        """Return rows of a fit's design, each with an offset and a stratum if the fit has those."""
        schema, table = fit._schema, table_of({}, pd.RangeIndex(1))
        strata = None if schema.strata is None else Factor(codes, schema.strata)
        offset = offset + np.zeros(len(codes)) if schema.specification.offsets else None
        return cls(schema, table, {}, 0 * codes, offset, strata, None, matrices)

    def matrix(self, equation: str = "main", positions: Positions | None = None) -> Floats:
        return self.matrices[equation][slice(None) if positions is None else positions].copy("F")

    def take(self, positions: Positions) -> Self:
        matrices = {name: matrix[positions] for name, matrix in self.matrices.items()}
        return replace(super().take(positions), matrices=matrices)


def covariates_of(fit: Model) -> set[str]:
    """Return the columns of the data on which a prediction may depend."""
    written = fit._schema.specification
    labels = [*written.term_variables(), *written.offsets, *written.strata]
    return fit._schema.sources(labels)


def require_covariates(fit: Model, names: Iterable[str], option: str) -> None:
    """Raise an error for a name that is none of them."""
    known = covariates_of(fit)
    for name in names:
        if name not in known:
            raise SurvkitError(
                f"{option} names {name!r}, which is no covariate of the model."
                f"{suggest(name, known)} Its covariates are {listing(sorted(known), 12) or 'none'}."
            )


def settings(fit: Model, at: Any) -> list[dict[str, Any]]:
    """Return every combination of the values in `at`, the first variable varying slowest."""
    if not isinstance(at, Mapping) or not at:
        raise SurvkitError('at= must give values by variable, such as at={"trt": [0, 1]}.')
    require_covariates(fit, at, "at=")
    choices = [list(v) if pd.api.types.is_list_like(v) else [v] for v in at.values()]
    if not all(choices) or any(pd.isna(value) for values in choices for value in values):
        raise SurvkitError("at= must give each variable at least one value, and none missing.")
    require_size(
        math.prod(map(len, choices)), MOST_SETTINGS, "at=", "settings", "Give fewer values."
    )
    return [dict(zip(at, values, strict=True)) for values in product(*choices)]


def label_of(setting: Mapping[str, Any]) -> str:
    """Name a setting as R names a group."""
    return ", ".join(
        f"{k}={v:g}" if isinstance(v, float) else f"{k}={v}" for k, v in setting.items()
    )


def rows_with(fit: Model, setting: Mapping[str, Any]) -> Rows:
    """Return the fitted rows, with these variables set to these values in all of them."""
    data = fit.frame.data.iloc[fit.frame.used]
    for name, value in setting.items():
        data[name] = value
    if fit._schema.strata_sources & setting.keys():
        return complete_rows(fit, data)
    rows = replace(complete_rows(fit, data, strata=False), strata=fit.frame.strata)
    return fit._predictor(se=False).estimable(rows)


def complete_rows(fit: Model, newdata: Any, response: bool = False, strata: bool = True) -> Rows:
    """Evaluate new rows, all of which must be usable."""
    rows = fit._rows(newdata, response, strata)
    if not len(rows.index):
        raise SurvkitError("newdata has no rows.")
    if rows.n < len(rows.index):
        lacking = np.setdiff1d(np.arange(len(rows.index)), rows.used)
        raise SurvkitError(
            f"The model's variables are missing in {name_rows(rows.index[lacking])}."
        )
    return rows


def average_rows(fit: Model, at: Any) -> tuple[AverageRows, list[str]]:
    """Return a row for each setting and stratum, with every other design column at its mean.

    With no `at` that is the fit's reference row. An empty one has the indicators' means too.
    """
    if at is None:
        reference, count = fit._reference, len(fit._schema.strata or ())
        means = {"main": reference.means, **reference.further}
        parts = list(_in_each_stratum(fit, "", np.arange(count), reference.offset, means))
    else:
        parts = list(_averages(fit, settings(fit, at) if at or not isinstance(at, dict) else [{}]))
    labels, codes, offsets, matrices = zip(*parts, strict=True)
    stacked = {name: np.array([each[name] for each in matrices]) for name in fit._schema.designs}
    return AverageRows.of(fit, stacked, np.array(offsets), np.array(codes)), list(labels)


def _averages(fit: Model, chosen: list[dict[str, Any]]) -> Iterator[tuple[Any, ...]]:
    if not isinstance(fit, Fit):
        raise SurvkitError(
            "at= averages over the data that the model was fitted to, and a loaded model holds"
            " none. Give newdata, with a row for each curve."
        )
    frame = fit.frame
    for setting in chosen:
        rows = rows_with(fit, setting) if setting else frame
        means = {name: column_means(rows.matrix(name), frame.weights) for name in frame.designs}
        offset = 0.0 if rows.offset is None else np.average(rows.offset, weights=frame.weights)
        present = np.unique(rows.stratum_codes)
        yield from _in_each_stratum(fit, label_of(setting), present, offset, means)


def _in_each_stratum(
    fit: Model, label: str, present: Ints, offset: Any, means: Mapping[str, Floats]
) -> Iterator[tuple[Any, ...]]:
    schema = fit._schema
    if schema.strata is None or schema.accepts.strata == "equations":
        yield label or "all", 0, offset, means
        return
    in_terms = set(schema.specification.strata) & {v for t in fit.design.terms for v in t.variables}
    if in_terms and len(present) > 1:
        raise SurvkitError(
            f"{listing(in_terms)} is in an interaction, so the strata have no common mean row."
            " Give newdata, or name its variables in at=."
        )
    for code in present:
        stratum = schema.strata[code] if len(present) > 1 else ""
        yield ", ".join(filter(None, [label, stratum])) or "all", code, offset, means


def curve_rows(fit: Model, newdata: Any, at: Any) -> tuple[Rows, tuple[str, ...]]:
    """Return a row for each curve, and its label.

    New rows that name no stratum get a curve in each.
    """
    if newdata is None:
        averages, labels = average_rows(fit, at)
        return averages, distinct(labels)
    if at is not None:
        raise SurvkitError("Give newdata or at=, not both.")
    strata, table = fit._schema.strata, table_of_new_data(newdata, fit._schema.memory)
    placed = strata is None or any(name in table for name in fit._schema.strata_sources)
    rows = complete_rows(fit, newdata, strata=placed)
    labels = [str(label) for label in rows.index]
    if placed or strata is None:
        return rows, distinct(labels)
    count = len(strata)
    remedy = "Add the strata's variables to newdata, so that each row gets one curve."
    require_size(rows.n * count, MOST_CURVES, "Each row in each stratum", "curves", remedy)
    codes = Factor(np.tile(np.arange(count), rows.n), strata)
    suffixes = [f", {label}" for label in labels] if rows.n > 1 else [""]
    crossed = [level + suffix for suffix in suffixes for level in strata]
    rows = replace(rows.take(np.repeat(np.arange(rows.n), count)), strata=codes)
    return fit._predictor(se=False).estimable(rows), distinct(crossed)


def distinct(labels: list[str]) -> tuple[str, ...]:
    """Number the labels if any repeats."""
    if pd.Index(labels).is_unique:
        return tuple(labels)
    return tuple(f"{number}: {label}" for number, label in enumerate(labels, start=1))
