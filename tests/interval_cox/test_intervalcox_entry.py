"""Delayed entry: against the likelihood's definition, `coxph` and Turnbull's estimate."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import survkit as sk
from survkit.errors import silenced
from survkit.models.interval_cox import curvature

Y = 'Surv(l, r, type="interval", entry=entry) ~ '
X = Y + "x + g"
LATE = "Under delayed entry"


def best(data, model, beta=None):
    """Maximise the definition, with a jump at every time. Return beta and the rows' terms."""
    entry, right = data.entry.to_numpy()[:, None], data.r.fillna(np.inf).to_numpy()[:, None]
    left = data.l.fillna(data.entry).to_numpy()[:, None]
    times = np.setdiff1d([entry, left, right], [entry.min(), np.inf])
    lower = np.where(left == right, times < left, times <= left)
    reached, x = 1.0 * np.array([times <= entry, lower, times <= right]), data[["x"]].to_numpy()
    x, w = np.column_stack([x, data.g == "b"]), data.w.to_numpy()

    def terms(theta):
        risk = np.exp(x @ theta[:2])
        total = risk * (reached @ np.sinh(theta[2:]))
        cumhaz, slope = (total, 1) if model == "ph" else (np.log1p(total), 1 / (1 + total))
        odds = (right[:, 0] < np.inf) / np.expm1(np.clip(cumhaz[2] - cumhaz[1], 1e-15, 500))
        pull = w * slope * np.array([0 * odds + 1, -1 - odds, odds])
        by_jump = np.einsum("ei,eik->k", pull * risk, reached) * np.cosh(theta[2:])
        rows = cumhaz[0] - cumhaz[1] - np.log1p(odds)
        return rows, np.append((pull * total).sum(axis=0) @ x, by_jump)

    def loss(theta):
        rows, slope = terms(theta)
        return -w @ rows, -slope

    bounds = [(-3, 3)] * 2 if beta is None else [(each, each) for each in beta]
    with np.errstate(all="ignore"):
        theta = optimize.minimize(
            loss,
            np.append(np.mean(bounds, axis=1), np.full(len(times), 1 / len(times))),
            jac=True,
            bounds=[*bounds, *[(0, 20)] * len(times)],
            options={"ftol": 1e-16, "gtol": 1e-9, "maxiter": 5000, "maxcor": 50},
        ).x
        return theta[:2], terms(theta)[0]


@pytest.fixture
def cohorts(visits):
    """A second cohort enters after a gap, when the first has been censored at time 6."""
    first, second = visits[:45].copy(), visits[45:80].copy()
    first.loc[~(first.r <= 6), ["l", "r"]] = 6, np.nan
    second[["entry", "l", "r"]] += 8
    return pd.concat([first, second])


@pytest.fixture
def lone(visits):
    """The first row to enter has its event before the others enter, at time 1 or later."""
    later = visits.assign(entry=visits.entry + 1, l=visits.l + 1, r=visits.r + 1)
    return pd.concat([later, visits[:1].assign(entry=0, l=0, r=0.5)], ignore_index=True)


@pytest.mark.parametrize("rows", [slice(60), slice(60, 120)])
def test_agrees_with_a_general_optimiser(visits, model, rows):
    data = visits[rows]
    fit, (beta, terms) = sk.intervalcox(X, data, model, weights="w"), best(data, model)
    assert_allclose(fit.coef, beta, atol=1e-4)
    assert fit.loglik == pytest.approx(data.w @ terms, abs=1e-6)


def test_errors_agree_with_the_profile_of_the_definition(visits, model):
    data = visits[:60].assign(w=1)
    fit = sk.intervalcox(X, data, model)
    beta, steps = fit.coef.to_numpy(), fit.uncertainty.steps.T
    rises = [best(data, model, beta + s)[1] - best(data, model, beta - s)[1] for s in steps]
    scores = np.linalg.solve(2 * steps, rises).T
    assert_allclose(fit.vcov, np.linalg.inv(scores.T @ scores), rtol=5e-3)


