"""A loaded multi-state model gives its fit's numbers, or says that it needs the rows."""

import dataclasses
import json
import pickle
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survkit as sk
from survkit.curves.pointwise_errors import NeedsRows
from survkit.errors import silenced

Y = "Surv(start, stop, event) ~ "
LINKED = [Y + "age", '0:"death" ~ sex / common', "1:3 + 2:3 ~ 1 / shared"]
TIMES = [3, 8, 15]


@cache
def histories():
    data = sk.load_dataset("mgus1")
    data = data.assign(start=np.ceil(data.start / 365), stop=np.ceil(data.stop / 365))
    return data[data.start < data.stop].assign(
        who=lambda d: "patient-" + d.id.astype(str),
        now=lambda d: np.where(d.start > 0, "pcm", "mgus"),
        arm=lambda d: d.id % 2,
        site=lambda d: d.id % 25,
        weight=lambda d: 1 + d.id % 5 / 4,
        first=lambda d: (d.start == 0) * (d.id % 3),  # it is constant after progression
    )


def cox(formula, rows="stop > 0", **options):
    return lambda: sk.coxph(formula, histories().query(rows), id="who", **options)


FITS = {
    "robust": cox(Y + "age + sex"),
    "model-based": cox(Y + "age + sex + offset(arm / 3)", robust=False),
    "no terms": cox(Y + "1"),
    "strata": cox(Y + "age + strata(arm)", weights="weight", cluster="site"),
    "firth": cox(Y + "age", firth=True, robust=False),
    "tt": cox(Y + "age + tt(age)", tt="x * log(t)"),
    "late": cox(Y + "age + strata(arm)", "start > 0 or id % 3 > 0", istate="now"),
    "no entry": lambda: sk.coxph("Surv(stop - start, event) ~ age", histories(), istate="now"),
    "linked": cox(LINKED),
    "linked strata": cox([Y + "age + strata(arm)", *LINKED[1:]], robust=False),
    "linked firth": cox(LINKED, firth=True, robust=False),
    "linked offset": cox([Y + "age + offset(arm / 3)", LINKED[1]]),
    "one baseline": cox([Y + "age", "1:3 + 2:3 ~ 1 / common"]),
    "own terms": cox([Y + "age + sex", "1:2 ~ creat", "2:3 ~ -sex"]),
    "aliased": cox(Y + "age + first"),
    "aliased list": cox([Y + "age + first", "1:2 ~ creat"]),
    "causes istate": cox(Y + "age", "start == 0", istate="now"),
    "causes list": cox([Y + "age", "1:2 ~ creat"], "start == 0"),
    "causes linked": cox([Y + "age", "1:2 + 1:3 ~ sex / common + shared"], "start == 0"),
    "causes whole": cox([Y + "age", "1:0 ~ sex"], "start == 0"),
}
NEW = pd.DataFrame(
    {"age": [60, 72], "sex": ["male", "female"], "arm": [0, 1], "creat": [1, 1.4], "first": 0}
)


@cache
def fitted(name):
    with silenced():
        return FITS[name]()


@pytest.fixture(params=FITS)
def pair(request, reloaded):
    return fitted(request.param), reloaded(fitted(request.param))


def agree(fit, model, call, may_need_rows=False):
    """The results are the same, or else a robust standard error is refused."""
    with silenced():
        expected = call(fit)
        try:
            found = call(model)
        except NeedsRows:
            assert may_need_rows
            return
    frames = (x if isinstance(x, pd.DataFrame) else x.to_frame() for x in (found, expected))
    pd.testing.assert_frame_equal(*frames, rtol=1e-7, atol=1e-11)


def predictor(kind, times=TIMES, **options):
    options |= {} if kind == "lp" else {"times": times}
    return lambda m: sk.predict(m, NEW, kind, **options)


def test_printout_estimates_and_tests(pair):
    fit, model = pair
    assert (model.states, model.transitions) == (fit.states, fit.transitions)
    assert sk.prediction_types(model)[0] == sk.prediction_types(fit)[0]
    assert set(sk.prediction_types(model)) == set(sk.prediction_types(fit))
    report = pickle.loads(pickle.dumps(model)).summary()
    assert str(dataclasses.replace(report, notes=report.notes[:-1])) == str(fit.summary())
    agree(fit, model, sk.tidy)
    agree(fit, model, lambda m: m.vcov)
    if names := fit.coefficients_of():
        agree(fit, model, lambda m: sk.lincom(m, f"`{names[0]}` - `{names[-1]}`"))
        agree(fit, model, lambda m: sk.tidy(sk.wald_test(m, "age"))[["statistic", "p_value"]])


def test_each_transitions_predictions(pair):
    fit, model = pair
    varying = "tt(" in fit.formula
    for transition in fit.transitions:
        options = {"transition": transition, "se_fit": True}
        if not varying:
            agree(fit, model, predictor("lp", **options))
        agree(fit, model, predictor("cumhaz", **options), varying)
        agree(fit, model, predictor("hazard", **options), fit.robust)
        for kind in ("cumhaz", "hazard"):
            agree(fit, model, predictor(kind, **options, robust=False))


