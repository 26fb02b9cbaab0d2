"""Pairwise rank tests, the test for trend and MaxCombo."""

import numpy as np
import pytest
from fitters import close, repeated, simulate
from numpy.testing import assert_allclose
from scipy import integrate, stats
from support import assert_matches_r

import survkit as sk
from survkit.inference.multiplicity import largest_normal_tail

DATA = simulate(4)
ECOG = "Surv(time, status) ~ ph.ecog + strata(inst)"
KINDS = [
    ("Surv(entry, time, status)", {"rho": 1, "gamma": 1}),
    ("Surv(time, status)", {"test": "peto"}),
    ('Surv(l, r, type="interval")', {"rho": 1}),
    ("Surv(time, cause, censored=0)", {"cause": 2}),
]


def test_pairs_and_trend_match_r(lung, pbc):
    def check(name, *args, **options):
        tables = [
            sk.survdiff(*args, pairwise=True, adjust=adjust, **options).pairs
            for adjust in ("holm", "bonferroni", "BH", "none")
        ]
        first = tables[0][["statistic", "p_value"]].T
        assert_matches_r("rank_tests", name, first, [each["p_adjusted"] for each in tables])

    check("pairs", ECOG, lung, rho=1, subset="ph.ecog < 3")
    check("gray pairs", "Surv(time, status, censored=0) ~ stage", pbc, cause=1)
    test = sk.survdiff(ECOG, lung, rho=0.5, subset="ph.ecog < 3", trend=[0, 1, 5])
    assert_matches_r("rank_tests", "trend", [test.statistic])


@pytest.mark.parametrize(("response", "options"), KINDS)
def test_pairs_and_trend_of_every_kind(response, options):
    def test(data=DATA, **more):
        return sk.survdiff(f"{response} ~ g + strata(half)", data, **options, **more)

    both = test(weights="w", pairwise=True, trend=True)
    alone = [test(repeated(DATA[DATA.g != out])).statistic for out in "cba"]
    close(both.pairs["statistic"], alone)
    close(both.statistic, test(repeated(DATA), trend=1e9 - np.arange(3)).statistic)
    close(test(DATA[DATA.g != "b"], trend=True).statistic, test(DATA[DATA.g != "b"]).statistic)
    assert list(sk.tidy(both)["test"])[1:] == ["g=a vs g=b", "g=a vs g=c", "g=b vs g=c"]
    assert "Chi-square for trend" in repr(both) and "Holm" in repr(both)


def test_a_pair_that_shares_no_stratum():
    data = DATA[(DATA.g == "b") | ((DATA.g == "a") == DATA.half)]
    with pytest.warns(sk.SurvkitWarning, match="no test of g=a vs g=c"):
        test = sk.survdiff(
            "Surv(time, status) ~ g + strata(half)", data, pairwise=True, adjust="bonferroni"
        )
    assert test.pairs["p_value"].isna().tolist() == [False, True, False]
    close(test.pairs["p_adjusted"], np.minimum(2 * test.pairs["p_value"], 1))


def test_maxcombo_matches_its_definition(heart):
    formula = "Surv(start, stop, event) ~ transplant + strata(surgery)"
    test = sk.survdiff(formula, heart, test="maxcombo")
    assert_matches_r("rank_tests", "maxcombo", test.components["z"], [test.p_value], rtol=1e-5)
    assert test.statistic == test.components["z"].abs().max()
    assert "Largest |z|" in repr(test) and len(sk.tidy(test)) == 5


def test_maxcombo_with_frequencies_or_one_event_time():
    formula = "Surv(entry, time, status) ~ half"
    weighted = sk.survdiff(formula, DATA, test="maxcombo", weights="w")
    close(weighted.p_value, sk.survdiff(formula, repeated(DATA), test="maxcombo").p_value)
    once = "Surv(1 + 0 * time, status) ~ half"
    close(sk.survdiff(once, DATA, test="maxcombo").p_value, sk.survdiff(once, DATA).p_value)


@pytest.mark.parametrize("z", [0, 0.5, 2, 6, 30])
@pytest.mark.parametrize("rho", [0, 0.6, 0.999])
def test_the_tail_of_the_largest_of_equicorrelated_normals(z, rho):
    def given(u):  # the shared part, given which the three are independent
        one = stats.norm.sf((z - np.array([u, -u]) * np.sqrt(rho)) / np.sqrt(1 - rho)).sum()
        return 2 * stats.norm.pdf(u) * one * (3 - 3 * one + one**2)

    expected = integrate.quad(given, 0, z + 10, points=[z * np.sqrt(rho)], epsabs=0, limit=200)[0]
    correlation = rho + (1 - rho) * np.eye(3)
    assert_allclose(largest_normal_tail(z, correlation), expected, rtol=1e-6)
    twice = correlation[np.ix_([0, 1, 2, 0], [0, 1, 2, 0])]
    assert_allclose(largest_normal_tail(z, twice), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"trend": [1, 2]}, "one for each of g=a, g=b, g=c"),
        ({"trend": [1, 1, 1]}, "not all equal"),
        ({"adjust": "BH"}, "Add pairwise=True"),
        ({"pairwise": True, "adjust": "bh"}, "Did you mean 'BH'"),
        ({"test": "maxcombo"}, "compares two groups"),
        ({"test": "maxcombo", "rho": 1}, "its own weights"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(sk.SurvkitError, match=words):
        sk.survdiff("Surv(time, status) ~ g", DATA, **options)
