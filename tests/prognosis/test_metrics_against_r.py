"""The measures of prediction agree with survival, riskRegression and rms."""

from functools import partial

import numpy as np
import pytest
from support import answers, assert_matches_r

import survkit as sk

matches = partial(assert_matches_r, "prognosis")
GBSG = sk.load_dataset("gbsg")
GBSG = GBSG.assign(month=np.ceil(GBSG.rfstime / 30), w=0.5 + GBSG.pid % 4 / 2, site=GBSG.pid % 40)
OLD, NEW = GBSG[GBSG.pid % 3 > 0], GBSG[GBSG.pid % 3 == 0]
FULL = sk.coxph("Surv(month, status) ~ ns(age, 3) + log(nodes) + log1p(pgr)", OLD)
MODELS = {"small": sk.coxph("Surv(month, status) ~ grade + hormon", OLD), "full": FULL}


def pairs(result):
    return result.estimate, result.se, result.concordant, result.discordant, result.tied


@pytest.mark.parametrize("timewt", ["n", "S", "S/G", "n/G2", "I"])
def test_time_weights(timewt):
    matches(f"new {timewt}", pairs(sk.concordance(FULL, NEW, timewt, ymax=60)))
    formula, design = (
        "Surv(month, status) ~ nodes + strata(meno)",
        {"weights": "w", "cluster": "site"},
    )
    found = sk.concordance(formula, data=GBSG, timewt=timewt, reverse=True, **design)
    matches(f"design {timewt}", pairs(found))


@pytest.mark.parametrize("timewt", ["n", "S", "I"])
def test_time_weights_with_delayed_entry(timewt):
    formula = "Surv(start, stop, event) ~ age + cluster(id)"
    matches(f"entry {timewt}", pairs(sk.concordance(formula, sk.load_dataset("heart"), timewt)))


def test_the_concordance_of_two_models():
    result, columns = sk.concordance(MODELS, NEW), ["estimate", "std_error"]
    matches("two models", result.table[columns], result.contrasts[columns])


def assert_scores(name, result):
    table, contrasts = (
        x.sort_values("metric", kind="stable") for x in (result.table, result.contrasts)
    )
    matches(f"{name} estimates", table.estimate)
    errors = (each.std_error[each.metric != "ipa"] for each in (table, contrasts))
    # Score divides by n - 1, and linearises the censoring curve where survkit differentiates it.
    matches(f"{name} errors", *errors, rtol=0.01)


def test_auc_brier_and_ipa_with_ties():
    assert_scores("cox", sk.evaluate(MODELS, NEW, [24, 48]))


def test_arrays_with_competing_risks():
    pbc = sk.load_dataset("pbc")
    risks = {
        "age": np.outer(pbc.age, [1 / 400, 1 / 200]),
        "bili": np.outer(pbc.bili, [1 / 60, 1 / 30]),
    }
    response = "Surv(time, status, censored=0)"
    assert_scores("causes", sk.evaluate(risks, pbc, [1000, 2500], 2, response=response))


def test_calibration():
    table = sk.calibration(FULL, NEW, 48).table
    matches("calibration", table.estimate, table.std_error[1])


def test_net_benefit():
    matches("net benefit", sk.net_benefit(FULL, NEW, 48, [0.2, 0.4, 0.6]).table.net_benefit[:3])


def test_optimism_is_within_the_resampling_error_of_rms():
    formula = "Surv(time, status) ~ karno + age + prior + diagtime + celltype"
    result = sk.validate(sk.coxph(formula, sk.load_dataset("veteran")), n=300, seed=1)
    gaps = result.table.optimism - answers("prognosis")["optimism"]["values"]
    assert (abs(gaps) < 3 * result.replicates.sem().to_numpy()).all()
