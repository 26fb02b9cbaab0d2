"""Which differences between rows a fit can speak of, if some of its coefficients are aliased."""

import numpy as np

from survkit.arrays import Floats
from survkit.curves.aliasing import Aliasing
from survkit.errors import SurvkitError, listing
from survkit.estimation.fit import Fit
from survkit.frame import Rows
from survkit.models.cox.fitted import PartialLikelihoodFit
from survkit.models.cox.transforms import TimeTerms
from survkit.models.multistate.cause_specific import CauseSpecificFit
from survkit.models.parametric.fitted import ParametricFit


def parts_of(fit: Fit) -> tuple[Fit, ...]:
    """Return the model of each cause, or else the fit itself."""
    return fit.parts if isinstance(fit, CauseSpecificFit) else (fit,)


def time_terms_of(fit: Fit) -> TimeTerms | None:
    """Return a fit's `tt()` terms, if it has any."""
    part = parts_of(fit)[0]
    return part.model.time_terms if isinstance(part, PartialLikelihoodFit) else None


def has_baselines(fit: Fit) -> bool:
    """Tell whether there are strata that each have a baseline of their own."""
    as_parameters = isinstance(fit, ParametricFit) or fit.frame.schema.accepts.strata == "equations"
    return fit.frame.strata is not None and not as_parameters


def columns_at(fit: Fit, rows: Rows, times: Floats) -> Floats:
    """Return what the main coefficients multiply, for each row at its own time."""
    terms = time_terms_of(fit)
    return terms.at(rows.matrix(), np.arange(rows.n), times) if terms else rows.matrix()


def relations_of(fit: Fit) -> Aliasing:
    """Return the relations that held among the differences between comparable fitted rows."""
    codes = fit.frame.stratum_codes * has_baselines(fit)
    _, first, stratum = np.unique(codes, return_index=True, return_inverse=True)
    matrix = columns_at(fit, fit.frame, fit.response.left)
    return Aliasing.among(matrix - matrix[first[stratum]], "main", constant=False)


def require_estimable(fit: Fit, differences: Floats) -> None:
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
