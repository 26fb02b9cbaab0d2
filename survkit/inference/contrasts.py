"""Several estimates, each alone or set against the first."""

import numpy as np
import pandas as pd

from survkit.arrays import Floats
from survkit.errors import choose
from survkit.inference.wald import exponentiated, wald_table


def contrast_table(
    estimate: Floats, variance: Floats, covariance: Floats, contrast: str | None, level: float
) -> pd.DataFrame:
    """Tabulate estimates and their contrasts; `covariance` is that of each with the first.

    The first axis runs over the things compared. A ratio's interval comes from its log.
    """
    columns = ["estimate", "std_error", "conf_low", "conf_high"]
    if contrast is not None:
        if choose("contrast", contrast, ("difference", "ratio")) == "ratio":
            variance, covariance = variance / estimate**2, covariance / (estimate * estimate[0])
            estimate = np.log(estimate)
        estimate = estimate[1:] - estimate[0]
        variance = np.maximum(variance[1:] + variance[0] - 2 * covariance[1:], 0)
        columns.append("p_value")
    table = wald_table([""] * estimate.size, estimate.ravel(), np.sqrt(variance).ravel(), level)
    if contrast == "ratio":
        table = exponentiated(table, slice(None))
        table["std_error"] *= table["estimate"]
    return table[columns].copy()


def described(
    table: pd.DataFrame, name: str, level: float, contrast: str | None = None, first: str = ""
) -> pd.DataFrame:
    """Record what a table estimates, and the `first` group, for `survkit.table` to state."""
    lead = {None: "", "difference": "difference in ", "ratio": "ratio of "}[contrast]
    table.attrs.update(estimate=lead + name, level=level, contrast=contrast)
    table.attrs.update(reference=first if contrast else None)
    return table
