"""A selection of curves gives what the whole set gives for them, or a fit of just their rows."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from fitters import COMPETING, INTERVAL, LATE, close, simulate
from pandas.testing import assert_frame_equal

import survkit as sk

DATA = simulate(3, 180).assign(person=range(180))
NEW = pd.DataFrame({"x": [0.0, 1, -1], "g": [*"abc"], "half": [0, 1, 0]})
PATHS = pd.DataFrame(
    {"id": [1, 1, 2, 3, 3], "entry": [0, 9, 0, 0, 5], "time": [9, 30, 30, 5, 30], "status": 0}
).assign(x=[0, 1, 0.5, -1, 1], g="a")
FROM_DATA = {
    "kaplan-meier": ("Surv(entry, time, status) ~ g", {"weights": "w"}),
    "clustered": ("Surv(time, status) ~ g", {"cluster": "site", "weights": "s"}),
    "subjects": ("Surv(time, status) ~ strata(g)", {"id": "person", "start_time": 4}),
    "aalen-johansen": ("Surv(time, cause, censored=0) ~ g", {}),
    "turnbull": ('Surv(l, r, type="interval") ~ g', {}),
    "turnbull-clustered": ('Surv(l, r, type="interval") ~ g', {"cluster": "site", "start_time": 4}),
}
FROM_MODELS = {
    "cox": lambda: sk.survfit(sk.coxph(LATE + " + strata(half)", DATA, cluster="site"), NEW),
    "paths": lambda: sk.survfit(sk.coxph(LATE, DATA), PATHS, id="id"),
    "intervalcox": lambda: sk.survfit(sk.intervalcox(INTERVAL, DATA), NEW),
    "parametric": lambda: sk.survfit(sk.intervalreg(INTERVAL, DATA), NEW, start_time=2),
    "fine-gray": lambda: sk.survfit(sk.crr(COMPETING, DATA, cause=1), NEW),
    "cause-specific": lambda: sk.survfit(sk.coxph(COMPETING, DATA), NEW),
}


def from_data(kind, data=DATA):
    formula, options = FROM_DATA[kind]
    return sk.survfit(formula, data, **options)


def rows_for(table, labels):
    parts = [table[table["strata"] == label] for label in labels]
    return pd.concat(parts, ignore_index=True).astype({"strata": str})


@pytest.mark.parametrize("key", [1, [2, 0]])
@pytest.mark.parametrize("kind", [*FROM_DATA, *FROM_MODELS])
def test_tables_are_those_of_the_whole_set(kind, key):
    whole = from_data(kind) if kind in FROM_DATA else FROM_MODELS[kind]()
    some = whole[key]
    assert some.labels == tuple(np.atleast_1d(np.array(whole.labels)[key]))
    for verb in (sk.tidy, lambda c: sk.tidy(c, [15, 6]), sk.quantile, lambda c: sk.rmst(c, 20)):
        assert_frame_equal(verb(some).astype({"strata": str}), rows_for(verb(whole), some.labels))
    assert some.title in repr(some) and some.title in repr(sk.summary(some))
    plt.close(sk.plot(some).figure)


@pytest.mark.parametrize("kind", FROM_DATA)
def test_a_selection_is_the_fit_of_its_rows(kind):
    some, alone = from_data(kind)[[0, 2]], from_data(kind, DATA[DATA.g != "b"])
    printed, expected = some._report(), alone._report()
    assert "for other groups" in printed.facts["Rows"] and some.frame.n == alone.frame.n
    assert {**printed.facts, "Rows": ""} == {**expected.facts, "Rows": ""}
    assert printed.tables == expected.tables
    close(some.loglik, alone.loglik)
    assert_frame_equal(*(sk.rmst(each, 20, "difference") for each in (some, alone)))


@pytest.mark.parametrize("kind", ["clustered", "turnbull-clustered"])
def test_a_contrast_keeps_the_clusters_that_span_groups(kind):
    whole = from_data(kind)
    forward, back = (sk.rmst(c, 20, "difference").iloc[-1] for c in (whole, whole[[2, 0]]))
    close([-back["estimate"], back["std_error"]], [forward["estimate"], forward["std_error"]])


@pytest.mark.parametrize("kind", ["kaplan-meier", "subjects", "turnbull"])
def test_rows_know_their_curves(kind):
    whole = from_data(kind)
    some = whole[::-1][[0, 2]]
    letters = DATA.g.to_numpy()[some.frame.used]
    assert (np.array(["c", "a"])[some.groups.codes] == letters).all()
    assert some.groups.levels == some.labels
    close(sk.predict(some, times=10), sk.predict(whole, times=10).where(DATA.g != "b"))
    close(*(sk.predict(each, {"g": ["a", "c"]}, times=10) for each in (some, whole)))
    with pytest.raises(sk.SurvkitError, match="no curve for the group"):
        sk.predict(some, {"g": ["b"]}, times=10)


def test_working_crossings_and_risk_table_follow_the_order():
    whole = sk.survfit("Surv(time, status) ~ g", DATA)
    some = whole[[2, 0]]
    for verb in (sk.first_crossing, lambda c: sk.tidy(c, working=True)):
        assert_frame_equal(verb(some).astype({"strata": str}), rows_for(verb(whole), some.labels))
    ax = sk.plot(some, at_risk=[0, 20])
    written = [
        int(text.get_text()) for text in ax.findobj(lambda each: each.get_gid() == "at risk")
    ]
    plt.close(ax.figure)
    assert written == [((DATA.g == g) & (DATA.time >= t)).sum() for g in "ca" for t in (0, 20)]


def test_every_kind_of_index(veteran):
    curves = from_data("kaplan-meier")
    for key in (slice(1, None), [False, True, True], np.array([1, -1]), ["g=b", 2], range(1, 3)):
        assert curves[key].labels == ("g=b", "g=c")
    assert len(curves) == 3 and "g=a" in curves and "g=d" not in curves
    assert [one.labels for one in reversed(curves)] == [("g=c",), ("g=b",), ("g=a",)]
    assert [one.frame.n for one in curves] == DATA.g.value_counts().sort_index().tolist()
    crossed = sk.survfit("Surv(time, status) ~ celltype + trt", veteran)
    assert crossed["celltype=large, trt=2"].frame.n == 12


@pytest.mark.parametrize(
    "key", [3, -4, "g=d", 1.0, None, True, [], [0, 0], [True, False], slice(5, 6), slice("g=a")]
)
def test_a_bad_index_lists_the_labels(key):
    with pytest.raises(sk.SurvkitError, match="'g=a', 'g=b', 'g=c', and positions count from 0"):
        from_data("kaplan-meier")[key]


def test_an_index_does_not_pick_a_state():
    with pytest.raises(sk.SurvkitError, match=r"cause=.*state column"):
        from_data("aalen-johansen")[0, "1"]
