"""Cox models of every cause."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm

import survkit as sk
from tests.support import assert_matches_r

STATE = 'factor(cause, 0:2, c("censor", "pcm", "death"))'
SMALL = "Surv(time, cause, censored=0) ~ x + z"


def test_matches_r(mgus):
    fit = sk.coxph(f"Surv(etime, {STATE}) ~ age + sex", mgus, id="id")
    assert list(fit.coef.index) == ["age_pcm", "sexM_pcm", "age_death", "sexM_death"]
    assert_matches_r(
        "competing", "cox", fit.coef, fit.vcov, fit.vcov_model, fit.loglik_null, fit.loglik
    )
    assert_matches_r(
        "competing", "cox zph", sk.cox_zph(fit.for_cause("pcm"), robust=False).table["chisq"]
    )


def test_joint_sandwich_and_curves_match_r(mgus):
    formula = f"Surv(entry, etime, {STATE}) ~ age + sex"
    fit = sk.coxph(formula, mgus, "breslow", id="id", weights="w", cluster="family")
    assert_matches_r("competing", "cox clustered", fit.coef, fit.vcov)
    table = sk.tidy(sk.survfit(fit, {"age": [70], "sex": ["M"]}), times=[12, 60, 240])
    by_state = table.pivot(index="time", columns="state", values="pstate")
    assert_matches_r("competing", "cox pstate", by_state)


def test_errors_are_the_delta_method(small):
    fit = sk.coxph(f"{SMALL} + strata(s)", small, "breslow", robust=False)
    d, new = small[small["s"] == 1], small[small["s"] == 1].head(1)
    times, time = np.arange(1, 7), d["time"].to_numpy()[:, None]
    counts = np.array([(time == times)[d["cause"] == k].sum(axis=0) for k in (1, 2, 3)])
    x = d[["x", "z"]].to_numpy() - new[["x", "z"]].to_numpy()

    def quantities(theta):
        """At time 6 the states, the first cause given survival to 2, and the areas up to 7."""
        totals = np.exp(theta[:6].reshape(3, 2) @ x.T) @ (time >= times)
        steps = []
        for h in (theta[6:].reshape(3, -1) / totals).T:
            steps.append(expm(np.vstack([[-h.sum(), *h], np.zeros((3, 4))])))
        path = [np.linalg.multi_dot([np.eye(4), np.eye(4), *steps[:k]])[0] for k in range(7)]
        return np.concatenate([path[-1], np.linalg.multi_dot(steps[2:])[0, [1]], sum(path)])

    theta = np.append(fit.coef, counts)
    slopes = np.array([quantities(theta + h) - quantities(theta - h) for h in 1e-5 * np.eye(24)])
    covariance = np.diag(np.append(np.zeros(6), counts))
    covariance[:6, :6] = fit.vcov
    expected = np.array(
        [quantities(theta), np.sqrt(np.diag(slopes.T @ covariance @ slopes)) / 2e-5]
    )

    def predicted(kind, **options):
        result = fit.predict(new, kind, times=[1, 6], se_fit=True, **options)
        return result.fit[6].item(), result.se_fit[6].item()

    found = [predicted("survival"), *(predicted("cif", cause=k) for k in (1, 2, 3))]
    found.append(predicted("cif", cause=1, given=2))
    assert_allclose(np.transpose(found), expected[:, :5], rtol=1e-6)
    curves = sk.survfit(fit, new)
    assert_allclose(sk.tidy(curves, 6)[["pstate", "std_error"]].T, expected[:, :4], rtol=1e-6)
    assert_allclose(sk.rmst(curves, 7)[["estimate", "std_error"]].T, expected[:, 5:], rtol=1e-6)
    late = sk.tidy(sk.survfit(fit, new, start_time=3), 6)
    assert_allclose(late.loc[1, ["pstate", "std_error"]].astype(float), expected[:, 4], rtol=1e-6)
    at = {name: new[name].item() for name in ("x", "z", "s")}
    for k, options in enumerate([{"type": "survival"}, {"type": "cif", "cause": 1}]):
        mean = sk.standardize(fit, at, 6, **options).table
        assert_allclose(mean.loc[0, ["estimate", "std_error"]], expected[:, k], rtol=1e-6)


def test_standardize_averages_the_predictions(small):
    fit = sk.coxph(f"{SMALL} + strata(s)", small)
    mean = sk.standardize(fit, times=[0.5, 5], type="cif", cause=2).table["estimate"]
    assert_allclose(mean, fit.predict(type="cif", cause=2, times=[0.5, 5]).mean())


def test_one_cause_is_an_ordinary_cox_fit(small):
    fit, plain = sk.coxph(SMALL, small), sk.coxph("Surv(time, cause == 2) ~ x + z", small)
    part = fit.for_cause(2)
    assert_allclose(part.residuals("deviance"), plain.residuals("deviance"))
    assert_allclose(sk.anova(part), sk.anova(plain))
    assert_allclose(sk.update(part, "~ . - z").coef, sk.update(plain, "~ . - z").coef)
    for kind in ("lp", "risk", "terms", "expected", "cumhaz"):
        for new in (None, small.head(3)):
            assert_allclose(fit.predict(new, kind, cause=2), plain.predict(new, kind))


def test_a_term_is_tested_in_every_cause(small):
    fit = sk.coxph(SMALL, small)
    tables = [sk.anova(sk.coxph(f"Surv(time, cause == {k}) ~ x + z", small)) for k in (1, 2, 3)]
    columns = ["loglik", "chisq", "df"]
    assert_allclose(sk.anova(fit)[columns], sum(tables)[columns])


def test_init_is_split_among_the_causes(small):
    fit = sk.coxph(SMALL, small, init={"x_2": 0.5}, iter_max=0)
    assert_allclose(fit.coef, [0, 0, 0.5, 0, 0, 0], atol=1e-12)


def test_an_infinite_coefficient_is_named_with_its_cause(small):
    with pytest.warns(sk.SurvkitWarning, match="z_3 is infinite"):
        sk.coxph(SMALL, small, subset="cause != 3 | z == 1")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.predict(type="cif", times=1), "Say which cause"),
        (lambda fit: fit.predict(type="survival", times=1, cause=1), "does not apply"),
        (lambda fit: fit.predict(type="median"), "each state"),
        (lambda fit: fit.residuals("deviance"), "for_cause"),
        (sk.gof, "for_cause"),
        (sk.concordance, "for_cause"),
        (lambda fit: sk.update(fit, "Surv(time, factor(cause, 0:4)) ~ ."), "No row"),
        (lambda fit: sk.update(fit, "~ pspline(x)"), "pspline|competing"),
    ],
)
def test_refusals(small, call, message):
    with pytest.raises(sk.SurvkitError, match=message):
        call(sk.coxph(SMALL, small))


def test_frequencies_equal_repeated_rows_under_the_default_sandwich(mgus):
    formula, counts = f"Surv(etime, {STATE}) ~ age + sex", 1 + mgus.index % 3
    weighted = sk.coxph(formula, mgus, "breslow", weights=counts.to_numpy())
    repeated = sk.coxph(formula, mgus.loc[mgus.index.repeat(counts)], "breslow")
    assert_allclose(weighted.se, repeated.se)
    assert_allclose(weighted.tests, repeated.tests, rtol=1e-6)
