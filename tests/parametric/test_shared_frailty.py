"""A shared frailty, against each group's integral on a fine grid."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import survkit as sk
from survkit.errors import silenced

LAWS = {
    "gamma": lambda theta: stats.gamma(1 / theta, scale=theta),
    "invgauss": lambda theta: stats.invgauss(theta, scale=1 / theta),
}
laws = pytest.mark.parametrize("law", LAWS)
LOG_Z = np.linspace(-400, 12, 41_201)


def formula(law="gamma", entry="conditional"):
    term = f'frailty(site, dist="{law}", entry="{entry}")'
    return f'Surv(l, r, type="interval", entry=entry) ~ x + {term}'


def at(theta, data, *settings):
    with silenced():
        return sk.intervalreg(formula(*settings), data, init=theta, iter_max=0)


def log_integrands(theta, data, law, truncated):
    """Yield each group's log integrand over LOG_Z, and that of reaching its entries."""
    z = np.exp(LOG_Z)[:, None]
    prior = LAWS[law](np.exp(theta[3])).logpdf(z[:, 0]) + LOG_Z
    for _, rows in data.groupby("site"):
        left, right = np.fmax(rows.l, rows.entry).to_numpy(), rows.r.fillna(np.inf).to_numpy()
        risk, p = np.exp(theta[0] + theta[1] * rows.x.to_numpy()), np.exp(theta[2])
        before, waited, upper = (risk * t**p for t in (rows.entry.to_numpy(), left, right))
        ending = np.where(
            left == right, z * risk * p * left ** (p - 1), -np.expm1(z * (waited - upper))
        )
        selection = -z[:, 0] * before.sum() * truncated
        yield (
            prior + (np.log(ending) - z * (waited - before)).sum(axis=1) + selection,
            prior + selection,
        )


def log_integral(logs):
    return logs.max() + np.log(integrate.simpson(np.exp(logs - logs.max()), x=LOG_Z))


def loglik(theta, data, law, truncated=False):
    with np.errstate(all="ignore"):
        pairs = log_integrands(theta, data, law, truncated)
        return sum(log_integral(seen) - log_integral(given) for seen, given in pairs)


@pytest.fixture
def grouped(visits):
    stretch = np.exp(np.sin(visits.site % 12))
    return visits.assign(site=visits.site % 12, **visits[["l", "r", "entry"]].mul(stretch, axis=0))


@laws
@pytest.mark.parametrize("entry", ["conditional", "truncated"])
def test_the_estimate_is_the_peak_and_its_errors_are_the_curvature(law, entry, grouped):
    fit = sk.intervalreg(formula(law, entry), grouped)
    rng, truncated = np.random.default_rng(0), entry == "truncated"
    peak = loglik(fit.estimate, grouped, law, truncated)
    assert_allclose(fit.loglik, peak, rtol=1e-10)
    for direction in rng.normal(size=(2, 4)):
        step = 2e-3 * fit.covariance_root @ direction / np.linalg.norm(direction)
        low, high = (loglik(fit.estimate + s * step, grouped, law, truncated) for s in (-1, 1))
        assert abs(high - low) / 4e-3 < 1e-5
        assert_allclose((high + low - 2 * peak) / 4e-6, -1, rtol=1e-4)


@laws
@pytest.mark.parametrize("lntheta", [-4, 0, 2.3])
@pytest.mark.parametrize("main", [-9, -3, 4])
def test_dozens_of_intervals_in_a_group(law, lntheta, main):
    """Narrow intervals, which make the closed form cancel; all left-censored; and none at all."""
    t = np.random.default_rng(2).uniform(1, 5, 60)
    groups = [(t, t + 1e-4), (t, 2 * t), (0 * t, t), (t[:1], np.nan), (0 * t[:1], t[:1]), (t, t)]
    data = pd.concat([pd.DataFrame({"l": a, "r": b, "site": k}) for k, (a, b) in enumerate(groups)])
    data = data.assign(x=np.cos(np.arange(len(data))), entry=0.0)
    theta = [main, 0.3, 0.2, lntheta]
    assert_allclose(at(theta, data, law).loglik, loglik(theta, data, law), rtol=0, atol=1e-6)