def test_large_baselines_are_solved_alike(visits, model, monkeypatch):
    small = sk.intervalcox(X + " + strata(w)", visits, model)
    errors, test = small.se, sk.cox_zph(small).table
    monkeypatch.setattr(curvature, "_MOST_DENSE", 0)
    large = sk.update(small)
    assert_allclose([large.coef, large.se], [small.coef, errors], rtol=1e-4)
    assert_allclose(sk.cox_zph(large).table, test, rtol=1e-4)


def test_entry_at_zero_changes_nothing(visits, model):
    fit = sk.intervalcox(X, visits.assign(entry=0), model)
    plain = sk.intervalcox('Surv(l, r, type="interval") ~ x + g', visits, model)
    assert_allclose([fit.coef, fit.se], [plain.coef, plain.se])
    assert "conditional" not in str(fit)


def test_no_covariates_give_turnbulls_curve(visits, model):
    fit, curve = sk.intervalcox(Y + "1", visits, model), sk.survfit(Y + "1", visits)
    assert fit.loglik == pytest.approx(curve.loglik)
    ours, theirs = (sk.tidy(each, times=[2, 5, 9]).surv for each in (sk.survfit(fit), curve))
    assert_allclose(ours, theirs, rtol=1e-6)


def test_start_stop_rows_are_close_to_coxph():
    heart, formula = sk.load_dataset("heart"), "Surv(start, stop, event) ~ age + transplant"
    fit, cox = sk.intervalcox(formula, heart, id="id"), sk.coxph(formula, heart)
    assert (abs(fit.coef - cox.coef) < 0.1 * cox.se).all()
    assert_allclose(fit.se, cox.se, rtol=0.2)


def test_split_rows_change_nothing(visits, model):
    data = visits.assign(id=range(len(visits)))
    cut = data[data.l > 4]
    pieces = pd.concat([data.drop(cut.index), cut.assign(l=4, r=np.nan), cut.assign(entry=4)])
    whole, split = (sk.intervalcox(X, each, model, id="id") for each in (data, pieces))
    assert split.loglik == pytest.approx(whole.loglik)
    assert_allclose(split.coef, whole.coef, rtol=1e-5)
    assert_allclose(split.se, whole.se, rtol=1e-3)


def test_residuals_count_from_entry(visits, model):
    coarse = sk.intervalcox(X, visits[visits.l != visits.r], model)
    lower, upper = coarse.residuals("coxsnell").to_numpy().T
    assert np.log(np.exp(-lower) - np.exp(-upper)).sum() == pytest.approx(coarse.loglik)
    if model == "ph":
        fit = sk.intervalcox(X + " + strata(w)", visits)
        assert_allclose(fit.residuals().groupby(visits.w).sum(), 0, atol=1e-6)


def test_curves_say_that_nobody_enters_at_zero(visits):
    later = visits.assign(entry=visits.entry + 50, l=visits.l + 50, r=visits.r + 50)
    fit, plain = sk.intervalcox(X, later), sk.intervalcox(X, visits)
    for printed in (fit, sk.survfit(fit)):
        assert "conditional on no event by time 50" in str(printed)
    assert "conditional on no" not in str(sk.survfit(fit, start_time=50))
    assert_allclose(fit.predict(type="survival", times=55), plain.predict(type="survival", times=5))
    with pytest.warns(sk.SurvkitWarning, match="among subjects with no event by then"):
        odds = sk.update(fit, model="po")
    assert_allclose(odds.coef, sk.update(plain, model="po").coef)


def test_a_gap_is_reported_and_maximised_over(cohorts, model):
    with pytest.warns(sk.SurvkitWarning, match="nobody is observed from 6 to 8"):
        fit = sk.intervalcox(X, cohorts, model, weights="w")
    assert fit.loglik == pytest.approx(cohorts.w @ best(cohorts, model)[1], abs=1e-5)
    if model == "ph":
        assert_allclose(*fit.predict(type="survival", times=[6, 8]).to_numpy().T)


