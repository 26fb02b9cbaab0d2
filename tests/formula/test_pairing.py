"""Rows from `env` meet their own subjects, or the call is refused."""

import numpy as np
import pandas as pd
import pytest

import survkit as sk

PLAIN = "Surv(time, status) ~ age + sex"


@pytest.fixture
def env(lung):
    mixed = lung.sample(frac=1, random_state=1)
    women = lung[lung.sex == 2].reset_index(drop=True)
    return {
        "lung": lung,
        "mixed": mixed,
        "reset": mixed.reset_index(drop=True),
        "women": women[women.age > 50],
        "old": lung.age > 55,
        "few": mixed[mixed.age > 55],
        "arrays": {"age": mixed.age.to_numpy()},
        "Y": sk.Surv(lung.time, lung.status),
        "years": sk.Surv(lung.time / 365, lung.status == 2),
        "Ymixed": sk.Surv(mixed.time, mixed.status),
    }


def assert_same(one, other):
    np.testing.assert_allclose(np.asarray(one), np.asarray(other), rtol=1e-9)


@pytest.mark.parametrize(
    ("formula", "data"),
    [
        ("Y[old] ~ mixed$age[old] + lung$sex[old]", None),
        ("Y[old] ~ mixed[old, c('age', 'sex')]", None),
        ("Y[old] ~ few$age + few$sex", None),
        ("Y[old] ~ age + sex", "few"),
        ("Y[which(old)] ~ age[which(old)] + sex[which(old)]", "mixed"),
        ("Y[age > 55] ~ age[age > 55] + sex[age > 55]", "mixed"),
    ],
)
def test_selected_rows_keep_their_labels(formula, data, lung, env):
    fit = sk.coxph(formula, env.get(data), env=env)
    assert_same(fit.coef, sk.coxph(PLAIN, lung[env["old"]]).coef)


def test_rows_can_be_shuffled_on_purpose(lung, env):
    order = np.random.default_rng(1).permutation(len(lung))
    other = lung.assign(age=lung.age.to_numpy()[order])
    for term in ("lung$age[order]", "other$age"):
        fit = sk.coxph(f"Y ~ {term} + sex", lung, env=env | {"order": order + 1, "other": other})
        assert_same(fit.coef, sk.coxph(PLAIN, other).coef)


def test_a_capped_time_still_matches_some_of_the_rows(lung, env):
    Y = sk.Surv(lung.time.clip(upper=365), (lung.status == 2) & (lung.time <= 365))
    plain = "Surv(pmin(time, 365), status == 2 & time <= 365) ~ age"
    assert_same(
        sk.coxph("Y ~ age", env["few"], env={"Y": Y}).coef, sk.coxph(plain, env["few"]).coef
    )


@pytest.mark.parametrize(
    ("formula", "data", "message"),
    [
        ("years ~ age", "reset", "time is in another order in years than in the data"),
        ("Y ~ reset$age", None, "in another order in reset than in Y"),
        ("Surv(time, status) ~ mixed$age", "reset", "in another order in mixed"),
        ("Y ~ age", "women", "may have been reset"),
        ("years ~ age", "women", "may have been reset"),
        ("Ymixed ~ age", "arrays", "the data have none"),
    ],
)
def test_an_index_that_labels_other_subjects_is_refused(formula, data, message, env):
    with pytest.raises(sk.SurvkitError, match=message):
        sk.coxph(formula, env.get(data), env=env)


def test_a_new_response_is_aligned_with_the_new_covariates(lung, env):
    mixed = env["mixed"]
    new = {"years": sk.Surv(mixed.time / 365, mixed.status == 2), **lung[["age", "sex"]]}
    found = sk.predict(sk.coxph("years ~ age + sex", lung, env=env), new, type="expected")
    assert_same(found, sk.predict(sk.coxph(PLAIN, lung), lung, type="expected"))


