"""The attributes that users of lifelines, statsmodels, scikit-survival and R expect of results.

Each table maps such names to the expression that gives the same thing here. The names are in lower
case, with no final underscore.
"""

from survkit.errors import suggest

_CURVES = {
    "median median_survival_time median_survival median_time": "sk.quantile(curves, 0.5)",
    "quantile percentile quantile_ci": "sk.quantile(curves, p)",
    "first_crossing": "sk.first_crossing(curves, p)",
    "mean rmean rmst restricted_mean restricted_mean_survival_time": "sk.rmst(curves, tau)",
    "survival_function event_table survival_table life_table tidy to_frame to_pandas to_dataframe"
    " as_data_frame cumulative_incidence cuminc pstate": "sk.tidy(curves)",
    "surv survival surv_prob survival_prob prob estimate": 'sk.tidy(curves)["surv"]',
    "time times timeline surv_times unique_time unique_times": 'sk.tidy(curves)["time"]',
    "n_risk": 'sk.tidy(curves)["n_risk"]',
    "n_event n_events": 'sk.tidy(curves)["n_event"]',
    "n_censor": 'sk.tidy(curves)["n_censor"]',
    "se std_err std_error surv_prob_se variance": 'sk.tidy(curves)["std_error"]',
    "cumhaz cumulative_hazard cum_hazard": 'sk.tidy(curves)["cumhaz"]',
    "cumulative_density": '1 - sk.tidy(curves)["surv"]',
    "confidence_interval confidence_intervals confidence_interval_survival_function confint ci"
    " lower upper conf_low conf_high": 'sk.tidy(curves)[["conf_low", "conf_high"]]',
    "survival_function_at_times predict_proba cumulative_hazard_at_times"
    " cumulative_density_at_times": "sk.tidy(curves, times=times)",
    "print_summary": "print(sk.summary(curves))",
    "plot_survival_function": "sk.plot(curves)",
    "plot_cumulative_density": 'sk.plot(curves, "failure")',
    "plot_cumulative_hazard": 'sk.plot(curves, "cumhaz")',
    "plot_loglogs": 'sk.plot(curves, "cloglog")',
    "logrank logrank_test survdiff p_value pvalue": "sk.survdiff(formula, data)",
    "label": "curves.labels",
    "n nobs": "curves.frame.n",
    "fit": "sk.survfit(formula, data)",
}

