"""Cure and unshared frailty, against their survival functions as the textbooks write them."""

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import survkit as sk
from survkit.errors import silenced

LATE = 'Surv(l, r, type="interval", entry=entry) ~ x'
RIGHT = "Surv(time, status) ~ sex"
SURVIVAL = {
    "mixture": lambda H, a: (1 + mp.exp(-a - H)) / (1 + mp.exp(-a)),
    "non-mixture": lambda H, a: (1 + mp.exp(-a)) ** mp.expm1(-H),
    "gamma": lambda H, a: (1 + mp.exp(a) * H) ** -mp.exp(-a),
    "invgauss": lambda H, a: mp.exp((1 - mp.sqrt(1 + 2 * mp.exp(a) * H)) * mp.exp(-a)),
}
OPTIONS = {
    "mixture": {"dist": sk.Cure()},
    "non-mixture": {"dist": sk.Cure(mixture=False)},
    "gamma": {"frailty": "gamma"},
    "invgauss": {"frailty": "invgauss"},
}
models = pytest.mark.parametrize("model", SURVIVAL)


def at(model, data, theta, formula=LATE):
    with silenced():
        return sk.intervalreg(formula, data, **OPTIONS[model], init=theta, iter_max=0)


def survival(model, theta, x):
    return lambda t: SURVIVAL[model](
        mp.exp(theta[0] + theta[1] * x) * t ** mp.exp(theta[2]), theta[3]
    )


def loglik(model, theta, data):
    total = 0
    for left, right, entry, x in data[["l", "r", "entry", "x"]].to_numpy():
        S, left = survival(model, theta, x), np.fmax(left, entry)
        inside = -mp.diff(S, left) if left == right else S(left) - (right == right and S(right))
        total += mp.log(inside / S(entry))
    return total


@models
@pytest.mark.parametrize("theta", [(-3, 0.5, 0.3, -0.5), (0.5, 0.2, 0.3, 1.5), (-9, 0, 0, -11)])
def test_the_likelihood_keeps_its_digits_on_the_plateau(model, theta, visits):
    with mp.workdps(120):
        expected = float(loglik(model, theta, visits[:40]))
    assert_allclose(at(model, visits[:40], theta).loglik, expected, rtol=1e-11)


@models
def test_the_estimate_is_the_peak_and_its_errors_are_the_curvature(model):
    rng = np.random.default_rng(1)
    x, t = rng.normal(size=60), np.where(np.arange(60) % 3, rng.weibull(3, 60), 20 * rng.random(60))
    left = np.minimum(np.floor(4 * t * np.exp(-0.2 * x)) / 4, 9)
    data = pd.DataFrame({"l": left, "r": np.where(left < 9, left + 0.25, np.nan), "x": x})
    data = data.assign(entry=left / 3 * (np.arange(60) % 2))
    with silenced("The follow-up"):
        fit = sk.intervalreg(LATE, data, **OPTIONS[model])
    # Along any line, in units of the standard error, the slope is 0 and the curvature -1.
    for direction in rng.normal(size=(3, 4)) @ fit.covariance_root.T:
        direction /= np.sqrt(direction @ np.linalg.solve(fit.covariance, direction))
        with mp.workdps(30):
            low, peak, high = (
                loglik(model, fit.estimate + step * direction, data) for step in (-1e-4, 0, 1e-4)
            )
        assert abs(high - low) / 2e-4 < 1e-6
        assert_allclose(float(high + low - 2 * peak) / 1e-8, -1, rtol=1e-4)


@models
def test_predictions(model, visits):
    theta, new = (-3, 0.5, 0.3, -0.5), {"x": [0.7]}
    fit, S = at(model, visits, theta), survival(model, theta, 0.7)

    def predicted(kind, **options):
        return float(np.ravel(sk.predict(fit, new, kind, **options))[0])

    assert_allclose(predicted("survival", times=9, given=2), float(S(9) / S(2)), rtol=1e-10)
    assert_allclose(predicted("hazard", times=9), float(-mp.diff(S, 9) / S(9)), rtol=1e-10)
    assert_allclose(float(S(predicted("quantile", p=0.3))), 0.7, rtol=1e-10)
    assert_allclose(predicted("rmst", times=200), float(mp.quad(S, [0, 5, 20, 200])), rtol=1e-8)
    if "mixture" in model:
        assert predicted("mean") == predicted("quantile", p=0.7) == np.inf
        assert_allclose(predicted("cure"), float(S(1e9)), rtol=1e-10)
        assert_allclose(predicted("cure", given=6), float(S(1e9) / S(6)), rtol=1e-10)
    else:
        mean = integrate.quad(lambda t: float(S(t)), 0, np.inf)[0]
        assert_allclose(predicted("mean"), mean, rtol=1e-6)
        assert "cure" not in sk.prediction_types(fit)


