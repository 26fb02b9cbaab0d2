"""Any text gives a result or a SurvkitError, and mistakes are pointed at."""

import contextlib
import random
import time

import pytest

from survkit.errors import SurvkitError, SurvkitWarning
from survkit.formula.functions import FUNCTIONS


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("wt.lsos", "Did you mean 'wt.loss'"),
        ("lgo(age)", "Did you mean 'log'"),
        ("age + (sex", r"Expected '\)'"),
        ("age sex", "backticks"),
        ("lung$agee", "lung has no column 'agee'. Did you mean 'age'?"),
        ("I(sex = 1)", "no argument 'sex'"),
        ("I(1 < age < 5)", "do not chain"),
        ("age | sex", r"I\(a \| b\)"),
        ("2 * age", r"inside I\(\)"),
        ("age^0.5", r"I\(age\^0.5\)"),
        ("I(age:sex)", "range between two numbers"),
        ("I(sex == c(1, 2))", "%in%"),
        ("mean(age)", "has length 1"),
        ("I(age - mean(wt.loss))", "na.rm = TRUE"),
        ("mean(age, 0.1)", "too many unnamed"),
        ("ns(age, 3, degree = 2)", "no argument 'degree'"),
        ("ns(age, knots = 200)", "between the boundary knots"),
        ("poly(sex, 2)", "below the 2 distinct"),
        ("log(age - 39)", r"log\(age - 39\) is infinite in rows 181, 224"),
        ("I(sqrt(wt.loss) > 2)", r"undefined \(NaN\)"),
        ("log(factor(sex))", "is a factor"),
        ("as.numeric(ifelse(sex == 1, 'a', 'b'))", "no numbers in it"),
        ("factor(sex, c('m', 'f'))", "none of the values"),
        ("relevel(factor(sex), 'x')", "not one of the levels"),
        ("C(sex, contr.summ)", "Did you mean 'contr.sum'"),
        ("cut(age, c(50, 50, 60))", "distinct"),
        ("log(offset(age))", "term of its own"),
        ("age:cluster(inst)", "interaction"),
        ("age * tt(sex)", "interaction"),
        ("cluster(inst) + cluster(sex)", "only one cluster"),
        ("ancillary(strata(sex))", "main formula"),
        ("ancillary2(age)", r"fitter\(\) does not take ancillary2"),
        ("pspline(age)", "does not take pspline"),
        ("frailty.gamma(inst)", "does not take frailty"),
        ("eval('1')", "no function 'eval'"),
        ("age.real", "no column"),
    ],
)
def test_mistakes_are_named(build, lung, terms, message):
    with pytest.raises(SurvkitError, match=message):
        build(terms, lung)


@pytest.mark.parametrize(
    ("terms", "culprit"), [("age + sxe", "sxe"), ("f(age)", "f("), ("age + * 2", "*")]
)
def test_a_caret_marks_the_place(build, lung, terms, culprit):
    with pytest.raises(SurvkitError) as caught:
        build(terms, lung)
    *_, text, caret = str(caught.value).splitlines()
    assert text[caret.index("^") :].startswith(culprit)


@pytest.mark.parametrize(
    ("terms", "message"), [("age^2", r"I\(age\^2\)"), ("age:log(time)", r"tt\(")]
)
def test_likely_slips_draw_a_warning(build, lung, terms, message):
    with pytest.warns(SurvkitWarning, match=message):
        build(terms, lung)


def test_undefined_values_matter_only_where_they_are_used(build, lung):
    gained = (lung["wt.loss"] > 0).sum()
    assert build("log(wt.loss)", lung, subset="wt.loss > 0").n == gained
    assert build("ifelse(wt.loss > 0, log(wt.loss), NA)", lung).n == gained


