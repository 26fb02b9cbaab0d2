"""Which differences between rows a fit can speak of, if some of its coefficients are aliased."""

import numpy as np

from survkit.arrays import Floats
from survkit.curves.aliasing import Aliasing
from survkit.errors import SurvkitError, listing
from survkit.estimation.model import Model
from survkit.frame import Rows
from survkit.models.cox.transforms import TimeTerms
from survkit.models.multistate.model import TransitionModel
from survkit.models.parametric.model import ParametricModel


def parts_of(fit: Model) -> tuple[Model, ...]:
    """Return the model of each cause or transition, or else the fit itself."""
    if isinstance(fit, TransitionModel):
        return tuple(map(fit._of_cause, fit.transitions))
    return fit._parts


def time_terms_of(fit: Model) -> TimeTerms | None:
    """Return a fit's `tt()` terms, if it has any."""
    terms: TimeTerms | None = fit._parts[0]._time_terms
    return terms


def has_baselines(fit: Model) -> bool:
    """Tell whether there are strata that each have a baseline of their own."""
    as_parameters = isinstance(fit, ParametricModel) or fit._schema.accepts.strata == "equations"
    return bool(fit._schema.specification.strata) and not as_parameters


def columns_at(fit: Model, rows: Rows, times: Floats) -> Floats:
    """Return what the main coefficients multiply, for each row at its own time."""
    terms = time_terms_of(fit)
    return terms.at(rows.matrix(), np.arange(rows.n), times) if terms else rows.matrix()


def relations_of(fit: Model) -> Aliasing:
    """Return the relations that held among the differences between comparable fitted rows."""
    if fit._comparable is not None:
        return fit._comparable
    matrix = columns_at(fit, fit.frame, fit.frame.response.left)
    complete = ~np.isnan(matrix).any(axis=1)  # under a list of formulas, a row may lack a variable
    matrix, codes = matrix[complete], fit.frame.stratum_codes[complete] * has_baselines(fit)
    _, first, stratum = np.unique(codes, return_index=True, return_inverse=True)
    return Aliasing.among(matrix - matrix[first[stratum]], "main", constant=False)


def require_estimable(fit: Model, differences: Floats) -> None:
    """Raise an error for a difference in the main columns whose effect could not be estimated."""
    aliased = ~fit.estimated[fit.main]
    if not aliased.any():
        return
    aliasing = relations_of(fit)
    involved = aliasing.involved_in(aliasing.broken_by(differences))
    # A column can also be constant in every risk set, which no relation among the rows shows.
    involved |= aliased & ~aliasing.involved_in() & differences.any(axis=0)
    if involved.any():
        raise SurvkitError(
            "The fit says nothing about this contrast: no comparable fitted rows differ in that way"
            f" in {listing(np.array(fit.names[fit.main])[involved])}, which is why a coefficient"
            " is NaN (aliased)."
        )
