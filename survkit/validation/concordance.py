"""`concordance`: how well a model orders the events."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from survkit.arrays import Floats, Ints
from survkit.errors import SurvkitError, check_flag, choose, public
from survkit.frame import Accepts, model_frame
from survkit.frame.arguments import as_time
from survkit.frame.sampling import with_matched_sets
from survkit.nonparametric.concordance import TIME_WEIGHTS, count_pairs
from survkit.validation.evaluation import compared
from survkit.validation.metrics import Measured
from survkit.validation.models import is_model
from survkit.validation.scoring import RESPONSES, Scored, score

_ACCEPTS = Accepts("concordance", RESPONSES, ("strata", "cluster"), intercept="absorb")

Scores = dict[str, tuple[Floats, Ints | None]]  # by model, with the strata


@public
def concordance(
    fit: Any,
    newdata: Any = None,
    timewt: str = "n",
    ymax: float | None = None,
    *,
    reverse: bool = False,
    response: str | None = None,
    weights: Any = None,
    weight_type: str | None = None,
    cluster: Any = None,
) -> Any:
    """Return the C statistic: of the pairs whose order is known, the share that is ordered rightly.

    A row is compared with those at risk in its stratum when it has the event. Pairs with equal
    risks count a half. The standard error is the infinitesimal jackknife's, by any clusters, and
    takes the time weights as known.

    Parameters
    ----------
    fit : Fit, array, dict of these, or str
        Models of right-censored or (start, stop] data. An array is a score that rises with risk.
        A formula such as "Surv(time, status) ~ score" takes any score in the data.
    newdata : DataFrame, optional
        By default the fitted rows. Nothing is refitted. With a formula it may be called `data`.
    timewt : {"n", "S", "S/G", "n/G2", "I"}, default "n"
        The weight of an event's time, from the number at risk and the curves of survival and of
        censoring. "n" gives Harrell's C, and "n/G2" Uno's.
    ymax : float, optional
        Leave out the events after this time.
    reverse : bool, default False
        As in R, a formula's score is taken to rise with survival. True is for one that rises with
        risk.
    response, weights, weight_type, cluster : optional
        As in `evaluate`.

    Returns
    -------
    Concordance
        For a dict, or a formula with several scores, an `Evaluation`.

    Examples
    --------
    >>> lung = sk.load_dataset("lung")
    >>> result = sk.concordance(sk.coxph("Surv(time, status) ~ age + sex", lung))
    >>> round(result.estimate, 3), round(result.se, 3)
    (0.603, 0.025)
    >>> round(sk.concordance("Surv(time, status) ~ age", lung, reverse=True).estimate, 3)
    0.55
    """
    facts = {} if choose("timewt", timewt, TIME_WEIGHTS) == "n" else {"Time weights": timewt}
    design = {"weights": weights, "weight_type": weight_type, "cluster": cluster}
    if isinstance(fit, str):
        if response is not None:
            raise SurvkitError("A formula has its own response, so leave out response=.")
        scored, scores = _of_formula(fit, newdata, check_flag("reverse", reverse), design)
    elif check_flag("reverse", reverse):
        raise SurvkitError("reverse= goes with a formula. A model knows which way its risks run.")
    else:
        scored = score("concordance", fit, newdata, response, design)
        scores = {name: scored.scores(name) for name in scored.sources}
        scored = (
            _within_sets(scored, next(iter(scores.values()))[1]) if newdata is not None else scored
        )
    _require_ordered_times(scored, timewt)
    last = np.inf
    if ymax is not None:
        last = scored.response.matched(np.array([as_time(ymax, "ymax")]))[0]
        facts["Events until"] = f"{last:g}"
    sampling = scored.frame.sampling
    pairs = [
        count_pairs(scored.response, sampling.weights, *each, timewt, last)
        for each in scores.values()
    ]
    if isinstance(fit, Mapping) or len(pairs) > 1:
        results = [Measured(each.estimate, each.influence) for each in pairs]
        return compared(scored, "Concordance", [({}, results)], facts)
    formula = fit.formula if is_model(fit) else fit if isinstance(fit, str) else scored.label
    result = pairs[0].result(sampling, formula)
    if newdata is None:
        return replace(result, facts=facts)
    return replace(result, facts=scored.facts | facts, notes=scored.notes)


def _of_formula(
    formula: str, data: Any, reverse: bool, design: dict[str, Any]
) -> tuple[Scored, Scores]:
    frame = model_frame(formula, data, _ACCEPTS, **design)
    names, terms = frame.designs["main"].names, frame.designs["main"].terms
    if not names or len(names) != len(terms):
        raise SurvkitError(
            "Each term of the formula must be one score: a number, or a factor with two levels."
            " For anything else, fit a model."
        )
    columns = dict(zip(names, frame.matrix().T * (1 if reverse else -1), strict=True))
    strata = None if frame.strata is None else frame.strata.codes
    scored = Scored(frame, {name: values[None] for name, values in columns.items()})
    return scored, {name: (values, strata) for name, values in columns.items()}


def _within_sets(scored: Scored, strata: Ints | None) -> Scored:
    """Make small strata the independent units of new data, as they are of a robust fit."""
    if strata is None:
        return scored
    sampling = with_matched_sets(scored.frame.sampling, strata)
    return replace(scored, frame=replace(scored.frame, sampling=sampling))


def _require_ordered_times(scored: Scored, timewt: str) -> None:
    scored.require_exact_times("concordance")
    if "G" in timewt:
        scored.require_follow_up_from_zero(f"timewt={timewt!r}")
    if scored.response.causes:
        raise SurvkitError(
            "concordance() would take a competing event for a censoring. Use the AUC of"
            " evaluate(), or a response with the one cause as its event."
        )
