"""A new fitter, kind of fit, family or special term cannot escape the contract tests."""

import inspect

import pytest
from fitters import FITTERS, simulate

import survkit as sk

PUBLIC = [getattr(sk, name) for name in sk.__all__]


@pytest.fixture(scope="module")
def fits():
    return [case(simulate(1)) for case in FITTERS.values()]


def concrete(base):
    """Yield survkit's own subclasses that are public or have no subclass."""
    for each in base.__subclasses__():
        if each.__module__.startswith("survkit.") and (each in PUBLIC or not each.__subclasses__()):
            yield each
        yield from concrete(each)


def test_every_fitter_has_a_case():
    found = {
        function
        for function in filter(inspect.isfunction, PUBLIC)
        if next(iter((signature := inspect.signature(function)).parameters), "") == "formula"
        and issubclass(signature.return_annotation, sk.Fit)
    }
    assert found == {case.fitter for case in FITTERS.values()}


def test_every_kind_of_fit_has_a_case(fits):
    parts = [fit.for_cause(1) for fit in fits if isinstance(fit, sk.CauseSpecificFit)]
    assert set(concrete(sk.Fit)) <= set(map(type, fits + parts))


def test_every_family_has_a_case(fits):
    families = {type(fit.family) for fit in fits if isinstance(fit, sk.ParametricFit)}
    assert set(concrete(sk.Family)) <= families


def test_every_special_term_has_a_case(fits):
    declared = {name for fit in fits for name in fit.frame.schema.accepts.declared}
    formulas = " ".join(case.formula for case in FITTERS.values())
    assert {name for name in declared if f"{name}(" not in formulas} == {"cluster"}


def test_a_function_with_weights_takes_their_type():
    for function in filter(inspect.isfunction, PUBLIC):
        parameters = inspect.signature(function).parameters
        assert ("weights" in parameters) == ("weight_type" in parameters), function


def test_a_cox_fit_shows_few_attributes(lung):
    fit = sk.coxph("Surv(time, status) ~ sex", lung)
    sk.summary(fit), sk.survfit(fit), sk.residuals(fit)
    assert sum(not name.startswith("_") for name in dir(fit)) <= 45
