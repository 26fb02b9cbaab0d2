"""`predict`, `survfit`, `rmst`, `lincom`, `standardize`, `contrast` and others give one answer."""

import pickle

import numpy as np
import pandas as pd
import pytest
from fitters import CURVES, close, fitters, one_curve, one_hazard, simulate

import survkit as sk
from survkit.prediction.settings import covariates_of

ROW = {"x": 0.3, "g": "b", "half": 1, "z": 0.2}
NEW, TIMES = pd.DataFrame([ROW]), [12, 5, 12]
INTERVAL = ["std_error", "conf_low", "conf_high"]
designs = pytest.mark.parametrize(
    "design", [{}, {"weights": "1000 * s", "cluster": "set"}], ids=["plain", "survey"]
)


def fit_under(design, case, sample):
    options = {} if "sampling" in case.lacks else design
    subjects = {"id": np.arange(len(sample))} if "entry" in case.formula else {}
    return case(sample, **options, **subjects)


def columns(prediction):
    parts = prediction.fit, prediction.se_fit, prediction.conf_low, prediction.conf_high
    return np.column_stack([np.ravel(part) for part in parts])


@designs
@fitters("curve errors")
def test_curves_areas_and_averages(case, design, sample):
    fit = fit_under(design, case, sample)
    competing = "cause" in case.formula
    kind, cause = one_curve(fit)
    curves = sk.survfit(fit, NEW)
    table, areas = sk.tidy(curves, TIMES), sk.rmst(curves, 12)
    if competing:
        table, areas = (each[each.state == "1"] for each in (table, areas))
    predicted = columns(sk.predict(fit, NEW, kind, times=TIMES, se_fit=True, **cause))
    area = columns(sk.predict(fit, NEW, "rmst", times=12, se_fit=True, **cause))[:, :2]
    assert list(table.time) == TIMES
    close(table[["pstate" if competing else "surv", "std_error"]], predicted[:, :2])
    close(areas[["estimate", "std_error"]], area)
    # With every covariate set, the average is that of one row.
    at = {name: [value] for name, value in ROW.items() if name in covariates_of(fit)}
    average = sk.standardize(fit, at, TIMES, kind, **cause).table
    close(average[["estimate", *INTERVAL]], predicted)
    close(sk.standardize(fit, at, 12, "rmst", **cause).table[["estimate", "std_error"]], area)
    if not competing:
        median = sk.predict(fit, NEW, "median")
        close(sk.quantile(curves, 0.5).estimate, median)
        options = {"conf_type": "plain"}
        plain = sk.predict(fit, NEW, "survival", times=TIMES, se_fit=True, **options)
        close(sk.tidy(sk.survfit(fit, NEW, **options), TIMES)[INTERVAL], columns(plain)[:, 1:])


@designs
@fitters("lp, standard errors")
def test_a_linear_predictor_is_a_linear_combination(case, design, sample):
    fit = fit_under(design, case, sample)
    fit = fit.for_cause(1) if isinstance(fit, sk.CauseSpecificFit) else fit
    fit = fit.for_transition("1:2") if isinstance(fit, sk.MultiStateFit) else fit
    new = NEW.assign(site=0, set=0, pair=0)
    found = sk.predict(fit, new, "lp", se_fit=True, reference="zero")
    combination = sk.lincom(
        fit, " + ".join(f"{x!r} * `{name}`" for name, x in fit.model_matrix(new).iloc[0].items())
    )
    offset = ROW["z"] * ("offset" in case.formula)
    close(columns(found)[:, :2] - [offset, 0], combination[["estimate", "std_error"]])


@designs
@pytest.mark.parametrize("formula", CURVES.values(), ids=CURVES)
def test_predictions_from_curves_are_their_table(formula, design, sample):
    curves = sk.survfit(formula, sample, **design)
    table = sk.tidy(curves, TIMES).rename(columns={"pstate": "surv"})
    table = table[table.state == "(s0)"] if "state" in table else table
    found = sk.predict(curves, {"half": [0, 1]}, times=TIMES, se_fit=True)
    close(columns(found)[:, :2], table[["surv", "std_error"]])


