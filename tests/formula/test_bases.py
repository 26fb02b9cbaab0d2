"""Splines, polynomials and contrast matrices."""

import pickle
import subprocess
import sys

import mpmath
import numpy as np
import pandas as pd
import pytest
from support import answers, assert_matches_r

import survkit as sk
from survkit.formula.expression import Expression
from survkit.formula.functions.rms import default_knots

R = answers("bases")
FULL = pd.DataFrame({"a": [1, 1, -1, -1], "b": [1, -1, 0, 0], "c": [0, 0, 2, -2]})
IN_TIME = "Surv(time, status) ~ trt + tt(karno)"


@pytest.fixture
def graded(lung):
    return lung.assign(grade=pd.Categorical(lung["ph.ecog"]))


@pytest.mark.parametrize("term", R["terms"])
def test_columns_and_names_are_rs_and_stay_fixed_for_new_data(build, graded, term):
    frame = build(term, graded, env={"full": FULL, "two": FULL[["a", "b"]]})
    assert list(frame.designs["main"].names[1:]) == R[term]["names"]
    assert_matches_r("bases", term, frame.matrix()[:, 1:], rtol=1e-8)
    again = pickle.loads(pickle.dumps(frame)).new_rows(graded.iloc[frame.used[:3]])
    np.testing.assert_allclose(again.matrix(), frame.matrix()[:3], atol=1e-12)


@pytest.mark.parametrize("sample", R["knots"])
def test_default_knots_are_hmiscs(sample):
    x = np.repeat(sample["values"], sample["counts"]).astype(float)
    for count, expected in enumerate(sample["knots"], start=3):
        np.testing.assert_allclose(default_knots(x, count), expected, rtol=1e-9)


def test_rcs_says_when_it_places_other_knots_than_were_asked_for(build, lung):
    with pytest.warns(sk.SurvkitWarning, match=r"4 knots \(60, 70, 80, 90\) instead of 5"):
        build("rcs(ph.karno)", lung)


def test_rcs_with_four_values_beyond_a_heap():
    knots = default_knots(np.array([0] * 30 + [1, 2, 3, 4, 5], dtype=float), 3)
    np.testing.assert_allclose(knots, [1, *np.quantile([2, 3, 4, 5], [0.5, 0.9])])


def test_splines_beyond_their_knots(build, lung):
    new = build("rcs(age)", lung).new_rows({"age": [-500, 10, 61, 95, 500]})
    assert_matches_r("bases", "rcs beyond", new.matrix()[:, 1:], rtol=1e-9)
    spline = Expression("bs(x, df = 6, Boundary.knots = c(30, 85))")
    with pytest.warns(sk.SurvkitWarning, match="extrapolated"):
        assert_matches_r("bases", "bs beyond", spline.evaluate({"x": range(20, 101, 5)}), rtol=1e-9)


def test_a_cyclic_spline_repeats_itself():
    spline = Expression("cc(x, knots = c(6, 12, 18), lower_bound = 0, upper_bound = 24)")
    columns = spline.evaluate({"x": [0, 6, 12, 18, 24, 3, 27, np.nan]})
    np.testing.assert_allclose(columns[:5], np.eye(4)[[0, 1, 2, 3, 0]], atol=1e-12)
    np.testing.assert_allclose(columns[5], columns[6])
    assert np.isnan(columns[7]).all()


def test_long_columns_are_evaluated_in_order():
    x = np.random.default_rng(1).uniform(size=40_000)
    columns = Expression("bs(x, degree = 2, Boundary.knots = c(0, 1))").evaluate({"x": x})
    np.testing.assert_allclose(columns, np.column_stack([2 * x * (1 - x), x**2]), atol=1e-14)


def exact_polynomials(x, degree):
    with mpmath.workdps(120):
        x = np.array([mpmath.mpf(float(each)) for each in x])
        columns = [x * 0 + 1 / mpmath.sqrt(len(x))]
        for _ in range(degree):
            raised = x * columns[-1]
            raised = raised - sum(column * (raised @ column) for column in columns[-2:])
            columns.append(raised / mpmath.sqrt(raised @ raised))
    return np.array(columns[1:], dtype=float).T


SKEWED = np.exp(1.5 * np.random.default_rng(1).normal(size=200))


@pytest.mark.parametrize(
    ("x", "degree"), [(SKEWED, 14), (1.7e9 + np.arange(60), 5), (1e9 * np.arange(60), 25)]
)
def test_polynomials_are_accurate_where_the_plain_recurrence_is_not(x, degree):
    columns = Expression(f"poly(x, {degree})").evaluate({"x": x})
    np.testing.assert_allclose(columns, exact_polynomials(x, degree), rtol=0, atol=1e-12)


