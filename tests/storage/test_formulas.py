"""Whatever a formula learns comes back from the file, or is refused."""

import inspect
import re
from pathlib import Path

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import survkit as sk
from survkit.formula.functions import FUNCTIONS
from survkit.storage.transforms import BY_FUNCTION, OF_ROWS

Y = "Surv(time, status) ~ "
ENV = {
    "k": np.array([-0.3, 0.4]),
    "cutoff": 0.25,
    "chosen": ["a", "c"],
    "scores": np.array([1.5, 0.0, 4.0]),
    "M": np.array([[1.0, 0], [0, 1], [-1, -2]]),
    "twice": lambda x: 2 * x,
    "middle": lambda x: np.median(x),
    "sqrt": lambda x: x * x,
}
SUMMARIES = ["min", "max", "mean", "median", "sum", "var", "sd", "IQR", "length"]
SUMMARIES += ["np.mean", "np.median"]
TERMS = [
    *(f"{name}(x, df=4)" for name in ("bs", "ns", "nsk")),
    "cr(x, df=3, constraints='center')",
    "cc(x, df=3, constraints='center')",
    "ns(x, knots=k) + I(z > cutoff)",
    "ns(x, knots=quantile(x, c(0.3, 0.6)))",
    "rcs(x, 4) + lsp(z, 0.5) + pol(s, 2)",
    "poly(x, 3) * half",
    "scale(x) + center(z)",
    *(f"I(x * {name}(z))" for name in SUMMARIES),
    "I(x - range(x)[2]) + I(z > mean(z[half == 1]))",
    "cut(x, 3) + cut(z, c(-Inf, 0.5, Inf), labels=FALSE)",
    "cut(x, quantile(x), include.lowest=TRUE, ordered_result=TRUE)",
    "factor(w) + as.factor(half) + catg(g)",
    "factor(w, c(3, 1, 2), c('high', 'low', 'low')) + ordered(g)",
    "relevel(factor(g), 'b') + droplevels(declared)",
    "addNA(gaps) + addNA(factor(w), ifany=TRUE)",
    "interaction(g, half, drop=TRUE)",
    "C(g, contr.sum) + C(w, contr.helmert)",
    "C(g, M) + C(w, contr.sdif)",
    "C(g, Treatment('b'), levels=c('c', 'b', 'a')) + C(w, contr.treatment(3, 2))",
    "I(g %in% chosen) + I(w %in% c(1, 3))",
    "scores[w]",
    "twice(x) + I(z - middle(z)) + sqrt(s)",
    "I(graded > 'a') + flag + single",
    "I(day > '2020-02-01') + as.numeric(moment)",
    "`two words` + x:g",
    "x + strata(half, w)",
    "x * strata(half) + strat(g)",
    "I(x * 0.12345678901234567) + offset(z)",
]


@pytest.fixture
def data(data):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(data.z * 90, "D")
    return data.assign(
        declared=pd.Categorical(data.half.map({0: "é", 1: "b"}), ["unused", "é", "b"]),
        graded=pd.Categorical(data.g, ["c", "a", "b"], ordered=True),
        gaps=data.g.where(data.z < 0.8),
        flag=data.x > 0,
        single=data.z.astype("float32"),
        day=days,
        moment=(days + pd.to_timedelta(data.s * 30, "D"))
        .dt.tz_localize("UTC")
        .dt.tz_convert("Europe/Paris"),
        **{"two words": data.z},
    )


def agree(fit, model, new, **options):
    options = {"type": "survival", "times": [5, 15], "se_fit": True} | options
    expected = sk.predict(fit, new, **options).to_frame()
    assert expected.notna().all(axis=None)
    assert_allclose(sk.predict(model, new, **options).to_frame(), expected, rtol=1e-10)


@pytest.mark.parametrize("terms", TERMS)
def test_a_transform_comes_back(terms, data, reloaded):
    fit = sk.coxph(Y + terms, data, env=ENV)
    model = reloaded(fit, env={name: each for name, each in ENV.items() if callable(each)})
    agree(fit, model, data.iloc[:7])
    assert_allclose(
        sk.predict(model, data[3:4], "expected"), sk.predict(fit, data[3:4], "expected")
    )


def test_every_function_that_learns_has_a_place_in_the_format():
    learners = {
        name for name, (_, code) in FUNCTIONS.items() if ".learn(" in inspect.getsource(code)
    }
    assert learners <= {*BY_FUNCTION, *OF_ROWS}
    assert all(f"{name}(" in " ".join(TERMS) for name in learners - set(OF_ROWS))
    # Any other module that starts to learn needs an entry in survkit/storage, and a term above.
    source = Path(sk.__file__).parent
    learning = re.compile(r"\.learn\(|\.learned\[.*\] =")
    found = {p.stem for p in source.rglob("*.py") if learning.search(p.read_text("utf-8"))}
    found.remove("solver")  # the lasso learns its curvature, which is no part of a formula
    assert found == {
        *("bases", "coding", "factors", "rms", "summaries", "user_functions", "vectors"),
        *("arguments", "context", "scope", "subscripts", "outcomes", "penalties", "strata"),
        *("expressions", "frailty_term"),
    }