def test_the_interval_of_a_cure_fraction_is_that_of_its_logit(gbsg):
    with silenced("The follow-up"):
        fit = sk.intervalreg("Surv(rfstime, status) ~ cure(hormon)", gbsg, sk.Cure("lognormal"))
    found = sk.predict(fit, {"hormon": [1]}, "cure", se_fit=True)
    logit = sk.lincom(fit, "`cure:(Intercept)` + `cure:hormon`")
    expected = stats.logistic.cdf(logit[["estimate", "conf_low", "conf_high"]])
    assert_allclose(np.c_[found.fit, found.conf_low, found.conf_high], expected)


def test_a_frailty_raises_the_share_that_is_cured(visits):
    with silenced():
        init = [-3, 0.5, 0.3, -0.5, 0.2]
        fit = sk.intervalreg(LATE, visits, sk.Cure(), frailty="gamma", init=init, iter_max=0)
    expected = SURVIVAL["gamma"](mp.log(1 + mp.exp(0.5)), 0.2)
    assert_allclose(sk.predict(fit, visits[:1], "cure"), float(expected))


def test_the_metric_is_that_of_the_family(gbsg):
    formula = "Surv(rfstime, status) ~ hormon"
    ph, aft = (sk.intervalreg(formula, gbsg, sk.Cure(), metric) for metric in (None, "aft"))
    assert (ph.ratio_name, aft.ratio_name) == ("hazard ratio", "time ratio")
    assert_allclose(aft.coef["hormon"], -ph.coef["hormon"] / np.exp(ph.estimate[2]), rtol=1e-7)


@pytest.mark.parametrize("design", [{}, {"cluster": "inst", "weights": "age / 60"}], ids=str)
@pytest.mark.parametrize("start", [None, -2])
@pytest.mark.parametrize("more", [{"dist": sk.Cure("lognormal")}, {"frailty": "gamma"}], ids=str)
def test_on_its_boundary_the_fit_is_the_simpler_one(lung, more, start, design):
    plain = sk.intervalreg(RIGHT, lung, "lognormal", **design)
    init = start and [*plain.estimate, start]
    with pytest.warns(sk.SurvkitWarning, match="estimated as 0, on its boundary"):
        fit = sk.intervalreg(RIGHT, lung, **({"dist": "lognormal"} | more), **design, init=init)
    assert_allclose([*fit.coef[:-1], *fit.se[:-1]], [*plain.coef, *plain.se], rtol=1e-8)
    assert np.isnan(fit.se.iloc[-1])
    assert fit.loglik == pytest.approx(plain.loglik, abs=1e-9)
    for kind, options in {"mean": {}, "survival": {"times": 1e6}}.items():
        ours, theirs = (sk.predict(m, lung[:2], kind, se_fit=True, **options) for m in (fit, plain))
        assert_allclose(ours.to_frame(), theirs.to_frame(), rtol=1e-7)
    if "frailty" in more:
        assert (fit.theta, fit.theta_test.p_value) == (0, 1)
    else:
        cured = sk.predict(fit, lung[:1], "cure", se_fit=True)
        assert cured.fit.iloc[0] == 0
        assert np.isnan(cured.se_fit.iloc[0])


def test_one_group_without_cure_is_named(gbsg):
    formula = "Surv(rfstime, status) ~ hormon + nodes + cure(hormon)"
    with silenced("The follow-up"), pytest.warns(sk.SurvkitWarning, match="in 246 of the rows"):
        fit = sk.intervalreg(formula, gbsg, sk.Cure())
    errors = sk.predict(fit, {"hormon": [0, 1], "nodes": 1}, "cure", se_fit=True).se_fit
    assert errors.isna().tolist() == [False, True]


