"""`pyears` and `tcut`."""

import pickle
from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import assert_matches_r

import survkit as sk

Y = "Surv(futime, death) ~ "
AGE = "tcut(age, c(50, 60, 75, 90), scale=12)"
COUNTED, LIMITS = ["pyears", "n", "event"], ["conf_low", "conf_high"]


def test_bands_and_exact_intervals_match_r(mgus2):
    formula = f"{Y}{AGE} + sex + tcut(dxyr * 12, c(1970, 1985, 1995) * 12)"
    result = sk.pyears(formula, mgus2, scale=12, per=1000, level=0.9)
    assert_matches_r("rates", "bands", result.table[COUNTED])
    assert_matches_r("rates", "exact", result.table[LIMITS], result.outside["pyears"])
    whole = result.total[["pyears", "event"]] + result.outside
    np.testing.assert_allclose(whole, [mgus2.futime.sum() / 12, mgus2.death.sum()])


def test_start_stop_rows_match_r(heart):
    result = sk.pyears("Surv(start, stop, event) ~ surgery + tcut(0, c(0, 30, 100, 365))", heart)
    assert_matches_r("rates", "start stop", result.table[COUNTED])


def test_an_event_with_no_follow_up_counts_as_in_r():
    data = {"time": [0, 0, 0, 15, 4], "status": [1, 1, 0, 1, 0], "x": [0, 10, 5, 5, 2]}
    with pytest.warns(sk.SurvkitWarning, match="no follow-up in rows 0, 1"):
        result = sk.pyears("Surv(time, status) ~ tcut(x, c(0, 10, 20))", data)
    assert_matches_r("rates", "no follow-up", result.table[COUNTED])


@pytest.mark.parametrize("n", [40, 60_000])
@pytest.mark.parametrize("breaks", [[-np.inf, 20, 30, 45], [10, 10.001, 33, 50, np.inf]])
def test_cells_are_the_overlaps_in_exact_arithmetic(n, breaks):
    """In thousandths the data are whole numbers, and many entries and exits are on a break."""
    rng = np.random.default_rng(1)
    a, b, start = (100 * rng.integers(-20, top, n) for top in (400, 100, 30))
    stop, event = start + 100 * rng.integers(1, 300, n), rng.integers(2, size=n)
    data = {"a": a / 1000, "b": 1990 + b / 1000, "t0": start / 1000, "t": stop / 1000, "d": event}
    formula = "Surv(t0, t, d) ~ tcut(a, k) + tcut(b, seq(1990, 2020, 2.5))"
    expected = []
    ages, periods = np.round(np.multiply(breaks, 1000)), range(0, 30_001, 2500)
    for (a0, a1), (b0, b1) in product(pairwise(ages), pairwise(periods)):
        enters = np.max([start, a0 - a, b0 - b], axis=0)
        leaves = np.min([stop, a1 - a, b1 - b], axis=0)
        if (inside := leaves > enters).any():
            time = (leaves - enters)[inside].sum() / 1000
            expected.append([time, inside.sum(), event[inside & (leaves == stop)].sum()])
    table = sk.pyears(formula, data, env={"k": breaks}).table
    np.testing.assert_allclose(table[COUNTED], expected, rtol=1e-8)


def test_a_cell_for_each_of_many_rows():
    rng, n = np.random.default_rng(2), 120_000
    data = pd.DataFrame({"id": np.arange(n), "t": rng.uniform(0, 9, n)})
    table = sk.pyears("Surv(t) ~ id + tcut(0, 0:10)", data).table
    assert len(table) == np.ceil(data.t).sum()
    np.testing.assert_allclose(table.groupby("id", observed=True).pyears.sum(), data.t)


def test_levels_are_ordered_and_none_is_empty(mgus2):
    bands = 'tcut(age, c(0, 5, 70, 130), c("child", "young", "old"), 12)'
    result = sk.pyears(f"{Y}{bands} + I(hgb > 12)", mgus2)
    first = result.table[result.terms[0]].cat
    assert first.ordered and list(first.categories) == ["young", "old"]
    assert list(result.table["I(hgb > 12)"]) == ["FALSE", "TRUE"] * 2
    assert result.frame.dropped == {"missing values": mgus2.hgb.isna().sum()}
    assert sk.tidy(pickle.loads(pickle.dumps(result))).equals(result.table)


def test_bands_of_dates():
    data = {"entry": pd.to_datetime(["1999-12-22", "2000-01-06"]), "t": [400, 10]}
    formula = 'Surv(t) ~ tcut(entry, c("1990-01-01", "2000-01-01", "2010-01-01"))'
    table = sk.pyears(formula, data).table
    assert list(table.pyears) == [10, 400] and table.iloc[0, 0] == "(1990-01-01,2000-01-01]"
    with pytest.warns(sk.SurvkitWarning, match="counts days"):
        sk.pyears(formula, data, scale=12)
    with pytest.raises(sk.SurvkitError, match="must be dates too"):
        sk.pyears("Surv(t) ~ tcut(entry, c(1990, 2000))", data)


