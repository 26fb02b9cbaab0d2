"""Draws follow the predicted survival of every kind of model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import survkit as sk

LUNG, PBC = sk.load_dataset("lung"), sk.load_dataset("pbc")
FORMULA, CAUSES = "Surv(time, status) ~ sex", "Surv(time, status, censored=0) ~ age"
LUNG = LUNG.assign(left=LUNG.time // 60 * 60, right=(LUNG.time // 60 * 60 + 60)[LUNG.status == 2])
VISITS = 'Surv(left, right, type="interval") ~ sex'
NEW, TIMES = pd.DataFrame({"sex": [2, 1], "age": [50, 70]}, ["a", "b"]), [180, 300, 540, 780]
MODELS = {
    "weibull": lambda: sk.intervalreg(FORMULA, LUNG),
    "gaussian": lambda: sk.survreg(FORMULA, LUNG, dist="gaussian"),
    "spline": lambda: sk.intervalreg(FORMULA, LUNG, dist=sk.RoystonParmar()),
    "cox": lambda: sk.coxph("Surv(time, status) ~ age + strata(sex)", LUNG),
    "tt": lambda: sk.coxph("Surv(time, status) ~ sex + tt(age)", LUNG, tt="x * log(t)"),
    "kaplan-meier": lambda: sk.survfit(FORMULA, LUNG),
    "turnbull": lambda: sk.survfit(VISITS, LUNG),
    "intervalcox": lambda: sk.intervalcox(VISITS, LUNG, model="po"),
    "causes": lambda: sk.coxph(CAUSES, PBC),
    "aalen-johansen": lambda: sk.survfit(CAUSES.replace("age", "1"), PBC),
}


@pytest.mark.parametrize("given", [None, 180])
@pytest.mark.parametrize("name", MODELS)
def test_draws_have_the_predicted_survival(name, given):
    fit, n = MODELS[name](), 20_000
    draws = sk.simulate(fit, NEW, n, seed=1, given=given)
    assert draws.index.equals(NEW.index)
    shares = np.transpose([(draws > time).mean(axis=1) for time in TIMES])
    expected = sk.predict(fit, NEW, "survival", times=TIMES, given=given).to_numpy()
    assert (abs(shares - expected) <= 4 * np.sqrt(expected * (1 - expected) / n)).all()
    assert abs(stats.spearmanr(draws.T).statistic) < 4 / n**0.5


def test_exponential_draws_are_exponential():
    draws = sk.simulate(sk.intervalreg("Surv(time, status) ~ 1", LUNG, "exponential"), n=50, seed=1)
    mean = LUNG.time.sum() / (LUNG.status == 2).sum()
    assert stats.kstest(np.ravel(draws), "expon", (0, mean)).pvalue > 0.01


def test_the_cured_and_those_who_outlive_follow_up_never_have_the_event():
    relapse = sk.load_dataset("colon").query("etype == 1")
    cure = sk.intervalreg(FORMULA, relapse, sk.Cure("weibull"))
    cox, new = sk.coxph(FORMULA, relapse), {"sex": [1]}
    levels = sk.predict(cure, new, "cure"), sk.predict(cox, new, "survival", times=3300)
    for fit, level in zip((cure, cox), levels, strict=True):
        assert_allclose(np.isinf(sk.simulate(fit, new, 40_000, seed=1)).mean(axis=1), level, 0.02)


def test_a_missing_row_changes_no_other_and_a_loaded_model_draws_the_same(tmp_path):
    fit = sk.coxph("Surv(time, status) ~ wt.loss", LUNG)
    draws, missing = sk.simulate(fit, n=3, seed=1), LUNG["wt.loss"].isna()
    assert draws.isna().all(axis=1).equals(missing)
    sk.save(fit, tmp_path / "model.json")
    filled = sk.simulate(sk.load(tmp_path / "model.json"), LUNG.fillna(0), 3, seed=1)
    assert filled[~missing].equals(draws[~missing])
    assert not draws.equals(sk.simulate(fit, n=3, seed=2))
    assert sk.simulate(fit, LUNG[:1]).isna().all(axis=None)


def test_each_row_has_its_own_condition():
    data = LUNG.assign(alive=LUNG.time.where(LUNG.sex == 1))
    draws = sk.simulate(MODELS["weibull"](), data, seed=1, given="alive")[0]
    assert (draws > data.alive).equals(data.sex == 1)
    assert draws.isna().equals(data.sex == 2)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: sk.simulate(sk.crr(CAUSES, PBC, cause=2)), "only the cumulative incidence"),
        (lambda: sk.simulate(MODELS["cox"](), n=0), "whole number"),
        (lambda: sk.simulate(MODELS["cox"](), n=10**8), "limit"),
        (lambda: sk.simulate(sk.survfit(MODELS["cox"](), NEW)), r"simulate\(fit, newdata\)"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(sk.SurvkitError, match=words):
        call()


def test_a_plug_in_fit_draws_from_its_log_survival():
    class Rate(sk.Fit):
        def log_survival(self, rows, times):
            return -np.exp(rows.matrix() @ self.effects) * times

    theirs = sk.intervalreg(FORMULA, LUNG, "exponential")
    fields = {
        name: getattr(theirs, name)
        for name in ("frame", "fitter", "names", "estimate", "covariance", "loglik")
    }
    assert_allclose(*(sk.simulate(fit, NEW, 5, seed=1) for fit in (Rate(**fields), theirs)))
