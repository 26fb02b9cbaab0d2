"""Profile likelihood intervals, against fits that hold a coefficient by an offset."""

import numpy as np
import pandas as pd
import pytest
from fitters import FITTERS, close, simulate
from scipy import optimize, stats
from support import assert_matches_r

import survkit as sk
from survkit.errors import silenced

CUTOFF = stats.chi2.ppf(0.95, 1)
REFUSED = {
    **dict.fromkeys(("survreg-pspline", "intervalreg-ridge", "pspline", "ridge"), "penalised"),
    "frailty": "frailty",
    "coxnet": "no standard errors",
    **dict.fromkeys(("crr", "crr-late", "crr-tt"), "pseudo-likelihood"),
    **dict.fromkeys(("cause-specific", "multi-state"), "robust=False"),
}
# The check puts an offset in place of x, so it needs a model that can be fitted with other terms.
PROFILED = [
    name
    for name, case in FITTERS.items()
    if name not in REFUSED and "firth" not in name and "other terms" not in case.lacks
]


def profile(fit, **options):
    return sk.confint(fit, method="profile", **options)


def deviance(fit, data, term, value):
    with silenced():
        held = sk.update(fit, f". ~ . - {term} + offset({value} * {term})", data)
    return 2 * (fit.loglik - held.loglik)


def separated(seed=1):
    """The rows with `spared` have no events."""
    data = simulate(seed, 60)
    data["spared"] = 1 * ((data.status == 0) & (data.z < 0.5))
    return data


def test_against_the_definition_in_r():
    data = sk.load_dataset("ovarian")
    fit = sk.coxph("Surv(ceiling(futime / 200), fustat) ~ rx + age", data)
    parts = profile(fit).T, sk.drop1(fit).chisq[1:], fit.loglik, fit.loglik_null
    assert_matches_r("firth", "unpenalised", fit.coef, fit.se, *parts, rtol=2e-5)


@pytest.mark.parametrize("name", PROFILED)
def test_an_offset_at_each_limit_loses_the_cutoff(name):
    data = simulate(1)
    fit = FITTERS[name](data)
    limits = profile(fit)
    assert ((limits.conf_low < fit.coef) & (fit.coef < limits.conf_high)).all()
    close([deviance(fit, data, "x", end) for end in limits.loc["x"]], [CUTOFF] * 2)


@pytest.mark.parametrize("name", REFUSED)
def test_other_fits_say_why_not(name):
    with pytest.raises(sk.SurvkitError, match=REFUSED[name]):
        profile(FITTERS[name](simulate(1)))


def test_nor_are_weighted_pooled_unfinished_or_plug_in_fits_profiled(lung):
    fit = sk.coxph("Surv(time, status) ~ age", lung)

    class Own(sk.Fit):
        title = "My model"

    fields = ("frame", "fitter", "names", "estimate", "covariance", "loglik")
    others = {
        "sampling weights": sk.update(fit, weights="age / 60", robust=False),
        "Rubin": sk.pool([fit, fit]),
        "did not converge": sk.update(fit, iter_max=0),
        "My model has no profile": Own(**{name: getattr(fit, name) for name in fields}),
    }
    for reason, other in others.items():
        with pytest.raises(sk.SurvkitError, match=reason):
            profile(other)


@pytest.mark.parametrize("unit", [1e-4, 1e5])
def test_a_scale_is_profiled_in_any_unit(lung, unit):
    formula = f"Surv(time * {unit}, status) ~ sex"
    fit = sk.survreg(formula, lung, dist="gaussian")
    for end in profile(fit, level=0.8).loc["Log(scale)"]:
        held = sk.survreg(formula, lung, dist="gaussian", scale=np.exp(end))
        close(2 * (fit.loglik - held.loglik), stats.chi2.ppf(0.8, 1))


def test_a_lone_rate_has_the_poisson_profile():
    fit = sk.intervalreg("Surv(t, d) ~ 1", {"t": [2, 3, 5], "d": [1, 0, 0]}, dist="exponential")

    def excess(b):
        return 2 * (np.log(0.1) - 1 - b + 10 * np.exp(b)) - CUTOFF

    close(profile(fit).iloc[0], [optimize.brentq(excess, np.log(0.1), end) for end in (-20, 5)])


