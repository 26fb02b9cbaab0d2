"""Tables, contrasts, smoothed hazards and refits of multi-state models."""

import numpy as np
import pytest
from fitters import close

import survkit as sk

Y = "Surv(start, stop, event)"
LINES = [f"{Y} ~ sex", "1:2 ~ alb", "0:3 ~ age / common", "1:3 + 2:3 ~ 1 / shared"]
DATA = sk.load_dataset("mgus1")
AFTER = 'Surv(start, stop, event == "death")'


@pytest.fixture(scope="module")
def linked():
    return sk.coxph(LINES, DATA, id="id")


def test_a_transitions_hazard_is_smoothed_over_its_own_follow_up():
    options = {"type": "hazard", "times": [1000, 4000, 12000], "bandwidth": 2000}
    new, ill = {"age": [60]}, DATA[DATA.start > 0]
    curves, alone = sk.survfit(f"{Y} ~ 1", DATA, id="id"), sk.survfit(f"{AFTER} ~ 1", ill)
    close(sk.predict(curves, new, transition="2:3", **options), sk.predict(alone, new, **options))
    fit, alone = sk.coxph(f"{Y} ~ age", DATA, id="id"), sk.coxph(f"{AFTER} ~ age", ill)
    close(sk.predict(fit, new, transition="2:3", **options), sk.predict(alone, new, **options))


def test_a_table_has_each_transitions_own_terms_and_rows(linked):
    table = sk.table(linked)
    rows = table.data.set_index(["variable", "model"]).sort_index()
    assert list(rows.loc["alb"].index) == ["Event-free to pcm (1:2)"]
    assert rows.loc["alb"].n.item() == DATA.query("start == 0").alb.count()
    assert list(rows.loc["age"].n) == [241, 64]
    close(rows.loc["age"].estimate, [np.exp(linked.coef["age"])] * 2)
    assert "1:3 and 2:3 have one effect of age" in " ".join(str(table).split())


def test_a_hazard_ratio_under_a_list_of_formulas(linked):
    found = sk.contrast(
        linked, {"age": 70, "sex": "male"}, {"age": 60, "sex": "female"}, transition="2:3"
    ).table
    expected = sk.lincom(linked, "10 * age + sexmale_2:3", exponentiate=True)
    close(found[["estimate", "conf_low"]], expected[["estimate", "conf_low"]])
    assert sk.contrast(linked, {"alb": 4}, {"alb": 3}, transition="2:3").table.estimate.item() == 1


def test_anova_starts_from_the_ratios_of_shared_baselines(linked):
    table = sk.anova(linked)
    assert list(table.df.iloc[1:]) == [3, 1, 1]
    assert table.p_value.iloc[1:].notna().all()


def test_pooling_keeps_a_variable_that_other_transitions_lack(linked):
    close(sk.pool([linked, linked]).coef, linked.coef)


def test_a_prediction_must_be_estimable_in_every_transition():
    with pytest.warns(sk.SurvkitWarning, match="aliased"):
        fit = sk.coxph(f"{Y} ~ age + onset", DATA.assign(onset=DATA.start / 1000), id="id")
    with pytest.raises(sk.SurvkitError, match="says nothing"):
        sk.predict(fit, {"age": [60], "onset": [2]}, "pstate", state="pcm", times=3000)


def test_the_follow_up_ends_with_a_subjects_last_row():
    last = DATA.drop_duplicates("id", keep="last")
    found = sk.survfit(f"{Y} ~ 1", DATA, id="id", reverse=True)
    expected = sk.survfit('Surv(stop, event == "censor") ~ 1', last)
    close(sk.tidy(found, [11000, 12500]).surv, sk.tidy(expected, [11000, 12500]).surv)


@pytest.mark.parametrize("fitter", [sk.survfit, sk.coxph])
def test_histories_need_an_id(fitter):
    with pytest.raises(sk.SurvkitError, match="look like multi-state histories"):
        fitter(f"{Y} ~ sex", DATA)


@pytest.mark.parametrize("verb", [sk.gof, sk.concordance, sk.validate, sk.simulate])
def test_verbs_of_one_event_are_refused(linked, verb):
    with pytest.raises(sk.SurvkitError, match="does not apply"):
        verb(linked)