def test_an_unknown_transform_is_refused(data, path, monkeypatch):
    monkeypatch.delitem(BY_FUNCTION, "ns")
    with pytest.raises(sk.SurvkitError, match=r"ns\(x, 2\) learns something"):
        sk.save(sk.coxph(Y + "ns(x, 2)", data), path)


@pytest.mark.parametrize(
    ("terms", "reason"),
    [
        ("rank(x)", "every fitted value"),
        ("I(x - x[1])", "single fitted rows"),
        ("I(w %in% set)", "fitted values of set"),
        ("I(x - most(x)[1])", "many values"),
        ("cumulated(x)", "other rows"),
        ("standardize(x)", "another library"),
        ("rep(0:1, c(60, 60))", "spells out"),
    ],
)
def test_what_would_keep_rows_is_refused(terms, reason, data, path):
    data = data.assign(set=data.set % 3)
    env = {"most": lambda x: x[:50], "cumulated": np.cumsum, "standardize": patsy.standardize}
    with pytest.raises(sk.SurvkitError, match=reason):
        sk.save(sk.coxph(Y + terms, data, env=env), path)
    assert not path.exists()


def test_a_dot_and_a_stepwise_fit(data, reloaded):
    fit = sk.coxph(Y + ". - s", data[["time", "status", "x", "g", "z", "s"]])
    for each in (fit, sk.step(fit), sk.coxph(Y + "1", data)):
        model = reloaded(each)
        agree(each, model, data.iloc[:3])
        assert model.formula == each.formula


def test_variables_from_env(data, reloaded, path):
    matrix = data[["x", "z"]].to_numpy()
    env = {"df": data, "X": matrix, "own": data.s.to_numpy(), "settings": {"cut": 0.3}}
    env["Y"] = sk.Surv(data.time, data.status + 1)
    new = {"X": matrix[:3], "g": data.g.to_numpy()[:3], "own": [1, 2, 3], "z": [0.1, 0.5, 0.9]}
    for formula in (
        "Y ~ df$g + own",
        "Y ~ X + I(df$z > settings$cut)",
        "Surv(df$time, df$status) ~ X[, 1]",
    ):
        fit = sk.coxph(formula, env=env)
        agree(fit, reloaded(fit), new | {"X[, 1]": [0, 1, 2]})
        assert repr(float(data.s.iloc[5])) not in path.read_text()
    fit = sk.coxph("Y ~ df$g", env=env)
    new = {"Y": env["Y"], "g": data.g}
    assert_allclose(sk.predict(reloaded(fit), new, "expected"), sk.predict(fit, new, "expected"))


def test_a_users_function_is_named_and_only_that_is_bound(data, reloaded, path):
    fit = sk.coxph(Y + "twice(x) + exp(z)", data, env=ENV)
    agree(fit, reloaded(fit, env=ENV | {"exp": np.sin}), data[:3])
    for env in (None, {"twice": 2}):
        with pytest.raises(sk.SurvkitError, match=r"function twice.*env="):
            sk.load(path, env)
    sk.load(path, {"twice": lambda x: pytest.fail("Loading called it.")})


def log_time(x, t):
    return np.column_stack([x * np.log(t), x * t])


@pytest.mark.parametrize(
    ("terms", "tt", "name"),
    [
        ("tt(x)", "(x > median(x)) * cutoff * t", None),
        ("g + tt(g)", "(x == 'b') * log(t)", None),
        ("tt(graded)", "as.numeric(x) * log(t)", None),
        ("tt(g) + tt(z)", ["x * log(t)", "x * ns(t, knots=10, Boundary.knots=c(1, 30))"], None),
        ("x + tt(x)", log_time, "log_time"),
        ("x + tt(x)", lambda x, t: x * t, "tt(x)"),
    ],
)
def test_functions_of_time(terms, tt, name, data, reloaded, path):
    fit = sk.coxph(Y + terms, data, tt=tt, env=ENV)
    agree(fit, reloaded(fit, env={name: tt} if name else None), data[:3])
    if name:
        with pytest.raises(sk.SurvkitError, match=re.escape(name)):
            sk.load(path)


class Gamma(sk.Family):
    name, ancillary, metric = "Gamma", ("ln_shape",), "aft"

    def __init__(self, unit=1.0):
        self.unit = unit

    def log_survival(self, t, main, ln_shape):
        return stats.gamma.logsf(t, np.exp(ln_shape), scale=self.unit * np.exp(main))

    def log_density(self, t, main, ln_shape):
        return stats.gamma.logpdf(t, np.exp(ln_shape), scale=self.unit * np.exp(main))


def test_a_users_family_must_be_the_same_one(data, reloaded, path):
    fit = sk.intervalreg(Y + "x", data, dist=Gamma())
    agree(fit, reloaded(fit, env={"Gamma": Gamma()}), data[:3])
    with pytest.raises(sk.SurvkitError, match=r"family Gamma.*env="):
        sk.load(path)
    with pytest.raises(sk.SurvkitError, match="not the family"):
        sk.load(path, {"Gamma": Gamma(2.0)})


def test_a_plug_in_is_refused(data, path):
    frame = sk.model_frame(Y + "1", data, sk.Accepts("mine"))
    numbers = {"estimate": np.zeros(1), "covariance": np.eye(1), "loglik": 0.0}
    with pytest.raises(sk.SurvkitError, match="plug-in"):
        sk.save(sk.Fit(frame=frame, fitter=log_time, names=("a",), **numbers), path)
