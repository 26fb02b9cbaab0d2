"""The printouts, tables and plots of rates."""

import numpy as np
import pytest

import survkit as sk

Y = "Surv(futime, death) ~ "


@pytest.fixture
def rates(mgus2, population, rmap):
    formula = Y + "sex + tcut(age, c(50, 70, 90), scale=12)"
    return sk.pyears(formula, mgus2, 12, 1000, population, rmap)


@pytest.fixture
def life(mgus2):
    return sk.lifetable(Y + "sex", mgus2, [0, 12, 60, np.inf])


@pytest.fixture
def expected(mgus2, population, rmap):
    return sk.survexp("~ sex", mgus2, population, rmap, [60, 240], scale=12)


def words(text):
    return " ".join(str(text).split())


def test_printouts(rates, life, expected):
    assert "Rates per 1,000 person-years" in repr(rates) and "sex tcut(age) pyears" in words(rates)
    assert f"outside the bands: person-years {rates.outside['pyears']:.1f}" in words(rates)
    assert "sex=F [0, 12) 631 60 2 0.905 0.879 to 0.925" in words(life)
    assert f"60 {expected.table.surv[0]:.4f} {expected.table.surv[2]:.4f}" in words(expected)
    for result in (rates, life, expected):
        assert max(map(len, repr(result).splitlines())) <= 100 and "<table" in result._repr_html_()
        assert sk.table(result).data.equals(result.table) and sk.tidy(result).equals(result.table)


def test_a_long_printout_is_cut_short_and_labels_are_text(mgus2):
    result = sk.pyears(Y + "g + id", mgus2.assign(g="<b>"))
    assert "first 60 of 1,384 rows" in repr(result) and "<b>" not in result._repr_html_()


def test_no_events_still_show_their_upper_limit(mgus2):
    result = sk.pyears("Surv(futime, 0 * death) ~ 1", mgus2)
    assert "0.0000278" in repr(result) and "0.000028" in repr(sk.table(result))


def test_tables_for_a_paper(rates, life, expected):
    labels = {"sex": "Sex", "sex=F": "Women", "age": "Age", "age=(50,70]": "50 to 70"}
    text = words(sk.table(rates, labels=labels))
    assert "Sex Age Events Person-years Rate per 1,000 person-years (95% CI) Expected SMR" in text
    assert "Women 50 to 70 51 1,519 33.6 (25.0 to 44.1)" in text and "Total 817" in text
    assert "Women [0, 12) 631 60 2 90.5 (87.9 to 92.5)" in words(sk.table(life, labels=labels))
    assert f"Women {100 * expected.table.surv[0]:.1f}" in words(sk.table(expected, labels=labels))


@pytest.mark.parametrize(("kind", "high"), [("rate", "conf_high"), ("smr", "smr_high")])
def test_rates_are_drawn_by_band(rates, kind, high):
    ax = sk.plot(rates, kind)
    assert [each.get_text() for each in ax.get_xticklabels()] == ["(50,70]", "(70,90]"]
    np.testing.assert_allclose(
        [each.get_ydata() for each in ax.lines[:2]], rates.table[kind].to_numpy().reshape(2, 2)
    )
    tops = [bar[1, 1] for each in ax.collections for bar in each.get_segments()]
    np.testing.assert_allclose(tops, rates.table[high])
    assert sk.plot(rates, against="sex").get_xlabel() == "sex"


def test_the_life_table_is_drawn_to_its_last_finite_break(life):
    survival = sk.plot(life).lines[0].get_xydata()
    np.testing.assert_allclose(survival[[0, -1]], [[0, 1], [60, life.table.surv[1]]])
    hazard = sk.plot(life, "hazard", xscale=12).lines[0].get_xydata()
    np.testing.assert_allclose(hazard.T, [[0, 1, 1, 5], 12 * life.table.hazard[:2].repeat(2)])


def test_expected_survival_overlays_kaplan_meier(mgus2, expected):
    ax = sk.plot(sk.survfit(Y + "sex", mgus2), xscale=12)
    observed, _, line, _ = sk.plot(expected, ax=ax).lines[:4]
    ax.figure.canvas.draw()
    assert line.get_label() == "sex=F, Expected" and line.get_color() == observed.get_color()
    np.testing.assert_allclose(np.interp([5, 20], *line.get_data()), expected.table.surv[:2])


def test_plots_that_do_not_apply(mgus2, life):
    with pytest.raises(sk.SurvkitError, match="ratetable="):
        sk.plot(sk.pyears(Y + "1", mgus2), "smr")
    with pytest.raises(sk.SurvkitError, match="no option 'pvalue'"):
        sk.plot(life, pvalue=True)
