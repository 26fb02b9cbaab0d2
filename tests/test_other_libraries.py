"""Names from lifelines, statsmodels, scikit-survival, R and Stata lead to the right call."""

import copy
import pickle
import re
import warnings

import matplotlib.pyplot as plt
import pytest

import survkit as sk
from survkit.output.expected_names import EXPECTED

DATA = sk.load_dataset("lung")[:60]
FORMULA = "Surv(time, status) ~ sex"
FIT, CURVES, WEIBULL = (each(FORMULA, DATA) for each in (sk.coxph, sk.survfit, sk.survreg))
RESULTS = {
    "Curves": CURVES,
    "Fit": FIT,
    "Test": sk.survdiff(FORMULA, DATA),
    "Concordance": sk.concordance(FIT),
    "ProportionalityTest": sk.cox_zph(FIT),
    "Bootstrap": sk.bootstrap(FIT, n=3, seed=1),
    "Displayed": sk.gof(FIT),
}


@pytest.mark.parametrize(
    ("result", "name", "words"),
    [
        (CURVES, "median", "sk.quantile(curves, 0.5)"),
        (CURVES, "median_survival_time_", "sk.quantile(curves, 0.5)"),
        (CURVES, "survival_function_", "sk.tidy(curves)"),
        (CURVES, "n.risk", "n_risk"),
        (FIT, "params", "fit.coef"),
        (FIT, "params_", "fit.coef"),
        (WEIBULL, "coefficients", "fit.coef"),
        (FIT, "coef_", "'coef'"),
        (WEIBULL, "AIC_", "'aic'"),
        (FIT, "bse", "fit.se"),
        (FIT, "pvalues", 'sk.tidy(fit)["p_value"]'),
        (FIT, "hazard_ratios_", "exponentiate=True"),
        (FIT, "print_summary", "sk.summary(fit)"),
        (FIT, "conf_int", "sk.confint(fit)"),
        (FIT, "logliq", "Did you mean 'loglik'?"),
        (RESULTS["Test"], "pvalue", "p_value"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_expected_attribute_names_its_counterpart(result, name, words):
    with pytest.raises(AttributeError, match=re.escape(words)):
        getattr(result, name)
    assert not hasattr(result, name)
    assert name not in dir(result)


@pytest.mark.parametrize("kind", EXPECTED)
def test_all_the_advice_runs(kind, monkeypatch):
    monkeypatch.setattr(sk, "bootstrap", lambda fit: None)
    known = {"sk": sk, "curves": CURVES, "result": RESULTS[kind], "formula": FORMULA, "data": DATA}
    known |= {"newdata": DATA[:2], "times": [100], "p": 0.5, "tau": 100}
    known |= {"combination": "sex", "hypothesis": "sex = 0"}
    for advice in EXPECTED[kind].values():
        fit = WEIBULL if "parametric" in advice else FIT
        eval(re.sub(r"\), (for|the) .*", ")", advice), known | {"fit": fit})
        plt.close("all")


@pytest.mark.parametrize("kind", RESULTS)
def test_results_still_copy_and_pickle(kind):
    result = RESULTS[kind]
    for twin in copy.copy(result), copy.deepcopy(result), pickle.loads(pickle.dumps(result)):
        assert repr(twin) == repr(result)
    assert not hasattr(result, "_ipython_canary_method_should_not_exist_")


def test_an_error_within_a_property_is_not_masked():
    class Faulty(sk.Test):
        @property
        def pvalue(self):
            return self.statistic.no_such_thing

    with pytest.raises(AttributeError, match="'float' object has no attribute 'no_such_thing'"):
        _ = Faulty(1.0, 1).pvalue


@pytest.mark.parametrize("fitter", [sk.survreg, sk.intervalreg])
@pytest.mark.parametrize(
    ("dist", "title"),
    [
        ("gengamma", "Generalized gamma"),
        ("gam", "Gamma"),
        ("GeneralizedGammaRegressionFitter", "Generalized gamma"),
        ("llogis", "Loglogistic"),
        ("llogistic", "Loglogistic"),
        ("log-logistic", "Loglogistic"),
        ("fisk", "Loglogistic"),
        ("lnorm", "Lognormal"),
        ("lnormal", "Lognormal"),
        ("LogNormalAFTFitter", "Lognormal"),
        ("ereg", "Exponential"),
        ("Weibull", "Weibull"),
        ("weibull_min", "Weibull"),
        ("weibullPH", "Weibull regression, proportional hazards"),
        ("WeibullAFTFitter", "Weibull regression, accelerated"),
        ("Gompertz", "Gompertz"),
        ("normal", "Gaussian"),
        ("stpm2", "Royston"),
    ],
)
def test_another_name_of_a_distribution_shows_a_call_that_fits_it(fitter, dist, title):
    with pytest.raises(sk.SurvkitError) as caught:
        fitter(FORMULA, DATA, dist=dist)
    call = re.search(r"\w+\(formula, data.*\)", str(caught.value))[0]
    warnings.simplefilter("ignore", sk.SurvkitWarning)
    assert title in eval(f"sk.{call}", {"sk": sk, "formula": FORMULA, "data": DATA}).title
