import pytest

import survkit as sk

DATA = {"t": [1, 2, 3, 4], "d": [1, 1, 0, 1], "g": [0, 0, 1, 1], "x": [1, 0, 0, 1]}


@pytest.mark.parametrize(
    "call",
    [
        lambda: sk.coxph("Surv(t - 2, d) ~ x", DATA),
        lambda: sk.survfit("Surv(t - 2, d) ~ 1", DATA),
        lambda: sk.tidy(sk.survfit("Surv(t, d) ~ g + cluster(g)", DATA)),
    ],
    ids=["fitter", "generic verb", "lazy result"],
)
def test_a_warning_points_at_the_callers_line(call):
    with pytest.warns(sk.SurvkitWarning) as caught:
        call()
    places = {(warning.filename, warning.lineno) for warning in caught}
    assert places == {(__file__, call.__code__.co_firstlineno)}
