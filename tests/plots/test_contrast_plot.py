import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import survkit as sk
from survkit.plots.contrast import draw_contrast


@pytest.fixture
def fit(veteran):
    return sk.coxph("Surv(time, status) ~ celltype + factor(trt) + ns(karno, 2)", veteran)


def series(ax):
    return [line for line in ax.lines if line.get_gid() == "contrast"]


def texts(items):
    return [each.get_text() for each in items]


def test_a_ratio_is_a_curve_with_a_band_on_a_log_axis(fit):
    result = sk.contrast(fit, {"karno": range(90, 20, -5)}, {"karno": 60})
    ax = draw_contrast(result, labels={"karno": "Score ($)"})
    ax.figure.canvas.draw()
    assert_allclose(series(ax)[0].get_xydata(), result.table[["karno", "estimate"]][::-1])
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert_allclose(np.ptp(band), result.table.conf_high.max() - result.table.conf_low.min())
    assert (ax.get_yscale(), ax.get_ylabel()) == ("log", "Hazard ratio (95% CI)")
    assert (ax.get_xlabel(), ax.get_title("left")) == ("Score ($)", "Reference: Score ($) = 60")
    assert "1" in texts(ax.get_yticklabels())
    assert not result.plot(conf=False).collections
    with pytest.raises(sk.SurvkitError, match="Did you mean 'karno'"):
        draw_contrast(result, labels={"karnoo": "Score"})


def test_levels_are_points_with_their_numbers(fit):
    result = sk.contrast(fit, {"celltype": ["large", "adeno"]}, {"celltype": "large"})
    ax = sk.plot(result)
    assert texts(ax.get_xticklabels()) == ["large", "adeno"]
    _, estimate, _, low, high, _ = result.table.iloc[1]
    assert texts(ax.texts) == ["Reference", f"{estimate:.2f}\n({low:.2f} to {high:.2f})"]
    assert series(sk.plot(sk.contrast(fit, {"trt": [1, 2]}, {"trt": 1})))[0].get_xdata()[0] == 0


def test_values_and_times_give_several_curves(fit):
    base = {"celltype": "large", "trt": 1, "karno": 60}
    result = sk.contrast(fit, base | {"karno": [40, 80]}, base, "survival", range(10, 300, 10))
    ax = sk.plot(result)
    assert texts(ax.get_legend().get_texts()) == ["karno = 40", "karno = 80"]
    assert_allclose(
        np.concatenate([each.get_ydata() for each in series(ax)]), result.table.estimate
    )
    assert (ax.get_xlabel(), ax.get_yscale()) == ("time", "linear")


def test_overlaid_contrasts_keep_their_names_and_references(fit):
    with plt.rc_context({"axes.prop_cycle": plt.cycler(color=["#112233", "#445566"])}):
        ax = None
        for reference in (50, 70):
            result = sk.contrast(fit, {"karno": range(30, 90)}, {"karno": reference})
            ax = sk.plot(result, ax=ax, label=f"Against {reference}")
    assert texts(ax.get_legend().get_texts()) == ["Against 50", "Against 70"]
    assert [line.get_color() for line in series(ax)] == ["#112233", "#445566"]
    assert ax.get_title("left") == "Reference: karno = 50\nReference: karno = 70"


def test_the_axis_shows_the_line_of_no_effect(fit):
    low, high = sk.plot(sk.contrast(fit, {"karno": 20}, {"karno": 90})).get_ylim()
    assert low < 1 < high


def test_an_infinite_ratio_is_marked_and_not_drawn(lung):
    data = lung.assign(safe=1 * ((lung.status == 1) & (lung.index % 3 == 0)))
    with pytest.warns(sk.SurvkitWarning, match="infinite"):
        fit = sk.coxph("Surv(time, status) ~ safe", data)
    ax = sk.plot(sk.contrast(fit, {"safe": 1}, {"safe": 0}))
    ax.figure.canvas.draw()
    assert texts(ax.texts) == ["NE"]
    assert ax.get_ylim()[0] > 0.01


def test_long_levels_keep_their_own_places_and_take_labels(veteran):
    data = veteran.assign(g="A level that runs on and on, " * 3 + veteran.celltype.astype(str))
    levels = sorted(set(data.g))
    result = sk.contrast(sk.coxph("Surv(time, status) ~ g", data), {"g": levels}, {"g": levels[0]})
    ax = sk.plot(result, labels={f"g={levels[0]}": "First"})
    ticks = [tick.get_text().replace("\n", " ") for tick in ax.get_xticklabels()]
    assert ticks == ["First", *levels[1:]]
    assert ax.get_title("left") == "Reference: g = First"
