import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import assert_matches_r

import survkit as sk

RIGHT = "Surv(time, status) ~ "
FULL = "sex + meal.cal + wt.loss + I(wt.loss^2)"
RESULTS = ["estimate", "std_error", "conf_low", "conf_high", "p_value"]


@pytest.fixture
def imputed(lung):
    """The data sets of reference/effects.R."""

    def filling(name, k):
        seen = lung[name].dropna().to_numpy()
        return pd.Series(seen[(lung.index + 1) * k * 7 % len(seen)])

    names = ("meal.cal", "wt.loss", "ph.ecog")
    return [lung.fillna({name: filling(name, k) for name in names}) for k in range(1, 7)]


def pooled(terms, imputed, fitter=sk.coxph, **options):
    return sk.pool([fitter(RIGHT + terms, data, **options) for data in imputed])


def unpooled(result):
    return [name for name, value in result.coef.items() if np.isnan(value)]


def test_coefficients_match_mice(imputed):
    result = pooled(FULL, imputed)
    table = sk.tidy(result).set_index("term")
    for name, column in table.items():
        assert_matches_r("effects", f"pool {name.replace('_', '.')}", column, rtol=1e-5)
    assert sk.confint(result).equals(table[["conf_low", "conf_high"]])
    ratios = sk.tidy(result, exponentiate=True, level=0.8)
    assert_allclose(ratios.conf_low, np.exp(sk.confint(result, 0.8).conf_low))
    assert_allclose(sk.lincom(result, "sex").iloc[0, 1:].astype(float), table.loc["sex"])
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_d1_matches_mice_and_mitml(imputed):
    result, two = pooled(FULL, imputed), "wt.loss, I(wt.loss^2)"
    for name, hypothesis in {"two": two, "three": f"meal.cal, {two}"}.items():
        test = sk.wald_test(result, hypothesis)
        assert_matches_r("effects", f"D1 of {name}", sk.tidy(test).iloc[:, 1:], rtol=1e-5)
    test = sk.wald_test(pooled(FULL, imputed[:3]), two)
    assert_matches_r("effects", "D1 of two, three imputations", test.statistic, test.df, rtol=1e-5)
    assert 0 < test.denominator_df < result.complete_df


@pytest.mark.parametrize("m", [2, 6])
def test_d1_of_one_coefficient_is_its_t_test(m, imputed):
    result = pooled(FULL, imputed[:m])
    hypothesis = "meal.cal = 0.0002"
    assert_allclose(sk.wald_test(result, hypothesis).p_value, sk.lincom(result, hypothesis).p_value)


def test_a_contrast_survives_different_knots(imputed):
    with pytest.warns(sk.SurvkitWarning, match=r"ns\(meal.cal, 3\) came out differently"):
        result = pooled("sex + ns(meal.cal, 3)", imputed)
    found = sk.contrast(result, {"meal.cal": 1400}, {"meal.cal": 600})
    assert_matches_r("effects", "pooled spline contrast", found.table[RESULTS], rtol=1e-5)
    test = sk.wald_test(result, "ns(meal.cal, 3)")
    assert np.isnan(test.p_value)
    assert "do not mean the same" in str(test)
    assert sk.wald_test(result, "sex").p_value < 0.01
    assert "contrast() is still valid" in " ".join(str(result).split())


@pytest.mark.parametrize(
    ("kind", "times"),
    [("hr", 200), ("time_ratio", None), ("survival", 200), ("rmst", 200), ("median", None)],
)
def test_contrasts_follow_rubins_rules(kind, times, imputed):
    result = pooled("sex + meal.cal", imputed, sk.survreg, dist="lognormal")
    call = {"sex": 1, "meal.cal": [1200, 700]}, {"sex": 1, "meal.cal": 700}, kind, times
    each = pd.concat([sk.contrast(fit, *call).table[:1] for fit in result.fits])
    found = sk.contrast(result, *call)
    scale = np.log if found.is_ratio else np.asarray
    values = np.asarray(scale(each.estimate))
    variance = (each.std_error**2).mean() + (1 + 1 / 6) * values.var(ddof=1)
    assert_allclose(scale(found.table.estimate), [values.mean(), 0])
    assert_allclose(found.table.std_error, [np.sqrt(variance), 0])
    assert found.table.conf_low[1] == found.table.estimate[1]


