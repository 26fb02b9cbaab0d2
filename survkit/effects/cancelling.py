"""Whether a ratio is the same whatever the values of the covariates that were not named."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from survkit.arrays import Floats, Ints
from survkit.effects.pairs import does_not_cancel, fitted_values
from survkit.errors import SurvkitError, listing
from survkit.estimation.fit import Fit
from survkit.estimation.model import Model
from survkit.formula.values import Factor

_MOST_EVALUATIONS = 200_000
_BLOCK = 20_000
_MOST_LEVELS = 100


def sharing_a_term(fit: Model, names: set[str]) -> set[str]:
    """Return the covariates that stand with one of these in a term, an offset or the strata."""
    schema, written = fit._schema, fit._schema.specification
    groups = [*written.equations["main"].terms, *zip(written.offsets), written.strata]
    return {name for each in map(schema.sources, groups) if each & names for name in each}


def whatever_the_rest(
    fit: Model, unnamed: set[str], suspects: set[str], evaluate: Callable[[pd.DataFrame], Floats]
) -> Floats:
    """Return a result that is the same at the fitted values of the `suspects`, or name them.

    `evaluate` takes rows of the `unnamed` covariates, and its result's first axis runs over them.
    """
    if not isinstance(fit, Fit):
        if suspects:
            raise SurvkitError(
                f"This contrast may depend on {listing(sorted(suspects), 12)}, and a loaded model"
                " holds no data with which to check that. Give each a value in both a and b."
            )
        return np.asarray(evaluate(pd.DataFrame(index=[0]))[0])
    base = fitted_values(fit, unnamed, np.zeros(1, dtype=np.intp))
    result = evaluate(base)
    for block in _backgrounds(fit, unnamed, suspects, result.size) if suspects else ():
        if not _agree(found := evaluate(block), result):
            # A covariate is to blame if fixing it alone changes something.
            held = {name: block.assign(**{name: base[name].iloc[0]}) for name in suspects}
            culprits = [name for name, rows in held.items() if not _agree(evaluate(rows), found)]
            raise does_not_cancel(culprits or suspects)
    return np.asarray(result[0])


def _backgrounds(
    fit: Fit, unnamed: set[str], suspects: set[str], size: int
) -> Iterator[pd.DataFrame]:
    """Yield the distinct fitted values: all, or of large data the telling ones and a sample."""
    telling = _telling_rows(fit)
    count = min(fit.n, _MOST_EVALUATIONS // size)
    rows = np.append(telling, np.linspace(0, fit.n - 1, count, dtype=np.intp))
    distinct = fitted_values(fit, unnamed, rows).drop_duplicates(sorted(suspects))
    step = max(_BLOCK // size, len(telling))
    return (distinct.iloc[start : start + step] for start in range(0, len(distinct), step))


def _telling_rows(fit: Model) -> Ints:
    """Return rows with each level of each factor, and with the extremes of each design column."""
    frame = fit.frame
    matrices = [frame.matrix(name) for name in frame.designs]
    matrices += [] if frame.offset is None else [frame.offset[:, None]]
    found = [extreme(each, axis=0) for each in matrices for extreme in (np.argmin, np.argmax)]
    found += [
        np.unique(value.codes, return_index=True)[1][:_MOST_LEVELS]
        for value in frame.variables.values()
        if isinstance(value, Factor)
    ]
    return np.unique(np.concatenate(found))


def _agree(one: Floats, other: Floats) -> bool:
    # The derivatives of a user's family are numerical, so this allows for more than rounding.
    return bool(np.allclose(one, other, rtol=1e-6, atol=1e-8, equal_nan=True))