def test_each_states_predictions(pair):
    fit, model = pair
    starts = [{}, {"p0": [0.3, 0.7, 0]}, {"p0": {"pcm": 1}, "start_time": 2}]
    starts.append({"start_time": sk.survfit(fit, NEW).start})
    for start in starts:
        for state in fit.states:
            for kind in ("pstate", "rmst"):
                options = {"state": state, "se_fit": True, **start}
                agree(fit, model, predictor(kind, **options, robust=False))
                # After just one step, the stored errors may be enough.
                for times in (TIMES, 1.5):
                    agree(fit, model, predictor(kind, times, **options), fit.robust)


def test_curves(pair):
    fit, model = pair
    for new, start in ((None, {}), (NEW, {}), (NEW, {"p0": [0.5, 0.5, 0], "start_time": 2})):
        if new is None and not fit.estimated.all():
            continue
        ours, theirs = (sk.survfit(m, new, robust=False, **start) for m in (model, fit))
        columns = list(sk.tidy(ours, times=TIMES))
        agree(theirs, ours, lambda c, columns=columns: sk.tidy(c, times=TIMES)[columns])
        agree(theirs, ours, lambda c: sk.rmst(c, 12))
        agree(theirs, ours, sk.quantile)
        assert ours.remarks == theirs.remarks
        assert fit.states[0] in str(ours)


def test_contrasts(pair):
    fit, model = pair
    held = {k: v for k, v in NEW.iloc[0].items() if k in fit.formula}
    if not held:
        return
    a, others = held | {"age": 70}, [held] + [held | {"arm": 1}] * ("strata" in fit.formula)
    for transition in fit.transitions:
        options = {"transition": transition, "times": [5] if "tt(" in fit.formula else None}
        agree(fit, model, lambda m, o=options: sk.contrast(m, a, held, **o).table)

    def estimates(model, **options):  # the p-value of 0 / 0 is a matter of rounding
        return sk.contrast(model, a, **options).table.drop(columns="p_value")

    for b in others:
        for kind in ("pstate", "rmst"):
            for state in fit.states:
                for times in ([1.5], [8]):
                    options = {"b": b, "type": kind, "state": state, "times": times}
                    agree(fit, model, partial(estimates, **options), fit.robust)


def test_robust_state_probabilities_are_refused(reloaded):
    fit = fitted("robust")
    model = reloaded(fit)
    for state in fit.states:
        with pytest.raises(NeedsRows, match="original fit"):
            predictor("pstate", state=state, se_fit=True)(model)
    with pytest.warns(sk.SurvkitWarning, match="no standard errors"):
        table = sk.tidy(sk.survfit(model, NEW), times=TIMES)
    assert table.std_error.isna().all()
    assert_allclose(table.pstate, sk.tidy(sk.survfit(fit, NEW), times=TIMES).pstate)


def test_what_needs_the_rows_says_so(reloaded):
    model = reloaded(fitted("robust"))
    for call in (
        predictor("pstate", state="pcm", start_time=2),
        lambda m: sk.survfit(m, NEW, start_time=2),
    ):
        with pytest.raises(sk.SurvkitError, match="with p0="):
            call(model)
    with pytest.raises(sk.SurvkitError, match="transition="):
        model.for_transition("1:2")


@pytest.mark.parametrize("name", ["causes istate", "causes list"])
def test_no_concordance_is_made_from_another_causes_coefficients(name, reloaded):
    for model in (fitted(name), reloaded(fitted(name))):
        with pytest.raises(sk.SurvkitError, match="does not apply"):
            sk.concordance(model, histories(), response="Surv(stop, event)", cause="death")


def test_competing_risks_need_no_mix_at_a_later_start(reloaded):
    fit = fitted("causes istate")
    agree(fit, reloaded(fit), predictor("pstate", state="mgus", start_time=2))


@pytest.mark.parametrize("name", ["aliased", "aliased list"])
def test_aliased_rows_are_still_refused(name, reloaded):
    fit = fitted(name)
    for model in (fit, reloaded(fit)):
        with pytest.raises(sk.SurvkitError, match="says nothing"):
            sk.predict(model, NEW.assign(first=1), "pstate", state="pcm", times=5)


@pytest.mark.parametrize("name", ["robust", "strata", "firth", "no entry", "causes istate"])
def test_one_transitions_fit(name, reloaded):
    with silenced():
        fit = fitted(name).for_transition(fitted(name).transitions[-1])
        model = reloaded(fit)
    assert model.title == fit.title
    agree(fit, model, sk.tidy)
    for kind in ("lp", "survival", "cumhaz"):
        agree(fit, model, predictor(kind, se_fit=True))
    for kind in ("rmst", "hazard"):
        agree(fit, model, predictor(kind, se_fit=True, robust=False))


def test_strata_of_subjects_leave_no_baseline(reloaded):
    with silenced():
        fit = cox(Y + "age + strata(id %/% 6)")()
    model = reloaded(fit)
    agree(fit, model, predictor("lp", transition="1:3", reference="sample", se_fit=True))
    with pytest.raises(sk.SurvkitError, match="matched sets"):
        predictor("pstate", state="pcm")(model)


def test_the_file_has_no_subjects(pair, path):
    def longest(item):
        parts = item.values() if isinstance(item, dict) else item if isinstance(item, list) else ()
        return max([len(parts), *map(longest, parts)])

    assert "patient-" not in path.read_text()
    assert longest(json.loads(path.read_text())) < pair[0].n / 4
