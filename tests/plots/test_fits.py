import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import survkit as sk
from survkit.numerics.smoothing import lowess
from tests.plots.reading import faults_of


@pytest.fixture
def fit(veteran):
    return sk.coxph("Surv(time, status) ~ karno + ns(age, 3) + celltype", veteran)


def tagged(ax, gid):
    (artist,) = ax.findobj(lambda each: each.get_gid() == gid)
    return artist


def test_forest(fit):
    ax, table = fit.plot(), sk.tidy(fit, exponentiate=True)
    table = table[~table.term.str.startswith("ns(")]  # a spline is one row, with no mark
    assert_allclose(tagged(ax, "estimate").get_xdata(), table.estimate)
    assert_allclose(
        np.array(tagged(ax, "limits").get_segments())[:, :, 0], table[["conf_low", "conf_high"]]
    )
    rows = {text.get_text(): text.xy[1] for text in ax.texts}
    heights = [rows[term.removeprefix("celltype")] for term in table.term]
    assert_allclose(tagged(ax, "estimate").get_ydata(), heights)
    assert "squamous" not in [text.get_text() for text in fit.plot(term="karno").texts]


@pytest.mark.parametrize("layout", ["new", None, "constrained"])
def test_forests_of_long_labels_are_legible(layout, veteran):
    data = veteran.assign(
        g="A level with a name that runs on and on, " + veteran.celltype.astype(str)
    )
    fit = sk.coxph("Surv(time, status) ~ trt + g + ns(age, 2)", data)
    for result in (sk.table(fit, univariable=True), sk.subgroups(fit, "trt", by=["g", "age > 60"])):
        ax = None if layout == "new" else plt.subplots(layout=layout)[1]
        assert not faults_of(sk.plot(result, ax=ax).figure)


def test_a_forest_has_its_title_and_keeps_long_labels_distinct(veteran):
    data = veteran.assign(g="A level that runs on and on, " * 4 + veteran.celltype.astype(str))
    ax = sk.plot(sk.table(sk.coxph("Surv(time, status) ~ g", data), title="Deaths in $"))
    assert {"Deaths in $", *data.g} <= {text.get_text().replace("\n", " ") for text in ax.texts}
    assert not faults_of(ax.figure)


def test_a_forest_of_subgroups_says_which_arm_is_compared_with_which(veteran):
    result = sk.subgroups(sk.coxph("Surv(time, status) ~ trt + age", veteran), "trt", "age > 60")
    ax = sk.plot(result, labels={"trt=1": "Standard", "trt=2": "Test"})
    assert ax.get_xlabel() == "Hazard ratio (95% CI)\nTest against Standard"


def test_a_forest_of_estimates_of_unknown_kind_has_no_line_of_no_effect(fit):
    ax = sk.plot(sk.table(sk.tidy(fit, exponentiate=True)))
    assert {line.get_gid() for line in ax.lines if line.get_linestyle() != "None"} == set()


def test_a_term_plot_explains_a_matrix(veteran):
    env = {"M": veteran[["age", "karno"]].to_numpy()}
    with pytest.raises(sk.SurvkitError, match="M is a matrix"):
        sk.coxph("Surv(time, status) ~ M", veteran, env=env).plot("terms")
    with pytest.warns(sk.SurvkitWarning, match="M is a matrix"):
        ax = sk.coxph("Surv(time, status) ~ M + trt", veteran, env=env).plot("terms")
    assert ax.get_xlabel() == "trt"


def test_residuals_against_a_variable_outside_the_model(fit, veteran):
    ax = fit.plot("deviance", against="log(diagtime)", data=veteran)
    assert_allclose(
        ax.collections[0].get_offsets(), np.c_[np.log(veteran.diagtime), fit.residuals("deviance")]
    )
    null = sk.coxph("Surv(time, status) ~ 1", veteran).residuals()
    assert_allclose(fit.plot("form", against="karno").collections[0].get_offsets()[:, 1], null)
    ticks = fit.plot("martingale", against="celltype").get_xticklabels()
    assert [tick.get_text() for tick in ticks] == list(veteran.celltype.cat.categories)


def test_lowess_follows_a_line_and_knows_its_variance():
    rng = np.random.default_rng(0)
    x = rng.exponential(size=60).round(1)
    grid, smooth, variance = lowess(x, 3 - 2 * x)
    assert_allclose(smooth, 3 - 2 * grid)
    assert_allclose(sum(lowess(x, unit)[1] ** 2 for unit in np.eye(60)), variance)


