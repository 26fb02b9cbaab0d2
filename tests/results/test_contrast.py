import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import assert_matches_r

import survkit as sk

RIGHT = "Surv(time, status) ~ "
WOMAN, MAN = {"sex": 2, "age": 60}, {"sex": 1, "age": 60}
RESULTS = ["estimate", "std_error", "conf_low", "conf_high", "p_value"]


def matches(name, result):
    assert_matches_r("effects", name, result.table[["estimate", "std_error"]], rtol=2e-6)


def refuses(words, *args, **options):
    with pytest.raises(sk.SurvkitError, match=words):
        sk.contrast(*args, **options)


def test_cox_ratios_match_r(lung, veteran, pbc):
    fit = sk.coxph(RIGHT + "ns(age, 3) * sex + ph.karno + cluster(inst)", lung)
    found = sk.contrast(fit, {"age": [45, 60, 75], "sex": 2}, {"age": 55, "sex": 1})
    matches("spline by sex, robust", found)
    fit = sk.coxph(RIGHT + "pspline(age, theta=0.8) + sex", lung)
    matches("pspline", sk.contrast(fit, {"age": [45, 75]}, {"age": 60}))
    fit = sk.coxph(RIGHT + "age + age:strata(sex) + offset(log(ph.karno))", lung)
    a, b = ({"age": age, "sex": [1, 2], "ph.karno": k} for age, k in ((70, 90), (60, 60)))
    matches("strata by covariate, offset", sk.contrast(fit, a, b))
    fit = sk.coxph(RIGHT + "trt + karno + tt(karno)", veteran, tt="x * sqrt(t)")
    matches("tt", sk.contrast(fit, {"karno": 80}, {"karno": 60}, times=[10, 200]))
    fit = sk.coxph("Surv(time, status, censored=0) ~ age + log(bili)", pbc)
    matches("second cause", sk.contrast(fit, {"bili": 4}, {"bili": 1}, cause=2))
    refuses("which cause", fit, {"bili": 4}, {"bili": 1})


def test_parametric_contrasts_match_r(lung):
    for fitter in (sk.survreg, sk.intervalreg):
        fit = fitter(RIGHT + "sex + age", lung)
        matches("Weibull hazard ratio", sk.contrast(fit, {"sex": 2}, {"sex": 1}))
    for fit in (
        sk.survreg(RIGHT + "sex + age + strata(sex)", lung),
        sk.intervalreg(RIGHT + "sex + age + ancillary(sex)", lung, metric="aft"),
    ):
        for kind, times in {"hr": [100, 500], "survival": [100, 500], "rmst": 500}.items():
            matches(f"two shapes, {kind}", sk.contrast(fit, WOMAN, MAN, kind, times))
        matches("two shapes, median", sk.contrast(fit, WOMAN, MAN, "median"))
        refuses("times=", fit, WOMAN, MAN)
        refuses("no one time ratio", fit, WOMAN, MAN, "time_ratio")
        refuses("depends on age,", fit, {"sex": 2}, {"sex": 1}, times=100)
        refuses("depends on sex,", fit, {"age": 70}, {"age": 60})
        assert len(sk.contrast(fit, {"age": 70}, {"age": 60}, "time_ratio").table) == 1


def test_a_time_ratio_is_the_same_in_either_metric(lung):
    aft, ph = (sk.intervalreg(RIGHT + "sex + age", lung, metric=m) for m in ("aft", "ph"))
    found = [sk.contrast(fit, {"sex": 2}, {"sex": 1}, "time_ratio").table for fit in (aft, ph)]
    assert_allclose(*found, rtol=1e-6)
    for fit in (
        sk.coxph(RIGHT + "sex", lung),
        sk.survreg(RIGHT + "sex", lung, dist="gaussian"),
        sk.intervalreg(RIGHT + "sex", lung, dist="gompertz"),
    ):
        refuses("no time ratio", fit, {"sex": 2}, {"sex": 1}, "time_ratio")


