"""Resamples of a frame's independent units."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from survkit.arrays import Ints
from survkit.formula.syntax import Call
from survkit.formula.table import Table
from survkit.formula.values import Factor
from survkit.frame import ModelFrame
from survkit.frame.sampling import MATCHED_SET, Units, count_distinct
from survkit.numerics.segments import Segments, spread_ranges
from survkit.risk_sets.timeline import rank


def resampled_units(frame: ModelFrame) -> Units | None:
    """Return the independent units, named in the plural, or None if they are the rows."""
    sampling, strata, binary = frame.sampling, frame.strata, frame.response.kind == "binary"
    own = sampling.units and Units(sampling.units.codes, f"clusters of {sampling.units.label}")
    has_sets = strata and len(strata.levels) > 1 and frame.schema.accepts.intercept == "absorb"
    if sampling.cluster or sampling.groups or not (strata and has_sets):
        return None if binary and not sampling.cluster else own
    small = np.median(np.bincount(strata.codes, sampling.frequencies)) <= MATCHED_SET
    # Drawing the subjects within matched sets would break the sets up.
    if binary or (small and (own is None or own.constant(1.0 + strata.codes))):
        return Units(strata.codes, "matched sets")
    return own


def resample(frame: ModelFrame, units: Units | None, rng: np.random.Generator) -> ModelFrame:
    """Draw as many units as there are, with replacement. A unit drawn twice is two units."""
    sampling = frame.sampling
    codes = sampling.unit_codes
    if sampling.replicates_units and (units is None or units.codes.max() == codes.max()):
        frequencies = np.zeros(codes.max() + 1)
        frequencies[codes] = sampling.row_weights
        counts = rng.multinomial(int(frequencies.sum()), frequencies / frequencies.sum())[codes]
        drawn = replace(frame, sampling=replace(sampling, weights=1.0 * counts)).take(
            np.flatnonzero(counts)
        )
        return _as_new_data(drawn, {})
    if units is None:
        return _as_new_data(frame.take(rng.integers(frame.n, size=frame.n)), {})
    order = np.argsort(units.codes, kind="stable")
    runs = Segments.of_runs(units.codes[order])
    chosen = rng.integers(len(runs), size=len(runs))
    draw, rows = spread_ranges(runs.bounds[chosen], runs.bounds[chosen + 1])
    copy = pd.Series(chosen).groupby(chosen).cumcount().to_numpy()[draw]
    return _with_copies_apart(frame, units, order[rows], copy)


def _with_copies_apart(frame: ModelFrame, units: Units, rows: Ints, copy: Ints) -> ModelFrame:
    """Take these rows, with new labels for the later copies of a unit and of all nested in it."""
    drawn, specification = frame.take(rows), frame.schema.specification
    # The new labels go into the data too, so that a statistic may call update().
    free = set(frame.table.keys) - frame.schema.sources(specification.term_variables())
    labels = {}

    def apart(codes: Ints, nested: Any = True) -> Ints:
        return np.asarray(codes.astype(np.int64) * (copy.max() + 1) + copy * nested)

    relabelled = {
        name: Units(rank(apart(each.codes))[1], each.label)
        for name in ("cluster", "groups", "id", "sets")
        if (each := getattr(drawn.sampling, name))
    }
    for name in relabelled.keys() & {"cluster", "groups"}:
        if frame.arguments.get(name) is None or relabelled[name].label in free:
            labels[relabelled[name].label] = relabelled[name].codes
    drawn = replace(drawn, sampling=replace(drawn.sampling, **relabelled))  # type: ignore[arg-type]
    if frame.strata is not None and frame.schema.accepts.intercept == "absorb":
        codes, count = frame.strata.codes, len(frame.strata.levels)
        nested = count_distinct(units.codes, codes, count) == 1
        keys, new = rank(apart(codes[rows], nested[codes[rows]]))
        pairs = zip(*np.divmod(keys, copy.max() + 1), strict=True)
        levels = (
            frame.strata.levels[k] + f" (copy {number})" * bool(number) for k, number in pairs
        )
        drawn = replace(drawn, strata=Factor(new, tuple(levels)))
        if nested.any():
            calls = (cast(Call, specification.variables[each]) for each in specification.strata)
            names = [node.label for call in calls for _, node in call.arguments]
            labels.setdefault(next((name for name in names if name in free), ""), new)
    drawn = _as_new_data(drawn, {name: codes for name, codes in labels.items() if name in free})
    return replace(drawn, follows_data=labels.keys() <= free)


def _as_new_data(frame: ModelFrame, labels: Mapping[str, Ints]) -> ModelFrame:
    """Make the drawn rows a table of their own, in which some columns have new `labels`."""
    sampling, strata = frame.sampling, None if frame.strata is None else frame.strata.compacted()
    passed = {
        name: getattr(sampling, name).codes
        for name in ("cluster", "id")
        if frame.arguments[name] is not None
    }
    passed |= {"weights": sampling.weights, "subset": None}
    passed["weight_type"] = None if sampling.weights is None else sampling.kind
    columns = {
        name: labels.get(name, frame.table.column(name)[frame.used]) for name in frame.table.keys
    }
    return replace(
        frame,
        schema=frame.schema if strata is None else replace(frame.schema, strata=strata.levels),
        table=Table(columns),
        used=np.arange(frame.n),
        origins=frame.used if frame.origins is None else frame.origins,
        strata=strata,
        dropped={},
        arguments=frame.arguments | passed,
    )