def test_a_cause_treats_the_others_as_censored(mgus2):
    formula = "Surv(ptime, ifelse(pstat == 1, 1, 2 * death), censored=0) ~ sex"
    table = sk.pyears(formula, mgus2, cause=1).table
    assert table.equals(sk.pyears("Surv(ptime, pstat) ~ sex", mgus2).table)
    with pytest.raises(sk.SurvkitError, match="cause="):
        sk.pyears(formula, mgus2)


@pytest.mark.parametrize("cluster", [None, "dxyr"])
def test_frequencies_are_repeated_rows(mgus2, population, rmap, cluster):
    data = mgus2.assign(w=mgus2.id % 4)
    call = {"scale": 12, "ratetable": population, "rmap": rmap, "cluster": cluster}
    weighted = sk.pyears(Y + AGE, data, weights="w", **call)
    repeated = sk.pyears(Y + AGE, data.loc[data.index.repeat(data.w)], **call)
    pd.testing.assert_frame_equal(weighted.table, repeated.table)
    pd.testing.assert_series_equal(weighted.total, repeated.total)


def test_frequencies_repeat_subjects_with_several_events(bladder2):
    data = bladder2.assign(w=1 + bladder2.id % 2)
    copies = pd.concat([data, data[data.w == 2].assign(id=lambda d: -d.id)])
    formula = "Surv(start, stop, event) ~ rx"
    weighted = sk.pyears(formula, data, weights="w", id="id").table
    pd.testing.assert_frame_equal(weighted, sk.pyears(formula, copies, id="id").table)
    assert (weighted.conf_high > sk.pyears(formula, copies).table.conf_high).all()


def test_sampling_weights_match_r_and_their_unit_does_not_matter(mgus2):
    formula = Y + "sex + tcut(age * 12, c(0, 70, 130) * 12)"
    one, other = (sk.pyears(formula, mgus2, 12, weights=f"age / {k}").table for k in (70, 0.13))
    assert_matches_r("rates", "weighted", one[COUNTED])
    np.testing.assert_allclose(one[["rate", *LIMITS]], other[["rate", *LIMITS]])


def test_copies_in_one_cluster_add_no_information(mgus2):
    """The sandwich exceeds the Poisson variance here, so it alone sets the interval."""
    table = sk.pyears(Y + "1 + cluster(id)", pd.concat([mgus2] * 3)).table
    events, time = mgus2.death.sum(), mgus2.futime.sum()
    count = events**2 / ((mgus2.death - events / time * mgus2.futime) ** 2).sum()
    limits = stats.gamma.ppf([0.025, 0.975], [count, count + 1]) / count * events / time
    np.testing.assert_allclose(table.loc[0, LIMITS], limits)


def test_clusters_that_agree_by_chance_leave_the_exact_interval():
    data = {"t": [5, 5, 4, 3, 2], "d": [1, 1, 1, 0, 0], "g": list("aabcc"), "site": range(5)}
    result = sk.pyears("Surv(t, d) ~ g", data, cluster="site")
    exact = sk.pyears("Surv(t, d) ~ g", data).table
    np.testing.assert_allclose(result.table[LIMITS][:1], exact[LIMITS][:1])
    assert result.table[LIMITS][1:].isna().all(axis=None) and "single cluster" in repr(result)


def test_follow_up_counted_twice_is_refused(heart):
    with pytest.raises(sk.SurvkitError, match="at risk twice"):
        sk.pyears("Surv(start, stop, event) ~ 1", pd.concat([heart, heart[:1]]), id="id")


@pytest.mark.parametrize("term", ["tcut(age, c(0, 70, Inf))", "tcut(dxyr, c(1960, 1980, 2100))"])
def test_bands_in_years_against_follow_up_in_months(mgus2, term):
    with pytest.warns(sk.SurvkitWarning, match="seems to be in years"):
        sk.pyears(Y + term, mgus2)
    with pytest.warns(sk.SurvkitWarning, match="seems to be in years"):
        sk.pyears(Y + term, mgus2, scale=12, subset="futime < 60")


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (Y + "tcut(age * 365, c(0, 50, 70))", {}, "No follow-up lies within the bands"),
        (Y + "tcut(age, 3)", {}, "two or more"),
        (Y + "tcut(age, c(70, 50))", {}, "increasing"),
        (Y + "tcut(age, 1:3, labels=c('a', 'a'))", {}, "its own name"),
        (Y + "tcut(age, 1:3, scale=0)", {}, "positive"),
        (Y + "factor(tcut(age, 1:3))", {}, "term of its own"),
        (Y + "sex * age", {}, "no interaction"),
        (Y + "n", {}, r"write factor\(n\)"),
        (Y + "1", {"scale": 0}, "scale=0"),
        (Y + "1", {"per": -1}, "per=-1"),
        (Y + "1", {"level": 95}, "level=95"),
        (Y + "1", {"cause": 1}, "competing risks"),
        ("Surv(futime - 2, death) ~ 1", {}, "negative in rows 88"),
        ("Surv(0 * futime, 0 * death) ~ 1", {}, "no person-time"),
        ("Surv(futime, futime + 1, type='interval2') ~ 1", {}, "intervalreg"),
    ],
)
def test_refusals(mgus2, formula, options, message):
    with pytest.raises(sk.SurvkitError, match=message):
        sk.pyears(formula, mgus2.assign(n=1), **options)
