"""`tidy(curves, times=, contrast=)`, against R and against the definition of the jackknife."""

import numpy as np
import pandas as pd
import pytest
from fitters import CURVES, FITTERS, close, fitters, simulate
from support import assert_matches_r

import survkit as sk
from survkit.prediction import curve_covariances

TIMES = [14.0, 6.0, 14.5, 10.0]


@pytest.mark.parametrize("contrast", ["difference", "ratio"])
def test_against_r(colon, contrast):
    deaths = colon[colon.etype == 2]
    curves = sk.survfit("Surv(time, status) ~ rx", deaths)[["rx=Obs", "rx=Lev", "rx=Lev+5FU"]]
    table = sk.tidy(curves, [365, 1826], contrast=contrast)
    assert list(table.strata) == ["rx=Lev"] * 2 + ["rx=Lev+5FU"] * 2
    assert_matches_r("subgroups", contrast, table[["estimate", "conf_low", "conf_high", "p_value"]])


def from_data(formula, **options):
    return lambda data, **shared: sk.survfit(formula, data, **options, **shared)[[2, 0, 1]]


def from_model(name):
    return lambda data, **shared: sk.survfit(FITTERS[name](data, **shared), data[:3])


@pytest.mark.parametrize("contrast", ["difference", "ratio"])
@pytest.mark.parametrize(
    "make",
    [
        from_data("Surv(entry, time, status) ~ g"),
        from_data("Surv(time, status) ~ g", stype=2, start_time=3),
        from_data("Surv(entry, time, cause, censored=0) ~ g"),
        from_model("cox-breslow"),
        from_model("cause-specific"),
        from_model("survreg-weibull"),
    ],
)
def test_errors_are_the_derivatives_by_the_clusters_weights(make, contrast):
    data = simulate(4, 240).assign(site=lambda rows: rows.site % 6)

    def contrasts(weights):
        curves = make(data, weights=weights, cluster="site")
        tables = sk.tidy(curves, TIMES, contrast=contrast), sk.rmst(curves, 14, contrast)
        return pd.concat([table[["estimate", "std_error"]] for table in tables])

    def slope(site):
        up, down = (contrasts(data.s * (1 + h * (data.site == site))) for h in (1e-4, -1e-4))
        return (up.estimate.to_numpy() - down.estimate.to_numpy()) / 2e-4

    expected = np.linalg.norm([slope(site) for site in range(6)], axis=0)
    close(contrasts(data.s).std_error, expected, 1e-4)


def test_subjects_in_both_groups_count_as_clusters(diabetic):
    by_id, by_cluster, apart = (
        sk.tidy(
            sk.survfit("Surv(time, status) ~ trt", diabetic, **options), 48, contrast="difference"
        ).std_error.item()
        for options in ({"id": "id"}, {"cluster": "id"}, {"robust": True})
    )
    assert by_id == pytest.approx(by_cluster) and by_id < 0.95 * apart


def errors_of_differences(curves, times):
    """One time and one pair of curves at a time, from their influence functions."""
    pairs = [curves.predicted.take(np.array([0, k])) for k in range(1, len(curves))]
    with np.errstate(all="ignore"):
        return [
            np.linalg.norm(pair.linear_functional(time, np.array([-1.0, 1]), state)[1])
            for pair in pairs
            for state in pair.states.values()
            for time in times
        ]


@fitters("curves, curve errors")
def test_a_models_curves_are_correlated(case, monkeypatch):
    monkeypatch.setattr(curve_covariances, "_BLOCK_CELLS", 200)
    data, times = simulate(5), [*TIMES, 0.5]
    curves = sk.survfit(case(data), data[:4])
    table = sk.tidy(curves, times, contrast="difference")
    close(table.std_error, errors_of_differences(curves, times))
    values = sk.tidy(curves, times).filter(["surv", "pstate"]).to_numpy().reshape(4, -1)
    close(table.estimate, (values[1:] - values[0]).ravel())


def test_covariate_paths_and_strata_within_one_cluster(heart):
    fit = sk.coxph("Surv(start, stop, event) ~ transplant + age", heart, cluster="id")
    path = {"start": [0, 0, 30], "stop": [400, 30, 400], "transplant": [0, 0, 1], "who": [1, 2, 2]}
    paths = sk.survfit(fit, pd.DataFrame(path).assign(event=0, age=0), id="who")
    data = simulate(5).assign(part=lambda rows: rows.site.clip(upper=2))
    fit = sk.coxph("Surv(time, status) ~ x + strata(part) + cluster(site)", data)
    strata = sk.survfit(fit, {"x": [0, 1, 0], "part": [0, 0, 2]})
    for curves, times in ((paths, [40.0, 300]), (strata, TIMES)):
        table = sk.tidy(curves, times, contrast="difference")
        close(table.std_error, errors_of_differences(curves, times))


def test_times_outside_the_follow_up(lung):
    curves = sk.survfit("Surv(time, status) ~ sex", lung)
    with pytest.warns(sk.SurvkitWarning, match="past the last follow-up"):
        table = sk.tidy(curves, [1000, 0], contrast="ratio")
    assert table.iloc[0, 2:].isna().all()
    close(table.iloc[1, 2:].to_numpy(float), [1, 0, 1, 1, np.nan])
    assert sk.tidy(curves, 1000, contrast="ratio", extend=True).notna().all(axis=None)


def test_curves_with_no_standard_errors():
    data = simulate(5)
    turnbull = sk.survfit(CURVES["turnbull"], data)
    for curves in (turnbull, sk.survfit(FITTERS["intervalcox"](data), data[:2])):
        with pytest.warns(sk.SurvkitWarning, match="no confidence interval"):
            table = sk.tidy(curves, 10, contrast="difference")
        close(table.estimate, np.diff(sk.tidy(curves, 10).surv))
        assert table.iloc[0, 3:].isna().all()


def test_printout_and_refusals():
    curves = sk.survfit(CURVES["aalen-johansen"], simulate(5))
    table = sk.tidy(curves, 10, contrast="ratio")
    text = str(sk.summary(curves, 10, contrast="ratio"))
    assert "half=1 against half=0, state 2" in text
    assert all(f"{value:.4f}" in text for value in table.estimate)
    for chosen, times, contrast, message in [
        (curves, None, "ratio", "needs times="),
        (curves[0], 10, "ratio", "two curves"),
        (curves, 10, "diff", "not one of"),
    ]:
        with pytest.raises(sk.SurvkitError, match=message):
            sk.tidy(chosen, times, contrast=contrast)
