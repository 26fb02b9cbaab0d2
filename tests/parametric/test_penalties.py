"""pspline() and ridge() in survreg and intervalreg."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survkit as sk
from tests.fitters import FAMILIES, simulate
from tests.support import assert_matches_r

RIGHT = "Surv(time, status) ~ "
SPLINE = RIGHT + "sex + pspline(age, theta = 0.8)"
OPTIONS = {name: (case.fitter, case.options) for name, case in FAMILIES.items()} | {
    "spline": (sk.intervalreg, {"dist": sk.RoystonParmar(2)}),
    "piecewise": (sk.intervalreg, {"dist": sk.Piecewise([8, 16])}),
}


def matches(name, *parts, **options):
    assert_matches_r("smoothing", name, *parts, **options)


def numbers(fit):
    return fit.coef, fit.se, fit.loglik, fit.term_df


@pytest.mark.parametrize(
    "dist", ["weibull", "exponential", "lognormal", "loglogistic", "gaussian", "logistic", "t"]
)
def test_each_distribution_matches_r(lung, dist):
    theta = "0.001" if dist in ("gaussian", "logistic", "t") else "0.8"
    matches(dist, *numbers(sk.survreg(SPLINE.replace("0.8", theta), lung, dist)))


def test_strata_weights_offsets_intervals_and_clusters_match_r(lung):
    fit = sk.survreg(RIGHT + "ridge(age, ph.ecog, theta = 100) + strata(sex)", lung)
    matches("strata", *numbers(fit))
    formula = RIGHT + "trt + pspline(karno, theta = 0.7) + offset(age / 100)"
    fit = sk.survreg(formula, sk.load_dataset("veteran"), weights=np.arange(137) % 3 + 1)
    matches("weighted", *numbers(fit))
    died = lung.status == 2
    lung = lung.assign(
        l=lung.time.mask(died, (lung.time - 50).mask(lung.time < 60)), r=(lung.time + 20)[died]
    )
    formula = "Surv(l, r, type = 'interval2') ~ sex + pspline(age, theta = 0.8)"
    matches("interval", *numbers(sk.intervalreg(formula, lung, "lognormal")))
    matches("clustered", sk.survreg(SPLINE, lung.dropna(subset="inst"), cluster="inst").se)


def test_predictions_residuals_and_aic_match_r(lung):
    fit, new = sk.survreg(SPLINE, lung), {"sex": [1, 2, 1], "age": [30, 60, 90]}
    for kind in ("lp", "median"):
        result = fit.predict(new, kind, se_fit=True)
        matches(kind, result.fit, result.se_fit)
    for kind in ("deviance", "dfbeta"):
        matches(kind, fit.residuals(kind))
    matches("aic", fit.aic)


def test_df_and_aic_choose_rs_theta(lung):
    fit = sk.survreg(RIGHT + "sex + pspline(age, df=2, nterm=8)", lung)
    matches("by df", *numbers(fit), fit.term_theta, rtol=1e-5)
    for name, option in {"aic": "df=0", "caic": "method='aic', caic=TRUE"}.items():
        fit = sk.survreg(RIGHT + f"pspline(karno, {option})", sk.load_dataset("veteran"))
        matches(f"survreg {name}", fit.term_theta, fit.term_df.iloc[1], fit.loglik, rtol=1e-4)


@pytest.mark.parametrize(("fitter", "options"), OPTIONS.values(), ids=OPTIONS)
@pytest.mark.parametrize("response", ["Surv(entry, time, status)", 'Surv(l, r, type="interval")'])
def test_every_family_maximises_the_penalised_likelihood(fitter, options, response):
    data = simulate(3, 300)
    if options.get("dist") == "genf":  # a heavy tail keeps its maximum off the boundary at P = 0
        times = ["entry", "time", "l", "r"]
        data[times] = data[times].div(np.random.default_rng(1).random(300), axis=0)
    fit = fitter(f"{response} ~ pspline(x, 3) + ridge(z, half)", data, weights="w", **options)
    assert_allclose(fit.term_df.iloc[1:3], [3, 1], 1e-5)
    spline, ridge = fit.term_theta
    differences = np.diff(np.eye(11), 2, axis=0)[:, 1:]
    penalty = np.zeros_like(fit.vcov)
    penalty[1:11, 1:11] = spline / (1 - spline) * differences.T @ differences
    penalty[11:13, 11:13] = ridge * np.diag(data[["z", "half"]].var())
    columns = fit.model_matrix().iloc[:, 1:].set_axis([f"c{k}" for k in range(12)], axis=1)
    formula, at = f"{response} ~ {' + '.join(columns)}", {"init": fit.estimate, "iter_max": 0}
    plain = fitter(formula, data.join(columns), weights="w", **options, **at)
    assert_allclose(fit.loglik, plain.loglik)
    assert_allclose(data.w @ plain.row_scores(), penalty @ fit.estimate, atol=1e-6)
    # Along a column of the covariance, the penalised score falls in that coefficient alone.
    step = 1e-5 * fit.vcov.to_numpy()[5]
    above, below = (sk.update(plain, init=fit.estimate + s, iter_max=0) for s in (step, -step))
    fall = data.w @ (below.row_scores() - above.row_scores()) / 2 + penalty @ step
    assert_allclose(fall / 1e-5, np.eye(len(step))[5], atol=1e-5)


def test_a_df_is_met_where_the_likelihood_is_not_concave():
    data = simulate(23, 300).sample(300, replace=True, random_state=23).reset_index(drop=True)
    fit = sk.survreg("Surv(entry, time, status) ~ g + pspline(x)", data, "logistic")
    assert fit.term_df["pspline(x)"] == pytest.approx(4, 1e-5)


def test_a_stiff_spline_is_a_straight_line(lung):
    line = sk.intervalreg(RIGHT + "age + ancillary(sex)", lung)
    fit = sk.intervalreg(RIGHT + "pspline(age, theta=0.9999999) + ancillary(sex)", lung)
    assert_allclose(fit.spline_tests.iloc[0, :2], [line.coef["age"], line.se["age"]], 1e-4)
    assert_allclose(fit.tests, line.tests, 1e-3)
    assert np.isnan(fit.spline_tests.p_value.iloc[1])


def test_likelihood_ratio_tests_do_not_depend_on_a_covariates_origin(lung):
    formula = RIGHT + "ridge(age, df=0.6)"
    fit, centred = (sk.survreg(formula, data) for data in (lung, lung.assign(age=lung.age - 62)))
    assert fit.df < centred.df - 0.3
    pd.testing.assert_frame_equal(fit.tests, centred.tests)
    for table in (sk.anova(fit), sk.anova(sk.survreg(RIGHT + "1", lung), fit)):
        assert_allclose(table.iloc[1, 1:], fit.tests.loc["lr"])
        assert table.df.iloc[1] == pytest.approx(0.6, 1e-5)
    assert sk.wald_test(fit, "ridge(age, df = 0.6)").df == pytest.approx(0.6, 1e-5)
    levels = sk.survreg(formula + " + factor(sex) - 1", lung)
    assert levels.tests.df["lr"] == pytest.approx(1.6, 1e-5)


def test_the_penalty_settles_what_the_data_cannot(lung):
    twins = sk.survreg(RIGHT + "ridge(age, I(age), theta=2)", lung)
    single = sk.survreg(RIGHT + "ridge(age, theta=1)", lung)
    assert_allclose(twins.coef.iloc[1:3], single.coef.iloc[1] / 2)
    data = lung.assign(spared=(lung.status == 1) & (lung.index % 5 == 0))
    assert not sk.survreg(RIGHT + "ridge(spared, theta=1)", data).infinite
    with pytest.warns(sk.SurvkitWarning, match="spared.* is infinite"):
        fit = sk.survreg(RIGHT + "spared + pspline(age, 3)", data)
    assert fit.term_df["pspline(age, 3)"] == pytest.approx(3, 1e-5)


@pytest.mark.parametrize("dist", ["weibull", "lognormal"])
def test_a_wild_value_in_a_censored_row_changes_nothing(lung, dist):
    row = lung.index[(lung.status == 1) & lung.age.between(50, 70)][0]
    wild = lung.assign(sex=lung.sex.mask(lung.index == row, 10**12))
    fit, rest = (sk.survreg(RIGHT + "sex + pspline(age)", d, dist) for d in (wild, lung.drop(row)))
    assert_allclose([*fit.coef, *fit.se], [*rest.coef, *rest.se], 1e-4)


def test_a_long_fit_that_starts_from_a_pilot_is_the_weighted_one(lung):
    long = sk.survreg(RIGHT + "sex + pspline(age)", lung.loc[lung.index.repeat(40)])
    short = sk.survreg(
        RIGHT + "sex + pspline(age)", lung.assign(w=40), weights="w", weight_type="frequency"
    )
    assert_allclose([*long.coef, *long.se], [*short.coef, *short.se], 1e-5)


def test_printout_and_other_verbs(lung):
    fit = sk.survreg(SPLINE + " + strata(sex)", lung)
    text = str(fit.summary())
    assert all(part in text for part in ["Penalised Weibull", "nonlinear", "Log(scale[sex=2])"])
    assert "ps(age)" not in text
    assert type(sk.update(fit, ". ~ . - pspline(age, theta = 0.8)")) is sk.SurvregFit
    assert not sk.bootstrap(fit, n=5, seed=1).replicates.isna().any(axis=None)
    assert "overall fit" in set(sk.diagnose(fit).table["check"])
    again = sk.update(fit, init=fit.coef, iter_max=0)
    assert_allclose([*again.se, again.loglik, again.df], [*fit.se, fit.loglik, fit.df])


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ("frailty(inst) + ridge(age)", {}, "does not go with pspline"),
        ("pspline(sex)", {}, "cannot have 4 df"),
        ("age + pspline(age)", {}, "includes that line"),
        ("pspline(age)", {"iter_max": 0}, "needs theta"),
        ("ridge(0 * age)", {}, "does not vary"),
        ("ancillary(pspline(age))", {}, "main formula"),
    ],
)
def test_refusals(lung, terms, options, message):
    with pytest.raises(sk.SurvkitError, match=message):
        sk.intervalreg(RIGHT + terms, lung, **options)
