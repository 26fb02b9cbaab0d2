"""The stateful transforms of formulaic and patsy, passed through `env`."""

import pickle

import formulaic.transforms as ft
import numpy as np
import pandas as pd
import patsy
import pytest

import survkit as sk

# Each transform of wt.loss, which has missing values, and survkit's own way to write it.
SAME = [
    (patsy.bs, "f(wt.loss, df = 4)", "bs(wt.loss, df = 4)"),
    (patsy.bs, "f(wt.loss, knots = c(5))", "bs(wt.loss, knots = 5)"),
    (patsy.cr, 'f(wt.loss, 3, constraints = "center")', 'cr(wt.loss, 3, constraints = "center")'),
    (patsy.center, "f(wt.loss)", "center(wt.loss)"),
    (patsy.standardize, "f(wt.loss, ddof = 1)", "scale(wt.loss)"),
    (ft.basis_spline, "f(wt.loss, df = 4)", "bs(wt.loss, df = 4)"),
    (
        ft.cyclic_cubic_spline,
        'f(wt.loss, 3, constraints = "center")',
        'cc(wt.loss, 3, constraints = "center")',
    ),
    (ft.poly, "f(wt.loss, degree = 2)", "poly(wt.loss, 2)"),
    (ft.scale, "f(wt.loss)", "scale(wt.loss)"),
]


@pytest.mark.parametrize(("transform", "term", "own"), SAME)
def test_a_transform_fits_predicts_and_refits_as_the_built_in_one(lung, transform, term, own):
    fit = sk.coxph(f"Surv(time, status) ~ {term}", lung, env={"f": transform})
    fit, expected = pickle.loads(pickle.dumps(fit)), sk.coxph(f"Surv(time, status) ~ {own}", lung)
    np.testing.assert_allclose(fit.coef, expected.coef, rtol=1e-6)
    for values in ([0, np.nan, 30], [12], [np.nan]):
        new = {"wt.loss": values}
        np.testing.assert_allclose(sk.predict(fit, new), sk.predict(expected, new), rtol=1e-6)
    for refit in (
        lambda each: sk.update(each, data=lung[:150]).coef,
        lambda each: sk.tidy(sk.bootstrap(each, n=20, seed=1)).std_error,
    ):
        np.testing.assert_allclose(refit(fit), refit(expected), rtol=1e-5)


@ft.stateful_transform
def sides(x, _state=None):
    middle = _state.setdefault("middle", np.median(x))
    return {"below": np.minimum(x - middle, 0), "above": np.maximum(x - middle, 0)}


class Halves:
    def memorize_chunk(self, x):
        self.middle = np.median(x)

    def memorize_finish(self):
        pass

    def transform(self, x):
        return np.where(x > self.middle, "upper", "lower")


@pytest.mark.parametrize(
    ("function", "names", "row"),
    [
        (sides, ("below", "above"), [0, 3]),
        (patsy.stateful_transform(Halves), ("upper",), [1]),
        (lambda x: pd.DataFrame({"a": x, "b": x * x}), ("a", "b"), [10, 100]),
        (lambda x: pd.DataFrame(np.column_stack([x, x * x])), ("1", "2"), [10, 100]),
    ],
)
def test_users_own_transforms_name_their_columns(build, lung, function, names, row):
    frame = build("f(wt.loss)", lung, env={"f": function})
    assert frame.designs["main"].names[1:] == tuple(f"f(wt.loss){name}" for name in names)
    assert frame.dropped == {"missing values": 14}
    np.testing.assert_array_equal(frame.new_rows({"wt.loss": 10}).matrix(), [[1, *row]])


def test_transforms_nest_and_take_several_variables(build, veteran):
    term = "te(cr(age, df = 3), cr(karno, df = 3), constraints = 'center')"
    frame = build(term, veteran, env={"te": patsy.te, "cr": patsy.cr})
    expected = patsy.dmatrix(term, veteran)
    np.testing.assert_allclose(frame.matrix(), expected, atol=1e-12)
    np.testing.assert_allclose(frame.new_rows(veteran[:2]).matrix(), expected[:2], atol=1e-12)


def test_knots_as_many_as_the_new_rows_are_still_knots(build, lung):
    term = "(age, knots = quantile(age, c(0.3, 0.6)))"
    new = {"age": [np.nan, 60]}
    frames = build(f"f{term}", lung, env={"f": patsy.bs}), build(f"bs{term}", lung)
    np.testing.assert_allclose(*(frame.new_rows(new).matrix() for frame in frames), atol=1e-12)


def test_transforms_in_a_function_of_time(veteran):
    formula, env = "Surv(time, status) ~ karno + tt(karno)", {"z": patsy.center}
    fit = pickle.loads(pickle.dumps(sk.coxph(formula, veteran, tt="z(x)^2 * log(t)", env=env)))
    expected = sk.coxph(formula, veteran, tt="(x - mean(x))^2 * log(t)")
    np.testing.assert_allclose(fit.coef, expected.coef)
    with pytest.raises(sk.SurvkitError, match="summarises the times"):
        sk.coxph(formula, veteran, tt="x * z(t)", env=env)


def test_a_transform_that_ignores_its_state_is_refused_on_new_data(build, lung):
    frame = build("f(age)", lung, env={"f": ft.stateful_transform(lambda x: x - x.mean())})
    with pytest.raises(sk.SurvkitError, match="depends on other rows"):
        frame.new_rows({"age": [50, 60]})


@pytest.mark.parametrize(
    ("function", "term", "message"),
    [
        (patsy.bs, "f(age)", "must specify either df or knots"),
        (patsy.center, "f(3)", "a value for each row"),
        (patsy.center, "f(age + NA)", "every value is missing"),
        (ft.C, "f(sex)", "Take it out of env"),
    ],
)
def test_refusals(build, lung, function, term, message):
    with pytest.raises(sk.SurvkitError, match=message):
        build(term, lung, env={"f": function})
