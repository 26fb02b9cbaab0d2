"""Each row of a `table` is what its label says, and each file can be read."""

import re

import docx
import numpy as np
import pandas as pd
import pytest
from support import assert_matches_r

import survkit as sk
from tests.fitters import CURVES, simulate

ROW = ["estimate", "conf_low", "conf_high", "p_value"]
MODEL = "Surv(time, status) ~ "


def cells(table):
    """Return the printed rows, each as a list of its cells."""
    return [
        re.split(" {2,}", line.strip()) for line in str(table).split("-\n")[1].splitlines()[:-1]
    ]


def stubs(table):
    return [row[0] for row in cells(table)]


def notes(table):
    return " ".join(str(table).split("-\n")[-1].split())


def test_an_interaction_is_read_at_the_reference_shown_when_the_first_level_is_empty(veteran):
    with pytest.warns(sk.SurvkitWarning, match="aliased"):
        fit = sk.coxph(MODEL + "celltype * karno", veteran, subset='celltype != "squamous"')
    data = sk.table(fit).data
    assert data.level.tolist() == ["smallcell", "adeno", "large", "", "adeno", "large"]
    assert_matches_r("table_labels", "interaction", data[ROW][1:])


def test_a_term_alone_keeps_the_intercept_that_a_factor_stood_for(veteran):
    data = sk.table(sk.survreg(MODEL + "0 + celltype + karno", veteran), univariable=True).data
    assert_matches_r("table_labels", "alone", data[data.variable == "karno"][ROW][:1])


def test_a_blank_level_has_its_own_row(veteran):
    data = veteran.assign(g=np.where(veteran.trt == 1, "", "b"), old=veteran.age > 60)
    with pytest.warns(sk.SurvkitWarning, match="has the level ''"):
        fit = sk.coxph(MODEL + "g + g:old", data)
    both = ["g \u00d7 old", "(blank) \u00d7 Yes", "b \u00d7 Yes"]
    assert stubs(sk.table(fit)) == ["g", "(blank)", "b", *both]
    assert stubs(sk.table(fit, labels={"g=": "Unknown"}))[1] == "Unknown"


def test_a_level_that_the_first_imputation_lacks_is_counted(veteran):
    levels = pd.Categorical(veteran.celltype, [*veteran.celltype.cat.categories, "other"])
    column = pd.Series(levels, veteran.index)
    sets = [veteran.assign(g=column.mask(np.arange(137) < k, "other")) for k in (0, 10)]
    with pytest.warns(sk.SurvkitWarning):
        pooled = sk.pool([sk.coxph(MODEL + "g", each) for each in sets])
    data = sk.table(pooled).data
    assert (data.level.iloc[-1], data.n.iloc[-1], data.n.sum()) == ("other", 5, 137)


def test_bands_are_headed_by_what_was_cut(veteran):
    fit = sk.coxph(MODEL + "cut(age, c(0, 60, 99)) + cut(log(karno), c(0, 4, 5))", veteran)
    assert stubs(sk.table(fit, labels={"age": "Age", "karno": "Score"}))[::3] == [
        "Age",
        "log(karno)",
    ]


@pytest.mark.parametrize(
    ("right", "stub", "expected"),
    [
        ("age >= 60", "age >= 60", ["No", "Yes"]),
        ("I(trt == 2)", "trt == 2", ["No", "Yes"]),
        ("factor(trt)", "Arm", ["Standard", "2"]),
        ("cut(age, breaks=c(0, 60, 99))", "Age", ["(0,60]", "(60,99]"]),
        ("odd", "odd", ["a, b=1", "c"]),
        (
            "trt + odd",
            "Group",
            ["Standard, odd: a, b=1", "Standard, odd: c", "Arm: 2, odd: a, b=1", "Arm: 2, odd: c"],
        ),
    ],
)
def test_groups_are_named_as_a_model_names_them(right, stub, expected, veteran):
    data = veteran.assign(odd=np.where(veteran.prior, "a, b=1", "c"))
    curves = sk.survfit(MODEL + right, data)
    labels = {"trt": "Arm", "trt=1": "Standard", "age": "Age", "time=50": "Day 50"}
    table = sk.table(curves, times=50, labels=labels)
    assert (
        stubs(table)
        == stubs(sk.table(sk.tidy(curves, 50).rename(columns={"surv": "estimate"}), labels=labels))
        == expected
    )
    assert re.match(f"{re.escape(stub)}  .*Day 50$", str(table).splitlines()[1])