def test_the_columns_of_a_new_matrix_or_table_are_found(lung, env):
    X, expected = lung[["age", "sex"]].to_numpy(), sk.predict(sk.coxph(PLAIN, lung), lung[5:9])
    fit = sk.coxph("Y ~ X[, 1] + X[, 2]", env=env | {"X": X})
    assert_same(sk.predict(fit, {"X": X[5:9]}), expected)
    fit = sk.coxph("Y ~ lung$age + lung$sex", env=env)
    assert_same(sk.predict(fit, {"lung": lung[5:9]}), expected)


@pytest.mark.parametrize("term", ["I(1:228)", "c(a, b)", "c(age[1:100], age[101:228])"])
def test_fitted_values_are_not_reused_for_as_many_new_rows(term, lung, env):
    env |= {"a": lung.age.to_numpy()[:100], "b": lung.age.to_numpy()[100:]}
    fit = sk.coxph(f"Y ~ {term}", lung, env=env)
    with pytest.raises(sk.SurvkitError, match="new data"):
        sk.predict(fit, env["mixed"])


def test_imported_functions_do_not_hide_those_of_r(lung):
    formula = "Surv(time, status) ~ I(age / var(age)) + poly(ph.karno, 2) + cut(log(age, 2), 2)"
    workspace = {"__name__": "__main__", "var": np.var, "poly": np.poly, "log": np.log}
    found = sk.coxph(formula, lung, env=workspace | {"cut": pd.cut})
    assert_same(found.coef, sk.coxph(formula, lung).coef)
    doubled = sk.coxph("Surv(time, status) ~ I(2 * age)", lung).coef
    for env in (workspace | {"log": lambda x: 2 * x}, {"log": np.vectorize(lambda x: 2 * x)}):
        assert_same(sk.coxph("Surv(time, status) ~ log(age)", lung, env=env).coef, doubled)


def test_diagnose_offers_just_the_columns_that_the_model_lacks(lung, env):
    data = lung[["time", "status", "sex", "wt.loss", "inst"]].assign(w=1 + lung.sex)
    fit = sk.coxph("Y ~ d$sex + d$wt.loss + cluster(d$inst)", env=env | {"d": data}, weights="d$w")
    checks = sk.diagnose(sk.step(fit), data).checks
    assert [each.term for each in checks if each.name == "not in the model"] == ["wt.loss"]


@pytest.mark.parametrize("fitter", [sk.coxph, sk.survreg])
def test_an_aliased_column_does_not_bar_the_gaps_of_a_spline(fitter, lung):
    formula = "Surv(time, status) ~ pspline(age, nterm=60) + sex"
    with pytest.warns(sk.SurvkitWarning, match="aliased"):
        fit = fitter(formula + " + twice", lung.assign(twice=2 * lung.sex))
    new = pd.DataFrame({"age": [40.5, 46, 60.3], "sex": 1, "twice": 2})
    np.testing.assert_allclose(sk.predict(fit, new), sk.predict(fitter(formula, lung), new), 1e-5)
    with pytest.raises(sk.SurvkitError, match="such values of sex, twice"):
        sk.predict(fit, new.assign(twice=4))


@pytest.mark.parametrize("rows", ["reset", "women"])
def test_a_constant_start_does_not_vouch_for_the_rows(rows, lung, env):
    Y = sk.Surv(lung.assign(start=0).start, lung.time, lung.status)
    with pytest.raises(sk.SurvkitError, match="may have been reset"):
        sk.coxph("Y ~ age", env[rows].assign(start=0), env={"Y": Y})


@pytest.mark.parametrize("new", [sk.Surv([5, 9], [1, 1]), sk.Surv([5, 9], [1, 2], type="left")])
def test_a_new_response_is_not_read_in_another_coding(new, lung, env):
    with pytest.raises(sk.SurvkitError, match="the type and the coding"):
        sk.predict(sk.coxph("Y ~ age", lung, env=env), {"Y": new, "age": 60}, type="expected")