@pytest.mark.parametrize("fitter", [sk.coxph, sk.survreg, sk.intervalreg])
@pytest.mark.parametrize(
    "terms", ["sex * x", "sex + I(sex * x)", "I(sex * (x > 0))", "offset(sex * x / 9)"]
)
def test_a_covariate_that_matters_in_only_a_few_rows_does_not_cancel(fitter, terms, lung):
    data = lung.assign(x=1.0 * lung.index.isin([100, 101, 110, 113, 121, 130]))
    fit = fitter(RIGHT + f"age + {terms}", data)
    refuses("depends on x, which", fit, {"sex": 2}, {"sex": 1})


def test_a_rare_level_is_found_among_many_rows_and_settings(lung):
    data = pd.concat([lung] * 20, ignore_index=True)
    data["x"] = 1.0 * data.index.isin(range(1001, 1009))
    fit = sk.coxph(RIGHT + "age * x", data)
    refuses("depends on x", fit, {"age": np.linspace(40, 80, 2000)}, {"age": 60})


@pytest.mark.parametrize(
    "terms", ["I(age + wt.loss)", "ridge(age, wt.loss, theta=1)", "age + sex * wt.loss"]
)
def test_a_covariate_may_share_a_term_and_still_cancel(terms, lung):
    fit = sk.coxph(RIGHT + terms, lung)
    found = sk.contrast(fit, {"age": 70}, {"age": 60}).table
    assert_allclose(found.estimate, np.exp(10 * fit.coef.iloc[0]))


def test_what_cancels_in_an_ancillary_equation_depends_on_the_family(lung):
    formula = RIGHT + "sex + age + ancillary(sex + age)"
    bands = sk.intervalreg(formula, lung, dist=sk.Piecewise([300]))
    found = sk.contrast(bands, {"sex": 2}, {"sex": 1}, times=[100, 400]).table
    assert_allclose(found.estimate, np.exp(bands.coef[["sex", "(300,Inf]:sex"]].cumsum()))
    refuses("age", sk.intervalreg(formula, lung), {"sex": 2}, {"sex": 1}, times=100)


def test_strata(lung):
    fit = sk.coxph(RIGHT + "age + strata(sex)", lung)
    refuses("different strata", fit, {"sex": 2}, {"sex": 1})
    refuses("depends on sex", fit, {"age": 70}, {"age": 60}, "survival", 100)
    refuses("depends on sex", sk.update(fit, ". ~ . + age:strata(sex)"), {"age": 70}, {"age": 60})
    with pytest.warns(sk.SurvkitWarning, match="past the last follow-up"):
        table = sk.contrast(fit, WOMAN, MAN, "survival", [365, 1000]).table  # only men reach 1000
    assert table[RESULTS].notna().sum(axis=1).tolist() == [5, 0]
    assert sk.contrast(fit, WOMAN, MAN, "survival", 1000, extend=True).table.notna().all(axis=None)
    banded = sk.coxph(RIGHT + "age + strata(age > 60)", lung)
    assert sk.contrast(banded, {"age": 75}, {"age": 65}).table.std_error[0] > 0
    refuses("different strata", banded, {"age": 75}, {"age": 55})


def test_times_are_needed_only_where_the_ratio_changes(veteran):
    fit = sk.coxph(RIGHT + "trt + karno + tt(karno)", veteran, tt="x * log(t)")
    refuses("times=", fit, {"karno": 80}, {"karno": 60})
    refuses("not finite", fit, {"karno": 80}, {"karno": 60}, times=0)
    for times in (None, [10, 100]):
        found = sk.contrast(fit, {"trt": 2}, {"trt": 1}, times=times).table
        assert_allclose(found.estimate, np.exp(fit.coef["trt"]))
    with pytest.warns(sk.SurvkitWarning, match="extrapolation"):
        sk.contrast(fit, {"karno": 80}, {"karno": 60}, times=5000)
    fit = sk.coxph(RIGHT + "tt(celltype)", veteran, tt="(x == 'large') * log(t)")
    found = sk.contrast(fit, {"celltype": "large"}, {"celltype": "adeno"}, times=50).table
    assert_allclose(found.estimate, 50 ** fit.coef.iloc[0])


