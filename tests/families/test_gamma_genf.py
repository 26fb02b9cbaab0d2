"""The gamma and generalized F families against high-precision records, flexsurv and formulas."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from support import answers, assert_matches_r

import survkit as sk
from survkit.models.parametric.families import stata_family
from survkit.numerics.jets import variables

DISTS = ["gamma", "genf"]
Y = "Surv(time, status) ~ sex"
RESPONSES = {
    "right": "Surv(t, dead)",
    "late": "Surv(entry, t, dead)",
    "interval": "Surv(l, r, type='interval')",
}


def flattened(jet, count):
    pairs = combinations_with_replacement(range(count), 2)
    parts = [jet.value, *(jet.first[k] for k in range(count)), *(jet.second[p] for p in pairs)]
    return np.array([np.ravel(part)[0] for part in parts])


@pytest.mark.parametrize("dist", DISTS)
def test_both_tails_for_tiny_and_huge_shapes(dist):
    family = stata_family(dist, None)
    for t, values, *records in answers("gamma_genf_precise")[dist]:
        count, arguments = len(values), (np.array([t]), *variables(np.array(values, float), 2))
        with np.errstate(all="ignore"):
            cumhaz, hazard = family.log_cumhaz(*arguments), family.log_hazard(*arguments)
        for jet, expected in zip((cumhaz, hazard), records, strict=True):
            errors = abs(flattened(jet, count) - expected) / np.maximum(np.abs(expected), 1)
            assert errors[0] < 1e-11, (t, values)
            # Derivatives lose their digits where S or 1 - S is under exp(-20,000).
            if -2e4 < records[0][0] < np.log(2e4):
                assert errors[1 : count + 1].max() < 1e-7, (t, values)
                assert errors[count + 1 :].max() < 1e-5, (t, values)


@pytest.mark.parametrize(
    ("dist", "values"),
    [("gamma", [0.4, -2]), ("gamma", [0.4, 1]), ("ggamma", [0.4, 0, -0.7])]
    + [("genf", [0.4, 0, q, ln_p]) for q, ln_p in [(0, -12), (1, -1000), (-2, 1)]],
)
def test_the_direct_density_is_the_hazard_times_the_survival(dist, values):
    family, count = stata_family(dist, None), len(values)
    for t in (0.05, 1.4, 9.0):
        arguments = np.array([t]), *variables(np.array(values, float), 2)
        with np.errstate(all="ignore"):
            direct = family.direct_log_density(*arguments)
            product = family.log_hazard(*arguments) - np.exp(family.log_cumhaz(*arguments))
        assert_allclose(flattened(direct, count), flattened(product, count), 1e-6, 1e-6)


@pytest.mark.parametrize("dist", DISTS)
@pytest.mark.parametrize("name", RESPONSES)
def test_against_flexsurv(lung, dist, name):
    t, dead = lung.time / 365, lung.status == 2
    data = lung.assign(t=t, dead=dead, entry=t * (lung.age % 2) / 3, l=np.floor(12 * t) / 12)
    data = data.assign(r=(np.ceil(12 * t) / 12).where(dead))[dead | (data.l > 0)]
    fit = sk.intervalreg(f"{RESPONSES[name]} ~ sex", data, dist, weights="1 + age %% 3")
    new, at = {"sex": [1, 2]}, {"times": [0.5, 2]}
    found = [fit.predict(new, kind, **at) for kind in ("survival", "hazard")]
    found.append(fit.predict(new, "quantile", p=[0.1, 0.9]))
    assert_matches_r("gamma_genf", f"{dist} {name} loglik", fit.loglik, rtol=1e-9)
    assert_matches_r("gamma_genf", f"{dist} {name} estimates", fit.coef, fit.se, rtol=1e-4)
    assert_matches_r("gamma_genf", f"{dist} {name} predictions", *found, rtol=1e-5)


@pytest.mark.parametrize("shape", [0.02, 1, 1e3, 1e6])
def test_a_gamma_of_any_shape_has_its_closed_forms(shape):
    t = np.random.default_rng(0).gamma(shape, 3, 300)
    fit = sk.intervalreg("Surv(t) ~ 1", {"t": t}, "gamma")
    scale, a = np.exp(fit.coef)
    assert_allclose(np.log(a) - special.digamma(a), np.log(t.mean()) - np.log(t).mean(), 1e-6)
    assert_allclose(fit.se.iloc[1] ** -2, 300 * a * (a * special.polygamma(1, a) - 1), 1e-5)
    assert_allclose(fit.predict(type="mean")[0], t.mean(), 1e-7)
    quantiles = fit.predict(type="quantile", p=[0.01, 0.99]).iloc[0]
    assert_allclose(quantiles, stats.gamma.ppf([0.01, 0.99], a, scale=scale), 1e-8)


@pytest.mark.parametrize(
    ("sigma", "q", "p"),
    [(0.5, 0.8, 1), (0.9, 0, 1.9), (1.1, 0, 1.9), (0.6, -1.5, 0.01), (1, -2, 1)],
)
def test_the_mean_of_a_generalized_f_is_finite_only_for_a_light_enough_tail(lung, sigma, q, p):
    init = [5, np.log(sigma), q, np.log(p)]
    fit = sk.intervalreg("Surv(time, status) ~ 1", lung, "genf", init=init, iter_max=0)
    delta = np.sqrt(q * q + 2 * p)
    s1, s2, k = 2 / (delta**2 + q * delta), 2 / (delta**2 - q * delta), sigma / delta
    ratio = special.beta(s1 + k, s2 - k) / special.beta(s1, s2) if s2 > k else np.inf
    assert_allclose(fit.predict(type="mean")[0], np.exp(5) * (s2 / s1) ** k * ratio, 1e-6)


@pytest.mark.parametrize("options", [{}, {"cluster": "pid %% 50"}], ids=str)
def test_at_its_boundary_the_generalized_f_is_the_generalized_gamma(options):
    formula, data = "Surv(rfstime, status) ~ hormon", sk.load_dataset("gbsg")
    with pytest.warns(sk.SurvkitWarning, match="maximum is at P = 0"):
        fit = sk.intervalreg(formula, data, "genf", **options)
    limit = sk.intervalreg(formula, data, "ggamma", **options)
    assert fit.infinite == ("lnP:(Intercept)",)
    assert_allclose(fit.loglik, limit.loglik)
    assert_allclose(fit.coef[:-1], limit.coef)
    assert_allclose(fit.se, [*limit.se, np.nan], rtol=1e-6)
    for kind in ("median", "mean"):
        ours, theirs = (each.predict(data[:2], kind, se_fit=True) for each in (fit, limit))
        assert_allclose([ours.fit, ours.se_fit], [theirs.fit, theirs.se_fit], rtol=1e-6)


def test_which_families_are_nested(lung):
    names = ["exponential", "weibull", "lognormal", "loglogistic", "gompertz", "ggamma", *DISTS]
    fits = {name: sk.intervalreg(Y, lung, name) for name in names}

    def within(larger):
        return {name for name in names if fits[larger]._contains(fits[name])}

    assert within("gamma") == {"exponential", "gamma"}
    assert within("ggamma") == {"exponential", "weibull", "lognormal", "gamma", "ggamma"}
    assert within("genf") == set(names) - {"gompertz"}
    assert "gamma" not in within("weibull")
    varying = [sk.intervalreg(Y + " + ancillary(age)", lung, name) for name in ("gamma", "ggamma")]
    with pytest.warns(sk.SurvkitWarning, match="not nested"):
        sk.anova(*varying)


def test_a_gamma_with_no_maximum_says_which_way_its_shape_runs():
    with pytest.raises(sk.SurvkitError, match="shape runs to infinity"):
        sk.intervalreg("Surv(t) ~ g", {"t": [1, 1, 1, 3, 3, 3], "g": [*"aaabbb"]}, "gamma")
    times = 1 / np.linspace(0.01, 0.99, 50)  # Pareto's, with a hazard of 1 / t
    with pytest.raises(sk.SurvkitError, match="shape runs to 0"):
        sk.intervalreg("Surv(e, t, t > 0) ~ 1", {"t": times, "e": 1}, "gamma")
