"""`validate` repeats the whole procedure, on the independent units."""

import pickle
import re

import joblib
import numpy as np
import pandas as pd
import pytest
from fitters import LATE, RIGHT, close, fitters, simulate

import survkit as sk
from survkit.validation.folds import Folds
from survkit.validation.recalibration import calibration_slope
from survkit.validation.resampling import resample_afresh, resampled_units

DATA = simulate(1, 240)
SPLINE = "Surv(time, status) ~ ns(x, 3) + g + z + s + w"


def by_hand(fit, data):
    score = sk.predict(fit, data, "lp", reference="zero")
    slope = sk.coxph("Surv(time, status) ~ score", data.assign(score=score)).coef.item()
    return np.r_[
        sk.concordance(fit, data).estimate, slope, sk.evaluate(fit, data, 10).table.estimate[:2]
    ]


def forward(data):
    return sk.step(sk.coxph("Surv(time, status) ~ 1", data), "~ ns(x, 3) + g + z + s", data, k=1)


@pytest.mark.parametrize(
    "procedure",
    [
        lambda data: sk.coxph(SPLINE, data),
        lambda data: sk.coxph("Surv(time, status) ~ I(x > median(x)) + offset(z)", data),
        lambda data: sk.coxph("Surv(time, status) ~ pspline(x, df=0)", data),
        lambda data: sk.step(sk.coxph(SPLINE, data)),
        forward,
        lambda data: sk.step(sk.step(sk.coxph(SPLINE, data), k=4), "~ . + half", data, k=0.5),
    ],
    ids=["knots", "cut point", "penalty", "backward", "forward", "two searches"],
)
def test_the_bootstrap_is_the_procedure_repeated_by_hand(procedure):
    result = sk.validate(pickle.loads(pickle.dumps(procedure(DATA))), 10, n=4, seed=5)
    for number in range(4):
        rows = np.random.default_rng([5, number]).integers(240, size=240)
        fit = procedure(drawn := DATA.iloc[rows].reset_index(drop=True))
        close(result.replicates.loc[number], by_hand(fit, drawn) - by_hand(fit, DATA), 1e-4)
    close(result.table.corrected, by_hand(procedure(DATA), DATA) - result.replicates.mean())


def test_folds_keep_clusters_together():
    data = DATA.assign(site=DATA.site % 3)
    result = sk.validate(sk.coxph(SPLINE, data, cluster="site"), 10, "cv", n=3)
    folds = [
        by_hand(sk.coxph(SPLINE, data[data.site != k]), data[data.site == k]) for k in range(3)
    ]
    close(result.table.corrected, np.mean(folds, axis=0))


def test_folds_share_out_frequencies():
    frame = sk.coxph(RIGHT, DATA, weights="w").frame
    folds, held = Folds.of(frame, None, 7, 1), []
    for number in range(7):
        training, test = (np.bincount(x.origins, x.weights, 240) for x in folds.split(number))
        close(training + test, DATA.w)
        held.append(test)
    close(np.sum(held, axis=0), DATA.w)
    assert np.ptp(np.sum(held, axis=1)) <= 1


def test_origins_lead_to_the_input_rows_and_copies_of_a_cluster_stay_apart():
    frame = sk.coxph(RIGHT + " + strata(site)", DATA, subset="z > 0.2", cluster="site").frame
    drawn = resample_afresh(frame, resampled_units(frame), np.random.default_rng(1))
    assert frame.origins is None
    close(drawn.data.x, DATA.x.iloc[drawn.origins])
    close(drawn.take(np.array([4, 2]))._originals, drawn.origins[[4, 2]])
    assert len(drawn.strata.levels) == drawn.cluster.max() + 1 == 20


@fitters("lp, survival times")
def test_every_model_can_be_validated(case):
    fit = case(DATA)
    cause = 1 if fit.frame.response.causes else None
    table = sk.validate(fit, n=2, seed=1, cause=cause).table.set_index("metric")
    assert table.corrected.notna().all()
    shrunk = case.options.get("firth") or re.search("ridge|pspline|frailty", case.formula)
    if not shrunk and "offset" not in case.formula and not fit._why_not("slope"):
        close(table.apparent["slope"], 1, 1e-4)


@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
@pytest.mark.parametrize("method", ["bootstrap", "cv"])
def test_the_result_does_not_depend_on_the_backend(backend, method):
    fit = forward(DATA)
    with joblib.parallel_config(backend=backend, n_jobs=2):
        spread = sk.validate(fit, 10, method, n=4, seed=3)
    pd.testing.assert_frame_equal(spread.table, sk.validate(fit, 10, method, n=4, seed=3).table)


