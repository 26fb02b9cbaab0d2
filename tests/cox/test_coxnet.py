"""The lasso and elastic net, against glmnet and against the conditions for an optimum."""

import numpy as np
import pandas as pd
import pytest
from fitters import LATE, simulate
from numpy.testing import assert_allclose
from support import answers, assert_matches_r

import survkit as sk

VETERAN = 'Surv(time, status) ~ trt + I(celltype == "adeno") + karno + diagtime + age + prior'


def breach(fit, coef, penalty, free=()):
    """The worst breach of the Karush-Kuhn-Tucker conditions, by the score of `coxph`."""
    frame, alpha = fit.frame, fit.options["alpha"]
    x, w, response = frame.matrix(), frame.sampling.row_weights, frame.response
    rows = {"time": response.time, "event": response.event, "g": frame.stratum_codes}
    rows["entry"] = np.zeros(frame.n) if response.entry is None else response.entry
    rows["eta"] = x @ coef + (0 if frame.offset is None else frame.offset)
    formula = "Surv(entry, time, event) ~ offset(eta) + strata(g)"
    residuals = sk.residuals(sk.coxph(formula, rows, fit.options["ties"], weights=w)).to_numpy()
    x = x - np.average(x, 0, w)
    scale = np.sqrt(np.average(x**2, 0, w))
    factor = 1.0 * ~np.isin(fit.names, free)
    b, factor = coef * scale, penalty * factor / factor.mean()
    slope = (w * residuals) @ x / scale / w.sum() - factor * (1 - alpha) * b
    return (abs(slope - factor * alpha * np.sign(b)) - factor * alpha * (b == 0)).max()


