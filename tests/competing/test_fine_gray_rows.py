"""Fine-Gray regression with delayed entry, (start, stop] rows and tt()."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survkit as sk
from tests.support import assert_matches_r

AREA, TIMES, MAN = "fine_gray_rows", [12, 60, 240], {"age": [70], "sex": ["M"]}
MGUS = "Surv(entry, etime, cause, censored=0) ~ "
RIGHT, LATE = "Surv(time, cause, censored=0) ~ ", "Surv(entry, time, cause, censored=0) ~ "
TERMS = {"fixed": ("x + z", None), "tt": ("tt(x) + x + z", "x * log(t)")}
with_and_without_tt = pytest.mark.parametrize(("terms", "tt"), TERMS.values(), ids=TERMS)


def split(data, cuts, time="time"):
    """Cut each row at the times that fall within it."""
    pieces = []
    for low, high in zip([-np.inf, *cuts], [*cuts, np.inf], strict=True):
        rows = data[(data["entry"] < high) & (data[time] > low)]
        ends = {"entry": rows["entry"].clip(lower=low), time: rows[time].clip(upper=high)}
        pieces.append(rows.assign(**ends, cause=rows["cause"] * (rows[time] <= high)))
    return pd.concat(pieces).rename_axis("subject").reset_index()


def numbers(fit, new):
    """Estimates and standard errors, by each of the routes that compute them."""
    found = fit.predict(new, "cif", times=[2, 5, 9], se_fit=True)
    curves = sk.survfit(fit, new)
    tables = [sk.tidy(curves, [3, 8])[["pstate", "std_error"]], sk.rmst(curves, 7)]
    parts = [fit.coef, fit.vcov, found.fit, found.se_fit]
    return np.concatenate(
        [np.ravel(x) for x in parts + [t.select_dtypes("number") for t in tables]]
    )


def test_delayed_entry_matches_finegray(mgus):
    fit = sk.crr(MGUS + "age + sex", mgus, 1)
    cif = fit.predict(MAN, "cif", times=TIMES)
    assert_matches_r(AREA, "late", fit.coef, fit.vcov_model, fit.loglik, cif)
    assert_matches_r(AREA, "late martingale", fit.residuals())
    assert_matches_r(AREA, "late strata", sk.crr(MGUS + "age + strata(sex)", mgus, 1).coef)


def test_covariates_keep_their_last_values(mgus):
    rows = split(mgus, [24, 100], "etime")
    rows["stage"] = np.searchsorted([24, 100], rows["entry"], "right") * (rows["id"] % 2)
    assert_matches_r(AREA, "rows", sk.crr(MGUS + "age + stage", rows, 1, id="id").coef)


def test_tt_matches_cmprsk_and_finegray(mgus):
    formula = "Surv(etime, cause, censored=0) ~ age + sex + tt(age) + tt(1 * (sex == 'M'))"
    fit = sk.crr(formula, mgus, 1, tt=["x * log(t)", lambda x, t: x * t / 100])
    cif = fit.predict(MAN, "cif", times=TIMES)
    assert_matches_r(AREA, "tt", fit.coef, fit.vcov, fit.loglik, cif)
    assert_matches_r(AREA, "tt schoenfeld", fit.residuals("schoenfeld").groupby("time").sum())
    late = sk.crr(MGUS + "age + sex + tt(age)", mgus, 1, tt="x * log(t)")
    assert_matches_r(AREA, "late tt", late.coef)


@pytest.fixture
def histories(small):
    """Subjects with late entries, gaps, and a covariate and a weight that change."""
    rows = split(small, [2, 4.5, 7])
    rows["z"] = (rows["z"] + (rows["entry"] >= 4.5) * rows["subject"]) % 2
    rows["w"] *= 1 + (rows["entry"] >= 7) / 2
    return rows[(rows["subject"] % 5 > 0) | (rows["entry"] != 2)].reset_index(drop=True)


def test_the_baseline_alone_gives_the_aalen_johansen_curve(histories):
    steps = sk.basehaz(sk.crr(LATE + "1", histories, 1, weights="w", id="subject"))
    entry, time, cause, w = (histories[name] for name in ("entry", "time", "cause", "w"))
    free, expected = 1.0, [0.0]
    for t in steps["time"]:
        at_risk = w[(entry < t) & (time >= t)].sum()
        expected.append(expected[-1] + free * w[(time == t) & (cause == 1)].sum() / at_risk)
        free *= 1 - w[(time == t) & (cause > 0)].sum() / at_risk
    assert_allclose(1 - np.cumprod(1 - np.diff(steps["hazard"], prepend=0)), expected[1:])


@with_and_without_tt
def test_standard_errors_are_derivatives_by_the_weights(histories, terms, tt):
    formula, new = LATE + terms + " + strata(s) + offset(o)", histories.iloc[[3, 8]]
    groups = histories["family"] % 6

    def fitted(weights):
        return sk.crr(formula, histories, 1, tt=tt, weights=weights, id="subject", cluster=groups)

    def estimates(fit):
        return np.append(fit.coef, fit.predict(new, "cif", times=[1, 4.5, 9]))

    def slope(group, step=1e-4):
        up, down = (fitted(histories["w"] * (1 + h * (groups == group))) for h in (step, -step))
        return (estimates(up) - estimates(down)) / (2 * step)

    fit, slopes = fitted("w"), np.array([slope(group) for group in range(6)])
    errors = np.append(fit.se, fit.predict(new, "cif", times=[1, 4.5, 9], se_fit=True).se_fit)
    assert_allclose(errors, np.linalg.norm(slopes, axis=0), rtol=1e-5)
    dfbeta = fit.residuals("dfbeta").groupby(groups).sum()
    assert_allclose(dfbeta, slopes[:, : len(fit.coef)], atol=1e-6)


@with_and_without_tt
@pytest.mark.parametrize("late", [False, True])
def test_splitting_a_subject_changes_nothing(small, terms, tt, late):
    small["entry"] *= late
    options, terms = {"tt": tt, "weights": "w"}, terms + " + strata(s)"
    whole = sk.crr((LATE if late else RIGHT) + terms, small, 1, **options)
    rows = split(small, [0.5, 2, 4.5, 7]).sample(frac=1, random_state=1)
    parts = sk.crr(LATE + terms, rows, 1, id="subject", **options)
    assert_allclose(numbers(parts, small.head(2)), numbers(whole, small.head(2)))
    for kind in ("martingale", "score"):
        by_subject = parts.residuals(kind).groupby(rows["subject"]).sum()
        assert_allclose(by_subject, whole.residuals(kind), atol=1e-9)


@pytest.mark.parametrize("response", [RIGHT, LATE])
def test_a_tt_that_ignores_time_is_a_plain_term(small, response):
    rest, options = " + z + strata(s) + offset(o)", {"weights": "w", "cluster": "family"}
    plain = sk.crr(response + "x" + rest, small, 1, **options)
    varying = sk.crr(response + "tt(x)" + rest, small, 1, tt="x + k * t", env={"k": 2}, **options)
    assert_allclose(numbers(varying, small.head(2)), numbers(plain, small.head(2)))
    assert_allclose(sk.update(varying).coef, plain.coef)


def test_a_missing_value_leaves_a_gap(histories):
    holed = histories.assign(x=histories["x"].mask(histories.index % 11 == 0))
    fit, without = (sk.crr(LATE + "x + z", d, 1, id="subject") for d in (holed, holed.dropna()))
    assert_allclose(fit.vcov, without.vcov)
    assert fit.residuals().isna().equals(holed["x"].isna())


@with_and_without_tt
def test_saved_and_pickled_fits(histories, terms, tt, tmp_path):
    fit, new = sk.crr(LATE + terms, histories, 1, tt=tt, id="subject"), histories.head(3)
    sk.save(fit, tmp_path / "fit.json")
    for model in sk.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit)):
        assert_allclose(*(sk.predict(each, new, "cif", times=[2, 9]) for each in (model, fit)))
        assert sk.prediction_types(model) == sk.prediction_types(fit)


def test_the_printout_says_when_rows_are_taken_for_subjects(small):
    assert "separate subject" in " ".join(str(sk.crr(LATE + "x", small, 1)).split())
    assert "separate" not in str(sk.crr(LATE + "x", small, 1, id=small.index))


def test_validate_leaves_out_the_concordance_of_late_entries(small):
    table = sk.validate(sk.crr(LATE + "x + z", small, 1), n=3, seed=1).table
    assert list(table["metric"]) == ["slope"]


def test_a_risk_set_that_dies_out(small):
    def with_first(cause):
        first = small.head(1).assign(entry=-2, time=-1, cause=cause)
        return sk.crr(LATE + "x + strata(s)", pd.concat([first, small], ignore_index=True), 1)

    for harmless in (0, 1):
        assert_allclose(with_first(harmless).vcov, sk.crr(LATE + "x + strata(s)", small, 1).vcov)
    with pytest.raises(sk.SurvkitError, match="By time -1, everyone at risk in s=0 has had"):
        with_first(2)


def test_separation_counts_the_rows_that_stay_at_risk():
    data = {"time": [1, 2, 3, 4], "cause": [2, 1, 1, 0], "x": [0, 1, 1, 0]}
    with pytest.warns(sk.SurvkitWarning, match="infinite"):
        assert sk.crr(RIGHT + "tt(x)", data, 1, tt="x * t").infinite
    assert not sk.crr(RIGHT + "tt(x)", data | {"x": [2, 1, 1, 0]}, 1, tt="x * t").infinite


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: sk.crr(LATE + "x", d.assign(cause=1 + d["s"]), 1, id="subject"), "an event"),
        (lambda d: sk.crr(LATE + "x", d.assign(entry=d["entry"] / 2), 1, id="subject"), "twice"),
        (lambda d: sk.crr(LATE + "tt(x)", d, 1), "needs the option tt="),
        (lambda d: sk.crr(LATE + "x", d, 1, tt="x * t"), "no tt"),
        (lambda d: sk.crr(LATE + "tt(x)", d, 1, tt="x * t").predict(type="lp"), "changes with"),
        (lambda d: sk.concordance(sk.crr(LATE + "x", d, 1, id="subject")), "entry"),
        (
            lambda d: sk.survfit(sk.crr(LATE + "x", d, 1), d[d["subject"] == 1], id="subject"),
            "path",
        ),
    ],
)
def test_refusals(histories, call, message):
    with pytest.raises(sk.SurvkitError, match=message):
        call(histories)
