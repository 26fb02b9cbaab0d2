"""Every family against its definition, with numerical derivatives in high precision."""

from functools import cache
from itertools import combinations_with_replacement

import mpmath as mp
import numpy as np
import pytest
from families.precise import CUMHAZ

from survkit.models.parametric.families import r_family, stata_family
from survkit.models.parametric.families.catalogue import R_FAMILIES, STATA_FAMILIES
from survkit.numerics.jets import variables

STEP = mp.mpf(10) ** -12
PARAMETERS = {
    "exponential ph": [(-0.7,)],
    "exponential aft": [(0.7,)],
    "rayleigh": [(0.7,)],
    "gompertz ph": [(-2.0, 0.3), (-2.0, -0.3), (-2.0, 0.0), (-2.0, 1e-9), (-2.0, 0.05)],
    "ggamma aft": [(0.4, -0.5, kappa) for kappa in (-2.5, -0.4, -0.029, 0.0, 0.031, 1.0, 4.0)],
}
CASES = [(name, values) for name in CUMHAZ for values in PARAMETERS.get(name, [(0.4, -0.5)])]


@pytest.fixture(autouse=True)
def precision():
    with mp.workdps(80), np.errstate(all="ignore"):
        yield


def family_named(name):
    return stata_family(*name.split()) if " " in name else r_family(name, None, None)


def times_for(name, values):
    """From a failure probability near 1e-100 to a survival probability near 1e-100."""
    times = family_named(name).time_at(np.array([-230, -30, -3, -0.4, 1, 3.3, 5.4]), *values)
    return times[(abs(times) < 1e20) & (abs(times) > 1e-200)]


def exact_cumhaz(name):
    def cumhaz(t, *values):
        if name == "ggamma aft" and 0 < abs(values[2]) < 1e-6:
            # Too near the normal for the gamma series: interpolate across, to order 1e-20.
            nodes = [mp.mpf(k) / 200 for k in (-4, -3, -2, -1, 0, 1, 2, 3, 4)]
            return mp.exp(
                mp.fsum(
                    mp.log(cached(t, *values[:2], node))
                    * mp.fprod((values[2] - x) / (node - x) for x in nodes if x != node)
                    for node in nodes
                )
            )
        return cached(t, *values)

    cached = cache(CUMHAZ[name])
    return cumhaz


def check(jet, exact, values, tolerance):
    count = len(values)

    def derivative(*by):
        orders = [by.count(k) for k in range(count)]
        return float(mp.diff(exact, [mp.mpf(v) for v in values], orders, h=STEP))

    assert jet.value == pytest.approx(float(exact(*map(mp.mpf, values))), rel=1e-11, abs=1e-11)
    for i in range(count):
        assert jet.first.get(i, 0) == pytest.approx(derivative(i), rel=tolerance, abs=tolerance)
    for pair in combinations_with_replacement(range(count), 2):
        want = derivative(*pair)
        assert jet.second.get(pair, 0) == pytest.approx(
            want, rel=100 * tolerance, abs=100 * tolerance
        )


def tolerance_of(name):
    return 1e-7 if name == "ggamma aft" else 1e-10  # kappa's derivatives are differences


def test_every_built_in_family_has_a_definition_here():
    stata = {f"{name} {form.metric}" for name, forms in STATA_FAMILIES.items() for form in forms}
    stata -= {"gamma aft", "genf aft"}  # too slow for that, so test_gamma_genf.py has records
    assert set(CUMHAZ) == stata | (set(R_FAMILIES) - set(STATA_FAMILIES) - {"loggaussian"})


@pytest.mark.parametrize(("name", "values"), CASES)
def test_log_cumhaz_in_both_tails(name, values):
    cumhaz = exact_cumhaz(name)
    for t in times_for(name, values):
        jet = family_named(name).log_cumhaz(np.array([t]), *variables(values, 2))
        check(jet, lambda *v, t=t: mp.log(cumhaz(mp.mpf(t), *v)), values, tolerance_of(name))


@pytest.mark.parametrize(("name", "values"), CASES)
def test_log_hazard_in_both_tails(name, values):
    cumhaz = exact_cumhaz(name)
    for t in times_for(name, values):
        half = abs(mp.mpf(t)) * STEP

        def exact(*v, t=t, half=half):
            return mp.log((cumhaz(t + half, *v) - cumhaz(t - half, *v)) / (2 * half))

        jet = family_named(name).log_hazard(np.array([t]), *variables(values, 2))
        check(jet, exact, values, tolerance_of(name))


@pytest.mark.parametrize(("name", "values"), CASES)
@pytest.mark.parametrize("width", [1e-13, 3e-4, 3e-3, 0.5])
def test_intervals_of_any_width_do_not_cancel(name, values, width):
    family, cumhaz, parameters = family_named(name), exact_cumhaz(name), variables(values, 2)
    start, stop = np.array([1.7]), np.array([1.7 * (1 + width)])
    jet = family.log_cumhaz_between(start, stop, parameters, family.log_cumhaz(start, *parameters))

    def exact(*v):
        return mp.log(cumhaz(mp.mpf(stop[0]), *v) - cumhaz(mp.mpf(start[0]), *v))

    check(jet, exact, values, tolerance_of(name))


@pytest.mark.parametrize(("name", "values"), CASES)
def test_time_at_inverts_the_cumulative_hazard(name, values):
    levels = np.array([-30, -3, -1.0])
    times = family_named(name).time_at(levels, *values)
    exact = [float(mp.log(CUMHAZ[name](mp.mpf(t), *map(mp.mpf, values)))) for t in times]
    assert exact == pytest.approx(levels, rel=1e-10)
