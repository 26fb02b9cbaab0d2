"""Numbers as journals print them, for the tables and figures of a paper."""

from collections.abc import Callable

import numpy as np

NOT_ESTIMABLE = "NE"
Format = Callable[[float], str]


def fixed(value: float, places: int = 2) -> str:
    """Print a number with so many decimals, and never as "-0.00"."""
    if np.isnan(value):
        return NOT_ESTIMABLE
    return f"{value:.{places}e}" if abs(value) >= 1e7 else f"{value:z,.{places}f}"


def ratio(value: float) -> str:
    """Print a ratio with two decimals. One that would look like 0 keeps two digits."""
    return f"{value:.2g}" if 0 < value < 0.005 else fixed(value)


def count(value: float) -> str:
    """Print a count, which weights can make fractional, as a whole number."""
    return fixed(value, 0)


def p_value(p: float) -> str:
    """Print a p-value with three decimals, or as "<0.001"."""
    return NOT_ESTIMABLE if np.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def stated_p(p: float) -> str:
    """Put a p-value into a sentence: "p = 0.012"."""
    return "p < 0.001" if p < 0.001 else f"p = {p_value(p)}"


def with_interval(estimate: float, low: float, high: float, show: Format = ratio) -> str:
    """Print an estimate and its confidence interval: "0.59 (0.42 to 0.82)"."""
    if np.isnan(low) and np.isnan(high):
        return show(estimate)
    return f"{show(estimate)} ({show(low)} to {show(high)})"
