"""Fine-Gray regression."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import survkit as sk
from tests.support import assert_matches_r

STATE = 'factor(cause, 0:2, c("censor", "pcm", "death"))'
SMALL = "Surv(time, cause, censored=0) ~ x + z"
FULL = f"{SMALL} + offset(o) + strata(s) + cluster(family)"


@pytest.mark.parametrize("time", ["etime", "years"])
def test_matches_cmprsk(mgus, time):
    fit = sk.crr(f"Surv({time}, {STATE}) ~ age + sex", mgus, "pcm")
    assert_matches_r("competing", f"crr {time}", fit.coef, fit.vcov, fit.loglik, fit.loglik_null)
    by_time = fit.residuals("schoenfeld").groupby("time").sum()
    assert_matches_r("competing", f"crr schoenfeld {time}", by_time)
    cif = fit.predict({"age": [70], "sex": ["M"]}, "cif", times=by_time.index)
    assert_matches_r("competing", f"crr cif {time}", cif)


def test_strata_match_the_expanded_data_of_finegray(mgus):
    fit = sk.crr(f"Surv(untied, {STATE}) ~ age + strata(sex)", mgus, "pcm")
    assert_matches_r("competing", "crr strata", fit.coef)


class Definition:
    """Fine and Gray's quantities in one stratum, from tables of rows by times."""

    def __init__(self, d, beta):
        time, cause, w = (d[name].to_numpy() for name in ("time", "cause", "w"))
        self.times, x = np.unique(time), d[["x", "z"]].to_numpy()
        at_risk, ends = time[:, None] >= self.times, time[:, None] == self.times
        censored, events = ends & (cause == 0)[:, None], ends & (cause == 1)[:, None]
        censoring = w @ censored / (w @ at_risk)
        g = np.append(1, np.cumprod(1 - censoring)[:-1])
        lingering = ~at_risk * (cause > 1)[:, None] * g / (ends @ g)[:, None]
        risk = np.exp(x @ beta + d["o"].to_numpy())[:, None]
        exposure = (at_risk + lingering) * risk
        self.total = w @ exposure
        self.hazard, self.mean = w @ events / self.total, ((w * x.T) @ exposure / self.total).T
        self.martingale = events - exposure * self.hazard
        self.lingering = w[:, None] * lingering * risk * self.hazard
        self.censoring = (censored - at_risk * censoring) / (w @ at_risk)
        self.gone, self.centred = ~at_risk, x[:, None] - self.mean
        self.information = np.einsum(
            "i,it,itj,itk->jk", w, exposure * self.hazard, self.centred, self.centred
        )

    def influence(self, integrand):
        """Each row's effect on the sum of the integrals of `integrand` by the martingales."""
        terms = self.lingering * integrand
        q = [terms[self.gone[:, u], u:].sum() for u in range(len(self.times))]
        return (self.martingale * integrand).sum(axis=1) + self.censoring @ q


@pytest.fixture
def by_definition(small):
    """A fit with every option, its strata by definition, and each row's influence on beta."""
    fit = sk.crr(FULL, small, 1, weights="w")
    strata, scores = [], np.zeros((len(small), 2))
    for _, d in small.groupby("s"):
        strata.append(each := Definition(d, fit.coef.to_numpy()))
        scores[d.index] = np.transpose([each.influence(each.centred[..., j]) for j in (0, 1)])
    return fit, strata, scores @ np.linalg.inv(sum(each.information for each in strata))


def by_cluster(small, values):
    return pd.DataFrame(values).mul(small["w"], axis=0).groupby(small["family"]).sum().to_numpy()


def test_variance_with_strata_weights_offset_and_clusters(small, by_definition):
    fit, _, dfbeta = by_definition
    assert_allclose(small["w"] @ dfbeta, 0, atol=1e-7)
    assert_allclose(fit.residuals("dfbeta", weighted=False), dfbeta, atol=1e-10)
    assert_allclose(fit.vcov, by_cluster(small, dfbeta).T @ by_cluster(small, dfbeta))