_FIT = {
    "params parameters coefficients coefficient coefs coeffs beta betas": "fit.coef",
    "bse standard_errors std_err std_error std_errors stderr": "fit.se",
    "pvalues p_values pvalue p_value pvals p": 'sk.tidy(fit)["p_value"]',
    "tvalues zvalues z_values z": 'sk.tidy(fit)["statistic"]',
    "hazard_ratios hazard_ratio hr exp_coef odds_ratios time_ratios": (
        "sk.tidy(fit, exponentiate=True)"
    ),
    "conf_int confint confidence_intervals confidence_interval ci": "sk.confint(fit)",
    "print_summary summary2": "print(sk.summary(fit))",
    "tidy table summary_frame to_frame to_pandas": "sk.tidy(fit)",
    "glance": "sk.glance(fit)",
    "cov_params variance_matrix var cov": "fit.vcov",
    "naive_var": "fit.vcov_model",
    "llf log_likelihood loglikelihood log_lik": "fit.loglik",
    "llnull": "fit.loglik_null",
    "aic_partial": "fit.aic",
    "nobs n_obs": "fit.n",
    "nevent nevents n_event": "fit.n_events",
    "df_model": "fit.df",
    "iter n_iter": "fit.iterations",
    "feature_names_in feature_names exog_names param_names terms": "fit.names",
    "exog x": "fit.model_matrix()",
    "endog y durations event_observed": "fit.response",
    "call": "fit.formula",
    "log_likelihood_ratio_test llr llr_pvalue logtest sctest waldtest": "fit.tests",
    "concordance concordance_index c_index cindex score": "sk.concordance(fit)",
    "baseline_hazard baseline_cumulative_hazard cum_baseline_hazard basehaz": (
        "sk.basehaz(fit), the cumulative hazard of a Cox model"
    ),
    "baseline_survival survival_function survfit": "sk.survfit(fit)",
    "predict_survival_function predict_survival": (
        'sk.predict(fit, newdata, type="survival", times=times)'
    ),
    "predict_cumulative_hazard predict_cumulative_hazard_function": (
        'sk.predict(fit, newdata, type="cumhaz", times=times)'
    ),
    "predict_median median median_survival_time": 'sk.predict(fit, newdata, type="median")',
    "predict_percentile quantile percentile": 'sk.predict(fit, newdata, type="quantile", p=p)',
    "predict_expectation mean_survival_time": (
        'sk.predict(fit, newdata, type="mean"), for a parametric model'
    ),
    "predict_hazard": ('sk.predict(fit, newdata, type="hazard", times=times)'),
    "rmst": 'sk.predict(fit, newdata, type="rmst", times=times)',
    "predict_partial_hazard": 'sk.predict(fit, newdata, type="risk"), for a Cox model',
    "predict_log_partial_hazard linear_predictors fittedvalues fitted_values fitted": (
        'sk.predict(fit, type="lp")'
    ),
    "resid compute_residuals": "sk.residuals(fit)",
    "martingale_residuals": 'sk.residuals(fit, "martingale")',
    "schoenfeld_residuals": 'sk.residuals(fit, "schoenfeld"), for a Cox model',
    "score_residuals": 'sk.residuals(fit, "score")',
    "check_assumptions proportional_hazard_test cox_zph zph": "sk.cox_zph(fit), for a Cox model",
    "plot_partial_effects_on_outcome plot_covariate_groups plot_survival_function": (
        'sk.plot(fit, "survival", newdata=newdata)'
    ),
    "t_test lincom": "sk.lincom(fit, combination)",
    "wald_test f_test": "sk.wald_test(fit, hypothesis)",
    "anova wald_test_terms": "sk.anova(fit)",
    "drop1": "sk.drop1(fit)",
    "step steps": "sk.step(fit), for a fit that has the table steps",
    "bootstrap": "sk.bootstrap(fit)",
    "diagnose": "sk.diagnose(fit)",
    "gof": "sk.gof(fit)",
    "standardize": "sk.standardize(fit, times=times)",
    "fit update": "sk.update(fit, data=data)",
}

_ANY_RESULT = {
    "summary print_summary": "print(result)",
    "tidy to_frame to_pandas": "sk.tidy(result)",
}
_TEST = {
    "p pvalue pval p_val pvalues": "result.p_value",
    "test_statistic chisq chi2 stat": "result.statistic",
    "degrees_of_freedom dof": "result.df",
}
_CONCORDANCE = {
    "concordance concordance_index c_index cindex c": "result.estimate",
    "std_err std_error": "result.se",
}
_IN_ITS_TABLE = "p p_value pvalue pvalues test_statistic chisq se bse conf_int confidence_interval"

# By the name of a class, since the classes lie in the layers above this one.
EXPECTED = {
    "Curves": _CURVES,
    "Fit": _FIT,
    "Test": _TEST,
    "Concordance": _CONCORDANCE,
    "ProportionalityTest": {_IN_ITS_TABLE: "sk.tidy(result)"},
    "Bootstrap": {_IN_ITS_TABLE: "sk.tidy(result)"},
    "Displayed": _ANY_RESULT,
}


def no_attribute(result: object, name: str) -> AttributeError:
    """Return the error for a missing attribute, with the way to get what was probably meant."""
    message = f"{type(result).__name__!r} object has no attribute {name!r}"
    advice = "" if name.startswith("_") else _advice(result, name)
    # Given a name and no object, Python adds no guess of its own.
    return AttributeError(f"{message}.{advice}" if advice else message, name=name)


def _advice(result: object, name: str) -> str:
    key = name.lower().rstrip("_").replace(".", "_")
    own = [each for each in dir(result) if not each.startswith("_")]
    for kind in type(result).__mro__ if key not in own else ():
        for names, expression in EXPECTED.get(kind.__name__, {}).items():
            if key in names.split():
                return f" Use {expression}."
    return suggest(key, own)