@fitters("curves")
def test_a_predictor_holds_no_rows(case):
    data = simulate(1)
    small, large = (
        case(pd.concat([data] * k, ignore_index=True))
        for k in (1, 1 + 4 * (case.options.get("ties") != "exact"))
    )
    sizes = [len(pickle.dumps(fit.predictor)) for fit in (small, large)]
    assert sizes[1] < sizes[0] + 100
    predictor, times = pickle.loads(pickle.dumps(small.predictor)), np.full((1, 1), 12.0)
    state = int("cause" in case.formula)
    found = predictor.curves(predictor.rows(NEW)).probability(times, state).value
    kind, options = one_curve(small)
    close(found.ravel(), np.ravel(sk.predict(small, NEW, kind, times=12, **options)))


OTHER = ROW | {"x": -0.4, "g": "c", "z": 0.6}


def settings_of(fit):
    return [{k: v for k, v in row.items() if k in covariates_of(fit)} for row in (ROW, OTHER)]


@designs
@fitters("curves")
def test_a_contrast_is_a_difference_of_predictions(case, design, sample):
    fit = fit_under(design, case, sample)
    a, b = settings_of(fit)
    both, competing = pd.DataFrame([ROW, OTHER]), "cause" in case.formula
    probability, cause = one_curve(fit)
    for kind in (probability, "rmst"):
        found = sk.contrast(fit, a, b, kind, TIMES, **cause).table
        predicted = np.asarray(sk.predict(fit, both, kind, times=TIMES, **cause))
        close(found.estimate, predicted[0] - predicted[1])
        if "curve errors" in case.lacks:
            assert found.std_error.isna().all()
            continue
        # The first setting of these is b, and the last is a.
        at = {name: list(dict.fromkeys([b[name], a[name]])) for name in a}
        averaged = sk.standardize(fit, at, TIMES, kind, "difference", **cause).table.tail(3)
        close(found[[*INTERVAL, "p_value"]], averaged[[*INTERVAL, "p_value"]])
    if not competing:
        medians = np.ravel(sk.predict(fit, both, "median"))
        close(sk.contrast(fit, a, b, "median").table.estimate, [medians[0] - medians[1]])


@designs
@fitters("standard errors")
def test_a_ratio_is_a_linear_combination_or_a_ratio_of_hazards(case, design, sample):
    fit = fit_under(design, case, sample)
    cause = one_hazard(fit)
    combination = "1.5 * x" + "".join(f"_{name}" for name in cause.values())
    if isinstance(fit, sk.ParametricFit):
        both = pd.DataFrame([ROW, OTHER])
        hazards = np.asarray(sk.predict(fit, both, "hazard", times=TIMES))
        close(
            sk.contrast(fit, *settings_of(fit), times=TIMES).table.estimate, hazards[0] / hazards[1]
        )
        if not fit.family.positive or "marginal ratios" in case.lacks:
            return
    kind = (
        "time_ratio" if isinstance(fit, sk.ParametricFit) and fit.family.metric == "aft" else "hr"
    )
    found = sk.contrast(fit, {"x": 2}, {"x": 0.5}, kind, **cause).table
    expected = sk.lincom(fit, combination)
    close(np.log(found.estimate), expected.estimate)
    close(found[["std_error", "p_value"]], expected[["std_error", "p_value"]])


@designs
@fitters("standard errors")
def test_pooling_copies_of_a_fit_keeps_its_estimates_and_errors(case, design, sample):
    fit = fit_under(design, case, sample)
    pooled = sk.pool([fit, fit_under(design, case, sample)])
    close(pooled.coef, fit.coef)
    close(pooled.se, fit.se)
    assert fit.title in str(sk.summary(pooled))
    label = fit.design.terms[-1].label
    ours, own = sk.wald_test(pooled, label), sk.wald_test(fit, label)
    close(ours.statistic * ours.df, own.statistic * (1 - (own.df - 1) / own.variance_df))
