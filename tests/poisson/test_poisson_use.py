"""Awkward counts and exposures, and what the shared verbs make of a model with no times."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import survkit as sk

RATES = "d ~ smoke + age + offset(log(py))"


def test_rows_with_no_exposure(doctors):
    empty = pd.concat([doctors, doctors[:2].assign(d=0, py=0)], ignore_index=True)
    fit = sk.poisson(RATES, empty)
    assert_allclose(fit.coef, sk.poisson(RATES, doctors).coef)
    assert "2 for zero exposure" in str(fit)
    assert sk.predict(fit, empty, "response")[10:].tolist() == [0, 0]
    with pytest.raises(sk.SurvkitError, match="events but no exposure in rows 10"):
        sk.poisson(RATES, empty.assign(d=empty.d + 1))
    with pytest.raises(sk.SurvkitError, match="infinite"):
        sk.coxph("Surv(d + 1) ~ smoke + offset(log(py))", empty)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("d - 3 ~ smoke", "negative or infinite in row 5"),
        ("d / smoke ~ w", "negative or infinite"),
        ("0 * d ~ smoke", "no events"),
        ("age ~ smoke", "text"),
        ("Surv(py, smoke) ~ age", r"offset\(log\(time\)\)"),
        ("d ~ smoke + offset(log(-py))", "undefined"),
        ("d ~ smoke + offset(1 / smoke)", "infinite"),
        ("d ~ smoke + strata(age)", "factor"),
        ("d ~ smoke * age + cluster(w)", "fits every row exactly"),
    ],
)
def test_refusals(doctors, formula, message):
    with pytest.raises(sk.SurvkitError, match=message):
        sk.poisson(formula, doctors)


def test_responses_and_offsets_that_were_probably_not_meant(doctors, lung):
    with pytest.warns(sk.SurvkitWarning, match="not always a whole number"):
        sk.poisson("d / py ~ smoke", doctors)
    with pytest.warns(sk.SurvkitWarning, match="status == 2"):
        sk.poisson("status ~ sex + offset(log(time))", lung)
    with pytest.warns(sk.SurvkitWarning, match="log of the exposure"):
        sk.poisson("status == 2 ~ sex + offset(time)", lung)
    whole, halves = (sk.poisson(f"d / {k} ~ smoke", doctors, robust=True) for k in (1, 2))
    assert_allclose(halves.se, whole.se)
    assert sk.poisson("d / py * py * 0.1 * 10 ~ smoke", doctors).n_events == 731


@pytest.mark.parametrize(
    ("empty", "infinite"), [("c", ["agec"]), ("a", ["(Intercept)", "ageb", "agec", "aged", "agee"])]
)
def test_a_level_with_no_events(doctors, empty, infinite):
    with pytest.warns(sk.SurvkitWarning, match="is infinite"):
        fit = sk.poisson(RATES, doctors.assign(d=doctors.d * (doctors.age != empty)))
    rest = sk.poisson(RATES, doctors[doctors.age != empty])
    assert list(fit.infinite) == infinite == list(fit.se.index[fit.se.isna()])
    assert_allclose(sk.confint(fit).loc["smoke"], sk.confint(rest).loc["smoke"], rtol=1e-6)
    assert_allclose(fit.loglik, rest.loglik)
    assert np.isinf(sk.confint(fit, parm=infinite, method="profile")).sum(axis=1).eq(1).all()


def test_the_profile_limit_of_a_rate_with_no_events():
    with pytest.warns(sk.SurvkitWarning, match="gb is infinite"):
        fit = sk.poisson("d ~ 0 + g + offset(log(t))", {"d": [4, 0], "g": [*"ab"], "t": [3, 50]})
    limits = np.exp(sk.confint(fit, parm="gb", method="profile"))
    assert_allclose(limits, [[0, stats.chi2.ppf(0.95, 1) / 2 / 50]], rtol=1e-6)


def test_an_aliased_column(doctors):
    with pytest.warns(sk.SurvkitWarning, match="aliased"):
        fit = sk.poisson(RATES + " + twice", doctors.assign(twice=2 * doctors.smoke))
    assert_allclose(fit.se[:-1], sk.poisson(RATES, doctors).se)
    assert fit.df_residual == 4
    with pytest.raises(sk.SurvkitError, match="says nothing"):
        sk.predict(fit, {"smoke": [1], "age": ["a"], "twice": [0]}, "rate")


@pytest.mark.parametrize("code", [-1e4, -1e9, -1e30])
def test_a_wild_value_that_agrees_with_the_other_rows(code):
    rng = np.random.default_rng(1)
    x = rng.normal(size=100)
    data = pd.DataFrame({"x": x, "d": rng.poisson(np.exp(x / 2))})
    data.loc[0] = code, 0
    fit, rest = sk.poisson("d ~ x", data), sk.poisson("d ~ x", data[1:])
    assert_allclose([fit.coef, fit.se], [rest.coef, rest.se], rtol=1e-6)


def test_overdispersion_is_noted_only_where_counts_can_show_it(doctors, lung):
    crude = "d ~ smoke + offset(log(py))"
    assert "vary more" in str(sk.poisson(crude, doctors))
    assert "vary more" not in str(sk.poisson(crude, doctors, robust=True))
    assert "vary more" not in str(sk.poisson(RATES + " + smoke:I(age > 'b')", doctors))
    printed = str(sk.summary(sk.poisson("status == 2 ~ sex + offset(log(time))", lung)))
    assert "Deviance" in printed
    assert "Dispersion" not in printed


def test_a_rate_ratio_leaves_the_exposure_out(doctors):
    fit = sk.poisson(RATES, doctors)
    found = sk.contrast(fit, {"smoke": 1, "py": 10}, {"smoke": 0, "py": 500})
    assert found.title == "Rate ratio"
    assert_allclose(found.table.estimate, np.exp(fit.coef["smoke"]))
    assert "Rate ratio (95% CI)" in str(sk.table(fit))


def test_subgroups_count_events_and_test_the_interaction(doctors):
    fit = sk.poisson(RATES, doctors)
    table = sk.subgroups(fit, "smoke", "age").table
    assert table.events.tolist() == [731, *doctors.groupby("age").d.sum()]
    rates = (doctors.d / doctors.py).to_numpy()
    assert_allclose(table.estimate[1:], rates[:5] / rates[5:])
    assert_allclose(table.p_interaction[1:], stats.chi2.sf(fit.deviance, 4))


def test_the_bootstrap_follows_the_clusters():
    formula = "event ~ rx + offset(log(stop - start))"
    fit = sk.poisson(formula, sk.load_dataset("bladder2"), id="id")
    assert_allclose(sk.bootstrap(fit, n=400, seed=1).table.std_error, fit.se, rtol=0.15)


def test_models_of_other_counts_are_not_compared(doctors):
    with pytest.raises(sk.SurvkitError, match="differ in their rows, response"):
        sk.anova(sk.poisson("d ~ 1", doctors), sk.poisson("d + 1 ~ smoke", doctors))


@pytest.mark.parametrize(
    "call",
    [
        *(sk.survfit, sk.basehaz, sk.cox_zph, sk.gof, sk.diagnose),
        *(sk.concordance, sk.evaluate, sk.validate),
        lambda fit: sk.standardize(fit, {"smoke": [0, 1]}, 1),
        lambda fit: sk.calibration(fit, time=1),
        lambda fit: sk.net_benefit(fit, time=1),
        lambda fit: sk.predict(fit, type="survival", times=1),
        lambda fit: sk.contrast(fit, {"smoke": 1}, {"smoke": 0}, "rmst", 1),
        lambda fit: sk.plot(fit, "survival"),
        lambda fit: sk.plot(fit, "intervals"),
    ],
)
def test_verbs_of_survival_times_say_that_there_are_none(doctors, call):
    with pytest.raises(sk.SurvkitError, match="no survival"):
        call(sk.poisson(RATES, doctors))