@pytest.mark.parametrize("fitter", [sk.coxph, sk.survreg])
def test_aliased_coefficients(fitter, lung):
    data = lung.assign(months=12 * lung.age)
    with pytest.warns(sk.SurvkitWarning, match="aliased"):
        fit = fitter(RIGHT + "age + months + sex", data)
    plain = fitter(RIGHT + "age + sex", data)
    refuses("says nothing", fit, {"age": 70}, {"age": 60})
    together = sk.contrast(fit, {"age": 70, "months": 840}, {"age": 60, "months": 720})
    assert_allclose(together.table, sk.contrast(plain, {"age": 70}, {"age": 60}).table, rtol=1e-6)
    by_sex = [sk.contrast(each, {"sex": 2}, {"sex": 1}).table for each in (fit, plain)]
    assert_allclose(*by_sex, rtol=1e-6)


def test_a_covariate_that_the_strata_absorb_has_no_contrast(lung):
    with pytest.warns(sk.SurvkitWarning, match="aliased"):
        fit = sk.coxph(RIGHT + "female + age + strata(sex)", lung.assign(female=lung.sex - 1))
    refuses("says nothing", fit, {"female": 1}, {"female": 0})
    refuses("says nothing", fit, MAN | {"female": 1}, MAN | {"female": 0}, "survival", 100)


@pytest.mark.parametrize("fitter", [sk.coxph, sk.survreg])
def test_infinite_coefficients(fitter, lung):
    data = lung.assign(safe=1 * ((lung.status == 1) & (lung.index % 3 == 0)))
    with pytest.warns(sk.SurvkitWarning, match="infinite"):
        fit = fitter(RIGHT + "safe + sex", data)
    for options in ({}, {"type": "survival", "times": 365}):
        result = sk.contrast(fit, {"safe": [1, 0], "sex": 2}, {"safe": 0, "sex": 1}, **options)
        assert result.table.std_error.isna().tolist() == [True, False]
        assert "infinite" in str(result)
    assert sk.contrast(fit, {"sex": 2}, {"sex": 1}).table.std_error[0] > 0


def test_the_table_and_its_description(lung):
    fit = sk.coxph(RIGHT + "sex + age", lung)
    result = sk.contrast(fit, {"age": np.array([50, 60])}, {"age": [60]}, level=0.9)
    table = sk.tidy(result)
    assert list(table) == ["age", *RESULTS]
    assert table.iloc[1].tolist()[:5] == [60, 1, 0, 1, 1]
    assert_allclose(np.log(table.conf_high / table.estimate), 1.644854 * table.std_error, rtol=1e-6)
    assert (result.title, result.is_ratio, result.varying) == ("Hazard ratio", True, ("age",))
    assert result.facts["Reference"] == "age = 60"
    assert "lower 90%" in str(result)
    assert "<table" in result._repr_html_()
    moving = sk.contrast(fit, {"age": [50, 70]}, {"age": [40, 60]})
    assert moving.varying == ("age", "age_reference")
    assert_allclose(moving.table.estimate, np.exp(10 * fit.coef["age"]))
    gap = sk.contrast(fit, MAN | {"age": [70, 60]}, MAN, "rmst", [300, 100]).table
    assert gap[["age", "time"]].to_numpy().tolist() == [[70, 300], [70, 100], [60, 300], [60, 100]]
    assert (gap.loc[2:, ["estimate", "std_error"]] == 0).all(axis=None)


