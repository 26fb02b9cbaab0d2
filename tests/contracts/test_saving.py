"""A loaded model gives what its fit gives, or says why it cannot."""

import dataclasses
import inspect

import numpy as np
import pandas as pd
import pytest
from fitters import FITTERS, fitters, one_hazard, simulate
from numpy.testing import assert_allclose

import survkit as sk
from survkit.curves.pointwise_errors import NeedsRows
from survkit.errors import silenced
from survkit.prediction.settings import covariates_of

DATA, NEW = simulate(3), simulate(4).iloc[:6]
SAMPLINGS = {
    "plain": {},
    "frequencies": {"weights": "w"},
    "robust": {"weights": "s", "cluster": "site"},
}
AT = {"times": [3, 9.5, 20], "p": [0.2, 0.6]}
OF_TIMES = {"survival", "failure", "cumhaz", "cif", "pstate", "rmst", "hazard", "hr"}


def same(actual, expected):
    if isinstance(expected, sk.Prediction):
        actual, expected = actual.to_frame(), expected.to_frame()
    if isinstance(expected, pd.Series):
        actual, expected = actual.to_frame(), expected.to_frame()
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-8, atol=1e-11)


def both(fit, model, call, beyond_the_file=False):
    """The two agree, in a result or in refusing. Return whether there was a result."""
    try:
        expected = call(fit)
    except sk.SurvkitError:
        with pytest.raises(sk.SurvkitError):
            call(model)
        return False
    if beyond_the_file:
        with pytest.raises(NeedsRows, match="original fit"):
            call(model)
    else:
        same(call(model), expected)
    return True


@pytest.fixture(params=SAMPLINGS)
def pair(request, case, tmp_path):
    lacking = {"robust": "sampling", "frequencies": "frequencies"}.get(request.param)
    options = {} if lacking in case.lacks else SAMPLINGS[request.param]
    if case.fitter is sk.clogit:
        options = {"robust": True} if request.param == "robust" and "half" in case.formula else {}
    fit = case(DATA, **options)
    sk.save(fit, path := tmp_path / "model.json")
    model = sk.load(path)
    sk.save(model, again := tmp_path / "again.json")
    assert again.read_bytes() == path.read_bytes()
    return fit, model


def needs_two_times(fit, kind, given=False):
    """Whether a standard error rests on the robust covariance of the baseline at two times."""
    if not (fit.robust and fit._partial) or kind in ("lp", "risk", "terms"):
        return False
    along_the_curve = kind in ("rmst", "hazard") or (
        kind in ("cif", "pstate") and isinstance(fit, sk.MultiStateFit)
    )
    late = kind == "expected" and fit.response.entry is not None
    return given or along_the_curve or late or "tt(" in fit.formula


@pytest.mark.filterwarnings("ignore:The smoothed hazard at time .* is less precise")
@fitters()
def test_estimates_and_predictions(pair):
    fit, model = pair
    assert isinstance(model, sk.SavedModel)
    assert_allclose(model.coef, fit.coef, rtol=0)
    has_errors = not isinstance(fit, sk.CoxnetFit)
    for call in (lambda m: m.se, lambda m: m.vcov, lambda m: m.vcov_model):
        assert both(fit, model, call) or not has_errors
    for call in (sk.tidy, sk.confint, lambda m: sk.tidy(m, exponentiate=True)):
        both(fit, model, call)
    combination = f"{fit.names[0]} - 2 * {fit.names[1]}"
    for call in (
        lambda m: sk.lincom(m, combination),
        lambda m: sk.tidy(sk.wald_test(m, "g"))[["statistic", "p_value"]],
    ):
        assert both(fit, model, call) == has_errors
    for brief in (False, True):
        ours, theirs = (m.summary(brief=brief) for m in (model, fit))
        assert "loaded from a file" in ours.notes[-1]
        assert str(dataclasses.replace(ours, notes=ours.notes[:-1])) == str(theirs)
    assert model.summary(0.9).findings == fit.summary(0.9).findings
    both(fit, model, lambda m: sk.tidy(m, level=0.9))
    assert sorted(sk.prediction_types(model)) == sorted(sk.prediction_types(fit))
    assert sk.prediction_types(model)[0] == sk.prediction_types(fit)[0]
    several = [one_hazard(fit) or {"cause": 1}, {"state": "1"}]
    causes = [{}, *several] if fit.frame.response.causes else [{}]
    for kind in sk.prediction_types(fit):
        options = {"times": AT["times"]} if kind in OF_TIMES else {}
        if fit.response.kind == "binary" and kind != "expected":
            options["reference"] = "sample"
        results = 0
        for more in (each | given for each in causes for given in ({}, {"given": 4})):
            for se in (False, True):
                results += both(
                    fit,
                    model,
                    lambda m, o=options | more, k=kind, se=se: sk.predict(
                        m, NEW, k, se_fit=se, **o
                    ),
                    se
                    and fit.response.kind != "binary"
                    and needs_two_times(fit, kind, "given" in more),
                )
        assert results, kind


