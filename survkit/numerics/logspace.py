"""Functions that keep their accuracy where the obvious formula cancels or overflows."""

from math import factorial

import numpy as np
from numpy.polynomial.polynomial import polyval

from survkit.arrays import Floats
from survkit.numerics.jets import Jet

_REMAINDER_SERIES = [1 / factorial(k + 2) for k in range(12)]
# log(sinh(x / 2) / (x / 2)) in powers of x^2, from the Bernoulli numbers.
_SINH_SERIES = np.array([0, 1 / 24, -1 / 2880, 1 / 181440, -1 / 9676800, 1 / 479001600])


def exp_remainder(x: Floats) -> Floats:
    """Return (e^x - 1 - x) / x^2, which is 1/2 at 0."""
    return np.where(abs(x) < 0.25, polyval(x, _REMAINDER_SERIES), (np.expm1(x) - x) / (x * x))


def log_exprel(x: Jet) -> Jet:
    """Return log((e^x - 1) / x), smoothly through 0."""
    size = abs(x.value)
    small, square = size < 0.1, size * size
    powers = 2 * np.arange(1, len(_SINH_SERIES))
    slope_series = _SINH_SERIES[1:] * powers
    rest = -np.expm1(-size)
    # The function is x / 2 plus an even part.
    value = np.where(
        small,
        x.value / 2 + polyval(square, _SINH_SERIES),
        np.maximum(x.value, 0) + np.log(rest / size),
    )
    slope = np.where(
        small, 0.5 + x.value * polyval(square, slope_series), -1 / np.expm1(-x.value) - 1 / x.value
    )
    curvature = np.where(
        small, polyval(square, slope_series * (powers - 1)), 1 / square - np.exp(-size) / rest**2
    )
    return x.chain(value, slope, curvature)


def log_failure(log_cumhaz: Jet) -> Jet:
    """Return log(1 - exp(-H)) from log H."""
    # Beyond these bounds the function is log H, or 0, to the last digit.
    bounded = np.clip(log_cumhaz.value, -40.0, 6.7)
    cumhaz = np.exp(bounded)
    failure = -np.expm1(-cumhaz)
    slope = cumhaz * np.exp(-cumhaz) / failure
    value = np.log(failure) + np.minimum(log_cumhaz.value - bounded, 0)
    return log_cumhaz.chain(value, slope, slope * (1 - cumhaz - slope))


def softplus(x: Jet) -> Jet:
    """Return log(1 + e^x)."""
    value, slope, rest = _softplus(x.value)
    return x.chain(value, slope, slope * rest)


def log_softplus(x: Jet) -> Jet:
    """Return log log(1 + e^x), which turns the log odds of an event into log H."""
    bounded = np.maximum(x.value, -40.0)  # below which the function is x, to the last digit
    value, share, rest = _softplus(bounded)
    slope = share / value
    return x.chain(np.log(value) + np.minimum(x.value + 40.0, 0), slope, slope * (rest - slope))


def bounded_exp(x: Jet) -> Jet:
    """Return e^x, but no more than e^300, so that its derivatives can still be squared."""
    value = np.exp(np.minimum(x.value, 300.0))
    return x.chain(value, value, value)


def _softplus(x: Floats) -> tuple[Floats, Floats, Floats]:
    """Return log(1 + e^x), its slope, and one less its slope."""
    value = np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))
    rest = np.exp(-value)
    return value, -np.expm1(-value), rest