def test_a_term_plot_is_the_predicted_term(fit, veteran):
    ages, effect = tagged(fit.plot("terms", against="age"), "effect").get_data()
    new = veteran.iloc[[0] * len(ages)].assign(age=ages)
    assert_allclose(effect, fit.predict(new, "terms")["ns(age, 3)"])
    assert len(fit.plot("terms")) == 3


def test_zph_plot_has_the_residuals_and_times_in_their_own_units(fit):
    result = sk.cox_zph(fit, "log")
    ax = result.plot("karno")
    assert_allclose(
        ax.collections[0].get_offsets(),
        np.c_[np.log(result.time), fit.residuals("scaledsch").karno],
    )
    assert_allclose(np.exp(ax.get_xticks()), [float(t.get_text()) for t in ax.get_xticklabels()])
    assert tagged(ax, "constant").get_ydata()[0] == fit.coef["karno"]


def test_the_most_influential_subjects_are_named(diabetic):
    fit = sk.coxph("Surv(time, status) ~ trt + cluster(id)", diabetic)
    largest = fit.residuals("dfbeta", collapse="id").trt.abs().nlargest(3)
    assert {text.get_text() for text in fit.plot("dfbeta", collapse="id").texts} == set(
        map(str, largest.index)
    )


def test_cox_snell_plots_side_by_side(veteran):
    fits = {
        d: sk.survreg("Surv(time, status) ~ karno", veteran, d) for d in ("weibull", "lognormal")
    }
    for ax, (name, fit) in zip(sk.plot(fits), fits.items(), strict=True):
        assert ax.get_title() == name
        assert_allclose(tagged(ax, "curve").get_xydata()[1:], sk.gof(fit).table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "forest", "against": "age"}, "no option 'against'"),
        ({"kind": "form"}, "needs against="),
        ({"kind": "martingale", "against": "diagtime"}, "keeps only the variables"),
        ({"kind": "dfbeta", "term": "karn"}, "Did you mean 'karno'"),
        ({"kind": "score"}, "several columns"),
    ],
)
def test_refusals(fit, options, message):
    with pytest.raises(sk.SurvkitError, match=message):
        sk.plot(fit, **options)


def test_an_infinite_coefficient_gets_no_panel(lung):
    with pytest.warns(sk.SurvkitWarning, match="infinite"):
        fit = sk.coxph("Surv(time, status) ~ sex + I(status == 1)", lung)
    assert sk.plot(sk.cox_zph(fit)).get_title().startswith("sex")
    assert not any("status" in panel.get_title() for panel in sk.plot(sk.diagnose(fit)))


def test_a_factors_panels_have_its_p_value(fit):
    result = sk.cox_zph(fit)
    p = result.table.p_value["celltype"]
    for panel in result.plot("celltype"):
        assert panel.get_title().endswith(f"(all of celltype: p = {p:.3f})")


def test_outliers_are_left_off_the_scale_and_counted(pbc):
    result = sk.cox_zph(sk.coxph("Surv(time, status == 2) ~ age + alk.phos", pbc))
    ax = result.plot("alk.phos")
    outside = ~result.y["alk.phos"].between(*ax.get_ylim())
    assert 1 < outside.sum() < len(outside) / 5
    assert (
        tagged(ax, "off scale").get_text().startswith(f"{outside.sum()} of {len(outside)} points")
    )


def test_a_term_that_changes_with_time_is_drawn_at_three_times(veteran):
    fit = sk.coxph("Surv(time, status) ~ karno + tt(karno) + age", veteran, tt="x * log(t)")
    ax, _ = fit.plot("terms")
    lines = ax.findobj(lambda each: each.get_gid() == "effect")
    times = [float(text.get_text().split()[-1]) for text in ax.get_legend().get_texts()]
    assert len(times) == 3
    for line, time in zip(lines, times, strict=True):
        slope = fit.coef["karno"] + fit.coef["tt(karno)"] * np.log(time)
        assert_allclose(line.get_ydata(), slope * (line.get_xdata() - veteran.karno.mean()))


def test_a_term_plot_says_what_it_leaves_out(veteran):
    with pytest.warns(sk.SurvkitWarning, match="no panel for age"):
        sk.coxph("Surv(time, status) ~ karno + age * trt", veteran).plot("terms")
