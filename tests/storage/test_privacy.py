"""A file holds no rows, and no labels of subjects, clusters or matched sets."""

import re

import numpy as np
import pandas as pd
import pytest
from fitters import fitters
from numpy.testing import assert_allclose

import survkit as sk

Y = "Surv(time, status) ~ "


@fitters()
def test_no_covariate_of_a_row_is_written(case, data, path):
    sk.save(case(data), path)
    numbers = np.array(re.findall(r"-?\d+\.\d+(?:e[-+]\d+)?", path.read_text()), dtype=float)
    inner = np.sort(data[["x", "z"]], axis=0)[1:-1]  # the extremes can be knots
    assert not np.isin(inner.round(10), numbers.round(10)).any()


@pytest.mark.parametrize("categorical", [False, True])
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (Y + "x + cluster(patient)", {}),
        (Y + "x", {"id": "patient", "robust": True}),
        (Y + "x", {"cluster": "factor(patient)", "subset": "!(patient %in% left_out)"}),
        (Y + "x", {"subset": "patient != 'patient-3'", "weights": "s"}),
        (Y + "x + frailty(patient, theta=0.2)", {}),
        (Y + "x + strata(patient)", {}),
        (Y + "I(x - mean(x[patient %in% left_out]))", {}),
        ("half ~ x + strata(patient)", {}),
    ],
)
def test_labels_stay_out(formula, options, categorical, data, reloaded, path):
    data = data.astype({"patient": "category"}) if categorical else data
    fitter = sk.clogit if formula.startswith("half") else sk.coxph
    fit = fitter(formula, data, env={"left_out": ["patient-1", "patient-2"]}, **options)
    model, new = reloaded(fit), {"x": [0, 1]}
    assert "patient-" not in path.read_text()
    assert_allclose(*(sk.predict(m, new, reference="sample") for m in (model, fit)))


def test_matched_sets_have_no_baselines(data, reloaded):
    fit = sk.coxph(Y + "x + g + strata(patient)", data)
    model = reloaded(fit)
    for call in (sk.survfit, lambda m: sk.predict(m, data, "survival", times=5)):
        with pytest.raises(sk.SurvkitError, match="matched sets"):
            call(model)
    with pytest.raises(sk.SurvkitError, match="reference='sample'"):
        sk.predict(model, data)
    assert_allclose(*(sk.contrast(m, {"x": 1}, {"x": 0}).table for m in (model, fit)))


@pytest.mark.parametrize("terms", ["I(patient %in% treated)", "by_subject[pair + 1]"])
def test_a_formula_that_lists_ids_is_refused(terms, data, path):
    env = {"treated": list(data.patient[:40]), "by_subject": np.arange(70.0) % 7}
    named = "patient" if "patient" in terms else "pair"
    for rows, options in (
        (data, {"id": named}),
        (data.assign(patient=data.index.astype(str), pair=data.pair)[::2], {}),
    ):
        env["treated"] = list(rows.patient[:20])
        with pytest.raises(sk.SurvkitError, match="identify subjects"):
            sk.save(sk.coxph(Y + terms, rows, env=env, **options), path)


def test_clusters_that_are_also_strata_draw_a_warning(data, path):
    with pytest.warns(sk.SurvkitWarning, match="labels of site"):
        sk.save(sk.coxph(Y + "x + strata(site)", data, cluster="site"), path)


def test_only_the_names_of_weights_and_clusters_are_kept(data, reloaded):
    model = reloaded(sk.coxph(Y + "x + cluster(site)", data, weights="2 * s", id=data.pair))
    expected = {"weights": "2 * s", "cluster": "site", "id": None, "weight_type": "sampling"}
    assert model._described.sampling == expected


def test_the_size_follows_the_event_times(data, path):
    sizes = []
    for copies in (1, 20):
        rows = pd.concat([data] * copies, ignore_index=True)
        sk.save(sk.coxph(Y + "x + g", rows, cluster=rows.index // 2), path)
        sizes.append(path.stat().st_size)
    assert sizes[1] < 1.15 * sizes[0]


@pytest.mark.parametrize(
    "term", ["factor(cost > 900)", "ifelse(cost > 900, 'high', 'low')", "x + strata(cost > 900)"]
)
def test_groups_of_distinct_whole_numbers_are_no_ids(term, data, reloaded):
    data = data.assign(cost=500 + 7 * np.arange(len(data)))
    fit = sk.coxph(Y + term, data)
    assert_allclose(sk.predict(reloaded(fit), data), sk.predict(fit, data))


@pytest.mark.parametrize(
    "options",
    [
        {"id": "patient", "weights": "ifelse(patient == 'patient-3', 2, 1)"},
        {"cluster": "ifelse(patient == 'patient-3', 'patient-4', patient)"},
    ],
)
def test_quoted_labels_draw_a_warning(options, data, path):
    with pytest.warns(sk.SurvkitWarning, match="labels of patient"):
        sk.save(sk.coxph(Y + "x", data, **options), path)


def test_weights_that_are_spelled_out_stay_out(data, path):
    values = ", ".join(f"{1.0001 + k / 100:.4f}" for k in range(len(data)))
    sk.save(sk.coxph(Y + "x", data, weights=f"c({values})"), path)
    assert "1.0101," not in path.read_text()


def test_a_stratum_of_one_row_draws_a_warning(data, path):
    fit = sk.coxph(Y + "x + strata(ward)", data.assign(ward=np.arange(len(data)) == 5))
    with pytest.warns(sk.SurvkitWarning, match="the 1 with only one or two rows"):
        sk.save(fit, path)
