"""Each row's influence on an estimate at every time, without a table of rows by times."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from survkit.arrays import Floats, Ints
from survkit.numerics.chains import Chain
from survkit.risk_sets.timeline import RiskSets, lookup


@dataclass(frozen=True)
class Influence:
    """Influences that are combinations of a few functions of time, which all rows share.

    A row's coefficients change only when it enters and when it leaves, so sums over rows are
    running sums of those changes.

    Attributes
    ----------
    basis : ndarray
        The functions, by slot.
    changes : ndarray
        For each function, the change in its coefficient at each of the `change_slots`.
    chain : Chain or None
        If there is one, the first coefficients are a row vector that it carries from slot to slot.
    """

    basis: Floats
    changes: Floats
    chain: Chain | None = None


def change_slots(sets: RiskSets) -> Ints:
    """Return the slot at which each row enters, and then that at which each leaves."""
    return np.concatenate([np.minimum(sets.first_slots, sets.exit), sets.exit])


def hazard_influence(sets: RiskSets, jump: Floats, risk: Floats, drift: Floats) -> Influence:
    """Return the derivative of a cumulative hazard by each row's weight.

    A row takes its `risk` times `drift` from each increment for which it is at risk, and adds its
    `jump` to the last.
    """
    running, risk = sets.strata.cumsum(drift), np.where(sets.first_slots <= sets.exit, risk, 0)
    before = 0 * risk if sets.entered is None else lookup(running, sets.entered)
    constant = np.concatenate([risk * before, jump - risk * running[sets.exit]])
    return Influence(
        np.array([np.ones(len(sets)), running]), np.array([constant, np.concatenate([-risk, risk])])
    )


def weighted_influence(
    sets: RiskSets,
    hazards: Sequence[Influence],
    multipliers: Floats,
    weights: Floats,
    chain: Chain | None = None,
) -> Influence:
    """Return the influence on the sum of multipliers[c, t] weights[c, k, s] dH_k(s), for s <= t.

    A `chain` carries the weights from s to t.
    """
    slots, strata = change_slots(sets), sets.strata
    basis, changes, constants = [], [], np.zeros((len(multipliers), len(slots)))
    for hazard, weight in zip(hazards, weights.swapaxes(0, 1), strict=True):
        for function, change in (
            zip(hazard.basis, hazard.changes, strict=True) if weight.any() else ()
        ):
            steps = function - strata.previous(function, function[strata.first])
            running = (chain.carry if chain and steps.any() else strata.cumsum)(weight * steps)
            constants += change * (weight * function - running).take(slots, axis=1)
            if running.any():
                basis.append((multipliers * running).sum(axis=0))
                changes.append(change)
    return Influence(np.array([*multipliers, *basis]), np.array([*constants, *changes]), chain)
