"""`table` shows the numbers of `tidy`, `wald_test` and `contrast`, for every fitter."""

import re

import numpy as np
import pytest
from fitters import close, fitters

import survkit as sk
from survkit.models.parametric.model import time_varying

COLUMNS = ["estimate", "conf_low", "conf_high", "p_value"]


def parts_of(data):
    """Yield the rows of each cause, with the suffix of its coefficients and its option."""
    for model, rows in data[data.model != "Cure"].groupby("model", sort=False):
        cause = re.sub(r"^Cause |^Time to event|^.*\((\d:\d)\)$", r"\1", model)
        yield rows, f"_{cause}" * bool(cause), {"cause": cause} if cause else {}


@pytest.mark.parametrize("design", [{}, {"weights": "w"}, {"weights": "s", "cluster": "set"}])
@fitters()
def test_a_table_agrees_with_the_other_verbs(case, design, sample):
    if design and {"sampling", "frequencies"} & set(case.lacks):
        design = {}
    fit = case(sample, **design)
    if time_varying(fit):
        pytest.skip("such a term has no estimate; see test_after_the_fit.py")
    is_ratio = fit.ratio_name is not None
    tidy = sk.tidy(fit, exponentiate=is_ratio, level=0.9).set_index("term")
    for rows, suffix, cause in parts_of(sk.table(fit, level=0.9).data):
        rows = rows[rows.variable.isin(["x", "g"])]
        assert rows.level.tolist() == ["", "a", "b", "c"]
        assert rows.estimate[rows.reference].tolist() == [is_ratio]
        names = [name + suffix for name in ("x", "gb", "gc")]
        close(rows[~rows.reference][COLUMNS], tidy.loc[names, COLUMNS])
        wald = not fit.options.get("firth") and not fit._why_not("std_errors")
        if wald:
            close(rows.p_term.iloc[1:], [sk.wald_test(fit, ", ".join(names[1:])).p_value] * 3)
        counts = sample.w if design.get("weights") == "w" else 0 * sample.w + 1
        if ":" in suffix:  # only the rows in a transition's first state are at risk of it
            counts = counts * (sample.pair % 2 + 1 == int(suffix[1]))
        assert rows.n.tolist() == [counts.sum(), *counts.groupby(sample.g).sum()]
        if is_ratio and "marginal ratios" not in case.lacks:
            kind = "time_ratio" if fit.ratio_name == "time ratio" else "hr"
            versus = {"x": [1, 0, 0], "g": [*"abc"]}, {"x": 0, "g": "a"}
            contrast = sk.contrast(fit, *versus, kind, level=0.9, **cause).table
            shared = COLUMNS if wald else ["estimate"]
            close(rows[~rows.reference][shared], contrast[shared])


@fitters("standard errors, other terms")
def test_a_univariable_row_is_the_fit_of_that_term_alone(case, sample):
    fit = case(sample)
    others = [term.label for term in fit.design.terms if term.label not in ("g", "strata(half)")]
    options = {name: value for name, value in case.options.items() if name != "tt"}
    formula = f"{case.formula} - {' - '.join(others)}"
    alone = sk.table(case.fitter(formula, sample, **options)).data.query("model != 'Cure'")
    data = sk.table(fit, univariable=True).data
    rows = data[data.model.str.startswith("Univariable") & (data.variable == "g")]
    close(np.nan_to_num(rows[COLUMNS]), np.nan_to_num(alone[COLUMNS]), rtol=1e-4)