@pytest.mark.parametrize("formula", CURVES.values(), ids=CURVES)
def test_counts_from_a_start_time_are_those_of_the_rows_used(formula):
    curves = sk.survfit(formula, simulate(1), start_time=10)
    assert sk.table(curves).data.drop_duplicates("strata").n.sum() == curves.frame.n


def test_only_a_setting_against_itself_is_the_reference(veteran):
    curves = sk.survfit(MODEL + "celltype", veteran)
    early = sk.table(sk.tidy(curves, [0, 50], contrast="ratio"), labels={"celltype=squamous": "S"})
    assert not any("Reference" in row for row in cells(early))
    assert notes(early).startswith("Reference group: S.")
    fit = sk.coxph(MODEL + "trt", veteran)
    result = sk.contrast(fit, {"trt": [1, 2]}, {"trt": 1}, "survival", [0, 50])
    table = sk.table(result, labels={"trt": "Arm", "trt=1": "Standard"})
    assert [row[2] == "Reference" for row in cells(table)] == [True, True, False, False]
    assert "Reference: Arm = Standard." in notes(table)


def test_the_label_of_a_cause_does_not_rename_a_time(pbc):
    curves = sk.survfit("Surv(time / 365, status, censored=0) ~ trt", pbc)
    rows = cells(sk.table(sk.tidy(curves, 2, contrast="difference"), labels={"2": "Death"}))
    assert [row[1:3] for row in rows] == [["Event-free", "2"], ["Cause 1", "2"], ["Death", "2"]]


def test_two_doses_are_not_said_to_be_compared_by_an_effect_per_unit(veteran):
    result = sk.subgroups(sk.coxph(MODEL + "prior + age", veteran), "prior", "age > 60")
    assert notes(sk.table(result)).startswith("Per unit of prior.")
    with pytest.raises(sk.SurvkitError, match="Two columns"):
        sk.table(result, labels={"prior=0": "Same", "prior=10": "Same"})


def test_notes_say_what_a_reader_could_not_guess(veteran):
    shaped = sk.intervalreg(MODEL + "trt + ancillary(trt)", veteran)
    assert "main equation only" in notes(sk.table(shaped))
    summed = sk.coxph(MODEL + "C(celltype, contr.sum) * age", veteran)
    assert "reference level" not in notes(sk.table(summed))
    bare = str(sk.table(sk.survfit(MODEL + "trt", veteran, conf_type="none"), times=50))
    assert not re.search("95%|NR", bare)


def test_a_frame_of_text_is_refused():
    with pytest.raises(sk.SurvkitError, match="numbers in"):
        sk.table(pd.DataFrame({"estimate": ["1.2"], "conf_low": 1, "conf_high": 2}))


@pytest.fixture
def wide(veteran):
    data = veteran.assign(g=np.arange(137) % 20)
    return sk.table({f"M{k}": sk.coxph(MODEL + "factor(g)", data[k:]) for k in range(4)}, title="T")


def test_word_columns_are_wider_than_their_numbers(wide, veteran, tmp_path):
    for table in (wide, sk.table(sk.coxph(MODEL + "age", veteran))):
        table.save(tmp_path / "t.docx")
        document = docx.Document(tmp_path / "t.docx")
        size, grid = document.styles["Normal"].font.size.pt, document.tables[0]
        padding = sum(map(int, grid._tbl.xpath(".//w:tblCellMar/*/@w:w"))) / 20
        digits = max(len(cell.text) for cell in grid.columns[1].cells if cell.text.isdigit())
        assert grid.columns[1].width.pt >= padding + 0.556 * size * digits  # Arial's digits
        assert sum(each.width for each in grid.columns) < document.sections[0].page_width
        assert size >= 7


def test_a_wide_latex_table_continues_below_itself_under_one_caption(wide, tmp_path):
    wide.save(tmp_path / "t.tex")
    blocks = (tmp_path / "t.tex").read_text().split(r"\begin{longtable}")[1:]
    assert [sorted(set(re.findall(r"M\d", each))) for each in blocks] == [
        ["M0", "M1"],
        ["M2", "M3"],
    ]
    assert r"\caption" in blocks[0].partition(r"\endfirsthead")[0]
    assert "".join(blocks).count(r"\caption") == 1


def test_latex_spells_greek_capitals_and_scripts(veteran, tmp_path):
    label = "\u03a9 \u0391 O\u2082 min\u207b\u00b9"
    sk.table(sk.coxph(MODEL + "age", veteran), labels={"age": label}).save(tmp_path / "t.tex")
    spelled = r"\ensuremath{\Omega} A O\textsubscript{2} min\textsuperscript{-}\textsuperscript{1}"
    assert spelled in (tmp_path / "t.tex").read_text("ascii")
