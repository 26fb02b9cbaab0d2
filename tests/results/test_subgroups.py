"""`subgroups` against R, against refits by hand, and where a subgroup has too little data."""

import numpy as np
import pandas as pd
import pytest
from fitters import FITTERS, close, fitters, repeated, simulate
from support import assert_matches_r

import survkit as sk
from survkit.errors import silenced

LEFT = "Surv(time, status) ~ "
ESTIMATES = ["estimate", "conf_low", "conf_high"]


@pytest.fixture
def two(colon):
    rows = colon[(colon.etype == 2) & (colon.rx != "Lev")]
    return rows.assign(treated=(rows.rx != "Obs") * 1)


@pytest.fixture
def sparse():
    """The levels of `h` have no events, one arm, an arm with no events, and then enough."""
    data = simulate(2, 300).assign(t=np.arange(300) // 2 % 2, k=np.arange(300) % 5)
    conditions = {
        "eventless": (data.status == 0) & (data.z < 0.3),
        "one arm": (data.t == 1) & (data.z > 0.9),
        "separated": data.z.between(0.3, 0.5) & (data.t * data.status == 0),
        "u": data.z < 0.7,
    }
    return data.assign(h=np.select(list(conditions.values()), list(conditions), "v"))


def ratios(fit, name):
    return sk.tidy(fit, exponentiate=bool(fit.ratio_name)).set_index("term").loc[name, ESTIMATES]


@pytest.mark.parametrize(
    ("name", "fitter", "others", "by", "options"),
    [
        ("numeric covariate", sk.coxph, "age + differ", "differ", {}),
        ("missing values", sk.coxph, "age", "differ", {}),
        ("strata", sk.coxph, "age + strata(sex)", "sex", {}),
        ("expression", sk.coxph, "age + factor(extent)", "cut(age, c(0, 55, 65, Inf))", {}),
        ("survreg", sk.survreg, "age + sex", "sex", {}),
        ("sampling weights", sk.coxph, "sex", "differ", {"weights": "age / 50"}),
        ("clusters", sk.coxph, "sex + cluster(id %/% 7)", "age > 65", {}),
    ],
)
def test_against_r(two, name, fitter, others, by, options):
    fit = fitter(f"{LEFT} treated + {others}", two, **options)
    table = sk.subgroups(fit, "treated", by, two).table
    numbers = table[["n", "events", *ESTIMATES]]
    assert_matches_r("subgroups", name, numbers, table.p_interaction[-1:], rtol=1e-5)


@fitters("standard errors, other terms")
def test_every_fitter_agrees_with_fits_by_hand(case):
    data = simulate(1, 360).assign(u=lambda rows: rows.site % 2)
    fit, part = case(data), case(data, subset="u == 1")
    if fit.response.multistate:
        fit, part = fit.for_transition("1:2"), part.for_transition("1:2")
    cause = 1 if isinstance(fit, sk.CauseSpecificFit) else None
    result = sk.subgroups(fit, "x", "u", data, cause=cause)
    close(result.table.loc[2, ESTIMATES].to_numpy(float), ratios(part._of_cause(cause), "x"), 1e-4)
    with silenced("The coefficient of"):  # u is constant within matched sets
        smaller, larger = (sk.update(fit, f"~ . + {more}", data) for more in ("u", "x * u"))
    if fit.robust or isinstance(fit, sk.FrailtyFit):
        expected = sk.tidy(larger._of_cause(cause)).set_index("term").p_value["x:u"]
    else:
        expected = sk.anova(smaller._of_cause(cause), larger._of_cause(cause)).p_value.iloc[-1]
    close(result.table.p_interaction, [np.nan, expected, expected], 1e-4)
    assert result.is_ratio == bool(fit.ratio_name) and result.by_arm is None and not result.notes


def test_frequencies_are_repeated_rows(sparse):
    formula = LEFT + "t + x"
    weighted, long = (
        sk.subgroups(sk.coxph(formula, rows, "breslow", weights=weights), "t", "g", rows)
        for rows, weights in ((sparse, "w"), (repeated(sparse), None))
    )
    pd.testing.assert_frame_equal(weighted.table, long.table)
    pd.testing.assert_frame_equal(weighted.by_arm, long.by_arm)


def test_names_levels_and_counts(two):
    fit = sk.coxph(LEFT + "treated + age", two)
    result = sk.subgroups(fit, "treated", ["factor(differ)", "age > 65"], two, level=0.9)
    table = sk.tidy(result)
    assert list(table.variable.unique()) == ["All subjects", "differ", "age > 65"]
    assert list(table.level) == ["", "1", "2", "3", "FALSE", "TRUE"]
    close(table.conf_low[0], np.exp(sk.confint(fit, 0.9).conf_low["treated"]))
    assert list(result.by_arm) == [("0", "n"), ("0", "events"), ("1", "n"), ("1", "events")]
    expected = two[two.treated == 1].groupby("differ").status.agg(["size", "sum"])
    assert np.array_equal(result.by_arm["1"][1:4], expected)
    assert "differ is missing in 13 rows" in str(result) and "lower 90%" in str(result)
    region = pd.Categorical(np.where(two.sex, "<b>", "z"), ["z", "unused", "<b>"])
    named = sk.subgroups(fit, "treated", {"Region": region, "Old": "age > 65"})
    assert list(named.table.level[1:3]) == ["z", "<b>"] and "&lt;b&gt;" in named._repr_html_()


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    "levels", [["Obs", "Lev+5FU"], ["Obs", "Lev", "Lev+5FU"], ["Lev", "Obs", "Lev+5FU"]]
)
def test_a_factor_compares_its_two_levels_in_use(two, levels, ordered):
    with silenced("The coefficient of"):
        fit = sk.coxph(
            LEFT + "rx + sex", two.assign(rx=pd.Categorical(list(two.rx), levels, ordered))
        )
    result = sk.subgroups(fit, "rx", "sex")
    expected = sk.subgroups(sk.coxph(LEFT + "treated + sex", two), "treated", "sex")
    pd.testing.assert_frame_equal(result.table, expected.table)
    assert result.term == "rxLev+5FU" and list(result.by_arm.columns.unique(0)) == [
        "Obs",
        "Lev+5FU",
    ]


