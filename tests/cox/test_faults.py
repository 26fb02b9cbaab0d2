import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survkit as sk

RIGHT = "Surv(time, status) ~ "


@pytest.mark.parametrize("ties", ["efron", "breslow", "exact"])
@pytest.mark.parametrize("response", ["Surv(time, status)", "Surv(floor(time / 3), time, status)"])
def test_a_group_with_no_events_is_infinite(veteran, ties, response):
    veteran["lucky"] = 1 - veteran.status
    with pytest.warns(sk.SurvkitWarning, match="lucky is infinite"):
        fit = sk.coxph(f"{response} ~ karno + lucky", veteran, ties)
    rest = sk.coxph(f"{response} ~ karno", veteran[veteran.lucky == 0], ties)
    assert fit.infinite == ("lucky",)
    assert_allclose([fit.coef["karno"], fit.se["karno"]], [rest.coef.item(), rest.se.item()], 1e-6)


@pytest.mark.parametrize("n", [50, 20000])
@pytest.mark.parametrize("who", ["first", "censored"])
def test_one_row_among_many_can_be_infinite(n, who):
    rng = np.random.default_rng(n)
    data = pd.DataFrame({"time": np.arange(1, n + 1), "status": 1, "x": rng.normal(size=n), "z": 0})
    row = 0 if who == "first" else n // 2
    data.loc[row, ["z", "status"]] = 1, int(who == "first")
    with pytest.warns(sk.SurvkitWarning, match="z is infinite"):
        assert sk.coxph(RIGHT + "x + z", data).infinite == ("z",)


@pytest.mark.parametrize("n", [400, 500, 3000])
@pytest.mark.parametrize("more", ["", " + ridge(v, theta=1)", " + frailty(g, theta=0.1)"])
def test_a_rare_covariate_in_the_first_death_does_not_overshoot(n, more):
    # Newton's first step is about n, where the squared risks overflow and the error looks like 1.
    rng, rows = np.random.default_rng(n), np.arange(n)
    data = pd.DataFrame(rng.normal(size=(n, 2)), columns=["x", "v"])
    data = data.assign(time=rows + 1, status=1, g=rows % 10, z=1 * (rows == 0))
    with pytest.warns(sk.SurvkitWarning, match="z is infinite"):
        fit = sk.coxph(RIGHT + "x + z" + more, data)
    assert fit.converged
    assert_allclose(fit.coef["x"], sk.coxph(RIGHT + "x" + more, data[1:]).coef["x"], atol=1e-5)


@pytest.mark.parametrize("step", [1, -1])
def test_a_wild_value_in_a_small_stratum_of_large_data_does_not_overflow(step):
    rng, n = np.random.default_rng(0), 59_998
    x = rng.normal(size=n)
    data = pd.DataFrame(
        {"x": x, "t": rng.exponential(np.exp(-x / 2)), "d": 1, "s": np.arange(n) % 2}
    )
    small = pd.DataFrame({"x": [999, 0, 1], "t": [1, 2, 3], "d": [1, 1, 0], "s": 2})
    for cut in range(6):  # the wild event takes each place in a sample of the events
        fit, rest = (
            sk.coxph("Surv(t, d) ~ x + strata(s)", pd.concat([data[cut:], rows])[::step])
            for rows in (small, small[1:])
        )
        assert_allclose(fit.coef, rest.coef, rtol=1e-9)


@pytest.mark.parametrize("more", ["", " + strata(sex)"])
def test_the_ridge_of_a_constant_is_aliased(lung, more):
    with pytest.warns(sk.SurvkitWarning, match="aliased"):
        fit = sk.coxph(RIGHT + "ridge(k, theta=1) + age" + more, lung.assign(k=3.3))
    assert np.isnan(fit.coef.iloc[0])
    assert_allclose(fit.coef["age"], sk.coxph(RIGHT + "age" + more, lung).coef["age"])


@pytest.mark.parametrize("term", ["ridge(k, theta=1, scale=FALSE)", "ridge(1.1 * sex, theta=1)"])
def test_a_ridge_that_the_data_say_nothing_of_is_not_significant(lung, term):
    fit = sk.coxph(f"{RIGHT}{term} + age + strata(sex)", lung.assign(k=3.3), cluster="inst")
    assert fit.coef.iloc[0] == 0
    assert not sk.tidy(fit).p_value[0] < 1


