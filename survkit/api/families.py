"""`compare(formula, data, dist=)`: one formula under several families."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from survkit.api.parametric import intervalreg
from survkit.errors import SurvkitError, listing, silenced
from survkit.frame import model_frame
from survkit.models.parametric.families import Family, stata_family
from survkit.models.parametric.families.catalogue import STATA_FAMILIES
from survkit.models.parametric.fitted import ParametricFit


def fit_families(
    formula: str, data: Any = None, dist: Any = None, **options: Any
) -> tuple[dict[str, ParametricFit], dict[str, str]]:
    """Return the fits that succeed, and each family's warnings or the reason that it failed."""
    families, fits, notes = _labelled(dist, options.get("metric")), {}, {}

    def fit(family: str | Family, **changes: Any) -> ParametricFit:
        with silenced():
            return intervalreg(formula, data, family, **options | changes)

    for label, family in families.items():
        try:
            fits[label] = fit(family)
            notes[label] = " ".join(fits[label]._fit_warnings())
        except SurvkitError as error:
            notes[label] = str(error)
    if fits:  # warn of the formula and the data once, and not for each family
        frame = next(iter(fits.values())).frame
        shared = {name: options[name] for name in frame.arguments.keys() & options}
        model_frame(formula, data, frame.schema.accepts, **shared)
    elif not any(_is_valid(fit, family) for family in families.values()):
        reasons = [f"{label}: {note}" for label, note in notes.items()]
        alike = len(set(notes.values())) == 1
        raise SurvkitError(
            notes[label] if alike else "\n".join(["No family can be fitted.", *reasons])
        )
    return fits, notes


def _is_valid(fit: Callable[..., object], family: str | Family) -> bool:
    """Tell a search that fails from a wrong call, which fails even if there is no search."""
    try:
        fit(family, iter_max=0)
    except SurvkitError:
        return False
    return True


def _labelled(dist: Any, metric: str | None) -> dict[str, str | Family]:
    """Read `dist=`. A family that does not exist raises an error before any is fitted."""
    dist = list(STATA_FAMILIES) if dist is None else dist
    given: Any = dist.values() if isinstance(dist, Mapping) else dist
    families = list(given) if pd.api.types.is_list_like(given) else [given]
    names = [stata_family(family, metric).name for family in families]
    if isinstance(dist, Mapping):
        labels = list(dist)
    else:
        labels = [
            each if isinstance(each, str) else name
            for each, name in zip(families, names, strict=True)
        ]
    if not labels:
        raise SurvkitError('dist= needs at least one family, as in dist=["weibull", "lognormal"].')
    if repeated := {label for label in labels if labels.count(label) > 1}:
        raise SurvkitError(
            f"dist= has more than one family called {listing(sorted(repeated))}. Give each its own"
            ' label, as in dist={"early": Piecewise([1]), "late": Piecewise([3])}.'
        )
    return dict(zip(labels, families, strict=True))
