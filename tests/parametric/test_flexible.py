import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate
from support import assert_matches_r

import survkit as sk

MIXED = 'Surv(l, r, type="interval", entry=entry) ~ x'
FAMILIES = [sk.RoystonParmar(3), sk.RoystonParmar(2, scale="normal"), sk.Piecewise([3, 7])]


@pytest.fixture
def scaled(veteran):
    return veteran.assign(karno=(veteran.karno - 60) / 20)


@pytest.mark.parametrize("scale", ["hazard", "odds", "normal"])
def test_a_time_varying_spline_against_flexsurv(scaled, scale):
    formula = "Surv(time, status) ~ karno + trt + ancillary(trt)"
    fit = sk.intervalreg(formula, scaled, sk.RoystonParmar(2, scale=scale))
    names = ["(Intercept)", "karno", "gamma1:(Intercept)", "gamma2:trt"]
    assert_matches_r(
        "parametric", f"spline {scale}", fit.loglik, fit.family.knots, fit.coef[names], rtol=1e-4
    )


def test_piecewise_is_poisson_regression_on_split_rows(scaled):
    fit = sk.intervalreg("Surv(time, status) ~ karno", scaled, sk.Piecewise([30, 120]))
    assert_matches_r("parametric", "piecewise", np.c_[fit.coef, fit.se])


@pytest.mark.parametrize(
    ("scale", "dist"), [("hazard", "weibull"), ("odds", "loglogistic"), ("normal", "lognormal")]
)
def test_one_df_is_a_familiar_family_nested_in_more(visits, scale, dist):
    plain, line, spline = (
        sk.intervalreg(MIXED, visits, d)
        for d in (dist, *(sk.RoystonParmar(k, scale=scale) for k in (1, 3)))
    )
    assert_allclose(*(f.predict(se_fit=True).to_frame() for f in (plain, line)), rtol=1e-6)
    assert sk.anova(plain, spline).df.iloc[1] == 2


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_hazard_cumulative_hazard_and_area_agree(visits, family):
    fit, row = sk.intervalreg(MIXED + " + g + ancillary(g)", visits, family), visits[:1]
    grid = np.unique(
        [*np.geomspace(0.5, 30, 4001), *fit.family.kinks, *np.nextafter(fit.family.kinks, 99)]
    )
    grid = grid[grid >= 0.5]
    hazard, surv = (
        fit.predict(row, kind, times=grid, given=0.5).iloc[0] for kind in ("hazard", "survival")
    )
    assert integrate.trapezoid(hazard, grid) == pytest.approx(-np.log(surv.iloc[-1]), rel=1e-5)
    area = fit.predict(row, "rmst", times=grid[-1], given=0.5).item()
    assert 0.5 + integrate.trapezoid(surv, grid) == pytest.approx(area, rel=1e-5)
    assert_allclose(fit.residuals("score").sum(), 0, atol=1e-7)


@pytest.mark.parametrize("df", [3, 9])
def test_default_knots_follow_the_time_unit_and_frequencies(lung, df):
    formula, family = "Surv(time, status) ~ sex", sk.RoystonParmar(df)
    weighted = sk.intervalreg(formula, lung, family, weights="sex")
    repeated = sk.intervalreg(
        formula, lung.loc[lung.index.repeat(lung.sex)].assign(time=lambda d: d.time * 86400), family
    )
    assert_allclose(np.array(weighted.family.knots) * 86400, repeated.family.knots)
    assert_allclose(
        *(sk.tidy(f).iloc[1, 1:3].astype(float) for f in (weighted, repeated)), rtol=1e-6
    )


def test_default_knots_are_distinct_on_scheduled_visits():
    left = np.repeat([0, 1, 2, 3, 4], [60, 8, 6, 4, 22])
    data = pd.DataFrame({"l": left, "r": np.where(left == 4, np.nan, left + 1)})
    fit = sk.intervalreg('Surv(l, r, type="interval") ~ 1', data, sk.RoystonParmar(3))
    assert_allclose(
        fit.predict(data[:1], "survival", times=[1, 2, 3, 4]), [[0.4, 0.32, 0.26, 0.22]]
    )


def test_a_falling_cumulative_hazard_is_named():
    # Current status: fewer have had the event at time 3 than at time 2.
    data = {"t": np.repeat([1, 2, 3, 4], 2), "d": [1, 0] * 4, "n": [2, 8, 6, 4, 4, 6, 9, 1]}
    with pytest.warns(sk.SurvkitWarning, match="decreases between times"):
        fit = sk.intervalreg(
            'Surv(t, d, type="current") ~ 1', data, sk.RoystonParmar(3), weights="n"
        )
    assert "decreases" in repr(fit)


def test_a_band_with_no_events_is_infinite(aml):
    with pytest.warns(sk.SurvkitWarning, match="infinite"):
        fit = sk.intervalreg("Surv(time, status) ~ x", aml, sk.Piecewise([20, 50]))
    assert fit.infinite == ("(50,Inf]:(Intercept)",)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sk.RoystonParmar(df=0), "whole df"),
        (lambda: sk.RoystonParmar(df=3, knots=[1, 9]), "df, or else"),
        (lambda: sk.RoystonParmar(knots=[-1, 2]), "time scale"),
        (lambda: sk.Piecewise([5, 3]), "ascending"),
        (lambda: sk.Piecewise([500]), "last time"),
    ],
)
def test_refusals(aml, make, message):
    with pytest.raises(sk.SurvkitError, match=message):
        sk.intervalreg("Surv(time, status) ~ x", aml, make())