def by_year(seed):
    """A small cohort in which a rare group often has no event, or only the first."""
    rng = np.random.default_rng(seed)
    n = rng.choice([20, 40, 100])
    since = np.round(64 * rng.normal(size=n)) / 64
    group, event = rng.choice([*"abc"], n, p=[0.55, 0.35, 0.1]), rng.random(n) < 0.4
    time = np.ceil(20 * rng.exponential(np.exp(-since)))
    data = pd.DataFrame({"since": since, "year": 2000 + since, "g": group, "status": event})
    right = np.where(event, time + 4, np.inf)
    return data.assign(time=time, right=right, z=rng.normal(size=n), k=np.arange(n) % 5)


@pytest.mark.filterwarnings("ignore::survkit.SurvkitWarning")
@pytest.mark.parametrize(
    ("fitter", "formula", "options"),
    [
        (sk.coxph, RIGHT + "{} * g", {}),
        (sk.coxph, RIGHT + "{} * g + tt(z)", {"tt": "x * log(t)"}),
        (sk.coxph, RIGHT + "{} * g + ridge(z, theta=1)", {}),
        (sk.coxph, RIGHT + "{} * g + frailty(k, theta=0.3)", {}),
        (sk.intervalcox, 'Surv(time, right, type="interval") ~ {} * g', {}),
    ],
)
@pytest.mark.parametrize("seed", [0, 1, 42, 135, 137, 281])
def test_calendar_years_in_an_interaction_hide_no_infinite_estimate(fitter, formula, options, seed):
    raw, centred = (fitter(formula.format(x), by_year(seed), **options) for x in ("year", "since"))
    assert bool(raw.infinite) == bool(centred.infinite)
    assert_allclose(raw.loglik, centred.loglik, rtol=1e-8)


def test_calendar_years_in_an_interaction_cost_no_digits():
    data = pd.concat(map(by_year, range(20)))
    raw, centred = (sk.coxph(RIGHT + x + " * g", data) for x in ("year", "since"))
    assert_allclose(raw.se.iloc[[0, 3, 4]], centred.se.iloc[[0, 3, 4]], rtol=1e-11)


def test_a_wide_design_has_the_information_of_the_definition():
    x = np.random.default_rng(0).normal(size=(60, 20))
    data = pd.DataFrame(x).add_prefix("x").assign(time=np.arange(1, 61), status=1)
    fit = sk.coxph(RIGHT + ".", data)
    risk = np.exp(x @ fit.coef.to_numpy())
    information = sum(np.cov(x[k:].T, aweights=risk[k:], bias=True) for k in range(60))
    assert_allclose(np.linalg.inv(fit.vcov), information, atol=1e-5)


@pytest.mark.parametrize("n", [8, 300])
def test_a_covariate_that_orders_the_times_is_infinite(n):
    with pytest.warns(sk.SurvkitWarning):
        assert sk.coxph("Surv(t) ~ x", {"t": np.arange(1, n + 1), "x": -np.arange(n)}).infinite == (
            "x",
        )


@pytest.mark.parametrize(
    ("terms", "tt"),
    [
        ("age + sex + strata(sex)", None),
        ("age + I(3 * age + 1e6)", None),
        ("age + tt(age)", "x + t / 365"),
    ],
)
def test_what_does_not_vary_within_risk_sets_is_aliased(lung, terms, tt):
    with pytest.warns(sk.SurvkitWarning, match="aliased"):
        fit = sk.coxph(RIGHT + terms, lung, tt=tt)
    assert list(fit.coef.isna()) == [False, True]
    assert fit.df == fit.tests.df["score"] == 1
    assert fit.residuals("dfbeta").iloc[:, 0].notna().all()
    assert fit.predict(lung, "survival", times=100).notna().all()


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ("tt(age)", {}, "needs the option tt="),
        ("age", {"tt": "x * t"}, r"no tt\(\) term"),
        ("tt(age)", {"tt": lambda x, t: (x - x.mean()) * t}, "element by element"),
        ("tt(age)", {"tt": "x * (t > median(t))"}, "element by element"),
        ("tt(age)", {"tt": lambda x, t: 1.0}, "as long as x"),
        ("tt(age)", {"tt": "x * log(t - 5)"}, "not finite at time 5"),
        ("tt(age)", {"tt": ["x", "t"]}, "one for each"),
        ("tt(age)", {"tt": "x * t", "ties": "exact"}, "survsplit"),
        ("age", {"ties": "exact", "weights": "age / 7"}, "frequency weights"),
        ("age", {"ties": "Efron"}, "Did you mean 'efron'"),
    ],
)
def test_refusals(lung, terms, options, message):
    with pytest.raises(sk.SurvkitError, match=message):
        sk.coxph(RIGHT + terms, lung, **options)