def test_each_cause_is_profiled_alone():
    data = simulate(1)
    fit = sk.coxph("Surv(time, cause, censored=0) ~ x + g", data, robust=False)
    parts = [sk.coxph(f"Surv(time, cause == {k}) ~ x + g", data) for k in (1, 2)]
    close(profile(fit), pd.concat(map(profile, parts)))


@pytest.mark.parametrize(
    ("fitter", "response", "side"),
    [
        (sk.coxph, "Surv(entry, time, status)", 0),
        (sk.survreg, "Surv(time, status)", 1),
        (sk.intervalreg, 'Surv(l, r, type="interval")', 0),
        (sk.intervalcox, 'Surv(l, r, type="interval")', 0),
    ],
)
def test_an_infinite_coefficient_has_one_finite_limit(fitter, response, side):
    data = separated()
    with pytest.warns(sk.SurvkitWarning, match="infinite"):
        fit = fitter(f"{response} ~ spared + x", data)
    limits = profile(fit)
    assert limits.loc["spared"].iloc[side] == (-np.inf, np.inf)[side]
    close(deviance(fit, data, "spared", limits.loc["spared"].iloc[1 - side]), CUTOFF)
    close([deviance(fit, data, "x", end) for end in limits.loc["x"]], [CUTOFF] * 2)


@pytest.mark.parametrize("fitter", [sk.coxph, sk.survreg])
def test_coefficients_that_are_infinite_together(fitter):
    data = separated().eval("a = (1 - spared) * half").eval("b = 1 - spared - a")
    with pytest.warns(sk.SurvkitWarning, match="infinite"):
        fit = fitter("Surv(time, status) ~ a + b", data)
    ends = profile(fit).loc["a"]
    (finite,) = ends[np.isfinite(ends)]
    assert np.isinf(ends).sum() == 1
    close(deviance(fit, data, "a", finite), CUTOFF)


def test_a_coefficient_that_the_data_do_not_bound():
    data = {"t": np.arange(1, 7), "x": -np.arange(6), "z": [0, 1, 1, 0, 1, 0]}
    with pytest.warns(sk.SurvkitWarning, match="infinite"):
        fit = sk.coxph("Surv(t) ~ x + z", data)
    assert profile(fit).loc["z"].tolist() == [-np.inf, np.inf]


def test_an_aliased_coefficient_has_no_limits(lung):
    with pytest.warns(sk.SurvkitWarning, match="aliased"):
        limits = profile(sk.coxph("Surv(time, status) ~ age + I(2 * age) + sex", lung))
    close(limits.dropna(), profile(sk.coxph("Surv(time, status) ~ age + sex", lung)))


def test_a_limit_that_a_wild_row_contradicts_is_not_given(lung):
    data = lung.assign(loss=lung["wt.loss"].mask(lung.time == 5, 1e9))
    fit = sk.coxph("Surv(time, status) ~ loss", data)
    with pytest.warns(sk.SurvkitWarning, match="limit of loss is NaN"):
        low, high = profile(fit).iloc[0]
    assert np.isnan(low)
    close(high, profile(sk.update(fit, subset="time > 5")).conf_high.item())


def test_a_higher_likelihood_on_the_way_draws_a_warning():
    data = {"y": [-0.1, 0, 0.1, 2.0, 2.05, 2.1, 2.15]}
    fit = sk.survreg("Surv(y) ~ 1", data, dist="t", scale=0.3, init=[0])
    assert fit.coef.item() < 1
    with pytest.warns(sk.SurvkitWarning, match="local maximum"):
        profile(fit, level=1 - 1e-9)


def test_parm_takes_names_terms_and_numbers_from_one():
    fit = sk.coxph("Surv(time, status) ~ x + g", simulate(1))
    for method in ("wald", "profile"):
        chosen = sk.confint(fit, parm=["g", 1], method=method)
        pd.testing.assert_frame_equal(chosen, sk.confint(fit, method=method).iloc[[1, 2, 0]])
    assert list(sk.confint(sk.pool([fit, fit]), parm="gc").index) == ["gc"]
    for wrong in (0, 4, True, 1.5, "gd"):
        with pytest.raises(sk.SurvkitError, match="parm="):
            sk.confint(fit, parm=wrong)
