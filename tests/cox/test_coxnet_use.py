"""The folds of `coxnet`, and what can be done with its fit."""

import joblib
import numpy as np
import pytest
from fitters import RIGHT, repeated, simulate
from matplotlib import pyplot
from numpy.testing import assert_allclose

import survkit as sk
from survkit.validation.folds import Folds
from survkit.validation.resampling import resampled_units

FORMULA = "Surv(time, status) ~ trt + celltype + karno + age"


@pytest.fixture
def fit(veteran):
    yield sk.coxnet(FORMULA, veteran, penalty="1se", folds=5, seed=2, weights="age / 60")
    pyplot.close("all")


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_a_seed_gives_one_result_on_any_backend(fit, backend):
    with joblib.parallel_config(backend=backend, n_jobs=2):
        assert sk.update(fit).cv.equals(fit.cv)
    assert not sk.update(fit, seed=3).cv.equals(fit.cv)


def test_the_unit_of_sampling_weights_changes_no_deviance(fit):
    assert_allclose(sk.update(fit, weights="age * 1.7").cv, fit.cv, rtol=1e-6)


def test_frequencies_are_repeated_rows_in_the_same_fold():
    data, options = simulate(1), {"ties": "breslow", "folds": "site"}
    counted = sk.coxnet(RIGHT, data, weights="w", **options)
    assert_allclose(counted.cv, sk.coxnet(RIGHT, repeated(data), **options).cv, rtol=1e-6)


def test_a_fold_with_no_events_still_adds_to_the_risk_sets(veteran):
    folds = np.where(veteran.status == 0, 0, 1 + np.arange(137) % 3)
    assert np.isfinite(sk.coxnet(FORMULA, veteran, folds=folds).cv).all(axis=None)


@pytest.mark.parametrize("cluster", [None, "set"])
def test_random_folds_keep_units_and_their_copies_together(cluster):
    data = simulate(1)
    units = np.arange(len(data)) if cluster is None else data.set.to_numpy()

    def split_units(fit):
        rows, fixed = fit.frame._originals, sk.update(fit, penalty=0.1)
        refits = fit, sk.update(fit), sk.update(fit, folds=4), sk.update(fixed, penalty="min")
        folds = [each._validation.folds for each in refits]
        folds.append(Folds.of(fixed.frame, resampled_units(fixed.frame), 3, 1).codes)
        assert refits[1].penalty == pytest.approx(fit.penalty)
        return [len({*zip(units[rows], f, strict=True)}) - len({*units[rows]}) for f in folds]

    found = sk.bootstrap(sk.coxnet(RIGHT, data, folds=3, cluster=cluster), split_units, n=3)
    assert not found.estimate.any()
    assert not found.replicates.any(axis=None)


def test_given_folds_stay_with_their_rows():
    data = simulate(1, n=400)
    data.loc[data.index[:7], "x"] = np.nan
    labels = np.array([*"pqr"])[data.site % 3]
    fit = sk.coxnet(RIGHT, data, folds=labels)

    def by_hand(again):
        rows = np.arange(len(data)) if again.frame.origins is None else again.frame.origins
        return again.penalty - sk.coxnet(RIGHT, data.iloc[rows], folds=labels[rows]).penalty

    assert_allclose(sk.bootstrap(fit, by_hand, n=3, seed=1).replicates, 0, atol=1e-12)
    assert_allclose(sk.update(fit, data=data[::-1]).cv, fit.cv, rtol=1e-6)
    assert sk.update(fit, ". ~ . - x").n == len(data)
    for method in ("bootstrap", "cv"):
        assert sk.validate(fit, method=method, n=3, seed=1).table.corrected.notna().all()


