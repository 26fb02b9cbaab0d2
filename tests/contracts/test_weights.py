"""Whatever is computed from a fit follows that fit's weights and variance."""

import numpy as np
import pandas as pd
import pytest
from fitters import CURVES, close, fitters, one_curve, one_hazard, repeated

import survkit as sk

TIMES = [12, 5]
NEW = pd.DataFrame({"x": [0.3, -1], "g": [*"ab"], "half": [0, 1], "z": [0.2, 0.7], "site": 0})


def subjects(case):
    return {"id": "subject"} if "entry" in case.formula else {}


def predictions(fit, se=True, given=True):
    """Return estimates and standard errors of each kind that a fit or some curves offer."""
    offered, found = sk.prediction_types(fit), {}
    probability, state = one_curve(fit)
    for kind in {"survival", "cumhaz", probability, "rmst"} & set(offered):
        options = {"survival": {}, "cumhaz": one_hazard(fit) or state}.get(kind, state)
        for start in [None, 3][: 1 + (given and not isinstance(fit, sk.FineGrayFit))]:
            later = (
                {"start_time": start, "p0": [0.4, 0.6, 0]}
                if "state" in options
                else {"given": start}
            )
            result = sk.predict(fit, NEW, kind, times=TIMES, se_fit=se, **options, **later)
            found[kind, start] = np.array([result.fit, result.se_fit] if se else [result])
    return found


def results(case, fit):
    """Return every number that a user might report."""
    found = {"coef": fit.coef}
    if "standard errors" not in case.lacks:
        found |= {"vcov": fit.vcov, "tests": fit.tests, "aic": fit.aic}
        found["lincom"] = sk.lincom(fit, "`{}` - 2 * `{}`".format(*fit.coef.index[1:3])).iloc[:, 1:]
    if "curves" not in case.lacks:
        found |= predictions(fit, se="curve errors" not in case.lacks)
        kind, options = one_curve(fit)
        if not isinstance(fit, sk.FrailtyFit):
            found["standardize"] = sk.standardize(fit, {"x": [0, 1]}, 10, kind, **options).table
        if isinstance(fit, sk.CoxFit | sk.IntervalCoxFit) and "zph" not in case.lacks:
            found["zph"] = sk.cox_zph(fit).table
    return found


def agree(found, expected):
    for name in expected:
        try:
            close(found[name], expected[name], rtol=1e-5)
        except AssertionError as error:
            raise AssertionError(name) from error


@fitters("sampling")
@pytest.mark.parametrize("cluster", [None, "set"])
def test_the_unit_of_sampling_weights_changes_nothing(case, sample, cluster):
    sample["subject"] = np.arange(len(sample))
    one, other = (
        case(sample, weights=f"{unit} * s", cluster=cluster, **subjects(case)) for unit in (1, 1000)
    )
    assert one.robust or "standard errors" in case.lacks
    agree(results(case, other), results(case, one))


@fitters("sampling")
def test_nor_does_it_change_a_residual(case, sample):
    one, other = (case(sample, weights=f"{unit} * s") for unit in (1, 1000))
    for kind in sk.residual_types(one):
        close(sk.residuals(other, kind), sk.residuals(one, kind), rtol=1e-4)


@fitters("frequencies")
def test_frequencies_are_repeated_rows(case, sample):
    one, other = (
        case(data.assign(subject=np.arange(len(data))), **options, **subjects(case))
        for data, options in [(sample, {"weights": "w"}), (repeated(sample), {})]
    )
    close(one.loglik, other.loglik)
    agree(results(case, one), results(case, other))


@fitters("frequencies, sampling, standard errors")
@pytest.mark.parametrize("options", [{"robust": True}, {"cluster": "set"}], ids=str)
def test_robust_frequencies_are_repeated_rows(case, sample, options):
    one, other = (
        case(data.assign(subject=np.arange(len(data))), **weights, **options, **subjects(case))
        for data, weights in [
            (sample, {"weights": "w", "weight_type": "frequency"}),
            (repeated(sample), {}),
        ]
    )
    agree(results(case, one), results(case, other))


def by_differences(compute, sample):
    """Return the infinitesimal jackknife's standard errors, from each cluster's weights in turn."""
    step, slopes = 1e-4, []
    for site in sample.site.unique():
        up, down = (
            compute(sample.s * (1 + sign * step * (sample.site == site))) for sign in (1, -1)
        )
        slopes.append([(up[name][0] - down[name][0]) / (2 * step) for name in sorted(up, key=str)])
    return np.linalg.norm(slopes, axis=0)


@fitters("sampling, jackknife, curve errors")
def test_robust_standard_errors_are_the_infinitesimal_jackknife(case, sample):
    fit = case(sample, weights="s", cluster="site")
    fixed = {"dist": fit.family} if case.fitter is sk.intervalreg else {}  # keeps the knots

    def moved(weights):
        options = case.options | fixed | {"weights": weights, "init": fit.coef.to_numpy()}
        return predictions(case.fitter(case.formula, sample, **options), se=False)

    found = predictions(fit)
    errors = [found[name][1] for name in sorted(found, key=str)]
    close(errors, by_differences(moved, sample), rtol=1e-4)


@pytest.mark.parametrize("name", ["kaplan-meier", "aalen-johansen"])
def test_robust_curves_are_the_infinitesimal_jackknife(name, sample):
    def moved(weights, se=False):
        return predictions(sk.survfit(CURVES[name], sample, weights=weights, cluster="site"), se)

    found = moved(sample.s, se=True)
    errors = [found[name][1] for name in sorted(found, key=str)]
    close(errors, by_differences(moved, sample), rtol=1e-4)


@pytest.mark.parametrize("formula", CURVES.values(), ids=CURVES)
def test_curves_follow_their_weights(formula, sample):
    def tables(data, **options):
        curves = sk.survfit(formula, data, **options)
        found = {"tidy": sk.tidy(curves, TIMES), "rmst": sk.rmst(curves, 20, "difference")}
        return {
            name: table.select_dtypes("number").filter(regex="^(?!n_|mass)")
            for name, table in found.items()
        }

    agree(tables(sample, weights="1000 * s"), tables(sample, weights="s"))
    for options in ({}, {"robust": True}, {"cluster": "set"}):
        counted = tables(sample, weights="w", weight_type="frequency", **options)
        agree(counted, tables(repeated(sample), **options))
