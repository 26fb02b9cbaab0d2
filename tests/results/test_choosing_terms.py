"""drop1, add1 and step, against R and against fits of the formulas written out."""

import pickle

import numpy as np
import pytest
from fitters import COMPETING, LATE, RIGHT, close, fitters, same_fit, simulate
from support import answers, assert_matches_r

import survkit as sk

Y = "Surv(time, status) ~ "
FIVE = Y + "age + sex + ph.ecog + meal.cal + wt.loss"
DATA = simulate(2).assign(noise=np.random.default_rng(11).normal(size=120))


def test_tables_match_r(lung, veteran):
    spline = "ns(wt.loss, knots = 5, Boundary.knots = c(-20, 60))"
    fit = sk.coxph(Y + f"age * sex + ph.ecog + meal.cal + {spline}", lung)
    assert_matches_r("terms", "drop1 cox", sk.drop1(fit, test="Chisq"), rtol=1e-5)
    fit = sk.survreg(Y + "karno + celltype * trt + age", veteran, "lognormal")
    assert_matches_r("terms", "drop1 survreg", sk.drop1(fit, test="LRT", k=3), rtol=1e-5)
    fit = sk.survreg(Y + "celltype + factor(prior) + karno - 1", veteran)
    assert_matches_r("terms", "drop1 recoded", sk.drop1(fit), rtol=1e-5)
    fit = sk.coxph(Y + "karno + age + strata(trt)", veteran)
    table = sk.add1(fit, "~ . + celltype * prior + karno:age", veteran)
    assert list(table.index) == ["<none>", "celltype", "prior", "karno:age"]
    assert_matches_r("terms", "add1 cox", table, rtol=1e-5)


def test_searches_match_r(lung, veteran):
    five, pairs = sk.coxph(FIVE, lung), "~ (trt + prior + celltype + karno)^2"
    searches = {
        "backward": sk.step(five),
        "lower": sk.step(five, {"lower": "~ meal.cal", "upper": "~ .^2"}, k=3),
        "both": sk.step(sk.coxph(Y + "age", veteran), pairs + " + age", veteran),
        "forward": sk.step(sk.survreg(Y + "1", veteran), pairs, veteran, "forward"),
    }
    for name, chosen in searches.items():
        coef = chosen.coef.iloc[chosen.main]
        assert list(coef.index) == answers("terms")[f"step {name}"]["names"]
        assert_matches_r("terms", f"step {name}", chosen.steps["aic"], coef, rtol=1e-5)


@fitters("standard errors")
def test_every_fitter_drops_and_adds_as_its_formula_would(case):
    fit = case(DATA)
    smaller, larger = sk.update(fit, "~ . - g"), sk.update(fit, "~ . + noise", DATA)
    table = sk.drop1(fit, test="wald")
    assert not table.index.str.match(r"strata|offset|frailty|ancillary").any()
    wald = sk.wald_test(fit, "g")
    close(table.loc["g"], [wald.df, smaller.aic, wald.statistic, wald.p_value])
    close(sk.add1(fit, "~ noise", DATA, test="none").loc["noise", "aic"], larger.aic)
    chosen = sk.step(fit, {"lower": "~ x", "upper": "~ . + noise"}, DATA, k=1e4)
    assert [term.label for term in chosen.design.terms if "strata" not in term.label] == ["x"]
    same_fit(chosen, sk.update(chosen))
    assert isinstance(fit, type(chosen))  # a penalised term may have gone


@pytest.mark.parametrize("subset", [None, "age > 50", "older", np.arange(228) % 5 > 0])
def test_the_chosen_fit_is_ordinary_and_keeps_its_rows(lung, subset):
    lung["older"] = lung.age > 50
    formula = Y + "sex + ph.ecog + pspline(meal.cal) + cut(age, c(45, 60, 80)) - inst"
    fit = sk.coxph(formula, lung, subset=subset)
    chosen = sk.step(fit, {"lower": "~ sex"}, k=50)
    assert chosen.formula == Y + "sex" and not hasattr(fit, "steps")
    direct = sk.coxph(Y + "sex", lung.iloc[fit.frame.used])
    for again in (chosen, sk.update(chosen), sk.update(chosen, data=lung), sk.step(chosen, k=0)):
        same_fit(again, direct)
    close(sk.predict(chosen, {"sex": [1, 2]}), sk.predict(direct, {"sex": [1, 2]}))
    close(*(sk.bootstrap(each, n=5, seed=1).replicates for each in (chosen, direct)))
    assert pickle.loads(pickle.dumps(chosen)).steps.equals(chosen.steps)
    assert not hasattr(sk.update(chosen), "steps")


def test_other_data_lose_only_their_own_incomplete_rows(lung):
    chosen = sk.step(sk.coxph(Y + "sex + meal.cal", lung))
    other = lung[::-1].reset_index(drop=True)
    same_fit(sk.update(chosen, data=other), chosen)
    assert (chosen.n, sk.update(chosen, subset=None).n) == (181, 228)


