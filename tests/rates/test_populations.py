"""`RateTable`, the SMR and `survexp`."""

import numpy as np
import pandas as pd
import pytest
from support import assert_matches_r

import survkit as sk

Y, SMR = "Surv(futime, death) ~ ", ["smr", "smr_low", "smr_high"]


def test_the_smr_matches_r(mgus2, population, rmap):
    formula = Y + "sex + tcut(age, c(40, 70, 85, 130), scale=12)"
    result = sk.pyears(formula, mgus2, 12, 1000, population, rmap)
    assert_matches_r("rates", "smr", result.table.expected, result.table[SMR], result.total[SMR])
    assert "covers year 1960 to 2000, and the rate table 1970 to 1995" in repr(result)


def test_expected_events_begin_at_entry(mgus2, population, rmap):
    late = mgus2[mgus2.futime > 6]
    result = sk.pyears("Surv(6, futime, death) ~ sex", late, 12, 1, population, rmap)
    assert_matches_r("rates", "late entry", result.table.expected)


def test_expected_survival_matches_r(mgus2, population, rmap):
    table = sk.survexp("~ sex", mgus2, population, rmap, [3, 12, 92.4, 360], scale=12).table
    assert_matches_r("rates", "ederer", table.surv)


def test_expected_survival_keeps_the_times_and_takes_weights(mgus2, population, rmap):
    data, times = mgus2.assign(w=mgus2.id % 3), [10, 0, *np.linspace(0.1, 20, 500), 10]
    weighted = sk.survexp("~ 1", data, population, rmap, times, weights="w").table
    repeated = sk.survexp("~ 1", data.loc[data.index.repeat(data.w)], population, rmap, times).table
    pd.testing.assert_frame_equal(weighted, repeated)
    assert list(weighted.time) == times and weighted.surv[1] == 1
    alone = sk.survexp("~ 1", data, population, rmap, 10, weights="w").table
    np.testing.assert_allclose(weighted.surv.iloc[[0, -1]], alone.surv[0])


def test_the_hazard_at_exit_is_a_look_up(mgus2, cells, population, rmap):
    data = mgus2.set_axis(mgus2.index[::-1]).assign(age=lambda d: d.age.where(d.id != 2))
    attained = {
        "age": (data.age + data.futime // 12).clip(upper=95),
        "year": np.floor(data.dxyr + 0.3 + data.futime / 12).clip(1970, 1995),
    }
    expected = data[["sex"]].assign(**attained).merge(cells.astype({"age": float}), "left").rate
    hazard = population.hazard(data, rmap, "futime", scale=12)
    np.testing.assert_allclose(hazard, expected / 12)
    assert hazard.index.equals(data.index) and hazard.isna().sum() == 1


def test_dates_constants_and_values_in_rmap():
    rates = {"age": 50, "year": [1999, 2000, 2001], "sex": "F", "rate": [0.1, 0.2, 0.4]}
    population = sk.RateTable(rates, by=["sex"])
    data = {"t": [1.0, 1.0], "entry": pd.to_datetime(["2000-07-02", None])}  # mid leap year
    result = sk.pyears(
        "Surv(t) ~ 1", data, 1, 1, population, {"age": [50, 60], "year": "entry", "sex": "F"}
    )
    assert result.total["expected"] == pytest.approx(0.3)
    assert result.frame.dropped == {"missing values": 1}


def test_a_rate_table_gives_its_cells_back(cells, population):
    assert sk.tidy(population).equals(
        cells.sort_values(["sex", "age", "year"], ignore_index=True)[["sex", "age", "year", "rate"]]
    )
    assert "1970 to 1995" in repr(population)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda g: g.drop(index=4000),
            "missing 1 of its cells, the first at sex=F, age=76, year=1994",
        ),
        (lambda g: g[:-1], "sex=M, age=95, year=1995"),
        (lambda g: g[g.age % 5 == 0], "every single year"),
        (lambda g: pd.concat([g, g[3:4]]), "several rows for sex=M, age=0, year=1971"),
        (lambda g: g.assign(rate=-g.rate), "0 or more"),
        (lambda g: g.assign(rate=g.rate.where(g.index != 7)), "finite, but is not in row 7"),
        (lambda g: g.assign(sex=g.sex.where(g.index != 7)), "known, but is not in row 7"),
        (lambda g: g.assign(rate=g.rate * 1e5), "per 100,000"),
        (lambda g: g.assign(rate=np.exp(-g.rate)), "probability of surviving"),
        (lambda g: g.assign(age=g.age * 365), "age in years"),
        (lambda g: g.assign(age=g.age + 0.5), "whole number"),
        (lambda g: g.rename(columns={"rate": "rates"}), "Did you mean 'rates'"),
        (lambda g: g[:0], "no rows"),
    ],
)
def test_faulty_rate_tables(cells, change, message):
    with pytest.raises(sk.SurvkitError, match=message):
        sk.RateTable(change(cells), by="sex")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"age": "age * 365.25"}, "age in years at time 0, but is 32142 in row 0"),
        ({"age": "age - 60"}, "age in years"),
        ({"age": "born"}, "holds dates"),
        ({"year": "dxyr - 1900"}, "has the value 81"),
        ({"year": "(dxyr - 1960) * 365"}, "calendar year in full"),
        ({"sex": "ifelse(sex == 'M', 'male', 'F')"}, "no sex 'male'"),
        ({"sex": None}, "for 'sex'"),
        ({"race": "sex"}, "names 'race'"),
        ({"age": "NA + age"}, "no rows left"),
    ],
)
def test_faulty_rmaps(mgus2, population, rmap, change, message):
    data = mgus2.assign(born=pd.Timestamp("1920-01-01"))
    rmap = {name: each for name, each in (rmap | change).items() if each}
    with pytest.raises(sk.SurvkitError, match=message):
        sk.pyears(Y + "1", data, 12, 1, population, rmap)
    with pytest.raises(sk.SurvkitError, match=message):
        sk.survexp("~ 1", data, population, rmap, 5)


def test_a_wrong_scale_is_not_silent(mgus2, population, rmap):
    with pytest.raises(sk.SurvkitError, match="past the age of 130"):
        sk.pyears(Y + "1", mgus2, ratetable=population, rmap=rmap)
    with pytest.raises(sk.SurvkitError, match="past the age of 130"):
        population.hazard(mgus2, rmap, "futime")
    with pytest.warns(sk.SurvkitWarning, match="age of 130 in row 0"):
        sk.pyears("Surv(ifelse(id == 1, 999, futime)) ~ 1", mgus2, 12, 1, population, rmap)
    with pytest.warns(sk.SurvkitWarning, match="longest follow-up is only"):
        sk.pyears("Surv(futime / 12, death) ~ 1", mgus2, 365.25, 1, population, rmap)
    with pytest.raises(sk.SurvkitError, match="scale="):
        sk.survexp("~ 1", mgus2, population, rmap, [365, 730])
    with pytest.warns(sk.SurvkitWarning, match="even the youngest"):
        sk.survexp("~ 1", mgus2, population, rmap, [60, 120])


def test_other_refusals(mgus2, cells, population, rmap):
    with pytest.raises(sk.SurvkitError, match="Leave out the left side"):
        sk.survexp("futime ~ sex", mgus2, population, rmap, 5)
    with pytest.raises(sk.SurvkitError, match="between 0 and"):
        sk.survexp("~ 1", mgus2, population, rmap, -1)
    for ratetable in (None, cells):
        with pytest.raises(sk.SurvkitError, match="must be a RateTable"):
            sk.pyears(Y + "1", mgus2, 12, 1, ratetable, rmap)
