"""Plots of smoothed hazards, and of families over the observed curve."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survkit as sk
from survkit.plots.annotations import Annotations

LUNG, FORMULA = sk.load_dataset("lung"), "Surv(time, status) ~ sex"
GRID = np.linspace(10, 3000, 60)


def heights(ax, label):
    return next(line.get_ydata() for line in ax.lines if line.get_label() == label)


def test_a_smoothed_hazard_is_the_predicted_one_in_the_axis_unit():
    curves = sk.survfit(FORMULA, LUNG)
    ax = sk.plot(curves, "hazard", bandwidth=146.1, xscale=365.25)
    years, rate = ax.lines[1].get_data()
    expected = sk.predict(curves, {"sex": [2]}, "hazard", times=years * 365.25, bandwidth=146.1)
    assert_allclose(rate, 365.25 * np.ravel(expected))
    assert Annotations.on(ax).notes == [["Bandwidth 0.4"]]
    assert (LUNG.time[LUNG.sex == 2] >= years[-1] * 365.25).sum() >= 10


def test_each_cause_has_its_hazard():
    fit = sk.coxph("Surv(time, status, censored=0) ~ age", sk.load_dataset("pbc"))
    ax = sk.plot(fit, "hazard", newdata={"age": [50]}, times=GRID)
    for cause in "12":
        expected = sk.predict(fit, {"age": [50]}, "hazard", times=GRID, cause=cause)
        assert_allclose(heights(ax, cause), np.ravel(expected))


def test_a_loaded_robust_model_has_a_hazard_but_no_band(tmp_path):
    fit = sk.coxph(FORMULA, LUNG, cluster="inst")
    sk.save(fit, tmp_path / "model.json")
    with pytest.warns(sk.SurvkitWarning, match="no confidence bands"):
        ax = sk.plot(sk.survfit(sk.load(tmp_path / "model.json")), "hazard")
    assert_allclose(ax.lines[0].get_ydata(), sk.plot(fit, "hazard").lines[0].get_ydata())
    assert not ax.collections[0].get_paths()


@pytest.mark.parametrize(("copies", "tolerance"), [(1, 1e-9), (20, 2e-3)])
def test_each_arm_has_the_weighted_mixture_of_its_rows(copies, tolerance):
    data = pd.concat([LUNG] * copies, ignore_index=True)
    result = sk.compare(FORMULA + " + age", data, dist=["lognormal"], weights="time / 99")
    women = data[data.sex == 2]
    surv, hazard = (
        sk.predict(result.fits["lognormal"], women, kind, times=GRID).to_numpy()
        for kind in ("survival", "hazard")
    )
    weights = women.time.to_numpy()
    means = {"survival": weights @ surv / weights.sum()}
    means["hazard"] = weights @ (surv * hazard) / (weights @ surv)
    for kind, expected in means.items():
        panel = sk.plot(result, kind, times=GRID)[1]
        assert panel.get_title().startswith("sex=2")
        assert_allclose(heights(panel, "lognormal"), expected, tolerance)
    assert heights(sk.plot(result, at={}), "Kaplan-Meier")[0] == 1


def test_delayed_entry_counts_from_the_first_entry():
    data = LUNG.assign(entry=50 + LUNG.age).query("time > entry")
    result = sk.compare("Surv(entry, time, status) ~ 1", data, dist=["weibull"])
    fit, first = result.fits["weibull"], data.entry.min()
    expected = np.ravel(sk.predict(fit, data[:1], "survival", times=GRID, given=first))
    found = heights(sk.plot(result, times=GRID), "weibull")
    assert_allclose(found, np.where(first > GRID, np.nan, expected))


def test_splitting_subjects_changes_no_curve():
    data = LUNG[:100].assign(id=range(100), status=LUNG.status - 1)
    split = sk.survsplit("Surv(time, status) ~ age + id", data, cut=[100, 300])
    whole = sk.compare("Surv(time, status) ~ age", data, dist="weibull")
    parts = sk.compare("Surv(tstart, time, status) ~ age", split, dist="weibull", id="id")
    assert_allclose(*(heights(sk.plot(r, times=GRID), "weibull") for r in (whole, parts)), 1e-4)


def test_only_the_rows_of_the_table_are_drawn_over_turnbulls_curve():
    result = sk.compare('Surv(ltime, rtime, type="interval") ~ 1', sk.load_dataset("cosmesis"))
    best = result.sort_values("aic")[:2]
    legend = sk.plot(best).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["Turnbull", *best.index]
    with pytest.raises(sk.SurvkitError, match="index must name"):
        sk.plot(result.reset_index())


def test_relative_survival_is_not_set_against_deaths_from_all_causes():
    result = sk.compare("Surv(time, status) ~ bhazard(age / 1e6)", LUNG, dist=["weibull"])
    for drawn in (result, result.fits["weibull"]):
        ax = sk.plot(drawn, "survival")
        assert (len(ax.lines), ax.get_ylabel()) == (1, "Relative survival")
    with pytest.raises(sk.SurvkitError, match="all causes"):
        sk.plot(result.fits["weibull"], "survival", observed=True)
