"""Smoothed hazards start where follow-up does, or are refused if the file cannot say where."""

import json

import numpy as np
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose
from saved_models import FOLDER, fits, veteran

import survkit as sk
from survkit.storage.files import checksum, parsed

NEW = {"x": [0, 1], "half": [0, 1], "karno": 60, "age": 60, "celltype": "large", "trt": 1}


def hazard(model, times=(4, 6), **options):
    return sk.predict(model, NEW, "hazard", times=times, **options)


def as_version_1(path):
    content = json.loads(path.read_text()) | {"format_version": 1}
    del content["model"]["baseline"]["mean_weight"]
    for stratum in content["model"]["baseline"]["strata"]:
        stratum.pop("first_entry", None)
    path.write_text(json.dumps(content | {"checksum": checksum(parsed(json.dumps(content)))}))
    return sk.load(path)


def test_version_1_with_entry_times_is_refused():
    model = sk.load(FOLDER / "cox-counting.model.json")
    for call in (
        lambda: hazard(model),
        lambda: hazard(model, bandwidth=2),
        lambda: sk.plot(sk.survfit(model, NEW), "hazard"),
    ):
        with pytest.raises(sk.SurvkitError, match=r"follow-up starts.*version 1"):
            call()
    plt.close("all")


@pytest.mark.parametrize(
    "response", ["Surv(entry, time, cause, censored=0)", "Surv(time, status, entry=entry)", "y"]
)
def test_every_spelling_of_entry_is_noticed(response, data, path):
    y = sk.Surv(data.time, data.cause, entry=data.entry, censored=0)
    fit = sk.coxph(response + " ~ x", data, env={"y": y})
    sk.save(fit, path)
    cause = {"cause": 1} if fit.response.causes else {}
    assert_allclose(hazard(sk.load(path), **cause), hazard(fit, **cause))
    with pytest.raises(sk.SurvkitError, match="follow-up starts"):
        hazard(as_version_1(path), **cause)


@pytest.mark.parametrize(("name", "options"), [("cox", {}), ("cause-specific", {"cause": 1})])
def test_version_1_without_entry_times_gives_the_fits_hazard(name, options):
    model, fit = sk.load(FOLDER / f"{name}.model.json"), fits(veteran())[name]()
    assert_allclose(hazard(model, **options), hazard(fit, **options), rtol=1e-6)


def test_version_1_with_sampling_weights_needs_a_bandwidth():
    model, fit = sk.load(FOLDER / "cox-robust.model.json"), fits(veteran())["cox-robust"]()
    assert_allclose(hazard(model, bandwidth=3), hazard(fit, bandwidth=3), rtol=1e-6)
    with pytest.raises(sk.SurvkitError, match="give bandwidth="):
        hazard(model)


@pytest.mark.filterwarnings("ignore:Under delayed entry, nobody is observed")
@pytest.mark.parametrize("given", [None, 103])
@pytest.mark.parametrize("model", ["ph", "po"])
def test_intervalcox_smooths_from_each_stratums_first_entry(model, given, data, reloaded):
    """Moving a stratum's times later moves its hazard with them."""
    formula = 'Surv(l + start, r + start, type="interval"{}) ~ x + strata(half)'
    data = data.assign(l=data.l.clip(0.5))
    plain = sk.intervalcox(formula.format(""), data.assign(start=0), model=model)
    late = sk.intervalcox(
        formula.format(", entry=start"), data.assign(start=100 + 2 * data.half), model=model
    )
    times = np.array([3.5, 5, 9])
    for each in (late, reloaded(late)):
        for row, start in enumerate([100, 102]):
            found = hazard(each, start + times, bandwidth=8, given=given).iloc[row]
            assert_allclose(found, hazard(plain, times, bandwidth=8).iloc[row], rtol=1e-4)
        with pytest.warns(sk.SurvkitWarning, match="before the first follow-up"):
            assert np.isnan(hazard(each, 50)).all()
