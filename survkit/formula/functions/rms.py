"""The transformations of R's rms package, with its knots, scaling and names."""

import numpy as np

from survkit.arrays import Floats
from survkit.errors import listing, warn
from survkit.formula.arguments import Arguments, Library
from survkit.formula.functions.bases import MAX_DEGREE, MAX_KNOTS, known_values
from survkit.formula.functions.factors import to_factor
from survkit.formula.values import Basis, Value

LIBRARY = Library()
_HEAPED_SHARE = 0.05
_SMALL_SAMPLE = 100

LIBRARY.define("catg", "x")(to_factor)


@LIBRARY.define("pol", "x parms")
def raw_polynomial(arguments: Arguments) -> Value:
    x, _ = known_values(arguments)
    powers = range(1, arguments.whole("parms", 2, MAX_DEGREE, default=2) + 1)
    return named(arguments, x[:, None] ** powers, ["", *(f"^{power}" for power in powers[1:])])


@LIBRARY.define("lsp", "x parms")
def linear_spline(arguments: Arguments) -> Value:
    x, _ = known_values(arguments)
    return with_bends(arguments, x, np.maximum(x[:, None] - given_knots(arguments, 1), 0))


@LIBRARY.define("rcs", "x parms")
def restricted_cubic_spline(arguments: Arguments) -> Value:
    x, known = known_values(arguments)
    knots = arguments.learn(lambda: rcs_knots(arguments, known))
    return with_bends(arguments, x, curvature_terms(knots, x))


def curvature_terms(knots: Floats, x: Floats) -> Floats:
    """Return the columns that a restricted cubic spline adds to a line, in the units of x."""
    span = knots[-1] - knots[0]
    # Past the last knot the cubes cancel, so the line is continued instead, which loses no digits.
    past = np.maximum(np.minimum(x, knots[-1]) - knots[:, None], 0) / span
    beyond = np.maximum(x - knots[-1], 0) / span
    cubes = past * past * (past + 3 * beyond)
    shares = (knots[-1] - knots[:-2, None]) / (knots[-1] - knots[-2])
    return np.asarray((cubes[:-2] - shares * cubes[-2]).T * span)


def with_bends(arguments: Arguments, x: Floats, bends: Floats) -> Basis:
    primes = ["'" * count for count in range(1 + bends.shape[1])]
    return named(arguments, np.vstack([x, bends.T]).T, primes)


def named(arguments: Arguments, columns: Floats, marks: list[str]) -> Basis:
    """rms names each column after the first variable that the expression reads."""
    variable = next(iter(arguments.node("x").columns), "x")
    return Basis(columns, names=tuple(variable + mark for mark in marks))


def given_knots(arguments: Arguments, fewest: int) -> Floats:
    knots = arguments.finite("parms")
    if not fewest <= len(knots) <= MAX_KNOTS or len(np.unique(knots)) < len(knots):
        raise arguments.fault(f"there must be from {fewest} to {MAX_KNOTS} knots, all different.")
    return knots


def rcs_knots(arguments: Arguments, known: Floats) -> Floats:
    if "parms" in arguments and len(arguments.numbers("parms")) != 1:
        return np.sort(given_knots(arguments, 3))
    count = arguments.whole("parms", 3, MAX_KNOTS, default=5)
    knots = default_knots(np.sort(known), count)
    if len(knots) < 3:
        raise arguments.fault(
            "there are too few different values to place three knots. Give their positions, as in"
            " rcs(x, c(1, 2, 3)), or use the variable as it is or as a factor."
        )
    if len(knots) != count:
        places = listing([f"{knot:g}" for knot in knots], 10)
        warn(
            f"{arguments.call.label} has {len(knots)} knots ({places}) instead of"
            f" {count}, since the variable has ties or few different values."
        )
    return knots


def default_knots(x: Floats, count: int) -> Floats:
    """Place knots among sorted values, by the rules of Hmisc's `rcspline.eval`."""
    values, ties = np.unique(x, return_counts=True)
    if len(values) <= count + 2:
        return values[1:-1]
    tail = 0.1 if count == 3 else 0.05 if count <= 6 else 0.025
    # A heap at an end gets a knot at the next value, and the other knots go among the rest.
    heaped = ties / len(x) >= _HEAPED_SHARE
    low, high = heaped[[0, -1]] & ~heaped[1:-1].any()
    beside_heaps = values[[1, -2]][[low, high]]
    rest = x[(x > (values[1] if low else -np.inf)) & (x < (values[-2] if high else np.inf))]
    count -= len(beside_heaps)
    shares = np.linspace(tail if count > 2 else 0.5, 1 - tail, count)
    knots = np.quantile(rest, shares)
    if 5 <= len(rest) < _SMALL_SAMPLE:  # the outer knots are the fifth values from the ends
        knots[[0, -1]] = np.where([low, high], knots[[0, -1]], rest[[4, -5]])
    knots = np.union1d(beside_heaps, knots)
    # A quantile that falls on one of the values can miss it by rounding.
    return np.delete(knots, 1 + np.flatnonzero(np.diff(knots) <= 1e-12 * np.ptp(knots)))