@pytest.mark.parametrize("name", ["cox-breslow", "survreg-weibull", "intervalcox", "crr"])
def test_levels_with_no_estimate(sparse, name):
    case = FITTERS[name]
    result = sk.subgroups(
        case.fitter(case.formula + "+ t", sparse, **case.options), "t", "h", sparse
    )
    assert list(result.table[ESTIMATES].isna().sum(axis=1)) == [0, 3, 3, 3, 0, 0]
    for reason, note in zip(
        ("no events", "only one value", "infinite"), result.notes, strict=False
    ):
        assert reason in note
    assert np.isnan(result.table.p_interaction[1]) == result.fit.robust
    assert ("h has no interaction test" in str(result)) == result.fit.robust


@pytest.mark.parametrize("robust", [False, True])
def test_levels_that_say_nothing_of_the_effect_add_no_df(sparse, robust):
    fit = sk.coxph(LEFT + "t + x", sparse, subset="h != 'separated'", robust=robust)
    by_hand = [
        sk.update(fit, f"~ . + h {more}", sparse, subset="!h %in% c('separated', 'eventless')")
        for more in ("", "+ I(t * (h == 'v'))")
    ]
    expected = (sk.tidy(by_hand[1]) if robust else sk.anova(*by_hand)).p_value.iloc[-1]
    close(sk.subgroups(fit, "t", "h", sparse).table.p_interaction[1], expected)


@pytest.mark.parametrize(
    "covariate", ["pspline(k, df=2)", "ns(k, 2)", "factor(k)", "tt(k)", "frailty(k)", "strata(k)"]
)
def test_what_becomes_constant_is_dropped(sparse, covariate):
    fit = sk.coxph(f"{LEFT} t + {covariate}", sparse, tt="x * t" if "tt" in covariate else None)
    result = sk.subgroups(fit, "t", "k")
    expected = [ratios(sk.coxph(LEFT + "t", rows), "t") for _, rows in sparse.groupby("k")]
    close(result.table[ESTIMATES][1:], np.array(expected, dtype=float))
    assert 0 < result.table.p_interaction[1] < 1 and not result.notes


def test_a_term_that_a_covariate_copies_in_one_level(sparse):
    data = sparse.assign(copy=np.where(sparse.half, sparse.t, sparse.x))
    result = sk.subgroups(sk.coxph(LEFT + "t + copy", data), "t", "half", data)
    assert list(result.table.estimate.isna()) == [False, False, True]
    assert "cannot be told apart" in result.notes[0]


def test_one_cluster_and_a_failed_fit(sparse):
    result = sk.subgroups(sk.coxph(LEFT + "t + cluster(site)", sparse), "t", "site == 3")
    assert list(result.table.loc[2, [*ESTIMATES, "p_interaction"]].isna()) == [0, 1, 1, 1]
    result = sk.subgroups(sk.coxph(LEFT + "t + pspline(k, df=3)", sparse), "t", "k > 0 & k < 3")
    assert np.isnan(result.table.estimate[2]) and "its fit failed" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("terms", "term", "by", "message"),
    [
        ("treated * sex", "treated", "sex", "through treated:sex"),
        ("treated + tt(treated)", "treated", "sex", "changes with time"),
        ("age + I(age^2)", "age", "sex", r"also in I\(age"),
        ("ns(age, 2)", "age", "sex", "has 2"),
        ("factor(extent)", "extent", "sex", "two of its levels"),
        ("ridge(age, theta=1)", "age", "sex", "plain term"),
        ("treated", "treatd", "sex", "Did you mean 'treated'"),
        ("treated", "treated", "age", r"cut\(age, 3\)"),
        ("treated", "treated", "factor(id)", "the limit is"),
        ("treated", "treated", "difer", "Did you mean 'differ'"),
        ("treated", "treated", [], "names no variable"),
        ("treated", "treated", ["sex", "factor(sex)"], "twice"),
        ("treated", "treated", "ifelse(age > 0, NA, 1)", "missing in all"),
    ],
)
def test_refusals(two, terms, term, by, message):
    fit = sk.coxph(LEFT + terms, two, tt="x * log(t)" if "tt(" in terms else None)
    with pytest.raises(sk.SurvkitError, match=message):
        sk.subgroups(fit, term, by, two)


def test_other_refusals(two, sparse):
    with pytest.raises(sk.SurvkitError, match="differs from the one that was fitted"):
        sk.subgroups(
            sk.coxph(LEFT + "treated", two), "treated", "sex", two[::-1].set_axis(two.index)
        )
    with pytest.raises(sk.SurvkitError, match="ancillary equation"):
        sk.subgroups(sk.intervalreg(LEFT + "treated + ancillary(treated)", two), "treated", "sex")
    with pytest.raises(sk.SurvkitError, match="Say which cause"):
        sk.subgroups(FITTERS["cause-specific"](sparse), "x", "g")