def test_too_much_exact_work_is_refused():
    n = 200_000
    with pytest.raises(sk.SurvkitError, match="too much work"):
        sk.coxph("Surv(t) ~ x", {"t": np.arange(n) % 1000, "x": np.cos(np.arange(n))}, "exact")


def test_verbs_that_do_not_apply_say_why(lung):
    null, matched = sk.coxph(RIGHT + "1", lung), sk.clogit("status == 2 ~ age + strata(inst)", lung)
    varying = sk.coxph(RIGHT + "tt(age)", lung, tt="x * log(t + k)", env={"k": 5})
    for call, message in [
        (lambda: sk.gof(null), "by construction"),
        (lambda: sk.cox_zph(null), "no covariates"),
        (lambda: sk.gof(matched), "no times"),
        (lambda: sk.survfit(matched), "no times"),
        (lambda: sk.cox_zph(varying), "already change"),
        (lambda: sk.predict(varying), "changes with time"),
        (lambda: sk.predict(null, type="mean"), "rmst"),
        (lambda: sk.residuals(varying, "schoenfeld", collapse=lung.inst), "cannot be collapsed"),
        (lambda: sk.compare(null, sk.update(null, ties="breslow")), "different kinds"),
        (lambda: sk.compare(null, sk.survreg(RIGHT + "1", lung)), "different kinds"),
        (lambda: sk.anova(null, sk.coxph(RIGHT + "age + strata(sex)", lung)), "strata"),
    ]:
        with pytest.raises(sk.SurvkitError, match=message):
            call()
    assert sk.update(varying, robust=True).coef.equals(varying.coef)


def test_anova_knows_which_cox_models_are_nested(lung):
    linear, curved, other = (
        sk.coxph(RIGHT + t, lung) for t in ("age", "ns(age, 3)", "sex + I(age > 60)")
    )
    varying = sk.coxph(RIGHT + "age + tt(age)", lung, tt="x * log(t)")
    assert sk.anova(linear, curved).p_value.notna().sum() == 1
    assert_allclose(sk.anova(linear, varying).p_value.iloc[-1], sk.anova(varying).p_value.iloc[-1])
    with pytest.warns(sk.SurvkitWarning, match="not nested"):
        sk.anova(linear, other)


def test_a_kaplan_meier_scale_that_ends_early_is_an_error(veteran):
    data = veteran.assign(start=np.where(veteran.time > 1, 1, 0))
    fit = sk.coxph("Surv(start, time, status) ~ karno", data)
    with pytest.raises(sk.SurvkitError, match="transform='rank'"):
        sk.cox_zph(fit)
    assert f"{sk.cox_zph(fit, 'rank').table.chisq['karno']:.2f}" in str(sk.diagnose(fit))


def test_a_covariate_that_strata_absorb_predicts_only_its_own_values(veteran):
    data = veteran.assign(dose=10 * veteran.trt)
    with pytest.warns(sk.SurvkitWarning, match="aliased"):
        fit = sk.coxph("Surv(time, status) ~ karno + dose + strata(trt)", data)
    plain = sk.coxph("Surv(time, status) ~ karno + strata(trt)", data)
    own, expected = (sk.predict(f, data, type="survival", times=50) for f in (fit, plain))
    np.testing.assert_allclose(own, expected)
    with pytest.raises(sk.SurvkitError, match="says nothing about"):
        sk.standardize(fit, at={"dose": [10, 20]}, times=50)
