import numpy as np
import pandas as pd
import pytest
from support import assert_matches_r

import survkit as sk

Y = "Surv(start, stop, event)"


@pytest.fixture
def faulty():
    event = pd.Categorical.from_codes(
        [1, 2, 1, 0, 0, 2, 1, 0, 1, 2, 0, 0], ["censor", "ill", "dead"]
    )
    columns = {
        "id": np.arange(1, 7).repeat(2),
        "start": [0, 2, 0, 5, 0, 6, 0, 4, 0, 2, 0, 3],
        "stop": [3, 8, 4, 9, 5, 7, 4, 10, 2, 6, 3, 5],
        "now": ["well", "ill"] * 3 + ["well", "well", "well", "ill", "ill", "ill"],
    }
    return pd.DataFrame(columns | {"event": event}, index=np.arange(1, 13))


@pytest.mark.parametrize("name", ["mgus1", "bladder2", "faulty"])
def test_the_counts_are_those_of_r_in_any_order_of_the_rows(name, request):
    data = request.getfixturevalue(name)
    shuffled = data.sample(frac=1, random_state=1)
    check = sk.survcheck(f"{Y} ~ 1", shuffled, id="id", istate="now" if "now" in data else None)
    table = check.transitions.iloc[:, 1:].assign(censored=check.censored)
    assert_matches_r("survcheck", f"{name} transitions", table)
    assert_matches_r("survcheck", f"{name} visits", check.visits)
    if check.problems.empty:  # otherwise R replaces the states that were given
        assert_matches_r("survcheck", f"{name} istate", check.istate[data.index].cat.codes + 1)
    assert sk.tidy(check)["n"].sum() == check.transitions.to_numpy().sum()


def test_problems_are_listed_and_put_into_words(faulty):
    check = sk.survcheck(f"{Y} ~ 1", faulty, id="id", istate="now")
    assert_matches_r("survcheck", "faulty rows", check.problems.index)
    assert list(check.problems["problem"]) == ["overlap", "gap", "jump", "teleport"]
    for subject, kind in enumerate(["Overlap", "Gap", "Jump", "Teleport"], start=1):
        assert f"{kind} in 1 row, of subject {subject}:" in repr(check)
    sound = sk.survcheck(f"{Y} ~ 1", faulty, id="id", istate="now", subset="id > k", env={"k": 4})
    assert "no problems" in repr(sound)


def test_an_ordinary_event_has_overlaps_and_gaps(faulty):
    check = sk.survcheck('Surv(start, stop, event != "censor") ~ 1', faulty, id="id")
    assert check.problems["problem"].to_dict() == {2: "overlap", 4: "gap", 6: "gap"}


@pytest.mark.parametrize("event", ["event", 'event != "censor"'])
def test_a_row_that_lacks_a_covariate_is_not_counted_but_leaves_no_gap(faulty, event):
    rows = faulty[faulty["id"] > 4].assign(x=[np.nan, 1, 2, 3])
    check = sk.survcheck(f"Surv(start, stop, {event}) ~ x + cluster(id)", rows, id="id")
    assert check.problems.empty
    assert list(check.istate.cat.codes) == [-1, 1, 0, 0]
    assert check.transitions.sum(axis=1).tolist()[:2] == [0, 1]


def test_a_missing_status_leaves_the_later_states_unknown(faulty):
    rows = faulty.assign(status=[np.nan, 1, 1, 0] + [0] * 8)
    with pytest.raises(sk.SurvkitError, match="missing for id 1"):
        sk.survcheck("Surv(start, stop, status) ~ 1", rows, id="id")


def test_rows_with_no_events_are_all_censored(faulty):
    check = sk.survcheck(f"{Y} ~ 1", faulty, id="id", subset="id == 6")
    assert check.censored.tolist() == [1, 0, 0]
    assert "no problems" in check._repr_html_()


def test_many_visits_share_a_column_of_the_printout():
    rows = pd.DataFrame([(k, j, j + 1, 1) for k in range(40) for j in range(k)])
    check = sk.survcheck(
        f"{Y} ~ 1", rows.set_axis(["id", "start", "stop", "event"], axis=1), id="id"
    )
    assert check.visits.shape == (1, 39)
    assert "9  10+\nevent  1  1  1  1  1  1  1  1  1   30" in repr(check)


def test_the_subjects_must_be_named(faulty):
    with pytest.raises(sk.SurvkitError, match="needs id="):
        sk.survcheck(f"{Y} ~ 1", faulty)
