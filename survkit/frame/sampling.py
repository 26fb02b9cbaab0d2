"""The weights, their kind, the independent units and the choice of variance, decided once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from survkit.arrays import Bools, Floats, Ints
from survkit.errors import SurvkitError, choose
from survkit.formula.values import Positions
from survkit.frame.response import Response
from survkit.numerics.groups import group_sums, pair_keys, split_keys
from survkit.numerics.whole import all_whole

WeightType = Literal["none", "frequency", "sampling"]
# Whole numbers on more rows than this, with a larger median, may be counts or survey weights.
_MANY_ROWS, _LARGE_WEIGHT = 100, 20
MATCHED_SET = 10  # strata whose median size is at most this are matched sets
_MANY_SETS = 30


@dataclass(frozen=True, eq=False)
class Units:
    """A grouping of the rows, with `codes` that run from 0 and have no gaps."""

    codes: Ints
    label: str

    def take(self, positions: Positions) -> "Units":
        """Keep these rows."""
        return Units(pd.factorize(self.codes[positions])[0], self.label)

    def constant(self, values: Floats) -> bool:
        """Tell whether all the rows of each unit have the same value."""
        one_of_each = np.empty(self.codes.max() + 1)
        one_of_each[self.codes] = values
        return bool((abs(one_of_each[self.codes] - values) <= 1e-12 * values).all())


@dataclass(frozen=True, eq=False)
class Sampling:
    """How the rows were sampled, which every standard error and test follows.

    Attributes
    ----------
    weights : array of float or None
        As they were given.
    kind : {"none", "frequency", "sampling"}
    cluster, groups, id : Units or None
        The clusters, the groups that share a frailty, and the subjects or `clogit`'s sets.
    sets : Units or None
        The strata of a robust Cox model, if they are matched sets and there are no clusters.
    robust : bool
        Whether variances are the sandwich estimate, or infinitesimal jackknife.
    dependent : bool
        Whether a model-based variance would be wrong, and is not used: there are clusters,
        sampling weights, or subjects with several events.

    Examples
    --------
    >>> lung = sk.load_dataset("lung")
    >>> fit = sk.coxph("Surv(time, status) ~ sex", lung, weights="age / 60", cluster="inst")
    >>> sampling = fit.frame.sampling
    >>> sampling.kind, sampling.robust, sampling.units.label
    ('sampling', True, 'inst')
    """

    n: int
    weights: Floats | None = None
    kind: WeightType = "none"
    cluster: Units | None = None
    groups: Units | None = None
    id: Units | None = None
    sets: Units | None = None
    robust: bool = False
    dependent: bool = False

    @property
    def units(self) -> Units | None:
        """The independent units, or None if each row is one."""
        return self.cluster or self.groups or self.sets or self.id

    @property
    def unit_codes(self) -> Ints:
        """Each row's independent unit."""
        return np.arange(self.n) if self.units is None else self.units.codes

    @property
    def row_weights(self) -> Floats:
        """The weights, which are 1 if none were given."""
        return np.ones(self.n) if self.weights is None else self.weights

    @property
    def frequencies(self) -> Floats | None:
        """How many rows each row stands for, or None if that is 1."""
        return self.weights if self.kind == "frequency" else None

    @property
    def scale(self) -> float:
        """The mean of any sampling weights. Tests and penalties divide the weights by it."""
        return float(self.row_weights.mean()) if self.kind == "sampling" else 1.0

    @cached_property
    def replicates_units(self) -> bool:
        """Whether a frequency stands for so many independent units, and not for rows within one."""
        if self.kind != "frequency" or self.cluster or self.groups:
            return False
        return self.id is None or self.id.constant(self.row_weights)

    @cached_property
    def factors(self) -> Floats:
        """What multiplies each row's influence before a unit's sum is squared.

        The square of a unit of frequency w counts w times, and not w^2 times.
        """
        return np.sqrt(self.row_weights) if self.replicates_units else self.row_weights

    def unit_sums(self, by_row: Floats) -> Floats:
        """Turn the rows' unweighted influences into rows whose cross product is the sandwich."""
        if self.weights is not None:
            by_row = (by_row.T * self.factors).T
        return by_row if self.units is None else group_sums(self.units.codes, by_row)

    def count(self, rows: Bools | Floats | None = None) -> float:
        """Count all the rows, some of them or their events, each as often as its frequency."""
        if self.frequencies is None:
            return self.n if rows is None else np.sum(rows).item()
        return float(self.frequencies.sum() if rows is None else self.frequencies @ rows)

    def take(self, positions: Positions) -> "Sampling":
        """Keep these rows, in this order. They may repeat."""
        weights = self.row_weights[positions]
        names = ("cluster", "groups", "id", "sets")
        units: dict[str, Any] = {
            k: each.take(positions) for k in names if (each := getattr(self, k))
        }
        kept = None if self.weights is None else weights
        return replace(self, n=len(weights), weights=kept, **units)

    def describe_variance(self) -> str:
        """Describe the robust variance, for a printout."""
        if self.units is None:
            return "robust"
        return f"robust, in {self.units.codes.max() + 1:,} clusters of {self.units.label}"


