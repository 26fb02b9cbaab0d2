"""The folds of a cross-validation, for `validate` and for the choice of a penalty."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survkit.arrays import Floats, Ints
from survkit.errors import SurvkitError, name_rows
from survkit.frame import ModelFrame
from survkit.frame.sampling import Units
from survkit.validation.resampling import as_new_data, relearned, unit_frequencies, with_frequencies


def random_folds(frame: ModelFrame, units: Units | None, count: int, seed: int) -> Ints:
    """Return each row's fold. Units go whole, with any copies of them, and events are spread."""
    keys = np.arange(frame.n) if units is None else units.codes
    if frame.origins is not None:  # the copies of a unit have the same first row
        keys = pd.Series(frame._originals).groupby(keys).transform("min").to_numpy()
    codes = np.unique(keys, return_inverse=True)[1]
    has_event = np.bincount(codes, frame.response.event) > 0
    _require_enough(len(has_event), units, count)
    places = np.lexsort((np.random.default_rng(seed).random(len(has_event)), has_event)).argsort()
    return np.asarray(places[codes] % count)


def given_folds(frame: ModelFrame, labels: Floats) -> Ints:
    """Number the folds of the fitted rows, from labels for the input rows of the first fit."""
    codes = pd.factorize(labels[frame._originals])[0]
    if (codes < 0).any():
        raise SurvkitError(f"folds= is missing in {name_rows(frame.index[frame.used[codes < 0]])}.")
    if not codes.any():
        raise SurvkitError("folds= puts all the rows used in one fold. It needs at least two.")
    return codes


@dataclass(frozen=True, eq=False)
class Folds:
    """A random split of a frame, in which a frequency stands for as many separate units.

    `codes` is each row's fold. With frequencies it is the row's unit, and `shares` has a row for
    each fold, with how many of each unit that holds.
    """

    frame: ModelFrame
    codes: Ints
    shares: Ints | None = None

    @classmethod
    def of(cls, frame: ModelFrame, units: Units | None, count: int, seed: int) -> "Folds":
        """Deal the units into folds of nearly equal size."""
        if (frequencies := unit_frequencies(frame, units)) is None:
            return cls(frame, random_folds(frame, units, count, seed))
        left, shares, rng = frequencies.astype(np.int64), [], np.random.default_rng(seed)
        _require_enough(size := int(left.sum()), units, count)
        for number in range(count):
            shares.append(rng.multivariate_hypergeometric(left, len(range(number, size, count))))
            left = left - shares[-1]
        return cls(frame, frame.sampling.unit_codes, np.array(shares))

    def split(self, number: int) -> tuple[ModelFrame, ModelFrame]:
        """Return the other folds, which learn their own knots and levels, and then this one."""
        frame = self.frame
        if self.shares is None:
            inside = self.codes == number
            others, own = (frame.take(np.flatnonzero(each)) for each in (~inside, inside))
        else:
            counts = self.shares[number, self.codes]
            others = with_frequencies(frame, frame.sampling.row_weights - counts)
            own = with_frequencies(frame, counts)
        return relearned(others), as_new_data(own, {})


def _require_enough(size: int, units: Units | None, count: int) -> None:
    if count > size:
        raise SurvkitError(
            f"There are more folds ({count:,}) than the {size:,} {units.label if units else 'rows'}"
            " to share out. Use fewer folds."
        )
