"""Reading each subject's states from the rows, and refusing impossible histories."""

import numpy as np
import pandas as pd
import pytest
from multistate.definitions import SURV, WHO, assert_close, reported

import survkit as sk

FITTERS = pytest.mark.parametrize("fitter", [sk.survfit, sk.coxph])


def with_subject(data, *rows):
    extra = pd.DataFrame(rows, columns=["start", "stop", "state", "event"]).assign(id=777, arm=0)
    return pd.concat([data, extra.astype(data.dtypes[["state", "event"]])], ignore_index=True)


def with_states(mgus1):
    return mgus1.assign(state=np.where(mgus1.start > 0, "pcm", "(s0)"))


def test_states_follow_from_the_events_in_any_order_of_rows(mgus1):
    shuffled = mgus1.sample(frac=1, random_state=1).assign(id=lambda x: "p" + x.id.astype(str))
    for fitter in (sk.survfit, sk.coxph):
        told = fitter(f"{SURV} ~ sex", with_states(mgus1), **WHO)
        pd.testing.assert_frame_equal(
            sk.tidy(fitter(f"{SURV} ~ sex", shuffled, id="id")), sk.tidy(told)
        )


def test_a_row_that_lacks_a_covariate_still_decides_the_later_states(mgus1):
    dropped = (mgus1.event == "pcm") & (mgus1.id % 3 == 0)
    fit = sk.coxph(f"{SURV} ~ age", mgus1.assign(age=mgus1.age.mask(dropped)), id="id")
    assert_close(fit.coef, sk.coxph(f"{SURV} ~ age", with_states(mgus1)[~dropped], **WHO).coef)


@FITTERS
def test_a_subset_that_hides_a_transition_is_refused(mgus1, fitter):
    with pytest.raises(sk.SurvkitError, match="drops a transition of id 2, whose"):
        fitter(f"{SURV} ~ sex", mgus1, id="id", subset=mgus1.index != 1)


def test_a_subset_may_pick_one_of_several_copies(mgus1):
    copies = pd.concat([mgus1.assign(copy=k) for k in range(2)], ignore_index=True)
    fit = sk.coxph(f"{SURV} ~ age", copies, id="id", subset="copy == 1")
    assert_close(fit.coef, sk.coxph(f"{SURV} ~ age", mgus1, id="id").coef)


def test_a_missing_event_leaves_the_later_states_unknown(mgus1):
    mgus1.loc[1, "event"] = np.nan
    with pytest.raises(sk.SurvkitError, match="missing for id 2, so the state"):
        sk.survfit(f"{SURV} ~ 1", mgus1, id="id")
    assert sk.coxph(f"{SURV} ~ age", with_states(mgus1), **WHO).n == len(mgus1) - 1


def test_splitting_rows_changes_nothing(awkward):
    middle = (awkward.start + awkward.stop) / 2
    first = awkward.assign(stop=middle, event=awkward.event.where(middle < 0, "censor"))
    split = pd.concat([first, awkward.assign(start=middle)], ignore_index=True)
    curves = [sk.survfit(f"{SURV} ~ 1", data, **WHO) for data in (split, awkward)]
    assert_close(*map(reported, curves))
    fits = [sk.coxph(f"{SURV} ~ x", data, **WHO) for data in (split, awkward)]
    assert_close(*(reported(sk.survfit(fit, {"x": [1]})) for fit in fits))


def test_rounding_error_is_no_overlap(awkward):
    rounded = awkward.assign(start=awkward.start * (1 - 1e-14))
    curves = [sk.survfit(f"{SURV} ~ 1", data, **WHO) for data in (rounded, awkward)]
    assert_close(*map(reported, curves))


def test_states_that_no_event_enters_come_first(mgus1):
    data = mgus1.assign(state=np.where(mgus1.start > 0, "pcm", mgus1.sex))
    fit = sk.coxph(f"{SURV} ~ age", data, **WHO)
    assert fit.states == ("female", "male", "pcm", "death")
    assert fit.transitions == ("1:3", "2:3", "1:4", "2:4", "3:4")


def test_first_rows_alone_are_competing_risks(mgus1):
    first = mgus1[mgus1.start == 0]
    for fitter in (sk.survfit, sk.coxph):
        truth = fitter("Surv(stop, event) ~ sex", first, robust=True)
        found = fitter(f"{SURV} ~ sex", first, id="id", robust=True)
        pd.testing.assert_frame_equal(sk.tidy(found), sk.tidy(truth))


def test_one_row_for_each_subject_needs_no_id(awkward):
    first = awkward[awkward.start == 0]
    curves = sk.survfit("Surv(stop, event) ~ 1", first, istate="state")
    assert_close(
        *(sk.tidy(x, [2, 5]).std_error for x in (curves, sk.survfit(f"{SURV} ~ 1", first, **WHO)))
    )


@FITTERS
@pytest.mark.parametrize(
    ("problem", "second"),
    [
        ("overlap", (1, 5, "ill", "dead")),
        ("teleport", (2, 5, "well", "dead")),
        ("jump", (3, 5, "well", "dead")),
    ],
)
def test_impossible_histories_name_the_subject(awkward, fitter, problem, second):
    data = with_subject(awkward, second, (0, 2, "well", "ill"))
    with pytest.raises(sk.SurvkitError, match=f"{problem} for 777"):
        fitter(f"{SURV} ~ arm", data, **WHO)


@FITTERS
def test_histories_need_an_id(awkward, fitter):
    with pytest.raises(sk.SurvkitError, match="needs id="):
        fitter(f"{SURV} ~ arm", awkward, istate="state")


@FITTERS
def test_a_cluster_is_no_id(mgus1, fitter):
    with pytest.raises(sk.SurvkitError, match="if id= names the subjects"):
        fitter(f"{SURV} ~ sex", mgus1, cluster="id")


@FITTERS
def test_istate_needs_a_factor_event(mgus1, fitter):
    with pytest.raises(sk.SurvkitError, match="istate"):
        fitter("Surv(start, stop, status) ~ sex", with_states(mgus1), **WHO)
