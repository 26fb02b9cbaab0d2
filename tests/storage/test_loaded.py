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
