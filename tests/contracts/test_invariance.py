"""No fit depends on the order of the rows or on the units of the variables."""

import pickle

import numpy as np
import pytest
from fitters import CURVES, LATE, TIMES, close, fitters, one_hazard, same_fit, slopes

import survkit as sk


@fitters()
def test_row_order(case, sample):
    fit, shuffled = case(sample), case(sample.sample(frac=1, random_state=0))
    same_fit(shuffled, fit)
    kind = sk.residual_types(fit)[0]
    close(sk.residuals(shuffled, kind).loc[sample.index], sk.residuals(fit, kind))


@fitters()
@pytest.mark.parametrize(("shift", "scale"), [(2000, 1), (5e7, 1e6), (0, -1e-7)])
def test_covariate_shift_and_scale(case, sample, shift, scale):
    fit, moved = case(sample), case(sample.assign(x=shift + scale * sample.x))
    factors = np.where(slopes(fit.coef).index.str.contains("x"), scale, 1)
    # Firth's penalty, half the log determinant of the information, takes on the covariates' units.
    close(moved.loglik, fit.loglik + np.log(abs(factors)).sum() * ("firth" in case.options))
    close(slopes(moved.coef) * factors, slopes(fit.coef))
    if "standard errors" not in case.lacks:
        close(slopes(moved.se) * abs(factors), slopes(fit.se))


@fitters("time unit")
@pytest.mark.parametrize("unit", [1e-8, 86_400 * 365.25])
def test_time_unit(case, sample, unit):
    fit, scaled = case(sample), case(sample.assign(**(sample[TIMES] * unit)))
    close(slopes(scaled.coef), slopes(fit.coef))
    if "standard errors" not in case.lacks:
        close(slopes(scaled.se), slopes(fit.se))
    close(scaled.loglik - scaled.loglik_null, fit.loglik - fit.loglik_null)


@fitters("split rows", LATE)
def test_split_rows(case, sample):
    pieces = sk.survsplit("Surv(entry, time, status) ~ .", sample, cut=[4, 10.5, 20])
    assert len(pieces) > 2 * len(sample)
    same_fit(case(pieces), case(sample))


@fitters("scores")
def test_scores_sum_to_zero(case, sample):
    scores = sk.residuals(case(sample), type="score")
    assert (scores.abs().sum() > 1).all()
    close(scores.sum(skipna=False), 0)


@fitters("new rows")
def test_training_rows_as_new_data(case, sample):
    fit, some = case(sample), sample[sample.g == "b"].iloc[::-3]
    cause = one_hazard(fit)
    options = {"lp": cause, "survival": {"times": [5, 20]}, "quantile": {"p": [0.3]}}
    for kind in options.keys() & set(sk.prediction_types(fit)):
        new = sk.predict(fit, some, type=kind, **options[kind])
        assert new.index.equals(some.index)
        close(new, sk.predict(fit, type=kind, **options[kind]).loc[some.index])


@fitters()
def test_pickle_round_trip(case, sample):
    fit = case(sample)
    copy = pickle.loads(pickle.dumps(fit))
    same_fit(copy, fit)
    assert str(sk.summary(copy)) == str(sk.summary(fit))
    kind = sk.prediction_types(fit)[0]
    cause = one_hazard(fit)
    close(sk.predict(copy, sample, kind, **cause), sk.predict(fit, sample, kind, **cause))
    kind = sk.residual_types(fit)[0]
    close(sk.residuals(copy, kind), sk.residuals(fit, kind))


@pytest.mark.parametrize("formula", CURVES.values(), ids=CURVES)
def test_curves_ignore_order_time_unit_and_pickling(formula, sample):
    def heights(curves, unit=1):
        return sk.predict(curves, times=np.array([5, 12, 25]) * unit).sort_index()

    curves = sk.survfit(formula, sample)
    scaled = sample.assign(**(sample[TIMES] * 2.0**-27))
    close(heights(sk.survfit(formula, sample[::-1])), heights(curves))
    close(heights(sk.survfit(formula, scaled), 2.0**-27), heights(curves))
    close(heights(pickle.loads(pickle.dumps(curves))), heights(curves))
