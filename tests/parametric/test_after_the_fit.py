"""Tables, plots, checks and resampling of cure, frailty, relative survival and tvc fits."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import survkit as sk
from survkit.errors import silenced

ESTIMATES = ["estimate", "conf_low", "conf_high"]
GBSG = "Surv(rfstime, status) ~ hormon + nodes + age"
TVC = sk.RoystonParmar(df=2, tvc={"hormon": 2})
OF_HORMON = ["hormon", "tvc1:hormon", "tvc2:hormon"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def colon():
    return sk.load_dataset("colon").query("etype == 1")


@pytest.fixture(scope="module")
def gbsg():
    return sk.load_dataset("gbsg")


@pytest.fixture(scope="module")
def cure(colon):
    formula = "Surv(time, status) ~ sex + node4 + cure(rx + nodes)"
    return sk.intervalreg(formula, colon, dist=sk.Cure())


@pytest.fixture(scope="module")
def shared():
    return sk.intervalreg("Surv(time, status) ~ age + sex + frailty(id)", sk.load_dataset("kidney"))


@pytest.fixture(scope="module")
def no_frailty():
    with pytest.warns(UserWarning, match="on its boundary"):
        return sk.intervalreg("Surv(time, status) ~ sex + frailty(inst)", sk.load_dataset("lung"))


@pytest.fixture(scope="module")
def tvc(gbsg):
    return sk.intervalreg(GBSG, gbsg, dist=TVC)


@pytest.fixture(scope="module")
def relative():
    data = sk.load_dataset("mgus2")
    data["rate"] = np.exp(-10.3 + 0.09 * (data.age + data.futime / 12)) / 12
    return sk.intervalreg("Surv(futime, death) ~ sex + bhazard(rate)", data)


def words(x):
    return " ".join(str(x).split())


def texts(ax):
    ax.figure.canvas.draw()
    found = ax.figure.findobj(plt.Text)
    return words(" ".join(each.get_text() for each in found))


def limits(fit, names, level=0.95):
    z = stats.norm.ppf((1 + level) / 2)
    return fit.coef[names].to_numpy()[:, None] + np.outer(fit.se[names], [0, -z, z])


def wald(fit, names):
    coef = fit.coef[names].to_numpy()
    return coef @ np.linalg.solve(fit.vcov.loc[names, names], coef)


def check_of(fit, name, term=""):
    return sk.diagnose(fit).table.set_index(["check", "term"]).loc[name, term]


def test_a_table_has_the_odds_ratios_of_cure(cure):
    table = sk.table(cure, level=0.9)
    rows = table.data.query("model == 'Cure' and not reference")
    names = ["cure:rxLev", "cure:rxLev+5FU", "cure:nodes"]
    assert_allclose(rows[ESTIMATES], np.exp(limits(cure, names, 0.9)))
    assert_allclose(rows.p_term.iloc[0], stats.chi2.sf(wald(cure, names[:2]), 2))
    main = table.data.query("model == 'Time to event'")
    assert_allclose(main[ESTIMATES], np.exp(limits(cure, ["sex", "node4"], 0.9)))
    assert "Odds ratio of cure (90% CI)" in str(table)
    assert "among those who are not cured" in words(table)
    assert "keeps the whole cure equation" in words(sk.table(cure, univariable=True))


def test_a_model_with_only_cure_terms_has_a_table_and_plots(colon):
    fit = sk.intervalreg("Surv(time, status) ~ cure(sex)", colon, dist=sk.Cure())
    assert_allclose(sk.table(fit).data[ESTIMATES], np.exp(limits(fit, ["cure:sex"])))
    assert "Odds ratio of cure" in sk.plot(fit, term="cure:sex").get_xlabel()
    assert sk.plot(fit, "dfbetas").get_title() == "cure:sex"
    with pytest.raises(sk.SurvkitError, match="only in another"):
        sk.subgroups(fit, "sex", "node4", colon)


def test_a_forest_plot_takes_logs_beside_coefficients(cure):
    fit = sk.update(cure, dist=sk.Cure(mixture=False))
    ax = sk.plot(fit)
    drawn = np.concatenate([line.get_xdata() for line in ax.lines if line.get_gid() == "estimate"])
    assert_allclose(drawn, fit.coef[["sex", "node4", "cure:rxLev", "cure:rxLev+5FU", "cure:nodes"]])
    assert "log odds ratio of cure" in ax.get_xlabel()


def test_the_printout_and_tidy_have_the_odds_ratios_of_cure(cure):
    expected = np.exp(limits(cure, ["cure:rxLev+5FU"]))[0]
    tidy = sk.tidy(cure, exponentiate=True).set_index("term")
    assert_allclose(tidy.loc["cure:rxLev+5FU", ESTIMATES].astype(float), expected)
    assert tidy.estimate["ln_p:(Intercept)"] == cure.coef["ln_p:(Intercept)"]
    lines = str(sk.summary(cure)).splitlines()
    line = next(each for each in lines if each.startswith("cure:rxLev+5FU"))
    assert_allclose(np.array(line.split()[-3:], dtype=float), expected, rtol=1e-3)
    assert "odds ratio of cure" in str(cure)
    assert "odds ratio of cure" in str(sk.pool([cure, cure]))


def test_a_term_of_the_cure_equation_has_a_name(cure):
    names = ["cure:rxLev", "cure:rxLev+5FU"]
    assert_allclose(sk.wald_test(cure, "cure:rx").statistic, wald(cure, names))
    assert list(sk.confint(cure, parm="cure:rx").index) == names


def test_a_table_and_its_plot_state_the_frailty_variance(shared, no_frailty):
    theta, low, high = np.exp(limits(shared, ["lntheta"], 0.9))[0]
    stated = f"Frailty variance {theta:.2f} (90% CI {low:.2f} to {high:.2f}"
    assert stated in words(sk.table(shared, level=0.9))
    assert stated in sk.plot(shared, level=0.9).get_xlabel()
    assert "Frailty variance 0 (on its boundary)" in words(sk.table(no_frailty))


def test_a_table_states_a_constant_cure_fraction(colon):
    fit = sk.intervalreg("Surv(time, status) ~ sex", colon, dist=sk.Cure())
    cured, low, high = special.expit(limits(fit, ["cure:(Intercept)"]))[0]
    assert f"Cure fraction {cured:.2f} (95% CI {low:.2f} to {high:.2f})" in words(sk.table(fit))
    with silenced():
        both = sk.update(fit, dist=sk.Cure("loglogistic"), frailty="gamma")
    assert "Cure fraction at a frailty of 1" in words(sk.table(both))
    assert "is for a frailty of 1" in words(both)


def test_a_time_varying_term_has_a_test_and_no_estimate(tvc):
    table = sk.table(tvc)
    rows = table.data.set_index("variable")
    assert rows.loc["hormon", ESTIMATES].isna().all()
    assert_allclose(rows.p_term["hormon"], stats.chi2.sf(wald(tvc, OF_HORMON), 3))
    ratio = sk.contrast(tvc, {"nodes": 1}, {"nodes": 0}).table
    assert_allclose(rows.loc[["nodes"], ESTIMATES], ratio[ESTIMATES])
    assert "Changes with time" in str(table)
    assert "proportional hazards" not in tvc.title


def test_tests_of_a_time_varying_term_take_all_its_coefficients(tvc, gbsg):
    p_value = stats.chi2.sf(wald(tvc, OF_HORMON), 3)
    ax = sk.plot(tvc, "survival", at={"hormon": [0, 1]}, pvalue=True)
    assert f"p = {p_value:.3f}" in texts(ax)
    robust = sk.intervalreg(GBSG, gbsg, dist=TVC, robust=True)
    assert_allclose(sk.glance(robust).statistic, wald(robust, [*OF_HORMON, "nodes", "age"]))
    assert " on 5 and " in words(sk.summary(sk.pool([tvc, tvc])))


def test_a_term_plot_leaves_out_a_time_varying_term(tvc):
    with pytest.warns(UserWarning, match="hormon changes with time"):
        assert [ax.get_title() for ax in sk.plot(tvc, "terms")] == ["nodes", "age"]
    with pytest.raises(sk.SurvkitError, match="changes with time"):
        sk.plot(tvc, "terms", against="hormon")


def test_subgroups_of_a_fit_with_a_time_varying_term(tvc, gbsg):
    with pytest.raises(sk.SurvkitError, match="changes with time"):
        sk.subgroups(tvc, "hormon", "age > 50")
    treated = sk.intervalreg(
        "Surv(rfstime, status) ~ nodes + age", gbsg.query("hormon == 1"), sk.RoystonParmar(df=2)
    )
    found = sk.subgroups(tvc, "nodes", "hormon").table.estimate.iloc[-1]
    assert_allclose(found, treated.coef["nodes"], rtol=1e-5)


def test_a_fit_can_be_updated_after_step_drops_a_time_varying_term(gbsg):
    data = gbsg.assign(noise=np.arange(len(gbsg)) % 2)
    dist = sk.RoystonParmar(df=2, tvc={"noise": 1})
    chosen = sk.step(sk.intervalreg("Surv(rfstime, status) ~ nodes + noise", data, dist), k=10)
    assert "noise" not in chosen.formula
    assert_allclose(sk.update(chosen, ". ~ .").loglik, chosen.loglik)


def test_a_plot_calls_a_conditional_hazard_ratio_so(shared):
    ax = sk.plot(shared, "survival", at={"sex": [1, 2]}, hazard_ratio=True)
    assert "Conditional hazard ratio" in texts(ax)


def test_relative_survival_is_named_and_never_set_against_all_causes(relative):
    assert "Excess hazard ratio" in str(sk.table(relative))
    assert sk.standardize(relative, times=60).title == "Standardised relative survival"
    for call in (
        lambda: sk.plot(relative, "survival", observed=True),
        lambda: sk.plot(relative, "gof"),
        lambda: sk.evaluate(relative, times=60),
        lambda: sk.calibration(relative, time=60),
        lambda: sk.validate(relative, n=2),
    ):
        with pytest.raises(sk.SurvkitError, match="relative survival"):
            call()


def test_the_bootstrap_keeps_the_refits_on_a_boundary(shared):
    theta = sk.bootstrap(shared, lambda fit: fit.theta, n=20, seed=1)
    zero = theta.replicates["statistic"] == 0
    assert not theta.failed
    assert theta.on_boundary == zero.sum() > 1
    assert theta.table.conf_low.item() == 0
    assert theta.unit == "the clusters of id"
    every = sk.bootstrap(shared, n=20, seed=1)
    assert_allclose(np.exp(every.replicates["lntheta"]), theta.replicates["statistic"])
    table = every.table.set_index("term")
    assert table.conf_low["lntheta"] == -np.inf
    assert np.isfinite(table.drop("lntheta")).all(axis=None)
    assert "On a boundary" in str(every)


def test_the_bootstrap_draws_whole_groups(shared):
    def sizes(fit):
        return [len(fit.frailties), fit.n]

    assert (sk.bootstrap(shared, sizes, n=3, seed=1).replicates == [38, 76]).all(axis=None)


def test_a_percentile_interval_may_end_at_infinity(cure):
    row = {"sex": [0], "node4": 0, "rx": "Obs", "nodes": 2}
    result = sk.bootstrap(cure, lambda fit: sk.predict(fit, row, "median"), n=12, seed=1)
    finite = np.sort(result.replicates.to_numpy().ravel())[:2]
    assert_allclose(result.table.conf_low, finite[0] + 0.025 * 11 * np.diff(finite))
    assert result.table.conf_high.item() == np.inf


def test_validation_keeps_the_refits_on_a_boundary(shared, no_frailty):
    result = sk.validate(shared, n=4, seed=1)
    assert result.replicates.notna().all(axis=None)
    assert "frailty of 1" not in words(result)
    with silenced("The frailty variance"):
        table = sk.validate(no_frailty, n=2, seed=1).table.set_index("metric")
    assert_allclose(table.apparent["slope"], 1, rtol=1e-5)


def test_validation_has_no_slope_of_a_part_of_the_model(tvc, cure):
    for fit in (tvc, cure):
        result = sk.validate(fit, n=2, seed=1)
        assert result.table.metric.tolist() == ["concordance"]
        assert "no calibration slope" in words(result)


def test_the_profile_of_a_shared_frailty_on_its_boundary(no_frailty):
    low, high = sk.confint(no_frailty, parm="lntheta", method="profile").iloc[0]
    assert low == -np.inf
    assert -5 < high < 0


def test_diagnose_tests_the_family_under_the_same_cure_or_frailty(cure, shared, relative):
    for fit, dist in ((cure, sk.Cure("ggamma")), (shared, "ggamma"), (relative, "ggamma")):
        with silenced():
            gain = sk.update(fit, dist=dist).loglik - fit.loglik
        assert_allclose(check_of(fit, "distribution").statistic, 2 * gain, rtol=1e-6)


def test_diagnose_tests_a_gamma_within_the_generalized_gamma(gbsg):
    fit, wider = (sk.intervalreg(GBSG, gbsg, dist) for dist in ("gamma", "ggamma"))
    assert_allclose(check_of(fit, "distribution").statistic, 2 * (wider.loglik - fit.loglik))
    fit, wider = (sk.update(each, robust=True) for each in (fit, wider))
    names = ["kappa:(Intercept)", "lnsigma:(Intercept)"]
    kappa, sigma = wider.coef[names[0]], np.exp(wider.coef[names[1]])
    variance = np.array([1, -sigma]) @ wider.vcov.loc[names, names] @ [1, -sigma]
    assert_allclose(check_of(fit, "distribution").statistic, (kappa - sigma) ** 2 / variance)


def test_diagnose_checks_each_term_of_the_new_fits(cure, shared, tvc):
    for fit, term in ((cure, "sex"), (shared, "sex"), (tvc, "age")):
        with silenced():
            gain = sk.update(fit, f". ~ . + ancillary({term})").loglik - fit.loglik
        assert_allclose(check_of(fit, "proportional hazards", term).statistic, 2 * gain)
    curved = check_of(cure, "functional form", "cure:nodes")
    assert curved.df == 2
    assert eval(curved.next, {"sk": sk, "fit": cure}).df == cure.df + 1
