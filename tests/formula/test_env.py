"""Variables, tables and responses from `env`, and R's subscripts."""

import pickle

import numpy as np
import pandas as pd
import pytest
from support import answers, assert_matches_r

import survkit as sk

PLAIN = "Surv(time, status) ~ age + sex"


@pytest.fixture
def env(lung):
    X = lung[["age", "sex"]]
    return {
        "lung": lung,
        "Y": sk.Surv(lung.time, lung.status),
        "months": sk.Surv(lung.time / 30, lung.status == 2),
        "X": X,
        "U": X.to_numpy(),
        "men": lung.sex == 1,
        "score": [0, 1, 3, 9],
        "np": np,
        "quantile": sk.quantile,
    }


def assert_same(one, other):
    np.testing.assert_allclose(np.asarray(one), np.asarray(other), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("formula", [name for name in answers("r_calls") if "~" in name])
def test_coefficients_and_their_names_are_those_of_r(formula, lung, env):
    fit = sk.coxph(formula, lung, env=env)
    assert_matches_r("r_calls", formula, fit.coef, [fit.n])
    names = answers("r_calls")[formula]["names"]
    assert list(fit.names) == names or len(set(names)) < len(names)  # R repeats ridge(X)
    assert_same(sk.update(pickle.loads(pickle.dumps(fit)), ties="efron").coef, fit.coef)


SAME_MODEL = ["Y ~ X", "months ~ U", "Surv(lung$time, lung$status) ~ lung$age + lung[, 5]"]


@pytest.mark.parametrize("formula", SAME_MODEL)
def test_a_fit_with_no_data_serves_like_any_other(formula, lung, env):
    fit, plain = sk.coxph(formula, env=env), sk.coxph(PLAIN, lung)
    new = {"U": env["U"][:5]} if "U" in formula else lung[:5]
    assert_same(sk.predict(fit, new), sk.predict(plain, lung[:5]))
    assert_same(sk.residuals(fit), sk.residuals(plain))
    # With no column in common, nothing shows that other data hold the same subjects.
    for data in [lung] if "U" in formula else [lung[lung.age > 55], lung.sort_values("age")]:
        larger = [sk.update(each, ". ~ . + wt.loss", data) for each in (fit, plain)]
        assert_same(larger[0].coef, larger[1].coef)
    resampled = [
        sk.tidy(sk.bootstrap(each, lambda f: sk.update(f, ties="breslow").coef, n=20, seed=1))
        for each in (fit, plain)
    ]
    assert_same(resampled[0].std_error, resampled[1].std_error)


def test_settings_and_options_use_the_columns_of_a_table(lung, env):
    formula = "Y ~ lung$age + strata(lung$sex) + cluster(lung$inst)"
    fit = sk.coxph(formula, env=env, weights="lung$ph.karno / 70", subset="lung$age > 45")
    formula = "Surv(time, status) ~ age + strata(sex) + cluster(inst)"
    plain = sk.coxph(formula, lung, weights="ph.karno / 70", subset="age > 45")
    ours, theirs = (sk.standardize(f, at={"age": [50, 70]}, times=200) for f in (fit, plain))
    assert_same(ours.table, theirs.table)
    assert_same(sk.residuals(fit, collapse=True), sk.residuals(plain, collapse=True))


@pytest.mark.parametrize(
    ("response", "arguments", "options"),
    [
        ('Surv(l, r, type="interval", entry=entry)', "l r", {"type": "interval", "entry": "entry"}),
        ("Surv(entry, stop, w > 1)", "entry stop dead", {}),
        ('Surv(stop, w > 1, type="left")', "stop dead", {"type": "left"}),
        ("Surv(stop, w, censored=2)", "stop w", {"censored": 2}),
    ],
)
def test_every_kind_of_surv_object_is_read_as_in_a_formula(response, arguments, options, visits):
    data = visits.assign(stop=visits.entry + 1 + visits.site, dead=visits.w > 1)
    options = {k: data[v] if k == "entry" else v for k, v in options.items()}
    Y = sk.Surv(*(data[name] for name in arguments.split()), **options)
    accepts = sk.Accepts("any", ("counting", "left", "interval", "competing"))
    part = data.assign(Y=Y).sample(frac=0.5, random_state=1)
    expected = sk.model_frame(f"{response} ~ x", part, accepts).response
    for rows, env in [(part[["x"]], {"Y": Y}), (part[["x", "Y"]].reset_index(drop=True), None)]:
        found = sk.model_frame("Y ~ x", rows, accepts, env=env).response
        assert (found.kind, found.causes) == (expected.kind, expected.causes)
        assert_same([found.left, found.right], [expected.left, expected.right])


def test_a_slice_of_censored_rows_keeps_its_coding(lung, env):
    censored = env["Y"][lung.status == 1]
    assert len(censored) == 63
    assert sk.tidy(sk.survfit("Y ~ 1", env={"Y": censored})).n_event.sum() == 0


def test_the_dot_leaves_out_the_columns_of_a_surv_object(lung, env):
    data = lung[["time", "status", "age"]]
    assert sk.coxph("Y ~ .", data, env=env).names == ("age",)
    assert sk.coxph("S ~ .", data.assign(S=env["Y"])).names == ("age",)
    fit = sk.coxph("Y ~ . + log(z)", data, env=env | {"z": lung.sex})
    assert sk.update(fit, ties="breslow").names == ("age", "log(z)")


def test_arrays_go_by_position_beside_a_sorted_series(lung):
    data = lung.sort_values("age")
    env = {"time": data.time.to_numpy(), "status": data.status.to_numpy(), "age": data.age}
    fit = sk.coxph(PLAIN, env=env | {"sex": data.sex.sort_index()})
    assert_same(fit.coef, sk.coxph(PLAIN, lung).coef)
    assert sk.residuals(fit).index.equals(data.index)


def test_a_column_of_the_data_and_its_namesake_stay_apart(lung, env):
    fit = sk.coxph("Y ~ age + lung$age", lung.assign(age=lung.sex), env=env)
    assert_same(fit.coef.to_numpy()[::-1], sk.coxph(PLAIN, lung).coef)
    with pytest.raises(sk.SurvkitError, match="no column 'lung\\$age'"):
        sk.predict(fit, lung)


def test_update_selects_rows_afresh_and_takes_new_variables(lung, env):
    fit = sk.coxph("Surv(time[sex == 1], status[sex == 1]) ~ age[sex == 1]", lung)
    assert sk.update(fit, data=lung[:150]).n == (lung.sex[:150] == 1).sum()
    fit = sk.coxph("Y ~ z", env=env | {"z": lung.age})
    assert_same(sk.update(fit, env={"z": lung.sex}).coef, sk.coxph("Y ~ sex", lung, env=env).coef)


def test_the_fit_keeps_only_what_it_uses(lung, env):
    secret = lung.assign(name="patient's name")
    fit = sk.coxph(
        "Y ~ d$age + tt(d$sex)", env=env | {"d": secret, "t": secret}, tt="x * np.log(t)"
    )
    assert b"patient" not in pickle.dumps(fit)
    assert len(pickle.dumps(sk.coxph("Y ~ X", env=env).predictor.schema)) < 5000


@pytest.mark.parametrize(
    ("formula", "rows", "message"),
    [
        ("Y ~ age", lambda d: d[d.sex == 1].reset_index(drop=True), "index may have been reset"),
        ("Y ~ age", lambda d: d.sort_values("age").reset_index(drop=True), "in another order"),
        ("Y ~ lung$age", lambda d: d[d.sex == 1], "length 228"),
        ("Y ~ age[men]", None, "length 138"),
        ("Y ~ score[0] * age", None, "count from 1"),
        ("Y ~ score[sex + 3]", None, "from 1 to 4"),
        ("Y ~ score[factor(sex)]", None, "is a factor"),
        ("Y ~ log(age)[228:1]", None, "rearranges the rows"),
        ("Y ~ lung.age", None, r"write lung\$age"),
        ("Y ~ a$age + b$sex", None, "cannot both be the data"),
        ("Y[, 1] ~ age", None, "takes a Surv apart"),
        ("Y ~ cbind(age, factor(sex))", None, "must be numbers"),
        ("Z ~ age", None, r"env=globals\(\)"),
    ],
)
def test_mistakes_are_named(formula, rows, message, lung, env):
    with pytest.raises(sk.SurvkitError, match=message):
        sk.coxph(formula, rows(lung) if rows else lung, env=env)


def test_update_does_not_pair_a_kept_response_with_other_subjects(lung, env):
    fit = sk.coxph("months ~ age", lung, env=env)
    for other in (lung[lung.sex == 2], lung.sort_values("wt.loss")):
        with pytest.raises(sk.SurvkitError, match="seem to have other rows"):
            sk.update(fit, data=other.reset_index(drop=True))


def test_a_new_value_is_ranked_among_the_fitted_ones():
    data = pd.DataFrame({"time": [1, 2, 3, 4], "x": [10, 30, 30, 50]})
    frame = sk.model_frame("Surv(time) ~ 0 + rank(x)", data, sk.Accepts("any"))
    assert frame.new_rows({"x": [30, 20, 99]}).matrix().ravel().tolist() == [2.5, 1.5, 4.5]


def test_a_rank_among_those_at_risk_is_not_passed_off_as_a_fixed_one(lung):
    with pytest.raises(sk.SurvkitError, match="who else is at risk"):
        sk.coxph("Surv(time, status) ~ tt(age)", lung, tt="rank(x)")


def test_a_contrast_matrix_can_be_written_out(veteran):
    M = np.array([[1, 0, 0], [-1, 1, 0], [0, -1, 1], [0, 0, -1]])
    written = "cbind(c(1, -1, 0, 0), c(0, 1, -1, 0), c(0, 0, 1, -1))"
    fits = [
        sk.coxph(f"Surv(time, status) ~ C(celltype, {each})", veteran, env={"M": M})
        for each in ("M", written)
    ]
    assert_same(fits[0].coef, fits[1].coef)


@pytest.mark.parametrize("prefix", ["lung$", ""])
def test_terms_from_env_can_be_dropped_and_added(prefix, lung, env):
    terms = [prefix + name for name in ("age", "sex", "inst")]
    known = lung.dropna(subset="inst")
    env |= {"lung": known, "Y": env["Y"][lung.inst.notna()], "other": lung}
    limit = f"I({terms[0]} > mean(other$age))"
    fit = sk.coxph(f"Y ~ {terms[0]} + {limit}", known, env=env)
    plain = sk.coxph(f"Surv(time, status) ~ age + I(age > {lung.age.mean()})", known)
    assert_same(sk.drop1(fit).aic, sk.drop1(plain).aic)
    expected = sk.step(plain, "~ . + sex + inst", known)
    for source in [{"data": known}, {"env": env | dict(known)}]:
        chosen = sk.step(fit, f"~ . + {terms[1]} + {terms[2]}", **source)
        assert_same(chosen.steps.aic, expected.steps.aic)
        assert_same(sk.predict(chosen, lung[:5]), sk.predict(expected, lung[:5]))
        assert_same(sk.update(chosen, ties="efron").coef, expected.coef)
