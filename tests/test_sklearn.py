"""The scikit-learn estimator, with every fitter."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from fitters import RIGHT, fitters, simulate
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import survkit as sk
from survkit.sklearn import SurvivalEstimator

DATA = simulate(1)


def estimator(case):
    cause = {"cause": 1} if "cause" in case.formula else {}
    return SurvivalEstimator(case.formula, case.fitter.__name__, case.options | cause)


@fitters("lp, survival times")
def test_every_fitter_predicts_risk(case):
    model = pickle.loads(pickle.dumps(clone(estimator(case)).fit(DATA)))
    assert_allclose(model.fit_.coef, case(DATA).coef)
    new = DATA.iloc[[0, 0]].assign(x=[-1, 1])
    low, high = model.predict(new)
    if "curves" in case.lacks:
        assert high - low == pytest.approx(2 * model.fit_.coef["x"])
    else:
        survival = model.predict_survival_function(new, [5, 10, 15])
        assert survival.shape == (2, 3)
        assert low < high
        assert survival[0, 2] > survival[1, 2]


@fitters("lp, survival times")
def test_every_fitter_is_scored_on_held_out_rows(case):
    model = estimator(case)
    if "interval" in case.formula:
        expected = sk.evaluate(case(DATA), DATA[:50]).table.estimate[0]
        assert model.fit(DATA).score(DATA[:50]) == pytest.approx(expected)
        return
    fit, new = case(DATA), simulate(2)
    fit = fit.for_cause(1) if isinstance(fit, sk.CauseSpecificFit) else fit
    split = [(np.arange(120), np.arange(120, 240))]
    score = cross_val_score(model, pd.concat([DATA, new]), cv=split, error_score="raise")
    assert_allclose(score, sk.concordance(fit, new).estimate)


@pytest.mark.parametrize("scale", ["odds", "normal"])
def test_a_family_with_no_metric_rises_with_risk(scale):
    model = SurvivalEstimator(RIGHT, sk.intervalreg, {"dist": sk.RoystonParmar(2, scale=scale)})
    risks = 1 - model.fit(DATA).predict_survival_function(DATA, 10)[:, 0]
    assert (np.argsort(model.predict(DATA)) == np.argsort(risks)).all()


def test_a_search_over_a_pipeline():
    scaler = make_column_transformer(
        (StandardScaler(), ["x", "z"]), remainder="passthrough", verbose_feature_names_out=False
    )
    pipeline = make_pipeline(scaler.set_output(transform="pandas"), SurvivalEstimator(RIGHT))
    formulas = {"survivalestimator__formula": ["Surv(time, status) ~ z", RIGHT]}
    grid = [
        formulas | {"survivalestimator__fitter": ["coxph", "survreg"]},
        {
            "survivalestimator__fitter": ["coxnet"],
            "survivalestimator__options": [{"penalty": 0.02}, {"penalty": 5}],
        },
    ]
    search = GridSearchCV(pipeline, grid, cv=KFold(3), error_score="raise").fit(DATA)
    scores = search.cv_results_["mean_test_score"]
    assert_allclose(scores[1], cross_val_score(SurvivalEstimator(RIGHT), DATA, cv=3).mean())
    assert scores[-1] == 0.5
    assert search.best_estimator_[-1].formula == RIGHT
    assert search.predict(DATA).shape == (120,)


def test_mistakes_are_explained():
    with pytest.raises(NotFittedError):
        SurvivalEstimator(RIGHT).predict(DATA)
    with pytest.raises(sk.SurvkitError, match="set_output"):
        SurvivalEstimator(RIGHT).fit(DATA.to_numpy())
    with pytest.raises(sk.SurvkitError, match="coxph"):
        SurvivalEstimator(RIGHT, "cox").fit(DATA)
    with pytest.raises(sk.SurvkitError, match="cause"):
        SurvivalEstimator("Surv(time, cause, censored=0) ~ x").fit(DATA)


def test_scikit_learn_is_optional():
    code = "import sys; sys.modules['sklearn'] = None; import survkit; print('ok')"
    code += "; import survkit.sklearn"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.strip() == "ok"
    assert "pip install scikit-learn" in done.stderr
