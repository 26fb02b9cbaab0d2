"""The risk table's counts, and the room that it and the other annotations take."""

import gc
import io
import pickle
import weakref

import matplotlib.pyplot as plt
import numpy as np
import pytest

import survkit as sk
from tests.plots.reading import faults_of, table_of, tagged, texts

BY_SEX = "Surv(time, status) ~ sex"
EVERY = ("at_risk", "events", "censored")
LONG = [f"Antibody 200 mg with platinum chemotherapy, cohort {k}" for k in "ABCDEFGH"]


def counted(data, ticks, condition, weights=1):
    """Count each sex's rows that meet a condition at each tick."""
    return [
        {t: round((weights * (condition(t) & (data.sex == s))).sum()) for t in ticks}
        for s in (1, 2)
    ]


def all_three(data, ticks, time, weights=1):
    dead = data.status == 2
    conditions = (lambda t: time >= t, lambda t: dead & (time <= t), lambda t: ~dead & (time <= t))
    return [row for each in conditions for row in counted(data, ticks, each, weights)]


def test_it_follows_ticks_and_limits(lung):
    ax = sk.plot(sk.survfit(BY_SEX, lung), risk_stats=EVERY)
    ax.set_xticks([0, 310, 730])
    assert table_of(ax) == all_three(lung, [0, 310, 730], lung.time)
    ax.set_xlim(100, 500)
    assert table_of(ax) == all_three(lung, [310], lung.time)


def test_at_risk_may_differ_from_the_ticks(lung):
    ax = sk.plot(sk.survfit(BY_SEX, lung), xticks=range(0, 900, 100), at_risk=[0, 400])
    assert table_of(ax) == counted(lung, [0, 400], lambda t: lung.time >= t)


@pytest.mark.parametrize("weights", ["age / 70", "1 + age % 3"])
def test_weighted_counts(lung, weights):
    w, ticks = lung.eval(weights), [0, 300, 1020, 1100]
    ax = sk.plot(sk.survfit(BY_SEX, lung, weights=w), at_risk=ticks, risk_stats=EVERY)
    assert table_of(ax) == all_three(lung, ticks, lung.time, w)
    assert not any(text.startswith("-") for text in texts(ax, "at risk"))


def test_a_continued_row_is_not_a_censoring(lung):
    split, ticks = sk.survsplit(BY_SEX, lung, cut=[100, 300], id="id"), [0, 100, 300, 500]
    curves = sk.survfit("Surv(tstart, time, status) ~ sex", split, id="id")
    assert table_of(sk.plot(curves, at_risk=ticks, risk_stats=EVERY)) == all_three(
        lung, ticks, lung.time
    )