def test_competing_risks(imputed):
    formula = "Surv(time, (status - 1) * (1 + (age %% 2)), censored=0) ~ sex + scale(meal.cal)"
    with pytest.warns(sk.SurvkitWarning, match="does not mean the same"):
        result = sk.pool(sk.coxph(formula, data) for data in imputed)
    assert unpooled(result) == ["scale(meal.cal)_1", "scale(meal.cal)_2"]
    found = sk.contrast(result, {"sex": 2}, {"sex": 1}, cause=2).table
    assert_allclose(found[RESULTS], sk.tidy(result, exponentiate=True).loc[[2], RESULTS])
    call = {"sex": 2, "meal.cal": 900}, {"sex": 1, "meal.cal": 900}, "cif", 300
    each = [sk.contrast(fit, *call, cause=1).table.estimate for fit in result.fits]
    assert_allclose(sk.contrast(result, *call, cause=1).table.estimate, np.mean(each))


CENTRED = "I(meal.cal - mean(meal.cal))"


@pytest.mark.parametrize(
    ("terms", "lost"),
    [
        ("age + scale(meal.cal)", ["(Intercept)", "scale(meal.cal)"]),
        (
            "age + sex * scale(meal.cal)",
            ["(Intercept)", "sex", "scale(meal.cal)", "sex:scale(meal.cal)"],
        ),
        (f"age + sex * {CENTRED}", ["(Intercept)", "sex"]),
        (f"0 + factor(sex) + {CENTRED}", ["factor(sex)1", "factor(sex)2"]),
        ("meal.cal + I(scale(meal.cal)^2)", ["(Intercept)", "meal.cal", "I(scale(meal.cal)^2)"]),
        ("age + I(meal.cal > mean(meal.cal))", ["(Intercept)", "I(meal.cal > mean(meal.cal))TRUE"]),
        ("age + offset(scale(meal.cal, scale=FALSE) / 9999)", ["(Intercept)"]),
    ],
)
def test_only_coefficients_whose_meaning_differs_are_lost(terms, lost, imputed):
    imputed[1]["meal.cal"] += 200 * imputed[1].index.isin(range(0, 228, 2))
    with pytest.warns(sk.SurvkitWarning, match="does not mean the same"):
        assert unpooled(pooled(terms, imputed, sk.survreg)) == lost


@pytest.mark.parametrize(
    "terms",
    [
        "I(meal.cal > 900) + cut(wt.loss, c(-30, 5, 70)) + ordered(sex)",
        "ns(age, 3) + poly(ph.karno, 2) + meal.cal",
        "ns(meal.cal, knots=900, Boundary.knots=c(90, 2600))",
        "pspline(age) + ridge(meal.cal, wt.loss, theta=1) + frailty(inst, theta=0.1)",
        f"{CENTRED} + factor(pmin(ph.ecog, 2)) + strata(sex)",
    ],
)
def test_bases_that_agree_are_pooled(terms, imputed):
    assert sk.tidy(pooled(terms, imputed)).notna().all(axis=None)


def test_rows_that_were_left_out_do_not_count(imputed):
    terms = "factor(pmin(ph.ecog, 1)) + age:strata(sex) + bs(meal.cal, Boundary.knots=c(90, 2600))"
    assert not unpooled(pooled(terms, imputed, subset="ph.ecog < 3"))


