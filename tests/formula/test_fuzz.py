"""Random formulas never end in an error other than survkit's own."""

import random
import warnings

import numpy as np
import pytest
from fitters import simulate

import survkit as sk

ATOMS = ["x", "g", "time", "w", "0", "1", "2", "-1", "1e308", "NA", "Inf", "NULL", "T", '"a"', "."]
OPERATORS = [*"+-*/:^<&|~,=", "==", "%in%", "%%"]
CALLS = """I c factor ordered relevel addNA interaction C cut ifelse is.na as.numeric as.integer
as.character log round pmin max mean sd quantile scale poly ns bs cr center Q strata offset cluster
tt ancillary Surv rep seq cbind rank which sum length nrow as.matrix""".split()  # noqa: SIM905
OUTSIDE = ["df", "X", "Y", "few", "np", "unknown"]
DEBRIS = [*"()[]{}`'\"\\#$@!;\n\0é", "::", "%", "1e", "df=", "levels="]


def expression(rng, depth):
    choice = rng.random()
    if depth == 0 or choice < 0.2:
        return rng.choice(ATOMS)
    parts = [expression(rng, depth - 1) for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3]))]
    if choice < 0.35:
        base = rng.choice([*OUTSIDE, "x", "g", expression(rng, depth - 1)])
        inside = ", ".join(part * (rng.random() < 0.8) for part in parts)
        return base + rng.choice([f"[{inside}]", f"[[{inside}]]", "$x", "$g", ""])
    if choice < 0.7:
        return f"{rng.choice(CALLS)}({', '.join(parts)})"
    return f"({rng.choice(OPERATORS).join(parts)})"


@pytest.mark.parametrize("seed", [1, 2])
def test_any_formula_gives_a_result_or_a_survkit_error(seed):
    sample = simulate(seed)
    rng, outcomes = random.Random(float(sample.x.iloc[0])), set()
    accepts = sk.Accepts("fuzz", specials=("strata", "cluster", "offset", "tt", "ancillary"))
    env = {"df": sample, "X": sample[["x", "w"]].to_numpy(), "few": [1, 2, 3], "np": np}
    env["Y"] = sk.Surv(sample.time, sample.status)
    for _ in range(1500):
        left = "time, status" if rng.random() < 0.8 else f"time, {expression(rng, 2)}"
        left = f"Surv({left})" if rng.random() < 0.8 else rng.choice(["Y", expression(rng, 2)])
        text = f"{left} ~ {expression(rng, rng.randint(1, 3))}"
        if rng.random() < 0.2:
            place = rng.randrange(len(text))
            text = text[:place] + rng.choice(DEBRIS) + text[place + rng.randrange(2) :]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", sk.SurvkitWarning)
            try:
                frame = sk.model_frame(
                    text, sample if rng.random() < 0.9 else None, accepts, env=env
                )
                assert np.isfinite(frame.matrix()).all(), text
                outcomes.add("result")
            except sk.SurvkitError:
                outcomes.add("error")
    assert outcomes == {"result", "error"}
