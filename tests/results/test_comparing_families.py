"""`compare(formula, data, dist=)`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survkit as sk

LUNG, FORMULA = sk.load_dataset("lung"), "Surv(time, status) ~ sex"
EVEN = pd.DataFrame({"t": np.arange(1.0, 13)})


def test_each_row_is_that_familys_own_fit():
    options = {"weights": "age / 60", "cluster": "inst", "subset": "age > 50"}
    families = ["lognormal", sk.RoystonParmar(df=2), sk.Piecewise([200])]
    result = sk.compare(FORMULA, LUNG, dist=families, **options)
    assert list(result.index) == ["lognormal", "Royston-Parmar (2 df)", "Piecewise exponential"]
    fits = [sk.intervalreg(FORMULA, LUNG, family, **options) for family in families]
    assert_allclose(result.drop(columns="note"), sk.compare(*fits))
    assert_allclose(result.fits["lognormal"].se, fits[0].se)
    assert (result.note == "").all()


def test_it_stays_a_table_and_keeps_its_fits():
    result = sk.compare(formula=FORMULA, data=LUNG, dist={"a": "exponential", "b": "weibull"})
    for table in (result.sort_values("aic").round(1)[:1], pickle.loads(pickle.dumps(result))):
        assert list(table.fits) == ["a", "b"]
    assert result.aic.idxmin() == "b"
    assert len(pd.concat([result, result])) == 4
    assert list(sk.compare(data=result.fits["a"], dist=result.fits["b"]).index) == ["data", "dist"]
    assert {"weibull", "gompertz", "ggamma"} < set(sk.compare(FORMULA, LUNG).index)


@pytest.mark.parametrize("others", [[], ["weibull"]])
def test_a_family_that_fails_has_a_note_and_no_fit(others):
    result = sk.compare("Surv(t) ~ 1", EVEN, dist=["ggamma", *others])
    assert list(result.fits) == others
    assert result.drop(columns="note").loc["ggamma"].isna().all()
    assert "no maximum" in result.note["ggamma"]


def test_a_fits_warnings_are_notes_but_the_formulas_are_warnings():
    result = sk.compare(FORMULA, LUNG, dist=["ggamma", "gompertz"], iter_max=1)
    assert result.note.str.contains("converge").all()
    with pytest.warns(sk.SurvkitWarning) as alone:
        sk.intervalreg("Surv(time, status) ~ age^2", LUNG)
    with pytest.warns(sk.SurvkitWarning) as together:
        sk.compare("Surv(time, status) ~ age^2", LUNG, dist=["weibull", "lognormal"])
    assert [str(each.message) for each in together] == [str(each.message) for each in alone]


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        (FORMULA + " + agee", {}, "Did you mean 'age'"),
        (FORMULA + " + cure(agee)", {"dist": ["weibull", sk.Cure("weibull")]}, "mean 'age'"),
        (FORMULA, {"dist": ["weibull", "lognormall"]}, "lognormal'"),
        (FORMULA, {"wieghts": "age"}, "Did you mean 'weights'"),
        (FORMULA, {"frailty": "gama"}, "gamma"),
        (FORMULA, {"dist": []}, "at least one family"),
        (FORMULA, {"dist": [sk.Piecewise([100]), sk.Piecewise([200])]}, "its own label"),
    ],
)
def test_the_users_mistakes_are_raised(formula, options, words):
    with pytest.raises(sk.SurvkitError, match=words):
        sk.compare(formula, LUNG, **options)
