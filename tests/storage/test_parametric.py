"""Loaded models of cure, frailty, relative survival and time-varying effects."""

import dataclasses
import re

import numpy as np
import pandas as pd
import pytest
from saved_models import Lomax

import survkit as sk
from survkit.errors import silenced
from survkit.prediction.settings import covariates_of

Y, LATE = "Surv(time, status) ~ x + g", "Surv(entry, time, status) ~ x + g"
INTERVAL = 'Surv(l, r, type="interval") ~ x + g'
CURED = "Surv(time + 999 * cured, status * !cured) ~ x + g + cure(z)"
FRAIL = "Surv(time * frail, status) ~ x + g"
VARYING = sk.RoystonParmar(2, tvc={"x": 2, "g": 1})
CASES = {
    "mixture": (CURED, {"dist": sk.Cure()}),
    "mixture-aft": (CURED + " + strata(half)", {"dist": sk.Cure(), "metric": "aft"}),
    "non-mixture": (CURED, {"dist": sk.Cure("lognormal", mixture=False)}),
    "cure-gamma": (CURED + " + ancillary(half)", {"dist": sk.Cure("gamma")}),
    "cure-tvc": (CURED, {"dist": sk.Cure(sk.RoystonParmar(1, tvc={"x": 1}))}),
    "cure-frailty": (CURED + " + frailty(pair)", {"dist": sk.Cure()}),
    "cure-boundary": (Y + " + cure(z)", {"dist": sk.Cure("lognormal")}),
    "gamma": (FRAIL, {"frailty": "gamma"}),
    "invgauss": (FRAIL, {"frailty": "invgauss", "dist": "exponential"}),
    "frailty-boundary": (Y, {"frailty": "gamma", "dist": "loglogistic"}),
    "shared-gamma": (FRAIL + " + frailty(patient)", {}),
    "shared-invgauss": (FRAIL + ' + frailty(patient, dist="invgauss")', {"metric": "aft"}),
    "shared-interval": (INTERVAL + " + frailty(patient)", {}),
    "shared-truncated": (LATE + ' + frailty(patient, entry="truncated")', {}),
    "tvc": (LATE, {"dist": VARYING}),
    "bhazard": (LATE + " + bhazard(rate)", {}),
    "bhazard-cure": (CURED + " + bhazard(rate / 50)", {"dist": sk.Cure()}),
}
OF_TIMES = {"survival", "failure", "cumhaz", "rmst", "hazard", "hr"}
NEW = pd.DataFrame({"x": [-1, 0.3, 1], "g": [*"abc"], "z": [0.2, 0.5, 0.9], "half": [0, 1, 1]})


@pytest.fixture
def data(data):
    rng = np.random.default_rng(1)
    return data.assign(
        cured=rng.random(len(data)) < 0.3,
        frail=rng.lognormal(size=60)[data.pair],
        rate=rng.uniform(0.001, 0.01, len(data)),
    )


def same(actual, expected):
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-9)


@pytest.mark.parametrize("sampling", [{}, {"weights": "s", "cluster": "site"}])
@pytest.mark.parametrize("name", CASES)
def test_it_predicts_as_its_fit_and_holds_no_rows(name, sampling, data, reloaded, path):
    formula, options = CASES[name]
    with silenced():
        fit = sk.intervalreg(formula, data, **options, **sampling)
    assert "boundary" not in name or fit._on_boundary
    model = reloaded(fit)
    assert sk.prediction_types(model) == sk.prediction_types(fit)
    for kind in set(sk.prediction_types(fit)) - {"expected"}:
        asked = {"se_fit": True} | ({"times": [3, 20]} if kind in OF_TIMES else {})
        with silenced():  # as that a cure model's mean is infinite
            same(*(sk.predict(m, NEW, kind, **asked).to_frame() for m in (model, fit)))
    a, b = (NEW.loc[k, list(covariates_of(fit))].to_dict() for k in (0, 1))
    for call in (
        sk.tidy,
        lambda m: sk.tidy(sk.wald_test(m, "x")),
        lambda m: sk.tidy(sk.survfit(m, NEW), times=[3, 20]),
        lambda m: sk.contrast(m, a, b, times=[3, 20]).table,
    ):
        same(call(model), call(fit))
    printout = model.summary()
    assert str(dataclasses.replace(printout, notes=printout.notes[:-1])) == str(fit.summary())
    text = path.read_text()
    assert "patient-" not in text
    numbers = np.array(re.findall(r"-?\d+\.\d+(?:e[-+]\d+)?", text), dtype=float)
    assert not np.isin(data[["x", "z", "s", "rate"]].round(10), numbers.round(10)).any()


def test_relative_survival_is_not_scored_against_all_deaths(data, reloaded):
    model = reloaded(sk.intervalreg(Y + " + bhazard(rate)", data))
    with pytest.raises(sk.SurvkitError, match="relative survival"):
        sk.evaluate(model, data, times=9)


def test_a_shared_frailty_is_scored_as_its_fit(data, reloaded):
    fit = sk.intervalreg(FRAIL + " + frailty(patient)", data)
    same(*(sk.concordance(m, data).table for m in (reloaded(fit), fit)))


class OwnCure(sk.Cure):
    def log_cumhaz(self, t, /, *parameters):
        return super().log_cumhaz(t, *parameters)


@pytest.mark.parametrize(("dist", "needed"), [(sk.Cure(Lomax()), Lomax()), (OwnCure(), OwnCure())])
def test_a_family_of_ones_own_must_be_supplied(dist, needed, data, reloaded):
    with silenced():
        fit = sk.intervalreg(
            "Surv(time * frail^2 + 1e5 * cured, status * !cured) ~ x + cure(z)",
            data,
            dist=dist,
        )
    with pytest.raises(sk.SurvkitError, match=f"your own family {type(needed).__name__}"):
        reloaded(fit)
    model = reloaded(fit, env={type(needed).__name__: needed})
    same(*(sk.predict(m, NEW, "cure", se_fit=True).to_frame() for m in (model, fit)))


@pytest.mark.parametrize(
    ("special", "column"), [("frailty", "patient"), ("cluster", "patient"), ("bhazard", "rate")]
)
def test_groups_or_rates_that_are_spelled_out_are_refused(special, column, data, path):
    values = ", ".join(map(repr, data[column].tolist()))
    fit = sk.intervalreg(f"{FRAIL} + {special}(c({values}))", data)
    with pytest.raises(sk.SurvkitError, match="spells out the fitted rows"):
        sk.save(fit, path)


@pytest.mark.parametrize(
    ("term", "options"),
    [
        ("frailty(ifelse(patient == 'patient-3', 'patient-4', patient))", {"cluster": "site"}),
        ("bhazard(rate * (patient != 'patient-3'))", {"id": "patient"}),
    ],
)
def test_quoted_labels_draw_a_warning(term, options, data, path):
    fit = sk.intervalreg(f"{FRAIL} + {term}", data, **options)
    with pytest.warns(sk.SurvkitWarning, match="labels of patient"):
        sk.save(fit, path)
