"""Poisson regression against R's glm, and against the survival model with the same likelihood."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import assert_matches_r

import survkit as sk

matches = partial(assert_matches_r, "poisson")
RATES = "d ~ smoke + age + offset(log(py))"
RECURRENCES = "event ~ rx + number + offset(log(stop - start))"
MODELS = {
    "grouped": (RATES, {}),
    "frequencies": (RATES, {"weights": "w"}),
    "no intercept": ("d ~ 0 + smoke + w + offset(log(py / 300))", {}),
    "no offset": ("d ~ smoke * w", {}),
    "missing values": ("status == 2 ~ ns(age, 2) + wt.loss + factor(sex) + offset(log(time))", {}),
}


@pytest.mark.parametrize("name", MODELS)
def test_estimates_residuals_and_predictions(name, doctors, lung):
    formula, options = MODELS[name]
    fit = sk.poisson(formula, lung if "status" in formula else doctors, **options)
    matches(f"{name} estimates", fit.coef, fit.se)
    matches(f"{name} fit", fit.loglik, fit.aic, fit.deviance, fit.deviance_null)
    for kind in ("deviance", "pearson", "working", "response"):
        matches(f"{name} {kind}", sk.residuals(fit, kind))
    for kind in ("link", "response"):
        found = sk.predict(fit, type=kind, se_fit=True)
        matches(f"{name} predicted {kind}", found.fit, found.se_fit)


def test_the_other_verbs(doctors):
    fit = sk.poisson(RATES, doctors)
    matches("statistics", fit.bic, fit.df_residual, fit.dispersion)
    terms = sk.predict(fit, type="terms", se_fit=True)
    matches("terms", terms.fit, terms.se_fit)
    matches("anova", sk.anova(fit).chisq[1:])
    matches("drop1", sk.drop1(fit)[["aic", "chisq"]][1:])
    rates = sk.predict(fit, doctors[["smoke", "age"]], "rate", per=1000, se_fit=True)
    matches("rate", rates.fit, rates.se_fit)
    assert_allclose(sk.predict(fit, type="rate", per=1000), rates.fit)
    matches("profile", sk.confint(fit, method="profile"))


def test_robust_variances():
    data = sk.load_dataset("bladder2")
    for option in ("cluster", "id"):
        fit = sk.poisson(RECURRENCES, data, **{option: "id"})
        matches("clusters", fit.coef, fit.se)
    matches("dfbeta", sk.residuals(fit, "dfbeta"))
    fit = sk.poisson(RECURRENCES, data, weights="1 + size / 7")
    matches("sampling weights", fit.coef, fit.se)


@pytest.mark.parametrize("options", [{"id": "subject"}, {"cluster": "inst"}], ids=str)
def test_split_follow_up_gives_the_piecewise_exponential_model(lung, options):
    data, cuts = lung.assign(subject=lung.index, status=lung.status - 1), [150, 400]
    pieces = sk.survsplit("Surv(time, status) ~ .", data, cut=cuts, episode="band")
    formula = "status ~ age + sex + factor(band) + offset(log(time - tstart))"
    fit = sk.poisson(formula, pieces, **options)
    twin = sk.intervalreg("Surv(time, status) ~ age + sex", data, sk.Piecewise(cuts), **options)
    assert fit.robust == twin.robust == ("cluster" in options)
    assert_allclose(sk.confint(fit, parm=["age", "sex"]), sk.confint(twin, parm=["age", "sex"]))
    with pytest.raises(sk.SurvkitError, match="different kinds"):
        sk.compare(fit, twin)


def test_a_table_of_totals_gives_the_estimates_of_its_rows(lung):
    rows = lung.assign(event=lung.status == 2, pyears=lung.time / 365.25, old=lung.age > 65)
    table = rows.groupby(["sex", "old"], as_index=False)[["event", "pyears"]].sum()
    table = table.rename(columns={"old": "age > 65"})
    grouped = sk.poisson("event ~ sex + `age > 65` + offset(log(pyears))", table)
    whole = sk.poisson("event ~ sex + old + offset(log(pyears))", rows)
    assert_allclose([grouped.coef, grouped.se], [whole.coef, whole.se], rtol=1e-6)
    assert_allclose(sk.anova(grouped).chisq, sk.anova(whole).chisq)
    assert grouped.n_events == whole.n_events == 165
    for kind in ("deviance", "pearson", "working", "response"):
        collapsed = sk.residuals(whole, kind, collapse=(2 * rows.sex + rows.old))
        assert_allclose(collapsed, sk.residuals(grouped, kind), rtol=1e-6)
    events = [sk.table(fit).data.events for fit in (grouped, whole)]
    assert np.array_equal(*events)


def test_the_table_of_pyears_is_ready_to_fit(lung):
    cells = sk.pyears("Surv(time, status) ~ sex + tcut(0 * age, c(0, 150, 400, 2000))", lung).table
    terms = " + ".join(f"`{name}`" for name in cells.columns[:2])
    fit = sk.poisson(f"event ~ {terms} + offset(log(pyears))", cells)
    twin = sk.intervalreg("Surv(time, status) ~ sex", lung, sk.Piecewise([150, 400]))
    assert_allclose(sk.confint(fit).iloc[1], sk.confint(twin).loc["sex"], rtol=1e-6)
