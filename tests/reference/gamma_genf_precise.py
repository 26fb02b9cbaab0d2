"""Record log H and log h of the gamma and generalized F families, with their derivatives.

They come from the definitions, in 90-digit arithmetic. Run it from the project's root, with
PYTHONPATH=tests.
"""

import json
from functools import cache
from itertools import combinations_with_replacement
from pathlib import Path

import mpmath as mp
from families.precise import cumhaz_from, gamma_tails

mp.mp.dps = 90
STEP = mp.mpf(10) ** -12


def fraction(terms):
    """Return 1 / (1 + a1 / (1 + a2 / ...)), deepened until it settles."""
    depth, last = 32, None
    while True:
        rest = mp.mpf(1)
        for k in range(depth, 0, -1):
            rest = 1 + terms(k) / rest
        if last and abs(rest / last - 1) < mp.mpf(10) ** -45:
            return 1 / rest
        depth, last = 2 * depth, rest


def gamma(t, main, ln_shape):
    """Return F, S and f."""
    a, x = mp.exp(ln_shape), t * mp.exp(-main)
    density = mp.exp(a * mp.log(x) - x - mp.loggamma(a)) / t
    return *gamma_tails(mp.log(x / a) * mp.sqrt(a), 1 / mp.sqrt(a)), density


def beta_below(a, b, x):
    """Return the incomplete beta function, over x^a (1 - x)^b / B(a, b) (DLMF 8.17.22)."""

    def term(k):
        m = k // 2
        top = -(a + m) * (a + b + m) if k % 2 else m * (b - m)
        return top * x / ((a + k - 1) * (a + k))

    return fraction(term) / a


def genf(t, main, ln_sigma, q, ln_p):
    """Return F, S and f."""
    delta = mp.sqrt(q * q + 2 * mp.exp(ln_p))
    s1, s2 = 2 / (delta**2 + q * delta), 2 / (delta**2 - q * delta)
    z, constant = (mp.log(t) - main) / mp.exp(ln_sigma), mp.log(mp.beta(s1, s2))

    def front(z):
        odds = s1 / s2 * mp.exp(delta * z)
        return mp.exp(s1 * mp.log(odds) - (s1 + s2) * mp.log1p(odds) - constant)

    odds, density = s1 / s2 * mp.exp(delta * z), front(z) * delta / mp.exp(ln_sigma) / t
    if min(s1, s2) > 500 and abs(z) < 3:  # where the continued fraction is too slow
        below = delta * mp.quad(front, [-25, z], method="gauss-legendre", maxdegree=6)
        return below, 1 - below, density
    if odds < (s1 + 1) / (s2 + 1):
        below = front(z) * beta_below(s1, s2, odds / (1 + odds))
        return below, 1 - below, density
    above = front(z) * beta_below(s2, s1, 1 / (1 + odds))
    return 1 - above, above, density


def record(law, t, values):
    """Return each function's value, and then its first and second derivatives."""
    axes = range(len(values))

    @cache
    def both(moves):
        below, above, density = law(mp.mpf(t), *(values[k] + moves[k] * STEP for k in axes))
        return mp.matrix([mp.log(cumhaz_from((below, above))), mp.log(density / above)])

    def derivative(by, moves):
        if not by:
            return both(moves)
        up, down = (tuple(moves[k] + sign * (k == by[0]) for k in axes) for sign in (1, -1))
        return (derivative(by[1:], up) - derivative(by[1:], down)) / (2 * STEP)

    orders = [by for order in range(3) for by in combinations_with_replacement(axes, order)]
    found = [derivative(by, (0,) * len(values)) for by in orders]
    return [t, values, *([float(mp.nstr(each[k], 14)) for each in found] for k in (0, 1))]


def gamma_cases():
    for ln_shape in (-9, -3, 0, 0.7, 3, 7.1, 14):
        shape = mp.exp(ln_shape)
        near = [shape * mp.exp(z / mp.sqrt(shape)) for z in (-20, -3, 0.1, 2, 6)]
        for x in [1e-200, 1e-8, 0.3, 4, 40, 600] if shape < 1.5 else [1e-100, *near, 30 * shape]:
            yield record(gamma, float(x * mp.exp(0.4)), [0.4, ln_shape])


def genf_cases():
    shapes = [(q, ln_p) for q in (-3, 0, 0.6) for ln_p in (-25, -9, -2, 1, 7)]
    for q, ln_p in [*shapes, (0.029, -14), (-0.031, -14), (1e-3, -16), (15, 0), (1, -45)]:
        for z in (-150, -8, -0.7, 0.4, 2.5, 6, 60):
            yield record(genf, float(mp.exp(0.4 + z * mp.exp(-0.5))), [0.4, -0.5, q, ln_p])


if __name__ == "__main__":
    entries = (
        f'"{name}": [\n' + ",\n".join(map(json.dumps, cases)) + "\n]"
        for name, cases in (("gamma", gamma_cases()), ("genf", genf_cases()))
    )
    Path("tests/reference/gamma_genf_precise.json").write_text("{" + ",\n".join(entries) + "}\n")