def test_errors_of_predictions_averages_and_areas(small, by_definition):
    fit, strata, dfbeta = by_definition

    def incidence(row, time):
        stratum, x = strata[int(row["s"])], np.array([row["x"], row["z"]])
        risk, within = np.exp(x @ fit.coef + row["o"]), stratum.times <= time
        influence = dfbeta @ ((stratum.hazard * within) @ (x - stratum.mean))
        influence[small["s"] == row["s"]] += stratum.influence(within / stratum.total)
        surv = np.exp(-risk * stratum.hazard @ within)
        return np.append(1 - surv, by_cluster(small, surv * risk * influence))

    def check(estimate, error, expected):
        assert_allclose(
            [estimate.item(), error.item()], [expected[0], np.linalg.norm(expected[1:])]
        )

    new = small.iloc[[5]]
    curves = sk.survfit(fit, new)
    for time in (1, 4.5, 30):
        found = fit.predict(new, "cif", times=time, se_fit=True, extend=True)
        row = sk.tidy(curves, time, extend=True)
        check(found.fit, found.se_fit, incidence(new.iloc[0], time))
        check(row["pstate"], row["std_error"], incidence(new.iloc[0], time))
    area = sk.rmst(curves, 6)
    check(area["estimate"], area["std_error"], sum(incidence(new.iloc[0], t) for t in range(6)))
    mean = sk.standardize(fit, times=5, type="cif").table
    each = [incidence(row, 5) for _, row in small.iterrows()]
    check(mean["estimate"], mean["std_error"], np.average(each, axis=0, weights=small["w"]))


def test_whole_weights_are_frequencies(small):
    weighted = sk.crr(SMALL, small, 1, weights="count")
    repeated = sk.crr(SMALL, small.loc[small.index.repeat(small["count"])], 1)
    assert_allclose(weighted.vcov, repeated.vcov)
    tables = [sk.tidy(sk.survfit(fit, small.head(2))) for fit in (weighted, repeated)]
    pd.testing.assert_frame_equal(*tables)


def test_with_no_competing_event_it_is_a_cox_model(small):
    fit = sk.crr(SMALL, small, 1, subset="cause < 2")
    cox = sk.coxph("Surv(time, cause) ~ x + z", small[small["cause"] < 2], "breslow", robust=True)
    assert_allclose(fit.vcov, cox.vcov)
    assert_allclose(fit.residuals().dropna(), cox.residuals())


def test_init_and_aliased_columns(small):
    assert_allclose(sk.crr(SMALL, small, 1, init=[0.1, 0.2], iter_max=0).coef, [0.1, 0.2])
    with pytest.warns(sk.SurvkitWarning, match="aliased"):
        fit = sk.crr(f"{SMALL} + I(2 * x)", small, 1)
    errors = [
        f.predict(type="cif", times=5, se_fit=True).se_fit for f in (fit, sk.crr(SMALL, small, 1))
    ]
    assert_allclose(*errors)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit, d: sk.gof(fit), "subdistribution"),
        (lambda fit, d: sk.concordance(fit, timewt="n/G2"), "competing"),
        (lambda fit, d: fit.residuals("coxsnell"), "subdistribution"),
        (lambda fit, d: fit.predict(type="survival", times=1), "only the cumulative incidence"),
        (lambda fit, d: fit.predict(type="cif", times=1, cause=2), "only the cause '1'"),
        (lambda fit, d: sk.standardize(fit, type="cif", cause="2"), "only the cause '1'"),
        (lambda fit, d: sk.compare(fit, sk.update(fit, cause=2)), "different kinds"),
        (lambda fit, d: sk.update(fit, robust=False), "sandwich"),
        (lambda fit, d: sk.crr(SMALL, d), "Say which cause"),
        (lambda fit, d: sk.crr("Surv(time, cause == 1) ~ x", d, 1), "right-censored"),
    ],
)
def test_refusals(small, call, message):
    with pytest.raises(sk.SurvkitError, match=message):
        call(sk.crr(SMALL, small, 1), small)
