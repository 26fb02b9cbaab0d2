"""The responses and special terms that `intervalreg` takes with each family."""

from survkit.frame import Accepts
from survkit.frame.specials import Special
from survkit.models.parametric.families import Family
from survkit.models.parametric.frailty_term import SHARED_FRAILTY
from survkit.models.parametric.relative import BHAZARD

RESPONSES = ("right", "counting", "left", "interval")
_ALWAYS = ("strata", "cluster", "offset", "pspline", "ridge", SHARED_FRAILTY, BHAZARD)


def accepts_of(family: Family) -> Accepts:
    """Declare them. The family names the specials that model its ancillary parameters."""
    modelled = dict.fromkeys(design for design in family.designs if isinstance(design, str))
    return Accepts(
        fitter="intervalreg",
        responses=RESPONSES,
        specials=(*_ALWAYS, *(Special(name, "equation") for name in modelled)),
        strata="equations",
        positive_times=family.positive,
        signed_times=not family.positive,
        hints={
            "ancillary": f"The {family.core.name} family has no ancillary parameter.",
            "ancillary2": f"The {family.core.name} family has no second ancillary equation.",
            "cure": "It needs a family with a cure fraction, such as dist=sk.Cure('weibull').",
        },
    )