def test_a_resample_that_lacks_a_level_is_counted():
    data = DATA.assign(
        g=DATA.g.mask(np.arange(240) == np.argmax(DATA.status * (DATA.time == 15)), "rare")
    )
    with pytest.warns(sk.SurvkitWarning, match="refits failed"):
        result = sk.validate(sk.coxph(RIGHT, data), n=20, seed=1)
    draws = [np.random.default_rng([1, k]).integers(240, size=240) for k in range(20)]
    lacking = ["rare" not in set(data.g.iloc[rows]) for rows in draws]
    assert result.replicates["slope"].isna().tolist() == lacking
    assert f"Failed     {sum(lacking)} " in str(result)


def test_an_empty_model_keeps_its_concordance_in_the_average():
    fit = sk.step(
        sk.coxph("Surv(time, status) ~ x + z", DATA),
        k=sk.coxph("Surv(time, status) ~ x", DATA).tests.statistic["lr"] - 1,
    )
    with pytest.warns(sk.SurvkitWarning, match="slope in"):
        result = sk.validate(fit, n=12, seed=1)
    assert result.replicates["concordance"].notna().all()
    assert (result.replicates["concordance"][result.replicates["slope"].isna()] == 0).all()


def test_rows_beyond_a_refits_cut_points_are_reported():
    formula = "Surv(time, status) ~ cut(x, quantile(x, 0:3 / 3), include.lowest=TRUE)"
    with pytest.warns(sk.SurvkitWarning, match="could not score some rows"):
        assert sk.validate(sk.coxph(formula, DATA), n=6, seed=1).table.corrected.notna().all()


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        (RIGHT, {"method": "jackknife"}, "bootstrap, cv"),
        (RIGHT, {"n": 1}, "at least 2"),
        (RIGHT + " + cluster(site)", {"method": "cv", "n": 21}, "more folds"),
        (RIGHT + " + strata(site) + cluster(site)", {"times": 10}, "no baseline"),
        (LATE, {"times": 10}, "start, stop"),
    ],
)
def test_refusals(formula, options, words):
    with pytest.raises(sk.SurvkitError, match=words):
        sk.validate(sk.coxph(formula, DATA), **options)


def test_one_cause_of_a_stepwise_fit_cannot_hide_the_search():
    fit = sk.coxph("Surv(time, cause, censored=0) ~ x + z", DATA)
    with pytest.raises(sk.SurvkitError, match="all the causes together"):
        sk.validate(sk.step(fit, k=0).for_cause(1))
    alone, within = (
        sk.validate(f, n=3, seed=1, cause=c) for f, c in [(fit.for_cause(1), None), (fit, 1)]
    )
    close(alone.table.corrected, within.table.corrected)


def test_a_ridge_fit_of_noise_is_corrected_to_chance():
    noise = np.random.default_rng(1).normal(size=(len(DATA), 40))
    fit = sk.coxnet("Surv(time, status) ~ X", DATA, alpha=0, folds=3, seed=1, env={"X": noise})
    found = sk.validate(fit, method="cv", n=5, seed=1).table.iloc[0]
    assert found.apparent > 0.6
    assert found.corrected == pytest.approx(0.5, abs=0.06)


def test_the_bootstrap_says_when_it_corrects_too_little():
    env = {"X": np.random.default_rng(1).normal(size=(60, 80))}
    fit = sk.coxnet("Surv(time, status) ~ X", DATA[:60], alpha=0, penalty=0.5, env=env)
    assert 'Use method="cv"' in sk.validate(fit, n=4, seed=1).notes[-1]
    assert not sk.validate(fit, method="cv", n=3, seed=1).notes
    assert not sk.validate(sk.coxph(RIGHT, DATA), n=4, seed=1).notes


@pytest.mark.parametrize("multiple", [-1, 0.01, 0.8, 1.2, 50])
@pytest.mark.parametrize("ties", ["efron", "breslow", "exact"])
@np.errstate(all="ignore")  # as within any public function
def test_the_slope_is_the_predictors_coefficient_however_far_from_one(multiple, ties):
    data = DATA.assign(time=np.ceil(DATA.time))
    fit = sk.coxph("Surv(time, status) ~ x + strata(site)", data, weights="w", ties=ties)
    close(
        calibration_slope(
            fit, fit.frame.take(np.arange(fit.n)), multiple * fit.coef["x"] * data.x.to_numpy()
        ),
        1 / multiple,
    )
