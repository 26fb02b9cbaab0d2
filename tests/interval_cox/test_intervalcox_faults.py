"""What `intervalcox` refuses, and what it warns of."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survkit as sk
from survkit.models.interval_cox import baseline

Y = 'Surv(l, r, type="interval") ~ '
X = Y + "x + g"


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (Y + "tt(x)", {}, "ancillary"),
        (X, {"model": "aft"}, "ph, po"),
        (X, {"init": [1.0]}, "init="),
        (X, {"init": [1e4, 0]}, "init="),
        (X + " + offset(1e4 * x)", {}, "offset"),
    ],
)
def test_refusals(visits, formula, options, message):
    with pytest.raises(sk.SurvkitError, match=message):
        sk.intervalcox(formula, visits, **options)


def test_curves_have_no_errors(lung):
    fit = sk.intervalcox("Surv(time, status) ~ sex", lung)
    for kind, options in [("survival", {}), ("median", {}), ("rmst", {"times": 5})]:
        with pytest.raises(sk.SurvkitError, match="converge too slowly"):
            fit.predict(type=kind, se_fit=True, **options)
    with pytest.raises(sk.SurvkitError, match="converge too slowly"):
        sk.survfit(fit, conf_int=0.9)
    with pytest.warns(sk.SurvkitWarning, match="past the last follow-up"):
        fit.predict(type="rmst", times=2000)


def test_an_unfinished_search_is_reported(visits, monkeypatch):
    with pytest.warns(sk.SurvkitWarning, match="did not converge"):
        assert not sk.intervalcox(X, visits, iter_max=1).converged
    monkeypatch.setattr(baseline, "MOST_STEPS", 2)
    with pytest.raises(sk.SurvkitError, match="No baseline"):
        sk.intervalcox(X, visits)


@pytest.mark.parametrize("extra", ["I(2 * x + 1)", "I(0 * x + 0.1)", "I(0.1 * (g == 'a'))"])
def test_aliased_columns(visits, model, extra):
    plain = sk.intervalcox(Y + "x + strata(g)", visits, model)
    with pytest.warns(sk.SurvkitWarning, match="aliased"):
        fit = sk.update(plain, f". ~ . + {extra}")
    assert_allclose(fit.coef, [plain.coef["x"], np.nan])
    assert_allclose(fit.se, [plain.se["x"], np.nan], rtol=1e-6)


def test_the_baseline_absorbs_a_function_of_the_time_of_inspection(model):
    data = {"look": [1, 1, 2, 2], "status": [1, 0, 1, 0], "n": [2, 8, 6, 4]}
    with pytest.warns(sk.SurvkitWarning, match="aliased"):
        sk.intervalcox(
            'Surv(look, status, type="current") ~ late',
            data | {"late": [0, 0, 1, 1]},
            model,
            weights="n",
        )


def test_rows_that_all_overlap_say_nothing(model):
    with pytest.warns(sk.SurvkitWarning, match="aliased"):
        fit = sk.intervalcox(Y + "x", {"l": [1, 2, 3], "r": [4, 5, 6], "x": [1, 5, 2]}, model)
    assert fit.loglik == 0
    assert fit.se.isna().all()
    assert list(fit.predict(type="median")) == [4, 4, 4]


def test_zidovudine_has_an_infinite_coefficient(zidovudine, model):
    with pytest.warns(sk.SurvkitWarning, match="stage is infinite"):
        fit = sk.intervalcox('Surv(t_l, t_r, type="interval") ~ stage', zidovudine, model)
    assert fit.infinite == ("stage",)


@pytest.mark.parametrize("ends", [(5, np.nan), (np.nan, 9)])
@pytest.mark.parametrize("robust", [False, True])
def test_other_estimates_hold_beside_an_infinite_one(visits, model, ends, robust):
    extra = pd.DataFrame({"l": ends[0], "r": ends[1], "x": [-1, 0, 1], "g": "c"})
    with pytest.warns(sk.SurvkitWarning, match="gc is infinite"):
        fit = sk.intervalcox(X, pd.concat([visits, extra], ignore_index=True), model, robust=robust)
    rest = sk.intervalcox(X, visits, model, robust=robust)
    assert fit.infinite == ("gc",)
    assert_allclose(fit.coef[:2], rest.coef, rtol=1e-6)
    assert_allclose(fit.se[:2], rest.se, rtol=0.01)


@pytest.mark.parametrize("start", np.arange(2, 5, 0.25))
def test_a_search_that_settles_on_its_way_to_infinity(visits, start):
    extra = pd.DataFrame({"l": np.nan, "r": 9, "x": [0.0], "g": "c"})
    with pytest.warns(sk.SurvkitWarning, match="gc is infinite"):
        sk.intervalcox(X, pd.concat([visits, extra]), init={"x": 0.5, "gc": start})


@pytest.mark.parametrize("far", [1e2, 1e4, 1e7, 1e9])
def test_an_outlier_does_not_pass_for_an_infinite_coefficient(visits, model, far):
    extra = pd.DataFrame({"l": np.nan, "r": 9, "x": [far], "g": "a"})
    fit, rest = (sk.intervalcox(X, d, model) for d in (pd.concat([visits, extra]), visits))
    assert_allclose(fit.coef, rest.coef, rtol=1e-6)
    assert_allclose(fit.se, rest.se, rtol=0.02)


def test_a_stratum_with_no_events_adds_nothing(visits, model):
    extra = pd.DataFrame({"l": [3, 8], "r": np.nan, "x": [0, 1], "g": "ab"})
    formula = Y + "x + strata(g)"
    fit, rest = (sk.intervalcox(formula, d, model) for d in (pd.concat([visits, extra]), visits))
    assert_allclose(fit.coef, rest.coef)
    assert list(fit.predict(extra, "survival", times=7)) == [1, 1]


def test_rows_of_no_weight_add_nothing(visits):
    fit = sk.intervalcox(X, visits, weights="1 * (w > 1)")
    assert_allclose(fit.coef, sk.intervalcox(X, visits, subset="w > 1").coef)


def test_small_strata_draw_a_warning(visits):
    with pytest.warns(sk.SurvkitWarning, match="biases the coefficients"):
        sk.intervalcox(X + " + strata(site)", visits)


def test_an_error_that_rests_on_one_row_is_noted(visits):
    lone = visits.index == visits.index[visits.l < visits.r][0]
    assert "disagrees with the curvature" in str(
        sk.intervalcox(Y + "lone", visits.assign(lone=lone))
    )
    assert "disagrees" not in str(sk.intervalcox(X, visits))
