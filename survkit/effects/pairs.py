"""The pairs of covariate settings that `contrast` compares, and the rows that have them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survkit.arrays import Bools, Ints
from survkit.errors import SurvkitError, listing
from survkit.estimation.model import Model
from survkit.frame import Rows
from survkit.frame.new_data import new_rows
from survkit.numerics.sizes import MOST_SETTINGS, require_size
from survkit.prediction.settings import covariates_of, require_covariates


@dataclass(frozen=True, eq=False)
class Pairs:
    """Two tables with the same variables, in which each row of `a` is set against that of `b`.

    Attributes
    ----------
    varying : DataFrame
        The values that were given as lists, which tell the pairs apart.
    """

    a: pd.DataFrame
    b: pd.DataFrame
    varying: pd.DataFrame

    @classmethod
    def of(cls, fit: Model, a: Mapping[str, Any], b: Mapping[str, Any]) -> "Pairs":
        """Check two settings, and pair up their lists."""
        (a, in_a), (b, in_b) = _read(fit, a, "a"), _read(fit, b, "b")
        if lone := sorted(a.keys() ^ b.keys()):
            raise SurvkitError(
                f"Only one of the two settings names {listing(lone)}. Name each variable in both,"
                " with the same value if it is to be held fixed."
            )
        lengths = {len(values) for values in (*a.values(), *b.values())}
        if len(lengths - {1}) > 1:
            raise SurvkitError(
                "The lists in a and b pair up element by element, so they must have the same"
                f" length, but they have {listing(sorted(lengths - {1}))} values."
            )
        count = max(lengths)
        require_size(count, MOST_SETTINGS, "These lists", "settings", "Give fewer values.")
        first, second = (
            pd.DataFrame({name: each[name] * (count // len(each[name])) for name in a})
            for each in (a, b)
        )
        varying = {name: first[name] for name in in_a if len(a[name]) == count}
        for name in (name for name in in_b if len(b[name]) == count):
            if name not in varying:
                varying[name] = second[name]
            elif a[name] != b[name]:
                varying[f"{name}_reference"] = second[name]
        return cls(first, second, pd.DataFrame(varying, index=first.index))

    def __len__(self) -> int:
        return len(self.a)

    @property
    def names(self) -> list[str]:
        """The variables, in the order given."""
        return list(self.a.columns)

    @property
    def changed(self) -> set[str]:
        """Those that differ within some pair."""
        return {name for name in self.names if self.a[name].tolist() != self.b[name].tolist()}

    @property
    def same(self) -> Bools:
        """Mark the pairs that set a setting against itself."""
        return np.asarray((self.a.to_numpy(object) == self.b.to_numpy(object)).all(axis=1))

    def facts(self, labels: Mapping[str, str] | None = None) -> dict[str, str]:
        """Put the two settings into words, and what they share."""
        changed = [name for name in self.names if name in self.changed] or self.names
        parts = {"Setting": self.a[changed], "Reference": self.b[changed]}
        parts["Both at"] = self.a.drop(columns=changed)
        return {name: described(part, labels) for name, part in parts.items() if part.size}

    def unnamed(self, fit: Model) -> set[str]:
        """Return the covariates that the settings leave open."""
        return covariates_of(fit) - set(self.names)

    def rows(self, fit: Model, background: pd.DataFrame, strata: bool = True) -> tuple[Rows, Rows]:
        """Evaluate all the pairs for each row of `background`, which has the other covariates.

        The terms of any that it lacks get an arbitrary value, so they must cancel.
        """
        others = background.iloc[np.repeat(np.arange(len(background)), len(self))]
        unknown = self.unnamed(fit) - set(background)
        chosen = np.tile(np.arange(len(self)), len(background))

        def evaluate(settings: pd.DataFrame) -> Rows:
            parts = [part.reset_index(drop=True) for part in (settings.iloc[chosen], others)]
            rows = new_rows(fit._schema, pd.concat(parts, axis=1), strata=strata, unknown=unknown)
            if rows.n < len(chosen):
                lost = chosen[np.setdiff1d(np.arange(len(chosen)), rows.used)[0]]
                raise SurvkitError(
                    f"A term of the model has no value at {described(settings.iloc[[lost]])}, as"
                    " happens outside the breaks of cut()."
                )
            return rows

        return evaluate(self.a), evaluate(self.b)


def fitted_values(fit: Model, names: Collection[str], positions: Ints) -> pd.DataFrame:
    """Return some columns of the data, at these of the fitted rows."""
    return fit.frame.data[sorted(names)].iloc[fit.frame.used[positions]]


def described(settings: pd.DataFrame, labels: Mapping[str, str] | None = None) -> str:
    """Put some settings into words: "sex = 2, age = 40 to 80". `labels` are as in `table`."""

    names = labels or {}

    def values(column: "pd.Series[Any]") -> str:
        distinct = column.drop_duplicates()
        if len(distinct) > 3 and distinct.dtype.kind in "fiuM":
            return f"{as_text(distinct.min())} to {as_text(distinct.max())}"
        texts = (names.get(f"{column.name}={text}", text) for text in map(as_text, distinct))
        return " / ".join(texts) if len(distinct) < 7 else "several levels"

    return ", ".join(f"{names.get(str(k), k)} = {values(v)}" for k, v in settings.items())


def as_text(value: Any) -> str:
    """Print one value of a variable."""
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def is_numeric(column: "pd.Series[Any]") -> bool:
    """Tell numbers from labels, logicals and dates."""
    return column.dtype.kind in "fiu"


def does_not_cancel(names: Collection[str]) -> SurvkitError:
    """Return the error for covariates that the settings must not leave open."""
    one = len(names) == 1
    return SurvkitError(
        f"This contrast depends on {listing(sorted(names), 12)}, which"
        f" {'does' if one else 'do'} not cancel. Give {'it' if one else 'each'} a value in both"
        " a and b."
    )


def _read(fit: Model, setting: Any, option: str) -> tuple[dict[str, list[Any]], list[str]]:
    """Return a list of values for each variable, and the variables that were given one."""
    if not isinstance(setting, Mapping) or not setting:
        raise SurvkitError(
            f'The setting {option} must give values by variable, such as {{"trt": 1}}.'
        )
    require_covariates(fit, setting, f"The setting {option}")
    listed = [name for name, value in setting.items() if pd.api.types.is_list_like(value)]
    columns = {k: list(value) if k in listed else [value] for k, value in setting.items()}
    for name, values in columns.items():
        plain = all(pd.api.types.is_scalar(value) and not pd.isna(value) for value in values)
        if not (values and plain) or isinstance(setting[name], set | frozenset | Mapping):
            raise SurvkitError(
                f"In the setting {option}, {name} must be one value or a list of them, with none"
                " missing."
            )
    return columns, listed
