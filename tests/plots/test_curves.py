import io
import subprocess
import sys

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import survkit as sk
from tests.plots.reading import curves_on, tagged

BY_SEX = "Surv(time, status) ~ sex"
INTERVALS = 'Surv(ltime, rtime, type="interval") ~ treat'


@pytest.mark.parametrize(
    ("kind", "scale"),
    [
        ("survival", lambda t: t.surv),
        ("failure", lambda t: 1 - t.surv),
        ("cumhaz", lambda t: t.cumhaz),
        ("cloglog", lambda t: np.log(-np.log(t.surv))),
        ("logodds", lambda t: np.log((1 - t.surv) / t.surv)),
        ("probit", lambda t: stats.norm.isf(t.surv)),
    ],
)
def test_the_steps_are_the_tables(lung, kind, scale):
    curves = sk.survfit(BY_SEX, lung)
    ax = sk.plot(curves, kind)
    for line, (_, table) in zip(
        curves_on(ax), sk.tidy(curves).groupby("strata", observed=True), strict=True
    ):
        assert_allclose(line.get_xydata()[1:], np.c_[table.time, scale(table)], atol=1e-12)
        assert line.get_drawstyle() == "steps-post"
    assert (ax.get_xscale() == "log") == (kind not in ("survival", "failure", "cumhaz"))


def test_bands_marks_and_numbers_at_risk(lung):
    curves = sk.survfit(BY_SEX, lung)
    ax, first = sk.plot(curves, at_risk=[0, 300, 600]), sk.tidy(curves).query("strata == 'sex=1'")
    heights = tagged(ax, "band")[0].get_paths()[0].vertices[:, 1]
    assert set(heights.round(12)) == {1, *first.conf_low.round(12), *first.conf_high.round(12)}
    assert set(tagged(ax, "censored")[0].get_xdata()) == set(
        lung.query("sex == 1 and status == 1").time
    )
    assert [int(text.get_text()) for text in tagged(ax, "at risk")] == [
        ((lung.sex == s) & (lung.time >= t)).sum() for s in (1, 2) for t in (0, 300, 600)
    ]


def test_turnbull_boxes_cover_the_undetermined_intervals(cosmesis):
    curves = sk.survfit(INTERVALS, cosmesis)
    table = sk.tidy(curves).query("strata == 'treat=Radio'")
    boxes = [
        path.get_extents().extents
        for path in tagged(sk.plot(curves), "undetermined")[0].get_paths()
    ]
    assert_allclose(
        boxes, np.c_[table.left, table.surv, table.right, table.surv + table.mass], atol=1e-12
    )


def test_a_model_over_the_data_keeps_each_groups_colour(cosmesis):
    fit, arms = sk.intervalreg(INTERVALS, cosmesis), {"treat": ["Radio", "Radio+Chemo"]}
    ax = fit.plot("survival", at=arms, observed=True)
    lines = curves_on(ax)
    assert [line.get_color() for line in lines[:2]] == [line.get_color() for line in lines[2:]]
    assert lines[0].get_linestyle() != lines[2].get_linestyle()
    assert ax.get_legend().get_texts()[3].get_text() == "treat=Radio+Chemo, Weibull"
    for kind in ("survival", "hazard", "cumhaz"):
        times, drawn = curves_on(fit.plot(kind, at=arms))[1].get_data()
        assert_allclose(drawn, fit.predict(arms, kind, times=times).iloc[1], atol=1e-12)


def test_a_chart_of_intervals():
    ax = sk.plot(sk.Surv([2, None, 5, 1], [4, 3, None, 1], type="interval"))
    assert [segment[:, 0].tolist() for segment in ax.collections[1].get_segments()] == [
        [0, 3],
        [2, 4],
    ]
    assert [line.get_xdata().tolist() for line in ax.lines] == [[1], [5]]


def test_users_text_stays_text_and_global_style_is_left_alone(lung):
    lung["_$\\bad{$"] = np.where(lung.sex == 1, "<b>$x_$", "_y")
    formula, before = "Surv(time, status) ~ `_$\\\\bad{$`", dict(mpl.rcParams)
    fit = sk.coxph(formula, lung)
    drawn = [
        sk.plot(sk.survfit(formula, lung)),
        fit.plot(),
        fit.plot("terms"),
        fit.plot("dfbeta"),
        sk.plot(sk.cox_zph(fit)),
    ]
    for ax in drawn:
        ax.figure.savefig(io.BytesIO())  # mathtext would fail on these labels
    assert sorted(text.get_text()[-2:] for text in drawn[0].get_legend().get_texts()) == [
        "_$",
        "_y",
    ]
    assert dict(mpl.rcParams) == before


def test_it_draws_on_the_given_axes(lung):
    _, ax = plt.subplots()
    assert sk.survfit(BY_SEX, lung).plot(ax=ax) is ax
    assert len(plt.get_fignums()) == 1


def test_importing_and_fitting_do_not_load_matplotlib():
    code = "import sys, survkit as sk; repr(sk.coxph('Surv(time) ~ x', sk.load_dataset('aml')))"
    done = subprocess.run(
        [sys.executable, "-c", f"{code}; print('matplotlib' in sys.modules)"],
        capture_output=True,
        check=True,
    )
    assert done.stdout.strip() == b"False"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bandwidth": 100}, "bandwidth= smooths"),
        ({"kind": "survivl"}, "Did you mean"),
        ({"confs": True}, "'conf'"),
    ],
)
def test_refusals(lung, options, message):
    with pytest.raises(sk.SurvkitError, match=message):
        sk.plot(sk.survfit(BY_SEX, lung), **options)
