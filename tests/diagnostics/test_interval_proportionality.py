"""`cox_zph` for `intervalcox`: against `coxph`, and against the likelihood's own differences."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose
from scipy import optimize, stats

import survkit as sk

Y = 'Surv(l, r, type="interval", entry=entry) ~ '
TERMS = "karno + celltype + age"
both_models = pytest.mark.parametrize("model", ["ph", "po"])


@pytest.mark.parametrize("transform", ["km", "rank", "log"])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("Surv(time, status) ~ " + TERMS, {}),
        ("Surv(time, status) ~ karno + age + strata(trt)", {}),
        ("Surv((diagtime > 5) * floor(time / 2), time, status) ~ " + TERMS, {}),
        ("Surv(time, status) ~ " + TERMS, {"weights": "age / 60"}),
    ],
)
def test_exact_times_are_close_to_coxph(veteran, formula, options, transform):
    fits = (fitter(formula, veteran, **options) for fitter in (sk.intervalcox, sk.coxph))
    ours, cox = (sk.cox_zph(fit, transform).table for fit in fits)
    assert ours.df.equals(cox.df)
    assert_allclose(np.sqrt(ours.chisq), np.sqrt(cox.chisq), atol=0.25)


@both_models
def test_exact_times_give_the_score_test_of_the_definition(model):
    rng, times = np.random.default_rng(3), np.arange(1, 6)
    x, time = rng.normal(size=200), rng.integers(1, 7, 200)
    entry, event = rng.integers(0, np.minimum(time, 5)) * rng.integers(0, 2, 200), (time < 6) * 1
    data = {"entry": entry, "time": np.minimum(time, 5), "event": event, "x": x}
    fit = sk.intervalcox("Surv(entry, time, event) ~ x", data, model)

    def profile(theta):
        def terms(p):
            total = np.exp(p[1:] + np.outer(x, p[0] + theta * times)).cumsum(axis=1)
            surv = np.exp(-total) if model == "ph" else 1 / (1 + total)
            surv, rows = np.pad(surv, [(0, 0), (1, 1)], constant_values=(1, 0)), np.arange(200)
            return np.log((surv[rows, time - 1] - surv[rows, time]) / surv[rows, entry])

        start = [0, -2, -2, -1, -1, 0]
        return terms(optimize.minimize(lambda p: -terms(p).sum(), start, jac="3-point", tol=1e-9).x)

    low, middle, high = map(profile, [-0.002, 0, 0.002])
    scores = (high - low) / 2
    expected = scores.sum() ** 2 / (2 * middle - low - high if model == "ph" else scores**2).sum()
    assert sk.cox_zph(fit, "identity").table.chisq["x"] == pytest.approx(expected, rel=2e-3)


def staggered(model, shape):
    """Quantiles of two groups at staggered visits. The ratio is constant if `shape` is 1."""
    g, share = np.repeat([0, 1], 500), (np.arange(1000) % 500 + 0.5) / 500
    scaled = -np.log1p(-share) if model == "ph" else share / (1 - share)
    time, first = 10 * scaled ** (1 / np.where(g, shape, 1)), np.arange(1000) % 4 / 2
    right = first + 2 * np.ceil((time - first) / 2)
    left, right = np.clip(right - 2, 0, 18 + first), np.where(right <= 18 + first, right, np.nan)
    return sk.intervalcox(Y + "g", {"l": left, "r": right, "entry": 0 * g, "g": g}, model)


@both_models
def test_a_drift_is_found_and_estimated(model):
    assert sk.cox_zph(staggered(model, 1)).table.p_value["g"] > 0.8
    result = sk.cox_zph(staggered(model, 1.4), "log")
    assert result.table.p_value["g"] < 1e-3
    truth = 0.4 * np.log(result.time / 10) + np.log(1.4) * (model == "ph")
    assert_allclose(result.y["g"][result.time > 2], truth[result.time > 2], atol=0.12)
    kind = {"ph": "hazard", "po": "odds"}[model]
    assert f"Test of proportional {kind}" in str(result)
    ax = result.plot("g")
    assert ax.get_ylabel() == f"Log {kind} ratio, beta(t)"
    (line,) = [each for each in ax.lines if each.get_gid() == "smooth"]
    assert_allclose(line.get_ydata(), result.y["g"])
    plt.close(ax.figure)


@both_models
def test_weights_and_clusters(visits, model):
    def table(data, **options):
        result = sk.cox_zph(sk.intervalcox(Y + "x + g", data, model, **options))
        return np.append(result.table.chisq, result.drift.smooth("x"))

    repeated = visits.loc[visits.index.repeat(visits.w)]
    assert_allclose(table(visits, weights="w"), table(repeated), rtol=1e-5)
    assert_allclose(table(visits, weights="w / 7"), table(visits, weights="1000.5 * w"), rtol=1e-5)
    # Copies of a row within its cluster add nothing, but for the count of degrees of freedom.
    once = visits.assign(row=visits.index)
    twice = table(pd.concat([once, once]), cluster="row")
    assert_allclose(twice[:3], table(once, cluster="row")[:3], rtol=0.05)


def test_options(visits):
    fit = sk.intervalcox(Y + "x + factor(w)", visits)
    assert list(sk.cox_zph(fit).table.df) == [1, 2, 3]
    assert list(sk.cox_zph(fit, terms=False).table.index) == [*fit.names, "GLOBAL"]
    assert_allclose(sk.cox_zph(fit, np.log).table, sk.cox_zph(fit, "log").table)
    assert np.isfinite(sk.cox_zph(fit, stats.rankdata).table.chisq).all()
    assert "proportional hazards" in list(sk.diagnose(fit).table.check)
    for options, message in [
        ({"method": "classic"}, "no Schoenfeld"),
        ({"transform": np.zeros_like}, "no trend"),
        ({"transform": np.sum}, "finite number for each"),
    ]:
        with pytest.raises(sk.SurvkitError, match=message):
            sk.cox_zph(fit, **options)


def test_one_inspection_shows_no_trend():
    data = {"look": [1] * 4, "status": [1, 0, 1, 0], "x": [0, 0, 1, 1], "n": [2, 8, 6, 4]}
    fit = sk.intervalcox('Surv(look, status, type="current") ~ x', data, weights="n")
    with pytest.raises(sk.SurvkitError, match="no trend"):
        sk.cox_zph(fit)


def test_the_bands_of_a_factors_residuals_stay_on_the_scale(veteran):
    for formula in ("celltype", TERMS, TERMS + " + trt"):
        result = sk.cox_zph(sk.coxph("Surv(time, status) ~ " + formula, veteran))
        panels = np.ravel(result.plot("celltype"))
        for ax, name in zip(panels, result.y.filter(like="celltype"), strict=True):
            assert result.y[name].between(*ax.get_ylim()).all()
        plt.close(panels[0].figure)
