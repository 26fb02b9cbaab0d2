"""The model frame: the fitted rows, and what it takes to treat new rows the same way."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from survkit.arrays import Floats, Ints
from survkit.errors import SurvkitError
from survkit.formula.values import Positions
from survkit.frame.new_data import new_rows
from survkit.frame.response import Response
from survkit.frame.rows import Rows
from survkit.frame.sampling import Sampling
from survkit.frame.specification import update_formula


@dataclass(frozen=True, eq=False, repr=False)
class ModelFrame(Rows):
    """The rows that a model is fitted to. `model_frame` makes it, and `Rows` describes the rest.

    Attributes
    ----------
    formula : str
        As it was typed.
    sampling : Sampling
        The weights, the independent units, and whether variances are robust.
    dropped : mapping
        How many rows were left out, by reason.
    arguments : dict
        The options that rebuild this frame from `formula` and `data`.

    Examples
    --------
    >>> lung = sk.load_dataset("lung")
    >>> frame = sk.model_frame("Surv(time, status) ~ wt.loss", lung, sk.Accepts("myfit"))
    >>> frame.n, frame.dropped, list(frame.data)
    (214, {'missing values': 14}, ['time', 'status', 'wt.loss'])
    """

    response: Response
    formula: str
    sampling: Sampling
    dropped: Mapping[str, int]
    arguments: dict[str, Any]
    follows_data: bool = True  # False for a resample whose relabelled groups `data` cannot hold

    @property
    def data(self) -> pd.DataFrame:
        """A copy of the columns that the model reads, for all input rows."""
        columns = {name: self.table.column(name) for name in self.table.keys}
        series = {
            name: pd.Series(column, dtype=column.dtype, copy=False)
            for name, column in columns.items()
        }
        return pd.DataFrame(series, pd.RangeIndex(len(self.index)), copy=True).set_axis(self.index)

    @property
    def weights(self) -> Floats | None:
        """The weights as they were given, or None."""
        return self.sampling.weights

    @property
    def sampling_weights(self) -> bool:
        """Whether there are sampling weights."""
        return self.sampling.kind == "sampling"

    @property
    def cluster(self) -> Ints | None:
        """Each row's cluster, as codes from 0 with no gaps, or None."""
        return None if self.sampling.cluster is None else self.sampling.cluster.codes

    @property
    def id(self) -> Ints | None:
        """Each row's subject, coded in the same way, or None."""
        return None if self.sampling.id is None else self.sampling.id.codes

    def take(self, positions: Positions) -> Self:
        """Keep these of the used rows, in this order. They may repeat."""
        return replace(super().take(positions), sampling=self.sampling.take(positions))

    def keeping(self, positions: Ints, reason: str) -> Self:
        """Keep these of the used rows, and count the others as left out for a reason."""
        count = self.dropped.get(reason, 0) + self.n - len(positions)
        dropped = {**self.dropped, reason: count} if count else self.dropped
        return replace(self.take(positions), dropped=dropped)

    def new_rows(self, newdata: Any, *, response: bool = False, strata: bool = True) -> Rows:
        """Evaluate other rows with the fit's levels, knots and means.

        Rows with missing values are left out of `used`. The response and the strata are
        evaluated, and their columns needed, only if they are asked for.
        """
        return new_rows(self.schema, newdata, response=response, strata=strata)

    def first_terms(self, k: int) -> Self:
        """Keep the main equation's intercept and first `k` terms, on the same rows."""
        specification = self.schema.specification
        main = specification.equations["main"]
        if not 0 <= k <= len(main.terms):
            raise SurvkitError(f"The model has {len(main.terms)} terms, so it has no first {k}.")
        equations = specification.equations | {"main": replace(main, terms=main.terms[:k])}
        schema = replace(self.schema, specification=replace(specification, equations=equations))
        return replace(self, schema=schema)

    def updated_formula(self, change: str) -> str:
        """Apply a change such as ". ~ . + x" or "~ . - age" to the formula, as R's update does."""
        return update_formula(self.schema.specification, change)
