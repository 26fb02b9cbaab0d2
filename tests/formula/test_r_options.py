"""R's own options: each has R's meaning, changes nothing, or points to the way to do it."""

import inspect

import numpy as np
import pytest
from support import assert_matches_r

import survkit as sk
from survkit import r_options

MODEL = "Surv(time, status) ~ karno + age"


def test_the_tables_name_only_options_that_the_functions_lack():
    for table in (r_options.SYNONYMS, r_options.NO_EFFECT, r_options.ELSEWHERE):
        for function, options in table.items():
            own = inspect.signature(getattr(sk, function)).parameters
            assert not options.keys() & own.keys()
            assert table is not r_options.SYNONYMS or set(options.values()) <= own.keys()


def test_synonyms_and_abbreviations(veteran):
    fit = sk.coxph(MODEL, veteran, ties="breslow")
    assert sk.coxph(MODEL, veteran, method="bres", x=True, eps=1e-11).coef.equals(fit.coef)
    assert sk.update(sk.coxph(MODEL, veteran), method="breslow").coef.equals(fit.coef)
    assert sk.residuals(fit, "scho").equals(sk.residuals(fit, "schoenfeld"))
    assert sk.predict(fit, type="exp").name == "expected"
    assert sk.tidy(fit, conf_int=True, conf_level=0.9).equals(sk.tidy(fit, level=0.9))
    assert sk.survreg(MODEL, veteran, dist="logn").title.startswith("Lognormal")


@pytest.mark.parametrize("type", ["kaplan", "fleming", "fh2"])
def test_the_type_of_a_curve(type, veteran):
    table = sk.tidy(sk.survfit("Surv(time, status) ~ 1", veteran, type=type), times=[10, 100])
    assert_matches_r("r_calls", type, table.surv, table.std_error)


def test_timefix_lasts_through_a_refit(veteran):
    near = veteran.assign(time=np.ceil(veteran.time / 30) + np.arange(1, 138) % 3 * 1e-12)
    fit = sk.update(sk.coxph(MODEL, near, timefix=False), ". ~ . - age")
    assert_matches_r("r_calls", "timefix", fit.coef)


@pytest.mark.parametrize("fitter", [sk.coxph, sk.survreg, sk.intervalcox, sk.survfit, sk.survdiff])
def test_na_fail_looks_only_at_the_subset(fitter, lung):
    with pytest.raises(sk.SurvkitError, match=r"missing values in row 13\. Look at ph\.ecog"):
        fitter("Surv(time, status) ~ ph.ecog", lung, na_action="na.fail")
    fitter("Surv(time, status) ~ ph.ecog", lung, na_action="na.fail", subset="sex == 2")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: sk.coxph(MODEL, d, ties="e"), "efron, exact"),
        (lambda d: sk.coxph(MODEL, d, ties="efron", method="breslow"), "just one"),
        (lambda d: sk.coxph(MODEL, d, singular_ok=False), "always get NaN"),
        (lambda d: sk.coxph(MODEL, d, control={}), "iter_max=50"),
        (lambda d: sk.coxph(MODEL, d, na_action="na.pass"), "na.exclude"),
        (lambda d: sk.anova(sk.coxph(MODEL, d), test="Wald"), "wald_test"),
        (lambda d: sk.survfit(sk.coxph(MODEL, d), type="aalen"), "ties='breslow'"),
        (lambda d: sk.survfit(sk.coxph(MODEL, d), stype=1), "baseline_survival"),
        (lambda d: sk.survfit("Surv(time, status) ~ 1", d, type="fh2", stype=1), "either it"),
    ],
)
def test_an_option_with_another_meaning_names_the_way(call, message, veteran):
    with pytest.raises(sk.SurvkitError, match=message):
        call(veteran)