def test_levels_ancillary_equations_time_functions_and_baseline_knots(imputed, lung):
    def lost(fits):
        with pytest.warns(sk.SurvkitWarning, match="does not mean the same"):
            return unpooled(sk.pool(fits))

    sets = [lung.assign(g=np.where(lung.sex == 1, first, "c")) for first in "ab"]
    assert lost([sk.coxph(RIGHT + "age + g", data) for data in sets]) == ["gc"]
    fits = [sk.intervalreg(RIGHT + "sex + ancillary(scale(wt.loss))", data) for data in imputed]
    assert lost(fits) == list(fits[0].names[2:])
    fits = [sk.coxph(RIGHT + "sex + tt(wt.loss)", d, tt="x / sd(x) * log(t)") for d in imputed]
    assert lost(fits) == ["tt(wt.loss)"]
    sets = [lung, lung.assign(time=lung.time + 1)]
    fits = [sk.intervalreg(RIGHT + "sex", data, dist=sk.RoystonParmar(2)) for data in sets]
    assert set(fits[0].names) - set(lost(fits)) == {"sex"}
    fits = [sk.coxph(RIGHT + "tt(wt.loss)", data, tt=lambda x, t: x * t) for data in imputed]
    assert not unpooled(sk.pool(fits))


def test_aliased_and_infinite_coefficients(imputed):
    for data in imputed:
        data["months"] = 12.0 * data.age
        data["safe"] = 1 * ((data.status == 1) & (data.index % 3 == 0))
    with pytest.warns(sk.SurvkitWarning, match="aliased"):
        always = pooled("age + months + wt.loss", imputed)
    assert unpooled(always) == ["months"]
    plain = pooled("age + wt.loss", imputed)
    assert_allclose(always._joint_test(np.eye(3)).p_value, plain._joint_test(np.eye(2)).p_value)
    # Where both are estimated, the coefficient of age means something else.
    imputed[0]["months"] += imputed[0].index % 12
    with pytest.warns(sk.SurvkitWarning, match="aliased"):
        assert unpooled(pooled("age + months + wt.loss", imputed)) == ["age", "months"]
    imputed[0].loc[:9, "safe"] = 1
    with pytest.warns(sk.SurvkitWarning, match="infinite"):
        result = pooled("safe + wt.loss", imputed)
    assert unpooled(result) == ["safe"]
    assert "infinite" in str(sk.wald_test(result, "safe, wt.loss"))
    assert sk.contrast(result, {"safe": 1}, {"safe": 0}).table.isna().all(axis=None)


def test_frequencies_are_repeated_rows(imputed):
    weighted = pooled(FULL, imputed, weights="sex", weight_type="frequency", ties="breslow")
    repeated = pooled(FULL, [d.loc[d.index.repeat(d.sex)] for d in imputed], ties="breslow")
    assert_allclose(sk.tidy(weighted).iloc[:, 1:], sk.tidy(repeated).iloc[:, 1:], rtol=1e-6)


@pytest.mark.parametrize(
    ("words", "fitter", "formula", "options"),
    [
        ("their kind", sk.survreg, RIGHT + "sex + age", {}),
        ("their kind", sk.coxph, RIGHT + "sex + age", {"ties": "breslow"}),
        ("their response", sk.coxph, "Surv(time, status == 1) ~ sex + age", {}),
        ("strata", sk.coxph, RIGHT + "sex + age + strata(inst)", {}),
        ("their variance", sk.coxph, RIGHT + "sex + age", {"cluster": "inst"}),
        ("their weights", sk.coxph, RIGHT + "sex + age", {"weights": "age / 60"}),
        ("only one has age, wt.loss", sk.coxph, RIGHT + "sex + wt.loss", {}),
    ],
)
def test_different_models_are_refused(words, fitter, formula, options, lung):
    with pytest.raises(sk.SurvkitError, match=words):
        sk.pool([sk.coxph(RIGHT + "sex + age", lung), fitter(formula, lung, **options)])


def test_other_faults(lung):
    fit = sk.survreg(RIGHT + "sex", lung, scale=1)
    with pytest.raises(sk.SurvkitError, match="option scale="):
        sk.pool([fit, sk.update(fit, scale=2)])
    with pytest.raises(sk.SurvkitError, match="at least two"):
        sk.pool([fit])
    with pytest.raises(sk.SurvkitError, match="list of fitted models"):
        sk.pool([lung, lung])
    with pytest.raises(sk.SurvkitError, match="single fits"):
        sk.glance(sk.pool([fit, fit]))
    with pytest.warns(sk.SurvkitWarning, match="from 200 to 228 rows"):
        sk.pool([fit, sk.update(fit, data=lung.head(200))])