@fitters("curves")
def test_curves_and_contrasts(pair):
    fit, model = pair
    robust = False if needs_two_times(fit, "cif") else None
    for rows in (NEW.iloc[:2], None):
        ours, theirs = (sk.survfit(m, rows, robust=robust) for m in (model, fit))
        table = sk.tidy(ours, times=AT["times"])
        same(table, sk.tidy(theirs, times=AT["times"])[list(table)])
        steps = sk.tidy(ours)
        keys = [name for name in ("strata", "state", "time") if name in steps]
        same(steps, steps[keys].merge(sk.tidy(theirs))[list(steps)])
        same(sk.quantile(ours), sk.quantile(theirs))
        assert ours.labels == theirs.labels
        assert str(ours)
    both(theirs, ours, lambda c: sk.rmst(c, 15), robust is None and needs_two_times(fit, "rmst"))
    held = {name: NEW[name].iloc[0] for name in ("g", "z", "half") if name in covariates_of(fit)}
    a, b = {"x": [1, -1], **held}, {"x": 0.5, **held}
    cause = {"cause": 1} if fit.frame.response.causes else {}
    state = {"state": "1"} if fit.response.multistate else cause
    which = {"hr": one_hazard(fit) or cause, "survival": {}, "cif": cause, "rmst": state}
    results = 0
    for kind, chosen in (which | {"pstate": {"state": "1"}}).items():
        options = {"type": kind, "times": [6, 12]} | chosen
        results += both(
            fit,
            model,
            lambda m, o=options: sk.contrast(m, a, b, **o).table,
            kind != "hr" and needs_two_times(fit, kind),
        )
    assert results


@fitters("survival times")
def test_metrics_on_new_data(pair):
    fit, model = pair
    new = simulate(4)
    cause = {"cause": 1} if fit.frame.response.causes else {}
    calls = (
        lambda m: sk.concordance(m, new),
        lambda m: sk.concordance(m, new, **cause),
        lambda m: sk.concordance(m, new, timewt="n/G2"),
        lambda m: sk.evaluate(m, new),
        lambda m: sk.evaluate(m, new, times=[6, 12], **cause),
        lambda m: sk.evaluate(m, new, times=9, response="Surv(time, status)"),
        lambda m: sk.calibration(m, new, time=9, **cause),
        lambda m: sk.net_benefit(m, new, time=9, thresholds=[0.2, 0.5], **cause),
    )
    with silenced():  # interval-censored rows draw warnings from both
        results = sum(both(fit, model, lambda m, call=call: call(m).table) for call in calls)
    assert bool(results) != fit.response.multistate  # a history has no one outcome to score


def test_every_other_verb_says_that_it_needs_the_data(tmp_path):
    fit = FITTERS["cox-efron"](DATA)
    sk.save(fit, path := tmp_path / "model.json")
    model, takes_it = sk.load(path), {"predict", "prediction_types", "save", "confint"}
    takes_it |= {"contrast", "lincom", "wald_test"}
    for name in set(sk.__all__) - takes_it:
        function = getattr(sk, name)
        parameters = (
            list(inspect.signature(function).parameters.values())
            if inspect.isfunction(function)
            else []
        )
        if parameters and parameters[0].name in ("fit", "fits") and name != "pool":
            required = [
                p
                for p in parameters[1:]
                if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD
            ]
            options = {"time": 5} if name == "calibration" else {}
            with pytest.raises(sk.SurvkitError, match="data"):
                function(model, *["x"] * len(required), **options)
    for call in (
        lambda m: sk.pool([m, m]),
        sk.plot,
        sk.predict,
        sk.table,
        lambda m: sk.survfit(m, at={"x": [0, 1]}),
    ):
        with pytest.raises(sk.SurvkitError, match="data"):
            call(model)


@fitters()
def test_the_format_holds_all_of_a_predictor(case, tmp_path):
    """A field that a baseline gains must come back from the file."""
    fit = case(DATA)
    sk.save(fit, path := tmp_path / "model.json")

    def compare(ours, theirs):
        if dataclasses.is_dataclass(theirs) and type(theirs).__name__ != "Learned":
            for each in dataclasses.fields(theirs):
                compare(getattr(ours, each.name), getattr(theirs, each.name))
        elif isinstance(theirs, list | tuple):
            for one, other in zip(ours, theirs, strict=True):
                compare(one, other)
        elif isinstance(theirs, np.ndarray | float | int | str | dict | None):
            np.testing.assert_equal(ours, theirs)
        else:
            assert type(ours) is type(theirs)

    if fit.response.kind != "binary":
        compare(sk.load(path).predictor.baseline, fit.predictor.baseline)
