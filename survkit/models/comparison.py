"""The table that compares families, which keeps their fits."""

from collections.abc import Mapping

import pandas as pd

from survkit.models.parametric.fitted import ParametricFit


class Comparison(pd.DataFrame):
    """A DataFrame with a row for each family. Tables that are derived from it keep its `fits`."""

    _metadata = ["fits"]  # noqa: RUF012
    fits: Mapping[str, ParametricFit] = {}

    @property
    def _constructor(self) -> type["Comparison"]:
        return Comparison
