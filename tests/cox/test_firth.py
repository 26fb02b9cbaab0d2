"""Firth's penalty: its definition, and the intervals and tests that follow from it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from fitters import close, repeated, simulate
from scipy import optimize
from support import assert_matches_r

import survkit as sk

ENDS = ["conf_low", "conf_high"]
FORMULA = "Surv(entry, time, status) ~ x + g + strata(half)"


@pytest.fixture(scope="module")
def ovarian():
    data = sk.load_dataset("ovarian")
    data = data.assign(spared=1 * ((data.age < 50) & (data.rx == 2)), t=np.ceil(data.futime / 200))
    return data.assign(entry=1 * ((data.t > 2) & (data["ecog.ps"] == 2)))


@pytest.fixture(scope="module")
def sparse():
    """Level c has no events."""
    data = simulate(1, 60)
    data.loc[data.g == "c", ["status", "cause"]] = 0
    return data


@pytest.fixture(scope="module")
def fit(sparse):
    return sk.coxph(FORMULA, sparse, firth=True)


def matches_r(name, fit):
    table = sk.tidy(fit)
    parts = table.conf_low, table.conf_high, table.statistic**2, fit.loglik, fit.loglik_null
    assert_matches_r("firth", name, fit.coef, fit.se, *parts, rtol=2e-5)


def penalised(fit, beta):
    """Evaluate the definition, from an ordinary fit that stays at `beta`."""
    at = sk.update(fit, firth=False, init=beta, iter_max=0)
    return at.loglik - np.linalg.slogdet(at.vcov)[1] / 2


def constrained(fit, free):
    """Maximise it over the span of some columns."""
    free = np.array(free, dtype=float).T
    return -optimize.minimize(lambda u: -penalised(fit, free @ u), np.zeros(free.shape[1])).fun


@pytest.mark.parametrize("ties", ["efron", "breslow", "exact"])
def test_against_the_definition_in_r(ovarian, ties):
    matches_r(ties, sk.coxph("Surv(t, fustat) ~ spared + age", ovarian, ties, firth=True))


def test_with_entry_strata_offset_and_weights(ovarian):
    formula = "Surv(entry, t, fustat) ~ spared + age + strata(resid.ds) + offset(rx / 2)"
    matches_r("everything", sk.coxph(formula, ovarian, weights="ecog.ps", firth=True))


@pytest.mark.parametrize("ties", ["efron", "breslow", "exact"])
def test_the_penalised_likelihood_is_level_at_the_estimate(sparse, ties):
    fit = sk.coxph(FORMULA + " + offset(z)", sparse, ties, weights="w", firth=True)
    close(penalised(fit, fit.estimate), fit.loglik)
    for step in 1e-4 * np.eye(3):
        assert abs(penalised(fit, fit.estimate + step) - penalised(fit, fit.estimate - step)) < 1e-8


@pytest.mark.parametrize("reversed_pairs", [0, 2])
def test_matched_pairs_gain_half_a_pair_each_way(reversed_pairs):
    counts = pd.DataFrame(
        {"case": [1, 0, 1, 0], "x": [1, 0, 0, 1], "pair": [1, 1, 2, 2]}
        | {"n": np.repeat([7, reversed_pairs], 2)}
    ).query("n > 0")
    fit = sk.clogit("case ~ x + strata(pair)", counts, weights="n", firth=True)
    close(np.exp(fit.coef), 7.5 / (reversed_pairs + 0.5))

    def loglik(b):
        return 7.5 * b - (8 + reversed_pairs) * np.log1p(np.exp(b))

    close(2 * (loglik(fit.coef.item()) - loglik(sk.confint(fit).iloc[0])), [3.841458821] * 2)


@pytest.mark.parametrize("ties", ["breslow", "exact"])
def test_frequencies_give_the_intervals_of_repeated_rows(sparse, ties):
    one = sk.coxph(FORMULA, sparse, ties, weights="w", firth=True)
    other = sk.coxph(FORMULA, repeated(sparse), ties, firth=True)
    close(sk.tidy(one).iloc[:, 1:], sk.tidy(other).iloc[:, 1:], rtol=1e-5)


def test_perfectly_ordered_events_have_finite_limits():
    data = {"t": np.arange(1, 31), "x": -np.arange(30.0)}
    table = sk.tidy(sk.coxph("Surv(t) ~ x", data, firth=True)).iloc[0]
    assert 0 < table.conf_low < table.estimate < table.conf_high < np.inf


def test_an_aliased_column_changes_nothing(sparse, fit):
    with pytest.warns(sk.SurvkitWarning, match="aliased"):
        wider = sk.coxph(FORMULA + " + I(2 * x)", sparse, firth=True)
    table = sk.tidy(wider).iloc[:, 1:]
    close(table[:3], sk.tidy(fit).iloc[:, 1:])
    close(wider.loglik, fit.loglik)
    assert table.iloc[3].isna().all()


def test_every_report_has_the_same_intervals(fit):
    table = sk.tidy(fit, exponentiate=True, level=0.9)
    close(np.exp(sk.confint(pickle.loads(pickle.dumps(fit)), 0.9)), table[ENDS])
    paper = sk.table(fit, level=0.9)
    rows = paper.data[~paper.data.reference]
    close(rows[["estimate", *ENDS, "p_value"]], table[["estimate", *ENDS, "p_value"]])
    close(rows.p_term, sk.drop1(fit).p_value[["x", "g", "g"]])
    assert "penalised likelihood ratio test of the whole" in " ".join(str(paper).split())
    assert f"{table.conf_high[0]:.3f}"[:-1] in str(sk.summary(fit, level=0.9))
    close(sk.confint(fit, method="wald").loc["gc"], sk.lincom(fit, "gc")[ENDS].iloc[0])


def test_a_table_does_not_depend_on_the_coding_of_a_factor(sparse, fit):
    ordered = sparse.assign(g=pd.Categorical(sparse.g, ordered=True))
    tables = [sk.table(each).data for each in (sk.coxph(FORMULA, ordered, firth=True), fit)]
    close(*(each[["estimate", *ENDS, "p_value", "p_term"]] for each in tables), rtol=1e-5)


def test_smaller_models_keep_the_whole_penalty(sparse, fit):
    only_x = constrained(fit, [[1, 0, 0]])
    close(sk.anova(fit).loglik, [penalised(fit, np.zeros(3)), only_x, fit.loglik])
    close(sk.drop1(fit).chisq["g"], 2 * (fit.loglik - only_x))
    smaller = sk.update(fit, ". ~ . - g")
    close(sk.add1(smaller, "~ . + g", sparse).chisq["g"], 2 * (fit.loglik - only_x))
    merged = sk.update(smaller, ". ~ . + I(g != 'a')", sparse)
    close(sk.anova(merged, fit).loglik, [constrained(fit, [[1, 0, 0], [0, 1, 1]]), fit.loglik])


def test_an_offset_at_a_limit_is_rejected_at_the_level(sparse, fit):
    limit = sk.confint(fit).conf_high["x"]
    smaller = sk.update(fit, f". ~ . - x + offset({limit} * x)", sparse)
    close(sk.anova(smaller, fit).p_value.iloc[1], 0.05, rtol=1e-5)


def test_models_that_are_not_nested_get_no_statistic(sparse, fit):
    with pytest.warns(sk.SurvkitWarning, match="not nested"):
        assert sk.anova(sk.update(fit, ". ~ z + strata(half)", sparse), fit).chisq.isna().all()


def test_aic_leaves_out_the_penalty(sparse, fit):
    plain = sk.update(fit, firth=False, init=fit.coef, iter_max=0)
    table = sk.compare(fit, sk.coxph(FORMULA, sparse.assign(x=1000 * sparse.x), firth=True))
    close(table[["loglik", "aic"]], [[plain.loglik, plain.aic]] * 2)
    with pytest.raises(sk.SurvkitError, match="different kinds"):
        sk.compare(fit, plain)


def test_subgroups_are_profiled(sparse):
    formula = "Surv(time, status) ~ x"
    table = sk.subgroups(sk.coxph(formula, sparse, firth=True), "x", "half", sparse).table
    within = sk.coxph(formula, sparse[sparse.half == 1], firth=True)
    close(table[ENDS].iloc[2], np.exp(sk.confint(within)).iloc[0])
    whole = sk.coxph(formula + " * half", sparse, firth=True)
    close(table.p_interaction[1], sk.tidy(whole).p_value[2])


def test_each_cause_has_its_own_penalty(sparse):
    fit = sk.coxph("Surv(time, cause, censored=0) ~ x + g", sparse, firth=True)
    parts = [sk.coxph(f"Surv(time, cause == {k}) ~ x + g", sparse, firth=True) for k in (1, 2)]
    assert not fit.robust
    close(sk.tidy(fit).iloc[:, 1:], pd.concat(map(sk.tidy, parts)).iloc[:, 1:])
    close(sk.tidy(fit.for_cause(2)).iloc[:, 1:], sk.tidy(parts[1]).iloc[:, 1:])
    close(sk.drop1(fit), sum(map(sk.drop1, parts)).assign(p_value=sk.drop1(fit).p_value))


@pytest.mark.parametrize(
    ("terms", "options", "reason"),
    [
        ("cluster(site)", {}, "robust"),
        ("z", {"robust": True}, "robust"),
        ("z", {"weights": "s"}, "sampling weights"),
        ("z", {"weights": "s", "robust": False}, "sampling weights"),
        ("tt(z)", {"tt": "x * t"}, "tt"),
        ("ridge(z, theta=1)", {}, "ridge"),
        ("pspline(z)", {}, "pspline"),
        ("frailty.gamma(site)", {}, "frailty"),
    ],
)
def test_it_is_neither_offered_nor_fitted_where_it_would_be_wrong(sparse, terms, options, reason):
    formula = f"Surv(time, status) ~ g + {terms}"
    with pytest.raises(sk.SurvkitError, match=f"firth=True does not go with.*{reason}"):
        sk.coxph(formula, sparse, firth=True, **options)
    with pytest.warns(sk.SurvkitWarning, match="infinite") as caught:
        sk.coxph(formula, sparse, **options)
    assert not any("firth" in str(each.message) for each in caught)


def test_only_its_fitters_suggest_it(sparse):
    with pytest.warns(sk.SurvkitWarning, match="infinite.*firth=True"):
        sk.coxph(FORMULA, sparse)
    with pytest.warns(sk.SurvkitWarning, match="infinite(?!.*firth)"):
        sk.survreg(FORMULA, sparse)
    with pytest.warns(sk.SurvkitWarning, match="infinite(?!.*firth)"):
        sk.crr("Surv(time, cause, censored=0) ~ g", sparse, cause=1)
