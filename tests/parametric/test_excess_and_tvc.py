"""Relative survival, and the time-varying effects of a spline model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import assert_matches_r

import survkit as sk

EXCESS = "Surv(t, death) ~ sex + bhazard(rate)"
YEARS = "Surv(rfstime / 365.25, status) ~ hormon + nodes"
NEW = pd.DataFrame({"hormon": [0, 1], "nodes": 3})


@pytest.fixture
def cohort(mgus2):
    t = mgus2.futime / 12
    return mgus2.assign(t=t, rate=np.exp(-10.3 + 0.09 * (mgus2.age + t)))


def test_relative_survival_is_flexsurvs(cohort):
    data = cohort.assign(entry=cohort.t / 4 * (cohort.id % 2 == 0))
    fit = sk.intervalreg("Surv(entry, t, death) ~ sex + bhazard(rate)", data, weights="1 + id %% 3")
    assert_matches_r("excess", "bhazard loglik", fit.loglik, rtol=1e-9)
    curve = sk.predict(fit, {"sex": ["M"]}, "survival", times=[1, 10])
    assert_matches_r("excess", "bhazard", fit.coef["sexM"], fit.se["sexM"], curve, rtol=1e-4)


def test_the_martingale_counts_an_event_by_its_excess_share(cohort):
    fit = sk.intervalreg(EXCESS, cohort)
    hazard, cumhaz = (np.ravel(sk.predict(fit, type=kind)) for kind in ("hazard", "cumhaz"))
    assert_allclose(sk.residuals(fit), cohort.death * hazard / (hazard + cohort.rate) - cumhaz)


def test_rates_of_zero_and_of_censored_rows_change_nothing(cohort):
    plain = sk.intervalreg("Surv(t, death) ~ sex", cohort)
    assert_allclose(
        sk.intervalreg(EXCESS, cohort.assign(rate=0.02 * (1 - cohort.death))).coef, plain.coef
    )


@pytest.mark.parametrize(
    "call",
    [
        sk.gof,
        sk.concordance,
        lambda fit: sk.evaluate(fit, times=5),
        lambda fit: sk.calibration(fit, time=5),
        lambda fit: sk.validate(fit),
        lambda fit: sk.plot(fit, "survival", observed=True),
    ],
)
def test_relative_survival_is_not_set_against_all_deaths(cohort, call):
    with pytest.raises(sk.SurvkitError, match="relative survival"):
        call(sk.intervalreg(EXCESS, cohort))


def test_likelihoods_with_other_rates_do_not_compare(cohort):
    fit = sk.intervalreg(EXCESS, cohort)
    with pytest.raises(sk.SurvkitError, match="different kinds"):
        sk.compare(fit, sk.update(fit, ". ~ sex"))
    with pytest.raises(sk.SurvkitError, match="cannot be compared"):
        sk.compare(fit, sk.update(fit, ". ~ sex + bhazard(rate / 2)"))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Surv(futime, death) ~ bhazard(rate)", "per unit of follow-up"),
        ("Surv(t, death) ~ bhazard(rate - 0.01)", "negative in rows"),
        ("Surv(t, death) ~ bhazard(ifelse(death == 1, rate, NA))", "fill them with 0"),
        ("Surv(t, death) ~ bhazard(rate) + bhazard(rate / 2)", "only one"),
        ('Surv(t, t + death, type="interval") ~ bhazard(rate)', "exact and right-censored"),
    ],
)
def test_bad_rates(cohort, formula, message):
    with pytest.raises(sk.SurvkitError, match=message):
        sk.intervalreg(formula, cohort)


@pytest.mark.parametrize(("link", "scale"), [("PH", "hazard"), ("PO", "odds")])
def test_time_varying_effects_are_rstpm2s(gbsg, link, scale):
    fit = sk.intervalreg(
        YEARS, gbsg, sk.RoystonParmar(3, scale=scale, tvc={"hormon": 2, "nodes": 1})
    )
    assert_matches_r("excess", f"tvc loglik {link}", fit.loglik, rtol=1e-8)
    found = (sk.predict(fit, NEW, kind, times=[1, 3, 5]) for kind in ("survival", "hazard"))
    assert_matches_r("excess", f"tvc {link}", *found, rtol=1e-3)


def test_with_the_baselines_df_it_is_an_ancillary_term(visits):
    formula = 'Surv(l, r, type="interval", entry=entry) ~ x + g'
    fit = sk.intervalreg(formula, visits, sk.RoystonParmar(2, tvc={"g": 2}))
    same = sk.intervalreg(formula + " + ancillary(g)", visits, sk.RoystonParmar(2))
    assert_allclose(fit.coef[["tvc1:gb", "tvc2:gb"]], same.coef[["gamma1:gb", "gamma2:gb"]], 1e-6)
    ours, theirs = (sk.predict(m, visits[:3], "hr", times=[2, 9], se_fit=True) for m in (fit, same))
    assert_allclose(ours.to_frame(), theirs.to_frame(), rtol=1e-6)
    assert_allclose(sk.tidy(sk.survfit(fit), [5]).surv, sk.tidy(sk.survfit(same), [5]).surv, 1e-6)


def test_a_term_takes_its_time_varying_effect_with_it(gbsg):
    fit = sk.intervalreg(YEARS, gbsg, sk.RoystonParmar(3, tvc={"hormon": 2}))
    constant = sk.update(fit, dist=sk.RoystonParmar(3))
    without = sk.update(constant, ". ~ . - hormon")
    dropped = sk.drop1(fit).loc["hormon"]
    assert_allclose([dropped.df, dropped.chisq], [3, 2 * (fit.loglik - without.loglik)])
    assert sk.wald_test(fit, "hormon").df == 3
    assert sk.anova(constant, fit).p_value.iloc[-1] > 0
    assert_allclose(fit.loglik_null, constant.loglik_null)
    with pytest.raises(sk.SurvkitError, match="changes with time"):
        sk.contrast(fit, {"hormon": 1}, {"hormon": 0})
    ratio = sk.contrast(fit, {"nodes": 2}, {"nodes": 1}).table.estimate
    assert_allclose(ratio, np.exp(fit.coef["nodes"]))


@pytest.mark.parametrize(
    ("tvc", "message"),
    [({"hormone": 2}, "Did you mean 'hormon'"), (["hormon"], "dict"), ({"hormon": 0}, "whole df")],
)
def test_bad_tvc(gbsg, tvc, message):
    with pytest.raises(sk.SurvkitError, match=message):
        sk.intervalreg(YEARS, gbsg, sk.RoystonParmar(3, tvc=tvc))
