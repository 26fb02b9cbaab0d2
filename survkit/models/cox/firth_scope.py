"""The Cox models to which Firth's penalty applies."""

from dataclasses import replace

from survkit.errors import SurvkitError
from survkit.frame import ModelFrame

_SPECIALS = {
    "tt": "tt() terms. Split the rows with survsplit(), and use a column for the changing effect",
    "pspline": "pspline(), which has a penalty of its own. Use ns() for a spline",
    "ridge": "ridge(), which has a penalty of its own and already keeps its coefficients finite",
    "frailty": "a frailty, which has a penalty of its own. Use strata() for the groups",
}


def why_not_firth(frame: ModelFrame) -> str | None:
    """Return what Firth's penalty does not go with in this model, and the remedy."""
    for special in frame.schema.specification.specials.values():
        if reason := _SPECIALS.get(special.name.partition(".")[0]):
            return reason
    if frame.sampling.kind == "sampling" and not frame.arguments["robust"]:
        return (
            "sampling weights, whose unit would set the strength of the penalty. Only frequency"
            " weights can be used"
        )
    if frame.sampling.dependent or frame.arguments["robust"]:
        return (
            "a robust variance, which its profile likelihood intervals would ignore. If the rows"
            " are independent, use robust=False"
        )
    return None


def for_firth(frame: ModelFrame) -> ModelFrame:
    """Return the frame with a model-based variance, which for competing risks is no default."""
    if reason := why_not_firth(frame):
        raise SurvkitError(f"firth=True does not go with {reason}.")
    return replace(frame, sampling=replace(frame.sampling, robust=False, sets=None))
