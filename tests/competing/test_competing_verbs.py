"""The shared verbs and plots, on fits and curves of competing risks."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import survkit as sk

RESPONSE = "Surv(time, cause, censored=0)"


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(params=["crr", "coxph"])
def fit(request, small):
    options = {"cause": 1} if request.param == "crr" else {}
    return getattr(sk, request.param)(f"{RESPONSE} ~ x + z", small, **options)


def test_pickling_keeps_predictions_and_curves(fit):
    def answers(each):
        return each.predict(type="cif", cause=1, times=5, se_fit=True).to_frame()

    assert answers(pickle.loads(pickle.dumps(fit))).equals(answers(fit))
    curves = sk.survfit(fit)
    assert sk.tidy(pickle.loads(pickle.dumps(curves))).equals(sk.tidy(curves))


def test_every_offered_residual_works(fit):
    for kind in sk.residual_types(fit):
        assert np.isfinite(fit.residuals(kind)).all(axis=None)


def test_refitting_verbs(fit, small):
    assert sk.update(fit, "~ . - z").df == fit.df / 2
    assert sk.bootstrap(fit, n=3, seed=1).replicates.shape == (3, fit.df)
    diagnosis = sk.diagnose(fit)
    diagnosis.plot()
    for call in diagnosis.table["next"]:
        eval(call, {"sk": sk, "fit": fit, "data": small})


def test_forest_shows_every_coefficient(fit):
    marks = [line.get_xdata() for line in sk.plot(fit).lines if line.get_gid() == "estimate"]
    assert_allclose(np.concatenate(marks), np.exp(fit.coef))


def test_model_curves_are_drawn_as_predicted(fit):
    new = {"x": [0.5], "z": [1]}
    (line,) = sk.plot(fit, "incidence", newdata=new, cause=1).lines
    expected = fit.predict(new, "cif", cause=1, times=line.get_xdata())
    assert_allclose(line.get_ydata(), expected.iloc[0])


def test_curves_singly_and_stacked(small):
    curves = sk.survfit(f"{RESPONSE} ~ s", small)
    lines = sk.plot(curves).lines
    assert len({str(line._unscaled_dash_pattern) for line in lines}) == 6
    table = sk.tidy(curves).query("strata == 's=1' and state == '3'")
    assert lines[-1].get_label() == "s=1, 3"
    assert_allclose(lines[-1].get_ydata(), [0, *table["pstate"]])
    assert [len(panel.collections) for panel in sk.plot(curves, "stacked")] == [4, 4]
    with pytest.raises(sk.SurvkitError, match="kind='incidence'"):
        sk.plot(curves, "stacked", cause=1)


def test_wald_test_of_a_term_covers_every_cause(small):
    fit = sk.coxph(f"{RESPONSE} ~ x + z", small, robust=False)
    assert sk.wald_test(fit, "x").statistic == pytest.approx(((fit.coef / fit.se)[::2] ** 2).sum())
    alone = sk.cox_zph(fit.for_cause(2), "log").table.chisq["x"]
    assert sk.cox_zph(fit, "log").table.chisq["x_2"] == pytest.approx(alone)


def test_pseudo_likelihoods_get_no_ratio_test(small):
    with pytest.raises(sk.SurvkitError, match="wald_test"):
        sk.anova(sk.crr(f"{RESPONSE} ~ x", small, 1))


def test_bootstrap_of_crr_reads_whole_weights_as_frequencies(small):
    fit = sk.crr(f"{RESPONSE} ~ x", small, 1, weights="count")
    sizes = sk.bootstrap(fit, lambda each: each.frame.weights.sum(), n=4, seed=1).replicates
    assert_allclose(sizes, small["count"].sum())