def test_each_model_names_its_ratio(lung, pbc, cosmesis):
    odds = sk.intervalcox('Surv(ltime, rtime, type="interval") ~ treat', cosmesis, model="po")
    arms = {"treat": "Radio+Chemo"}, {"treat": "Radio"}
    assert sk.contrast(odds, *arms).title == "Odds ratio"
    refuses("omit times", odds, *arms, times=10)
    matched = sk.clogit("I(status == 2) ~ sex + strata(inst)", lung)
    assert sk.contrast(matched, {"sex": 2}, {"sex": 1}).title == "Odds ratio"
    refuses("no times", matched, {"sex": 2}, {"sex": 1}, "survival", 100)
    fit = sk.crr("Surv(time, status, censored=0) ~ age", pbc, cause=2)
    assert sk.contrast(fit, {"age": 60}, {"age": 50}).title == "Subdistribution hazard ratio"
    refuses("only the cause", fit, {"age": 60}, {"age": 50}, cause=1)
    refuses("only the cumulative incidence", fit, {"age": 60}, {"age": 50}, "survival", 100)


def test_medians_of_step_curves(lung):
    result = sk.contrast(sk.coxph(RIGHT + "sex + age", lung), WOMAN, MAN, "median")
    assert result.table[RESULTS[1:]].isna().all(axis=None)
    assert "step curve" in str(result)
    with pytest.warns(sk.SurvkitWarning, match="one half"):
        result = sk.contrast(result.fit, MAN | {"age": -200}, MAN, "median")
    assert np.isnan(result.table.estimate[0])


class RateFit(sk.Fit):
    def log_survival(self, rows, times):
        return -np.exp(rows.matrix() @ self.effects) * times


class NamedRateFit(RateFit):
    ratio_name = "rate ratio"


def test_plug_in_fitters(lung):
    own = sk.intervalreg(RIGHT + "sex + age", lung, dist="exponential")
    fields = ("frame", "fitter", "names", "estimate", "covariance", "loglik")
    named, bare = (kind(**{k: getattr(own, k) for k in fields}) for kind in (NamedRateFit, RateFit))
    expected = sk.contrast(own, WOMAN, MAN).table
    found = sk.contrast(named, {"sex": 2}, {"sex": 1})
    assert found.title == "Rate ratio"
    assert_allclose(found.table, expected)
    refuses("times=", bare, WOMAN, MAN)
    found = sk.contrast(bare, {"sex": 2}, {"sex": 1}, times=100)
    assert_allclose(found.table.estimate, expected.estimate, rtol=1e-7)
    assert "no confidence interval" in str(found)
    for kind, times in {"survival": 100, "rmst": 100, "median": None}.items():
        ours, theirs = (sk.contrast(f, WOMAN, MAN, kind, times).table for f in (bare, own))
        assert_allclose(ours.estimate, theirs.estimate, rtol=1e-7)


@pytest.mark.parametrize(
    ("words", "a", "b", "options"),
    [
        ("Did you mean 'age'", {"agee": 1}, {"agee": 2}, {}),
        ("no covariate", {"inst": 1}, {"inst": 2}, {}),
        ("Only one of the two settings names age", WOMAN, {"sex": 1}, {}),
        ("same length", {"age": [1, 2]}, {"age": [1, 2, 3]}, {}),
        ("none missing", {"age": [1, None]}, {"age": 1}, {}),
        ("one value or a list", {"age": []}, {"age": 1}, {}),
        ("values by variable", {}, {}, {}),
        ("needs times=", WOMAN, MAN, {"type": "rmst"}),
        ("does not go with", WOMAN, MAN, {"type": "median", "times": 1}),
        ("no competing risks", WOMAN, MAN, {"type": "cif", "times": 1}),
        ("competing risks", WOMAN, MAN, {"cause": 1}),
        ("not one of", WOMAN, MAN, {"type": "HR"}),
        ("between 0 and 1", WOMAN, MAN, {"level": 95}),
    ],
)
def test_bad_calls(words, a, b, options, lung):
    refuses(words, sk.coxph(RIGHT + "sex + age + cluster(inst)", lung), a, b, **options)


def test_a_value_at_which_a_term_is_missing(lung):
    fit = sk.coxph(RIGHT + "cut(age, c(30, 60, 90))", lung)
    refuses("no value at age = 95", fit, {"age": [70, 95]}, {"age": 50})
