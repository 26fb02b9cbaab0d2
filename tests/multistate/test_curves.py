"""Aalen-Johansen curves of multi-state histories, and the product integral behind all curves."""

import pickle

import numpy as np
import pandas as pd
import pytest
from multistate.definitions import (
    PAIRS,
    STATES,
    SURV,
    TAU,
    TIMES,
    WHO,
    Rows,
    aalen_johansen,
    assert_close,
    jackknife,
    reported,
    slopes,
)
from scipy.linalg import expm
from support import assert_matches_r

import survkit as sk
from survkit.curves.paths import Increments, Paths
from survkit.curves.product_integral import ProductIntegral
from survkit.frame.transitions import Transitions
from survkit.numerics.segments import Segments

ONE = f"{SURV} ~ 1"


def expected(data, weights=None, units="id", start=1, p0=None, frequencies=False):
    """In the awkward data the first transition is at 1, so the curves start there."""
    rows, weights = Rows(data), data[weights] if weights else np.ones(len(data))
    return jackknife(
        lambda w: aalen_johansen(rows, w, start, p0), weights, data[units], frequencies
    )


def by_time(curves, times, *columns):
    table = sk.tidy(curves, times=times)
    return [table[name].to_numpy().reshape(3, -1).T for name in columns]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("mgus", {}),
        ("mgus weights", {"weights": "w"}),
        ("mgus p0", {"p0": [0.6, 0.4, 0], "start_time": 900}),
    ],
)
def test_matches_r(mgus1, name, options):
    curves = sk.survfit(ONE, mgus1.assign(w=mgus1.age / 7), id="id", **options)
    assert_matches_r("multistate", name, *by_time(curves, [1e3, 4e3, 9e3], "pstate", "std_error"))


def test_awkward_histories_match_r(awkward):
    gapless = awkward.groupby("id").filter(
        lambda x: x.stop.max() - x.start.min() == (x.stop - x.start).sum()
    )
    curves = sk.survfit(ONE, gapless, **WHO)
    assert_matches_r("multistate", "awkward", *by_time(curves, TIMES, "pstate"))


@pytest.mark.parametrize(
    ("options", "meaning"),
    [
        ({}, {}),
        ({"weights": "w"}, {"weights": "w"}),
        ({"weights": "f"}, {"weights": "f", "frequencies": True}),
        ({"weights": "f", "weight_type": "sampling"}, {"weights": "f"}),
        ({"cluster": "site"}, {"units": "site"}),
        ({"cluster": "site", "weights": "w"}, {"units": "site", "weights": "w"}),
        ({"cluster": "site", "robust": False}, {}),
        ({"start_time": 1.5}, {"start": 1.5}),
        ({"start_time": 2}, {"start": 2}),
        ({"p0": [0.2, 0.7, 0.1]}, {"p0": [0.2, 0.7, 0.1]}),
        ({"p0": {"ill": 1}, "start_time": 2}, {"p0": [0, 1, 0], "start": 2}),
    ],
    ids=str,
)
def test_follows_the_definition(awkward, options, meaning):
    assert_close(reported(sk.survfit(ONE, awkward, **WHO, **options)), expected(awkward, **meaning))


def test_each_group_has_its_own_mix_of_states(awkward):
    curves = sk.survfit(f"{SURV} ~ arm", awkward, **WHO, weights="w")
    for arm, rows in awkward.groupby("arm"):
        assert_close(reported(curves, f"arm={arm}"), expected(rows, "w"))


def test_errors_at_every_time_equal_those_at_a_few(awkward):
    """Many times at once take another route, through one sort."""
    late = awkward.id / 100
    data = awkward.assign(
        start=awkward.start + late * (awkward.start > 0), stop=awkward.stop + late
    )
    curves = sk.survfit(ONE, data, **WHO, weights="w", cluster="site", start_time=1.5)
    table = sk.tidy(curves)
    last = table.groupby("state", sort=False, observed=True).apply(
        lambda x: x.iloc[np.searchsorted(x.time, TIMES, "right") - 1], include_groups=False
    )
    assert_close(last[["pstate", "std_error"]].T, expected(data, "w", "site", 1.5)[:, :9])