def test_a_transition_must_take_time():
    tied = DATA.assign(start=np.ceil(DATA.start), stop=np.ceil(DATA.stop))
    with pytest.raises(sk.SurvkitError, match="takes no time"), pytest.warns(match="Left out"):
        sk.survfit(f"{Y} ~ 1", tied, id="id")


def test_a_quantile_that_p0_has_passed_is_the_start():
    curves = sk.survfit(f"{Y} ~ 1", DATA, id="id", p0=[0.4, 0, 0.6])
    assert sk.quantile(curves, 0.5).estimate.item() == 0


def test_shuffled_histories_need_an_id_too():
    with pytest.raises(sk.SurvkitError, match="look like multi-state histories"):
        sk.survfit(f"{Y} ~ 1", DATA.sample(frac=1, random_state=1))


@pytest.mark.parametrize("seed", range(5))
def test_delayed_entry_at_coarse_times_is_no_history(seed):
    rng = np.random.default_rng(seed)
    stop = rng.integers(1, 20, 2000)
    start = np.floor(stop * rng.random(2000)) * (rng.random(2000) < 0.2)
    data = {"start": start, "stop": stop, "cause": rng.choice(3, 2000, p=[0.3, 0.05, 0.65])}
    assert sk.survfit("Surv(start, stop, cause, censored=0) ~ 1", data).states == ("(s0)", "1", "2")


def test_a_missing_id_must_not_hide_a_transition():
    with pytest.raises(sk.SurvkitError, match="id is missing in row 1"):
        sk.survfit(f"{Y} ~ 1", DATA.assign(id=DATA.id.mask(DATA.index == 1)), id="id")


def test_a_clock_that_is_reset_gives_hazards_but_no_state_probabilities(tmp_path):
    data = DATA.assign(now=np.where(DATA.start > 0, "pcm", "well"))
    formula, options = "Surv(stop - start, event) ~ age", {"istate": "now", "cluster": "id"}
    fit = sk.coxph(formula, data, **options)
    alone = sk.coxph('Surv(stop - start, event == "death") ~ age', data[data.start > 0])
    close(fit.coef["age_2:3"], alone.coef["age"])
    for call in (
        lambda: sk.predict(fit, data, "pstate", state="pcm", times=100),
        lambda: sk.survfit(fit),
        lambda: sk.save(fit, tmp_path / "model.json"),
        lambda: sk.survfit(formula.replace("age", "1"), data, **options),
    ):
        with pytest.raises(sk.SurvkitError, match="clock reset"):
            call()


def test_the_time_of_entry_as_a_covariate_needs_a_starting_state():
    fit, new = sk.coxph([f"{Y} ~ age", "2:3 ~ start"], DATA, id="id"), {"age": [60], "start": 4000}
    with pytest.raises(sk.SurvkitError, match="not Markov"):
        sk.predict(fit, new, "pstate", state="death", times=5000)
    found = sk.predict(fit, new, "pstate", state="pcm", times=5000, p0={"pcm": 1}, start_time=4000)
    alone = sk.coxph(f"{AFTER} ~ age + start", DATA[DATA.start > 0])
    close(found, sk.predict(alone, new, "survival", times=5000, given=4000))


@pytest.mark.parametrize("robust", [True, False])
@pytest.mark.parametrize("first", [False, True], ids=["multi-state", "competing"])
def test_contrasts_of_curves_allow_for_shared_baselines(robust, first):
    data = DATA[DATA.enum == 1] if first else DATA
    shared = "1:2 + 1:3" if first else "1:3 + 2:3"
    fit = sk.coxph([f"{Y} ~ age", f"{shared} ~ 1 / shared"], data, id="id", robust=robust)
    curves, a, b = sk.survfit(fit, {"age": [60, 75]}), {"age": 75}, {"age": 60}
    for table, kind in (
        (sk.tidy(curves, 4000, contrast="difference"), "pstate"),
        (sk.rmst(curves, 4000, "difference"), "rmst"),
    ):
        expected = sk.contrast(fit, a, b, kind, 4000, state="death").table
        close(table[table.state == "death"].std_error, expected.std_error)