def test_given_folds_reach_the_update_of_a_resample_that_did_not_use_them():
    data = simulate(1)
    fit = sk.coxnet(RIGHT, data, penalty=0.1, folds="site")

    def misplaced(again):
        folds = sk.update(again, penalty="min")._validation.folds
        if again is not fit:
            with pytest.raises(sk.SurvkitError, match="copies of a row"):
                sk.update(again, folds=np.arange(len(data)) % 3)
        return np.sum(folds != data.site.iloc[again.frame._originals].factorize()[0])

    assert not sk.bootstrap(fit, misplaced, n=3, seed=1).replicates.any(axis=None)


def test_the_printout_has_the_penalty_and_the_kept_coefficients(fit):
    text = str(sk.summary(fit))
    assert f"{fit.penalty:.4g}, the largest within one standard error" in text
    assert "seed 2" in text
    shown = [name for name in fit.names if f"\n{name} " in text]
    assert shown == list(fit.coef.index[fit.coef != 0]) != list(fit.names)
    assert "robust" not in text + str(sk.table(fit)) + str(sk.table(sk.survfit(fit)))


def test_tables_have_estimates_alone(fit):
    assert sk.tidy(fit).iloc[:, 2:].isna().all(axis=None)
    table = sk.table(fit)
    assert_allclose(table.data.estimate[~table.data.reference], np.exp(fit.coef))
    assert str(table).partition("Lasso")[0].count("Not selected") == (fit.coef == 0).sum()
    assert "CI" not in str(table)


def test_tables_of_effects_promise_no_interval_or_test(fit, veteran):
    results = [
        sk.contrast(fit, {"karno": 80}, {"karno": 40}),
        sk.standardize(fit, {"karno": [40, 80]}, times=90, contrast="difference"),
        sk.rmst(sk.survfit(fit, veteran[:2]), 90),
    ]
    for result in results:
        assert not {"CI)", "NE", "p-value"} & set(str(sk.table(result)).split())


@pytest.mark.parametrize(
    "call",
    [
        *(sk.confint, sk.anova, sk.compare, sk.drop1, sk.step, sk.cox_zph, sk.diagnose),
        lambda f: f.vcov,
        lambda f: f.tests,
        lambda f: sk.lincom(f, "karno"),
        lambda f: sk.wald_test(f, "karno"),
        lambda f: sk.pool([f, f]),
        lambda f: sk.subgroups(f, "trt", "celltype"),
        lambda f: sk.residuals(f, "dfbeta"),
        lambda f: sk.predict(f, se_fit=True),
        lambda f: sk.predict(f, type="terms", se_fit=True),
        lambda f: sk.predict(f, type="survival", times=100, se_fit=True),
        lambda f: sk.plot(f, "survival", at={"karno": [40, 80]}, pvalue=True),
        lambda f: sk.plot(f, "survival", at={"karno": [40, 80]}, hazard_ratio=True),
    ],
)
def test_what_needs_a_standard_error_is_refused(fit, call):
    with pytest.raises(sk.SurvkitError, match="no standard errors"):
        call(fit)


def test_plots_show_the_path_and_the_deviance(fit, veteran):
    def drawn(ax, gid):
        return [line.get_xydata() for line in ax.lines if line.get_gid() == gid]

    (path,) = drawn(sk.plot(fit, term="karno"), "path")
    spread = np.sqrt(np.cov(veteran.karno, aweights=veteran.age, ddof=0))
    assert_allclose(path, np.column_stack([fit.path.index, fit.path.karno * spread]))
    ax = sk.plot(fit, "cv")
    assert_allclose(drawn(ax, "deviance")[0], fit.cv[["penalty", "deviance"]])
    assert drawn(ax, "penalty")[1][0, 0] == fit.penalty
    assert drawn(sk.plot(fit, "terms", "karno"), "effect")
    plain = sk.coxph(FORMULA, veteran, weights="age / 60")
    assert_allclose(*(sk.plot(f, "form", "age").collections[0].get_offsets() for f in (fit, plain)))
    with pytest.raises(sk.SurvkitError, match="was given"):
        sk.plot(sk.update(fit, penalty=0.1), "cv")