def test_delayed_entry_and_start_time(lung):
    lung["entry"] = np.minimum(lung.time // 2, 200) * (lung.index % 2)
    formula, ticks = "Surv(entry, time, status) ~ sex", [0, 150, 200, 310]
    at_risk = counted(lung, ticks, lambda t: (lung.entry < max(t, 0.5)) & (lung.time >= t))
    assert table_of(sk.plot(sk.survfit(formula, lung), at_risk=ticks)) == at_risk
    later = sk.plot(sk.survfit(formula, lung, start_time=200), at_risk=ticks)
    assert table_of(later) == [{t: row[t] for t in (200, 310)} for row in at_risk]


@pytest.mark.parametrize(("dtype", "unit"), [(float, 1), (float, 0.7), ("float32", 1)])
def test_ticks_meet_times_that_differ_by_rounding(dtype, unit):
    data = {"time": (np.arange(1, 11) / 10 * unit).round(9).astype(dtype), "status": np.ones(10)}
    ticks = np.arange(0, 1.01, 0.1)  # of which the fourth is 0.30000000000000004
    ax = sk.plot(
        sk.survfit("Surv(time, status) ~ 1", data), xscale=unit, xticks=ticks, risk_stats=EVERY[:2]
    )
    assert [list(row.values()) for row in table_of(ax)] == [
        [10, *range(10, 0, -1)],
        list(range(11)),
    ]


def test_events_are_those_of_the_cause_drawn(pbc):
    curves = sk.survfit("Surv(time, status, censored=0) ~ 1", pbc)
    ax = sk.plot(curves, cause=2, at_risk=[2000], risk_stats=EVERY)
    so_far = pbc.status[pbc.time <= 2000]
    expected = [(pbc.time >= 2000).sum(), (so_far == 2).sum(), (so_far == 0).sum()]
    assert [row[2000] for row in table_of(ax)] == expected


def test_turnbull_counts_of_exact_times_are_the_real_ones(lung):
    lung["right"] = lung.time.where(lung.status == 2)
    lung["time"] -= 0.5 * (lung.index == 0)  # one interval makes the estimate Turnbull's
    curves, ticks = sk.survfit('Surv(time, right, type="interval") ~ sex', lung), [0, 250, 500]
    ax = sk.plot(curves, conf=False, at_risk=ticks, risk_stats=EVERY)
    assert table_of(ax) == all_three(lung, ticks, lung.time)


def test_a_models_table_counts_rows_that_exist(lung):
    fit, ticks = sk.coxph(BY_SEX, lung), [0, 400]
    options = {"at": {"sex": [1, 2]}, "at_risk": ticks}
    ax = fit.plot("survival", **options)
    assert (texts(ax, "group"), table_of(ax)) == (
        ["All"],
        [{0: 228, 400: (lung.time >= 400).sum()}],
    )
    ax = fit.plot("survival", observed=True, **options)
    assert table_of(ax) == counted(lung, ticks, lambda t: lung.time >= t)


def test_overlays_stack_and_keep_the_unit(lung):
    ax = sk.plot(sk.survfit(BY_SEX, lung), xscale=100, xticks=[0, 4])
    sk.plot(sk.survfit("Surv(time, status) ~ 1", lung), ax=ax, label="Overall")
    assert texts(ax, "group") == ["sex=1", "sex=2", "Overall"]
    assert table_of(ax)[2] == {0: 228, 4: (lung.time >= 400).sum()}


def test_crowded_counts_are_thinned(lung):
    curves = sk.survfit(BY_SEX, lung, weights=np.full(228, 10_000), weight_type="frequency")
    ax = sk.plot(curves, xticks=range(0, 1001, 125))
    assert len(table_of(ax)[0]) == 9
    ax.figure.set_size_inches(3.4, 3.4)
    rows, boxes = table_of(ax), [text.get_window_extent() for text in tagged(ax, "at risk")]
    assert 2 < len(rows[0]) < 9
    assert rows == counted(lung, rows[0], lambda t: lung.time >= t, 10_000)
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize("layout", [None, "tight", "constrained"])
@pytest.mark.parametrize(("size", "groups"), [((3.4, 4), 2), ((3.4, 6), 8), ((7, 5.5), 8)])
@pytest.mark.parametrize("at_risk", [True, False])
def test_long_labels_stay_legible(veteran, layout, size, groups, at_risk):
    curves = sk.survfit("Surv(time, status) ~ celltype + trt", veteran)[:groups]
    figure, ax = plt.subplots(figsize=(8, 8), layout=layout)
    options = {"pvalue": True, "median": True, "hazard_ratio": groups == 2, "at_risk": at_risk}
    sk.plot(curves, ax=ax, labels=LONG[:groups], **options)
    figure.set_size_inches(size)
    assert not faults_of(figure)


def test_eight_groups_fit_a_small_square(veteran):
    figure = sk.plot(sk.survfit("Surv(time, status) ~ celltype + trt", veteran)).figure
    figure.set_size_inches(3.4, 3.4)
    assert not faults_of(figure)


@pytest.mark.parametrize("layout", [None, "tight", "constrained"])
def test_panels_keep_clear_of_each_other(lung, layout):
    figure, grid = plt.subplots(2, 2, figsize=(7, 7), layout=layout)
    for ax in grid.flat:
        sk.plot(sk.survfit(BY_SEX, lung), ax=ax, at_risk=True, pvalue=True, title="Lung")
    assert not faults_of(figure)


@pytest.mark.parametrize("form", ["pdf", "svg", "png"])
def test_saving_changes_nothing(lung, form):
    ax = sk.plot(sk.survfit(BY_SEX, lung), pvalue=True)
    before = table_of(ax)
    ax.figure.savefig(io.BytesIO(), format=form, dpi=200, bbox_inches="tight")
    assert table_of(ax) == before
    assert not faults_of(ax.figure)


def test_figures_pickle_and_are_freed(lung):
    ax = sk.plot(sk.survfit(BY_SEX, lung), percent=True, median=True, hazard_ratio=True)
    (copy,) = pickle.loads(pickle.dumps(ax.figure)).axes
    copy.set_xticks([0, 365])
    assert table_of(copy) == counted(lung, [0, 365], lambda t: lung.time >= t)
    figure = weakref.ref(ax.figure)
    plt.close("all")
    del ax
    gc.collect()
    assert figure() is None


def test_cleared_axes_lose_the_table_and_regain_their_room(lung):
    figure, ax = plt.subplots()
    whole = ax.get_position().bounds
    sk.plot(sk.survfit(BY_SEX, lung), ax=ax, at_risk=True)
    figure.canvas.draw()
    assert ax.get_position().height < whole[3]
    ax.clear()
    assert not table_of(ax)
    assert ax.get_position().bounds == pytest.approx(whole)