def weight_type_of(weights: Floats | None, declared: object, robust: object) -> WeightType:
    """Decide the kind of the weights as they were supplied, before any row is dropped."""
    if robust is not None and not isinstance(robust, bool | np.bool_):
        raise SurvkitError(f"robust must be True, False or None, not {robust!r}.")
    if declared is not None:
        choose("weight_type", declared, ("frequency", "sampling"))
    if weights is None:
        if declared is not None:
            raise SurvkitError("weight_type= describes the weights, but no weights= were given.")
        return "none"
    usable = weights[np.isfinite(weights) & (weights > 0)]
    fractional = not all_whole(usable)
    if declared == "frequency" and fractional:
        raise SurvkitError(
            "Frequency weights count rows, so they must be whole numbers, but one is"
            f' {usable[usable % 1 > 0][0].item()!r}. Round them, or use weight_type="sampling".'
        )
    if declared is not None:
        return cast(WeightType, declared)
    if fractional or robust:
        return "sampling"
    if robust is None and len(usable) > _MANY_ROWS and np.median(usable) > _LARGE_WEIGHT:
        raise SurvkitError(
            f"The weights are whole numbers with a median of {np.median(usable):,.10g}, so they may"
            " be counts of identical rows or survey weights, and the standard errors depend on"
            ' which. Add weight_type="frequency" for counts, or weight_type="sampling" for survey'
            " or inverse probability weights."
        )
    return "frequency"


def with_variance(sampling: Sampling, response: Response, robust: bool | None) -> Sampling:
    """Choose the variance. As in R, that of competing risks is robust by default."""
    subjects = None if sampling.groups or response.kind == "binary" else sampling.id
    recurrent = subjects is not None and group_sums(subjects.codes, response.events).max() > 1
    needed = bool(sampling.cluster or sampling.kind == "sampling" or recurrent)
    chosen = needed or response.kind == "competing" if robust is None else bool(robust)
    if chosen and not sampling.groups and sampling.units and not sampling.units.codes.any():
        raise SurvkitError(
            f"A robust variance needs at least two clusters, but {sampling.units.label} puts all"
            " the rows used in one cluster."
        )
    if not chosen:
        return sampling
    return replace(sampling, robust=True, dependent=needed)


def are_matched_sets(strata: Ints) -> bool:
    """Tell whether strata are many and small."""
    sizes = np.bincount(strata)
    return bool(len(sizes) >= _MANY_SETS and np.median(sizes) <= MATCHED_SET)


def with_matched_sets(sampling: Sampling, strata: Ints) -> Sampling:
    """Make small strata the independent units: the rows of one share its part of the score."""
    if not sampling.robust or sampling.cluster or sampling.groups or sampling.kind == "frequency":
        return sampling
    if not are_matched_sets(strata):
        return sampling
    nested = sampling.id is None or sampling.id.constant(1.0 + strata)
    return replace(sampling, sets=Units(strata, "matched sets")) if nested else sampling


def count_distinct(members: Ints, groups: Ints, count: int) -> Ints:
    """Count the distinct codes of `members` in each of `count` groups."""
    cells = pd.unique(pair_keys(members, groups, count))
    return np.bincount(split_keys(cells, count)[1], minlength=count)
