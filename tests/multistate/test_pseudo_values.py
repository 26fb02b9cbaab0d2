"""Influence values and pseudo-values, against R and against derivatives by the weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import assert_matches_r

import survkit as sk

LUNG, MGUS = sk.load_dataset("lung"), sk.load_dataset("mgus1")
MGUS.loc[(MGUS.event == "death") & (MGUS.id % 3 == 0), "event"] = "censor"  # as in pseudo.R
PLAIN = sk.survfit("Surv(time, status) ~ sex", LUNG)
COMPETING = sk.survfit("Surv(stop, event) ~ 1", MGUS[MGUS.start == 0])
STATES = sk.survfit("Surv(start, stop, event) ~ 1", MGUS, id="id")
TYPES = ["pstate", "cumhaz", "rmst"]


def histories(n=24):
    """Illness and recovery, with ties, late entry, both starting states and unequal weights."""
    rng, rows = np.random.default_rng(3), []
    for subject in range(n):
        start, state = rng.choice([0, 0, 0, 1, 2]), rng.choice(["well", "well", "ill"])
        own = {"id": subject, "g": subject % 2, "site": subject % 5, "w": rng.uniform(0.5, 2)}
        while state in ("well", "ill"):
            other = "ill" if state == "well" else "well"
            stop, event = start + rng.integers(1, 5), rng.choice([other] * 3 + ["dead", "censor"])
            rows.append(own | {"start": start, "stop": stop, "was": state, "event": event})
            start, state = stop, event
    data = pd.DataFrame(rows)
    data["event"] = pd.Categorical(data.event, ["censor", "well", "ill", "dead"])
    return data.assign(dead=data.event == "dead", count=1 + data.id % 3)


HISTORIES = histories()
FIRST = HISTORIES.drop_duplicates("id")
ALIVE, MOVES = "Surv(start, stop, dead) ~ g", "Surv(start, stop, event) ~ g"
CASES = {
    "kaplan-meier": (ALIVE, HISTORIES, {}),
    "not robust": (ALIVE, HISTORIES, {"robust": False}),
    "clusters": (ALIVE, HISTORIES, {"cluster": "site"}),
    "exp(-H)": (ALIVE, HISTORIES, {"stype": 2}),
    "ties": ("Surv(stop, event != 'censor') ~ g", FIRST, {"ctype": 2}),
    "exp(-H) with ties": ("Surv(stop, event != 'censor') ~ g", FIRST, {"stype": 2, "ctype": 2}),
    "later start": (ALIVE, HISTORIES, {"start_time": 2.5}),
    "competing": (MOVES, FIRST, {}),
    "competing, given mix": (MOVES, FIRST, {"p0": [0.7, 0.1, 0.2, 0]}),
    "estimated mix": (MOVES, HISTORIES, {"istate": "was"}),
    "mix with clusters": (MOVES, HISTORIES, {"istate": "was", "cluster": "site"}),
    "later mix": (MOVES, HISTORIES, {"istate": "was", "start_time": 2.5}),
    "given mix": (MOVES, HISTORIES, {"istate": "was", "p0": [0.6, 0.4, 0]}),
}


def chosen(curves, type):
    if not curves.states:
        return {}
    if type != "cumhaz":
        return {"state": "ill"}
    return {"transition": ("ill", "dead")} if "(s0)" not in curves.states else {"cause": "ill"}


def estimates(curves, group, times, type):
    options = chosen(curves, type)
    name = "survival" if type == "pstate" and not options else type
    values = sk.predict(curves, {"g": [group]}, name, times=times, extend=True, **options)
    if type == "rmst" and not options:  # predict() counts that from 0, and rmst() from the start
        return np.maximum(values.to_numpy()[0] - curves.start, 0)
    return values.to_numpy()[0]


@pytest.mark.parametrize("type", TYPES)
@pytest.mark.parametrize("verb", ["residuals", "pseudo"])
def test_against_r(verb, type):
    def check(name, curves, times, **options):
        values = getattr(sk, verb)(curves, times=times, type=type, **options)
        assert_matches_r("pseudo", f"{verb} {type} {name}", values)

    check("plain", PLAIN, [180, 365])
    check("competing", COMPETING, [2000, 6000], cause="pcm")
    option = {"transition": "2:3"} if type == "cumhaz" else {"state": "pcm"}
    check("states", STATES, [2000, 6000], **option)


@pytest.mark.parametrize("case", CASES)
def test_derivatives_by_the_weights(case):
    formula, data, options = CASES[case]
    times, step = [6, 0.5, 3, 4.5, 3, 40], 1e-6

    def fit(weights):
        return sk.survfit(
            formula, data, id="id", weights=weights, weight_type="sampling", **options
        )

    curves = fit(data.w)
    subjects = data.iloc[curves.frame.used].drop_duplicates("id").set_index("id")
    found = {
        type: [
            verb(curves, times=times, type=type, extend=True, **chosen(curves, type))
            for verb in (sk.residuals, sk.pseudo)
        ]
        for type in TYPES
    }
    for subject, group in subjects.g[::2].items():
        moved = [fit(data.w + change * (data.id == subject)) for change in (step, -step, 0)]
        for type, (influence, pseudo) in found.items():
            up, down, estimate = (estimates(each, group, times, type) for each in moved)
            slope, total = (up - down) / (2 * step), subjects.w[subjects.g == group].sum()
            assert_allclose(influence.loc[subject], slope, atol=1e-7)
            assert_allclose(pseudo.loc[subject], estimate + total * slope, atol=1e-6)


@pytest.mark.parametrize("type", TYPES)
@pytest.mark.parametrize("case", ["kaplan-meier", "exp(-H) with ties", "later mix"])
def test_frequencies_are_repeated_subjects(case, type):
    formula, data, options = CASES[case]
    copies = data.loc[data.index.repeat(data["count"])]
    copies["id"] += 100 * copies.groupby(level=0).cumcount()
    weighted = sk.survfit(formula, data, id="id", weights="count", **options)
    repeated = sk.survfit(formula, copies, id="id", **options)
    found, expected = (
        sk.pseudo(each, [3, 4], type, **chosen(each, type)) for each in (weighted, repeated)
    )
    assert_allclose(found, expected.loc[found.index], atol=1e-12)


def test_without_censoring_pseudo_values_are_the_outcomes():
    time = LUNG.time.to_numpy()[:, None]
    curves = sk.survfit("Surv(time, time > 0) ~ sex", LUNG, weights="age / 60")
    times = [1, 300, 2000]  # a curve that has reached 0 is known for ever
    assert_allclose(sk.pseudo(curves, times), time > times, atol=1e-12)
    assert_allclose(sk.pseudo(curves, times, "rmst"), np.minimum(time, times))


def test_weighted_sums_in_clusters_give_the_standard_errors():
    curves = sk.survfit(MOVES, HISTORIES, id="id", istate="was", weights="w", cluster="site")
    values = curves.residuals(times=4, state="ill", collapse=True, weighted=True)
    assert values.index.names == ["site", "strata"]
    errors = np.sqrt((values**2).groupby("strata", observed=True).sum())
    assert_allclose(errors, sk.tidy(curves, times=4).query("state == 'ill'").std_error)


def test_rows_that_are_not_used_are_missing():
    data = LUNG.set_axis(LUNG.index[::-1] + 1000)
    used = data["ph.ecog"].notna() & (data.age > 50) & (data.time >= 30)
    formula, options = "Surv(time, status) ~ I(ph.ecog > 0)", {"start_time": 30}
    found = sk.pseudo(sk.survfit(formula, data, subset="age > 50", **options), [365, 180])
    expected = sk.pseudo(sk.survfit(formula, data[used], **options), [365, 180])
    pd.testing.assert_frame_equal(found, expected.reindex(data.index))
    assert found.columns.tolist() == [365, 180]
    assert found.notna().all(axis=1).equals(used)


@pytest.mark.parametrize("type", TYPES)
def test_selected_curves(type):
    whole = sk.pseudo(PLAIN, 365, type)
    assert_allclose(sk.pseudo(PLAIN[1], 365, type), whole.where(LUNG.sex == 2))
    assert_allclose(sk.pseudo(PLAIN[[1, 0]], 365, type), whole)
    curves = sk.survfit(MOVES, HISTORIES, id="id", istate="was")
    whole, part = (sk.pseudo(each, 4, type, **chosen(each, type)) for each in (curves, curves[1]))
    pd.testing.assert_series_equal(part, whole[whole.index % 2 == 1])


def test_subjects_are_in_order_of_appearance():
    data = MGUS.sample(frac=1, random_state=1).assign(patient=lambda d: "p" + d.id.astype(str))
    curves = sk.survfit("Surv(start, stop, event) ~ 1", data, id="patient")
    found = sk.pseudo(curves, 5000, state="pcm")
    assert (found.index.name, found.index.tolist()) == ("patient", list(data.patient.unique()))
    assert_allclose(found, sk.pseudo(STATES, 5000, state="pcm")[data.id.unique()], atol=1e-12)
    by_row = sk.residuals(curves, times=5000, state="pcm", collapse=False)
    sums = by_row.groupby(data.patient, sort=False).sum()
    assert_allclose(sums, sk.residuals(curves, times=5000, state="pcm"), atol=1e-12)


def test_a_subject_in_two_groups_has_a_row_for_each():
    both = sk.pseudo(sk.survfit("Surv(start, stop, dead) ~ was", HISTORIES, id="id"), [3, 5])
    for state, rows in HISTORIES.groupby("was"):
        alone = sk.pseudo(sk.survfit("Surv(start, stop, dead) ~ 1", rows, id="id"), [3, 5])
        own = both.xs(f"was={state}", level="strata")
        pd.testing.assert_frame_equal(own.sort_index(), alone.sort_index())


def test_times_past_follow_up():
    with pytest.warns(sk.SurvkitWarning, match="extend=True"):
        values = sk.pseudo(PLAIN, 1000)
    assert values.isna().equals(LUNG.sex == 2)
    assert_allclose(sk.pseudo(PLAIN[1], 1000, extend=True), sk.pseudo(PLAIN[1], 965))


def test_times_before_the_start_have_the_starting_mix():
    curves = sk.survfit(MOVES, HISTORIES, id="id", istate="was", start_time=3)
    rows = HISTORIES.query("start < 3 <= stop").set_index("id")
    assert_allclose(sk.pseudo(curves, 1, state="ill")[rows.index], rows.was == "ill", atol=1e-12)


def test_split_rows_need_an_id():
    with pytest.warns(sk.SurvkitWarning, match="id="):
        sk.pseudo(sk.survfit("Surv(start, stop, event == 'death') ~ 1", MGUS), 5000)


def test_refusals():
    fit = sk.coxph("Surv(time, status) ~ sex", LUNG)
    visits = sk.survfit('Surv(ltime, rtime, type="interval") ~ 1', sk.load_dataset("cosmesis"))
    changing = sk.survfit(ALIVE, HISTORIES, id="id", weights="w + stop")
    for words, call in [
        ("Turnbull", lambda: sk.pseudo(visits, 10)),
        ("Turnbull", lambda: sk.residuals(visits, times=10)),
        ("a model's curves", lambda: sk.pseudo(sk.survfit(fit, {"sex": [1]}), 10)),
        ("curves that survfit", lambda: sk.pseudo(fit, 10)),
        ("residuals of curves", lambda: sk.residuals(fit, times=10)),
        ("needs times=", lambda: sk.residuals(PLAIN)),
        ("Name the times", lambda: sk.residuals(PLAIN, [10, 20])),
        ("martingale", lambda: sk.residuals(PLAIN, "martingale", times=10)),
        ("competing risks", lambda: sk.pseudo(PLAIN, 10, state="pcm")),
        ("which state", lambda: sk.pseudo(COMPETING, 10)),
        ("which state", lambda: sk.pseudo(STATES, 10, "rmst")),
        ("which transition", lambda: sk.pseudo(STATES, 10, "cumhaz")),
        ("state= does not apply", lambda: sk.pseudo(STATES, 10, "cumhaz", state="pcm")),
        ("transition= goes with", lambda: sk.pseudo(STATES, 10, transition="1:2")),
        ("cause= does not apply", lambda: sk.pseudo(COMPETING, 10, "survival", cause="pcm")),
        ("one weight for each subject", lambda: sk.pseudo(changing, 3)),
    ]:
        with pytest.raises(sk.SurvkitError, match=words):
            call()
