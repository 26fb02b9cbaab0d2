"""Older and abbreviated spellings that are still common in R scripts."""

import numpy as np
import pytest
from scipy.stats import rankdata
from support import answers, assert_matches_r

import survkit as sk

MODEL = "Surv(time, status) ~ karno"


@pytest.mark.parametrize(
    ("name", "transform"), [("rank", rankdata), ("late", lambda t: t > np.median(t))]
)
def test_a_time_transform_sees_every_row(name, transform, lung):
    fit = sk.coxph("Surv(time, status) ~ age + sex + strata(ph.ecog)", lung)
    assert_matches_r("r_habits", name, sk.cox_zph(fit, transform, global_=True).table)


def test_a_time_transform_counts_frequencies_as_rows(veteran):
    counted = veteran.assign(n=1 + np.arange(137) % 3)
    weighted = sk.coxph(MODEL, counted, ties="breslow", weights="n", weight_type="frequency")
    repeated = sk.coxph(MODEL, counted.loc[counted.index.repeat(counted.n)], ties="breslow")
    np.testing.assert_allclose(*(sk.cox_zph(fit, rankdata).table for fit in (weighted, repeated)))


def test_survsplit_without_a_formula(veteran):
    names = {"end": "time", "event": "status", "start": "from"}
    once = sk.survsplit(veteran[["time", "status", "karno"]], cut=[30, 90], id="id", **names)
    twice = sk.survsplit(data=once, cut=60, **names)
    for name, rows in (("split once", once), ("split twice", twice)):
        assert list(rows) == answers("r_habits")[name]["names"]
        assert_matches_r("r_habits", name, rows)


def test_survsplit_takes_names_as_names():
    rows = sk.survsplit({"a - b": [5], "if": [1]}, cut=2, end="a - b", event="if")
    assert rows.to_dict("list") == {"a - b": [2, 5], "if": [0, 1], "tstart": [0, 2]}


@pytest.mark.parametrize("type", ["linear", "link"])
def test_other_names_in_predict(type, veteran):
    found = sk.predict(sk.survreg(MODEL, veteran), {"karno": [30, 80]}, type=type, se=True)
    assert_matches_r("r_habits", "linear", found.fit, found.se_fit)


def test_braces_hold_one_expression(veteran):
    fit = sk.coxph(
        "Surv(time, status) ~ {karno + age}", veteran, subset="{{trt == 1} & {age > 40}}"
    )
    assert_matches_r("r_habits", "braces", fit.coef)


def test_options_that_change_nothing(veteran):
    fit = sk.coxph(MODEL, veteran, surv=True, time_inc=12)
    assert str(sk.summary(fit, cor=False)) == str(sk.summary(sk.coxph(MODEL, veteran)))


def test_the_documented_ways_to_rs_summaries_of_curves(veteran):
    curves = sk.survfit("Surv(time, status) ~ trt", veteran)
    means = sk.rmst(curves, veteran.time.max(), extend=True)
    assert_matches_r("r_habits", "rmean", means[["estimate", "std_error"]])
    steps = sk.tidy(curves).query("surv > 0")
    assert_matches_r("r_habits", "error of the log", steps.std_error / steps.surv)
    assert str(sk.summary(curves, time=30)) == str(sk.summary(curves, times=30))


def test_the_curves_of_one_new_row_are_named_by_stratum(veteran):
    fit = sk.coxph(f"{MODEL} + strata(trt)", veteran)
    assert sk.survfit(fit, {"karno": [60]}).labels == ("trt=1", "trt=2")


def test_an_error_in_a_call_without_data_names_no_other_function(veteran):
    with pytest.raises(sk.SurvkitError, match="karno") as caught:
        sk.coxph(MODEL, env=dict(veteran[["time", "status"]]))
    assert "model_frame" not in str(caught.value)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: sk.survsplit(d, cut=30, end="time"), 'event="status"'),
        (lambda d: sk.survsplit(MODEL, cut=30), "needs the data"),
        (lambda d: sk.coxph(MODEL, d, subset="{trt == 1)"), "Expected '}'"),
        (lambda d: sk.summary(sk.survreg(MODEL, d), correlation=True), "fit.vcov"),
        (lambda d: sk.summary(sk.intervalreg(MODEL, d), type="hazard"), "use predict"),
        (lambda d: sk.cox_zph(sk.coxph(MODEL, d), global_=False), "GLOBAL"),
        (lambda d: sk.cox_zph(sk.coxph(MODEL, d), np.argsort), "equal times"),
        (lambda d: sk.cox_zph(sk.coxph(MODEL, d), np.mean), "for each time"),
    ],
)
def test_a_wrong_call_names_the_way(call, message, veteran):
    with pytest.raises(sk.SurvkitError, match=message):
        call(veteran)