SUM = " + ".join(f"I(age + {k})" for k in range(40))


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        pytest.param("age + " * 200_000 + "sex", "1,000,000", id="too long"),
        ("(" * 5_000 + "age" + ")" * 5_000, "nested"),
        ("I(" + "-" * 5_000 + "age)", "nested"),
        ("I(" + "2^" * 5_000 + "age)", "nested"),
        ("I(age %in% 1:1e12)", "at most 1,000,000"),
        ("I(age %in% c(" + "1:1e5, " * 5_000 + "0))", "at most 1,000,000"),
        ("mean(c(" + "age, " * 5_000 + "0))", "too many values"),
        (f"({SUM})^40", "100,000"),
        (SUM.replace(") + ", ") * "), "100,000"),
        ("factor(meal.cal):factor(age):factor(wt.loss)", "5,000 columns"),
        ("interaction(age, meal.cal, wt.loss, inst)", "100,000 levels"),
        ("ns(age, 1e9)", "whole number"),
        ("cut(age, 1e9)", "whole number"),
    ],
    ids=lambda text: text[:20],
)
def test_limits_are_refused_quickly(build, lung, terms, message):
    start = time.process_time()
    with pytest.raises(SurvkitError, match=message):
        build(terms, lung).matrix()
    assert time.process_time() - start < 1


def test_long_and_deep_formulas_within_the_limits_work(build, lung):
    long = build(" + ".join(f"I(age + {k})" for k in range(2_000)), lung)
    assert long.matrix().shape == (228, 2_001)
    deep = build("ifelse(sex == 9, 0, " * 50 + "age" + ")" * 50, lung)
    assert deep.matrix()[:, 1].tolist() == lung.age.tolist()


ATOMS = [
    "age",
    "karno",
    "celltype",
    "trt",
    "text",
    "gap",
    "day",
    ".",
    "0",
    "1",
    "2",
    "3",
    "-1",
    ".5",
    "1e308",
    "NA",
    "NULL",
    "Inf",
    "T",
    "'a'",
    "''",
    "1:3",
    "Sum",
]
OPERATORS = ["+", "+", "-", "*", "/", ":", "^", "%in%", "%%", "==", "<", "&", "|", "~"]
SPECIALS = {"strata": "sep na.group", "offset": "x", "cluster": "x", "tt": "x", "ancillary": "x"}
SIGNATURES = {name: entry[0] for name, entry in FUNCTIONS.items()} | SPECIALS


def random_expression(rng, depth):
    if depth == 0 or rng.random() < 0.3:
        return rng.choice(ATOMS)
    if rng.random() < 0.3:
        left, right = random_expression(rng, depth - 1), random_expression(rng, depth - 1)
        return f"{rng.choice('  -!')}({left} {rng.choice(OPERATORS)} {right})"
    name = rng.choice(list(SIGNATURES))
    keywords = ["", "", *(f"{word} = " for word in SIGNATURES[name].split() if word != "*")]
    arguments = [random_expression(rng, depth - 1)]
    arguments += [
        rng.choice(keywords) + random_expression(rng, depth - 1)
        for _ in range(rng.choice([0, 0, 1, 1, 2]))
    ]
    return f"{name}({', '.join(arguments)})"


def random_formula(rng):
    response = "time, status"
    if rng.random() < 0.2:
        option = rng.choice(
            ["", "", ", type='interval'", ", type='left'", ", censored=1", ", entry=trt"]
        )
        response = ", ".join(random_expression(rng, 1) for _ in range(rng.randint(1, 3))) + option
    text = f"Surv({response}) ~ {random_expression(rng, rng.randint(1, 3))}"
    if rng.random() < 0.15:
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice([*"()[],`'\"\\=%$#\n\0é²٣", "::", ""]) + text[at + 1 :]
    return text


@pytest.mark.filterwarnings("ignore::survkit.errors.SurvkitWarning")
def test_any_text_gives_a_frame_or_a_refusal(build, veteran):
    data = veteran[::4].assign(
        text=lambda d: d.celltype.astype(str),
        gap=lambda d: d.age.where(d.age > 50),
        day=lambda d: d.age.astype("datetime64[s]"),
    )
    rng, built = random.Random(1), 0
    for _ in range(3_000):
        with contextlib.suppress(SurvkitError):
            frame = build(random_formula(rng), data)
            rows = frame.new_rows(data.iloc[frame.used[:2]], response=True)
            assert rows.matrix() == pytest.approx(frame.matrix()[:2], nan_ok=True), frame.formula
            built += 1
    assert built > 200
