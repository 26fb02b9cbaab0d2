"""The p-values and hazard ratios on a plot of curves."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import survkit as sk
from survkit.effects.curve_comparisons import comparison_of
from tests.plots.reading import texts
from tests.support import assert_matches_r

S = "Surv(time, status) ~ "
CAUSES = "Surv(time, status, censored=0) ~ "
INTERVALS = 'Surv(ltime, rtime, type="interval") ~ treat'
BOTH = {"pvalue": True, "hazard_ratio": True}


def numbers(curves, state=""):
    comparison = comparison_of(curves, state)
    ratios = comparison.ratios().estimate
    return comparison.test()[1], np.column_stack([ratios.value, *ratios.limits(0.95)])


def ratios_of(fit):
    return sk.tidy(fit, exponentiate=True)[["estimate", "conf_low", "conf_high"]]


@pytest.mark.parametrize(
    ("name", "data", "right", "options", "chosen", "test"),
    [
        ("groups", "veteran", "celltype", {}, slice(None), "log-rank"),
        ("strata", "veteran", "celltype + strata(trt)", {}, slice(None), "stratified log-rank"),
        ("only strata", "lung", "strata(sex)", {}, slice(None), "log-rank"),
        ("selected", "veteran", "celltype", {}, [2, 0], "log-rank"),
        (
            "selected strata",
            "veteran",
            "celltype + strata(trt)",
            {},
            [5, 0, 1, 4],
            "stratified log-rank",
        ),
        ("start_time", "lung", "sex", {"start_time": 180}, slice(None), "log-rank"),
        (
            "sampling",
            "lung",
            "sex",
            {"weights": "(1 + age %% 3) / 7"},
            slice(None),
            "robust log-rank",
        ),
        ("clusters", "diabetic", "trt + cluster(id)", {}, slice(None), "robust log-rank"),
    ],
)
def test_groups_are_compared_as_in_r(name, data, right, options, chosen, test):
    curves = sk.survfit(S + right, sk.load_dataset(data), **options)[chosen]
    assert_matches_r("plots", name, *numbers(curves))
    assert comparison_of(curves).test()[0] == test


def test_frequency_weights(lung):
    assert_matches_r(
        "plots", "frequencies", *numbers(sk.survfit(S + "sex", lung, weights="1 + age %% 3"))
    )


def test_delayed_entry_and_split_rows(lung):
    late = lung.assign(
        time=lung.time + (lung.index + 1) / 1000, entry=lung.time // 3 * (lung.age % 2)
    )
    assert_matches_r(
        "plots", "entry", *numbers(sk.survfit("Surv(entry, time, status) ~ sex", late))
    )
    split = sk.survsplit(S + "sex", lung, cut=[100, 300], id="id")
    curves = sk.survfit("Surv(tstart, time, status) ~ sex", split, id="id")
    assert_matches_r("plots", "only strata", *numbers(curves))


def test_incidence_has_grays_test_and_says_which_ratio(pbc):
    curves = sk.survfit(CAUSES + "edema", pbc)
    assert_matches_r("plots", "incidence", *numbers(curves, "2"))
    notes = texts(sk.plot(curves, cause=2, **BOTH), "note")
    assert (notes[0], notes[-1]) == (
        "Cause-specific hazard ratio (95% CI)",
        "Gray's test p < 0.001",
    )
    each = texts(sk.plot(curves, pvalue=True), "note")
    assert [note.split(",")[0] for note in each] == [f"Gray's test for cause {k}" for k in (1, 2)]
    any_event = sk.survdiff("Surv(time, status > 0) ~ edema", pbc)
    assert_allclose(numbers(curves, "(s0)")[0], any_event.p_value)


def test_weighted_incidence_has_a_robust_test(pbc):
    curves, fit = (
        fitter(CAUSES + "sex", pbc, weights="age / 50", **cause)
        for fitter, cause in ((sk.survfit, {}), (sk.crr, {"cause": 2}))
    )
    name, p = comparison_of(curves, "2").test()
    assert (name, p) == ("robust Fine-Gray Wald", pytest.approx(sk.tidy(fit).p_value.item()))


def test_interval_censored_groups(cosmesis):
    p, ratios = numbers(sk.survfit(INTERVALS, cosmesis))
    assert_allclose(p, sk.survdiff(INTERVALS, cosmesis).p_value)
    assert_allclose(ratios, ratios_of(sk.intervalcox(INTERVALS, cosmesis)))
    pairs = {"cluster": np.arange(len(cosmesis)) // 2}
    name, p = comparison_of(sk.survfit(INTERVALS, cosmesis, **pairs)).test()
    robust = sk.tidy(sk.intervalcox(INTERVALS, cosmesis, **pairs))
    assert (name, p) == ("robust Wald", pytest.approx(robust.p_value.item()))


def test_a_models_curves_have_its_own_contrasts(lung, pbc):
    fit = sk.coxph(S + "sex + age", lung)
    assert_matches_r("plots", "model", *numbers(sk.survfit(fit, at={"sex": [1, 2]})))
    assert_matches_r("plots", "model", *numbers(sk.survfit(fit, at={"sex": [2, 3, 1]})[[2, 0]]))
    p, ratios = numbers(sk.survfit(fit, at={"age": [50, 60, 70]}))
    assert_allclose(p, sk.tidy(fit).p_value[1])  # one coefficient, so one degree of freedom
    assert_allclose(np.log(ratios[:, 0]), fit.coef["age"] * np.array([10, 20]))
    causes = sk.coxph(CAUSES + "edema + age", pbc)
    ratios = numbers(sk.survfit(causes, at={"edema": [0, 1]}), "2")[1]
    assert_allclose(ratios, ratios_of(causes.for_cause("2"))[:1])


def test_the_note_follows_the_labels_and_the_level(lung):
    ax = sk.plot(sk.survfit(S + "sex", lung), labels=["Male", "Female"], **BOTH)
    assert texts(ax, "note") == [
        "Hazard ratio (95% CI)",
        "Female vs Male: 0.59 (0.42 to 0.82)",
        "Log-rank p = 0.001",
    ]
    ax = sk.plot(sk.survfit(S + "sex", lung, conf_int=0.9), hazard_ratio=True)
    ax.legend(["M", "F"])
    assert texts(ax, "note") == ["Hazard ratio (90% CI)", "F vs M: 0.59 (0.45 to 0.77)"]


def test_a_group_with_no_events_has_no_ratio(lung):
    curves = sk.survfit("Surv(time, status == 2 & sex == 1) ~ sex", lung)
    assert texts(sk.plot(curves, **BOTH), "note")[1] == "sex=2 vs sex=1: not estimable"


def test_what_cannot_be_right_is_refused_and_leaves_no_figure(lung, pbc, cosmesis):
    two = {"sex": [1, 2]}
    refused = {
        "only one": sk.survfit(S + "1", lung),
        "no events": sk.survfit("Surv(time, status > 5) ~ sex", lung),
        "start_time": sk.survfit(INTERVALS, cosmesis, start_time=10),
        "delayed entry": sk.survfit(
            "Surv(time / 2 * (id %% 2), time, status, censored=0) ~ sex", pbc
        ),
        "stratum": sk.survfit(sk.coxph(S + "age + strata(sex)", lung), at=two),
        "not hazard ratios": sk.survfit(sk.survreg(S + "sex", lung, "lognormal"), at=two),
    }
    for reason, curves in refused.items():
        with pytest.raises(sk.SurvkitError, match=reason):
            sk.plot(curves, **BOTH)
    assert not plt.get_fignums()