@laws
def test_frailties_and_residuals_are_posterior_means(law, grouped):
    fit = sk.intervalreg(formula(law), grouped)
    with np.errstate(all="ignore"):
        logs = [seen for seen, _ in log_integrands(fit.estimate, grouped, law, False)]
        means = [np.exp(log_integral(each + LOG_Z) - log_integral(each)) for each in logs]
    assert_allclose(fit.frailties, means, rtol=1e-7)
    assert list(fit.frailties.index) == list(range(12))
    # Under proportional hazards, the residual is the score of the intercept.
    assert_allclose(sk.residuals(fit), sk.residuals(fit, "score")["(Intercept)"], atol=1e-12)
    with pytest.raises(sk.SurvkitError, match="martingale"):
        sk.gof(fit)


@laws
def test_groups_of_one_are_an_unshared_frailty(law, gbsg):
    data = gbsg.assign(entry=gbsg.rfstime / 4 * (gbsg.pid % 2))
    unshared = sk.intervalreg("Surv(entry, rfstime, status) ~ nodes", data, frailty=law)
    term = f'. ~ . + frailty(pid, dist="{law}", entry="truncated")'
    shared = sk.update(unshared, term, data, frailty=None)
    assert_allclose([*shared.coef, *shared.se], [*unshared.coef, *unshared.se], rtol=1e-5)


def test_a_subject_has_to_reach_only_its_first_row(kidney):
    data = kidney.assign(entry=kidney.time / 5, row=np.arange(76))
    text = 'Surv(entry, time, status) ~ sex + frailty(id, entry="truncated")'
    pieces = sk.survsplit("Surv(entry, time, status) ~ .", data, cut=[30, 100])
    assert_allclose(
        sk.intervalreg(text, pieces, id="row").coef, sk.intervalreg(text, data).coef, 1e-6
    )


def test_late_groups_must_choose_their_likelihood(kidney):
    text = "Surv(entry, time, status) ~ sex + frailty(id)"
    with pytest.raises(sk.SurvkitError, match=r'id \(7\).*entry="truncated".*entry="conditional"'):
        sk.intervalreg(text, kidney.assign(entry=1.0 * (kidney.id == 7)))
    assert sk.intervalreg(text, kidney.assign(entry=np.arange(76) % 2)).theta > 0


def test_a_sampling_weight_repeats_its_group(kidney):
    text, data = "Surv(time, status) ~ sex + frailty(id)", kidney.assign(w=1 + kidney.id % 2)
    weighted = sk.intervalreg(text, data, weights="w", weight_type="sampling")
    copies = pd.concat([data, data[data.w == 2].assign(id=lambda d: -d.id)])
    clustered = sk.intervalreg(text, copies, cluster="abs(id)")
    assert_allclose([*weighted.coef, *weighted.se], [*clustered.coef, *clustered.se], rtol=1e-7)
    assert_allclose(weighted.theta_test.statistic, clustered.theta_test.statistic, rtol=1e-6)


def test_a_pilot_of_whole_groups_leads_to_the_same_peak():
    rng = np.random.default_rng(3)
    site = np.arange(40_000) % 3500
    t = rng.exponential(size=len(site)) / rng.gamma(2, 0.5, 3500)[site]
    data = pd.DataFrame({"l": np.floor(t), "r": np.floor(t) + 1, "site": site, "entry": 0.0})
    fit = sk.intervalreg(formula(), data.assign(x=rng.normal(size=len(site))))
    assert_allclose(fit.coef, sk.update(fit, init=[0, 0, 0, 0]).coef, atol=1e-8)
    assert abs(fit.theta - 0.5) < 3 * fit.theta_se


@pytest.mark.parametrize(
    ("term", "options", "message"),
    [
        ("frailty(id)", {"weights": "time / 7"}, "vary within id"),
        ("frailty(id)", {"cluster": "status"}, "whole frailty groups"),
        ("frailty(id)", {"frailty": "gamma"}, "Keep one"),
        ("frailty(id > 0)", {}, "at least two groups"),
        ("frailty(id) + bhazard(age / 1e6)", {}, "does not go with a shared frailty"),
        ('frailty(id, dist="gaussian")', {}, "'gamma' or 'invgauss'"),
        ('frailty(id, entry="late")', {}, "'conditional' or 'truncated'"),
    ],
)
def test_bad_calls(kidney, term, options, message):
    with pytest.raises(sk.SurvkitError, match=message):
        sk.intervalreg(f"Surv(time, status) ~ sex + {term}", kidney, **options)