def test_frequencies_are_repeated_subjects(awkward):
    copies = awkward.loc[awkward.index.repeat(awkward.f)]
    copies = copies.assign(id=10 * copies.id + copies.groupby(level=0).cumcount())
    weighted = sk.survfit(ONE, awkward, **WHO, weights="f")
    pd.testing.assert_frame_equal(sk.tidy(weighted), sk.tidy(sk.survfit(ONE, copies, **WHO)))


def test_subset_and_missing_groups_drop_rows(awkward):
    kept = (awkward.x < 1) & (awkward.start < 8)
    truth = expected(awkward[kept])
    assert_close(reported(sk.survfit(ONE, awkward, **WHO, subset=kept)), truth)
    holes = awkward.assign(one=np.where(kept, 1, np.nan))
    assert_close(reported(sk.survfit(f"{SURV} ~ one", holes, **WHO)), truth)


def test_a_state_can_empty_and_fill_again(awkward):
    rows = [
        (1, 0, 1, "well", "ill"),
        (1, 1, 2, "ill", "dead"),
        (2, 0, 3, "well", "ill"),
        (2, 3, 6, "ill", "well"),
        (2, 6, 10, "well", "censor"),
        (3, 0, 3, "well", "ill"),
        (3, 3, 10, "ill", "censor"),
        (4, 0, 3, "well", "dead"),
    ]
    data = pd.DataFrame(rows, columns=["id", "start", "stop", "state", "event"])
    data = data.astype(awkward.dtypes[["state", "event"]])
    found = reported(sk.survfit(ONE, data, **WHO))
    assert_close(found[0, :3], [0.75, 0, 0.25])
    assert_close(found, expected(data, start=0, p0=[1, 0, 0]))


def test_contrasts_of_times_in_states(awkward):
    curves = sk.survfit(f"{SURV} ~ arm", awkward, **WHO)
    (a, se_a), (b, se_b) = (expected(rows)[:, 9:] for _, rows in awkward.groupby("arm"))
    gap, ratio = (sk.rmst(curves, TAU, kind) for kind in ("difference", "ratio"))
    assert_close([gap.estimate, gap.std_error], [b - a, np.hypot(se_a, se_b)])
    assert_close(ratio.conf_high, b / a * np.exp(1.959963985 * np.hypot(se_a / a, se_b / b)))


def test_contrasts_allow_for_clusters_in_both_groups(awkward):
    arms = [(Rows(awkward[awkward.arm == k]), (awkward.arm == k).to_numpy()) for k in (0, 1)]

    def gap(w):
        a, b = (aalen_johansen(rows, w[own], 1) for rows, own in arms)
        return (b - a)[9:]

    found = sk.rmst(sk.survfit(f"{SURV} ~ arm", awkward, **WHO, cluster="site"), TAU, "difference")
    truth = jackknife(gap, np.ones(len(awkward)), awkward.site)
    assert_close([found.estimate, found.std_error], truth)


def test_predictions_are_those_of_the_group(awkward):
    curves, data = sk.survfit(f"{SURV} ~ arm", awkward, **WHO), awkward[awkward.arm == 1]
    truth, rows = expected(data), Rows(data)

    def predicted(kind, times, **options):
        found = sk.predict(curves, {"arm": [1]}, kind, times=times, se_fit=True, **options)
        return np.array([np.ravel(found.fit), np.ravel(found.se_fit)])

    for k, state in enumerate(STATES):
        assert_close(predicted("pstate", TIMES, state=state), truth[:, 3 * k : 3 * k + 3])
        assert_close(predicted("rmst", TAU, state=state), truth[:, [9 + k]])
    for origin, end in PAIRS:
        inside = rows.state == origin
        moves = np.flatnonzero(inside & (rows.to == end) & (rows.stop <= TAU))
        sets = np.array([inside & rows.at_risk(time) for time in rows.stop[moves]])
        cumhaz = jackknife(
            lambda w, moves=moves, sets=sets: (w[moves] / (sets @ w)).sum(keepdims=True),
            np.ones(len(data)),
            data.id,
        )
        assert_close(predicted("cumhaz", TAU, transition=f"{origin + 1}:{end + 1}"), cumhaz)