def test_an_early_certain_event_does_not_send_the_curves_to_zero(visits, lone, model):
    with pytest.warns(sk.SurvkitWarning, match=r"by time 0\.5, before later rows enter"):
        fit = sk.intervalcox(X, lone, model)
    rest = sk.intervalcox(X, visits, model)
    assert_allclose(fit.coef, rest.coef, rtol=1e-6)
    assert "conditional on no event by time 1," in str(sk.survfit(fit))
    expected = rest.predict(visits, "survival", times=5)
    for given in (None, 1):
        assert_allclose(fit.predict(visits, "survival", times=6, given=given), expected, rtol=1e-5)
    assert (fit.predict(visits, "survival", times=6, given=0) == 0).all()
    assert_allclose(fit.residuals(), [*rest.residuals(), 0], atol=1e-5)


def test_an_early_fall_that_rests_on_few_rows_is_reported(lone):
    data = pd.concat([lone, lone[-1:].assign(l=5, r=np.nan)], ignore_index=True)
    with pytest.warns(sk.SurvkitWarning, match=r"falls by 50% by time 0\.5, while fewer than 10"):
        sk.intervalcox(Y + "1", data)


def test_a_saved_model_keeps_its_stretches(lone, model, tmp_path):
    with silenced(LATE):
        fit = sk.intervalcox(Y + "x + strata(g)", lone, model)
    sk.save(fit, tmp_path / "model.json")
    loaded = sk.load(tmp_path / "model.json")
    for given in (None, 0, 3):
        found = (m.predict(lone, "survival", times=[4, 8], given=given) for m in (fit, loaded))
        assert_allclose(*found)
    assert "conditional on no event by time 1," in str(sk.survfit(loaded, lone[:2]))


@pytest.mark.parametrize("ends", [(1, 5, np.nan), (0, 0, 9)])
def test_other_estimates_hold_beside_an_infinite_one(visits, model, ends):
    extra = pd.DataFrame([ends] * 3, columns=["entry", "l", "r"]).assign(x=[-1, 0, 1], g="c")
    with pytest.warns(sk.SurvkitWarning, match="gc is infinite"):
        fit = sk.intervalcox(X, pd.concat([visits, extra], ignore_index=True), model)
    rest = sk.intervalcox(X, visits, model)
    assert fit.infinite == ("gc",)
    assert_allclose(fit.coef[:2], rest.coef, rtol=1e-5)
    assert_allclose(fit.se[:2], rest.se, rtol=0.02)
    assert_allclose(*(sk.cox_zph(each, "log").table.chisq for each in (fit, rest)), rtol=0.02)


@pytest.mark.parametrize("far", [1e2, 1e4, 1e9])
def test_an_outlier_does_not_pass_for_an_infinite_coefficient(visits, model, far):
    extra = pd.DataFrame({"entry": 0, "l": np.nan, "r": 9, "x": [far], "g": "a"})
    fit, rest = (sk.intervalcox(X, d, model) for d in (pd.concat([visits, extra]), visits))
    assert_allclose(fit.coef, rest.coef, rtol=1e-5)
    assert_allclose(fit.se, rest.se, rtol=0.02)


@pytest.mark.parametrize("extra", ["I(2 * x + 1)", "I(0 * x + 0.1)", "I(0.1 * (g == 'a'))"])
def test_aliased_columns(visits, model, extra):
    plain = sk.intervalcox(Y + "x + strata(g)", visits, model)
    with pytest.warns(sk.SurvkitWarning, match="aliased"):
        fit = sk.update(plain, f". ~ . + {extra}")
    assert_allclose(fit.coef, [plain.coef["x"], np.nan], rtol=1e-6)
    assert_allclose(sk.cox_zph(fit).table, sk.cox_zph(plain).table, rtol=1e-5)


def test_odds_ratios_that_grow_without_limit_are_reported():
    x = np.arange(12.0)
    data = {"entry": x / 2 * (x % 2), "l": x, "r": x + 1, "x": x}
    with pytest.warns(sk.SurvkitWarning) as caught:
        sk.intervalcox(Y + "x", data, "po")
    assert any("grow without limit" in str(each.message) for each in caught)
    with pytest.warns(sk.SurvkitWarning) as caught:
        assert sk.intervalcox(Y + "x", data).infinite == ("x",)
