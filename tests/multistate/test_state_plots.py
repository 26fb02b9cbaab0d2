import numpy as np
import pandas as pd
import pytest
from plots.reading import curves_on, faults_of, legend_of, table_of, texts

import survkit as sk

Y = "Surv(start, stop, event)"


@pytest.fixture
def curves(mgus1):
    return sk.survfit(f"{Y} ~ 1", mgus1, id="id")


def first_points(ax):
    return np.array([line.get_xydata()[0] for line in curves_on(ax)])


def test_lines_are_the_probabilities_of_the_states(curves):
    ax, table = sk.plot(curves), sk.tidy(curves)
    assert (legend_of(ax), ax.get_ylabel()) == (["pcm", "death"], "Probability in state")
    for line, state in zip(curves_on(ax), ["pcm", "death"], strict=True):
        np.testing.assert_allclose(line.get_ydata(), [0, *table["pstate"][table["state"] == state]])
    assert not faults_of(ax.figure)
    assert sk.plot(curves, state="pcm").get_ylabel() == "Probability in state: pcm"


def test_curves_start_from_the_mix_before_a_transition_at_the_start_itself():
    event = pd.Categorical.from_codes([1, 2, 0, 2, 0], ["censor", "ill", "dead"])
    rows = {"start": [0, 0.5, 1, 1, 3], "stop": [2, 4, 5, 6, 7], "event": event, "id": range(5)}
    rows["now"] = ["well", "ill", "well", "well", "ill"]
    ax = sk.plot(sk.survfit(f"{Y} ~ 1", pd.DataFrame(rows), id="id", istate="now"))
    assert legend_of(ax) == ["well", "ill", "dead"]
    np.testing.assert_allclose(first_points(ax), [[2, 0.75], [2, 0.25], [2, 0]])


def test_curves_from_data_and_from_a_model_start_from_p0(mgus1):
    start = {"start_time": 1000, "p0": [0.3, 0.7, 0]}
    fit = sk.coxph(f"{Y} ~ age", mgus1, id="id")
    for each in sk.survfit(f"{Y} ~ 1", mgus1, id="id", **start), sk.survfit(fit, **start):
        ax = sk.plot(each, state=["(s0)", "pcm"])
        np.testing.assert_allclose(first_points(ax), [[1000, 0.3], [1000, 0.7]])
        ax = sk.plot(each, "stacked")
        assert legend_of(ax) == ["event-free", "pcm", "death"]
        corners = ax.collections[1].get_paths()[0].vertices
        assert np.ptp(corners[corners[:, 0] == 1000, 1]) == pytest.approx(0.7)


def test_the_risk_table_counts_each_state(mgus1, curves):
    times, ill = [2000, 4000, 8000], mgus1["start"] > 0

    def at_risk(rows):
        return {t: ((mgus1["start"] < t) & (mgus1["stop"] >= t) & rows).sum() for t in times}

    def ended(rows):
        return {t: ((mgus1["stop"] <= t) & rows).sum() for t in times}

    died, table = mgus1["event"] == "death", {"at_risk": times, "risk_stats": ["at_risk", "events"]}
    for each in curves, sk.survfit(sk.coxph(f"{Y} ~ age", mgus1, id="id")):
        ax = sk.plot(each, state="death", **table)
        assert table_of(ax) == [at_risk(~ill), at_risk(ill), ended(died)]
        ax = sk.plot(each, "hazard", transition="2:3", **table)
        assert table_of(ax) == [at_risk(ill), ended(died & ill)]


def test_a_transitions_hazard_is_that_of_its_own_rows(mgus1, curves):
    grid = {"times": [3000, 5000, 7000], "bandwidth": 1500}
    ax = sk.plot(curves, "hazard", transition=("pcm", "death"), labels={"pcm": "PCM"}, **grid)
    own = sk.survfit('Surv(start, stop, event == "death") ~ 1', mgus1, subset="start > 0")
    expected = curves_on(sk.plot(own, "hazard", **grid))[0].get_ydata()
    np.testing.assert_allclose(curves_on(ax)[0].get_ydata(), expected)
    assert ax.get_ylabel() == "Hazard: PCM to death"
    every = ["event-free to pcm", "event-free to death", "pcm to death"]
    assert legend_of(sk.plot(curves, "hazard")) == every


def test_competing_risks_are_drawn_alike_whatever_the_first_state_is_called(mgus1):
    rows, formula = mgus1[mgus1["start"] == 0].assign(now="MGUS"), "Surv(stop, event) ~ sex"
    plain, named = sk.survfit(formula, rows), sk.survfit(formula, rows, istate="now")
    for kind in "incidence", "hazard":
        a, b = sk.plot(plain, kind), sk.plot(named, kind)
        assert (legend_of(a), a.get_ylabel()) == (legend_of(b), b.get_ylabel())
    a, b = sk.plot(plain, cause="(s0)", pvalue=True), sk.plot(named, state="MGUS", pvalue=True)
    assert texts(a, "note") == texts(b, "note") != []
    np.testing.assert_allclose(first_points(b), [[0, 1], [0, 1]])
    assert legend_of(sk.plot(named, "stacked")[0]) == ["MGUS", "death", "pcm"]


def test_a_fit_passes_on_states_and_transitions(mgus1):
    fit = sk.coxph(f"{Y} ~ age", mgus1, id="id")
    assert len(curves_on(sk.plot(fit, "incidence", state="pcm", observed=True))) == 2
    assert sk.plot(fit, "hazard", transition="2:3").get_ylabel() == "Hazard: pcm to death"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(
            ({name: True}, f"{name}= does not apply")
            for name in ("pvalue", "median", "hazard_ratio")
        ),
        ({"cause": "pcm"}, "state= or transition="),
        ({"state": "pcn"}, "Did you mean 'pcm'"),
        ({"state": []}, "empty"),
        ({"transition": "1:2"}, "kind='hazard'"),
        ({"kind": "hazard", "state": "pcm"}, "give transition="),
        ({"kind": "hazard", "transition": "3:1"}, "not one of those in the data"),
        ({"kind": "stacked", "state": "pcm"}, "every state"),
    ],
)
def test_options_without_meaning_are_refused(curves, options, message):
    with pytest.raises(sk.SurvkitError, match=message):
        sk.plot(curves, **options)
