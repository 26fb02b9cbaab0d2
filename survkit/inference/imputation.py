"""Rubin's rules and the D1 test, for estimates from several imputed data sets.

The first axis of every array runs over the imputations.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from survkit.arrays import Floats
from survkit.inference.chi_square import Test, quadratic_form
from survkit.inference.wald import wald_table
from survkit.output.report import Report, decimals, stated_p


@dataclass(frozen=True, repr=False, eq=False)
class PooledTest(Test):
    """A test whose statistic is referred to the F distribution on `df` and `denominator_df`."""

    title: str = "Pooled Wald test (D1)"
    denominator_df: float = np.nan

    @property
    def p_value(self) -> float:
        return float(special.fdtrc(self.df, self.denominator_df, self.statistic))

    @property
    def finding(self) -> str:
        if np.isnan(self.statistic):
            return super().finding
        df = f"{self.df:.4g} and {self.denominator_df:.1f} df"
        return f"{decimals([self.statistic], 2)[0]} on {df}, {stated_p(self.p_value)}"

    def _report(self) -> Report:
        return Report(self.title, self.hypothesis, findings={"F": self.finding})

    def _tidy(self) -> pd.DataFrame:
        table = super()._tidy()
        table.insert(3, "denominator_df", self.denominator_df)
        return table


def rubin_table(
    terms: list[str], estimates: Floats, errors: Floats, complete_df: float, level: float
) -> pd.DataFrame:
    """Return the columns of `tidy`, with `df` and the fraction of missing information."""
    m = len(estimates)
    # Measured from the first, estimates that all agree have no variance at all.
    between = (1 + 1 / m) * np.var(estimates - estimates[0], axis=0, ddof=1)
    total = np.square(errors).mean(axis=0) + between
    share = np.divide(between, total, out=np.zeros_like(total), where=total != 0)
    df = _barnard_rubin(share, m - 1, complete_df)
    table = wald_table(terms, estimates.mean(axis=0), np.sqrt(total), level, df)
    # With share = r / (1 + r), this is (r + 2 / (df + 3)) / (r + 1).
    return table.assign(df=df, fmi=share + (1 - share) * 2 / (df + 3))


def d1_test(
    estimates: Floats, roots: Sequence[Floats], df: float, complete_df: float
) -> PooledTest:
    """Test that some quantities are all 0, as Li, Raghunathan and Rubin (1991) do.

    `roots` are factors of their covariance in each data set. `df` is their number, or less if a
    penalty has shrunk them.
    """
    m, mean = len(estimates), estimates.mean(axis=0)
    within = np.asarray(np.linalg.qr(np.hstack(roots).T, mode="r")).T / np.sqrt(m)
    spread = sum(quadratic_form(each - mean, within) for each in estimates) / (m - 1)
    increase = (1 + 1 / m) * spread / df
    statistic = quadratic_form(mean, within) / (df * (1 + increase))
    return PooledTest(statistic, df, denominator_df=_denominator_df(df, m, increase, complete_df))


def _observed_df(complete_df: float) -> float:
    return complete_df * (complete_df + 1) / (complete_df + 3)


def _barnard_rubin(share: Floats, between_df: float, complete_df: float) -> Floats:
    """Return the df of a variance of which this share is due to the missing values."""
    return np.asarray(1 / (share**2 / between_df + 1 / ((1 - share) * _observed_df(complete_df))))


def _denominator_df(k: float, m: int, increase: float, complete_df: float) -> float:
    """Return Reiter's (2007) df for D1, where that is defined and several quantities are tested.

    Otherwise Li, Raghunathan and Rubin's df for few imputations is combined with the complete
    data's, as Barnard and Rubin do. The test of one quantity is then its t test.
    """
    t, observed = k * (m - 1), _observed_df(complete_df)
    if k > 1 and t > 4 and observed > 4 * (1 + (a := increase * t / (t - 2))):
        near, far = observed - 2 * (1 + a), observed - 4 * (1 + a)
        series = (
            near / ((1 + a) ** 2 * far)
            + (8 * near / far + 4) / ((1 + a) * far)
            + 4 / (near * far)
            + (16 * near / far + 8) / far**2
        )
        return float(4 + 1 / (1 / far + a**2 * series / (t - 4)))
    share = np.asarray(increase / (1 + increase))
    return float(_barnard_rubin(share, (k + 1) * (m - 1) / 2, complete_df))
