"""Loaded models of awkward fits, and the verbs that must do without rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from fitters import COMPETING, LATE, RIGHT
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose

import survkit as sk
from survkit.errors import silenced
from survkit.formula.functions import bases

Y = "Surv(time, status) ~ "


def survival(model, new, **options):
    return sk.predict(model, new, "survival", times=[4, 12], se_fit=True, **options).to_frame()


@pytest.mark.parametrize("fitter", [sk.coxph, sk.survreg])
def test_an_empty_cell_is_still_refused(fitter, data, reloaded):
    with silenced():
        fit = fitter(
            Y + "x + g * factor(half) + strata(w)", data[(data.g != "c") | (data.half == 0)]
        )
    model, new = reloaded(fit), {"x": 0, "g": ["a", "b"], "half": 1, "w": 1}
    assert_allclose(survival(model, new), survival(fit, new))
    a, b = {"g": "b", "half": 1, "x": 0, "w": 1}, {"g": "a", "half": 1, "x": 0, "w": 1}
    assert_allclose(*(sk.contrast(m, a, b).table for m in (model, fit)))
    for call in (
        lambda: survival(model, new | {"g": ["c", "a"]}),
        lambda: sk.contrast(model, a | {"g": "c"}, b),
    ):
        with pytest.raises(sk.SurvkitError, match="says nothing"):
            call()
    assert "aliased" in str(model)


def test_an_infinite_coefficient_has_no_standard_error(data, reloaded):
    with silenced():
        fit = sk.coxph(RIGHT, data.assign(status=data.status * (data.g != "c")))
    model, new = reloaded(fit), {"x": 0, "g": ["a", "c"]}
    assert np.isnan(model.se["gc"])
    assert_allclose(survival(model, new), survival(fit, new))


@pytest.mark.parametrize("formula", [RIGHT, COMPETING])
@pytest.mark.parametrize("cluster", ["site", "w"])
def test_robust_strata_with_no_events_or_one_cluster(formula, cluster, data, reloaded):
    quiet = data.site == 0
    data = data.assign(
        status=data.status * ~quiet, cause=data.cause * ~quiet, arm=data.site.clip(0, 2)
    )
    with silenced():
        fit = sk.coxph(formula + " + strata(arm)", data, cluster=cluster)
    model, new = reloaded(fit), {"x": 0.5, "g": "b", "arm": [0, 1, 2]}
    assert_allclose(survival(model, new), survival(fit, new), rtol=1e-8, atol=1e-12)
    assert_allclose(survival(model, new, robust=False), survival(fit, new, robust=False))
    assert len(sk.tidy(sk.survfit(model, new, robust=False)))


def test_robust_errors_never_fall_back_silently(data, reloaded):
    fit = sk.coxph(RIGHT + " + strata(half)", data, cluster="site")
    model, new = reloaded(fit), data[:2].assign(half=0)
    with pytest.warns(sk.SurvkitWarning, match="no standard errors"):
        table = sk.tidy(sk.survfit(model, new, start_time=5), times=12)
    assert table.std_error.isna().all()
    assert_allclose(table.surv, sk.tidy(sk.survfit(fit, new, start_time=5), times=12).surv)
    a = {"x": 0, "g": "a", "half": 0}
    for call in (
        lambda: sk.tidy(sk.survfit(model, new), times=5, contrast="difference"),
        lambda: sk.contrast(model, a, a | {"half": 1}, "survival", times=5),
    ):
        with pytest.raises(sk.SurvkitError, match="covaries"):
            call()


def test_covariate_paths(data, reloaded):
    fit = sk.coxph(LATE, data)
    new = pd.DataFrame(
        {"entry": [0, 6], "time": [6, 25], "status": 0, "x": [0, 1], "g": "a", "who": 1}
    )
    ours, theirs = (sk.tidy(sk.survfit(m, new, id="who")) for m in (reloaded(fit), fit))
    pd.testing.assert_frame_equal(ours, theirs.merge(ours[["time"]])[list(ours)])


@pytest.mark.parametrize("fitter", [sk.coxph, sk.survreg, sk.intervalreg])
def test_covariates_that_cancel_need_no_values(fitter, data, reloaded):
    fit = fitter(Y + "x * half + g + log(z) + cut(s, 3)", data)
    model, a, b = reloaded(fit), {"g": "b"}, {"g": "c"}
    assert_allclose(*(sk.contrast(m, a, b).table for m in (model, fit)))
    with pytest.raises(sk.SurvkitError, match="depend on half"):
        sk.contrast(model, {"x": 1}, {"x": 0})


def test_single_precision_times_still_meet_their_steps(data, reloaded):
    data = data.assign(time=(data.time / 7).astype("float32"))
    fit, times = sk.coxph(RIGHT, data), np.unique(data.time)[:20].astype(float)
    assert_allclose(
        *(sk.predict(m, data[:2], "survival", times=times) for m in (reloaded(fit), fit))
    )


def test_one_cause_of_a_cause_specific_fit(data, reloaded):
    fit = sk.coxph(COMPETING, data, cluster="site").for_cause(2)
    model = reloaded(fit)
    assert_allclose(survival(model, data[:3]), survival(fit, data[:3]))
    assert model._described.cause == "2"


@pytest.mark.parametrize(
    ("fitter", "formula"),
    [(sk.coxph, RIGHT), (sk.coxph, COMPETING), (sk.survreg, RIGHT), (sk.intervalcox, RIGHT)],
)
def test_curves_are_drawn_printed_and_pickled(fitter, formula, data, reloaded):
    model = pickle.loads(pickle.dumps(reloaded(fitter(formula, data))))
    curves = sk.survfit(model, data[:2], robust=False)
    assert np.ravel(sk.plot(curves))[0].lines
    assert formula in str(sk.summary(curves))
    with pytest.raises(sk.SurvkitError, match="needs the data"):
        sk.plot(curves, at_risk=True)
    plt.close("all")


@pytest.mark.parametrize("sets", ["patient", "pair %/% size", "df$pair"])
def test_concordance_stays_within_matched_sets(sets, data, reloaded):
    fit = sk.coxph(Y + f"x + strata({sets})", data, env={"size": 2, "df": data})
    model = reloaded(fit)
    assert not model._has_curves
    assert_allclose(sk.concordance(model, data).table, sk.concordance(fit).table)


@pytest.mark.parametrize(
    "options", [{"weights": "k * s"}, {"weights": "df$s"}, {"cluster": "df$pair %/% k"}]
)
def test_metrics_keep_weights_and_clusters_that_read_env(options, data, reloaded):
    fit = sk.coxph(RIGHT, data, env={"k": 2, "df": data}, **options)
    assert_allclose(sk.concordance(reloaded(fit), data).table, sk.concordance(fit).table)


def test_weights_from_a_table_in_env_draw_a_warning(data, path):
    fit = sk.coxph(RIGHT, data, weights="by_arm[half + 1]", env={"by_arm": [1.5, 2.5]})
    with pytest.warns(sk.SurvkitWarning, match="leaves out by_arm"):
        sk.save(fit, path)


def test_firth_intervals_are_profiles_at_the_usual_levels(data, reloaded):
    fit = sk.coxph(COMPETING, data, firth=True)
    model = reloaded(fit)
    for level in (0.9, 0.95, 0.99):
        for method in (None, "profile", "wald"):
            assert_allclose(*(sk.confint(m, level=level, method=method) for m in (model, fit)))
    with pytest.raises(sk.SurvkitError, match=r"only at the levels 0\.9"):
        sk.tidy(model, level=0.8)
    with pytest.raises(sk.SurvkitError, match="cause="):
        model.for_cause(1)


def test_a_wide_lasso_has_its_penalty_and_no_square_matrix(data, reloaded, path):
    genes = pd.DataFrame(np.random.default_rng(1).normal(size=(len(data), 1500))).add_prefix("v")
    wide = genes.set_axis(data.index).join(data[["time", "status", "x"]])
    fit = sk.coxnet(Y + ".", wide, penalty=0.15)
    model = reloaded(fit)
    assert model.penalty == 0.15
    assert model.se.isna().all()
    assert path.stat().st_size < 300 * len(fit.coef)
    assert_allclose(*(sk.predict(m, wide, "survival", times=9) for m in (model, fit)))


@pytest.mark.parametrize(
    "term", ["ns(z, 3)", "bs(df=4, x=z)", "poly(z, max(w))", "cr(z, df=3, constraints='center')"]
)
def test_a_basis_that_another_library_would_flip_is_refused(
    term, data, reloaded, path, monkeypatch
):
    reloaded(sk.coxph(Y + term, data))
    original = bases.where_known
    monkeypatch.setattr(bases, "where_known", lambda x, f, at: original(x, lambda x: -f(x), at))
    with pytest.raises(sk.SurvkitError, match="gives other columns here"):
        sk.load(path)


def test_a_spline_of_time_is_stored(data, reloaded):
    fit = sk.coxph(Y + "x + tt(x)", data, tt="x * ns(t, knots=9, Boundary.knots=c(1, 25))")
    assert_allclose(survival(reloaded(fit), data[:2]), survival(fit, data[:2]))


def test_paths_that_cannot_be_written_are_explained(data, path):
    sk.save(fit := sk.coxph(RIGHT, data), path)
    before = path.read_bytes()
    path.chmod(0o444)
    for target, reason in (
        (path, "read-only"),
        (path.parent / "missing" / "model.json", "folder does not exist"),
        (f"{path.parent}/models/", "names a folder"),
    ):
        with pytest.raises(sk.SurvkitError, match=reason):
            sk.save(sk.update(fit, ". ~ x"), target)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
