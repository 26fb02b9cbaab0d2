"""Wolbers' concordance, against a count of the pairs."""

import numpy as np
import pandas as pd
import pytest
from fitters import simulate
from numpy.testing import assert_allclose

import survkit as sk

RESPONSE = "Surv(time, cause, censored=0)"
OLD, NEW = (simulate(seed).assign(time=lambda d: np.ceil(d.time)) for seed in (1, 2))


def by_pairs(data, risk, weights, strata=None, last=np.inf):
    """An event of cause 1 is compared with later rows, and with every competing event."""
    time, cause, risk = data.time.to_numpy(), data.cause.to_numpy(), np.asarray(risk)
    later = (time > time[:, None]) | ((time == time[:, None]) & (cause == 0)) | (cause == 2)
    pairs = later * np.outer(weights * (cause == 1) * (time <= last), weights)
    if strata is not None:
        pairs = pairs * np.equal.outer(*[data[strata].to_numpy()] * 2)
    return (pairs * (1 + np.sign(risk[:, None] - risk)) / 2).sum() / pairs.sum()


@pytest.mark.parametrize("data", [None, NEW])
@pytest.mark.parametrize(
    "options",
    [{}, {"weights": "w"}, {"weights": "w", "weight_type": "sampling", "cluster": "site"}],
)
def test_the_estimate_and_its_infinitesimal_jackknife(data, options):
    fit, rows = sk.crr(f"{RESPONSE} ~ x + z", OLD, cause=1, **options), OLD if data is None else NEW
    risk, weights = fit.predict(rows), rows.w.to_numpy() if options else np.ones(len(rows))
    steps = 1e-20j * np.eye(len(rows))
    slopes = np.array([by_pairs(rows, risk, weights + step).imag * 1e20 for step in steps])
    variance = weights @ slopes**2
    if "cluster" in options:
        variance = np.square(pd.Series(weights * slopes).groupby(rows.site.to_numpy()).sum()).sum()
    found = sk.concordance(fit, data)
    assert_allclose([found.estimate, found.se**2], [by_pairs(rows, risk, weights), variance])
    assert "Wolbers" in str(found)


def test_new_strata_a_last_time_and_other_scores():
    old, new = OLD.assign(half=OLD.site % 2), NEW.assign(half=5 + NEW.site % 2)
    fit, ones = sk.crr(f"{RESPONSE} ~ x + strata(half)", old, cause=1), np.ones(len(new))
    both = sk.concordance({"fit": fit, "z": new.z}, new, ymax=8)
    risk = fit.coef["x"] * new.x
    expected = by_pairs(new, risk, ones, "half", 8), by_pairs(new, new.z, ones, last=8)
    assert_allclose(both.table.estimate, expected)
    assert "different strata" in str(both)
    alone = sk.concordance(f"{RESPONSE} ~ z", new, ymax=8, cause=1, reverse=True)
    assert_allclose(alone.estimate, expected[1])


def test_validate_has_the_same_concordance():
    fit = sk.crr(f"{RESPONSE} ~ x + z", OLD, cause=1)
    table = sk.validate(fit, n=3, seed=1).table.set_index("metric")
    assert_allclose(table.apparent["concordance"], by_pairs(OLD, fit.predict(), np.ones(len(OLD))))


def test_the_cause_must_be_known_and_be_the_models():
    with pytest.raises(sk.SurvkitError, match="cause="):
        sk.concordance(f"{RESPONSE} ~ x", OLD)
    with pytest.raises(sk.SurvkitError, match="predicts only"):
        sk.concordance(sk.crr(f"{RESPONSE} ~ x", OLD, cause=1), cause=2)
    with pytest.raises(sk.SurvkitError, match="goes with competing risks"):
        sk.concordance("Surv(time, status) ~ x", OLD, cause=1)