def test_counts_are_those_of_each_state(awkward):
    table, rows = sk.tidy(sk.survfit(ONE, awkward, **WHO)), Rows(awkward)
    for row in table.itertuples():
        state = STATES.index(row.state)
        assert row.n_risk == np.sum(rows.at_risk(row.time) & (rows.state == state))
        assert row.n_event == np.sum((rows.stop == row.time) & (rows.to == state))


def test_times_before_the_start_have_the_starting_mix(awkward):
    rows, table = Rows(awkward), sk.tidy(sk.survfit(ONE, awkward, **WHO), times=[0.5])
    truth = jackknife(lambda w: rows.mix(w, 1), np.ones(len(awkward)), awkward.id)
    assert_close([table.pstate, table.std_error], truth)


def test_curves_end_with_the_follow_up(awkward):
    curves = sk.survfit(ONE, awkward, **WHO)
    with pytest.warns(sk.SurvkitWarning, match="extend"):
        assert sk.tidy(curves, times=[15]).pstate.isna().all()
    assert_close(sk.tidy(curves, times=[15], extend=True).pstate, sk.tidy(curves, [14]).pstate)


def test_reverse_curves_follow_each_subject_to_the_last_row(mgus1):
    last = mgus1.groupby("id").tail(1)
    truth = sk.survfit("Surv(stop, event != 'censor') ~ 1", last, reverse=True)
    curves = sk.survfit(ONE, mgus1, id="id", reverse=True)
    assert_close(*(sk.tidy(x, [12000, 13000])[["surv", "std_error"]] for x in (curves, truth)))


def test_pickling(awkward):
    curves = sk.survfit(ONE, awkward, **WHO)
    assert_close(reported(pickle.loads(pickle.dumps(curves))), expected(awkward))


@pytest.mark.parametrize("p0", [[1, 0], [0.5, 0.4, 0], [1.5, -0.5, 0], {"sick": 1}, "well"])
def test_p0_must_be_probabilities_of_the_states(awkward, p0):
    with pytest.raises(sk.SurvkitError, match=r"each of the 3 states \(well, ill"):
        sk.survfit(ONE, awkward, **WHO, p0=p0)


def increments(hazard):
    slots, unused = np.arange(hazard.shape[1]), np.empty(0)
    return Increments(slots, hazard.sum(axis=0), hazard, unused, unused)


@pytest.mark.parametrize(("product_limit", "size"), [(True, 0.3), (False, 0.003), (False, 3)])
@np.errstate(invalid="ignore")  # as in every public function
def test_product_integral_equals_the_closed_form_of_competing_risks(product_limit, size):
    rng, runs = np.random.default_rng(1), Segments(np.array([0, 1, 8, 21]))
    hazard = rng.uniform(0, size, (3, 21)) * (rng.random((3, 21)) < 0.6)
    shared = runs, np.arange(21.0), increments(hazard), product_limit
    closed, shares = Paths(*shared), rng.random(21)
    causes = Transitions.among_causes(("a", "b", "c"))
    general = ProductIntegral(*shared, causes, np.eye(4)[:, [0, 0, 0]])
    for state in range(4):
        assert_close(general.probability(state), closed.probability(state), 1e-10)
        assert_close(*(x.derivatives(state).of_later(runs, shares) for x in (general, closed)))


@pytest.mark.parametrize("size", [1e-3, 0.5, 40])
def test_exponential_and_its_derivatives_match_scipy(size):
    hazard = np.random.default_rng(2).uniform(0, size, (5, 6))
    p0, runs = np.array([0.6, 0.4, 0]), Segments(np.array([0, 6]))
    moves = Transitions(tuple(STATES), tuple(PAIRS))
    paths = ProductIntegral(runs, np.arange(6.0), increments(hazard), False, moves, p0[:, None])

    def total(hazard):
        p, path = p0, []
        for column in hazard.T:
            rates = np.zeros((3, 3), complex)
            rates[moves.origins, moves.destinations] = column
            path.append(p := p @ expm(rates - np.diag(rates.sum(axis=1))))
        return np.sum(path, axis=0)

    by_hazard = slopes(total, hazard, np.eye(30).reshape(30, 5, 6))
    for state in range(3):
        assert_close(paths.probability(state).sum(), total(hazard)[state].real, 1e-10)
        found = paths.derivatives(state).of_later(runs, np.ones(6))
        assert_close(found.ravel(), by_hazard[:, state])