def markers(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    time = np.ceil(30 * rng.exponential(size=rows) / np.exp(x[:, 0] - x[:, 1]))
    return pd.DataFrame(x).add_prefix("m").assign(time=time, status=rng.random(rows) < 0.8)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("alpha", [1, 0.4, 0])
def test_estimates_match_glmnet(veteran, ties, alpha):
    fit = sk.coxnet(VETERAN, veteran, alpha, 0.05, ties=ties)
    glmnet = np.array(answers("coxnet")[f"{ties} {alpha}"]["values"])
    # glmnet stops short of the optimum, by under a thousandth of a standard deviation.
    assert breach(fit, fit.estimate, 0.05) < 1e-11 < breach(fit, glmnet, 0.05)
    assert (abs(fit.coef - glmnet) * fit.model_matrix().std()).max() < 1e-3
    assert list(fit.coef == 0) == list(glmnet == 0)


def test_strata_weights_offsets_and_entry_match_glmnet():
    formula = "Surv(start, stop, event) ~ age + year + transplant + strata(surgery)"
    options = {"unpenalized": "year", "ties": "breslow", "weights": "0.5 + id %% 3"}
    fit = sk.coxnet(f"{formula} + offset(id / 200)", sk.load_dataset("heart"), 0.5, 0.04, **options)
    assert_matches_r("coxnet", "heart", fit.coef, rtol=2e-3)


def test_the_grid_and_the_cross_validation_match_r(veteran):
    grid = sk.coxnet(VETERAN, veteran, 0.4, 0.1).path.index
    assert_matches_r("coxnet", "penalties", grid[:30])
    fit = sk.coxnet(VETERAN, veteran, folds=np.arange(1, 138) % 4)
    assert_matches_r("coxnet", "deviance", fit.cv.deviance[:30], rtol=1e-5)
    assert_matches_r("coxnet", "std_error", fit.cv.std_error[:30], rtol=1e-3)
    assert_matches_r("coxnet", "chosen", fit.penalty, sk.update(fit, penalty="1se").penalty)
    assert_allclose(fit.path.loc[fit.penalty], fit.coef, atol=1e-7)


@pytest.mark.parametrize("alpha", [1, 0.3, 0])
@pytest.mark.parametrize("free", [(), ("m3", "m4")])
def test_a_wide_path_is_optimal_throughout(alpha, free):
    fit = sk.coxnet("Surv(time, status) ~ .", markers(40, 300), alpha, 0.1, free)
    path = fit.path
    assert path.index[-1] == pytest.approx(path.index[0] / 100)
    assert breach(fit, fit.estimate, 0.1, free) < 1e-10
    for penalty, coef in path.iloc[::11].iterrows():
        assert breach(fit, coef.to_numpy(), penalty, free) < 1e-6
    if alpha:
        assert (
            set(path.columns[path.iloc[0] != 0]) == set(free) < set(path.columns[path.iloc[1] != 0])
        )


def test_every_feature_at_once_is_optimal():
    data = simulate(3)
    data.loc[data.index[:5], "x"] = np.nan
    formula = "Surv(entry, time, status) ~ x * g + ns(z, 3) + strata(half) + offset(z / 2)"
    fit = sk.coxnet(
        formula, data, 0.6, "min", ["g:x", "ns(z,3)"], seed=1, weights="s", cluster="set"
    )
    free = [name for name in fit.names if ":" in name or "ns" in name]
    assert breach(fit, fit.estimate, fit.penalty, free) < 1e-10


def test_no_penalty_is_coxph():
    fit, plain = sk.coxnet(LATE, simulate(1), penalty=0), sk.coxph(LATE, simulate(1))
    assert_allclose(fit.coef, plain.coef, rtol=1e-7)
    assert_allclose([fit.loglik, fit.loglik_null], [plain.loglik, plain.loglik_null])


def test_curves_and_residuals_are_those_of_coxph_at_the_estimates():
    data, formula = simulate(2), LATE + " + strata(half)"
    fit = sk.coxnet(formula, data, penalty=0.05, weights="s", id=data.index)
    held = sk.coxph(formula, data, weights="s", id=data.index, init=fit.coef, iter_max=0)
    for result in (
        lambda f: f.loglik,
        lambda f: sk.basehaz(f).hazard,
        lambda f: sk.residuals(f, "deviance"),
        lambda f: sk.predict(f, data[:5], "rmst", times=15),
        lambda f: sk.standardize(f, {"x": [0, 1]}, 10).table.estimate,
        lambda f: sk.contrast(f, {"x": 1}, {"x": 0}).table.estimate,
    ):
        assert_allclose(result(fit), result(held))


def test_constant_columns_are_zero_and_duplicates_share_an_effect(veteran):
    data = veteran.assign(same=0.1, twin=-2 * veteran.karno)
    plain = sk.coxnet("Surv(time, status) ~ karno + strata(trt)", data, penalty=0.05)
    fit = sk.update(plain, ". ~ . + same + twin + I(trt)", data)
    half = plain.coef.item() / 2
    assert_allclose(fit.coef, [half, 0, -half / 2, 0], rtol=1e-5)


def test_more_columns_than_other_fitters_take():
    data = markers(30, 5200)
    fit = sk.coxnet("Surv(time, status) ~ .", data, penalty=0.3)
    matrix = sk.coxnet(
        "Surv(time, status) ~ M", data, penalty=0.3, env={"M": data.iloc[:, :-2].to_numpy()}
    )
    assert 0 < fit.df < 30
    assert_allclose(matrix.coef, fit.coef)
    assert fit.covariance.size == fit.predictor.baseline.hazard.moment.size == 0
    with pytest.raises(sk.SurvkitError, match="5,000 columns"):
        sk.coxph("Surv(time, status) ~ .", data)


def test_perfect_ordering_is_finite_under_a_penalty():
    data = pd.DataFrame({"time": np.arange(1, 41), "x": -np.arange(40), "z": np.arange(40) % 3})
    fit = sk.coxnet("Surv(time) ~ x + z", data, seed=1)
    assert breach(fit, fit.estimate, fit.penalty) < 1e-8
    with pytest.raises(sk.SurvkitError, match="x is infinite"):
        sk.coxnet("Surv(time) ~ x + z", data, unpenalized="x")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 1.5}, "alpha"),
        ({"alpha": np.nan}, "alpha"),
        ({"penalty": -1}, "penalty"),
        ({"penalty": "best"}, "1se"),
        ({"penalty": [0.1, 0.2]}, "penalty"),
        ({"ties": "exact"}, "ties"),
        ({"seed": -1}, "seed"),
        ({"folds": 1}, "at least 2"),
        ({"folds": 2.5}, "whole number"),
        ({"folds": 500}, "137 rows"),
        ({"folds": [1, 2]}, "137"),
        ({"folds": np.ones(137)}, "one fold"),
        ({"folds": "status"}, "events are in one fold"),
        ({"folds": "age"}, "also a covariate"),
        ({"folds": "ifelse(age > 40, trt, NA)"}, "missing"),
        ({"unpenalized": "karn"}, "karno"),
        ({"unpenalized": ["karno", "age", "I(2 * age)"]}, "use coxph"),
        ({"unpenalized": ["age", "I(2 * age)"]}, "aliased"),
        ({"penalty": 0}, "aliased"),
    ],
    ids=str,
)
def test_bad_options(veteran, options, message):
    with pytest.raises(sk.SurvkitError, match=message):
        sk.coxnet("Surv(time, status) ~ karno + age + I(2 * age)", veteran, **options)