def test_a_search_can_be_bootstrapped():
    fit = sk.coxph(LATE + " + z + strata(half) + cluster(site)", DATA)
    chosen = sk.bootstrap(fit, lambda f: sk.step(f, "~ . + x:z + I(x^2)").df, n=4, seed=1)
    assert np.isfinite(chosen.replicates).all(axis=None)


def test_robust_fits():
    fit = sk.coxph(LATE, DATA, weights="s", cluster="site")
    close(sk.drop1(fit).loc["g", "chisq"], sk.wald_test(fit, "g").statistic)
    columns = ["df", "chisq", "p_value", "design_effect"]
    expected = sk.anova(fit).loc["g", columns]
    close(sk.drop1(fit, test="lr").loc["g", columns], expected)
    close(sk.add1(sk.update(fit, "~ x"), fit, test="lr").loc["g", columns], expected)


def test_fits_with_no_likelihood_ratio():
    for fit in sk.crr(COMPETING, DATA, cause=1), sk.coxph(LATE + " + frailty(site)", DATA):
        close(sk.drop1(fit).loc["x", "p_value"], sk.wald_test(fit, "x").p_value)
        with pytest.raises(sk.SurvkitError, match='needs test="wald"'):
            sk.drop1(fit, test="Chisq")


def test_one_cause_stays_one_cause():
    fit = sk.coxph(COMPETING, DATA, robust=False).for_cause(2)
    direct = sk.coxph("Surv(time, cause == 2) ~ x + g", DATA)
    close(*(sk.add1(each, "~ noise", DATA) for each in (fit, direct)))


def test_a_wald_test_follows_the_recoding(veteran):
    formula = Y + "celltype + factor(prior)"
    with_one, without = (sk.survreg(formula + end, veteran) for end in ("", " - 1"))
    close(sk.drop1(without, test="wald"), sk.drop1(with_one, test="wald"))


def test_each_tt_term_keeps_its_function():
    fit = sk.coxph(Y + "x + tt(noise) + tt(z)", DATA, tt=["x * t", "x * log(t)"])
    direct = sk.coxph(Y + "x + tt(z)", DATA, tt="x * log(t)")
    close(sk.drop1(fit).loc["tt(noise)", "aic"], direct.aic)
    same_fit(sk.update(sk.step(fit, {"lower": "~ x + tt(z)"}, k=50)), direct)
    close(sk.anova(fit).loc["tt(noise)", "df"], 1)


def test_strata_outlive_their_interaction():
    fit = sk.coxph(Y + "x + noise:strata(half)", DATA)
    assert sk.step(fit, {"lower": "x"}, k=50).formula == Y + "x + strata(half)"


def test_a_dot_crosses_only_what_can_interact():
    fit = sk.coxph(Y + "x + noise + strata(half) + offset(z) + cluster(site)", DATA)
    added = ["x:noise", "x:strata(half)", "noise:strata(half)"]
    assert list(sk.add1(fit, "~ .^2").index[1:]) == added
    assert len(sk.add1(sk.coxph(Y + "x", DATA), "~ .^2")) == 1


def test_an_aliased_term_goes_first():
    with pytest.warns(sk.SurvkitWarning, match="aliased"):
        fit = sk.coxph(Y + "x + noise + I(2 * x)", DATA)
    for test in ("lr", "wald"):
        row = sk.drop1(fit, ["x"], test).loc["x"]
        assert row["df"] == 0 and np.isnan(row["p_value"])
    assert sk.step(fit).steps["step"][1] == "- I(2 * x)"


def test_env_steps_and_trace(capsys):
    fit, env = sk.coxph(Y + "1", DATA), {"double": lambda x: 2 * x}
    chosen = sk.step(fit, "~ double(x) + g", DATA, env=env, steps=1, trace=1)
    assert chosen.steps["step"].tolist() == ["", "+ double(x)"]
    assert "+ g" in capsys.readouterr().out
    same_fit(sk.update(chosen), sk.coxph(Y + "I(2 * x)", DATA))


def test_refusals(lung):
    fit = sk.coxph(RIGHT, DATA)
    calls = {
        "missing in meal.cal.*complete rows": lambda: sk.step(
            sk.coxph(Y + "sex", lung), "~ age + meal.cal", lung
        ),
        "pass data=": lambda: sk.step(fit, "~ noise"),
        "Did you mean 'noise'": lambda: sk.step(fit, "~ noize", DATA),
        "not DataFrame": lambda: sk.step(fit, DATA),
        "differs from the one": lambda: sk.step(fit, "~ z", DATA[::-1].set_axis(DATA.index)),
        "only covariates": lambda: sk.step(fit, "~ x:strata(half)", DATA),
        "which the model lacks": lambda: sk.step(fit, {"lower": "~ z"}, DATA),
        "not one of lower, upper": lambda: sk.step(fit, {"top": "~ z"}),
        "not one of both": lambda: sk.step(fit, direction="up"),
        "k=-1": lambda: sk.drop1(fit, k=-1),
        "not one of lr": lambda: sk.drop1(fit, test="F"),
    }
    for words, call in calls.items():
        with pytest.raises(sk.SurvkitError, match=words):
            call()
