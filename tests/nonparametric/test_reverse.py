"""The reverse Kaplan-Meier estimate."""

import numpy as np
import pandas as pd
import pytest
from fitters import close, simulate
from support import assert_matches_r

import survkit as sk

COLUMNS = ["n_risk", "surv", "std_error"]


@pytest.mark.parametrize(
    ("name", "dataset", "formula", "times"),
    [
        ("reverse", "colon", "Surv(time, status) ~ rx", [2000, 2500]),
        ("reverse clusters", "diabetic", "Surv(time, status) ~ trt + cluster(id)", [40, 60]),
        ("reverse competing", "pbc", "Surv(time, status, censored=0) ~ 1", [1000, 3000]),
    ],
)
def test_against_r(name, dataset, formula, times):
    data = sk.load_dataset(dataset)
    curves = sk.survfit(
        formula, data.query("etype == 2") if "etype" in data else data, reverse=True
    )
    medians = sk.quantile(curves, 0.5)[["estimate", "conf_low", "conf_high"]]
    assert_matches_r("subgroups", name, sk.tidy(curves, times)[COLUMNS], medians)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"weights": "s"}, {"start_time": 6}])
def test_delayed_entry_and_weights(options):
    data = simulate(3).assign(entry=lambda rows: rows.entry * 0.99 / np.pi)
    curves = sk.survfit("Surv(entry, time, status) ~ g", data, reverse=True, **options)
    by_hand = sk.survfit("Surv(entry, time, 1 - status) ~ g", data, **options)
    pd.testing.assert_frame_equal(sk.tidy(curves), sk.tidy(by_hand))


def test_only_a_last_row_can_be_a_censoring(heart, bladder2):
    for data in (heart, bladder2, heart.drop(heart.index[heart.id.duplicated()][:5])):
        curves = sk.survfit("Surv(start, stop, event) ~ 1", data, id="id", reverse=True)
        last = data.sort_values("stop").groupby("id").tail(1)
        expected = sk.survfit("Surv(stop, 1 - event) ~ 1", last)
        close(*(sk.tidy(each, [10, 30, 50])[COLUMNS] for each in (curves, expected)))


def test_a_change_of_group_or_a_gap_is_no_censoring():
    columns = {"id": [1, 1, 2, 2], "start": [0, 2, 0, 4], "stop": [2, 5, 3, 6], "g": [0, 1, 0, 0]}
    data = pd.DataFrame(columns).assign(event=0)
    table = sk.tidy(sk.survfit("Surv(start, stop, event) ~ g", data, id="id", reverse=True))
    assert list(table.time[table.n_event > 0]) == [6, 5]


def test_a_subject_in_two_groups_at_once_has_a_follow_up_in_each(diabetic):
    pieces = sk.survsplit("Surv(time, status) ~ trt + id", diabetic, cut=[20])
    curves = sk.survfit("Surv(tstart, time, status) ~ trt", pieces, id="id", reverse=True)
    assert_matches_r(
        "subgroups",
        "reverse clusters",
        sk.tidy(curves, [40, 60])[COLUMNS],
        sk.quantile(curves, 0.5)[["estimate", "conf_low", "conf_high"]],
    )


def test_printout_and_selection(lung):
    curves = sk.survfit("Surv(time, status) ~ sex", lung, reverse=True)
    for shown in (curves, curves[1], sk.summary(curves, 365)):
        assert "Reverse Kaplan-Meier" in str(shown) and "median follow-up" in str(shown)
    assert curves[[1, 0]].reverse and not sk.survfit("Surv(time, status) ~ sex", lung).reverse


def test_refusals(heart, cosmesis, lung):
    for arguments, message in [
        (("Surv(start, stop, event) ~ 1", heart), "Pass id="),
        (("Surv(start, stop, event) ~ cluster(id)", heart), "Pass id="),
        (('Surv(ltime, rtime, type="interval") ~ 1', cosmesis), "right-censored"),
        ((sk.coxph("Surv(time, status) ~ sex", lung),), "not from a model"),
    ]:
        with pytest.raises(sk.SurvkitError, match=message):
            sk.survfit(*arguments, reverse=True)
    with pytest.raises(sk.SurvkitError, match="True or False"):
        sk.survfit("Surv(time, status) ~ 1", lung, reverse="yes")