def test_polynomials_that_cannot_be_accurate_are_refused():
    with pytest.raises(sk.SurvkitError, match="Lower the degree"):
        Expression("poly(x, 25)").evaluate({"x": np.append(SKEWED, 1e4)})


def test_polynomial_contrasts_of_many_levels(build):
    frame = build("ordered(x)", {"time": range(1, 51), "status": 1, "x": range(50)})
    expected = exact_polynomials(range(50), 49)
    np.testing.assert_allclose(frame.matrix()[:, 1:], expected, rtol=0, atol=1e-13)


def test_difference_contrasts_estimate_successive_differences(veteran):
    plain = sk.coxph("Surv(time, status) ~ celltype", veteran)
    steps = sk.coxph("Surv(time, status) ~ C(celltype, Diff)", veteran)
    np.testing.assert_allclose(steps.coef, np.diff(plain.coef, prepend=0), rtol=1e-7)


def test_a_contrast_matrix_as_long_as_the_data_is_not_a_variable(build):
    data = pd.DataFrame({"time": [1, 2, 3, 4], "status": 1, "g": list("abcd")}, index=[9, 8, 7, 6])
    frame = build("C(g, M)", data, env={"M": FULL})
    np.testing.assert_array_equal(frame.new_rows({"g": ["c"]}).matrix(), [[1, -1, 0, 2]])


def test_a_refit_uses_its_own_contrast_matrix(veteran):
    formula = "Surv(time, status) ~ C(celltype, M)"
    fit, doubled = (sk.coxph(formula, veteran, env={"M": k * FULL.to_numpy()}) for k in (1, 2))
    np.testing.assert_allclose(fit.coef, 2 * doubled.coef, rtol=1e-7)
    np.testing.assert_allclose(sk.update(fit, ". ~ .").coef, fit.coef)


@pytest.mark.parametrize(
    ("term", "matrix", "message"),
    [
        ("C(grade, M)", np.eye(3)[:, 1:], "a row for each of the 4 levels"),
        ("C(grade, M)", np.eye(4), "from 1 to 3 columns"),
        ("C(grade, M)", np.ones((4, 1)), "singular"),
        ("C(grade, M)", np.zeros((4, 1)), "singular"),
        ("C(grade, M)", FULL.to_numpy()[:, [0, 1, 1]], "singular"),
        ("C(grade, M)", np.full((4, 1), np.nan), "missing or infinite"),
        ("C(grade, M)", FULL.set_axis([3, 2, 1, 0]), "order of the levels"),
        ("C(grade, M, base = 2)", FULL, "base goes only"),
        ("addNA(C(grade, M))", FULL, "outermost"),
        ("C(grade, N)", FULL, "nor a matrix in env"),
        ("C(grade, Treatmnt(2))", None, "Did you mean 'Treatment'"),
        ("rcs(sex)", None, "too few different values"),
        ("rcs(age, 2)", None, "from 3 to 200"),
        ("rcs(age, c(50, 60, 60))", None, "all different"),
        ("lsp(age)", None, "parms is missing"),
        ("nsk(age, 3, Boundary.knots = FALSE)", None, "two different boundary knots"),
        ("nsk(age, knots = 50, Boundary.knots = FALSE)", None, "from 2 to 200"),
        ("nsk(age, 3, b = 0.5)", None, "below 0.5"),
        ("nsk(age, 3, knots = 60)", None, "df disagrees"),
        ("I(ns(age, 2) * ns(age, 3))", None, "different numbers of columns"),
    ],
)
def test_refusals(build, graded, term, matrix, message):
    with pytest.raises(sk.SurvkitError, match=message):
        build(term, graded, env={"M": matrix}).matrix()


@pytest.mark.parametrize("tt", R["in_time"])
def test_splines_of_time(veteran, tt):
    fit = sk.coxph(IN_TIME, veteran, tt=tt)
    assert list(fit.coef.index) == R[tt]["names"]
    assert_matches_r("bases", tt, fit.coef, sk.tidy(fit).std_error, rtol=1e-5)


@pytest.mark.parametrize(
    "spline",
    ["ns(t, knots = 50)", "ns(t, 2, Boundary.knots = c(0, 999))", "nsk(t, knots = 50)", "rcs(t)"],
)
def test_splines_of_time_need_all_their_knots(veteran, spline):
    with pytest.raises(sk.SurvkitError, match="all its knots"):
        sk.coxph(IN_TIME, veteran, tt=f"x * {spline}")


def test_importing_survkit_imports_neither_formula_library():
    code = "import sys, survkit; sys.exit('formulaic' in sys.modules or 'patsy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
