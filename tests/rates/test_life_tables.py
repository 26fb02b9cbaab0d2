"""`lifetable`."""

import numpy as np
import pandas as pd
import pytest
from support import assert_matches_r

import survkit as sk

Y, BREAKS = "Surv(futime, death) ~ ", [0, 12, 24, 60, 120, 240]


def test_the_table_matches_kmsurv(mgus2):
    result = sk.lifetable(Y + "1", mgus2, BREAKS, level=0.9)
    t = result.table
    counts = t[["n_risk", "n_event", "n_censor"]]
    assert_matches_r("rates", "actuarial", counts, t[["surv", "std_error"]])
    assert_matches_r("rates", "actuarial hazard", result.hazards[["hazard", "std_error"]])
    z = 1.6448536 * t.std_error / (t.surv * -np.log(t.surv))
    np.testing.assert_allclose(
        [t.conf_low, t.conf_high], [t.surv ** np.exp(k * z) for k in (1, -1)]
    )
    assert "Their later events (21) are not in the table" in repr(result)


def test_edges_and_ends():
    data = {"t": [0.3, 0.1, 0.35, 0.7, 0.05], "d": [1, 0, 1, 1, 0], "g": list("aaaab")}
    table = sk.lifetable("Surv(t, d) ~ g", data, [*np.arange(5) * 0.1, np.inf]).table
    assert list(table.strata) == ["g=a"] * 5 + ["g=b"]
    assert list(table.n_event) == [0, 0, 0, 2, 1, 0]  # though 3 * 0.1 exceeds 0.3
    np.testing.assert_allclose(table.surv, [1, 1, 1, 1 / 3, 0, 1])
    np.testing.assert_allclose(table.hazard, [0, 0, 0, 10, np.nan, 0])


def test_a_later_first_break_conditions_on_reaching_it(mgus2):
    whole = sk.lifetable(Y + "1", mgus2, BREAKS).table
    with pytest.warns(sk.SurvkitWarning, match="conditional on reaching time 12"):
        later = sk.lifetable(Y + "1", mgus2, BREAKS[1:]).table
    np.testing.assert_allclose(later.surv, whole.surv[1:] / whole.surv[0])


def test_frequencies_are_repeated_rows(mgus2):
    data = mgus2.assign(w=mgus2.id % 3)
    weighted = sk.lifetable(Y + "sex", data, BREAKS, weights="w").table
    repeated = sk.lifetable(Y + "sex", data.loc[data.index.repeat(data.w)], BREAKS).table
    pd.testing.assert_frame_equal(weighted, repeated)


def test_a_subjects_rows_are_joined(mgus2):
    split = sk.survsplit(Y + ".", mgus2[["id", "sex", "futime", "death"]], cut=[5, 12, 100])
    split, formula = split.sample(frac=1, random_state=1), "Surv(tstart, futime, death) ~ sex"
    joined = sk.lifetable(formula, split, BREAKS, id="id").table
    pd.testing.assert_frame_equal(joined, sk.lifetable(Y + "sex", mgus2, BREAKS).table)
    with pytest.raises(sk.SurvkitError, match="id="):
        sk.lifetable(formula, split, BREAKS)
    with pytest.raises(sk.SurvkitError, match="same weight"):
        sk.lifetable(formula, split, BREAKS, id="id", weights="1 + (tstart > 0)")


def test_late_entrants_are_exposed_for_what_is_left_of_the_interval():
    data = {"t0": [0, 0, 2, 6, 10], "t": [5, 15, 17, 8, 30], "d": [1, 0, 1, 0, 0]}
    table = sk.lifetable("Surv(t0, t, d) ~ 1", data, [0, 10, 20]).table
    assert list(table.n_risk) == [2, 3] and list(table.n_late) == [2, 0]
    np.testing.assert_allclose(table.surv, np.cumprod([1 - 1 / (2 + 0.8 + 0.2), 1 - 1 / 2.5]))


def test_delayed_entry_recovers_the_distribution():
    rng, n = np.random.default_rng(1), 200_000
    entry, event = rng.uniform(-1, 8, n).clip(0), 10 * rng.weibull(1.5, n)
    time = np.minimum(event, entry + rng.uniform(0, 15, n))
    data = pd.DataFrame({"t0": entry, "t": time, "d": time == event}).query("t > t0")
    table = sk.lifetable("Surv(t0, t, d) ~ 1", data, np.arange(0, 12.5, 0.5)).table
    np.testing.assert_allclose(table.surv, np.exp(-((table.right / 10) ** 1.5)), atol=0.005)


@pytest.mark.parametrize("status", [0, 1])
def test_a_stretch_with_nobody_at_risk_is_reported(status):
    data = {"t0": [0, 25], "t": [5, 35], "d": [status, 1]}
    with pytest.warns(sk.SurvkitWarning, match="nobody is left at risk"):
        sk.lifetable("Surv(t0, t, d) ~ 1", data, [0, 10, 20, 30, 40])


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (Y + "1", {"breaks": 12}, "two or more"),
        (Y + "1", {"breaks": [0, 12, 12]}, "increasing"),
        (Y + "1", {"breaks": [0, np.nan]}, "increasing"),
        (Y + "1", {"breaks": [-12, 12]}, "not be negative"),
        (Y + "1", {"breaks": [1000, 2000]}, "Nobody is followed"),
        (Y + "1", {"weights": "age / 70"}, "survfit"),
        (Y + "cluster(dxyr)", {}, "survfit"),
        ("Surv(futime, death + pstat, censored=0) ~ 1", {}, "competing risks. .* survfit"),
        ("Surv(futime, futime + 1, type='interval2') ~ 1", {}, "interval-censored"),
        ("Surv(futime - 2, death) ~ 1", {}, "negative in rows"),
    ],
)
def test_refusals(mgus2, formula, options, message):
    with pytest.raises(sk.SurvkitError, match=message):
        sk.lifetable(formula, mgus2, **{"breaks": BREAKS} | options)
