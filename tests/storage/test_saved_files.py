"""Files that earlier releases wrote give the predictions that they always gave."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from saved_models import ENV, FOLDER, NAMES, fits, outcome, recorded, veteran
from support import assert_matches_r

import survkit as sk
from survkit.storage import families, reading, transforms


def loaded(name):
    return sk.load(FOLDER / f"{name}.model.json", ENV), pd.DataFrame(recorded(name)["newdata"])


@pytest.mark.parametrize("name", NAMES)
def test_its_predictions_never_change(name):
    model, new = loaded(name)
    assert recorded(name)["calls"]
    for call in recorded(name)["calls"]:
        expected = np.array(call["values"], dtype=float)
        assert_allclose(outcome(model, new, call["options"]), expected, rtol=1e-7, atol=1e-10)


def test_every_kind_has_a_file():
    assert set(NAMES) >= set(fits(veteran()))
    text = "".join((FOLDER / f"{name}.model.json").read_text() for name in NAMES)
    kinds = {kind.name for kind in transforms.BY_FUNCTION.values()}
    kinds |= {transforms.SET.name, transforms.ROW_BY_ROW.name}
    kinds |= {*families._FAMILIES, *families._DERIVED, *families._LAWS, *reading._READERS}
    assert {kind for kind in kinds if json.dumps(kind) not in text} == set()


@pytest.mark.parametrize("name", ["cox", "cox-robust", "cox-counting", "cox-penalised"])
def test_cox_curves_are_rs(name):
    model, new = loaded(name)
    found = sk.predict(model, new, "survival", times=[2, 6], se_fit=True, robust=False)
    assert_matches_r("saved", name, found.fit, found.se_fit, rtol=1e-5)


@pytest.mark.parametrize("name", ["survreg", "survreg-t", "survreg-loglogistic"])
def test_parametric_medians_are_rs(name):
    found = sk.predict(*loaded(name), "median", se_fit=True)
    assert_matches_r("saved", name, found.fit, found.se_fit, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("gompertz", {"type": "survival", "times": [2, 6]}),
        ("crr", {"type": "cif", "times": [2, 6]}),
        ("cause-specific", {"type": "cif", "times": [2, 6], "cause": 1}),
        ("clogit", {"type": "lp", "reference": "zero"}),
    ],
)
def test_other_predictions_are_rs(name, options):
    assert_matches_r("saved", name, sk.predict(*loaded(name), **options), rtol=1e-5)
