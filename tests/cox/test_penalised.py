"""pspline() and ridge() in coxph."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

import survkit as sk
from tests.support import assert_matches_r

SPLINE = "Surv(time, status) ~ sex + pspline(age, theta = 0.8)"
MODELS = {
    "ridge": ("Surv(futime, fustat) ~ rx + ridge(age, ecog.ps, theta = 1)", "ovarian"),
    "unscaled": (
        "Surv(time, status) ~ ridge(age, wt.loss, theta = 900, scale = FALSE) + sex",
        "lung",
    ),
    "spline": (SPLINE, "lung"),
    "several": (
        "Surv(time, status) ~ pspline(karno, theta = 0.5, nterm = 6, degree = 2) + trt"
        " + pspline(age, theta = 0.9) + strata(celltype) + offset(diagtime / 100)",
        "veteran",
    ),
    "counting": ("Surv(start, stop, event) ~ surgery + pspline(age, theta = 0.6)", "heart"),
}


def matches(name, *parts, **options):
    assert_matches_r("penalised", name, *parts, **options)


@pytest.fixture
def spline(lung):
    return sk.coxph(SPLINE, lung)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("model", MODELS)
def test_fixed_penalties_match_r(model, ties):
    fit = sk.coxph(MODELS[model][0], sk.load_dataset(MODELS[model][1]), ties)
    matches(f"{ties} {model}", fit.coef, fit.se, fit.loglik, fit.df)
    matches(f"{ties} {model} martingale", fit.residuals())


def test_weights_and_clusters_match_r(lung):
    formula = "Surv(time, status) ~ trt + pspline(karno, theta = 0.7)"
    fit = sk.coxph(formula, sk.load_dataset("veteran"), weights=np.arange(137) % 3 + 1)
    matches("weighted", fit.coef, fit.se, fit.loglik, fit.term_df)
    fit = sk.coxph(f"{SPLINE} + cluster(inst)", lung)
    matches("clustered", fit.coef, fit.se)


def test_several_terms_each_get_their_df(lung):
    formula = "Surv(time, status) ~ sex + pspline(age, df=3) + pspline(wt.loss, df=2)"
    fit = sk.coxph(formula, lung)
    assert_allclose(fit.term_df[1:], [3, 2], 1e-6)
    matches("by df", fit.coef, fit.term_df, fit.term_theta, rtol=1e-5)
    fit = sk.coxph("Surv(time, status) ~ sex + ridge(wt.loss, ph.ecog)", lung)
    matches("ridge by df", fit.coef, fit.term_theta, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "option"), [("aic", "df=0"), ("aic", "method='aic'"), ("caic", "0, caic=TRUE")]
)
def test_aic_chooses_the_df(name, option):
    fit = sk.coxph(f"Surv(time, status) ~ pspline(karno, {option})", sk.load_dataset("veteran"))
    assert_matches_r("smoothing", f"coxph {name}", fit.term_theta, fit.df, fit.loglik, rtol=1e-4)
    assert "AIC chose the df" in str(fit)


def test_aic_chooses_several_df_together():
    veteran = sk.load_dataset("veteran")
    formula = "Surv(time, status) ~ pspline(karno, {}) + pspline(age, {})"
    fit = sk.coxph(formula.format("df=0", "df=0"), veteran)
    strengths = fit.term_theta / (1 - fit.term_theta)
    for change in ([1.1, 1], [0.9, 1], [1, 0.9], [1, 1.1]):
        options = [f"nterm=15, theta={each / (1 + each)}" for each in strengths * change]
        assert sk.coxph(formula.format(*options), veteran).aic > fit.aic - 1e-5


def test_a_spline_and_a_ridge_together_follow_the_definition(lung):
    # R gives the ridge's second coefficient as NA here.
    formula = "Surv(time, status) ~ pspline(age, theta=0.8) + ridge(sex, meal.cal, theta=9)"
    fit = sk.coxph(formula, lung)
    x = pd.DataFrame(fit.frame.matrix(), fit.frame.used).add_prefix("x")
    data = x.join(lung[["time", "status"]])
    plain = sk.coxph("Surv(time, status) ~ .", data, init=fit.estimate, iter_max=0)
    differences = np.diff(np.eye(13), 2, axis=0)[:, 1:]
    variances = np.diag(lung[["sex", "meal.cal"]].var())
    penalty = linalg.block_diag(4 * differences.T @ differences, 9 * variances)
    assert_allclose(plain.residuals("score").sum(), penalty @ fit.estimate, 1e-6)
    assert_allclose(np.linalg.inv(np.linalg.inv(plain.vcov) + penalty), fit.vcov, 1e-6)


def test_a_splines_verbs_match_r(spline):
    tests, new = spline.spline_tests, {"sex": [1, 2, 1], "age": [30, 60, 90]}
    matches("spline tests", tests.iloc[0, :2], tests["statistic"], tests["df"], tests["p_value"])
    lp = spline.predict(new, se_fit=True)
    matches("spline lp", lp.fit, lp.se_fit)
    curves = sk.tidy(sk.survfit(spline, new), times=[180, 365])
    matches("spline curves", curves["surv"], curves["std_error"])
    matches("spline dfbeta", spline.residuals("dfbeta"))
    matches("spline zph", sk.cox_zph(spline).table["chisq"].iloc[0])
    matches("spline anova", sk.anova(spline)[["chisq", "df"]].iloc[1:])


def test_a_stiff_spline_is_a_straight_line(lung):
    line = sk.coxph("Surv(time, status) ~ sex + age", lung)
    fit = sk.coxph("Surv(time, status) ~ sex + pspline(age, theta=0.9999999)", lung)
    assert_allclose(fit.spline_tests.iloc[0, :2], [line.coef["age"], line.se["age"]], 1e-4)
    assert_allclose(sk.cox_zph(fit).table, sk.cox_zph(line).table, 1e-3)


def test_ridge_runs_from_no_penalty_and_shares_out_equal_columns(lung):
    plain = sk.coxph("Surv(time, status) ~ age + sex", lung)
    for option in ("theta=0", "df=2"):
        fit = sk.coxph(f"Surv(time, status) ~ ridge(age, sex, {option})", lung)
        assert_allclose([*fit.coef, *fit.se, fit.df], [*plain.coef, *plain.se, 2], 1e-8)
    twins = sk.coxph("Surv(time, status) ~ ridge(age, I(age), theta=2)", lung)
    single = sk.coxph("Surv(time, status) ~ ridge(age, theta=1)", lung)
    assert_allclose(twins.coef, single.coef.iloc[0] / 2)


def test_names_printout_and_copies(spline):
    assert list(spline.coef.index[:3]) == ["sex", "ps(age)3", "ps(age)4"]
    text = str(spline.summary())
    assert "pspline(age, theta = 0.8), nonlinear" in text
    assert "ps(age)" not in text
    assert str(pickle.loads(pickle.dumps(spline)).summary()) == text
    assert type(sk.update(spline, ". ~ . - pspline(age, theta = 0.8)")) is sk.CoxFit
    assert not sk.bootstrap(spline, n=5, seed=1).replicates.isna().any(axis=None)


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ("pspline(age, df=1)", {}, "df must be above 1"),
        ("pspline(age, theta=1)", {}, "between 0 and 1"),
        ("pspline(age, theta=0.5, method='aic')", {}, "can only be 'fixed'"),
        ("pspline(age, caic=TRUE)", {}, "only if AIC"),
        ("pspline(sex)", {}, "cannot have 4 df"),
        ("pspline(age, df=8, nterm=3)", {}, "cannot have 8 df"),
        ("age + pspline(age)", {}, "includes that line"),
        ("pspline(age):sex", {}, "interaction"),
        ("pspline(age)", {"ties": "exact"}, "ties='exact'"),
        ("pspline(age)", {"iter_max": 0}, "needs theta"),
        ("pspline(age) + tt(sex)", {"tt": "x * t"}, r"with tt\(\)"),
        ("ridge(age, 1)", {}, "Name theta"),
        ("ridge(age, theta=-1)", {}, "negative"),
        ("ridge(age, theta=1, df=0.5)", {}, "not both"),
        ("ridge(factor(sex))", {}, "is a factor"),
        ("ridge(sex) + strata(sex)", {}, "does not vary"),
    ],
)
def test_refusals(lung, terms, options, message):
    with pytest.raises(sk.SurvkitError, match=message):
        sk.coxph(f"Surv(time, status) ~ {terms}", lung, **options)


def test_other_models_and_tests_refuse(lung, spline):
    with pytest.raises(sk.SurvkitError, match="competing risks"):
        sk.coxph("Surv(time, factor(ph.ecog)) ~ pspline(age)", lung)
    with pytest.raises(sk.SurvkitError, match="method='score'"):
        sk.cox_zph(spline, method="classic")


def test_tests_of_a_penalised_term_use_its_effective_df(lung):
    fit = sk.coxph("Surv(time, status) ~ pspline(age, df = 2)", lung)
    test = sk.wald_test(fit, "pspline(age, df = 2)")
    assert [test.statistic, test.df, test.p_value] == pytest.approx(list(fit.tests.loc["wald"]))
    robust = sk.update(fit, data=lung, robust=True)
    assert sk.wald_test(robust, "pspline(age, df = 2)").df > test.df
    near = (
        sk.coxph(f"Surv(time, status) ~ {term}", lung) for term in ("ridge(age, theta = 1)", "age")
    )
    assert sk.anova(*near).p_value.isna().all()