@models
@pytest.mark.parametrize("dist", ["exponential", "weibull"])
def test_one_time_of_inspection_identifies_neither(model, dist):
    data = pd.DataFrame({"l": [0] * 30 + [5] * 70, "r": [5] * 30 + [np.nan] * 70})
    options = {"dist": dist, "frailty": model}
    if "mixture" in model:
        options = {"dist": sk.Cure(dist, model == "mixture")}
    with pytest.raises(sk.SurvkitError, match="cannot identify"):
        sk.intervalreg('Surv(l, r, type="interval") ~ 1', data, **options)


def test_a_non_mixture_model_without_a_plateau_has_no_maximum(lung):
    with pytest.raises(sk.SurvkitError, match="cure fraction falls to 0"):
        sk.intervalreg(RIGHT, lung, sk.Cure("lognormal", mixture=False))


def test_short_follow_up_draws_a_warning(gbsg):
    with pytest.warns(sk.SurvkitWarning, match="too short to show the plateau"):
        sk.intervalreg("Surv(rfstime, status) ~ 1", gbsg, sk.Cure("lognormal"))


def test_the_higher_of_two_peaks_in_theta_is_found():
    """A steep Weibull with a large inverse Gaussian frailty mimics one without frailty."""
    for seed in range(12):
        t = np.random.default_rng(seed).weibull(1.3, 80)
        with silenced():
            fit = sk.intervalreg("Surv(t) ~ 1", {"t": t}, frailty="invgauss")
            rivals = [sk.update(fit, init=[a / 2, 0.3 + a / 5, a]).loglik for a in (-2, 1, 3)]
        assert fit.loglik > max(rivals) - 1e-6


def test_anova_knows_of_the_boundary(gbsg):
    plain = sk.intervalreg("Surv(rfstime, status) ~ hormon", gbsg)
    frail, cured = sk.update(plain, frailty="gamma"), sk.update(plain, dist=sk.Cure())
    for larger in (frail, cured):
        row = sk.anova(plain, larger).iloc[-1]
        assert_allclose(row.p_value, stats.chi2.sf(2 * (larger.loglik - plain.loglik), 1) / 2)
    assert_allclose(frail.theta_test.p_value, sk.anova(plain, frail).p_value.iloc[-1])
    with pytest.warns(sk.SurvkitWarning, match="not nested"):
        sk.anova(sk.update(plain, ". ~ 1", frailty="gamma"), cured)


def test_rows_without_a_median_are_ordered_by_their_cure_fractions():
    rng = np.random.default_rng(0)
    x = rng.random(400)
    t = np.where(rng.random(400) < 0.55 + 0.4 * x, 9, rng.weibull(2, 400))
    data = pd.DataFrame({"t": t, "d": t < 9, "x": x})
    fit = sk.intervalreg("Surv(t, d) ~ cure(x)", data, sk.Cure())
    by_x = sk.concordance(sk.coxph("Surv(t, d) ~ x", data))
    assert_allclose(sk.tidy(sk.concordance(fit)).iloc[0, 1], sk.tidy(by_x).iloc[0, 1], rtol=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: sk.intervalreg(RIGHT + " + cure(sex)", d), r"dist=sk.Cure"),
        (lambda d: sk.intervalreg(RIGHT, d, frailty="lognormal"), "gamma"),
        (lambda d: sk.intervalreg(RIGHT + " + pspline(age)", d, frailty="gamma"), r"ns\(\)"),
        (lambda d: sk.intervalreg(RIGHT, d, sk.Cure("lognormal"), "ph"), "no 'ph' form"),
        (lambda d: sk.Cure(sk.Cure()), "no cure fraction or frailty itself"),
        (lambda d: sk.Cure("weibul"), "weibull"),
        (lambda d: sk.Cure(mixture="no"), "True or False"),
    ],
)
def test_bad_calls(lung, call, message):
    with pytest.raises(sk.SurvkitError, match=message):
        call(lung)


def test_a_peak_that_is_no_higher_than_no_frailty_draws_a_warning():
    t = np.random.default_rng(2).weibull(1.3, 80)
    with pytest.warns(sk.SurvkitWarning, match="do not identify the frailty variance"):
        fit = sk.intervalreg("Surv(t) ~ 1", {"t": t}, frailty="invgauss")
    assert sk.confint(fit).conf_low["lntheta"] > -1
    assert sk.confint(fit, method="profile").conf_low["lntheta"] == -np.inf
